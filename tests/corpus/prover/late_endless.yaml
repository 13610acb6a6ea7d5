# violated: bounded_epochs
format: 1
machine: late_endless
doc: After 5000 rounds a step stops counting.
fields: {round: int}
initial: work
statuses: {work: active, review: active, done: terminal}
events:
  submit: {from: work, to: review}
  reject:
    from: review
    cases:
      - {when: round < 5000, to: work, set: {round: round + 1}}
      - {to: work}
  approve: {from: review, to: done}
invariants:
  capped: round <= 5000
