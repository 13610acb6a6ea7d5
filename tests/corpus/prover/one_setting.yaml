# violated: invariant:within
format: 1
machine: one_setting
doc: Only one setting of the param has the fault.
params:
  cap: {type: int, min: 1, max: 100000, default: 10}
fields: {n: int}
initial: run
statuses: {run: active, done: terminal}
events:
  go: {set: {n: n + (2 if cap == 7919 else 1)}}
stop:
  full: {when: n >= cap, to: done}
invariants:
  within: n <= cap
