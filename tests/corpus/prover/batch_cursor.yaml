# violated:
format: 1
machine: batch_cursor
doc: The stride is a param.
params: {rows: {type: int, min: 0, default: 100000000}, batch: {type: int, min: 1, default: 1000}}
fields: {cursor: int}
initial: run
statuses: {run: active, done: terminal}
events:
  copy: {when: cursor < rows, set: {cursor: cursor + batch}}
  finish: {when: cursor >= rows, to: done}
