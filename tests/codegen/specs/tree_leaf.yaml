format: 1
machine: tree_leaf
initial: working
statuses: {working: active, done: terminal, failed: terminal}
events: {finish: {to: done}, fail: {to: failed}}
