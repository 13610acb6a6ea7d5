# violated: can_finish
format: 1
machine: parent_job
doc: A parent job waits for its children. A child that stalls too often must fail the parent.
params:
  child_count: {type: int, min: 1, default: 3}
  max_stalls: {type: int, min: 0, default: 1}
fields: {completed: int, failed_count: int, stalls: int}
define:
  unfinished: child_count - completed - failed_count
initial: waiting
statuses:
  waiting: {kind: active, waits: Workers report on the children.}
  done: terminal
  failed: terminal
  cancelled: terminal
events:
  complete_child: {by: world, when: unfinished > 0, set: {completed: completed + 1, stalls: 0}}
  fail_child: {by: world, when: unfinished > 0, to: failed}
  detect_stall:
    by: world
    cases:
      - {when: unfinished > 0 and stalls < max_stalls, set: {stalls: stalls + 1}}
      - {when: unfinished > 0, set: {failed_count: failed_count + 1}}
  complete_parent: {when: completed == child_count, to: done}
  cancel: {by: human, to: cancelled}
