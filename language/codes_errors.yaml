title: Errors
about: >-
  A spec with an error is not checked, and the command exits with status 2.
base: |
  format: 1
  machine: job
  fields: {tries: int, ready: bool}
  initial: working
  statuses: {working: active, held: parked, done: terminal}
  events:
    finish: {to: done}

entries:
  no-spec:
    meaning: >-
      The path holds no spec: the file is empty or is some other YAML, or the directory has no
      `*.yaml` or `*.yml` file. That is never a pass, so a wrong path cannot turn a CI gate
      green.
    whole: true
    wrong: |
      services:
        web: {image: web}
    right: |
      format: 1
      machine: job
      initial: working
      statuses: {working: active, done: terminal}
      events:
        finish: {to: done}
  unreadable:
    meaning: >-
      The file cannot be opened, is not UTF-8, or holds a control character that YAML does not
      allow. In the example, `␛` stands for the escape character, pasted from a terminal.
    wrong: |
      doc: ␛[1mA job.
    right: |
      doc: A job.
  too-large:
    meaning: >-
      The spec is past one of the limits in the language reference, on its size, its nesting,
      its numbers, or what it grows to once aliases and defines are written out. Loading stops
      there.
    wrong: |
      scenarios:
        long: {steps: [{repeat: 10_000_000, steps: [finish]}]}
    right: |
      scenarios:
        long: {steps: [{repeat: 1, steps: [finish]}]}
  yaml-syntax:
    meaning: >-
      The file is not valid YAML. The usual causes are a tab used to indent, a bare `*`, and a
      value with `[`, `{` or `: ` in it that needs quotes.
    wrong: |
      events:
        finish: {from: *, to: done}
    right: |
      events:
        finish: {from: any, to: done}
  yaml-tag:
    meaning: >-
      YAML takes a value that starts with `!` for a tag. Specs have no tags, and negation is
      written `not`.
    wrong: |
      events:
        finish:
          when: !ready
    right: |
      events:
        finish:
          when: not ready
  split-at-comma:
    meaning: >-
      Inside `{...}` or `[...]`, YAML ends a value at the first comma, even between parentheses.
      Quote the value, or give it a line of its own.
    wrong: |
      events:
        retry: {set: {tries: min(tries + 1, 3)}}
    right: |
      events:
        retry: {set: {tries: "min(tries + 1, 3)"}}
  duplicate-key:
    meaning: >-
      A mapping has the same key twice. Most YAML readers would keep the last in silence. An
      event with several outcomes lists them under `cases`.
    wrong: |
      events:
        finish: {when: ready, to: done}
        finish: {to: held}
    right: |
      events:
        finish:
          cases:
            - {when: ready, to: done}
            - {to: held}
  unknown-key:
    meaning: >-
      The key means nothing here. It is misspelt, indented wrongly, or belongs to another kind
      of item.
    wrong: |
      events:
        finish: {guard: ready, to: done}
    right: |
      events:
        finish: {when: ready, to: done}
  missing-key:
    meaning: >-
      Something required is left out: a key, an argument of an emitted effect, or a param that a
      scenario must give.
    wrong: |
      stop:
        give_up: {when: tries >= 3}
    right: |
      stop:
        give_up: {when: tries >= 3, to: held}
  conflicting-keys:
    meaning: >-
      The key cannot be used with another that is given: `to` beside `cases`, say, or `min` on
      something that is not an int.
    wrong: |
      events:
        finish:
          to: done
          cases: [{when: ready}, {when: tries > 3}]
    right: |
      events:
        finish:
          cases: [{when: ready, to: done}, {when: tries > 3, to: done}]
  bad-value:
    meaning: >-
      The value has the wrong shape or lies outside its own range: a list where a mapping
      belongs, a default below `min`, a duration with two units.
    wrong: |
      alarms:
        slow: {when: status == working, after: 1h30m}
    right: |
      alarms:
        slow: {when: status == working, after: 90m}
  bad-format:
    meaning: >-
      `format` names a version of the language that this release cannot read.
    wrong: |
      format: 2
    right: |
      format: 1
  bad-name:
    meaning: >-
      The name is not an identifier, or it is a word that already has a meaning in its place,
      such as a field called `status` or a status called `any`.
    wrong: |
      fields: {max-tries: int}
    right: |
      fields: {max_tries: int}
  duplicate-name:
    meaning: >-
      Two items have one name. Params, fields, defines, budgets and effects share a namespace,
      and so do events and stop rules.
    wrong: |
      stop:
        finish: {when: ready, to: done}
    right: |
      stop:
        finished: {when: ready, to: done}
  unknown-name:
    meaning: >-
      Nothing of the kind that belongs here has this name. The message gives the nearest one.
    wrong: |
      events:
        finish: {to: doen}
    right: |
      events:
        finish: {to: done}
  expression-syntax:
    meaning: >-
      The expression cannot be read. Expressions are written as in Python: `and`, `or`, `not`,
      `==`, and `//` to divide. All numbers are whole.
    wrong: |
      invariants:
        few_tries: ready || tries / 2 < 5
    right: |
      invariants:
        few_tries: ready or tries // 2 < 5
  type-mismatch:
    meaning: >-
      A value has the wrong type for its place. An int is not a bool, text and data cannot be
      tested, and an enumeration only fits one that has all its values.
    wrong: |
      events:
        finish: {when: tries, to: done}
    right: |
      events:
        finish: {when: tries > 0, to: done}
  not-constant:
    meaning: >-
      This must be known when the spec is loaded: the right side of `//` or `%`, the base and
      cap of `backoff`, or the inside of a list or mapping written to `data`. A define that
      holds a number will do; a param or field will not.
    wrong: |
      define:
        half: 10 // tries
    right: |
      define:
        half: tries // 2
  out-of-scope:
    meaning: >-
      The name exists, but not here. `args` belongs to an event or to an effect's amounts.
      `ticket` belongs to an event that settles. `old`, `event`, `by` and `emitted` belong to
      invariants. A budget's limit reads only params and fields, and `initial` only params.
    wrong: |
      events:
        finish: {when: old(tries) < 3, to: done}
    right: |
      events:
        finish: {when: tries < 3, to: done}
  circular-define:
    meaning: >-
      A define or a budget's limit needs its own value, directly or through others.
    wrong: |
      define:
        spent: 3 - spare
        spare: 3 - spent
    right: |
      define:
        spent: tries
        spare: 3 - spent
  budget-misuse:
    meaning: >-
      The budget is used in a way that its `reconcile` does not allow, or by something that must
      never be denied. Only a loop or timer event that neither settles nor charges may spend or
      reserve; a world or human event may if the budget has `on_shortfall: refuse`. A budget that
      is delegated to a child needs a matching declaration there.
    wrong: |
      budgets:
        calls: {limit: 5, unit: call, source: counted here, reconcile: exact}
      events:
        call: {charge: {calls: 1}}
    right: |
      budgets:
        calls: {limit: 5, unit: call, source: counted here, reconcile: exact}
      events:
        call: {spend: {calls: 1}}
  never-settled:
    meaning: >-
      The effect reserves part of a budget, but no event `settles` it, so the hold could never
      end.
    wrong: |
      budgets:
        calls: {limit: 5, unit: call, source: counted here, reconcile: release}
      effects:
        call: {reserve: {calls: 1}}
      events:
        ask: {emit: call}
        answered: {by: world}
    right: |
      budgets:
        calls: {limit: 5, unit: call, source: counted here, reconcile: release}
      effects:
        call: {reserve: {calls: 1}}
      events:
        ask: {emit: call}
        answered: {by: world, settles: call}
  wrong-status-kind:
    meaning: >-
      The status is of a kind that cannot stand here. A stop rule never starts from a terminal
      status and never leads to an active one. A terminal status never `waits`, and only
      an active one is `endless`.
    wrong: |
      stop:
        give_up: {when: tries >= 3, to: working}
    right: |
      stop:
        give_up: {when: tries >= 3, to: held}
  wrong-event:
    meaning: >-
      The runtime could not send this event by itself. An alarm fires a loop or timer event that
      needs no argument, and each timer event needs such an alarm. A clock is a world event with
      one int argument. A withdrawal fires an event that settles its effect. Exactly one event
      settles an effect that has a `child`, and it is `by: child`.
    wrong: |
      events:
        time_out: {by: human, to: held}
      alarms:
        slow: {when: status == working, after: 5m, fire: time_out}
    right: |
      events:
        time_out: {by: loop, to: held}
      alarms:
        slow: {when: status == working, after: 5m, fire: time_out}
  bad-child:
    meaning: >-
      The spec that `child` names is missing, has an error, or does not fit the parent. The
      effect's arguments are the child's params. An argument of the result event admits every
      value of the child's field or define. A child has a terminal status, no `endless` status and
      no parked status that `waits`. In the examples, this file is `job.yaml`.
    wrong: |
      effects:
        split: {child: {spec: jbo.yaml}}
      events:
        ended: {by: child, settles: split}
    right: |
      effects:
        split: {child: {spec: job.yaml}}
      events:
        ended: {by: child, settles: split}
  bad-waiver:
    meaning: >-
      This check cannot be waived. Generated code relies on `terminal_is_final` and
      `values_in_range`, and a tree of runs relies on `budgets_hold` of a delegated budget.
    wrong: |
      waivers:
        values_in_range: The range is only a guide.
    right: |
      waivers:
        nothing_dead: The status `held` is for the next release.
