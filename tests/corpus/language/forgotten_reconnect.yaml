# violated: can_finish
format: 1
machine: job
doc: Nothing leads out of `offline`, though the author believes that the worker reconnects.
initial: running
statuses:
  running: active
  offline: {kind: active, waits: The worker reconnects.}
  done: terminal
events:
  finish: {from: running, to: done}
  disconnect: {by: world, from: running, to: offline}
