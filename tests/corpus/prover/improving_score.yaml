# violated: bounded_epochs
format: 1
machine: improving_score
doc: Scores 1, 2, 3, ... reset `stalls` on every step, so the agent never stops.
params:
  max_stalls: {type: int, min: 1, default: 3}
fields: {best: int, stalls: int}
initial: refining
statuses: {refining: active, converged: terminal}
events:
  evaluate:
    args: {score: {type: int, min: 0}}
    cases:
      - {when: args.score > best, set: {best: args.score, stalls: 0}}
      - {set: {stalls: stalls + 1}}
stop:
  no_progress: {when: stalls >= max_stalls, to: converged}
