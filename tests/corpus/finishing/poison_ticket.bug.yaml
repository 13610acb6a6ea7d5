# violated: can_finish
format: 1
machine: poison_ticket
doc: Each ticket must be settled, also one whose size is above the limit.
params:
  max_size: {type: int, min: 1, default: 10}
fields: {is_closed: bool}
initial: running
statuses:
  running: {kind: active, waits: Messages arrive at any time.}
  done: terminal
effects:
  deliver: {args: {size: {type: int, min: 1}}}
events:
  accept: {by: world, args: {size: {type: int, min: 1}}, when: not is_closed, emit: {deliver: {size: args.size}}, renews_epoch: Any number arrive.}
  delivered: {by: world, settles: deliver, when: ticket.size <= max_size}
  dead_lettered: {by: world, settles: deliver, when: ticket.size > max_size + 1}
  close: {when: not is_closed, set: {is_closed: true}}
stop:
  drained: {when: is_closed and deliver.open == 0, to: done}
