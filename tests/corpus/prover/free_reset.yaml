# violated:
format: 1
machine: free_reset
doc: The outer step sets the inner counter to any value at all.
params:
  plans: {type: int, min: 1, default: 3}
fields: {used: int, todo: int, tries: int}
initial: plan
statuses: {plan: active, work: active, done: terminal}
events:
  make_plan: {from: plan, args: {n: {type: int, min: 0}}, when: used < plans, to: work, set: {used: used + 1, todo: args.n}}
  attempt: {from: work, when: tries > 0, set: {tries: tries - 1}}
  next: {from: work, args: {n: {type: int, min: 0}}, when: todo > 0, set: {todo: todo - 1, tries: args.n}}
  replan: {from: work, to: plan}
  finish: {from: plan, to: done}
