"""The active time before a step that parks a run is charged, whoever sends that step."""

import pytest
from support.runtime import generate_module
from support.trees import SPECS, generate_modules

from statebound.runtime import FakeClock, Loop

TIME_BUDGET = "time: {limit: 60000, unit: ms, source: the clock, reconcile: measured, clock: tick}"
TICK = "tick: {by: world, args: {ms: {type: int, min: 0}}, charge: {time: args.ms}%s}"
JOB = f"""
    params: {{max_pause_ms: {{type: int, default: 100000}}}}
    budgets: {{{TIME_BUDGET}}}
    effects: {{call: , report: , notify: }}
    events:
      {TICK % ", emit: report"}
      ask: {{emit: call}}
      answer: {{by: world, settles: call, to: held}}
      pause: {{by: human, when: time.used <= max_pause_ms, to: held, emit: notify}}
      resume: {{by: human, from: held, to: todo}}
      note: {{by: human, args: {{value: data}}, to: held}}
    stop: {{out_of_time: {{when: time.exhausted, to: done}}}}
"""


@pytest.fixture
def clock():
    return FakeClock()


def start_clocks(store, call=lambda effect: None):
    execute = {"call": call}
    if "m" in store.machines:
        execute |= dict.fromkeys(["report", "notify"], lambda effect: None)
    decide = dict.fromkeys(store.machines, lambda *_: None)
    Loop(store, decide=decide, may_send=[], execute=execute).run_until_idle()


@pytest.fixture
def job():
    return generate_module(JOB)


@pytest.fixture
def store(open_store, job):
    return open_store(job)


@pytest.mark.parametrize(("max_pause_ms", "expected"), [(100_000, 60_000), (1234, 1234)])
def test_a_charge_that_would_prevent_the_step_is_reduced(store, job, clock, max_pause_ms, expected):
    store.create(job, "r", max_pause_ms=max_pause_ms)
    start_clocks(store)
    clock.advance(3600)
    state = store.send("r", "pause", by="human", actor="dana", expected_seq=0)
    assert (state.status, state.time.used, store.replay("r").ok) == ("held", expected, True)


def test_a_step_that_cannot_be_stored_charges_nothing(store, job, clock):
    store.create(job, "r")
    start_clocks(store)
    clock.advance(5)
    with pytest.raises(job.Refused, match="surrogate"):
        store.send("r", "note", {"value": chr(0xD83D) + chr(0xDE00)}, by="human", actor="dana")
    assert (store.load("r").seq, store.unfinished("r")) == (0, [])


def test_a_result_that_parks_the_run_after_its_deadline_is_charged(store, job, clock):
    store.create(job, "r")
    store.send("r", "ask", by="loop")
    start_clocks(store, lambda effect: clock.advance(100) or ("answer", {}))
    assert (store.load("r").status, store.load("r").time.used) == ("held", 60_000)


def test_an_effect_of_the_charge_stays_in_the_outbox(store, job, clock):
    store.create(job, "r")
    start_clocks(store)
    clock.advance(5)
    with store.transaction() as transaction:
        state = transaction.send("r", "pause", by="human", actor="dana", use_outbox=False)
    assert [effect.name for effect in state.effects] == ["notify"]
    assert [effect.name for effect in store.unfinished("r")] == ["report"]


def test_a_cancellation_and_the_result_of_a_child_are_preceded_by_charges(open_store, clock):
    def add_clock(name):
        text = SPECS[name].replace("budgets:", f"budgets:\n  {TIME_BUDGET}")
        return text.replace("events:", f"events:\n  {TICK % ''}")

    texts = {
        "leaf": add_clock("leaf").replace("working, to: cancelled", "working, to: asking"),
        "team": add_clock("team").replace("settles: run_leaf", "settles: run_leaf\n    to: paused"),
    }
    team, leaf = map(generate_modules(**texts).get, ["team", "leaf"])
    store = open_store(team, leaf)
    for run_id in ("cancelling", "waiting"):
        store.create(team, run_id)
        store.send(run_id, "add_leaf", by="loop")
    start_clocks(store)
    clock.advance(5)
    store.send("cancelling", "close", by="world")
    [child] = store.list_children("cancelling")
    assert (child.status, child.used["time"]) == ("asking", 5000)
    store.send(store.list_children("waiting")[0].run_id, "finish", {"answer": 1}, by="loop")
    start_clocks(store)
    assert (store.load("waiting").status, store.load("waiting").time.used) == ("paused", 5000)
