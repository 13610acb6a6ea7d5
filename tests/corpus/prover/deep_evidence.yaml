# violated: evidence_kept values_in_range
format: 1
machine: deep_evidence
doc: Two counters wrap around.
fields:
  serial: {type: int, evidence: true}
  age: {type: int, max: 70000}
initial: run
statuses: {run: active, done: terminal}
events:
  next: {by: world, set: {serial: (serial + 1) % 65536}}
  older: {by: world, set: {age: age + 1}}
  finish: {to: done}
