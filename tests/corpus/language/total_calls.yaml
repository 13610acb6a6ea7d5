# violated:
format: 1
machine: total_calls
doc: The total number of calls is bounded by items times attempts.
params: {items: {type: int, min: 1, default: 5}}
fields: {started: int, calls: int}
initial: running
statuses: {running: {kind: active, waits: Workers report.}, done: terminal}
effects: {process: {args: {retries: {type: int, min: 0, max: 3}}}}
events:
  start: {when: started < items, set: {started: started + 1, calls: calls + 1}, emit: {process: {retries: 0}}}
  ok: {by: world, settles: process}
  failed:
    by: world
    settles: process
    cases:
      - {when: ticket.retries < 3, set: {calls: calls + 1}, emit: {process: {retries: ticket.retries + 1}}}
      - {}
stop: {all: {when: started == items and process.open == 0, to: done}}
invariants:
  few: calls <= 4 * items
