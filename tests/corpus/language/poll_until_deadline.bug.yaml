# violated: bounded_epochs
format: 1
machine: export_poll
doc: Polls at an interval until a deadline. No counter bounds the loop; the deadline does.
params:
  interval_seconds: {type: int, min: 1, default: 30}
  timeout_seconds: {type: int, min: 1, default: 3600}
initial: polling
statuses: {polling: active, sleeping: active, done: terminal, timed_out: terminal}
events:
  still_pending: {from: polling, to: sleeping}
  finish: {from: polling, to: done}
  wake: {by: timer, from: sleeping, to: polling}
  time_out: {by: timer, to: timed_out}
alarms:
  interval: {when: status == sleeping, after: interval_seconds, fire: wake}
  deadline: {when: status == sleeping, after: timeout_seconds, fire: time_out}
