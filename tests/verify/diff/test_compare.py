"""What `compare_specs` reports, and what it must not."""

from pathlib import Path

import pytest
from support.diff import apply_edits, find_changes, get_outcome, make_spec

from statebound.language import loads
from statebound.language.replay import replay_steps
from statebound.language.trace import Repeat, count_steps
from statebound.verify.diff.compare import compare_specs

CARD = (Path(__file__).parents[3] / "spec/card.yaml").read_text(encoding="utf-8")
END = "end: {to: done}"


RULES = make_spec("""
    fields: {n: int, m: int}
    events:
      left: {set: {n: n + 1}}
      right: {set: {m: m + 1}}
    stop:
      first: {when: n >= 2, to: done}
      second: {when: m >= 2, to: done}
""")
FIRST = "  first: {when: n >= 2, to: done}\n"
SECOND = "  second: {when: m >= 2, to: done}\n"
SWAP = (FIRST + SECOND, SECOND + FIRST)


def test_swapping_rules_that_never_hold_together_is_no_change():
    assert compare_specs(loads(RULES), loads(apply_edits(RULES, *SWAP))) == []


def test_swapping_rules_that_can_hold_together_changes_the_reason():
    text = apply_edits(RULES, "{m: m + 1}", "{m: m + 1, n: n + 1}")
    [change] = find_changes(text, *SWAP).values()
    assert (change.level, get_outcome(change)["reason"]) == ("behaviour", ("first", "second"))


@pytest.mark.parametrize(
    "edit",
    [
        ("when: recoveries < 3", "when: not recoveries >= 3"),
        ("when: review_retry >= 3", "when: review_retry == 3"),  # only so in states that occur
        ("assign: {from: todo, when: not owned", "assign: {when: status == todo and not owned"),
    ],
)
def test_rewording_a_shipped_spec_is_no_change(edit):
    assert compare_specs(loads(CARD), loads(apply_edits(CARD, *edit))) == []


def test_additions_to_a_shipped_spec_are_compatible():
    pause = "  pause: {by: human, from: todo, to: paused}\n"
    pause += "  unpause: {by: human, from: paused, to: todo, set: {pauses: pauses + 1}}\n"
    new = apply_edits(
        CARD,
        *("  blocked: parked\n", "  blocked: parked\n  paused: parked\n"),
        *("  cancel: {", pause + "  cancel: {"),
        *("  owned: bool", "  owned: bool\n  pauses: int"),
        *("review_retry >= 3", "review_retry >= reviews"),
        *(
            "params:\n  rework",
            "params:\n  reviews: {type: int, min: 1, max: 3, default: 3}\n  rework",
        ),
    )
    changes = compare_specs(loads(CARD), loads(new))
    assert [c.code for c in changes if c.code != "bound-changed"] == ["name-added"] * 5


def test_a_difference_thousands_of_steps_deep():
    text = make_spec("""
        fields: {n: int}
        events: {go: {set: {n: n + 1}}}
        stop: {cap: {when: n >= 3000, to: done}}
    """)
    [change] = find_changes(text, ">=", ">").values()
    assert (count_steps(change.example.trace.steps), change.line) == (3000, 3)
    assert get_outcome(change)["status"] == ("done", "todo")


def test_a_run_past_a_lowered_cap_never_ends():
    text = make_spec("""
        fields: {n: int}
        events: {go: {set: {n: n + 1}}}
        stop: {cap: {when: n == 900, to: done}}
    """)
    example = find_changes(text, "900", "500")["stored-run-unsafe: bounded_epochs"].example
    assert example.stored.state.values["n"] >= 500
    steps = (*example.then.steps, Repeat(1000, example.then.cycle))
    new = loads(apply_edits(text, "900", "500"))
    assert replay_steps(new, example.stored, steps).state.status == "todo"
    assert list(find_changes(text, "n == 900", "n >= 500")) == ["outcome-changed: stop rule cap"]


def test_a_stop_rule_waits_for_the_next_event_after_loading():
    text = make_spec("""
        fields: {n: int}
        events: {go: {when: n < 5, set: {n: n + 1}}}
        stop: {cap: {when: n >= 5, to: done}}
    """)
    stuck = find_changes(text, "5", "3")["stored-run-unsafe: next_action_or_alarm"].example
    assert (stuck.stored.state.status, stuck.then.steps) == ("todo", ())


def test_a_new_counter_shows_only_after_several_calls():
    text = make_spec(f"events: {{poke: {{by: world}}, {END}}}")
    guarded = "{by: world, when: n < 4, set: {n: n + 1}}"
    changes = find_changes(text, "{by: world}", guarded, more="fields: {n: int}")
    example = changes["call-refused: event poke"].example
    assert (count_steps(example.trace.steps), example.upgraded_after) == (5, None)


