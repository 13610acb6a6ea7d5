# violated: invariant:two_people
format: 1
machine: transfer
doc: Two different people approve a transfer.
fields: {first_approver: text, second_approver: text}
initial: needs_first
statuses: {needs_first: parked, needs_second: parked, approved: terminal, rejected: terminal}
events:
  approve:
    by: human
    args: {approver: text}
    cases:
      - {from: needs_first, to: needs_second, set: {first_approver: args.approver}}
      - {from: needs_second, to: approved, set: {second_approver: args.approver}}
  reject: {by: human, to: rejected}
invariants:
  two_people: {when: status == approved, then: first_approver != second_approver}
