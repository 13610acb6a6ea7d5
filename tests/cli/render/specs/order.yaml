format: 1
machine: order
params: {max_retries: {type: int, min: 1, default: 2}, ttl: {type: int, min: 1, default: 600}}
fields: {retries: {type: int, initial: max_retries}, is_closing: bool}
budgets:
  tokens: {limit: 100, unit: token, source: workers, reconcile: receipt}
  calls: {limit: 5, unit: call, source: here, reconcile: exact, on_shortfall: refuse}
initial: forward
statuses:
  forward:
    initial: reserving
    entry: {set: {retries: max_retries}}
    exit: {emit: notify}
    statuses:
      reserving: {kind: active, exit: {set: {retries: 0}}}
      payment:
        initial: authorizing
        statuses: {authorizing: active, capturing: {kind: active, entry: {emit: notify}}}
  serving: {kind: active, endless: A person ends it.}
  captured: {kind: parked, waits: Few are refunded.}
  done: terminal
  expired: terminal
effects:
  notify:
  run_worker:
    args: {max_tokens: {type: int, min: 1}}
    reserve: {tokens: args.max_tokens}
    child: {spec: worker.yaml, cancel: {when: is_closing, send: revoke}}
events:
  reserved: {from: forward.reserving, to: forward.payment}
  authorized: {by: world, from: forward.payment.authorizing, to: forward.payment.capturing}
  paid: {from: forward.payment.capturing, to: serving, emit: {run_worker: {max_tokens: 10}}}
  declined: {by: world, from: forward.payment, to: forward.reserving, spend: {calls: 1}}
  poll: {by: timer, from: forward.payment.authorizing, reset: [calls]}
  expire: {by: timer, from: forward, to: expired}
  ended: {by: child, settles: run_worker, from: serving, to: captured}
  close: {by: human, to: done}
alarms:
  tick: {when: status == forward.payment.authorizing, after: 1m, fire: poll}
  deadline: {when: status == forward, after: ttl, fire: expire, reset_by: [reserved]}
stop:
  broke: {when: tokens.exhausted, to: expired}
scenarios:
  slow: {steps: [reserved, {repeat: 3, steps: [poll]}, {send: authorized, wait: 20s}]}
