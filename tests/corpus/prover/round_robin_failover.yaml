# violated:
format: 1
machine: round_robin_failover
doc: The cursor wraps once and stops at `home`, after fewer than replica_count failures.
params:
  replica_count: {type: int, min: 2, default: 5}
  home: {type: int, min: 0, default: 2}
fields: {cursor: int}
initial: new
statuses: {new: active, calling: active, served: terminal, failed: terminal}
events:
  begin:
    from: new
    cases:
      - {when: home >= replica_count, to: failed}
      - {to: calling, set: {cursor: home + 1 if home + 1 < replica_count else 0}}
  succeed: {from: calling, to: served}
  fail_over:
    from: calling
    cases:
      - {when: cursor == home, to: failed}
      - {set: {cursor: cursor + 1 if cursor + 1 < replica_count else 0}}
