# Every addition to the language, in awkward combinations and with reserved names. Not for proofs.
format: 1
machine: additions
params:
  count: {type: int, min: 0, default: 2}
  class: {type: text, default: "a{b}"}
fields:
  sum: {type: int, initial: count * 2 - doubled}
  constructor: {type: bool, initial: "count > 2 or class == ''"}
  sum_pay_id: int
  n: int
  label: text
  other: text
  mode: [fast, slow]
  payload: data
  notes: log
define:
  doubled: count + count
  outstanding: sum(pay.id) + sum(refund.id)
  is_forward: status == forward
budgets:
  quota: {limit: count + 6, unit: u, source: s, reconcile: exact, on_shortfall: refuse}
  fuel: {limit: 30 + abs(sum), unit: u, source: s, reconcile: receipt}
  slice: {limit: 5, unit: u, source: s, reconcile: release, on_shortfall: refuse}
initial: forward
statuses:
  forward:
    initial: left
    entry: {set: {n: n + 1, label: "a{n}"}, emit: {refund: {id: sum - 1, name: label, data: [1]}}}
    exit: {set: {other: "label if label != 'a1' else 'it'", n: pay.open + refund.open}}
    statuses:
      left: {kind: active, exit: {set: {mode: slow, sum_pay_id: sum(pay.id)}}}
      inner:
        initial: paying
        entry: {set: {other: "{label == other}{mode == fast}{1 if status == forward else 2}`${n}"}}
        statuses:
          paying: {kind: active, entry: {set: {constructor: "other == 'x' or label == class"}}}
          held: {kind: parked, waits: "a \"reason\"", entry: {emit: {notify: {text: label}}}}
  forward_left: active
  done: {kind: terminal, entry: {set: {n: quota.left + fuel.left + len(notes)}}}
effects:
  pay: {args: {id: int, id_: int, name: text, data: data}, reserve: {fuel: 3}}
  refund: {args: {name: text, data: data, id: int}}
  lease: {args: {speed: [fast, slow], flag: bool}, reserve: {slice: 2}}
  notify: {args: {text: text}}
events:
  charge:
    args: {amount: int, settled: text}
    set: {label: args.settled}
    emit:
      - pay: {id: args.amount, id_: 7, name: args.settled, data: payload}
      - pay: {id: sum(pay.id) % 3, id_: 8, name: "a{n}", data: {a: 1}}
  get_json_value:
    by: world
    settles: [pay, refund]
    args: {settled: bool}
    cases:
      - when: ticket.id > 2 and ticket.name != ''
        to: forward.inner
        set: {label: ticket.name, payload: ticket.data}
        append: {notes: ticket.id}
      - when: args.settled or not ticket.name == class
        to: forward_left
        set: {label: "{ticket.name}:{ticket.id}"}
        emit: {refund: {id: -ticket.id, name: "ticket.name if args.settled else 'b'", data: null}}
  acquire: {by: world, args: {speed: [fast, slow]}, emit: {lease: {speed: args.speed, flag: n > 1}}}
  release: {by: world, settles: lease, when: ticket.flag or ticket.speed == fast, set: {mode: ticket.speed}}
  consume: {by: human, args: {amount: {type: int, min: 0}}, spend: {quota: args.amount}}
  work: {when: not quota.exhausted, spend: {quota: 2}, to: forward}
  late: {by: world, args: {amount: {type: int, min: 0}}, charge: {fuel: args.amount}}
  renew: {by: timer, reset: [quota, fuel]}
  expire: {by: timer, from: forward, when: "status != forward.inner", to: forward_left}
  resume: {by: human, from: forward.inner.held, to: forward.left}
  finish: {by: human, when: n > 3, to: done}
stop:
  negative: {when: outstanding < -3, to: forward.inner.held}
  empty: {when: fuel.exhausted, to: done}
alarms:
  window: {when: quota.used > 0, after: 60, fire: renew}
  deadline: {when: is_forward, after: count * 30, fire: expire}
invariants:
  small: n < 2
waivers: {"invariant:small": known}
