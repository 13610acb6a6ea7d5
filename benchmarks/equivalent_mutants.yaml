# Why each survivor of mutants.py gives the same states, effects and refusal codes as the module it came from.
# A pattern matches the start of "SPEC OWNER: BEFORE -> AFTER".

- reason: An exception keeps its constructor's arguments anyway.
  mutants: ['\w+ Refused: self.args = ']

- reason: It is the size of a log's chunks, or a limit that is set before anything reads it.
  mutants: ['\w+ Log: 256 -> ', '\w+ Budget: 0 -> 1 in limit']

- reason: It changes only the size of the chunks of open tickets, or whether two of them are merged.
  mutants:
    - '\w+ (_OpenTickets|_read_tickets): (128 -> 129|len.*(<|<=) 128 -> )'
    - '\w+ _OpenTickets: (end < len.chunks. - 1 -> end >= |1 -> 2 in len.chunks. - 1)'
    - '\w+ _OpenTickets: (start|end), rest = .*\|.* -> pass'

- reason: An offset of 0 lies in the chunk, which is never empty, so the loop has returned already.
  mutants: ['\w+ _OpenTickets: (offset < 0 -> offset <= 0|0 -> 1 in offset < 0)']

- reason: A state has as many values as it has attributes, so `strict` never applies.
  mutants: ['\w+ _Record: True -> False in strict']

- reason: Only `from_dict` gets here, and its errors are plain `ValueError`s with no promised code.
  mutants: ['\w+ _as_list: .bad_argument', 'card _as_enum: .bad_argument', '(agent_budget|supervisor) _as_bool: .bad_argument', 'card _as_int: .bad_argument.* at most']

- reason: No param, field or effect argument of the spec is an enumeration.
  mutants: ['supervisor _read_value: .enum. -> ']

- reason: No int of the spec has a `max`.
  mutants: ['(agent_loop|agent_budget|supervisor) _as_int: (value > maximum|.bad_argument.* at most)']

- reason: Every ticket that gets here holds that budget, so the fallback is never used.
  mutants:
    - 'agent_loop (write_lost|model_answered|tool_returned): 0 -> 1 in settled.holds.get'
    - 'supervisor (agent|supervisor)_ended: 0 -> 1 in settled.holds.get'
    - 'agent_budget (settle|_read_budget): 0 -> 1 in (settled|ticket).holds.get'
    - 'supervisor _read_budget: 0 -> 1 in ticket.holds.get'

- reason: The charge is 0, so the overrun is 0 whatever the hold.
  mutants: ['agent_loop (call_withdrawn|call_failed): 0 -> 1 in settled.holds.get..(tokens|cost)']

- reason: A withdrawn check leaves the run halted and quiet, so a stop rule sets the status in the same step.
  mutants: ['agent_loop call_withdrawn: after._status']

- reason: An active run has no reason, and a parked one is parked again by a stop rule, which sets it.
  mutants: ['agent_loop outcome_checked: after._reason']

- reason: No event applies the stop rules to a run that has ended.
  mutants: ['agent_loop _apply_stop_rules: .terminal. ->']

- reason: The test only decides whether to run the stop rules. They run at least as often as they can fire.
  mutants:
    # The first case leaves at most 4 failures, so no rule fires; the second is caught.
    - 'card admission_failed: (after._admission_failures >= 5 ->|5 -> 6 in after)'
    # The step has just set `fault`, so the test is true either way.
    - 'card (worker_lost|crashed): (state._has_pending_stop|.none. -> .nonex. in after)'
    # The same for `needs_judgement`.
    - 'agent_loop escalate: state._has_pending_stop'
    # Every state then counts as one with a pending stop.
    - '\w+ State: False -> True in _has_pending_stop'

- reason: Every stop rule needs `quiet`, and with `quiet` the step's own test of the stop rules is true.
  mutants: ['supervisor (close|revoke|cancel): state._has_pending_stop']

- reason: Every stop rule needs `closed`, `revoked` or an exhausted budget, each of which refuses the event, so no stop is pending.
  mutants: ['supervisor start_(agent|supervisor): state._has_pending_stop']

- reason: No event of the spec depends on a pending stop. Each either tests every rule that can hold, or is refused while one does.
  mutants: ['supervisor _PendingStopState: True -> False', 'supervisor _read_state: .*(_PendingStopState|_apply_stop_rules|.active.)']

- reason: The guard keeps the exponent at 0 or 1, far from the cap.
  mutants: ['card admission_failed: (3600 -> 3601|6 -> 7) in min']

- reason: The condition is `(owned and X) or owned`, so X does not matter.
  mutants: ['card enabled: (2 <= state._admission_failures < 4 ->|\d -> \d in 2 <= state._adm)']

- reason: Each alarm needs a status that is not terminal, or an open call, which an invariant rules out there.
  mutants: ['(card|agent_loop) armed_alarms: .terminal. ->']

- reason: Routing misses only a card that was never assigned, whose two rounds are both 0. `statebound test` proves that this assignment changes nothing.
  mutants: ['card _apply_stop_rules: after._loop_hold_round = state._delivery_round -> pass if state._route_misses']

- reason: The spec declares no renames, and no effect argument has a default, so there is nothing to upgrade.
  mutants:
    - '(card|agent_loop|supervisor) effect_from_dict: (digest != DIGEST|stored = _upgrade_effect)'

- reason: The spec declares no renames, so every value of an enumeration keeps its name.
  mutants:
    - '\w+ _upgrade_values: (values\[name\] = _get_new_name|values\[name\] not in|.values. ->)'

- reason: It changes only the wording of an error message.
  mutants: ['\w+ _format_value: 100 -> ', '\w+ _as_data: .must be JSON']

- reason: No param or argument of the spec is required.
  mutants: ['card _to_keywords: (name not in given|.bad_argument.* is required)']

- reason: The spec has no budgets and no tickets, so the value is never used.
  mutants: ['card _upgrade_state: \w+ -> \w+ in \{.used', 'card _upgrade_effect: .*(holds|reserves)']
