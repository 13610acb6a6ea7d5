title: Changes
about: >-
  `statebound diff` gives each change one of these codes. In the examples the old spec is the one
  below. Other codes may be reported beside the one that an example is about.
labels: [Reported, Not reported]
base: |
  format: 1
  machine: job
  params:
    limit: {type: int, min: 1, max: 5, default: 3}
  fields:
    tries: {type: int, min: 0, max: 5}
    note: text
  budgets:
    time: {limit: 60, unit: second, source: a clock, reconcile: measured}
  initial: working
  statuses: {working: active, done: terminal}
  effects: {notify: {}}
  events:
    retry: {set: {tries: tries + 1}}
    finish: {to: done, emit: notify}
  stop:
    enough: {when: tries >= limit, to: done}
  alarms:
    slow: {when: tries > 0, after: 5m}
  invariants:
    bounded: tries <= limit
  possible:
    gave_up: tries == limit

entries:
  name-removed:
    meaning: >-
      Breaking. A machine, event, status, param, field, define, budget, effect or argument is gone,
      so code that names it breaks. Declaring a drop under `upgrade` helps stored runs, but not that
      code.
    wrong: |
      fields:
        tries: {type: int, min: 0, max: 5}
    right: |
      fields:
        tries: {type: int, min: 0, max: 5}
        note: {type: text, doc: No longer written.}
  name-renamed:
    meaning: >-
      Breaking. The machine has another name, or `upgrade` declares a rename. Stored runs follow a
      declared rename, and behaviour is compared across it, but code that uses the old name breaks.
      Change that code, then accept the break. A new name can also take another's spelling in
      generated code, as `count_` takes that of `count`.
    wrong: |
      fields:
        tries: {type: int, min: 0, max: 5}
        remark: text
      upgrade: {renamed: {fields: {note: remark}}}
    right: |
      fields:
        tries: {type: int, min: 0, max: 5}
        note: text
        remark: text
  input-required:
    meaning: >-
      Breaking. Callers must pass a param or an argument that they could leave out: it is new and
      has no default, or has lost its default, or it is the ticket of an event that now settles.
    wrong: |
      events:
        retry: {args: {why: text}, set: {tries: tries + 1}}
        finish: {to: done, emit: notify}
    right: |
      events:
        retry: {args: {why: {type: text, default: ""}}, set: {tries: tries + 1}}
        finish: {to: done, emit: notify}
  input-narrowed:
    meaning: Breaking. A param or an event's argument refuses a value that it took.
    wrong: |
      params:
        limit: {type: int, min: 2, max: 5, default: 3}
    right: |
      params:
        limit: {type: int, min: 0, max: 5, default: 3}
  type-changed:
    meaning: Breaking. A param, field, define or argument holds another kind of value.
    wrong: |
      fields:
        tries: {type: int, min: 0, max: 5}
        note: data
    right: |
      fields:
        tries: {type: int, min: 0, max: 5}
        note: text
        details: data
  sender-changed:
    meaning: Breaking. An event has another `by`, so its old senders are refused with `not_allowed`.
    wrong: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {by: human, to: done, emit: notify}
    right: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {to: done, emit: notify}
        close: {by: human, to: done, emit: notify}
  kind-changed:
    meaning: >-
      Breaking. A status is of another kind. Callers wait for a run, or take it as final, by that.
    wrong: |
      statuses: {working: active, done: parked}
    right: |
      statuses: {working: active, done: {kind: terminal, doc: Never reopened.}}
  call-refused:
    meaning: >-
      Breaking. In a state that the old spec can reach, a call that it accepted is refused. A
      denied request counts as accepted, as it does everywhere.
    wrong: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {when: tries < 4, to: done, emit: notify}
    right: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {when: tries < 5, to: done, emit: notify}
  check-failed:
    meaning: Breaking. The new spec violates a check that it does not waive. `statebound check` says the same.
    wrong: |
      stop: {}
    right: |
      stop:
        enough: {when: not tries < limit, to: done}
  invariant-lost:
    meaning: >-
      Breaking. An old invariant, `evidence: true`, or the `min` or `max` of a field or an effect's
      argument does not follow from the invariants and ranges of the new spec. That the machine
      still happens to keep it is not enough, because no check would notice when it stops.
    wrong: |
      invariants:
        bounded: tries <= limit + 1
    right: |
      invariants:
        within_limit: 0 <= tries <= limit
  assumption-added:
    meaning: >-
      Breaking. The checks prove less: a status now `waits` or is `endless`, an event `renews_epoch`
      where it did not, a check is now waived, or only a human event can now park or end a run.
    wrong: |
      statuses: {working: {kind: active, waits: for a worker}, done: terminal}
    right: |
      statuses: {working: {kind: active, doc: A worker has it.}, done: terminal}
  stored-run-refused:
    meaning: >-
      Breaking. `from_dict` of the new module refuses a state that the old spec can reach, because
      the state holds a name or a value for which there is no place. Most often a rename or a drop
      is not declared under `upgrade`.
    wrong: |
      stop:
        too_many: {when: tries >= limit, to: done}
    right: |
      stop:
        too_many: {when: tries >= limit, to: done}
      upgrade: {renamed: {stop: {enough: too_many}}}
  stored-run-unsafe:
    meaning: >-
      Breaking. The new spec passes a check for new runs, but a state that the old spec can reach
      breaks it, at once or later. Below, a run that is already past the lowered cap never meets
      `==`, and goes past its limit.
    wrong: |
      stop:
        enough: {when: "tries == min(limit, 2)", to: done}
    right: |
      stop:
        enough: {when: "tries >= min(limit, 2)", to: done}
  undecided:
    meaning: >-
      Unknown, with exit status 3. A change was neither shown nor ruled out, or a check of the new
      spec is unknown, or the old revision in git has errors. Raise `--effort`, or review the change
      by hand and accept it.
    wrong: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {to: done, emit: notify}
        guess:
          by: human
          args: {a: int, b: int, c: int}
          when: args.a * args.a * args.a + args.b * args.b * args.b + args.c * args.c * args.c == 33
          set: {tries: -1}
    right: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {to: done, emit: notify}
        guess: {by: human, args: {a: int}, when: args.a == 33}
  outcome-changed:
    meaning: >-
      Behaviour. The same calls give another status, reason, field, define, budget or effect. Each
      event, stop rule and define that causes this is reported once, with one run.
    wrong: |
      events:
        retry: {set: {tries: tries + 1, note: retried}}
        finish: {to: done, emit: notify}
    right: |
      events:
        retry: {set: {tries: "min(tries + 1, limit)"}}
        finish: {to: done, emit: notify}
  call-accepted:
    meaning: >-
      Behaviour. In a state that the old spec can reach, a call that it refused is accepted.
    wrong: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {from: [working, done], to: done, emit: notify}
    right: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {from: any, to: done, emit: notify}
  default-changed:
    meaning: Behaviour. A param or an event's argument has another default.
    wrong: |
      params:
        limit: {type: int, min: 1, max: 5, default: 4}
    right: |
      params:
        limit: {type: int, min: 1, max: 5, default: 3, doc: Three is plenty.}
  budget-changed:
    meaning: >-
      Behaviour. A budget has another `reconcile`, `clock` or `on_shortfall`, other events that
      `reset` it, or in some state another limit. Or a new budget has a `clock`, which the loop
      sends by itself.
    wrong: |
      budgets:
        time: {limit: 90, unit: second, source: a clock, reconcile: measured}
    right: |
      budgets:
        time: {limit: 2 * 30, unit: second, source: a clock, reconcile: measured}
  effect-changed:
    meaning: >-
      Behaviour. An effect has a new argument, is withdrawn in other states or ways, or has another
      `child`: another machine, another `cancel` or other delegated budgets.
    wrong: |
      effects: {notify: {args: {loud: {type: bool, default: false}}}}
    right: |
      effects: {notify: {doc: Tell the owner.}}
  alarm-changed:
    meaning: >-
      Behaviour. An alarm is gone, is due at other times or sends another event. A new alarm counts
      only if it sends an event in a state that the old spec can reach.
    wrong: |
      alarms:
        slow: {when: tries > 0, after: 10m}
    right: |
      alarms:
        slow: {when: tries != 0, after: 300s}
  bound-changed:
    meaning: >-
      Behaviour. Runs take other steps, and `statebound check` gives another bound on the work in an
      epoch.
    wrong: |
      events:
        retry: {set: {tries: "min(tries + 2, limit)"}}
        finish: {to: done, emit: notify}
    right: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {to: done, emit: notify}
        comment: {by: world}
  name-added:
    meaning: >-
      Compatible. Something is new, and old calls do not meet it. If they do, that is reported
      under another code.
    wrong: |
      possible: {gave_up: tries == limit, retried: tries > 0}
    right: |
      define: {retried: tries > 0}
  range-changed:
    meaning: >-
      Compatible. A param or an event's argument takes more values, or a field or an effect's
      argument has another range. A lost guarantee, and stored runs that fall outside the range, are
      reported under their own codes.
    wrong: |
      fields:
        tries: {type: int, min: 0, max: 6}
        note: text
    right: |
      fields:
        note: text
        tries: {max: 5, min: 0, type: int}
  claim-changed:
    meaning: Compatible. An assumption, a waiver, a scenario or an entry of `possible` is gone.
    wrong: |
      possible: {}
    right: |
      possible: {gave_up: limit == tries}
  perhaps-dead:
    meaning: >-
      A warning, which does not change the exit status: `nothing_dead` or `can_finish` is unknown in
      the new spec.
    wrong: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {to: done, emit: notify}
        guess:
          by: human
          args: {a: int, b: int, c: int}
          when: args.a * args.a * args.a + args.b * args.b * args.b + args.c * args.c * args.c == 33
    right: |
      events:
        retry: {set: {tries: tries + 1}}
        finish: {to: done, emit: notify}
        guess: {by: human, args: {a: int}, when: args.a == 33}
