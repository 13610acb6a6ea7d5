# A job that is retried until it works or a person has to look.
format: 1
machine: retry

# Chosen when a run is created. Proofs cover every value in range, not only the default.
params:
  max_attempts: {type: int, min: 1, default: 3}

# The state of a run. An int starts at 0.
fields:
  attempts: {type: int, min: 0}

initial: waiting
statuses:
  waiting: active # the loop is working
  running: active
  needs_help: parked # suspended until a person acts
  done: terminal # final
  cancelled: terminal

# An event is automatic work, which must come to an end, unless `by` says otherwise.
events:
  start: {from: waiting, to: running}
  succeed: {from: running, to: done}
  # Try it: take out `set` and check again, to see the run that never ends.
  fail: {from: running, to: waiting, set: {attempts: attempts + 1}}
  resume: {by: human, from: needs_help, to: waiting, set: {attempts: 0}}
  cancel: {by: human, to: cancelled}

# Evaluated after every event, in order. The first rule that holds wins.
stop:
  out_of_attempts: {when: attempts >= max_attempts, to: needs_help}

# Your own claims, proved beside the built-in checks.
invariants:
  never_too_many: attempts <= max_attempts

# Worked examples. A counterexample has this form too, so you can paste it here.
scenarios:
  second_failure_parks:
    params: {max_attempts: 2}
    steps:
      - start
      - fail
      - start
      - {send: fail, expect: status == needs_help}
      - {send: start, refused: wrong_status}
