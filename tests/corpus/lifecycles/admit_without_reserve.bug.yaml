# violated: invariant:never_overspent
# source: https://github.com/BerriAI/litellm/issues/34732
format: 1
machine: admit_without_reserve
doc: A gateway session sends parallel requests under a spending cap. One request has a known highest price.
params:
  spend_cap: {type: int, min: 1, default: 5000000}
  highest_price: {type: int, min: 1, default: 60000}
  max_requests: {type: int, min: 1, default: 1000}
  max_parallel: {type: int, min: 1, default: 8}
fields:
  granted: {type: int, min: 0, evidence: true}
budgets:
  money: {limit: spend_cap + granted, unit: micro-dollar, source: provider receipt, reconcile: measured}
  requests: {limit: max_requests, unit: request, source: admitted requests, reconcile: exact}
  slots: {limit: max_parallel, unit: slot, source: open requests, reconcile: release}
initial: serving
statuses:
  serving: active
  over_budget: parked
  closed: terminal
effects:
  forward:
    spend: {requests: 1}
    reserve: {slots: 1}
events:
  admit: {when: money.used < money.limit, emit: forward}
  completed:
    by: world
    from: any
    settles: forward
    args: {price: {type: int, min: 0}}
    when: args.price <= highest_price
    charge: {money: args.price}
  request_timed_out: {from: any, settles: forward, charge: {money: highest_price}}
  raise_cap:
    by: human
    from: over_budget
    args: {extra: {type: int, min: 1}}
    when: args.extra > granted
    to: serving
    set: {granted: args.extra}
  close: {by: human, from: any, when: forward.open == 0, to: closed}
stop:
  money_spent: {when: money.exhausted or money.used >= money.limit, to: over_budget}
  requests_spent: {when: requests.exhausted, to: over_budget}
alarms:
  request_deadline: {when: forward.open > 0, after: 10m, fire: request_timed_out}
invariants:
  never_overspent: money.used <= money.limit
