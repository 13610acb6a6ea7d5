# violated: invariant:distinct_keys
format: 1
machine: colliding_keys
doc: Two keys made from different numbers are the same text.
fields: {first_key: text, second_key: text}
initial: start
statuses: {start: active, done: terminal}
events:
  make_keys:
    args: {n: {type: int, min: 0, max: 2}}
    to: done
    set: {first_key: "job-1{args.n}", second_key: "job-{args.n}1"}
invariants:
  distinct_keys: {when: status == done, then: first_key != second_key}
