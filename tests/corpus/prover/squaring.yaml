# violated:
format: 1
machine: squaring
doc: The delay soon has too many digits to compute.
params: {tries: {type: int, min: 0, default: 50}}
fields: {delay: {type: int, initial: 2}, n: int}
initial: run
statuses: {run: active, done: terminal}
events:
  retry: {when: n < tries, set: {delay: delay * delay, n: n + 1}}
  finish: {to: done}
invariants: {positive: delay >= 2}
