# violated: can_finish
format: 1
machine: circuit_breaker
doc: A service as a whole. Each opening must give the probes back.
params:
  threshold: {type: int, min: 1, default: 5}
  max_probes: {type: int, min: 1, default: 3}
  cooldown: {type: int, min: 1, default: 30}
fields: {failures: int, probes: int, successes: int}
initial: closed
statuses:
  closed: {kind: active, waits: Calls arrive at any time.}
  open: active
  half_open: {kind: active, waits: Probes report.}
effects: {probe: {}}
events:
  call_succeeded: {by: world, from: closed, set: {failures: 0}}
  call_failed:
    by: world
    from: closed
    cases:
      - {when: failures + 1 >= threshold, to: open, set: {failures: 0}}
      - {set: {failures: failures + 1}}
  cool_down: {by: timer, from: open, to: half_open, set: {successes: 0}, renews_epoch: It probes for ever.}
  send_probe: {from: half_open, when: probes < max_probes, set: {probes: probes + 1}, emit: probe}
  probe_succeeded:
    by: world
    settles: probe
    cases:
      - {from: half_open, when: successes + 1 >= max_probes, to: closed}
      - {set: {successes: successes + 1}}
  probe_failed:
    by: world
    settles: probe
    cases:
      - {from: half_open, to: open}
      - {from: [open, closed]}
alarms:
  cooling: {when: status == open, after: cooldown, fire: cool_down}
