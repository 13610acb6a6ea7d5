# violated: bounded_epochs can_finish
format: 1
machine: late_drift
doc: The counter steps over the only value that stops it, but only after a long phase.
params:
  goal: {type: int, min: 3000, default: 3000}
fields: {n: int}
initial: run
statuses: {run: active, done: terminal}
events:
  go: {set: {n: n + 1 if n < 2000 else n + 2}}
stop:
  there: {when: n == goal, to: done}
