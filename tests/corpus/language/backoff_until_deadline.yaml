# violated:
format: 1
machine: backoff_until_deadline
doc: Retries with exponential back-off. Only the deadline bounds the number of attempts.
params: {timeout_seconds: {type: int, min: 1, default: 600}}
fields: {attempts: int}
initial: calling
statuses: {calling: active, backing_off: active, done: terminal, timed_out: terminal}
events:
  succeed: {from: calling, to: done}
  fail: {from: calling, to: backing_off, set: {attempts: attempts + 1}}
  retry: {by: timer, from: backing_off, to: calling}
  time_out: {by: timer, to: timed_out}
  note: {by: world}
alarms:
  delay: {when: status == backing_off, after: "backoff(attempts, 1, 60)", fire: retry}
  deadline: {after: timeout_seconds, fire: time_out}
