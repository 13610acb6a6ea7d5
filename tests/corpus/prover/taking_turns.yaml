# violated:
format: 1
machine: taking_turns
doc: Two counters take turns, told apart by a flag.
params:
  cap: {type: int, min: 1, default: 1000}
fields: {mine: int, yours: int, my_turn: bool}
initial: run
statuses: {run: active, done: terminal}
events:
  me: {when: not my_turn, set: {mine: mine + 1, my_turn: true}}
  you: {when: my_turn, set: {yours: yours + 1, my_turn: false}}
stop:
  over: {when: yours == cap, to: done}
invariants:
  fair: mine <= cap
