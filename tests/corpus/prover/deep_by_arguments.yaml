# violated: invariant:balanced
format: 1
machine: deep_by_arguments
doc: Only one run of amounts reaches the bad total.
fields: {total: int, count: int}
initial: run
statuses: {run: active, done: terminal}
events:
  add:
    args: {amount: {type: int, min: 1, max: 10}}
    set: {total: total + args.amount, count: count + 1}
stop:
  full: {when: count >= 3000, to: done}
invariants:
  balanced: not (count == 2500 and total == 17777)
