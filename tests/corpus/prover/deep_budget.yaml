# violated: budgets_hold
format: 1
machine: deep_budget
doc: No stop rule names the budget, which runs out after 6000 calls.
budgets:
  calls: {limit: 18000, unit: call, source: counted, reconcile: exact}
fields: {n: int}
initial: run
statuses: {run: active, done: terminal}
events:
  call: {when: n < 7000, spend: {calls: 3}, set: {n: n + 1}}
  finish: {to: done}
