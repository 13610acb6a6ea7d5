# violated:
# source: https://github.com/dagster-io/dagster/issues/34175
format: 1
machine: late_result_overwrites_cancel
doc: An operator may mark a run cancelled without waiting for its worker, which may still report.
params:
  max_runtime_seconds: {type: int, min: 1, default: 7200}
fields:
  forced: {type: bool, evidence: true}
  reports: log
initial: queued
statuses:
  queued: active
  started: active
  succeeded: terminal
  failed: terminal
  cancelled: terminal
effects:
  run_worker: {}
events:
  launch: {from: queued, to: started, emit: run_worker}
  worker_reported:
    by: world
    from: started
    settles: run_worker
    args: {ok: bool, report: data}
    cases:
      - {when: args.ok, to: succeeded, append: {reports: args.report}}
      - {to: failed, append: {reports: args.report}}
  ran_too_long: {from: started, settles: run_worker, to: failed}
  force_cancel: {by: human, to: cancelled, set: {forced: true}}
alarms:
  runtime_limit: {when: status == started, after: max_runtime_seconds, fire: ran_too_long}
invariants:
  forced_cancel_stands: {when: forced, then: status == cancelled}
