# violated:
format: 1
machine: three_approvers
doc: Three different people approve, and none of them is the requester.
params: {requester: text}
fields: {first: text, second: text, third: text, approvals: {type: int, max: 3}, outcome: text}
initial: pending
statuses: {pending: parked, approved: terminal, rejected: terminal}
events:
  approve:
    by: human
    args: {name: text}
    cases:
      - {when: first == '' and args.name != requester and args.name != '', set: {first: args.name, approvals: approvals + 1}}
      - {when: second == '' and args.name != requester and args.name != '' and args.name != first, set: {second: args.name, approvals: approvals + 1}}
      - {when: second != '' and args.name != requester and args.name != first and args.name != second, to: approved, set: {third: args.name, approvals: approvals + 1, outcome: "approved by {first}, {second} and {args.name}"}}
  reject: {by: human, args: {name: text}, to: rejected, set: {outcome: "rejected by {args.name}"}}
invariants:
  distinct: {when: status == approved, then: first != second and second != third and first != third}
  not_the_requester: {when: status == approved, then: first != requester and second != requester and third != requester}
  has_outcome: {when: status.terminal, then: outcome != ''}
