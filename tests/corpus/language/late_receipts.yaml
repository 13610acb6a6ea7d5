# violated:
format: 1
machine: late_receipts
doc: A timeout charges the hold, and a late receipt reports its excess.
params: {daily_tokens: {type: int, min: 1, default: 1000}}
fields: {unreported: {type: int, min: 0}}
budgets:
  tokens: {limit: daily_tokens, unit: token, source: usage report, reconcile: receipt, on_shortfall: refuse}
initial: open
statuses: {open: active}
effects:
  call: {args: {tokens: {type: int, min: 1}}, reserve: {tokens: args.tokens}}
events:
  request: {by: human, args: {tokens: {type: int, min: 1}}, emit: {call: {tokens: args.tokens}}}
  respond: {by: world, settles: call, args: {tokens: {type: int, min: 0}}, charge: {tokens: args.tokens}}
  time_out: {by: world, settles: call, set: {unreported: unreported + 1}}
  report_late: {by: world, args: {excess: {type: int, min: 0}}, when: unreported > 0, charge: {tokens: args.excess}, set: {unreported: unreported - 1}}
  start_day: {by: timer, reset: [tokens], renews_epoch: Days repeat.}
alarms:
  each_day: {after: 1d, fire: start_day}
