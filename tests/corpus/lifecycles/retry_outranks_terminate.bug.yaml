# violated: invariant:no_attempt_after_terminate
# source: https://github.com/argoproj/argo-workflows/issues/1620
format: 1
machine: retry_outranks_terminate
doc: Terminating a workflow kills the running attempt of a step that has a retry policy.
params:
  retry_limit: {type: int, min: 0, default: 10}
fields:
  retries: {type: int, min: 0, evidence: true}
  terminated: {type: bool, evidence: true}
initial: running
statuses:
  running: active
  attempt_failed: active
  succeeded: terminal
  failed: terminal
effects:
  start_attempt:
    args: {delay_seconds: {type: int, min: 1}}
events:
  succeed: {from: running, to: succeeded}
  fail: {from: running, to: attempt_failed}
  retry:
    from: attempt_failed
    to: running
    set: {retries: retries + 1}
    emit:
      start_attempt:
        delay_seconds: backoff(retries, 5, 300)
  terminate: {by: human, to: attempt_failed, set: {terminated: true}}
stop:
  out_of_retries: {from: attempt_failed, when: retries >= retry_limit, to: failed}
invariants:
  no_attempt_after_terminate: {when: emitted(start_attempt), then: not terminated}
  retries_within_limit: retries <= retry_limit
