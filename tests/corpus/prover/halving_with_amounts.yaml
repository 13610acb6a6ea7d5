# violated:
format: 1
machine: halving_with_amounts
doc: Each step keeps any amount up to half, so the states cannot be visited.
params:
  size: {type: int, min: 1, default: 1000000}
fields: {remaining: {type: int, initial: size}}
initial: run
statuses: {run: active, done: terminal}
events:
  narrow:
    args: {kept: {type: int, min: 0}}
    when: args.kept <= remaining // 2
    set: {remaining: args.kept}
stop:
  empty: {when: remaining <= 0, to: done}
