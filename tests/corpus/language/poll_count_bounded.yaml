# violated:
format: 1
machine: poll_count_bounded
doc: A poll every 30 s under a deadline of an hour happens at most 121 times.
fields: {polls: int}
initial: polling
statuses: {polling: active, sleeping: active, done: terminal, timed_out: terminal}
events:
  pending: {from: polling, to: sleeping, set: {polls: polls + 1}}
  finish: {from: polling, to: done}
  wake: {by: timer, from: sleeping, to: polling}
  time_out: {by: timer, to: timed_out}
alarms:
  interval: {when: status == sleeping, after: 30s, fire: wake}
  deadline: {after: 1h, fire: time_out}
invariants:
  bounded: polls <= 121
