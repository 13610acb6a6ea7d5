# violated: invariant:few_lost
format: 1
machine: deep_tickets
doc: Each lost call leaks a little, until the leak shows.
fields: {lost: int}
budgets:
  money: {limit: 1000000, unit: cent, source: receipt, reconcile: receipt}
initial: run
statuses: {run: active, done: terminal}
effects:
  call: {reserve: {money: 5}}
events:
  ask: {when: call.open == 0, emit: call}
  timed_out: {settles: call, set: {lost: lost + 1}}
stop:
  spent: {when: money.exhausted and call.open == 0, to: done}
alarms:
  deadline: {when: call.open > 0, after: 1m, fire: timed_out}
invariants:
  few_lost: lost < 9000
