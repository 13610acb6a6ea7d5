# violated:
format: 1
machine: mixed_costs
doc: The long way round uses more of the counter.
params: {n: {type: int, min: 0, default: 200000}}
fields: {x: int}
initial: run
statuses: {run: active, a: active, b: active, c: active, done: terminal}
events:
  cheap: {from: run, when: x < n, set: {x: x + 1}}
  dear: {from: run, when: x + 100 <= n, set: {x: x + 100}, to: a}
  ab: {from: a, to: b}
  bc: {from: b, to: c}
  back: {from: c, to: run}
  finish: {from: run, to: done}
