# violated:
format: 1
machine: estimate_slack
doc: A new estimate may exceed the last by at most `slack`, and each one lowers `slack`.
params:
  max_slack: {type: int, min: 0, default: 3}
  first_estimate: {type: int, min: 1, default: 10}
fields: {estimate: int, previous: int, slack: int, finished: int}
initial: new
statuses: {new: active, working: active, complete: terminal, abandoned: terminal}
events:
  begin: {from: new, to: working, set: {estimate: first_estimate, previous: first_estimate, slack: max_slack}}
  finish_task: {from: working, set: {finished: finished + 1}}
  replan:
    from: working
    args: {estimate: {type: int, min: 0}}
    set: {previous: estimate, estimate: args.estimate, slack: slack - 1}
stop:
  all_done: {from: working, when: finished >= estimate, to: complete}
  scope_grew: {from: working, when: estimate > previous + slack, to: abandoned}
