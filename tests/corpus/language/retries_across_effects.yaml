# violated:
format: 1
machine: retries_across_effects
doc: A failed delivery waits out a delay, as a second effect that carries its attempt number.
params:
  max_attempts: {type: int, min: 1, default: 3}
initial: running
statuses: {running: {kind: active, waits: Messages arrive.}}
effects:
  deliver: {args: {attempt: {type: int, min: 1}}}
  delay: {args: {attempt: {type: int, min: 1}}}
events:
  enqueue: {by: world, renews_epoch: Messages keep arriving., emit: {deliver: {attempt: 1}}}
  delivered: {by: world, settles: deliver}
  rejected:
    by: world
    settles: deliver
    cases:
      - {when: ticket.attempt < max_attempts, emit: {delay: {attempt: ticket.attempt}}}
      - {}
  delay_ended: {by: world, settles: delay, emit: {deliver: {attempt: ticket.attempt + 1}}}
invariants:
  one_item: {when: deliver.open == 1, then: sum(deliver.attempt) <= max_attempts}
