# violated: bounded_epochs next_action_or_alarm can_finish
# source: https://www.rfc-editor.org/rfc/rfc9293
format: 1
machine: transport_connection
doc: The eleven connection states and twenty drawn edges of the summary figure. User calls are human; segments are world.
params:
  segment_lifetime_seconds: {type: int, min: 1, default: 120}
fields:
  opened_passively: bool
initial: closed
statuses:
  closed: parked
  listen: active
  syn_sent: active
  syn_received: active
  established: active
  fin_wait_1: active
  fin_wait_2: active
  closing: active
  close_wait: active
  last_ack: active
  time_wait: active
events:
  passive_open: {by: human, from: closed, to: listen, set: {opened_passively: true}}
  active_open: {by: human, from: closed, to: syn_sent, set: {opened_passively: false}}
  send_data: {by: human, from: listen, to: syn_sent, set: {opened_passively: false}}
  close:
    by: human
    cases:
      - from: [listen, syn_sent]
        to: closed
      - from: [syn_received, established]
        to: fin_wait_1
      - {from: close_wait, to: last_ack}
  got_syn:
    by: world
    from: [listen, syn_sent]
    to: syn_received
  got_syn_ack: {by: world, from: syn_sent, to: established}
  got_ack_of_syn: {by: world, from: syn_received, to: established}
  got_reset: {by: world, from: syn_received, when: opened_passively, to: listen}
  got_fin:
    by: world
    cases:
      - {from: established, to: close_wait}
      - {from: fin_wait_1, to: closing}
      - {from: fin_wait_2, to: time_wait}
  got_ack_of_fin:
    by: world
    cases:
      - {from: fin_wait_1, to: fin_wait_2}
      - {from: closing, to: time_wait}
      - {from: last_ack, to: closed}
  quiet_time_over: {from: time_wait, to: closed}
alarms:
  two_lifetimes: {when: status == time_wait, after: 2 * segment_lifetime_seconds, fire: quiet_time_over}
invariants:
  listens_only_after_passive_open: {when: status == listen, then: opened_passively}
scenarios:
  simultaneous_close:
    steps:
      - active_open
      - got_syn_ack
      - close
      - {send: got_fin, expect: status == closing}
      - got_ack_of_fin
      - {send: quiet_time_over, expect: status == closed}
