# violated: parked_has_exit
format: 1
machine: remainder_exit
doc: At one setting, no argument has the remainder that the only exit needs.
params: {shard: {type: int, min: 0, max: 6, default: 0}}
initial: waiting
statuses: {waiting: parked, done: terminal}
events:
  approve: {by: human, args: {key: {type: int, min: 0}, priority: {type: int, min: 1, max: 5}}, when: args.key % 6 == shard, to: done}
