# violated:
format: 1
machine: limit_in_field
doc: Each item is retried up to a limit that a person can raise.
fields: {limit: {type: int, initial: 2}, started: int}
initial: running
statuses: {running: {kind: active, waits: Workers report.}, done: terminal}
effects: {process: {args: {attempt: int}}}
events:
  start: {when: started < 4, set: {started: started + 1}, emit: {process: {attempt: 0}}}
  raise_limit: {by: human, set: {limit: limit + 1}}
  failed:
    by: world
    settles: process
    cases:
      - {when: ticket.attempt < limit, emit: {process: {attempt: ticket.attempt + 1}}}
      - {}
stop: {all: {when: started == 4 and process.open == 0, to: done}}
