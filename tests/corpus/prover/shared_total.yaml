# violated:
format: 1
machine: shared_total
doc: Three counters have caps of their own, and a shared one.
params: {a: {type: int, min: 0, default: 100000}, total: {type: int, min: 0, default: 100000}}
fields: {x: int, y: int, z: int}
initial: run
statuses: {run: active, done: terminal}
events:
  ex: {when: x < a, set: {x: x + 1}}
  ey: {when: y < a, set: {y: y + 1}}
  ez: {when: z < a, set: {z: z + 1}}
  finish: {to: done}
stop: {all: {when: x + y + z > total, to: done}}
