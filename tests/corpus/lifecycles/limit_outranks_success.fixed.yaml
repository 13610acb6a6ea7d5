# violated:
# source: https://github.com/OpenHands/software-agent-sdk/issues/2659
format: 1
machine: limit_outranks_success
doc: An agent runs until it finishes or uses its iterations. Finishing on the last one is success.
params:
  max_iterations: {type: int, min: 1, default: 500}
fields:
  iterations: {type: int, min: 0}
  goal_met: bool
initial: running
statuses:
  running: active
  paused: parked
  out_of_iterations: parked
  finished: terminal
events:
  iterate:
    args: {finishes: bool}
    set: {iterations: iterations + 1, goal_met: args.finishes}
  pause: {by: human, to: paused}
  resume: {by: human, from: paused, to: running}
  run_again: {by: human, from: out_of_iterations, to: running, set: {iterations: 0, goal_met: false}}
stop:
  success: {when: goal_met, to: finished}
  iteration_limit: {when: iterations >= max_iterations, to: out_of_iterations}
invariants:
  success_is_reported: {when: goal_met, then: status == finished}
  iterations_within_limit: iterations <= max_iterations
possible:
  success_on_the_last_iteration: status == finished and iterations == max_iterations
