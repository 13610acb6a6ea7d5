# violated: nothing_dead
format: 1
machine: paging
doc: The warning brings the page forward. After any downtime, the runtime too must send warn and then page.
fields: {is_urgent: bool}
initial: waiting
statuses: {waiting: active, paged: terminal, expired: terminal}
events:
  warn: {by: timer, set: {is_urgent: true}}
  page: {by: timer, to: paged}
  expire: {by: timer, to: expired}
alarms:
  warning: {when: not is_urgent, after: 1, fire: warn}
  paging: {after: 2 if is_urgent else 100, fire: page}
  expiry: {after: 3, fire: expire}
invariants:
  never_expired: status != expired
