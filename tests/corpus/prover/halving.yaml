# violated:
format: 1
machine: halving
doc: A search that halves its range.
params:
  size: {type: int, min: 1, default: 1000}
fields: {low: int, high: int}
initial: fresh
statuses: {fresh: active, run: active, done: terminal}
events:
  begin: {from: fresh, to: run, set: {high: size}}
  probe:
    from: run
    args: {left: bool}
    cases:
      - {when: args.left, set: {high: (low + high) // 2}}
      - {set: {low: (low + high) // 2 + 1}}
stop:
  found: {from: run, when: low >= high, to: done}
invariants:
  inside: 0 <= low <= high <= size
