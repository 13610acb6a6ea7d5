# violated:
format: 1
machine: priced_calls
doc: What a call reserves is a param.
params: {money: {type: int, min: 0, default: 100000}, price: {type: int, min: 1, default: 50}}
fields: {last: int}
budgets:
  cents: {limit: money, unit: cent, source: api, reconcile: receipt}
initial: run
statuses: {run: active, wait: active, spent: terminal}
effects: {call: {reserve: {cents: price}}}
events:
  ask: {from: run, to: wait, emit: call}
  back: {from: wait, settles: call, args: {score: {type: int, default: 0}}, when: args.score >= 0, to: run}
stop: {out: {when: cents.exhausted, to: spent}}
alarms: {late: {when: call.open > 0, after: 1m, fire: back}}
