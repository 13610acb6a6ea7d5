# violated:
format: 1
machine: long_deadline
doc: A poll that may be renewed ends at a deadline, which is 2,880 polls away.
fields: {polls: int}
initial: polling
statuses: {polling: active, timed_out: terminal}
events:
  poll: {by: timer, set: {polls: polls + 1}, renews_epoch: The interval is not a limit.}
  time_out: {by: timer, to: timed_out}
alarms:
  interval: {after: 30s, fire: poll}
  deadline: {after: 1d, fire: time_out}
