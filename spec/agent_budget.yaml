format: 1
machine: agent_budget
doc: >-
  The accounting of statebound.agents. A run is one level of a nested budget, such as a tenant, or
  else one tool call that needs approval. Times are Unix timestamps in milliseconds.

params:
  parent: {type: text, default: "", doc: The run id of the enclosing level.}
  window: {type: [never, minute, day, month], default: never, doc: When usage is reset.}

fields:
  # The limits, which are 0 until `initialize`.
  max_tokens: {type: int, min: 0}
  max_cost: {type: int, min: 0}
  max_calls: {type: int, min: 0}
  max_writes: {type: int, min: 0}
  max_parallel: {type: int, min: 0}
  timeout: {type: int, min: 0}
  started_at: {type: int, min: 0}
  extra_time: {type: int, min: 0}
  window_start: {type: int, min: 0}
  # An operator's top-ups, in this window.
  extra_tokens: {type: int, min: 0}
  extra_cost: {type: int, min: 0}
  extra_calls: {type: int, min: 0}
  extra_writes: {type: int, min: 0}
  # Charges of this window that a late receipt showed to be too high.
  refunded_tokens: {type: int, min: 0}
  refunded_cost: {type: int, min: 0}
  refunded_calls: {type: int, min: 0}
  refunded_writes: {type: int, min: 0}
  # What was already used or held when the allowance fell. It admits no new request.
  carried_tokens: {type: int, min: 0}
  carried_cost: {type: int, min: 0}
  carried_calls: {type: int, min: 0}
  carried_writes: {type: int, min: 0}
  past_tokens: {type: int, doc: The usage of earlier windows.}
  past_cost: int
  leases: {type: data, doc: "By call id, the expiry of each long call or of the call that awaits approval."}

define:
  deadline: started_at + timeout + extra_time
  allowed_tokens: max_tokens + extra_tokens + refunded_tokens
  allowed_cost: max_cost + extra_cost + refunded_cost
  allowed_calls: max_calls + extra_calls + refunded_calls
  allowed_writes: max_writes + extra_writes + refunded_writes
  committed_tokens: tokens.used - tokens.overrun + tokens.held
  committed_cost: cost.used - cost.overrun + cost.held
  committed_calls: calls.used - calls.overrun + calls.held
  committed_writes: writes.used - writes.overrun + writes.held

budgets:
  tokens:
    limit: max(allowed_tokens, carried_tokens)
    unit: token
    source: the provider's usage report
    reconcile: receipt
    on_shortfall: refuse
  cost:
    limit: max(allowed_cost, carried_cost)
    unit: micro-dollar
    source: the usage report and a versioned price list
    reconcile: receipt
    on_shortfall: refuse
  calls:
    limit: max(allowed_calls, carried_calls)
    unit: model call
    source: the HTTP client
    reconcile: receipt
    on_shortfall: refuse
  writes:
    limit: max(allowed_writes, carried_writes)
    unit: write
    source: the tool wrapper
    reconcile: receipt
    on_shortfall: refuse
  parallel:
    limit: max_parallel
    unit: call in progress
    source: the HTTP client
    reconcile: release
    on_shortfall: refuse

initial: new
statuses:
  new: {kind: active, waits: The transaction that creates a run also initializes it.}
  open: {kind: active, waits: Calls arrive at any time., endless: A level never ends.}
  awaiting_approval: parked
  approved: terminal
  rejected: terminal
  withdrawn: terminal

effects:
  call:
    args: &call
      call_id: {type: text, doc: The process that makes the call and a serial number.}
      expires_at: &amount {type: int, min: 0}
      tokens: &optional {type: int, min: 0, default: 0}
      cost: *optional
      calls: *optional
      writes: *optional
      parallel: *optional
    reserve:
      tokens: args.tokens
      cost: args.cost
      calls: args.calls
      writes: args.writes
      parallel: args.parallel
  ask:
    args: &question {question: text, budget: text}

