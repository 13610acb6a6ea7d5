# violated:
format: 1
machine: worker
params:
  max_tokens: {type: int, min: 1, default: 1000}
fields: {answer: data, is_revoked: bool}
budgets:
  tokens: {limit: max_tokens, unit: token, source: accepted calls, reconcile: exact}
initial: working
statuses: {working: active, done: terminal, exhausted: terminal, cancelled: terminal}
events:
  think: {args: {tokens: {type: int, min: 1}}, spend: {tokens: args.tokens}}
  finish: {args: {answer: data}, to: done, set: {answer: args.answer}}
  revoke: {by: world, set: {is_revoked: true}}
stop:
  cancellation: {when: is_revoked, to: cancelled}
  token_budget: {when: tokens.exhausted, to: exhausted}
