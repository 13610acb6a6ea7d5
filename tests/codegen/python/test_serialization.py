"""`from_dict`: damaged states, and states stored under an earlier revision."""

import copy
from pathlib import Path

import pytest
from support.target_specs import NEW, OLD, changed, paths

from statebound.language import load, loads


@pytest.fixture(scope="module")
def m(build_module):
    return build_module(load(Path(__file__).parents[3] / "spec" / "agent_loop.yaml"))


@pytest.fixture(scope="module")
def stored(m):
    return m.to_dict(m.think(m.late_receipt(m.new("a:b"), receipt=1), tokens=5, cost=1))


@pytest.fixture(scope="module")
def old_stored(build_module):
    old = build_module(loads(OLD))
    return old.to_dict(old.go(old.new("r")))


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["format"], 2, "newer format"),
        (["format"], True, "format must be an int"),
        (["machine"], "card", "machine 'card'"),
        (["more"], 1, "'more' is not expected"),
        (["status"], "paused", "status must be one of .* not 'paused'"),
        (["fields", "stalled"], ..., "stalled is missing"),
        (["fields", "stalled"], -1, "fields.stalled must be at least 0"),
        (["fields", "receipts"], [{1}], "fields.receipts must be JSON"),
        (["fields", "verified"], True, "invariant success_outranks_budgets"),
        (["params", "max_steps"], 0, "params.max_steps must be at least 1"),
        (["budgets", "tokens", "held"], 4, "tokens.held is not what the open effects hold"),
        (["open"], [], "held is not what"),
        (["open", 0, "id"], "a:b:3:0", "not an id that this run has given"),
        (["open", 0, "id"], "a:b:02:0", "not an id that this run has given"),
        (["open", 0, "id"], "a:b:2:\u0660", "not an id that this run has given"),
        (["open", 0, "id"], "c:1:0", "not an id that this run has given"),
        (["open", 0, "holds", "steps"], 0, "'steps' is not expected"),
        (["effects", 0, "id"], "a:b:1:0", "not an id from the last step"),
        (["effects", 0, "args", "tokens"], 0, "ask_model.args.tokens must be at least 1"),
    ],
)
def test_damage_is_named(m, stored, path, value, cause):
    with pytest.raises(ValueError, match=cause):
        m.from_dict(changed(stored, path, value))


def test_a_ticket_cannot_be_open_twice(m, stored):
    with pytest.raises(ValueError, match="twice"):
        m.from_dict(stored | {"open": stored["open"] * 2})


@pytest.mark.parametrize("digest", [None, "earlier"])
def test_any_damage_gives_a_value_error_or_a_state_that_holds_what_was_stored(m, stored, digest):
    for path in paths(stored):
        for junk in (..., None, True, -1, 1.5, "x", [[]], {"a": {}}, {1: 2}, {2}):
            damaged = changed(stored | {"spec": digest or m.DIGEST}, path, junk)
            try:
                state = m.from_dict(damaged)
            except ValueError:
                continue
            if junk is not ... or not digest:
                assert m.to_dict(state) == damaged | {"spec": m.DIGEST}
    for junk in (None, [], "x", 1):
        with pytest.raises(ValueError, match="must be a mapping"):
            m.from_dict(junk)


def test_renames_drops_and_additions(build_module, old_stored):
    new = build_module(loads(NEW))
    before = copy.deepcopy(old_stored)
    state = new.from_dict(old_stored)
    ask = {"id": "r:1:0", "name": "ask", "args": {"mode": "careful", "level": 2}}
    unused = {"used": 0, "held": 0, "overrun": 0, "denied": False}
    fields = {"rounds": 1, "diary": [0], "mode": "careful", "other": "slow", "word": "slow"}
    assert new.to_dict(state) == before | {
        "spec": new.DIGEST,
        "status": "paused",
        "reason": "plenty",
        "params": {"attempts": 3, "fresh": True},
        "fields": fields | {"extra": [1], "more": []},
        "budgets": {"fuel": unused | {"held": 4}, "lanes": unused},
        "open": [ask | {"holds": {"fuel": 4, "lanes": 0}}],
        "effects": [ask],
    }
    assert old_stored == before
    assert new.from_dict(new.to_dict(state)) == state
    assert new.effect_from_dict(old_stored["effects"][0], old_stored["spec"]) == state.effects[0]
    assert new.back(state, ticket="r:1:0").fuel.used == 4


@pytest.mark.parametrize(
    ("original", "instead", "cause"),
    [
        ("fields: junk, ", "", "fields: 'junk' is gone"),
        (", budgets: seats", "", "budgets: 'seats' is gone"),
        ("{type: bool, default: true}", "bool", "fresh is new and has no default"),
        ("    statuses: {held: paused}\n", "", "not 'held'"),
        ("    stop: {enough: plenty}\n", "", "not 'enough'"),
        ("    effects: {call: ask}\n", "", "not 'call'"),
        ("    values: {slow: careful}\n", "", "not 'slow'"),
        ("{tries: attempts}", "{tries: attempts, spare: attempts}", "both become attempts"),
        ("word: text", "word: int", "fields.word must be an int"),
        ("rounds: int", "rounds: {type: int, max: 0}", "fields.rounds must be at most 0"),
        ("reserve: {fuel: 4, lanes: 1}", "reserve: {lanes: 1}", "'fuel' is not expected"),
    ],
)
def test_anything_else_is_refused_with_its_cause(
    build_module, old_stored, original, instead, cause
):
    assert original in NEW
    stored = changed(old_stored, ["params", "spare"], 1) if "spare" in instead else old_stored
    with pytest.raises(ValueError, match=f"cannot upgrade from revision .*{cause}"):
        build_module(loads(NEW.replace(original, instead))).from_dict(stored)
