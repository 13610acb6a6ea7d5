# violated: nothing_dead
format: 1
machine: shadowed_success
doc: An earlier stop rule always wins, so success can never be reported.

params:
  max_turns: {type: int, min: 1, default: 10}
fields: {turns: int, answered: bool}
initial: running
statuses: {running: active, out_of_turns: terminal, succeeded: terminal}
events:
  turn: {set: {turns: turns + 1}}
  answer: {set: {answered: true, turns: max_turns}}
stop:
  turn_limit: {when: turns >= max_turns, to: out_of_turns}
  success: {when: answered, to: succeeded}
