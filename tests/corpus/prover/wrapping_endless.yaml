# violated: bounded_epochs
format: 1
machine: wrapping_endless
doc: The counter wraps before it reaches its cap, so the cycle is 4096 steps long.
fields: {n: int}
initial: run
statuses: {run: active, done: terminal}
events:
  go: {set: {n: (n + 1) % 4096}}
  finish: {when: n == 17, to: done}
