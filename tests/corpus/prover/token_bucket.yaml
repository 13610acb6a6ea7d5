# violated: bounded_epochs
format: 1
machine: token_bucket
doc: Each lap of the endless cycle waits for 600 ticks.
params: {burst: {type: int, min: 1, default: 50}}
fields: {bucket: int, sent: int, now: int, last: int}
initial: run
statuses: {run: {kind: active, waits: for the clock}, done: terminal}
events:
  tick: {by: world, args: {ms: {type: int, min: 1, max: 100}}, set: {now: now + args.ms}}
  refill: {by: world, when: now - last >= 60000, set: {bucket: burst, last: now}}
  send: {when: bucket > 0, set: {bucket: bucket - 1, sent: sent + 1}}
  close: {by: human, to: done}
