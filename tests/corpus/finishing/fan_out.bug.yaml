# violated: can_finish
format: 1
machine: fan_out
doc: A parent waits for the amounts of its tickets. A rejected share must be assigned again.
params:
  total: {type: int, min: 1, default: 100}
fields: {assigned: int, collected: int}
initial: collecting
statuses:
  collecting: {kind: active, waits: Workers report.}
  done: terminal
effects:
  work: {args: {share: {type: int, min: 1}}}
events:
  assign:
    args: {share: {type: int, min: 1}}
    when: assigned + args.share <= total
    set: {assigned: assigned + args.share}
    emit: {work: {share: args.share}}
    renews_epoch: A share is assigned until a worker accepts it.
  delivered: {by: world, settles: work, set: {collected: collected + ticket.share}}
  rejected: {by: world, settles: work}
  finish: {when: collected == total and work.open == 0, to: done}
invariants:
  accounted: collected + sum(work.share) <= assigned
