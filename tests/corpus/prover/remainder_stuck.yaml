# violated: next_action_or_alarm can_finish
format: 1
machine: remainder_stuck
doc: At one setting, no argument has the remainder that the only step needs.
params: {shard: {type: int, min: 0, max: 6, default: 0}}
initial: run
statuses: {run: active, done: terminal}
events:
  route: {args: {key: {type: int, min: 0}, priority: {type: int, min: 1, max: 5}}, when: args.key % 6 == shard, to: done}
