# violated: can_finish
format: 1
machine: rollout
doc: A rollout polls until every replica is ready. A crashed replica must be replaced.
params:
  replica_count: {type: int, min: 1, default: 3}
fields: {starting: {type: int, initial: replica_count}, ready: int}
initial: checking
statuses: {checking: active, sleeping: active, done: terminal}
events:
  sleep: {from: checking, to: sleeping, when: ready < replica_count}
  wake: {from: sleeping, to: checking, renews_epoch: The controller polls without a limit.}
  finish: {from: checking, to: done, when: ready == replica_count}
  replica_ready: {by: world, when: starting > 0, set: {starting: starting - 1, ready: ready + 1}}
  replica_crashed: {by: world, when: ready > 0, set: {ready: ready - 1}}
