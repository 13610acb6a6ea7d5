# violated:
format: 1
machine: floor_division
doc: Division and remainder of negative numbers round down.

fields: {balance: int, share: int, rest: int}
initial: fresh
statuses: {fresh: active, divided: terminal}
events:
  divide:
    args: {amount: {type: int, min: -9, max: -1}}
    to: divided
    set: {balance: args.amount, share: args.amount // 2, rest: args.amount % 2}
invariants:
  rounds_down: share * 2 + rest == balance and 0 <= rest <= 1
