# violated: next_action_or_alarm can_finish
# source: https://github.com/PrefectHQ/prefect/issues/8194
format: 1
machine: cancel_without_finisher
doc: Cancelling a run asks its worker to stop. Only the worker confirms the cancellation.
params:
  max_retries: {type: int, min: 0, default: 2}
fields:
  has_worker: bool
  retries: {type: int, min: 0}
initial: scheduled
statuses:
  scheduled: active
  running: active
  resuming: active
  cancelling: active
  suspended: parked
  completed: terminal
  failed: terminal
  cancelled: terminal
events:
  start:
    from: [scheduled, resuming]
    to: running
    set: {has_worker: true}
  complete: {from: running, to: completed, set: {has_worker: false}}
  fail:
    from: running
    cases:
      - {when: retries < max_retries, to: scheduled, set: {retries: retries + 1, has_worker: false}}
      - {to: failed, set: {has_worker: false}}
  worker_killed: {from: cancelling, when: has_worker, to: cancelled, set: {has_worker: false}}
  suspend: {by: human, from: running, to: suspended, set: {has_worker: false}}
  resume: {by: human, from: suspended, to: resuming}
  cancel:
    by: human
    from: [scheduled, running, resuming, suspended]
    to: cancelling
invariants:
  no_worker_is_left: {when: status.terminal, then: not has_worker}
