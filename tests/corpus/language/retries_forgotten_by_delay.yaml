# violated: bounded_epochs nothing_dead
format: 1
machine: retries_forgotten_by_delay
doc: The delay drops the attempt number, so an item is retried for ever.
initial: running
statuses: {running: {kind: active, waits: Messages arrive.}}
effects:
  deliver: {args: {attempt: {type: int, min: 1}}}
  delay: {args: {attempt: {type: int, min: 1}}}
events:
  enqueue: {by: world, renews_epoch: Messages keep arriving., emit: {deliver: {attempt: 1}}}
  rejected:
    by: world
    settles: deliver
    cases:
      - {when: ticket.attempt < 5, emit: {delay: {attempt: 1}}}
      - {}
  delay_ended: {by: world, settles: delay, emit: {deliver: {attempt: ticket.attempt + 1}}}
