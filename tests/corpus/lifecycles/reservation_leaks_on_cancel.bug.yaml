# violated: budgets_hold invariant:nothing_held_at_rest next_action_or_alarm can_finish
# source: https://github.com/BerriAI/litellm/pull/30522
format: 1
machine: reservation_leaks_on_cancel
doc: A gateway session reserves an estimate for each request and settles it when the request ends.
params:
  spend_cap: {type: int, min: 0, default: 5000000}
  highest_estimate: {type: int, min: 1, default: 60000}
  max_requests: {type: int, min: 1, default: 1000}
budgets:
  money: {limit: spend_cap, unit: micro-dollar, source: provider receipt, reconcile: receipt}
  requests: {limit: max_requests, unit: request, source: admitted requests, reconcile: exact}
initial: idle
statuses:
  idle: active
  in_flight: active
  over_budget: parked
  closed: terminal
effects:
  forward:
    args: {estimate: {type: int, min: 1}}
    spend: {requests: 1}
    reserve: {money: args.estimate}
events:
  admit:
    from: idle
    args: {estimate: {type: int, min: 1}}
    when: args.estimate <= highest_estimate
    to: in_flight
    emit:
      forward: {estimate: args.estimate}
  succeeded:
    by: world
    from: in_flight
    settles: forward
    args: {price: {type: int, min: 0}}
    charge: {money: args.price}
    to: idle
  provider_failed: {from: in_flight, settles: forward, charge: {money: 0}, to: idle}
  client_left:
    by: world
    from: in_flight
    args: {input_price: {type: int, min: 0}}
    to: idle
  try_again: {by: human, from: over_budget, to: idle}
  close:
    by: human
    from: [idle, over_budget]
    to: closed
stop:
  money_spent: {from: idle, when: money.exhausted, to: over_budget}
  requests_spent: {from: idle, when: requests.exhausted, to: over_budget}
alarms:
  request_deadline: {when: status == in_flight, after: 10m, fire: provider_failed}
invariants:
  nothing_held_at_rest: {when: status != in_flight, then: money.held == 0}
