# violated:
format: 1
machine: activity_timeouts
doc: An activity with a heartbeat timeout, an attempt timeout, a retry delay and an overall deadline.
params:
  heartbeat_seconds: {type: int, min: 1, default: 30}
  attempt_seconds: {type: int, min: 1, default: 300}
  total_seconds: {type: int, min: 1, default: 3600}
initial: running
statuses: {running: active, backing_off: active, done: terminal, timed_out: terminal}
events:
  heartbeat: {by: world, from: running}
  complete: {by: world, from: running, to: done}
  miss_heartbeat: {by: timer, from: running, to: backing_off}
  end_attempt: {by: timer, from: running, to: backing_off}
  retry: {by: timer, from: backing_off, to: running}
  time_out: {by: timer, to: timed_out}
alarms:
  heartbeat timeout: {when: status == running, after: heartbeat_seconds, fire: miss_heartbeat, reset_by: [heartbeat]}
  attempt timeout: {when: status == running, after: attempt_seconds, fire: end_attempt}
  retry delay: {when: status == backing_off, after: 10s, fire: retry}
  deadline: {after: total_seconds, fire: time_out}
