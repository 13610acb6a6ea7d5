# violated:
# unknown: bounded_epochs can_finish
format: 1
machine: hailstone
doc: Nobody knows whether this ends for every start. The only honest verdict is unknown.

params:
  start: {type: int, min: 2, default: 27}
fields: {value: int}
initial: fresh
statuses: {fresh: active, running: active, done: terminal}
events:
  begin: {from: fresh, to: running, set: {value: start}}
  advance:
    from: running
    set:
      value: value // 2 if value % 2 == 0 else 3 * value + 1
stop:
  reached_one: {from: running, when: value == 1, to: done}
