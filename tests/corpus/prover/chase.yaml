# violated: bounded_epochs
format: 1
machine: chase
doc: The target moves away as fast as the counter follows, so no state repeats.
fields: {done_items: int, wanted: {type: int, initial: 3}}
initial: run
statuses: {run: active, check: active, done: terminal}
events:
  work: {from: run, to: check, set: {done_items: done_items + 1}}
  discover: {from: check, to: run, set: {wanted: wanted + 1}}
  carry_on: {from: check, to: run}
stop:
  caught_up: {when: done_items >= wanted, to: done}
