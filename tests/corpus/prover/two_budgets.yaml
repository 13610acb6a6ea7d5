# violated:
format: 1
machine: two_budgets
doc: The second budget runs out first.
params: {steps: {type: int, min: 1, default: 1000000}, cents: {type: int, min: 1, default: 50000}}
budgets:
  turns: {limit: steps, unit: step, source: loop, reconcile: exact}
  money: {limit: cents, unit: cent, source: loop, reconcile: exact}
initial: run
statuses: {run: active, out: terminal}
events:
  go: {args: {c: {type: int, min: 50}}, spend: {turns: 1, money: args.c}}
stop:
  long: {when: turns.exhausted, to: out}
  dear: {when: money.exhausted, to: out}