def test_a_new_field_that_only_new_runs_have_set():
    text = make_spec("""
        statuses: {todo: active, doing: active, done: terminal}
        events:
          start: {from: todo, to: doing}
          end: {from: doing, to: done}
    """)
    edits = ("to: doing", "to: doing, set: {ready: true}", "to: done", "to: done, when: ready")
    changes = find_changes(text, *edits, more="fields: {ready: bool}")
    assert changes["call-refused: event end"].example.upgraded_after == 1
    assert "stored-run-unsafe: next_action_or_alarm" in changes


TEXTS = make_spec("""
    params: {who: {type: text, default: ""}}
    fields: {note: text, notes: log, n: int}
    effects: {tell: {args: {what: data}}}
    events:
      write:
        by: world
        args: {a: {type: text, default: ""}, b: {type: text, default: ""}}
        set: {note: args.a}
        append: {notes: args.a}
      clear: {by: world, set: {note: ""}}
      end: {to: done, emit: {tell: {what: "{who} saw {n}"}}}
""")


@pytest.mark.parametrize(
    ("before", "after", "event", "part"),
    [
        ("{note: args.a}", "{note: args.b}", "write", "note"),
        ("{notes: args.a}", "{notes: args.b}", "write", "last of notes"),
        (', set: {note: ""}', "", "clear", "note"),
        ("{who} saw", "{note} saw", "end", "(effects)"),
        ("saw {n}", "saw {n + 1}", "end", "(effects)"),
        ('"{who} saw {n}"', "[1]", "end", "(effects)"),
    ],
)
def test_text_and_data_are_compared(before, after, event, part):
    changes = find_changes(TEXTS, before, after)
    assert list(changes) == [f"outcome-changed: event {event}"]
    assert part in get_outcome(changes[f"outcome-changed: event {event}"])


def test_clearing_a_text_that_is_always_clear_is_no_change():
    assert find_changes(apply_edits(TEXTS, "{note: args.a}", "{}"), ', set: {note: ""}', "") == {}


def test_a_hole_that_is_only_sometimes_the_literal():
    text = make_spec("""
        fields: {mode: [a, b], note: text}
        events:
          pick: {by: world, args: {mode: [a, b]}, set: {mode: args.mode}}
          end: {to: done, set: {note: "{mode}"}}
    """)
    [change] = find_changes(text, '"{mode}"', "a").values()
    assert get_outcome(change)["note"] == ("b", "a")


def test_one_and_true_are_different_data():
    text = make_spec("fields: {d: data}\nevents: {end: {to: done, set: {d: [1]}}}")
    assert list(find_changes(text, "[1]", "[true]")) == ["outcome-changed: event end"]


CALLS = make_spec("""
    params: {speed: {type: [slow, fast], default: slow}}
    fields: {n: {type: int, evidence: true}, mode: [slow, fast]}
    budgets: {gas: {limit: 4, unit: l, source: pump, reconcile: receipt}}
    effects: {call: {args: {size: int}, reserve: {gas: args.size}}}
    events:
      ask:
        when: n < 2 and call.open == 0
        args: {size: {type: int, min: 1, max: 2}, how: {type: [slow, fast], default: slow}}
        set: {n: n + 1, mode: args.how}
        emit: {call: {size: args.size}}
      answer: {settles: call}
      end: {when: call.open == 0, to: done}
    alarms: {late: {when: call.open > 0, fire: answer}}
    invariants:
      few: n <= 2
      paid: gas.used <= gas.limit
      asks: {when: emitted(call), then: event == ask and status.active}
      known: {when: mode != slow, then: n > 0}
""")


def test_declared_renames_change_only_the_names():
    names = {
        "params": ("speed", "pace"),
        "fields": ("mode", "gear"),
        "budgets": ("gas", "fuel"),
        "effects": ("call", "request"),
        "statuses": ("todo", "busy"),
        "events": ("end", "finish"),
        "values": ("slow", "careful"),
    }
    declared = ", ".join(f"{section}: {{{a}: {b}}}" for section, (a, b) in names.items())
    edits = [name for pair in names.values() for name in pair]
    changes = find_changes(CALLS, *edits, more=f"upgrade: {{renamed: {{{declared}}}}}")
    assert {change.code for change in changes.values()} == {"name-renamed"}
    assert "unknown_event" in get_outcome(changes["name-renamed: event end"])["(call)"][1]


