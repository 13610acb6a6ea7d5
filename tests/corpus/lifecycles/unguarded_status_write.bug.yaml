# violated: bounded_epochs terminal_is_final
# source: https://github.com/a2aproject/a2a-js/pull/636
format: 1
machine: unguarded_status_write
doc: A remote task takes status updates from its executor and a cancel request from its client.
params:
  silence_seconds: {type: int, min: 1, default: 900}
fields:
  cancel_checked: bool
  history: log
initial: submitted
statuses:
  submitted: active
  working: active
  input_required: parked
  completed: terminal
  failed: terminal
  cancelled: terminal
  rejected: terminal
events:
  accept: {from: submitted, to: working}
  reject: {from: submitted, to: rejected}
  report_working:
    by: world
    from: [working, completed, failed, cancelled, rejected]
    args: {message: data}
    to: working
    append: {history: args.message}
  ask: {from: working, to: input_required}
  complete: {from: working, to: completed}
  fail: {from: working, to: failed}
  reply: {by: human, from: input_required, to: working, args: {message: data}, append: {history: args.message}}
  cancel: {by: human, from: any, set: {cancel_checked: true}}
  write_cancel:
    from: [submitted, working, input_required, completed, failed, rejected]
    when: cancel_checked
    to: cancelled
    set: {cancel_checked: false}
alarms:
  executor_silent:
    when: status == working
    after: silence_seconds
    fire: fail
    reset_by: [report_working]
