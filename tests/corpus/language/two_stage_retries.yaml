# violated:
format: 1
machine: two_stage_retries
doc: Each item is fetched and then stored. Each stage counts its own attempts.
params:
  item_count: {type: int, min: 1, default: 3}
  max_attempts: {type: int, min: 1, default: 3}
fields: {started: int}
initial: running
statuses: {running: {kind: active, waits: Workers report.}, done: terminal}
effects:
  fetch: {args: {attempt: {type: int, min: 1}}}
  store: {args: {attempts_left: {type: int, min: 0}}}
events:
  start_item: {when: started < item_count, set: {started: started + 1}, emit: {fetch: {attempt: 1}}}
  fetched: {by: world, settles: fetch, emit: {store: {attempts_left: max_attempts - 1}}}
  fetch_failed:
    by: world
    settles: fetch
    cases:
      - {when: ticket.attempt == max_attempts}
      - {emit: {fetch: {attempt: ticket.attempt + 1}}}
  stored: {by: world, settles: store}
  store_failed:
    by: world
    settles: store
    cases:
      - {when: ticket.attempts_left > 0, emit: {store: {attempts_left: ticket.attempts_left - 1}}}
      - {}
stop:
  finished: {when: started == item_count and fetch.open + store.open == 0, to: done}
