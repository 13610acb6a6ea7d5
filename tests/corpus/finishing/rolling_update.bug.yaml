# violated: can_finish
format: 1
machine: rolling_update
doc: Old replicas are replaced within a surge and an unavailability limit, which must not both be 0.
params:
  replicas: {type: int, min: 1, default: 10}
  max_surge: {type: int, min: 0, default: 1}
  max_unavailable: {type: int, min: 0, default: 0}
fields: {old_pods: {type: int, initial: replicas}, starting: int, ready: int}
initial: progressing
statuses:
  progressing: {kind: active, waits: Pods become ready.}
  complete: terminal
events:
  scale_up:
    when: starting + ready < replicas and old_pods + starting + ready < replicas + max_surge
    set: {starting: starting + 1}
  scale_down: {when: old_pods > 0 and old_pods + ready > replicas - max_unavailable, set: {old_pods: old_pods - 1}}
  pod_ready: {by: world, when: starting > 0, set: {starting: starting - 1, ready: ready + 1}}
  pod_unready: {by: world, when: ready > 0, set: {starting: starting + 1, ready: ready - 1}}
  finish: {when: old_pods == 0 and ready == replicas, to: complete}
