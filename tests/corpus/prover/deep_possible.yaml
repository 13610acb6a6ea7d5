# violated: nothing_dead possible:never
format: 1
machine: deep_possible
doc: One rule fires only after a long run, and one never does.
fields: {n: int, m: int}
initial: run
statuses: {run: active, done: terminal, odd: terminal}
events:
  go: {set: {n: n + 2, m: m + 5}}
stop:
  strange: {when: n == 30001, to: odd}
  full: {when: m >= 200000, to: done}
possible:
  far: n == 60000
  never: n == 10 and m == 26
