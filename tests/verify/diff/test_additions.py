"""`diff` on timers, ticket arguments, texts, quotas, groups and computed initial values."""

import pytest
from support.diff import apply_edits, find_changes, get_outcome, make_spec

REVIEW = """
    statuses: {{todo: {todo}, held: {held}, done: terminal}}
    effects: {{review: {{}}}}
    fields: {{tries: int}}
    events:
      fail: {{when: review.open == 0, set: {{tries: tries + 1}}}}
      request: {{when: review.open == 0, to: held, emit: review}}
      reviewed: {{by: world, settles: review}}
      close: {{by: human, when: review.open == 0, to: done}}
    stop: {{escalate: {{when: tries >= 2, to: held{rule}}}}}
"""
BILLING = """
budgets: {credits: {limit: 100, unit: credit, source: billing, reconcile: receipt}}
invariants: {billed: {when: event == reviewed, then: credits.used == old(credits.used) + 5}}
"""


@pytest.mark.parametrize(
    ("key", "emitting", "silent"),
    [
        ("rule", ", emit: review", ""),
        ("held", "{kind: parked, entry: {emit: review}}", "parked"),
        ("todo", "{kind: active, exit: {emit: review}}", "active"),
        ("todo", "{kind: active, entry: {emit: review}}", "active"),
    ],
)
def test_a_stored_ticket_that_no_case_opened_holds_nothing(key, emitting, silent):
    parts = {"todo": "active", "held": "parked", "rule": ""}
    new = make_spec(REVIEW.format(**parts | {key: silent}))
    old = make_spec(REVIEW.format(**parts | {key: emitting}))
    old = apply_edits(old, "  request: {when: review.open == 0, to: held, emit: review}\n", "")
    new = apply_edits(new, "{review: {}}", "{review: {reserve: {credits: 5}}}") + BILLING
    change = find_changes(old, old, new, effort=0.5)["stored-run-unsafe: invariant:billed"]
    assert [ticket.holds for ticket in change.example.stored.state.open] == [{"credits": 0}]


LEASE = make_spec("""
    fields: {ticks: int}
    events:
      tick: {by: timer, when: ticks < 9, set: {ticks: ticks + 1}}
      expire: {by: timer, to: done}
    alarms:
      heartbeat: {when: ticks < 9, after: 100, fire: tick}
      deadline: {after: 250, fire: expire}
    invariants: {ticked: {when: status == done, then: ticks >= 1}}
""")


def test_a_running_timer_keeps_its_start():
    text = make_spec("""
        fields: {armed: bool, warned: bool}
        events:
          arm: {by: world, when: not armed, set: {armed: true}}
          warn: {by: timer, when: not warned, set: {warned: true}}
          expire: {by: timer, to: done}
          end: {to: done, when: not armed}
        alarms:
          warning: {when: armed and not warned, after: 10, fire: warn}
          deadline: {when: true, after: 20, fire: expire}
    """)
    claim = "invariants: {warns: {when: event == expire, then: warned}}"
    changes = find_changes(text, "when: true", "when: armed", more=claim)
    assert changes.keys() == {
        "stored-run-unsafe: invariant:warns",
        "alarm-changed: alarm deadline",
        "name-added: invariant warns",
    }
    clock = changes["stored-run-unsafe: invariant:warns"].example.stored.state.values
    assert clock["elapsed(deadline)"] - clock["elapsed(warning)"] >= 10


def test_a_changed_duration_breaks_an_invariant_only_for_running_timers():
    text = apply_edits(LEASE, "{when: status == done, then: ticks >= 1}", "ticks <= 2")
    changes = find_changes(text, "after: 100", "after: 200", "after: 250", "after: 500")
    assert changes.keys() == {
        "stored-run-unsafe: invariant:ticked",
        "alarm-changed: alarm heartbeat",
        "alarm-changed: alarm deadline",
    }


def test_durations_that_keep_their_order_are_safe():
    assert list(find_changes(LEASE, "250", "300")) == ["alarm-changed: alarm deadline"]
    assert "check-failed: invariant:ticked" in find_changes(LEASE, "250", "50")


