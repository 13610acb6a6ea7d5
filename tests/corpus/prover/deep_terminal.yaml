# violated: terminal_is_final parked_needs_human
format: 1
machine: deep_terminal
doc: Guards that only a long run passes.
fields: {n: int, m: int}
initial: run
statuses: {run: active, held: parked, done: terminal}
events:
  tick: {by: world, from: run, set: {n: n + 1, m: m + 3}}
  finish: {to: done}
  hold: {to: held}
  cancel: {by: human, from: held, to: done}
  late: {by: world, from: done, when: n == 12345}
  wake: {by: world, from: held, when: m - n > 50000 and n < 25010, to: run, set: {n: 30000}}
