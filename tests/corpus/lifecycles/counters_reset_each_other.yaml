# violated: bounded_epochs
format: 1
machine: counters_reset_each_other
doc: Two counters of consecutive faults, each cleared by the other fault.

fields: {timeouts: int, errors: int}
initial: running
statuses: {running: active, failed: terminal, done: terminal}
events:
  timeout: {set: {timeouts: timeouts + 1, errors: 0}}
  error: {set: {errors: errors + 1, timeouts: 0}}
  finish: {to: done}
stop:
  too_many: {when: timeouts >= 5 or errors >= 5, to: failed}
