# violated:
format: 1
machine: two_approvals
doc: Two different people approve. A withdrawn approval must free its slot.
params:
  author: {type: text, default: ann}
fields: {first: text, approvals: int}
initial: review
statuses:
  review: {kind: active, waits: Reviewers take their time.}
  merged: terminal
events:
  approve:
    by: world
    args: {name: text}
    cases:
      - {when: args.name != author and args.name != '' and first == '', set: {first: args.name, approvals: 1}}
      - {when: args.name != author and args.name != first and approvals == 1, set: {approvals: 2}}
  withdraw: {by: world, args: {name: text}, when: args.name == first, set: {approvals: 0, first: ''}}
  merge: {when: approvals == 2, to: merged}
