# violated:
format: 1
machine: cycle_expects
doc: A cycle whose whole state comes back may expect things.
initial: run
statuses: {run: active, wait: active, done: terminal}
events:
  a: {from: run, to: wait, renews_epoch: polls for ever}
  b: {from: wait, to: run}
  finish: {to: done}
scenarios:
  loops: {cycle: [{send: a, expect: status == wait}, b]}
