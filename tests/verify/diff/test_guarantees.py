"""Lost guarantees and added assumptions."""

import pytest
from support.diff import find_changes, make_spec

RANGES = make_spec("""
    fields: {n: {type: int, min: 0, max: 3}, note: text}
    effects: {pay: {args: {cents: {type: int, min: 1, max: 9}}}}
    events:
      count: {when: n < 3, set: {n: n + 1}, emit: {pay: {cents: 5}}}
      end: {to: done}
""")


def select_breaks(changes):
    return [key for key, change in changes.items() if change.level in ("breaking", "unknown")]


@pytest.mark.parametrize(
    ("edit", "subject"),
    [
        (("min: 0, max: 3", "min: 0, max: 4"), "field n"),
        (("min: 0, max: 3", "min: -1, max: 3"), "field n"),
        (("min: 0, max: 3", "min: 0"), "field n"),
        (("{type: int, min: 0, max: 3}", "int"), "field n"),
        (("max: 9", "max: 10"), "argument cents of effect pay"),
        (("min: 1, ", ""), "argument cents of effect pay"),
        (("min: 1, max: 9", "min: 2, max: 10"), "argument cents of effect pay"),
    ],
)
def test_a_widened_range_is_a_lost_guarantee(edit, subject):
    assert select_breaks(find_changes(RANGES, *edit)) == [f"invariant-lost: range of {subject}"]


def test_a_range_is_lost_across_a_rename():
    text = make_spec("fields: {tries: {type: int, max: 3}}\nevents: {end: {to: done}}")
    upgrade = "upgrade: {renamed: {fields: {tries: attempts}}}"
    changes = find_changes(text, "tries", "attempts", "max: 3", "max: 4", more=upgrade)
    assert "invariant-lost: range of field tries" in changes


def test_a_narrowed_range_and_one_stated_as_an_invariant_lose_nothing():
    assert select_breaks(find_changes(RANGES, "min: 1, max: 9", "min: 5, max: 5")) == []
    assert select_breaks(find_changes(RANGES, ", max: 3", "", more="invariants: {a: n < 4}")) == []


def test_a_waived_invariant_implies_nothing():
    text = RANGES + "invariants: {a: n < 4}\nwaivers: {'invariant:a': known}\n"
    assert select_breaks(find_changes(text, ", max: 3", "")) == ["invariant-lost: range of field n"]


@pytest.mark.parametrize(
    ("claim", "is_lost"),
    [("note == ''", False), ("note != 'y'", True), ("note != 'x' or n > 2", True)],
)
def test_an_invariant_on_text(claim, is_lost):
    changes = find_changes(RANGES + "invariants: {a: note != 'x'}\n", "note != 'x'", claim)
    assert select_breaks(changes) == ["invariant-lost: invariant a"] * is_lost


STATUSES = make_spec("""
    statuses: {todo: active, held: parked, done: terminal}
    events: {hold: {to: held}, close: {by: human, to: done}}
""")


@pytest.mark.parametrize(
    ("edit", "subject"),
    [
        (("todo: active", "todo: {kind: active, endless: a service}"), "endless at todo"),
        (("held: parked", "held: {kind: parked, waits: for good}"), "waits at held"),
        (("format:", "waivers: {can_finish: later}\nformat:"), "waiver of can_finish"),
    ],
)
def test_an_assumption_breaks_when_added_and_not_when_removed(edit, subject):
    assert list(find_changes(STATUSES, *edit)) == [f"assumption-added: {subject}"]
    assumed = STATUSES.replace(*edit)
    assert list(find_changes(assumed, *edit[::-1])) == [f"claim-changed: {subject}"]


def test_a_spec_that_becomes_a_service_proves_less():
    changes = find_changes(STATUSES, "hold: {to", "hold: {by: human, to")
    assert "assumption-added: service" in changes


def test_a_check_that_both_specs_waive_does_not_fail():
    text = RANGES + "invariants: {a: n < 2}\nwaivers: {'invariant:a': known}\n"
    assert select_breaks(find_changes(text, "n < 2}", "n < 1}")) == []
