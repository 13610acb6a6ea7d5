"""The interface of a generated module."""

import copy
import enum
import json
import pickle
from pathlib import Path

import pytest

from statebound.language import load
from statebound.runtime.machine import list_budgets

SPEC = Path(__file__).parents[3] / "spec"


@pytest.fixture(scope="module")
def m(build_module):
    return build_module(load(SPEC / "agent_loop.yaml"))


def get_refusal(m, function, *args, **keywords):
    with pytest.raises(m.Refused) as refused:
        function(*args, **keywords)
    return refused.value.code, str(refused.value)


def test_a_call_and_its_settlement(m):
    state = m.think(m.new("run-17", max_tokens=50_000), tokens=4_000, cost=900)
    [call] = state.effects
    assert (call.id, call.name, call.tokens) == (
        "run-17:1:0",
        "ask_model",
        4_000,
    )
    assert (state.tokens.held, state.tokens.left, state.quiet) == (4_000, 46_000, False)
    assert m.effect_from_dict(m.effect_to_dict(call)) == state.open_tickets[0].effect == call
    state = m.step(state, "timed_out", {"ticket": call.id}, by="loop")
    assert (state.status, state.seq, state.tokens.used) == ("running", 2, 4_000)


def test_a_refusal_names_the_guard_or_budget(m):
    state = m.think(m.new("r", max_tokens=100), tokens=60, cost=1)
    assert get_refusal(m, m.propose_done, state) == (
        "guard",
        "propose_done needs quiet and unchecked",
    )
    code, message = get_refusal(m, m.think, state, tokens=60, cost=1)
    assert code == "busy" and "tokens" in message
    copied = pickle.loads(pickle.dumps(m.Refused("guard", "why")))
    assert (copied.code, str(copied)) == ("guard", "why")


def test_step_acts_as_the_loop_unless_told(m):
    state = m.new("r")
    assert m.step(state, "propose_done").status == "verifying"
    for event in ("cancel", "revoke"):
        assert get_refusal(m, m.step, state, event)[0] == "not_allowed"
        assert get_refusal(m, m.step, state, event, by=None)[0] == "not_allowed"


@pytest.mark.parametrize(
    "junk", [[], [1], {1: 2}, {None}, 0, 10**5000, b"x", "x", object()], ids=type
)
def test_junk_is_refused(m, junk):
    state = m.new("r")
    assert get_refusal(m, m.step, state, junk)[0] == "unknown_event"
    assert get_refusal(m, m.step, state, "propose_done", {}, junk)[0] == "not_allowed"
    assert get_refusal(m, m.step, state, "propose_done", junk)[0] == "bad_argument"
    assert get_refusal(m, m.new_by_name, "r", junk)[0] == "bad_argument"


@pytest.mark.parametrize("params", [{"max_steps": 0}, {"max_steps": True}, {"task": 1}, {"x": 1}])
def test_bad_params_are_refused_as_a_value_error(m, params):
    with pytest.raises(ValueError, match=next(iter(params))) as refused:
        m.new("r", **params)
    assert refused.value.code == "bad_argument"


def test_only_json_is_data(m):
    cycle, deep = [], None
    cycle += [cycle, cycle]
    for _ in range(100):
        deep = [deep]
    state = m.late_receipt(m.new("r"), receipt=deep)
    assert m.from_dict(m.to_dict(state)) == copy.deepcopy(state) == state
    for bad in (cycle, [deep], (1,), {1: 2}, float("inf"), {"a": b""}):
        assert get_refusal(m, m.late_receipt, state, receipt=bad)[0] == "bad_argument"


def test_members_of_enums_are_stored_as_plain_values(m):
    word = enum.Enum("Word", {"A": "policy_conflict"}, type=str).A
    number = enum.IntEnum("Number", {"B": 2}).B
    state = m.new("r", max_steps=number, task=word)
    state = m.report_obstacle(state, obstacle=word, evidence={word: number}, options=None)
    assert repr(m.to_dict(state)) == repr(json.loads(json.dumps(m.to_dict(state))))


def test_a_frozendict_is_data(m):
    state = m.new("r", constraints=frozendict(a=[frozendict(b=2)]))
    assert state == m.new("r", constraints={"a": [{"b": 2}]})


