# violated:
format: 1
machine: fenced_results
doc: Only the result of the latest attempt is applied. Earlier attempts may still report.
params: {max_attempts: {type: int, min: 1, default: 3}}
fields: {attempt: int, applied: int, has_result: bool}
initial: running
statuses: {running: {kind: active, waits: Workers report.}, done: terminal}
effects:
  work: {args: {attempt: int}}
events:
  dispatch: {when: attempt < max_attempts and not has_result, set: {attempt: attempt + 1}, emit: {work: {attempt: attempt + 1}}}
  report:
    by: world
    settles: work
    cases:
      - {when: ticket.attempt == attempt, set: {applied: applied + 1, has_result: true}}
      - {when: ticket.attempt < attempt}
  finish: {when: has_result, to: done}
  abandon: {by: world, to: done}
invariants:
  applied_once: applied <= 1
