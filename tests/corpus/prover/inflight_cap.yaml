# violated:
format: 1
machine: inflight_cap
doc: What is held is capped by the number of open calls times the largest hold.
params: {cap: {type: int, min: 0, default: 1000000}, calls: {type: int, min: 0, default: 10000}}
fields: {n: int}
budgets:
  tokens: {limit: cap, unit: token, source: api, reconcile: release}
initial: run
statuses: {run: active, done: terminal}
effects: {call: {args: {k: int}, reserve: {tokens: args.k}}}
events:
  ask: {args: {k: {type: int, min: 1, max: 4000}}, when: call.open < 4 and n < calls and args.k <= tokens.left, set: {n: n + 1}, emit: {call: {k: args.k}}}
  back: {settles: call}
  finish: {when: call.open == 0, to: done}
alarms: {late: {when: call.open > 0, after: 1m, fire: back}}
invariants: {peak: tokens.held <= 16000}
