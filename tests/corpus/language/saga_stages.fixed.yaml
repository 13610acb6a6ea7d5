# violated:
format: 1
machine: booking
doc: Each stage has its own retries. A stage that runs out of them is compensated.
params:
  max_retries: {type: int, min: 1, default: 2}
fields:
  retries: {type: int, min: 0}
  is_reserved: bool
initial: forward
statuses:
  forward:
    initial: reserving
    statuses:
      reserving: {kind: active, exit: {set: {retries: 0}}}
      paying: {kind: active, entry: {set: {is_reserved: true}}}
  compensating: {kind: active, entry: {emit: release_seat, set: {is_reserved: false}}}
  booked: terminal
  abandoned: terminal
effects:
  release_seat:
events:
  reserved: {from: forward.reserving, to: forward.paying}
  paid: {from: forward.paying, to: booked}
  fail:
    from: forward
    cases:
      - {when: retries < max_retries, set: {retries: retries + 1}}
      - {to: compensating}
  compensated: {from: compensating, to: abandoned}
invariants:
  payment_gets_all_retries: {when: event == reserved, then: retries == 0}
  nothing_is_left_reserved: {when: status == abandoned, then: not is_reserved}
  reserved_only_going_forward: {when: is_reserved, then: "status in [forward, booked]"}
