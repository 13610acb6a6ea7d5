# violated:
format: 1
machine: flag_off
doc: The default turns off the step with the small stride.
params: {n: {type: int, min: 0, default: 1000000}, slow: {type: bool, default: false}}
fields: {x: int}
initial: run
statuses: {run: active, done: terminal}
events:
  leap: {args: {k: int}, when: x < n and args.k > 0, set: {x: x + 1000}}
  creep: {when: x < n and slow, set: {x: x + 1}}
  finish: {to: done}
