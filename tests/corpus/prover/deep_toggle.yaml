# violated: invariant:i
format: 1
machine: deep_toggle
doc: A value flips on each lap, and the fault needs a large param.
params: {n: {type: int, min: 0, default: 3}}
fields: {laps: int, speaker: [agent, critic]}
initial: run
statuses: {run: active, done: terminal}
events:
  go: {when: laps < n, set: {laps: laps + 1, speaker: critic if speaker == agent else agent}}
  finish: {to: done}
invariants: {i: laps < 5000 or speaker == agent}
