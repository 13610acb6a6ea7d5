# violated: next_action_or_alarm
format: 1
machine: deep_alarm
doc: The alarm stays armed after its event has stopped being accepted.
fields: {nudges: int}
initial: waiting
statuses: {waiting: active, done: terminal}
events:
  nudge: {when: nudges < 8000, set: {nudges: nudges + 1}}
  answer: {by: world, to: done}
alarms:
  remind: {when: status == waiting, after: 1h, fire: nudge}
