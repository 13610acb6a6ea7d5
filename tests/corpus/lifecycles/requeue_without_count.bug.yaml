# violated: bounded_epochs
# source: https://github.com/celery/celery/issues/9082
format: 1
machine: requeue_without_count
doc: A queued task is retried after an error and delivered again when its worker disappears.
params:
  max_retries: {type: int, min: 0, default: 3}
  max_redeliveries: {type: int, min: 0, default: 5}
  visibility_seconds: {type: int, min: 1, default: 3600}
fields:
  retries: {type: int, min: 0}
  errors: log
initial: queued
statuses:
  queued: active
  running: active
  dead_letter: parked
  done: terminal
  revoked: terminal
effects:
  deliver: {}
  delay_retry:
    args: {seconds: {type: int, min: 1, max: 600}}
events:
  start: {from: queued, to: running, emit: deliver}
  succeed: {from: running, settles: deliver, to: done}
  task_error:
    from: running
    settles: deliver
    args: {error: data}
    cases:
      - when: retries < max_retries
        to: queued
        set: {retries: retries + 1}
        append: {errors: args.error}
        emit:
          delay_retry:
            seconds: backoff(retries, 1, 600)
      - to: dead_letter
        append: {errors: args.error}
  worker_lost:
    from: running
    settles: deliver
    to: queued
  replay: {by: human, from: dead_letter, to: queued, set: {retries: 0}}
  revoke: {by: human, from: any, to: revoked}
alarms:
  no_acknowledgement: {when: status == running, after: visibility_seconds, fire: worker_lost}
invariants:
  retries_within_limit: retries <= max_retries
