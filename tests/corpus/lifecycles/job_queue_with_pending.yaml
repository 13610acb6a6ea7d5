# violated: next_action_or_alarm
# source: https://github.com/riverqueue/river/blob/fdf6cdf/docs/state_machine.md
format: 1
machine: job_queue_with_pending
doc: A database job with snooze, rescue, manual retry and a pending state. Cancelling a running job only marks it.
params:
  max_attempts: {type: int, min: 1, default: 25}
  inserted_as:
    type: [due_now, due_later, gated]
    default: due_now
fields:
  attempt: {type: int, min: 0}
  extra_attempts: {type: int, min: 0, evidence: true}
  cancel_marked: bool
define:
  allowed: max_attempts + extra_attempts
initial: inserting
statuses:
  inserting: {kind: active, doc: Not in the table. It stands for the choice of first status.}
  available: active
  scheduled: active
  pending: active
  running: active
  retryable: active
  completed: parked
  cancelled: parked
  discarded: parked
events:
  insert:
    from: inserting
    cases:
      - {when: inserted_as == due_now, to: available}
      - {when: inserted_as == due_later, to: scheduled}
      - {to: pending}
  fetch: {from: available, to: running, set: {attempt: attempt + 1}}
  succeed: {from: running, to: completed}
  job_error:
    from: running
    cases:
      - {when: attempt < allowed, to: retryable}
      - {to: discarded}
  discard: {from: running, to: discarded}
  cancel_itself: {from: running, to: cancelled}
  snooze:
    renews_epoch: A job may snooze any number of times without using an attempt.
    from: running
    to: scheduled
    set: {attempt: attempt - 1}
  rescue:
    from: running
    cases:
      - {when: attempt < allowed, to: retryable}
      - {to: discarded}
  schedule:
    from: [retryable, scheduled]
    to: available
  preconditions_met:
    by: world
    from: pending
    args: {in_future: bool}
    cases:
      - {when: args.in_future, to: scheduled}
      - {to: available}
  manual_retry:
    by: human
    from: [completed, cancelled, discarded, retryable, scheduled, pending]
    to: available
    set:
      extra_attempts: extra_attempts + 1 if attempt == allowed else extra_attempts
      cancel_marked: false
  manual_cancel:
    by: human
    cases:
      - {from: running, set: {cancel_marked: true}}
      - from: [available, scheduled, pending, retryable]
        to: cancelled
stop:
  marked_for_cancel:
    from: [retryable, scheduled]
    when: cancel_marked
    to: cancelled
alarms:
  stuck_running: {when: status == running, after: 1h, fire: rescue}
invariants:
  attempts_within_limit: attempt <= allowed
  no_attempt_after_cancel: {when: event == fetch, then: not cancel_marked}
possible:
  success_despite_cancel: status == completed and cancel_marked
