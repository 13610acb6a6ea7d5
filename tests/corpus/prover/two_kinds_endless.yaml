# violated: bounded_epochs nothing_dead can_finish
format: 1
machine: two_kinds_endless
doc: One event settles two kinds of effect in an endless cycle.
fields: {turn: int}
initial: run
statuses: {run: active, w: active, done: terminal}
effects: {model: {}, tool: {}}
events:
  both: {from: run, emit: [model, tool], to: w, set: {turn: turn + 1}}
  timed_out: {from: w, settles: [model, tool]}
  next: {from: w, when: model.open + tool.open == 0, to: run}
stop: {odd: {from: run, when: turn == 1 and model.open > 0, to: done}}
alarms: {late: {when: model.open + tool.open > 0, fire: timed_out}}
