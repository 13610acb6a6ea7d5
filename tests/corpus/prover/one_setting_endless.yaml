# violated: bounded_epochs can_finish
format: 1
machine: one_setting_endless
doc: One setting makes the stride zero.
params:
  width: {type: int, min: 1, default: 10}
fields: {n: int}
initial: run
statuses: {run: active, done: terminal}
events:
  go: {set: {n: n + abs(width - 4096)}}
stop:
  full: {when: n >= 100, to: done}
