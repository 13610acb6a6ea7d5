# violated: can_finish
format: 1
machine: endless_consumer
doc: A consumer catches up and then serves until a person stops it.
params:
  backlog: {type: int, min: 0, default: 100000}
fields: {lag: {type: int, initial: backlog}}
initial: catching_up
statuses:
  catching_up: active
  serving: {kind: active, waits: Messages arrive.}
  broken: terminal
events:
  produce: {by: world, from: catching_up, set: {lag: lag + 1}}
  consume: {from: catching_up, when: lag > 0, set: {lag: lag - 1}, renews_epoch: Producers keep writing.}
  caught_up: {from: catching_up, when: lag == 0, to: serving}
  corrupt: {by: world, from: catching_up, when: lag > backlog + 5, to: broken}
