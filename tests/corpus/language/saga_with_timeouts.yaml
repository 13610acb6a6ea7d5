# violated:
format: 1
machine: saga_with_timeouts
doc: Entering a stage starts its effect. A stage that times out is compensated, with retries.
params: {max_retries: {type: int, min: 0, default: 2}}
fields: {retries_left: {type: int, min: 0, initial: max_retries}, is_reserved: bool}
initial: forward
statuses:
  forward:
    initial: reserving
    exit: {set: {retries_left: max_retries}}
    statuses:
      reserving: {kind: active, entry: {emit: {call: {step: reserve}}}}
      paying: {kind: active, entry: {emit: {call: {step: pay}}, set: {is_reserved: true}}}
  compensating: {kind: active, entry: {emit: {call: {step: release}}}}
  stuck: parked
  booked: terminal
  abandoned: terminal
effects:
  call: {args: {step: [reserve, pay, release]}}
events:
  succeeded:
    by: world
    settles: call
    cases:
      - {from: forward.reserving, when: ticket.step == reserve, to: forward.paying}
      - {from: forward.paying, when: ticket.step == pay, to: booked}
      - {from: compensating, when: ticket.step == release, to: abandoned, set: {is_reserved: false}}
      - {from: [compensating, stuck]}
  failed: {by: world, settles: call, when: retries_left > 0, set: {retries_left: retries_left - 1}, emit: {call: {step: ticket.step}}}
  time_out: {by: timer, from: forward, to: compensating}
  give_up: {by: timer, from: compensating, to: stuck}
  resolve: {by: human, from: stuck, to: abandoned, set: {is_reserved: false}}
alarms:
  saga: {when: status == forward, after: 5m, fire: time_out}
  compensation: {when: status == compensating, after: 1h, fire: give_up}
invariants:
  one_call_going_forward: {when: status == forward, then: call.open == 1}
  nothing_open_when_booked: {when: status == booked, then: call.open == 0}
  released: {when: status == abandoned, then: not is_reserved}
