# violated: invariant:small
format: 1
machine: lookalike_names
doc: The length of the log and the argument are two values.
fields: {size: int, args: log}
initial: run
statuses: {run: active, done: terminal}
events:
  call: {by: world, args: {len: {type: int, min: 0}}, set: {size: args.len}, append: {args: 1}}
  finish: {to: done}
invariants: {small: size <= len(args)}
