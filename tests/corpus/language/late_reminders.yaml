# violated: invariant:reminded_twice
format: 1
machine: late_reminders
doc: A reminder that is sent late restarts its alarm late, so the second one can miss the expiry.
fields: {reminders: int}
initial: pending
statuses: {pending: active, expired: terminal}
events:
  remind: {by: timer, set: {reminders: reminders + 1}}
  expire: {by: timer, to: expired}
alarms:
  reminder: {after: 1d, fire: remind}
  expiry: {after: 7d, fire: expire}
invariants:
  reminded_twice: {when: status == expired, then: reminders >= 2}
