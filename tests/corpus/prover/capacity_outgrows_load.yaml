# violated:
# The load doubles while the capacity triples, so only their quotient falls.
format: 1
machine: capacity_outgrows_load
params:
  first_load: {type: int, min: 1, default: 100}
fields: {load: {type: int, initial: first_load}, capacity: {type: int, initial: 1}}
initial: scaling
statuses: {scaling: active, stable: terminal}
events:
  scale_out: {set: {load: 2 * load, capacity: 3 * capacity}}
stop:
  caught_up: {when: capacity >= load, to: stable}
