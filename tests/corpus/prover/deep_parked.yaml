# violated: parked_has_exit
format: 1
machine: deep_parked
doc: A person can resume only while the count is below a second, lower cap.
fields: {tries: int, holds: int}
initial: run
statuses: {run: active, held: parked, done: terminal}
events:
  attempt: {set: {tries: tries + 1}}
  finish: {to: done}
  resume: {by: human, from: held, when: holds < 300, to: run, set: {tries: 0}}
stop:
  tired: {when: tries >= 20, to: held, set: {holds: holds + 1}}
