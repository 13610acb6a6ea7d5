format: 1
machine: agent_loop
doc: An agent's observe, decide, act loop under six budgets. It succeeds only on outside evidence.

params:
  task: {type: text, default: ""}
  version: {type: text, default: ""}
  objective: {type: text, default: ""}
  constraints: {type: data, default: null}
  price_version: {type: text, default: "", doc: The price list behind every cost in this run.}
  max_steps: {type: int, min: 1, default: 200}
  max_ms: {type: int, min: 1, default: 3600000}
  max_tokens: {type: int, min: 1, default: 200000}
  max_cost: {type: int, min: 0, default: 5000000}
  max_writes: {type: int, min: 0, default: 20}
  max_parallel: {type: int, min: 1, default: 4}
  max_stall: {type: int, min: 1, default: 10}

fields:
  observation: data
  artifacts: log
  receipts: log
  human_decisions: log
  pending_decision: {type: text, doc: What a person is being asked to decide.}
  options: {type: data, doc: What a person could do about the obstacle.}
  progress: {type: int, min: 0, evidence: true}
  stalled: {type: int, min: 0}
  unchecked: {type: bool, initial: true, doc: No check has answered since the last work began.}
  revoked: {type: bool, evidence: true}
  violation: {type: bool, evidence: true}
  verified: {type: bool, evidence: true}
  obstacle: [none, missing_credential, policy_conflict, dependency_gone]
  needs_judgement: bool
  needs_legal_decision: bool
  in_doubt: {type: bool, doc: A write got no receipt. It may or may not have happened.}

budgets:
  steps: {limit: max_steps, unit: step, source: accepted decisions, reconcile: exact}
  time: {limit: max_ms, unit: millisecond, source: monotonic clock, reconcile: measured, clock: tick}
  tokens: {limit: max_tokens, unit: token, source: provider usage report, reconcile: receipt}
  cost: {limit: max_cost, unit: micro-dollar, source: receipt at price_version, reconcile: receipt}
  writes: {limit: max_writes, unit: external write, source: emitted effects, reconcile: exact}
  capacity: {limit: max_parallel, unit: slot, source: open effects, reconcile: release}

define:
  calls: ask_model.open + read.open + write.open
  quiet: calls + check_outcome.open == 0
  halted: revoked or violation
  cut_off: halted or (time.exhausted and check_outcome.open == 0)
  stopping: halted or obstacle != none or needs_legal_decision or in_doubt or stalled >= max_stall
  checked: quiet and not unchecked

initial: running
statuses:
  running: active
  verifying: active
  needs_human: parked
  succeeded: terminal
  failed: terminal
  cancelled: terminal
  exhausted: terminal

effects:
  ask_model:
    args: {tokens: {type: int, min: 1}, cost: {type: int, min: 0}}
    reserve: {tokens: args.tokens, cost: args.cost, capacity: 1}
    withdraw: {when: cut_off, fire: call_withdrawn}
  read:
    args: {call: data, slots: {type: int, min: 1}}
    reserve: {capacity: args.slots}
    withdraw: {when: cut_off, fire: call_withdrawn}
  write:
    args: {call: data}
    spend: {writes: 1}
    reserve: {capacity: 1}
    withdraw: {when: halted, fire: call_withdrawn}
  check_outcome:
    withdraw: {when: halted, fire: call_withdrawn}
  ask_human:
    args: {state: data, blocked: text, alternatives: text, risk: text, cost: text, action: text}

