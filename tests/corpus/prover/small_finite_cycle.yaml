# violated: bounded_epochs
format: 1
machine: nested_calls
doc: Nine states, with a cycle that no fixed priority of the events follows.
fields: {depth: int, calls: int, saved_calls: int}
initial: working
statuses: {working: active, done: terminal}
events:
  call_child: {when: calls < 2 and depth < 2, set: {depth: depth + 1, saved_calls: calls + 1, calls: 0}}
  return_to_parent: {when: depth > 0, set: {depth: depth - 1, calls: saved_calls}}
  finish: {to: done}
