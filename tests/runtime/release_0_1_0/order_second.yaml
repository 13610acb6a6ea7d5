format: 1
machine: order
params:
  customer: {type: text, default: ""}
fields: {count: int, remarks: log}
budgets:
  cents: {limit: 1000, unit: cent, source: receipt, reconcile: receipt}
initial: open
statuses: {open: active, held: parked, shipped: terminal}
effects:
  charge_card: {reserve: {cents: 100}}
  notify: {args: {question: text}}
events:
  pay: {when: count < 3, set: {count: count + 1}, emit: charge_card}
  paid: {by: world, settles: charge_card, args: {receipt: data}, charge: {cents: 80}, append: {remarks: args.receipt}}
  time_out: {settles: charge_card}
  note: {by: world, args: {text: text}, append: {remarks: args.text}}
  hold: {to: held, emit: {notify: {question: "Ship after {count} charges?"}}}
  resume: {by: human, from: held, to: open}
  ship: {to: shipped}
alarms:
  deadline: {when: charge_card.open > 0, after: 10m, fire: time_out}
  waiting: {when: status == held}
  overdue: {when: status == open, after: 7d, fire: hold}
upgrade:
  renamed: {fields: {notes: remarks}}
  dropped: {fields: scratch}
