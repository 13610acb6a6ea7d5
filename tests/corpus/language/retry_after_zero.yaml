# violated: bounded_epochs
format: 1
machine: retry_after_zero
doc: A delay of 0 lets the retries repeat with no time passing, so the deadline bounds nothing.
params: {timeout_seconds: {type: int, min: 1, default: 600}}
fields: {delay_seconds: int}
initial: calling
statuses: {calling: active, sleeping: active, done: terminal, timed_out: terminal}
events:
  succeed: {by: world, from: calling, to: done}
  throttle: {by: world, from: calling, to: sleeping, args: {seconds: {type: int, min: 0}}, set: {delay_seconds: args.seconds}}
  retry: {by: timer, from: sleeping, to: calling}
  time_out: {by: timer, to: timed_out}
alarms:
  delay: {when: status == sleeping, after: delay_seconds, fire: retry}
  deadline: {after: timeout_seconds, fire: time_out}
