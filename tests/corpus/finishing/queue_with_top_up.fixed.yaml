# violated:
format: 1
machine: queue_with_top_up
doc: A queue is paid from credit. A person can always add enough for the next item.
params:
  item_count: {type: int, min: 1, default: 100}
  price: {type: int, min: 1, default: 7}
fields: {credit: int, processed: int}
initial: draining
statuses:
  draining: {kind: active, waits: A person adds credit.}
  done: terminal
  cancelled: terminal
events:
  process: {when: credit >= price, set: {credit: credit - price, processed: processed + 1}}
  top_up: {by: human, args: {cents: {type: int, min: 1, max: 500}}, when: credit < price, set: {credit: credit + args.cents}}
  cancel: {by: human, to: cancelled}
stop:
  drained: {when: processed >= item_count, to: done}
