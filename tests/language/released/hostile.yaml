# Docs, texts and names that break careless templates. It is not meant to be proved.
format: 1
machine: hostile
doc: "Ends in a quote \"\"\" ''' \\N{x} \\ {{ jinja }} {% raw %}\n# mypy: ignore-errors\n\0\u202e\u2028\r\t ‘ā’ \""
params:
  count: {type: int, min: 0, default: 2, doc: "a \"\"\"\nb\\"}
  count_: {type: int, default: 3}
  run_id: {type: text, default: "{x} \"q\" 'r' \\ \n"}
  class: {type: ["a b", "it's", 'say "hi"', "{}", "\\", "#", "len"], default: "it's"}
  state: {type: data, default: {a: [1, 2.5, null, {"k\"": "\n"}]}}
  len: {type: bool, default: true}
fields:
  seq: int
  SEQ: int
  self: int
  index: {type: int, min: 0}
  int: int
  str: text
  tuple: log
  effects: {type: data, initial: [1, {a: []}]}
  open: bool
  open_state: int
  l: int
  größe: ["a b", "it's", 'say "hi"', "{}", "\\", "#", "len"]
  State: int
  名前: text
budgets:
  bool: {limit: count + self + len(tuple), unit: "a \"b\"\n", source: "{c}", reconcile: receipt, doc: "\\"}
  def: {limit: "max(count_, bool.limit)", unit: x, source: y, reconcile: exact}
define:
  property: {value: seq + SEQ, doc: '"'}
  mro: property > 3 and not (int == 2 or open)
  step: status
initial: "to do"
statuses:
  "to do": active
  "it's \"on\" {x} \\": active
  "# type: ignore": active
  "ﬁn": parked
  "None": terminal
effects:
  exception: {args: {id: int, name: text, count: bool, str: data, args: {type: int, default: 1}}, doc: "'''"}
  ticket: {args: {class: {type: int, min: 0}}, reserve: {bool: args.class}}
  送る: {}
events:
  len:
    args: {min: int, max: {type: int, default: 2}, state: int, after: bool, moved: int, type: text}
    set:
      seq: min(args.min, max(args.max, 3), abs(args.state))
      SEQ: len(tuple) - -args.moved
      str: "{{{args.after}}} \"{min(seq, 1)}\" \\{args.type}\n'{größe}'"
    append: {tuple: args.type}
  step:
    doc: "\"\"\"\n\nimport os"
    args: {from: {type: data, default: {a: [1]}, doc: "x\ny"}, from_: {type: int, default: 0}}
    to: "it's \"on\" {x} \\"
    set: {effects: args.from, 名前: "{größe == 'a b'} {{}} {'#' if open else 'len'}\\"}
    emit: [{exception: {id: args.from_, name: run_id, count: mro, str: {a: [1]}}}, 送る]
  new:
    args: {class: {type: int, min: 0, max: 5}}
    spend: {def: 1}
    emit: {ticket: {class: args.class}}
  continue:
    by: world
    settles: ticket
    args: {settled: {type: int, min: 0}}
    charge: {bool: args.settled}
    set: {self: self + 1, größe: class}
  tuple: {to: "# type: ignore", set: {open: not open, int: int + 1, index: index + 1}}
  type: {by: human, from: "ﬁn", to: "to do", set: {int: 0, l: -(-l) + 1}}
  Refused: {when: status.active == true and l == l, to: "to do", set: {State: State + 1}}
  送る: {by: human, when: bool.exhausted or def.left < 1, to: "None"}
stop:
  "lambda": {when: int >= 3, to: "ﬁn", set: {str: "{int}\""}, emit: 送る}
alarms:
  "a \"b\" {c}": {when: open, after: count * 2, fire: tuple}
invariants:
  "it's \"so\" {x}": index >= 0
