# violated:
# source: https://github.com/grpc/grpc/blob/0636d7b/doc/connectivity-semantics-and-api.md
format: 1
machine: channel_connectivity
doc: A client channel that reconnects without end. The application is the authority, so its calls are human events.
params:
  idle_seconds: {type: int, min: 1, default: 300}
fields:
  calls_pending: bool
  backoff_level: {type: int, min: 0, max: 7}
initial: idle
statuses:
  idle: parked
  connecting: active
  ready: active
  transient_failure: active
  shutdown: terminal
events:
  new_call:
    by: human
    cases:
      - {from: idle, to: connecting, set: {calls_pending: true}}
      - {set: {calls_pending: true}}
  calls_drained: {when: calls_pending, set: {calls_pending: false}}
  handshake_progress: {by: world, from: connecting}
  traffic: {by: world, from: ready}
  connected: {from: connecting, to: ready, set: {backoff_level: 0}}
  connect_failed: {from: connecting, to: transient_failure}
  connection_lost: {by: world, from: ready, to: transient_failure}
  told_to_go_away: {by: world, from: ready, when: not calls_pending, to: idle}
  backoff_over:
    renews_epoch: The channel reconnects for as long as it exists.
    from: transient_failure
    to: connecting
    set:
      backoff_level: min(backoff_level + 1, 7)
  idle_timeout:
    from: [connecting, ready]
    when: not calls_pending
    to: idle
  shut_down: {by: human, from: any, to: shutdown}
alarms:
  retry_timer:
    when: status == transient_failure
    after: backoff(backoff_level, 1, 120)
    fire: backoff_over
  idle_timer:
    when: status in [connecting, ready] and not calls_pending
    after: idle_seconds
    fire: idle_timeout
invariants:
  idle_has_no_calls: {when: status == idle, then: not calls_pending}
