# violated:
format: 1
machine: even_steps
doc: The counter hits its cap exactly, because both are multiples of three.
params:
  thirds: {type: int, min: 1, default: 2000}
fields: {n: int}
initial: run
statuses: {run: active, done: terminal}
events:
  go: {set: {n: n + 3}}
stop:
  there: {when: n == 3 * thirds, to: done}
invariants:
  within: n <= 3 * thirds
