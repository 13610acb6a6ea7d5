# violated:
format: 1
machine: payment
doc: A captured payment takes any number of concurrent partial refunds.
params:
  amount: {type: int, min: 1}
fields:
  refunded: {type: int, min: 0, evidence: true}
initial: captured
statuses:
  captured: {kind: parked, waits: Most payments are never refunded.}
effects:
  create_refund: {args: {cents: {type: int, min: 1}}}
events:
  request_refund:
    by: human
    args: {cents: {type: int, min: 1}}
    when: refunded + sum(create_refund.cents) + args.cents <= amount
    emit: {create_refund: {cents: args.cents}}
  refund_succeeded: {by: world, settles: create_refund, set: {refunded: refunded + ticket.cents}}
  refund_failed: {by: world, settles: create_refund}
invariants:
  within_capture: refunded <= amount
