# violated: can_finish
format: 1
machine: timer_tie
doc: Two timers are always due together, and the first by name restarts the other.
initial: waiting
statuses: {waiting: active, expired: terminal}
events:
  heartbeat: {by: timer, renews_epoch: It beats for ever.}
  expire: {by: timer, to: expired}
alarms:
  beat: {after: 1m, fire: heartbeat}
  timeout: {after: 1m, fire: expire, reset_by: [heartbeat]}