def test_data_is_immutable_and_reads_as_plain_json(m):
    given = {"a": [1, {"b": 2}]}
    state = m.start_write(m.new("r", constraints=given), call=given)
    state = m.late_receipt(state, receipt=state.constraints)
    given["a"].clear()
    m.to_dict(state)["params"]["constraints"]["a"].clear()
    m.to_dict(state)["open"][0]["holds"].clear()
    for kept in (state, pickle.loads(pickle.dumps(state)), copy.deepcopy(state)):
        assert kept == state and hash(kept) == hash(state)
        for data in (kept.constraints, kept.receipts[0], kept.open_tickets[0].effect.call):
            assert data == json.loads(json.dumps(data)) == {"a": [1, {"b": 2}]}
            for change in (data.clear, data["a"].pop, data["a"][1].popitem, data["a"].sort):
                with pytest.raises(TypeError, match="immutable"):
                    change()
        with pytest.raises(TypeError):
            kept.open_tickets[0].holds["capacity"] = 0
    with pytest.raises(AttributeError):
        state.progress = 1
    assert m.artifact_saved(state, artifact=state.receipts).artifacts == [list(state.receipts)]


def test_a_state_reads_as_a_record_and_is_immutable(m):
    state = m.think(m.new("r", max_steps=7), tokens=2, cost=1)
    attributes = state._asdict()
    assert list(attributes)[:3] == ["run_id", "seq", "status"] and attributes["max_steps"] == 7
    assert [*state] == [state[index] for index in range(len(state))] == [*attributes.values()]
    assert repr(state).startswith("State(run_id='r', seq=1, status='running', ")
    for name in (*attributes, "quiet", "no_such_name"):
        with pytest.raises(AttributeError):
            setattr(state, name, 1)
        with pytest.raises(AttributeError):
            delattr(state, name)
    changed = state._replace(max_steps=8, effects=())
    assert (changed.max_steps, changed.effects, changed.seq) == (8, (), 1)
    assert changed != state and state._asdict() == attributes


def test_a_log_reads_as_a_list_and_can_branch(m):
    states = [m.new("r")]
    for n in range(600):
        states.append(m.late_receipt(states[-1], receipt=n))
    for n in (0, 255, 256, 511, 599):
        assert m.late_receipt(states[n], receipt="x").receipts == [*range(n), "x"]
    log, plain = states[-1].receipts, list(range(600))
    assert log == plain and log != states[-2].receipts and len(log) == 600
    assert (log[0], log[256], log[-1], log[250:520:7]) == (0, 256, 599, plain[250:520:7])
    with pytest.raises(IndexError):
        log[600]
    assert m.from_dict(m.to_dict(states[-1])) == states[-1]

    news = m.to_dict(states[-1], since={"receipts": 200})
    assert news["fields"]["receipts"] == plain[200:]
    assert m.from_dict(news, earlier=states[200]) == states[-1]


def test_the_tables_are_plain_data(m):
    tables = [m.STATUSES, m.TRANSITIONS, m.STOP_RULES, m.PARAMS, m.FIELDS, m.EVENTS, m.EFFECTS]
    assert json.loads(json.dumps(tables)) == tables
    think = {
        "event": "think",
        "by": "loop",
        "from": ["running"],
        "when": "not stopping",
        "to": None,
    }
    assert m.TRANSITIONS[0] == think
    assert m.STOP_RULES[0]["from"] == ["running", "verifying", "needs_human"]
    assert m.EVENTS["start_read"]["args"]["slots"] == {"type": "int", "min": 1, "default": 1}
    assert (m.BUDGETS["time"]["clock"], m.BUDGETS["time"]["clock_arg"]) == ("tick", "elapsed_ms")
    assert m.EFFECTS["write"]["withdrawn_by"] == "call_withdrawn"
    assert m.ALARMS["write_deadline"]["fire"] == "write_lost"
    assert m.LOGS == ["artifacts", "receipts", "human_decisions"]


def test_the_runtime_finds_budgets_that_refuse_a_shortfall(build_module):
    module = build_module(load(SPEC / "agent_budget.yaml"))
    state = module.new("r")
    assert list_budgets(state) == [getattr(state, name) for name in module.BUDGETS] != []
