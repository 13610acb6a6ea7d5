# violated:
format: 1
machine: batch
doc: Items run concurrently, and each has its own retry counter.
params:
  item_count: {type: int, min: 1, default: 5}
  max_retries: {type: int, min: 0, default: 2}
fields: {started: int}
initial: running
statuses:
  running: {kind: active, waits: Workers report on their items.}
  done: terminal
effects:
  process: {args: {retries: {type: int, min: 0}}}
events:
  start_item: {when: started < item_count, set: {started: started + 1}, emit: {process: {retries: 0}}}
  item_succeeded: {by: world, settles: process}
  item_failed:
    by: world
    settles: process
    cases:
      - {when: ticket.retries < max_retries, emit: {process: {retries: ticket.retries + 1}}}
      - {when: ticket.retries >= max_retries}
stop:
  all_settled: {when: started == item_count and process.open == 0, to: done}