events:
  think:
    from: running
    when: not stopping
    args: {tokens: {type: int, min: 1}, cost: {type: int, min: 0}}
    spend: {steps: 1}
    set: {unchecked: true}
    emit:
      ask_model: {tokens: args.tokens, cost: args.cost}
  start_read:
    from: running
    when: not stopping
    args: {call: data, slots: {type: int, min: 1, default: 1}}
    spend: {steps: 1}
    set: {unchecked: true}
    emit:
      read: {call: args.call, slots: args.slots}
  start_write:
    from: running
    when: not stopping
    args: {call: data}
    spend: {steps: 1}
    set: {unchecked: true}
    emit:
      write: {call: args.call}
  propose_done:
    doc: Free, so a run that has spent everything still gets its last check.
    from: running
    when: quiet and unchecked
    to: verifying
    set: {unchecked: false}
    emit: check_outcome
  escalate:
    when: quiet
    args: {blocked: text, alternatives: text, risk: text, cost: text, action: text}
    set: {needs_judgement: true, pending_decision: args.blocked}
    emit:
      ask_human:
        state: observation
        blocked: args.blocked
        alternatives: args.alternatives
        risk: args.risk
        cost: args.cost
        action: args.action
  timed_out:
    settles: [ask_model, read, check_outcome]
    to: running
    set: {stalled: stalled + 1, unchecked: true}
  write_lost: {settles: write, set: {in_doubt: true}}
  call_withdrawn:
    doc: The call never started, so it cost nothing.
    settles: [ask_model, read, write, check_outcome]
    when: cut_off
    to: running
    charge: {tokens: 0, cost: 0}
  call_aborted:
    doc: The call was under way and its usage is unknown, so it is charged all that it reserved.
    settles: [ask_model, read, check_outcome]
    when: cut_off
    to: running

  model_answered:
    by: world
    settles: ask_model
    args: {tokens: {type: int, min: 0}, cost: {type: int, min: 0}, answer: data, receipt: data}
    charge: {tokens: args.tokens, cost: args.cost}
    set: {observation: args.answer}
    append: {receipts: args.receipt}
  tool_returned:
    by: world
    settles: [read, write]
    args: {advanced: bool, result: data, receipt: data}
    set:
      observation: args.result
      progress: progress + 1 if args.advanced else progress
      stalled: 0 if args.advanced else stalled + 1
    append: {receipts: args.receipt}
  outcome_checked:
    by: world
    settles: check_outcome
    args: {holds: bool, receipt: data}
    to: running
    set: {verified: args.holds, stalled: 0 if args.holds else stalled + 1}
    append: {receipts: args.receipt}
  call_failed:
    doc: The call was rejected, as with HTTP 429, so it cost nothing and changed nothing.
    by: world
    settles: [ask_model, read, write, check_outcome]
    args: {receipt: {type: data, default: null}}
    to: running
    charge: {tokens: 0, cost: 0}
    set: {stalled: stalled + 1, unchecked: true}
    append: {receipts: args.receipt}
  late_receipt:
    doc: A receipt after its call timed out. `tokens` and `cost` are the excess over its reservation.
    by: world
    args: {receipt: data, tokens: {type: int, min: 0, default: 0}, cost: {type: int, min: 0, default: 0}}
    charge: {tokens: args.tokens, cost: args.cost}
    append: {receipts: args.receipt}
  artifact_saved: {by: world, args: {artifact: data}, append: {artifacts: args.artifact}}
  tick:
    doc: The time since the last tick. Send one before and after every operation.
    by: world
    from: [running, verifying]
    args: {elapsed_ms: {type: int, min: 0}}
    charge: {time: args.elapsed_ms}
  revoke: {by: world, set: {revoked: true}}
  report_violation: {by: world, set: {violation: true}}
  report_obstacle:
    by: world
    args: {obstacle: [missing_credential, policy_conflict, dependency_gone], evidence: data, options: data}
    set: {obstacle: args.obstacle, options: args.options}
    append: {receipts: args.evidence}
  report_legal_question:
    by: world
    args: {question: text, evidence: data, options: data}
    set: {needs_legal_decision: true, pending_decision: args.question, options: args.options}
    append: {receipts: args.evidence}

  cancel: {by: human, set: {revoked: true}}
  authorize:
    by: human
    from: needs_human
    to: running
    args: {decision: data}
    set:
      needs_judgement: false
      needs_legal_decision: false
      in_doubt: false
      stalled: 0
      pending_decision: ""
    append: {human_decisions: args.decision}

# New work stops at once. The verdict waits until no call is open, so a write's receipt counts.
stop:
  cancellation: {from: any, when: quiet and revoked, to: cancelled}
  security_violation: {from: any, when: quiet and violation, to: failed}
  verified_success: {when: verified, to: succeeded}
  impossibility: {from: any, when: quiet and obstacle != none, to: failed}
  human_judgement: {when: needs_judgement, to: needs_human}
  legal_decision:
    when: quiet and needs_legal_decision
    to: needs_human
    emit:
      ask_human:
        state: options
        blocked: pending_decision
        alternatives: Choose one of the options, or cancel.
        risk: Going on without a ruling may be unlawful.
        cost: "{steps.left} steps and {cost.left} micro-dollars are left."
        action: Send authorize with the ruling, or cancel.
  write_in_doubt:
    when: quiet and in_doubt
    to: needs_human
    set: {pending_decision: Whether a write that got no receipt took place.}
    emit:
      ask_human:
        state: observation
        blocked: Whether a write that got no receipt took place.
        alternatives: Look it up by its effect id and go on, or cancel.
        risk: Sending it again may do it twice.
        cost: "{writes.left} writes are left."
        action: Send authorize with what you found, or cancel.
  no_progress:
    when: quiet and stalled >= max_stall
    to: needs_human
    set: {pending_decision: "Whether to go on after {stalled} results without progress."}
    emit:
      ask_human:
        state: observation
        blocked: "Whether to go on after {stalled} results without progress."
        alternatives: Go on with new guidance, or cancel.
        risk: The same attempts fail again.
        cost: "{steps.left} steps and {cost.left} micro-dollars are left."
        action: Send authorize or cancel.
  step_budget: {when: checked and steps.exhausted, to: exhausted}
  time_budget: {when: checked and time.exhausted, to: exhausted}
  token_budget: {when: checked and tokens.exhausted, to: exhausted}
  cost_budget: {when: checked and cost.exhausted, to: exhausted}
  effect_budget: {when: checked and writes.exhausted, to: exhausted}
  capacity_budget: {when: checked and capacity.exhausted, to: exhausted}

