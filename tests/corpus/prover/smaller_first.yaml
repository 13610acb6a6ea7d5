# violated:
format: 1
machine: smaller_first
doc: Whichever counter is smaller falls, while the other is set anew.
params:
  start: {type: int, min: 1, default: 9}
fields: {x: int, y: int}
initial: fresh
statuses: {fresh: active, run: active, done: terminal}
events:
  begin: {from: fresh, to: run, set: {x: start, y: start}}
  left: {from: run, args: {n: int}, set: {x: 'min(x, y) - 1', y: args.n}}
  right: {from: run, args: {n: int}, set: {y: 'min(x, y) - 1', x: args.n}}
stop:
  over: {from: run, when: x <= 0 or y <= 0, to: done}
