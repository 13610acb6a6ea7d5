# violated:
format: 1
machine: indexed_job
doc: A job with a limit on parallel pods, a retry limit for each index and a deadline.
params:
  completions: {type: int, min: 1, default: 4}
  parallelism: {type: int, min: 1, default: 2}
  retry_limit: {type: int, min: 0, default: 2}
fields: {next_index: int, succeeded: int, failed_count: int}
initial: running
statuses: {running: active, complete: terminal, failed: terminal}
effects:
  run_pod: {args: {index: {type: int, min: 0}, failures: {type: int, min: 0}}}
events:
  create_pod:
    when: next_index < completions and run_pod.open < parallelism
    set: {next_index: next_index + 1}
    emit: {run_pod: {index: next_index, failures: 0}}
  pod_succeeded: {by: world, settles: run_pod, set: {succeeded: succeeded + 1}}
  pod_failed:
    by: world
    settles: run_pod
    cases:
      - {when: ticket.failures < retry_limit, emit: {run_pod: {index: ticket.index, failures: ticket.failures + 1}}}
      - {set: {failed_count: failed_count + 1}}
  exceed_deadline: {by: timer, to: failed}
alarms:
  deadline: {after: 1h, fire: exceed_deadline}
stop:
  all_succeeded: {when: succeeded == completions, to: complete}
  some_failed: {when: succeeded + failed_count == completions, to: failed}
invariants:
  within_parallelism: run_pod.open <= parallelism
  accounted: succeeded + failed_count + run_pod.open == next_index