alarms:
  call_deadline: {when: ask_model.open + read.open + check_outcome.open > 0, after: 10m, fire: timed_out}
  cutoff: {when: cut_off and ask_model.open + read.open + check_outcome.open > 0, fire: call_aborted}
  write_deadline: {when: write.open > 0, after: 10m, fire: write_lost}
  check_due: {when: status == running and quiet and unchecked, after: 1m, fire: propose_done}
  idle: {when: status == running and checked, after: 10m}
  waiting_for_human: {when: status == needs_human}

invariants:
  success_needs_outside_evidence: {when: status == succeeded, then: event == outcome_checked and not unchecked}
  success_outranks_budgets: {when: verified and not revoked and not violation, then: status == succeeded}
  cancellation_outranks_all: {when: revoked and quiet, then: status == cancelled}
  cancellation_starts_nothing: {when: old(revoked), then: steps.used == old(steps.used)}
  evidence_is_never_erased: len(receipts) >= old(len(receipts)) and len(artifacts) >= old(len(artifacts))
  every_escalation_asks:
    when: status == needs_human and old(status) != needs_human
    then: emitted(ask_human)
  nothing_is_left_in_flight: {when: not status.active, then: quiet}
  the_check_runs_alone: (calls == 0 and check_outcome.open == 1) if status == verifying else check_outcome.open == 0
  parallel_calls_are_bounded: calls <= max_parallel

possible:
  success_as_time_runs_out: status == succeeded and time.exhausted

scenarios:
  payment_confirmed_as_time_expires:
    params: {max_ms: 1000, max_steps: 1}
    steps:
      - {send: start_write, args: {call: pay}}
      - {send: tick, args: {elapsed_ms: 1500}}
      - {send: tool_returned, args: {advanced: true, result: paid, receipt: r1}}
      - propose_done
      - {send: outcome_checked, args: {holds: true, receipt: r2}, expect: status == succeeded and time.exhausted}
  a_lost_check_is_asked_again:
    params: {max_ms: 1000}
    steps:
      - propose_done
      - {send: tick, args: {elapsed_ms: 1500}}
      - {send: timed_out, expect: status == running}
      - propose_done
  cancellation_keeps_the_receipt:
    steps:
      - {send: start_write, args: {call: pay}}
      - cancel
      - {send: start_write, args: {call: pay}, refused: guard}
      - send: tool_returned
        args: {advanced: true, result: paid, receipt: r1}
        expect: status == cancelled and len(receipts) == 1
  the_time_limit_aborts_a_model_call_and_awaits_a_write:
    params: {max_ms: 500}
    steps:
      - {send: think, args: {tokens: 60, cost: 1}}
      - {send: start_write, args: {call: pay}}
      - {send: tick, args: {elapsed_ms: 501}}
      - {send: call_aborted, expect: tokens.used == 60 and write.open == 1}
      - {send: call_aborted, ticket: [2, 0], refused: unknown_ticket}
  a_late_receipt_charges_its_excess:
    params: {max_tokens: 100}
    steps:
      - {send: think, args: {tokens: 60, cost: 1}}
      - timed_out
      - send: late_receipt
        args: {receipt: r1, tokens: 50}
        expect: tokens.used == 110 and tokens.overrun == 50 and tokens.exhausted
  a_rejected_call_costs_nothing:
    steps:
      - {send: think, args: {tokens: 60, cost: 1}}
      - {send: call_failed, expect: tokens.used == 0 and cost.used == 0 and quiet}
  two_calls_cannot_share_one_balance:
    params: {max_tokens: 100}
    steps:
      - {send: think, args: {tokens: 60, cost: 1}}
      - {send: think, args: {tokens: 60, cost: 1}, refused: busy}
      - send: model_answered
        args: {tokens: 30, cost: 1, answer: null, receipt: null}
        expect: tokens.used == 30 and tokens.held == 0
      - {send: think, args: {tokens: 71, cost: 1}, expect: tokens.exhausted and quiet}
      - propose_done
      - {send: outcome_checked, args: {holds: false, receipt: null}, expect: reason == token_budget}
