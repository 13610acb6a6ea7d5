# violated:
format: 1
machine: unstated_conservation
doc: The invariant follows only from a sum that the spec never states.

params:
  batch: {type: int, min: 1, default: 1000}
fields: {queued: int, running: int, finished: int}
initial: loading
statuses: {loading: active, draining: active, drained: terminal}
events:
  load: {from: loading, to: draining, set: {queued: batch}}
  take: {from: draining, when: queued > 0, set: {queued: queued - 1, running: running + 1}}
  finish: {from: draining, when: running > 0, set: {running: running - 1, finished: finished + 1}}
stop:
  empty: {from: draining, when: queued == 0 and running == 0, to: drained}
invariants:
  nothing_lost: {when: status == drained, then: finished == batch}
