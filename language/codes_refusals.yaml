title: Refusals
about: >-
  A refused event changes nothing. Generated code raises `Refused` with one of these codes, and
  they are tested in this order. In each wrong example the last step is refused.
base: |
  format: 1
  machine: job
  budgets:
    tokens: {limit: 100, unit: token, source: usage report, reconcile: receipt}
  initial: working
  statuses: {working: active, held: parked, done: terminal}
  effects:
    call: {args: {size: int}, reserve: {tokens: args.size}}
  events:
    ask: {args: {size: {type: int, min: 1}}, emit: {call: {size: args.size}}}
    answered: {by: world, settles: call, charge: {tokens: 10}}
    finish: {when: call.open == 0, to: done}
    hold: {to: held}
    resume: {by: human, to: working}

entries:
  unknown_event:
    meaning: >-
      The machine has no event of this name. A scenario that does this on purpose says so with
      `refused`; in any other the loader reports the name.
    wrong: |
      scenarios:
        example:
          steps:
            - {send: complete, refused: unknown_event}
    right: |
      scenarios:
        example:
          steps:
            - finish
  not_allowed:
    meaning: >-
      The caller's role is not the event's `by`. The loop cannot send what only the world or a
      person may.
    wrong: |
      scenarios:
        example:
          steps:
            - hold
            - {send: resume, by: loop}
    right: |
      scenarios:
        example:
          steps:
            - hold
            - {send: resume, by: human}
  bad_argument:
    meaning: >-
      An argument is missing, is not expected, has the wrong type or is out of range.
    wrong: |
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 0}}
    right: |
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 1}}
  terminal:
    meaning: >-
      The run has ended, and the event does not start from its status.
    wrong: |
      scenarios:
        example:
          steps:
            - finish
            - hold
    right: |
      scenarios:
        example:
          steps:
            - hold
            - resume
            - finish
  not_due:
    meaning: >-
      None of the timer event's alarms is armed, or another timer is due earlier. Only scenarios
      and traces have a clock, so generated code never gives this code.
    wrong: |
      events:
        remind: {by: timer, to: held}
        expire: {by: timer, from: any, to: done}
      effects:
      alarms:
        reminder: {when: status == working, after: 1h, fire: remind}
        expiry: {after: 1d, fire: expire}
      scenarios:
        example:
          steps:
            - expire
    right: |
      events:
        remind: {by: timer, to: held}
        expire: {by: timer, from: any, to: done}
      effects:
      alarms:
        reminder: {when: status == working, after: 1h, fire: remind}
        expiry: {after: 1d, fire: expire}
      scenarios:
        example:
          steps:
            - remind
            - expire
  wrong_status:
    meaning: >-
      No case of the event starts from the run's status.
    wrong: |
      scenarios:
        example:
          steps:
            - hold
            - finish
    right: |
      scenarios:
        example:
          steps:
            - hold
            - resume
            - finish
  unknown_ticket:
    meaning: >-
      The ticket is not an open effect that this event settles. Usually the result has come
      twice, or after its time-out.
    wrong: |
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 5}}
            - answered
            - {send: answered, ticket: [1, 0]}
    right: |
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 5}}
            - {send: answered, ticket: [1, 0]}
  guard:
    meaning: >-
      The event starts from this status, but the `when` of each such case is false.
    wrong: |
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 5}}
            - finish
    right: |
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 5}}
            - answered
            - finish
  exhausted:
    meaning: >-
      The event would spend or reserve while some budget is exhausted: a request was denied
      since the last human event, or more than the limit is used. A budget with
      `on_shortfall: refuse` blocks only requests on itself, and only those of loop events.
    wrong: |
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 101}} # accepted, but denied
            - {send: ask, args: {size: 5}}
    right: |
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 101}}
            - resume
            - {send: ask, args: {size: 5}}
  insufficient:
    meaning: >-
      The request exceeds `limit - used` of a budget with `on_shortfall: refuse`. A smaller
      request may still fit.
    wrong: |
      budgets:
        tokens: {limit: 100, unit: token, source: usage, reconcile: receipt, on_shortfall: refuse}
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 101}}
    right: |
      budgets:
        tokens: {limit: 100, unit: token, source: usage, reconcile: receipt, on_shortfall: refuse}
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 100}}
  busy:
    meaning: >-
      The amount fits the budget, but not beside what open effects hold. It may fit once they
      are settled.
    wrong: |
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 60}}
            - {send: ask, args: {size: 60}}
    right: |
      scenarios:
        example:
          steps:
            - {send: ask, args: {size: 60}}
            - answered
            - {send: ask, args: {size: 60}}
