# violated:
format: 1
machine: late_lockout
doc: After the thousandth attempt, the run must still have a way to end.
fields: {attempts: int}
initial: trying
statuses:
  trying: {kind: active, waits: The user answers.}
  done: terminal
events:
  wrong_answer: {by: world, set: {attempts: attempts + 1}}
  right_answer: {by: world, when: attempts < 1000, to: done}
  lock_out: {when: attempts >= 1000, to: done}
