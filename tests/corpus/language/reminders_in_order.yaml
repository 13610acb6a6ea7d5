# violated:
format: 1
machine: reminders_in_order
doc: Daily reminders, one escalation, and an expiry, in that order.
fields: {reminders: {type: int, max: 7}, is_escalated: bool}
initial: pending
statuses: {pending: active, approved: terminal, expired: terminal}
events:
  approve: {by: world, to: approved}
  comment: {by: world}
  remind: {by: timer, set: {reminders: reminders + 1}}
  escalate: {by: timer, set: {is_escalated: true}}
  expire: {by: timer, to: expired}
alarms:
  reminder: {after: 1d, fire: remind}
  escalation: {when: not is_escalated, after: 3d, fire: escalate}
  expiry: {after: 7d, fire: expire}
invariants:
  escalated_first: {when: status == expired, then: is_escalated}
  reminded_first: {when: is_escalated, then: reminders >= 1}