def test_an_alarm_that_becomes_a_timer_may_have_run_for_any_time():
    text = apply_edits(LEASE, "by: timer, ", "", "invariants", "# invariants")
    edits = ("tick: {", "tick: {by: timer, ", "expire: {", "expire: {by: timer, ", "# inv", "inv")
    changes = find_changes(text, *edits)
    assert "stored-run-unsafe: invariant:ticked" in changes
    assert not any(change.code == "assumption-added" for change in changes.values())


REFUNDS = make_spec("""
    fields: {refunded: int, started: int}
    effects: {refund: {args: {cents: {type: int, min: 1}}}}
    events:
      start:
        args: {cents: {type: int, min: 1}}
        when: started < 3 and refunded + args.cents <= 10
        set: {started: started + 1}
        emit: {refund: {cents: args.cents}}
      finish: {settles: refund, set: {refunded: refunded + ticket.cents}}
      end: {when: refund.open == 0, to: done}
    alarms: {late: {when: refund.open > 0, fire: finish}}
""")


def test_a_new_sum_counts_the_stored_tickets():
    edit = ("refunded + args", "refunded + sum(refund.cents) + args")
    changes = find_changes(REFUNDS, *edit, more="invariants: {cap: refunded <= 10}")
    assert {"call-refused: event start", "stored-run-unsafe: invariant:cap"} <= changes.keys()


def test_a_guard_on_a_ticket_argument():
    changes = find_changes(
        REFUNDS, "{settles: refund,", "{settles: refund, when: ticket.cents < 7,"
    )
    assert changes["call-refused: event finish"].example.trace.steps[0].args["cents"] >= 7
    assert (
        find_changes(REFUNDS, "{settles: refund,", "{settles: refund, when: ticket.cents > 0,")
        == {}
    )


MIXED_TICKETS = """
    fields: {{started: int}}
    effects: {{refund: {{args: {{cents: int}}}}, notify: {{args: {{{arguments}}}}}}}
    events:
      start:
        when: started < 2
        set: {{started: started + 1}}
        emit: {{refund: {{cents: started}}, notify: }}
      finish: {{settles: [refund, notify]}}
      end: {{to: done}}
    stop: {{drained: {{when: sum(refund.cents) == 0 and started == 2, to: done}}}}
"""
NEW_COUNTER = ("{started: int}", "{started: int, n: int}", "started + 1", "started + 1, n: n + 1")


@pytest.mark.parametrize("arguments", ["", "cents: {type: text, default: none}"])
@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (("== 0", "== 1"), "outcome-changed: stop rule drained"),
        ((*NEW_COUNTER, "started == 2", "n == 2"), "outcome-changed: stop rule drained"),
        (("[refund, notify]", "refund, when: ticket.cents > 0"), "call-refused: event finish"),
    ],
    ids=["sum", "new field", "guard"],
)
def test_an_argument_that_only_one_of_the_settled_effects_has(arguments, edits, expected):
    changes = find_changes(make_spec(MIXED_TICKETS.format(arguments=arguments)), *edits)
    assert changes[expected].example


def test_a_new_ticket_argument_takes_its_default_in_stored_runs():
    edits = ("{args: {cents", "{args: {fee: {type: int, default: 1}, cents")
    edits += (
        "{refund: {cents",
        "{refund: {fee: 0, cents",
        "+ ticket.cents",
        "+ ticket.cents + ticket.fee",
    )
    example = find_changes(REFUNDS, *edits)["outcome-changed: event finish"].example
    assert example.upgraded_after == 1
    assert list(find_changes(REFUNDS, *edits, "default: 1", "default: 0")) == [
        "effect-changed: argument fee of effect refund"
    ]


def test_text_equality():
    text = make_spec("""
        fields: {owner: text}
        events:
          claim: {by: world, args: {who: text}, when: owner == '', set: {owner: args.who}}
          end: {args: {who: text}, when: args.who == owner, to: done}
    """)
    assert find_changes(text, "args.who == owner", "not owner != args.who") == {}
    changes = find_changes(text, "== owner", "== owner or args.who == 'root'")
    assert changes["call-accepted: event end"].example.trace.steps[-1].args == {"who": "root"}