events:
  initialize:
    by: world
    from: new
    to: open
    args:
      <<: &limits
        max_tokens: *amount
        max_cost: *amount
        max_calls: *amount
        max_writes: *amount
        max_parallel: *amount
        timeout: *amount
      now: *amount
    set:
      <<: &assign_limits
        max_tokens: args.max_tokens
        max_cost: args.max_cost
        max_calls: args.max_calls
        max_writes: args.max_writes
        max_parallel: args.max_parallel
        timeout: args.timeout
      started_at: args.now

  reserve:
    by: world
    from: open
    renews_epoch: A level admits any number of calls that fit.
    args: {<<: *call, now: *amount}
    when: args.now < deadline
    emit:
      call:
        call_id: args.call_id
        expires_at: args.expires_at
        tokens: args.tokens
        cost: args.cost
        calls: args.calls
        writes: args.writes
        parallel: args.parallel

  settle:
    doc: A call has ended. Unless `outcome` is `reported` or `not_billed`, the charge is its hold.
    by: world
    from: open
    settles: call
    args:
      <<: &charges
        tokens: *optional
        cost: *optional
        calls: *optional
        writes: *optional
        model: {type: text, default: ""}
        price_version: {type: text, default: ""}
        detail: {type: data, default: null, doc: Token counts by kind.}
      outcome: [reported, not_billed, unreported, expired]
    charge: &charge
      tokens: args.tokens
      cost: args.cost
      calls: args.calls
      writes: args.writes
    set:
      carried_tokens: max(0, min(carried_tokens, committed_tokens - max(0, ticket.tokens - args.tokens)))
      carried_cost: max(0, min(carried_cost, committed_cost - max(0, ticket.cost - args.cost)))
      carried_calls: max(0, min(carried_calls, committed_calls - max(0, ticket.calls - args.calls)))
      carried_writes: max(0, min(carried_writes, committed_writes - max(0, ticket.writes - args.writes)))

  correct:
    doc: A receipt arrived after its call had been charged in full.
    by: world
    from: open
    args:
      <<: *charges
      refunded_tokens: *optional
      refunded_cost: *optional
      refunded_calls: *optional
      refunded_writes: *optional
    when: >-
      refunded_tokens + args.refunded_tokens <= tokens.used
      and refunded_cost + args.refunded_cost <= cost.used
      and refunded_calls + args.refunded_calls <= calls.used
      and refunded_writes + args.refunded_writes <= writes.used
    charge: *charge
    set:
      refunded_tokens: refunded_tokens + args.refunded_tokens
      refunded_cost: refunded_cost + args.refunded_cost
      refunded_calls: refunded_calls + args.refunded_calls
      refunded_writes: refunded_writes + args.refunded_writes

  renew_leases:
    by: world
    from: [open, awaiting_approval]
    args: {leases: data}
    set: {leases: args.leases}

  start_window:
    by: world
    from: open
    args: {start: *amount}
    when: window != never and args.start > window_start
    reset: [tokens, cost, calls, writes]
    set:
      window_start: args.start
      past_tokens: past_tokens + tokens.used - refunded_tokens
      past_cost: past_cost + cost.used - refunded_cost
      extra_tokens: 0
      extra_cost: 0
      extra_calls: 0
      extra_writes: 0
      refunded_tokens: 0
      refunded_cost: 0
      refunded_calls: 0
      refunded_writes: 0
      carried_tokens: tokens.held
      carried_cost: cost.held
      carried_calls: calls.held
      carried_writes: writes.held

  top_up:
    by: human
    from: open
    args: {tokens: *optional, cost: *optional, calls: *optional, writes: *optional, time: *optional}
    set:
      extra_tokens: extra_tokens + args.tokens
      extra_cost: extra_cost + args.cost
      extra_calls: extra_calls + args.calls
      extra_writes: extra_writes + args.writes
      extra_time: extra_time + args.time

  set_limits:
    by: human
    from: open
    args: *limits
    when: args.max_parallel >= parallel.held
    set:
      <<: *assign_limits
      carried_tokens: committed_tokens
      carried_cost: committed_cost
      carried_calls: committed_calls
      carried_writes: committed_writes

  request_approval:
    by: world
    from: new
    to: awaiting_approval
    args: {<<: *question, leases: data}
    set: {leases: args.leases}
    emit: {ask: {question: args.question, budget: args.budget}}
  approve: {by: human, from: awaiting_approval, to: approved}
  reject: {by: human, from: awaiting_approval, to: rejected}
  withdraw: {by: world, from: awaiting_approval, to: withdrawn}

invariants:
  tokens_fit_the_allowance:
    when: tokens.held > old(tokens.held)
    then: tokens.used + tokens.held <= allowed_tokens
  cost_fits_the_allowance:
    when: cost.held > old(cost.held)
    then: cost.used + cost.held <= allowed_cost
  calls_fit_the_allowance:
    when: calls.held > old(calls.held)
    then: calls.used + calls.held <= allowed_calls
  writes_fit_the_allowance:
    when: writes.held > old(writes.held)
    then: writes.used + writes.held <= allowed_writes
  carry_leaves_no_tokens: carried_tokens <= committed_tokens
  carry_leaves_no_cost: carried_cost <= committed_cost
  carry_leaves_no_calls: carried_calls <= committed_calls
  carry_leaves_no_writes: carried_writes <= committed_writes
  refunds_were_charged: >-
    refunded_tokens <= tokens.used and refunded_cost <= cost.used
    and refunded_calls <= calls.used and refunded_writes <= writes.used
  only_a_person_raises_a_limit:
    when: by != human and old(status) != new
    then: >-
      max_tokens + extra_tokens <= old(max_tokens + extra_tokens)
      and max_cost + extra_cost <= old(max_cost + extra_cost)
      and max_calls + extra_calls <= old(max_calls + extra_calls)
      and max_writes + extra_writes <= old(max_writes + extra_writes)
      and max_parallel == old(max_parallel) and deadline == old(deadline)
  only_a_person_approves: {when: status == approved, then: by == human}

scenarios:
  a_refusal_does_not_block_a_smaller_request:
    steps:
      - &initialize
        send: initialize
        args:
          max_tokens: 100
          max_cost: 0
          max_calls: 0
          max_writes: 0
          max_parallel: 0
          timeout: 10
          now: 0
      - {send: reserve, args: {call_id: a, expires_at: 9, now: 1, tokens: 101}, refused: insufficient}
      - {send: reserve, args: {call_id: a, expires_at: 9, now: 1, tokens: 60}}
      - {send: reserve, args: {call_id: b, expires_at: 9, now: 1, tokens: 60}, refused: busy}
      - {send: settle, args: {outcome: reported, tokens: 10}, expect: tokens.left == 90}
      - {send: reserve, args: {call_id: b, expires_at: 19, now: 10}, refused: guard}
  a_top_up_ends_with_its_window:
    params: {window: day}
    steps:
      - *initialize
      - {send: top_up, args: {tokens: 400}}
      - {send: reserve, args: {call_id: a, expires_at: 9, now: 1, tokens: 300}}
      - {send: start_window, args: {start: 2}, expect: tokens.left == 0}
      - {send: settle, args: {outcome: reported, tokens: 30}, expect: tokens.left == 70}
