# violated: nothing_dead
format: 1
machine: lease
doc: A holder renews its lease before the lease expires.
params:
  ttl_seconds: {type: int, min: 2, default: 300}
initial: held
statuses: {held: active, released: terminal, expired: terminal}
events:
  release: {to: released}
  renew: {by: timer, renews_epoch: The holder renews for as long as it works.}
  expire: {by: timer, to: expired}
alarms:
  renewal: {after: ttl_seconds * 3 // 4, fire: renew}
  expiry: {after: ttl_seconds, fire: expire, reset_by: [renew]}
invariants:
  never_expires: status != expired
waivers:
  nothing_dead: The expiry is a safety net that must never fire.
