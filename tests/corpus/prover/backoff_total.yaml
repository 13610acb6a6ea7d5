# violated:
format: 1
machine: backoff_total
doc: The waits grow by back-off, and their sum stays under a cap.
params:
  retries: {type: int, min: 0, default: 50}
fields: {n: int, waited: int}
initial: run
statuses: {run: active, done: terminal}
events:
  retry: {set: {n: n + 1, waited: 'waited + backoff(n, 2, 60)'}}
stop:
  enough: {when: n >= retries, to: done}
invariants:
  waits_are_capped: waited <= 60 * retries
