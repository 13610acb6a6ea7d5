# violated: invariant:under_a_day
format: 1
machine: growing_wait
doc: The total wait grows with the square of the attempts.
params: {tries: {type: int, min: 1, default: 10}}
fields: {n: int, waited: int}
initial: run
statuses: {run: active, done: terminal}
events:
  retry: {set: {n: n + 1, waited: waited + n}}
stop: {out: {when: n >= tries, to: done}}
invariants: {under_a_day: waited < 86400000}
