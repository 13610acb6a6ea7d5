# violated:
format: 1
machine: product_cap
doc: The cap is a product of two params.
params:
  rows: {type: int, min: 1, default: 30}
  columns: {type: int, min: 1, default: 40}
fields: {n: int}
initial: run
statuses: {run: active, done: terminal}
events:
  go: {set: {n: n + 1}}
stop:
  full: {when: n >= rows * columns, to: done}
invariants:
  within: n <= rows * columns
