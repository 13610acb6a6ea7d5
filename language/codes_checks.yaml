title: Checks
about: >-
  `statebound check` gives each check a verdict: `proved` for all params, arguments and run
  lengths, `violated`, or `unknown` when it found neither a proof nor a counterexample.
base: |
  format: 1
  machine: job
  fields: {tries: int}
  initial: working
  statuses: {working: active, done: terminal}
  events:
    retry: {when: tries < 3, set: {tries: tries + 1}}
    finish: {to: done}

entries:
  terminal_is_final:
    meaning: >-
      No event is accepted once a run is in a terminal status. If a person may reopen a status,
      it is parked and not terminal.
    wrong: |
      statuses: {working: active, done: terminal}
      events:
        finish: {to: done}
        reopen: {by: human, from: done, to: working}
    right: |
      statuses: {working: active, done: parked}
      events:
        finish: {to: done}
        reopen: {by: human, from: done, to: working}
  bounded_epochs:
    meaning: >-
      Between two human events the machine does only so much work, and the report gives the
      bound. Work is a loop event, or a world event whose step emits or changes the status. The
      counterexample ends in a cycle that can repeat for ever, or in the first steps of an endless
      run that has no cycle. Count something in that loop and
      stop at a limit; a deadline counts only if timer events drive the cycle. A loop that is endless on purpose says why
      with `renews_epoch`.
    wrong: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {to: done}
    right: |
      events:
        retry: {when: tries < 3, set: {tries: tries + 1}}
        finish: {to: done}
  parked_needs_human:
    meaning: >-
      Only a human event takes a parked run back to an active status. A run that wakes by itself
      was never waiting for a person.
    wrong: |
      statuses: {working: active, held: parked, done: terminal}
      events:
        finish: {to: done}
        hold: {when: tries == 0, to: held, set: {tries: 1}}
        cancel: {by: human, to: done}
        resume: {by: world, from: held, to: working}
    right: |
      statuses: {working: active, held: parked, done: terminal}
      events:
        finish: {to: done}
        hold: {when: tries == 0, to: held, set: {tries: 1}}
        cancel: {by: human, to: done}
        resume: {by: human, from: held, to: working}
  parked_has_exit:
    meaning: >-
      In every parked state, some human event leaves the run in another status once the stop
      rules have run. Often the event exists but does not reset what parked the run, which is
      then parked again at once.
    wrong: |
      statuses: {working: active, held: parked}
      events:
        retry: {set: {tries: tries + 1}}
      stop:
        give_up: {when: tries >= 3, to: held}
    right: |
      statuses: {working: active, held: parked}
      events:
        retry: {set: {tries: tries + 1}}
        resume: {by: human, from: held, to: working, set: {tries: 0}}
      stop:
        give_up: {when: tries >= 3, to: held}
  next_action_or_alarm:
    meaning: >-
      An active run is never stuck. In each active state a loop event that settles nothing is
      accepted, or an alarm with `fire` is armed, or the status says why it `waits`. The event
      of an armed alarm must be accepted too.
    wrong: |
      events:
        retry: {when: tries < 3, set: {tries: tries + 1}}
        finish: {by: world, to: done}
    right: |
      events:
        retry: {when: tries < 3, set: {tries: tries + 1}}
        finish: {to: done}
  can_finish:
    meaning: >-
      From every active state, some sequence of accepted events reaches a parked, terminal or
      `endless` status. The sequence may use a human event only if its step keeps the status, so a
      top-up counts and a direct cancel does not. If only human events park or end a run, the spec
      is a service as a whole, and a run must instead be able to leave each status that has a
      non-human case to another. The counterexample ends in a state that provably cannot finish,
      often behind a `waits` or a `renews_epoch`. Add the missing event or stop rule, or state
      `endless` on a status that only a person ends. An `unknown` on this check alone is only a
      warning.
    wrong: |
      statuses:
        working: active
        offline: {kind: active, waits: The worker reconnects.}
        done: terminal
      events:
        finish: {from: working, to: done}
        disconnect: {by: world, from: working, to: offline}
    right: |
      statuses:
        working: active
        offline: {kind: active, waits: The worker reconnects.}
        done: terminal
      events:
        finish: {from: working, to: done}
        disconnect: {by: world, from: working, to: offline}
        reconnect: {by: world, from: offline, to: working, renews_epoch: Networks fail.}
  budgets_hold:
    meaning: >-
      What is used and held stays within the limit, but for the overrun that receipts bring. A
      run never ends while an effect still holds a reservation. A budget that can be exhausted
      has a stop rule that names its `exhausted`.
    wrong: |
      budgets:
        calls: {limit: 5, unit: call, source: counted here, reconcile: exact}
      events:
        call: {spend: {calls: 1}}
        finish: {to: done}
    right: |
      budgets:
        calls: {limit: 5, unit: call, source: counted here, reconcile: exact}
      events:
        call: {spend: {calls: 1}}
        finish: {to: done}
      stop:
        out_of_calls: {when: calls.exhausted, to: done}
  evidence_kept:
    meaning: >-
      A field marked `evidence` never goes back: the int never falls and the bool never turns
      false.
    wrong: |
      fields: {tries: {type: int, evidence: true}}
      events:
        retry: {when: tries < 3, set: {tries: tries + 1}}
        finish: {to: done, set: {tries: 0}}
    right: |
      fields: {tries: {type: int, evidence: true}}
      events:
        retry: {when: tries < 3, set: {tries: tries + 1}}
        finish: {to: done}
  values_in_range:
    meaning: >-
      Fields and the arguments of effects stay between their `min` and `max`, and no amount that
      is spent, reserved or charged is negative. These ranges are proved, not enforced.
    wrong: |
      fields: {tries: {type: int, max: 2}}
    right: |
      fields: {tries: {type: int, max: 3}}
  nothing_dead:
    meaning: >-
      Every status, case, stop rule and alarm, and the `when` of every invariant, can occur in
      some run. One that cannot is often a wrong guard, a rule hidden by an earlier one, or a
      stop rule meant for a parked status that does not name it in `from`. An `unknown` on this
      check alone is only a warning.
    wrong: |
      stop:
        give_up: {when: tries > 3, to: done}
    right: |
      stop:
        give_up: {when: tries >= 3, to: done}
  children_in_budget:
    meaning: >-
      For each delegated budget, the effect that starts a child spends or reserves at least the
      child's limit. So a whole tree of runs uses at most the root's limit, plus reported overruns.
      Pass the limit as an argument of the effect, and spend or reserve that argument.
    wrong: |
      params: {cap: {type: int, min: 1}}
      budgets:
        tokens: {limit: cap, unit: token, source: children, reconcile: exact}
      effects:
        subtask: {args: {cap: int}, spend: {tokens: 1}, child: job.yaml}
      events:
        split: {when: cap > 1, emit: {subtask: {cap: cap // 2}}}
        ended: {by: child, settles: subtask}
        finish: {when: subtask.open == 0, to: done}
      stop:
        out_of_tokens: {when: tokens.exhausted and subtask.open == 0, to: done}
    right: |
      params: {cap: {type: int, min: 1}}
      budgets:
        tokens: {limit: cap, unit: token, source: children, reconcile: exact}
      effects:
        subtask: {args: {cap: int}, spend: {tokens: args.cap}, child: job.yaml}
      events:
        split: {when: cap > 1, emit: {subtask: {cap: cap // 2}}}
        ended: {by: child, settles: subtask}
        finish: {when: subtask.open == 0, to: done}
      stop:
        out_of_tokens: {when: tokens.exhausted and subtask.open == 0, to: done}
  children_finish:
    meaning: >-
      The result event is accepted whenever a child is open, with any result, and no terminal run
      has an open child. End a run only when `EFFECT.open == 0`, and use `cancel` to make the
      children end sooner.
    wrong: |
      params: {depth: {type: int, min: 0}}
      effects:
        subtask: {args: {depth: int}, child: job.yaml}
      events:
        split:
          when: depth > 0 and tries < 3
          set: {tries: tries + 1}
          emit: {subtask: {depth: depth - 1}}
        ended: {by: child, settles: subtask}
        finish: {to: done}
    right: |
      params: {depth: {type: int, min: 0}}
      effects:
        subtask: {args: {depth: int}, child: job.yaml}
      events:
        split:
          when: depth > 0 and tries < 3
          set: {tries: tries + 1}
          emit: {subtask: {depth: depth - 1}}
        ended: {by: child, settles: subtask}
        finish: {when: subtask.open == 0, to: done}
  bounded_depth:
    meaning: >-
      No chain of descendants, in which each run starts the next, is infinite. The counterexample
      is a chain of runs that can repeat for ever. Pass each child a param that decreases, such as
      a depth or its share of a budget, and start no child below some value of it.
    wrong: |
      params: {depth: {type: int, min: 0}}
      effects:
        subtask: {args: {depth: int}, child: job.yaml}
      events:
        split:
          when: depth > 0 and tries < 3
          set: {tries: tries + 1}
          emit: {subtask: {depth: depth}}
        ended: {by: child, settles: subtask}
        finish: {when: subtask.open == 0, to: done}
    right: |
      params: {depth: {type: int, min: 0}}
      effects:
        subtask: {args: {depth: int}, child: job.yaml}
      events:
        split:
          when: depth > 0 and tries < 3
          set: {tries: tries + 1}
          emit: {subtask: {depth: depth - 1}}
        ended: {by: child, settles: subtask}
        finish: {when: subtask.open == 0, to: done}
  invariant:NAME:
    meaning: >-
      Your own claim holds in every reachable state, or after every accepted step if it uses
      `old`, `event`, `by` or `emitted`. The counterexample is a run that breaks it.
    wrong: |
      invariants:
        few_tries: tries < 3
    right: |
      invariants:
        few_tries: tries <= 3
  possible:NAME:
    meaning: >-
      Some run reaches a state in which your condition holds. It guards against a spec that is
      safe because it does nothing. Here `proved` comes with the run, and `violated` means that
      provably there is none.
    wrong: |
      possible:
        late_success: status == done and tries == 4
    right: |
      possible:
        late_success: status == done and tries == 3
  scenario:NAME:
    meaning: >-
      Your worked example goes as written: each step is accepted, or refused with the code that
      it names, and each `expect` holds. With a `cycle`, it is proved only when the cycle is
      shown to repeat for ever.
    wrong: |
      scenarios:
        two_tries:
          steps: [retry, {send: retry, expect: tries == 1}]
    right: |
      scenarios:
        two_tries:
          steps: [retry, {send: retry, expect: tries == 2}]
