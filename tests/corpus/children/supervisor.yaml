# violated:
format: 1
machine: supervisor
doc: Starts workers concurrently. The whole tree stays within the supervisor's tokens.
params:
  max_tokens: {type: int, min: 1, default: 10000}
  max_workers: {type: int, min: 1, default: 8}
fields: {started: int, succeeded: int, answers: log, is_closing: bool}
budgets:
  tokens: {limit: max_tokens, unit: token, source: the workers' usage, reconcile: receipt}
initial: delegating
statuses: {delegating: active, done: terminal}
effects:
  run_worker:
    args: {max_tokens: {type: int, min: 1}}
    reserve: {tokens: args.max_tokens}
    child: {spec: worker.yaml, cancel: {when: is_closing, send: revoke}}
events:
  delegate:
    args: {tokens: {type: int, min: 1}}
    when: started < max_workers and not is_closing
    set: {started: started + 1}
    emit: {run_worker: {max_tokens: args.tokens}}
  worker_ended:
    by: child
    settles: run_worker
    args: {answer: data}
    set: {succeeded: succeeded + 1 if args.status == done else succeeded}
    append: {answers: args.answer}
  close: {when: not is_closing, set: {is_closing: true}}
stop:
  finished: {when: run_worker.open == 0 and (is_closing or tokens.exhausted), to: done}
invariants:
  counts_agree: succeeded + run_worker.open <= started
