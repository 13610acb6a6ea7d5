# violated: invariant:fails_only_on_a_streak
# source: https://github.com/apache/airflow/issues/49971
format: 1
machine: streak_never_reset
doc: A task that sticks in the queue is queued again, and fails only after several sticks in a row.
params:
  max_stuck: {type: int, min: 1, default: 3}
  queued_seconds: {type: int, min: 1, default: 600}
fields:
  requeues: {type: int, min: 0}
  stuck_in_a_row: {type: int, min: 0, doc: Kept for the invariant only.}
initial: queued
statuses:
  queued: active
  running: active
  sleeping: active
  failed: parked
  succeeded: terminal
events:
  stuck: {from: queued, set: {requeues: requeues + 1, stuck_in_a_row: stuck_in_a_row + 1}}
  start: {from: queued, to: running, set: {stuck_in_a_row: 0}}
  sleep:
    renews_epoch: The task waits for an outside condition for as long as that takes.
    from: running
    to: sleeping
  wake: {from: sleeping, to: queued}
  succeed: {from: running, to: succeeded}
  task_error: {from: running, to: failed}
  clear: {by: human, from: failed, to: queued, set: {requeues: 0, stuck_in_a_row: 0}}
stop:
  stuck_too_often: {when: requeues >= max_stuck, to: failed}
alarms:
  queued_too_long: {when: status == queued, after: queued_seconds, fire: stuck}
invariants:
  fails_only_on_a_streak: {when: reason == stuck_too_often, then: stuck_in_a_row >= max_stuck}
