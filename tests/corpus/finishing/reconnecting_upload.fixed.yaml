# violated:
format: 1
machine: reconnecting_upload
doc: An upload resumes after each reconnect. A reconnect must clear the chunk that was in flight.
params:
  size: {type: int, min: 1, default: 1000000}
  chunk: {type: int, min: 1, default: 4096}
fields: {sent: int, in_flight: bool, is_lost: bool, level: int}
initial: connecting
statuses:
  connecting: active
  sending: {kind: active, waits: The server acknowledges.}
  backing_off: active
  done: terminal
events:
  connected: {from: connecting, to: sending, set: {level: 0, in_flight: false}}
  refused: {from: connecting, to: backing_off, set: {level: 'min(level + 1, 6)'}}
  retry: {by: timer, from: backing_off, to: connecting, renews_epoch: It reconnects without a limit.}
  send_chunk: {from: sending, when: not in_flight, set: {in_flight: true, is_lost: false}}
  acknowledged:
    by: world
    from: sending
    args: {bytes: {type: int, min: 1}}
    when: in_flight and not is_lost and args.bytes <= min(chunk, size - sent)
    set: {sent: sent + args.bytes, in_flight: false}
  dropped: {by: world, from: sending, to: backing_off, set: {is_lost: true}}
stop:
  uploaded: {when: sent == size, to: done}
alarms:
  pause: {when: status == backing_off, after: 'backoff(level, 1, 60)', fire: retry}
