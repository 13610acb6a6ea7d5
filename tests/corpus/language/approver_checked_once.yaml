# violated: invariant:distinct
format: 1
machine: approver_checked_once
doc: The third approver is compared only with the second.
fields: {first: text, second: text, third: text, approvals: int}
initial: pending
statuses: {pending: parked, approved: terminal, rejected: terminal}
events:
  approve:
    by: human
    args: {name: text}
    cases:
      - {when: approvals == 0, set: {first: args.name, approvals: 1}}
      - {when: approvals == 1 and args.name != first, set: {second: args.name, approvals: 2}}
      - {when: approvals == 2 and args.name != second, to: approved, set: {third: args.name}}
  reject: {by: human, to: rejected}
invariants:
  distinct: {when: status == approved, then: first != second and second != third and first != third}
