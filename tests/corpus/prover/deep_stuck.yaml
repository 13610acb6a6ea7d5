# violated: next_action_or_alarm can_finish
format: 1
machine: deep_stuck
doc: The page counter reaches a value that no guard covers.
fields: {page: int}
initial: fetching
statuses: {fetching: active, storing: active, done: terminal}
events:
  fetch: {from: fetching, when: page < 40000, to: storing}
  store: {from: storing, to: fetching, set: {page: page + 7}}
  finish: {from: fetching, when: page > 40005 or page == 70, to: done}
