# violated: bounded_epochs
format: 1
machine: reset_endless
doc: A long count is reset just before its cap.
params:
  cap: {type: int, min: 3000, default: 5000}
fields: {n: int, resets: int}
initial: run
statuses: {run: active, refresh: active, done: terminal}
events:
  go: {from: run, set: {n: n + 1}}
  expire: {from: run, when: n == 2999, to: refresh}
  renew: {from: refresh, to: run, set: {n: 0, resets: resets + 1}}
stop:
  full: {when: n >= cap, to: done}
