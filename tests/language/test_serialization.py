"""The reference for validating and migrating a stored state."""

import copy

import pytest
from support.target_specs import NEW, OLD, changed, spec

from statebound.language import loads
from statebound.language.interpreter import apply_event, create_run
from statebound.language.migration import get_new_name
from statebound.language.serialization import from_dict, select_enforced_invariants, to_dict

OLD_MACHINE, NEW_MACHINE = loads(OLD), loads(NEW)
STATE = apply_event(OLD_MACHINE, create_run(OLD_MACHINE, "r", {}).state, "go", {}).state
STORED = to_dict(OLD_MACHINE, STATE, "old")


def test_a_state_survives_a_round_trip():
    assert STORED["open"] == [
        {"id": "r:1:0", "name": "call", "args": {"mode": "slow"}, "holds": {"gas": 4, "seats": 1}}
    ]
    assert to_dict(OLD_MACHINE, from_dict(OLD_MACHINE, STORED, "old"), "old") == STORED


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["format"], 2, "format must be at most 1"),
        (["machine"], "card", "machine is 'card', expected 'job'"),
        (["seq"], ..., "exactly the keys"),
        (["status"], "paused", "status must be one of"),
        (["fields", "n"], True, "n must be an int"),
        (["fields", "notes"], {}, "notes must be a list"),
        (["budgets", "gas", "used"], -1, "gas.used must be at least 0"),
        (["budgets", "gas", "held"], 3, "gas.held differs from the total"),
        (["open"], STORED["open"] * 2, "a ticket id occurs twice"),
        (["open", 0, "id"], "r:2:0", "not an id that this run has issued"),
        (["effects", 0, "id"], "r:0:0", "not an id from the last step"),
    ],
)
def test_a_damaged_state_is_rejected_with_its_cause(path, value, message):
    with pytest.raises(ValueError, match=message):
        from_dict(OLD_MACHINE, changed(STORED, path, value), "old")


def test_only_invariants_of_one_state_are_enforced():
    invariants = {"small": {"then": "n < 3"}, "monotonic": {"then": "n >= old(n)"}}
    machine = spec(fields={"n": "int"}, invariants=invariants)
    assert [each.name for each in select_enforced_invariants(machine.spec)] == ["small"]
    stored = to_dict(machine, create_run(machine, "r", {}).state, "same")
    with pytest.raises(ValueError, match="violates the invariant small"):
        from_dict(machine, changed(stored, ["fields", "n"], 3), "same")


def test_migration_renames_drops_and_adds_without_changing_its_input():
    stored = copy.deepcopy(STORED)
    migrated = to_dict(NEW_MACHINE, from_dict(NEW_MACHINE, stored, "new"), "new")
    assert stored == STORED
    assert (migrated["status"], migrated["reason"]) == ("paused", "plenty")
    assert migrated["params"] == {"attempts": 3, "fresh": True}
    enums = {"mode": "careful", "other": "slow", "word": "slow"}
    assert migrated["fields"] == {"rounds": 1, "diary": [0], "extra": [1], "more": []} | enums
    [ticket] = migrated["open"]
    assert ticket["args"] == {"mode": "careful", "level": 2}
    assert (ticket["name"], ticket["holds"]) == ("ask", {"fuel": 4, "lanes": 0})
    assert get_new_name(NEW_MACHINE.spec, "statuses", "busy") == "busy"


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ("fields: junk, ", "", "'junk' was removed"),
        ("    effects: {call: ask}\n", "", "the effect 'call' was removed"),
        ("{type: bool, default: true}", "bool", "fresh is new and has no default"),
    ],
)
def test_migration_never_discards_or_invents_data(old_text, new_text, message):
    with pytest.raises(ValueError, match=message):
        from_dict(loads(NEW.replace(old_text, new_text)), STORED, "new")
