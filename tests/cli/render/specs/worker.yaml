format: 1
machine: worker
params: {max_tokens: {type: int, min: 1, default: 5}}
budgets:
  tokens: {limit: max_tokens, unit: token, source: accepted calls, reconcile: exact}
initial: working
statuses: {working: active, done: terminal, stopped: terminal}
events:
  think: {spend: {tokens: 1}}
  finish: {to: done}
  revoke: {by: world, to: stopped}
stop:
  out_of_tokens: {when: tokens.exhausted, to: stopped}
scenarios:
  quick: {steps: [think, finish]}