@pytest.mark.parametrize(
    ("edits", "subject"),
    [
        (("mode", "gear"), "field mode"),
        (("todo", "busy"), "status todo"),
        (("end:", "finish:"), "reason end"),
        (("call", "request"), "effect call"),
        (
            (
                "{size: int}",
                "{size: int, at: int}",
                "{size: args.size}",
                "{size: args.size, at: 1}",
            ),
            "argument at of effect call",
        ),
        (("speed: {type: [slow, fast]", "speed: {type: [slow]"), "param speed"),
        (("params: {", "params: {owner: text, "), "param owner"),
    ],
)
def test_stored_runs_that_do_not_load(edits, subject):
    assert f"stored-run-refused: {subject}" in find_changes(CALLS, *edits, effort=0.2)


def test_a_declared_drop_loads():
    changes = find_changes(
        CALLS, "params: {speed", "# {speed", more="upgrade: {dropped: {params: speed}}"
    )
    assert list(changes) == ["name-removed: param speed"]


def test_a_narrower_argument_comes_with_the_call_that_fails():
    changes = find_changes(CALLS, "min: 1, max: 2", "min: 1, max: 1")
    [send] = changes["input-narrowed: argument size of event ask"].example.trace.steps
    assert send.args == {"size": 2}


def test_a_new_budget_is_followed_through_tickets():
    budget = "budgets: {calls: {limit: %d, unit: call, source: count, reconcile: receipt}, "
    reserve = ("reserve: {", "reserve: {calls: 1, ")
    assert list(find_changes(CALLS, "budgets: {", budget % 2, *reserve)) == [
        "name-added: budget calls"
    ]
    assert "outcome-changed: event ask" in find_changes(
        CALLS, "budgets: {", budget % 1, *reserve, effort=0.3
    )


def test_a_lowered_limit_is_unsafe_for_runs_that_have_used_more():
    rule = "stop: {dry: {when: gas.exhausted, to: done}}\n"
    text = apply_edits(CALLS, "limit: 4", "limit: 3", "  paid: gas.used <= gas.limit\n", "") + rule
    assert "stored-run-unsafe: budgets_hold" in find_changes(text, "limit: 3", "limit: 2")


@pytest.mark.parametrize(
    ("edits", "lost"),
    [
        (("few: n <= 2", "few: n <= 3"), ["invariant few"]),
        (("  few: n <= 2\n", ""), ["invariant few"]),  # true of the machine, but no longer said
        (("few: n <= 2", "small: n < 3"), []),
        (("  few: n <= 2\n", "", "type: int, evid", "type: int, max: 2, evid"), []),
        (("few: n <= 2", "few: n <= 2 or old(n) > 9"), ["invariant few"]),
        ((" and status.active", ""), ["invariant asks"]),
        (("limit: 4", "limit: 5"), []),
        ((", evidence: true", ""), ["field n"]),
        ((", evidence: true", "", "  few:", "  grows: n >= old(n)\n  few:"), []),
    ],
)
def test_old_invariants_must_follow_as_formulas(edits, lost):
    changes = find_changes(CALLS, *edits).values()
    assert [change.subject for change in changes if change.code == "invariant-lost"] == lost


@pytest.mark.parametrize(("guard", "added"), [("n < 3", True), ("n <= 1", False), ("n < 1", False)])
def test_an_assumption_may_not_reach_further(guard, added):
    text = make_spec(f"""
        fields: {{n: int}}
        events:
          snooze: {{cases: [{{when: n < 2, renews_epoch: asked for}}, {{to: done}}]}}
          count: {{by: world, set: {{n: n + 1}}}}
          {END}
    """)
    changes = find_changes(text, "n < 2", guard)
    assert ("assumption-added: renews_epoch at snooze" in changes) == added


def test_a_new_alarm_matters_only_if_it_fires_in_an_old_state():
    text = make_spec(f"fields: {{n: int}}\nevents: {{{END}}}")
    alarm = "alarms: {late: {when: n == %d, fire: end}}"
    assert list(find_changes(text, more=alarm % 0)) == ["alarm-changed: alarm late"]
    event = ("events: {", "events: {mark: {by: human, set: {n: 1}}, ")
    assert {c.level for c in find_changes(text, *event, more=alarm % 1).values()} == {"compatible"}


def test_what_cannot_be_decided_is_never_a_pass():
    text = make_spec(f"""
        events:
          guess: {{by: world, args: {{a: int, b: int, c: int}}, when: true}}
          {END}
    """)
    cubes = " + ".join(f"args.{x} * args.{x} * args.{x}" for x in "abc")
    changes = find_changes(text, "when: true", f"when: {cubes} != 33", effort=0.1)
    assert list(changes) == ["undecided: call-refused event guess"]
