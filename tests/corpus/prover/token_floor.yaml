# violated:
format: 1
machine: token_floor
doc: Each call spends at least 500 tokens.
params: {max_tokens: {type: int, min: 0, default: 1000000}}
budgets:
  tokens: {limit: max_tokens, unit: token, source: api, reconcile: exact}
initial: run
statuses: {run: active, spent: terminal}
events:
  think: {args: {n: {type: int, min: 500, max: 8000}}, spend: {tokens: args.n}}
stop: {out: {when: tokens.exhausted, to: spent}}
