# violated:
# source: https://github.com/temporalio/sdk-java/issues/1727
format: 1
machine: zero_limit_misread
doc: A step is retried up to a number of attempts, in process or remotely. Zero means no limit.
params:
  max_attempts: {type: int, min: 0, default: 0}
  placement:
    type: [remote, in_process]
    default: in_process
fields:
  attempt: {type: int, min: 1, initial: 1, doc: Counted only when there is a limit.}
  last_retryable: bool
define:
  may_retry: attempt < max_attempts or max_attempts == 0
initial: running
statuses:
  running: active
  backing_off: active
  completed: terminal
  failed: terminal
  cancelled: terminal
events:
  succeed: {from: running, to: completed}
  fail:
    from: running
    args: {retryable: bool}
    cases:
      - {when: args.retryable and may_retry, to: backing_off, set: {last_retryable: true}}
      - {to: failed, set: {last_retryable: args.retryable}}
  retry: {from: backing_off, when: max_attempts > 0, to: running, set: {attempt: attempt + 1}}
  retry_without_limit:
    renews_epoch: A limit of zero asks for retries without end.
    from: backing_off
    when: max_attempts == 0
    to: running
  cancel: {by: human, to: cancelled}
alarms:
  limited_wait:
    when: status == backing_off and max_attempts > 0
    after: backoff(attempt - 1, 1, 100)
    fire: retry
  unlimited_wait: {when: status == backing_off and max_attempts == 0, after: 100s, fire: retry_without_limit}
invariants:
  retryable_is_final_only_at_the_limit:
    when: status == failed and last_retryable
    then: max_attempts > 0 and attempt == max_attempts
possible:
  unlimited_retry_in_process: status == backing_off and max_attempts == 0 and placement == in_process
