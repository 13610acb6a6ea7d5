# violated:
format: 1
machine: leaky_books
doc: The invariant rests on an inequality between three counters.
params:
  stock: {type: int, min: 1, default: 500}
fields: {queued: int, running: int, finished: int}
initial: fresh
statuses: {fresh: active, run: active, done: terminal}
events:
  load: {from: fresh, to: run, set: {queued: stock}}
  take: {from: run, when: queued > 0, set: {queued: queued - 1, running: running + 1}}
  lose: {from: run, when: running > 0, set: {running: running - 1}}
  finish: {from: run, when: running > 0, set: {running: running - 1, finished: finished + 1}}
  close: {from: run, to: done}
invariants:
  no_more_than_stock: finished <= stock
