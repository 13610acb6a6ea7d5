# violated:
format: 1
machine: weighted_books
doc: The invariant rests on a weighted sum that is never stated.
params:
  stock: {type: int, min: 1, default: 500}
fields: {loose: int, boxes: int, crates: int, shipped: int}
initial: fresh
statuses: {fresh: active, packing: active, done: terminal}
events:
  load: {from: fresh, to: packing, set: {loose: stock}}
  box: {from: packing, when: loose >= 6, set: {loose: loose - 6, boxes: boxes + 1}}
  crate: {from: packing, when: boxes >= 4, set: {boxes: boxes - 4, crates: crates + 1}}
  ship: {from: packing, when: crates > 0, set: {crates: crates - 1, shipped: shipped + 24}}
  finish: {from: packing, to: done}
invariants:
  no_more_than_stock: shipped <= stock
