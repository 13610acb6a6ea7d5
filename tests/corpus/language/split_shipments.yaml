# violated:
format: 1
machine: split_shipments
doc: A batch that fails is split in two halves, until single items fail.
params: {size: {type: int, min: 1, default: 8}}
fields: {finished: int, dropped: int}
initial: running
statuses: {running: {kind: active, waits: Workers report., entry: {emit: {send: {n: size}}}}, done: terminal}
effects: {send: {args: {n: {type: int, min: 1}}}}
events:
  sent: {by: world, settles: send, set: {finished: finished + ticket.n}}
  failed:
    by: world
    settles: send
    cases:
      - {when: ticket.n > 1, emit: [{send: {n: ticket.n // 2}}, {send: {n: ticket.n - ticket.n // 2}}]}
      - {set: {dropped: dropped + 1}}
stop: {all: {when: send.open == 0, to: done}}
invariants:
  accounted: {when: status == done, then: finished + dropped == size}
