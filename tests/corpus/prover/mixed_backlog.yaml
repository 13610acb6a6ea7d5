# violated: bounded_epochs
format: 1
machine: mixed_backlog
doc: Each result of either effect starts both, so the open tickets grow without bound.
initial: new
statuses: {new: active, crawling: active, done: terminal}
effects: {fetch: {}, parse: {}}
events:
  begin: {from: new, to: crawling, emit: [fetch]}
  report: {by: world, from: crawling, settles: [fetch, parse], emit: [fetch, parse]}
  finish: {from: crawling, to: done}
