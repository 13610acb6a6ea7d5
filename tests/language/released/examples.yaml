format: 1
machine: examples
params: {tries: {type: int, min: 1, max: 9, default: 3}, options: {type: data, default: {a: [1.5]}}}
fields: {n: int, mode: [fast, careful]}
initial: open
statuses: {open: {kind: active, waits: Someone calls.}, done: terminal}
effects: {call: {args: {n: int}}}
events:
  ask: {when: n < tries, set: {n: n + 1}, emit: {call: {n: n}}, renews_epoch: It repeats.}
  answer: {by: world, settles: call}
  finish: {to: done}
measure: [tries - n]
scenarios:
  one:
    params: {tries: 2}
    steps: [ask, {send: answer, ticket: [1, 0], by: world, expect: n == 1}, {repeat: 1, steps: [ask]}]
    cycle: [{send: ask, refused: guard}]
upgrade:
  renamed: {fields: {count: n}, values: {slow: careful}}
  dropped: {params: legacy}
