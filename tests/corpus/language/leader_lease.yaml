# violated:
format: 1
machine: leader_lease
doc: A leader steps down before its lease expires, if no renewal is acknowledged.
params:
  renew_seconds: {type: int, min: 1, default: 10}
  margin_seconds: {type: int, min: 1, default: 5}
fields: {is_leading: bool}
initial: following
statuses: {following: {kind: active, waits: Another node leads.}, holding: active, stopped: terminal}
events:
  acquire: {by: world, from: following, to: holding, set: {is_leading: true}, renews_epoch: Elections repeat.}
  acknowledge: {by: world, from: holding, when: is_leading}
  step_down: {by: timer, from: holding, set: {is_leading: false}}
  expire: {by: timer, from: holding, to: following}
  shut_down: {by: world, to: stopped}
alarms:
  renew_deadline: {when: status == holding and is_leading, after: renew_seconds, fire: step_down, reset_by: [acknowledge]}
  lease: {when: status == holding, after: renew_seconds + margin_seconds, fire: expire, reset_by: [acknowledge]}
invariants:
  leads_only_with_lease: {when: is_leading, then: status != following}
