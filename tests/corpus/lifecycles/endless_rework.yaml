# violated: bounded_epochs
format: 1
machine: endless_rework
doc: Attempts are bounded but rounds are not. No state ever repeats.

fields: {delivery_round: int, attempts: int}
initial: todo
statuses: {todo: active, in_progress: active, in_review: active, blocked: parked, done: terminal}
events:
  claim: {from: todo, to: in_progress, set: {attempts: attempts + 1}}
  fail:
    from: in_progress
    cases:
      - {when: attempts < 3, to: todo}
      - {to: blocked}
  submit: {from: in_progress, to: in_review}
  reject: {from: in_review, to: todo, set: {delivery_round: delivery_round + 1, attempts: 0}}
  approve: {from: in_review, to: done}
  resume: {by: human, from: blocked, to: todo, set: {attempts: 0}}
