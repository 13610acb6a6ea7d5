# violated:
format: 1
machine: two_speeds
doc: The counter first climbs and then falls, as a second one turns negative.
params:
  push: {type: int, min: 0, default: 5}
fields: {height: int, speed: int}
initial: fresh
statuses: {fresh: active, flying: active, landed: terminal}
events:
  throw: {from: fresh, to: flying, set: {height: 1, speed: push}}
  move: {from: flying, set: {height: height + speed, speed: speed - 1}}
stop:
  down: {from: flying, when: height <= 0, to: landed}
