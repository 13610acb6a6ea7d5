format: 1
machine: supervisor
doc: Runs agents and further supervisors in parallel. The whole tree shares its tokens and cost.

params:
  task: {type: text, default: ""}
  max_tokens: {type: int, min: 1, default: 1000000}
  max_cost: {type: int, min: 0, default: 25000000}
  max_children: {type: int, min: 1, default: 16, doc: How many children each supervisor may start.}
  depth: {type: int, min: 0, default: 2, doc: How many levels of supervisors may be below this one.}

fields:
  started: {type: int, min: 0}
  failures: {type: int, min: 0, doc: The children that ended without success.}
  results: {type: log, doc: "The last observation of each agent, and the summary of each supervisor."}
  summary: data
  closed: {type: bool, doc: No more children start.}
  revoked: {type: bool, evidence: true}

budgets:
  tokens: {limit: max_tokens, unit: token, source: what the children used, reconcile: receipt}
  cost: {limit: max_cost, unit: micro-dollar, source: what the children used, reconcile: receipt}

define:
  quiet: run_agent.open + run_supervisor.open == 0
  may_start: not closed and not revoked and started < max_children

initial: delegating
statuses:
  delegating: active
  succeeded: terminal
  failed: terminal
  cancelled: terminal
  exhausted: terminal

effects:
  run_agent:
    args: {task: text, max_tokens: {type: int, min: 1}, max_cost: {type: int, min: 0}}
    reserve: {tokens: args.max_tokens, cost: args.max_cost}
    child: {spec: agent_loop.yaml, cancel: {when: revoked, send: revoke}}
  run_supervisor:
    args:
      task: text
      max_tokens: {type: int, min: 1}
      max_cost: {type: int, min: 0}
      max_children: {type: int, min: 1}
      depth: {type: int, min: 0}
    reserve: {tokens: args.max_tokens, cost: args.max_cost}
    child: {spec: supervisor.yaml, cancel: {when: revoked, send: revoke}}

events:
  start_agent:
    doc: The share is reserved until the agent ends. What it did not use is then free again.
    when: may_start
    args: {task: text, tokens: {type: int, min: 1}, cost: {type: int, min: 0}}
    set: {started: started + 1}
    emit:
      run_agent: {task: args.task, max_tokens: args.tokens, max_cost: args.cost}
  start_supervisor:
    when: may_start and depth > 0
    args: {task: text, tokens: {type: int, min: 1}, cost: {type: int, min: 0}}
    set: {started: started + 1}
    emit:
      run_supervisor:
        task: args.task
        max_tokens: args.tokens
        max_cost: args.cost
        max_children: max_children
        depth: depth - 1
  close:
    doc: The run ends when its last open child has.
    when: not closed
    args: {summary: {type: data, default: null}}
    set: {closed: true, summary: args.summary}

  agent_ended:
    by: child
    settles: run_agent
    args: {observation: data}
    set: {failures: failures if args.status == succeeded else failures + 1}
    append: {results: args.observation}
  supervisor_ended:
    by: child
    settles: run_supervisor
    args: {summary: data}
    set: {failures: failures if args.status == succeeded else failures + 1}
    append: {results: args.summary}

  revoke: {by: world, set: {revoked: true}}
  cancel: {by: human, set: {revoked: true}}

# Each rule waits for the open children, so that their usage is charged.
stop:
  cancellation: {when: quiet and revoked, to: cancelled}
  all_succeeded: {when: quiet and closed and failures == 0, to: succeeded}
  some_failed: {when: quiet and closed, to: failed}
  out_of_budget: {when: quiet and (tokens.exhausted or cost.exhausted), to: exhausted}

invariants:
  cancellation_starts_nothing: {when: old(revoked), then: started == old(started)}
  nothing_is_left_open: {when: not status.active, then: quiet}
  children_are_bounded: run_agent.open + run_supervisor.open <= started and started <= max_children
