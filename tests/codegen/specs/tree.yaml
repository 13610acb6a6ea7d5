# A spec that starts itself and another. Not for proofs.
format: 1
machine: tree
params: {limit: {type: int, min: 0, default: 9}}
fields: {index: data, is_closing: bool, answers: log}
define: {count: len(answers)}
budgets:
  tokens: {limit: limit, unit: u, source: s, reconcile: receipt}
initial: working
statuses: {working: active, done: terminal}
effects:
  subtree:
    args: {limit: {type: int, min: 0}}
    reserve: {tokens: args.limit}
    child: {spec: tree.yaml, cancel: {when: is_closing and subtree.open > 0, send: close}}
  leaf: {child: tree_leaf.yaml}
events:
  delegate: {emit: [{subtree: {limit: 2}}, leaf]}
  subtree_ended:
    by: child
    settles: subtree
    args: {index: data, count: int}
    set: {index: args.index}
    append: {answers: args.count}
  leaf_ended: {by: child, settles: leaf, set: {is_closing: args.status == failed}}
  close: {by: world, set: {is_closing: true}}
stop:
  finished: {when: is_closing and subtree.open + leaf.open == 0, to: done}
