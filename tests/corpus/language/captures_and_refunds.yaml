# violated:
format: 1
machine: captures_and_refunds
doc: Partial captures of an authorization, and partial refunds of what has been captured.
params: {authorized: {type: int, min: 1}}
fields: {captured: {type: int, min: 0}, refunded: {type: int, min: 0}, pending_refunds: {type: int, min: 0}}
initial: open
statuses: {open: {kind: parked, waits: The merchant decides.}, closed: terminal}
effects:
  capture: {args: {cents: {type: int, min: 1}}}
  refund: {args: {cents: {type: int, min: 1}}}
events:
  request_capture:
    by: human
    args: {cents: {type: int, min: 1}}
    when: captured + sum(capture.cents) + args.cents <= authorized
    emit: {capture: {cents: args.cents}}
  capture_succeeded:
    by: world
    settles: capture
    args: {cents: {type: int, min: 0}}
    when: args.cents <= ticket.cents
    set: {captured: captured + args.cents}
  request_refund:
    by: human
    args: {cents: {type: int, min: 1}}
    when: args.cents <= captured - refunded - pending_refunds
    set: {pending_refunds: pending_refunds + args.cents}
    emit: {refund: {cents: args.cents}}
  refund_succeeded: {by: world, settles: refund, set: {refunded: refunded + ticket.cents, pending_refunds: pending_refunds - ticket.cents}}
  refund_failed: {by: world, settles: refund, set: {pending_refunds: pending_refunds - ticket.cents}}
  close: {by: human, when: refund.open + capture.open == 0, to: closed}
invariants:
  within_authorization: captured <= authorized
  within_capture: refunded <= captured
  nothing_pending: {when: status == closed, then: pending_refunds == 0}
