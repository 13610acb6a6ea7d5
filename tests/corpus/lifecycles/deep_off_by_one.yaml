# violated: invariant:attempts_are_capped
format: 1
machine: deep_off_by_one
doc: The last allowed attempt is one too many, 100000 attempts in.

fields:
  attempts: int
initial: queued
statuses: {queued: active, running: active, done: terminal, failed: terminal}
events:
  start: {from: queued, to: running, set: {attempts: attempts + 1}}
  succeed: {from: running, to: done}
  fail:
    from: running
    cases:
      - {when: attempts <= 100000, to: queued}
      - {to: failed}
invariants:
  attempts_are_capped: attempts <= 100000
