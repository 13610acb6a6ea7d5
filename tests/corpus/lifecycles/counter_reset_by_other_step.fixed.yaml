# violated:
# source: https://github.com/pydantic/pydantic-ai/issues/6581
format: 1
machine: counter_reset_by_other_step
doc: An agent may retry one tool a few times. A separate request limit bounds the whole run.
params:
  max_tool_retries: {type: int, min: 0, default: 1}
  request_limit: {type: int, min: 1, default: 50}
fields:
  tool_retries: {type: int, min: 0}
  retried_since_success: {type: int, min: 0, doc: Kept for the invariant only.}
budgets:
  requests: {limit: request_limit, unit: request, source: model calls, reconcile: exact}
initial: running
statuses:
  running: active
  answered: terminal
  tool_gave_up: terminal
  over_limit: terminal
  cancelled: terminal
events:
  tool_failed:
    cases:
      - when: tool_retries < max_tool_retries
        spend: {requests: 1}
        set: {tool_retries: tool_retries + 1, retried_since_success: retried_since_success + 1}
      - to: tool_gave_up
  tool_succeeded:
    spend: {requests: 1}
    set: {tool_retries: 0, retried_since_success: 0}
  other_step:
    spend: {requests: 1}
  answer: {to: answered}
  cancel: {by: human, to: cancelled}
stop:
  request_budget: {when: requests.exhausted, to: over_limit}
invariants:
  retries_need_a_success_between: retried_since_success <= max_tool_retries
