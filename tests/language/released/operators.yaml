# Every operator, where precedence matters, and stop rules of every reach. Not meant to be proved.
format: 1
machine: operators
params:
  cap: {type: int, min: 0, default: 3}
fields: {a: int, b: int, c: int, p: bool, q: bool, mode: [x, y, z], notes: log, out: data, words: text}
define:
  sum: a + b
  either: p or q
  kept: notes
initial: one
statuses: {one: active, two: active, three: active, rest: parked, held: parked, gone: parked, end: terminal}
effects:
  call: {args: {n: int}}
  note: {args: {text: text}}
events:
  put: {by: world, args: {a: int, b: int, p: bool, mode: [x, y]}, set: {a: args.a, b: args.b, p: args.p, mode: args.mode}}
  mix:
    set:
      a: (a - (b - c)) // 2 - -3 * (a % 4) - (-b) // 3
      b: -(a + b) % 5 + 2 * (c // 3) - (1 if p else 2 if q else 3)
      c: backoff(a, 3, 40) + backoff(b, 0, 9) - abs(min(a, b, c)) // 7
      p: (a < b) == (not q) != (p == q)
      q: not (p and (q or a in [1, b, -2])) or not a < b <= c and mode not in [x]
      mode: z if (p if q else not p) else x
      words: "{p} {not p and q} {a if p else b} {mode} {status.parked}"
  save: {by: world, append: {notes: sum * 2}, set: {out: [1, {k: null}]}}
  move:
    args: {n: {type: int, default: 0}}
    cases:
      - {from: one, when: p and args.n > 0, to: two}
      - {from: [one, two], when: not (either and args.n == 1), to: three, emit: [{call: {n: a}}, {call: {n: b}}]}
      - {from: three, to: one}
  answer: {by: world, settles: call}
  clear: {set: {a: 0, q: false}}
  idle: {}
  park: {from: any, when: not status.parked or p, to: rest}
  wake: {by: human, from: [rest, held, gone], to: one, set: {c: 0}}
  quit: {by: human, when: len(notes) > 3, to: end}
stop:
  stay: {from: [two, held], when: c > 30, to: held, emit: {note: {text: "{c}"}}}
  large: {when: a > cap + 4, to: gone, set: {a: 1}}
  busy: {when: call.open > 3, to: rest, emit: {call: {n: 0}}}
  long: {from: [three, rest], when: len(notes) == 2, to: held}
  there: {when: status == two and mode == y, to: rest}
alarms:
  late: {when: either and status.active, after: sum, fire: idle}
