# violated: bounded_epochs
format: 1
machine: doubling
doc: The delay doubles for ever.
fields: {delay: {type: int, initial: 1}}
initial: run
statuses: {run: active, done: terminal}
events:
  retry: {when: delay > 0, set: {delay: delay * 2}}
  finish: {to: done}
