# violated: invariant:total_is_small
format: 1
machine: deep_nested
doc: The fault needs both loops to run to their ends.
fields: {inner: int, outer: int, total: int}
initial: run
statuses: {run: active, done: terminal}
events:
  item: {when: inner < 100, set: {inner: inner + 1, total: total + 1}}
  batch: {when: inner == 100, set: {inner: 0, outer: outer + 1}}
stop:
  finished: {when: outer >= 120, to: done}
invariants:
  total_is_small: total < 11950
