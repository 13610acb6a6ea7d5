# violated:
format: 1
machine: calls_times_max
doc: The budget holds because each of a capped number of calls is capped.
params: {calls: {type: int, min: 0, default: 500}}
fields: {n: int}
budgets:
  tokens: {limit: 4000 * calls, unit: token, source: api, reconcile: receipt}
initial: run
statuses: {run: active, done: terminal}
effects: {call: {args: {k: int}, reserve: {tokens: args.k}}}
events:
  ask: {args: {k: {type: int, min: 1, max: 4000}}, when: n < calls, set: {n: n + 1}, emit: {call: {k: args.k}}}
  back: {settles: call}
  answered: {by: world, settles: call, args: {used: {type: int, min: 0, max: 1}}, charge: {tokens: args.used}}
  finish: {when: call.open == 0, to: done}
alarms: {late: {when: call.open > 0, after: 1m, fire: back}}
