# violated:
format: 1
machine: three_nested_loops
doc: Plans hold tasks and tasks hold tries. Each level clears the one below.

params:
  max_plans: {type: int, min: 1, default: 3}
  max_tasks: {type: int, min: 1, default: 4}
  max_tries: {type: int, min: 1, default: 5}
fields: {plans: int, tasks: int, tries: int}
initial: working
statuses: {working: active, done: terminal}
events:
  attempt: {when: tries < max_tries, set: {tries: tries + 1}}
  next_task: {when: tasks < max_tasks, set: {tasks: tasks + 1, tries: 0}}
  replan: {when: plans < max_plans, set: {plans: plans + 1, tasks: 0, tries: 0}}
  finish: {to: done}
