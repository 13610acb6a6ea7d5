# violated:
format: 1
machine: two_quota_windows
doc: A request counts against a quota for each minute and one for each day.
params:
  per_minute: {type: int, min: 1, default: 60}
  per_day: {type: int, min: 1, default: 5000}
budgets:
  minute: {limit: per_minute, unit: request, source: gateway, reconcile: exact, on_shortfall: refuse}
  day: {limit: per_day, unit: request, source: gateway, reconcile: exact, on_shortfall: refuse}
  tokens: {limit: 100000, unit: token, source: usage report, reconcile: receipt, on_shortfall: refuse}
initial: open
statuses: {open: active}
effects:
  call: {args: {size: {type: int, min: 1}}, reserve: {tokens: 2 * args.size + 10}}
events:
  request: {by: world, args: {size: {type: int, min: 1}}, spend: {minute: 1, day: 1}, emit: {call: {size: args.size}}}
  respond: {by: world, settles: call, args: {tokens: {type: int, min: 0}}, when: args.tokens <= 2 * ticket.size, charge: {tokens: args.tokens}}
  start_minute: {by: timer, reset: [minute]}
  start_day: {by: timer, reset: [day, tokens], renews_epoch: Days repeat.}
alarms:
  each_minute: {after: 1m, fire: start_minute}
  each_day: {after: 1d, fire: start_day}
invariants:
  no_overrun: tokens.overrun == 0
  held_is_derived: tokens.held == 2 * sum(call.size) + 10 * call.open