QUOTA = make_spec("""
    budgets: {calls: {limit: 2, unit: call, source: count, reconcile: exact}}
    events: {call: {spend: {calls: 1}}, end: {to: done}}
    stop: {spent: {when: calls.exhausted, to: done}}
""")


def test_on_shortfall_turns_a_denial_into_a_refusal():
    changes = find_changes(QUOTA, "exact}", "exact, on_shortfall: refuse}", "stop:", "# stop:")
    assert "budget-changed: on_shortfall of budget calls" in changes
    assert "insufficient" in get_outcome(changes["call-refused: event call"])["(call)"][1]


def test_a_new_event_that_resets_a_budget_changes_the_budget():
    changes = find_changes(QUOTA, "events: {", "events: {renew: {by: human, reset: [calls]}, ")
    assert "budget-changed: reset of budget calls" in changes


def test_a_refactoring_into_a_group_changes_only_the_names():
    old = make_spec("""
        initial: reserving
        fields: {retries: {type: int, max: 2}}
        effects: {notify: {}}
        statuses: {reserving: active, paying: active, held: parked, done: terminal}
        events:
          retry: {set: {retries: retries + 1}}
          pay: {from: reserving, to: paying}
          paid: {from: paying, to: done, emit: notify}
          resume: {by: human, from: held, to: reserving, set: {retries: 0}}
        stop: {give_up: {when: retries >= 2, to: held, emit: notify}}
        invariants: {few: {when: "status in [reserving, paying]", then: retries < 2}}
    """)
    new = make_spec("""
        initial: forward
        fields: {retries: {type: int, max: 2}}
        effects: {notify: {}}
        statuses:
          forward:
            initial: reserving
            entry: {set: {retries: 0}}
            exit: {emit: notify}
            statuses: {reserving: active, paying: active}
          held: parked
          done: terminal
        events:
          retry: {set: {retries: retries + 1}}
          pay: {from: forward.reserving, to: forward.paying}
          paid: {from: forward.paying, to: done}
          resume: {by: human, from: held, to: forward}
        stop: {give_up: {when: retries >= 2, to: held}}
        invariants: {few: {when: status == forward, then: retries < 2}}
        upgrade: {renamed: {statuses: {reserving: forward.reserving, paying: forward.paying}}}
    """)
    renames = {"name-renamed: status reserving", "name-renamed: status paying"}
    assert find_changes(old, old, new).keys() == renames
    changes = find_changes(old, old, apply_edits(new, "retries: 0", "retries: 1"))
    assert changes.keys() - renames == {"outcome-changed: event resume", "outcome-changed: new run"}


def test_a_computed_initial_value_is_computed_for_stored_runs_too():
    text = make_spec("params: {size: {type: int, min: 1}}\nevents: {end: {to: done}}")
    field = "fields: {left: {type: int, initial: size}}\ninvariants: {full: left == size}"
    changes = find_changes(text, "{to: done}", "{to: done, when: left > 0}", more=field)
    assert {change.code for change in changes.values()} == {"name-added"}
    changes = find_changes(text + field, "initial: size", "initial: 'max(size, 2)'", "==", ">=")
    assert get_outcome(changes["outcome-changed: new run"])["left"] == (1, 2)


def test_a_stored_run_that_can_no_longer_finish():
    text = make_spec("""
        statuses: {todo: active, sent: {kind: active, waits: for a reply}, done: terminal}
        events:
          send: {from: todo, to: sent}
          reply: {by: world, from: sent, to: done}
    """)
    edits = ("to: sent", "to: sent, set: {asked: true}", "from: sent", "from: sent, when: asked")
    changes = find_changes(text, *edits, more="fields: {asked: bool}")
    assert changes["stored-run-unsafe: can_finish"].example.stored.state.status == "sent"
    changes = find_changes(text, *edits, more="fields: {asked: {type: bool, initial: true}}")
    assert list(changes) == ["name-added: field asked"]
