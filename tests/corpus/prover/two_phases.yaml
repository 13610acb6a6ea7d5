# violated: invariant:never_both
format: 1
machine: two_phases
doc: Two long phases, one after the other.
fields: {a: int, b: int}
initial: up
statuses: {up: active, across: active, done: terminal}
events:
  climb: {from: up, when: a < 5000, set: {a: a + 1}}
  turn: {from: up, to: across}
  walk: {from: across, when: b < a, set: {b: b + 2}}
  finish: {from: across, to: done}
invariants:
  never_both: not (a == 4321 and b > a)
