# violated:
format: 1
machine: halving_with_notes
params:
  n: {type: int, min: 1, default: 1000000}
  retries: {type: int, min: 0, default: 3}
fields: {width: int, tries: int}
initial: idle
statuses: {idle: active, run: active, done: terminal}
events:
  go: {from: idle, to: run, set: {width: n}}
  halve: {from: run, when: width > 1, set: {width: width // 2, tries: 0}}
  retry: {from: run, when: tries < retries, set: {tries: tries + 1}}
  note: {by: world, args: {size: int}}
stop:
  found: {from: run, when: width <= 1, to: done}
