# violated: bounded_epochs invariant:iterations_within_limit
# source: https://github.com/crewAIInc/crewAI/issues/3847
format: 1
machine: limit_without_exit
doc: An agent iterates up to a limit and is then made to give its best answer.
params:
  max_iterations: {type: int, min: 0, default: 25}
fields:
  iterations: {type: int, min: 0, evidence: true}
  forced: bool
  result: data
initial: looping
statuses:
  looping: active
  finished: terminal
  aborted: terminal
events:
  iterate:
    args: {is_final: bool, output: data}
    cases:
      - when: args.is_final and (iterations < max_iterations or forced)
        to: finished
        set: {iterations: iterations + 1, forced: false, result: args.output}
      - when: iterations < max_iterations or forced
        set: {iterations: iterations + 1, forced: false, result: args.output}
  force_answer:
    args: {output: data}
    when: iterations >= max_iterations and not forced
    set: {forced: true, result: args.output}
  abort: {by: human, to: aborted}
invariants:
  iterations_within_limit: iterations <= max_iterations
