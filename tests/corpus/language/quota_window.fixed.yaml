# violated:
format: 1
machine: quota
doc: A tenant's quota refills each day. A request that does not fit is refused and leaves no mark.
params:
  daily_tokens: {type: int, min: 1, default: 1000}
budgets:
  tokens: {limit: daily_tokens, unit: token, source: usage report, reconcile: receipt, on_shortfall: refuse}
initial: open
statuses:
  open: {kind: active, waits: Requests arrive at any time.}
effects:
  call: {args: {tokens: {type: int, min: 1}}, reserve: {tokens: args.tokens}}
events:
  reserve:
    args: {tokens: {type: int, min: 1}}
    renews_epoch: A tenant makes any number of calls.
    emit: {call: {tokens: args.tokens}}
  settle:
    by: world
    settles: call
    args: {tokens: {type: int, min: 0}}
    when: args.tokens <= ticket.tokens
    charge: {tokens: args.tokens}
  start_window: {by: timer, reset: [tokens], renews_epoch: The window repeats.}
alarms:
  window: {after: 1d, fire: start_window}
invariants:
  within_quota: tokens.used + tokens.held <= daily_tokens
  window_starts_empty: {when: event == start_window, then: tokens.used == 0}
scenarios:
  oversized_request_leaves_no_mark:
    params: {daily_tokens: 10}
    steps:
      - {send: reserve, args: {tokens: 11}, refused: insufficient}
      - {send: reserve, args: {tokens: 10}}
      - {send: reserve, args: {tokens: 1}, refused: busy}
