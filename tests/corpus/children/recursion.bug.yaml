# violated: bounded_depth
format: 1
machine: planner
doc: A planner may split its task among planners.
params:
  depth: {type: int, min: 0, default: 3}
fields: {split_count: int}
initial: planning
statuses: {planning: active, done: terminal}
effects:
  plan_subtask:
    args: {depth: {type: int, min: 0}}
    child: {spec: recursion.bug.yaml}
events:
  split:
    when: depth > 0 and split_count < 2
    set: {split_count: split_count + 1}
    emit: {plan_subtask: {depth: depth}}
  subtask_ended: {by: child, settles: plan_subtask}
  finish: {when: plan_subtask.open == 0, to: done}
