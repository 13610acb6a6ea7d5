# violated: invariant:never_overspent
format: 1
machine: deep_overspend
doc: Admission ignores what is already reserved. It takes about 50 events to show.

fields: {calls: int, used: int, first: int, second: int}
initial: running
statuses: {running: active, done: terminal}
events:
  reserve_first:
    args: {amount: {type: int, min: 1, max: 8000}}
    when: first == 0 and calls < 200 and used + args.amount <= 200000
    set: {first: args.amount, calls: calls + 1}
  reserve_second:
    args: {amount: {type: int, min: 1, max: 8000}}
    when: second == 0 and calls < 200 and used + args.amount <= 200000
    set: {second: args.amount, calls: calls + 1}
  settle_first: {when: first > 0, set: {first: 0, used: used + first}}
  settle_second: {when: second > 0, set: {second: 0, used: used + second}}
  finish: {to: done}
invariants:
  never_overspent: used <= 200000
