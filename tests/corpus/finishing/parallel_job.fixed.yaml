# violated:
format: 1
machine: parallel_job
doc: A job runs pods in parallel until enough succeed. A lost pod must give its slot back.
params:
  completions: {type: int, min: 1, default: 5}
  parallelism: {type: int, min: 1, default: 2}
  backoff_limit: {type: int, min: 0, default: 6}
fields: {running_pods: int, succeeded: int, failures: int, suspended: bool}
initial: running
statuses:
  running: {kind: active, waits: Pods report when they end.}
  complete: terminal
  failed: terminal
events:
  create_pod:
    when: not suspended and running_pods < parallelism and running_pods + succeeded < completions
    set: {running_pods: running_pods + 1}
    renews_epoch: Evicted pods are replaced without a limit.
  pod_succeeded: {by: world, when: running_pods > 0, set: {running_pods: running_pods - 1, succeeded: succeeded + 1}}
  pod_failed: {by: world, when: running_pods > 0, set: {running_pods: running_pods - 1, failures: failures + 1}}
  pod_evicted: {by: world, when: running_pods > 0, set: {running_pods: running_pods - 1}}
  suspend: {by: human, set: {suspended: true}}
  resume: {by: human, set: {suspended: false}}
stop:
  enough: {when: succeeded >= completions, to: complete}
  too_many_failures: {when: failures > backoff_limit, to: failed}
