"""Importing and deleting runs."""

from datetime import UTC, datetime, timedelta

import pytest
from support.runtime import (
    agent_loop,
    card,
    execute_sql,
    generate_module,
    get_findings,
    serve_in_threads,
    wait_until,
)
from support.trees import leaf, make_tree_loop, team

from statebound.runtime import Loop, RunExists, StoreError, UnknownRun, cancelled
from statebound.runtime.storage import deletion

TABLES = ("runs", "journal", "evidence", "logs", "texts", "effects", "children")
TOMORROW = datetime.now(UTC) + timedelta(days=1)


def create_cancelled_run(store, run_id, artifact="x" * 600):
    store.create(agent_loop, run_id)
    store.send(run_id, "artifact_saved", {"artifact": artifact}, by="world")
    store.send(run_id, "cancel", by="human", actor="dana")


def list_stored_ids(store):
    query = " UNION ".join(f"SELECT run_id FROM statebound_{table}" for table in TABLES)
    return {run_id for (run_id,) in execute_sql(store, query)}


def test_only_runs_that_ended_before_the_time_are_deleted(store, clock, monkeypatch):
    monkeypatch.setattr(deletion, "BATCH_SIZE", 2)
    for index in range(5):
        create_cancelled_run(store, f"old-{index}")
    with pytest.raises(agent_loop.Refused):
        store.send("old-0", "late_receipt", {"receipt": 1}, by="world")
    store.create(card, "live")
    clock.ahead = 2 * 86400
    create_cancelled_run(store, "recent")
    assert store.delete_runs(ended_before=TOMORROW, machine="card") == 0
    assert store.delete_runs(ended_before=TOMORROW) == 5
    assert list_stored_ids(store) == {"live", "recent"}
    with pytest.raises(UnknownRun):
        store.load("old-0")
    with pytest.raises(StoreError, match="append-only"):
        execute_sql(store, "DELETE FROM statebound_journal WHERE run_id = 'recent'")


def test_a_tree_is_deleted_whole_or_not_at_all(open_store):
    store = open_store(team, leaf)
    for run_id in ("ended", "live"):
        store.create(team, run_id, depth=1)
    make_tree_loop(store).run("ended")
    store.send("live", "add_leaf", by="loop")
    [child] = store.list_children("live")
    store.send(child.run_id, "revoke", by="world")
    with pytest.raises(StoreError, match="is a child; delete its root 'live'"):
        store.delete_runs(run_ids=[child.run_id])
    with pytest.raises(StoreError, match="'live' has not ended"):
        store.delete_runs(run_ids=["ended", "live"])
    assert store.delete_runs(ended_before=TOMORROW) == 6
    assert list_stored_ids(store) == {"live", child.run_id}


def test_an_unfinished_effect_keeps_its_run(open_store):
    machine = generate_module("effects: {notify: {}}\nevents: {go: {to: done, emit: {notify: {}}}}")
    store = open_store(machine)
    store.create(machine, "r")
    store.send("r", "go", by="loop")
    assert store.delete_runs(ended_before=TOMORROW) == 0
    with pytest.raises(StoreError, match="unfinished effect 'r:1:0'"):
        store.delete_runs(run_ids=["r"])


@pytest.mark.parametrize(
    "arguments", [{}, {"run_ids": "r"}, {"ended_before": 5}, {"run_ids": [], "machine": "card"}]
)
def test_a_call_that_selects_no_runs_clearly_is_an_error(store, arguments):
    with pytest.raises((TypeError, ValueError)):
        store.delete_runs(**arguments)


def test_no_cache_serves_a_deleted_run_for_a_new_one(store, open_store):
    other = open_store()
    create_cancelled_run(store, "r", "first")
    assert other.delete_runs(run_ids=["r"]) == 1
    create_cancelled_run(other, "r", "second")
    assert store.load("r").artifacts == ["second"]


@pytest.mark.parametrize("step_count", [0, 3])
def test_an_imported_run_goes_on_and_replays(store, step_count):
    state = agent_loop.new("r")
    for index in range(step_count):
        state = agent_loop.artifact_saved(state, artifact=index)
    assert store.import_run(agent_loop.to_dict(state)) == state == store.load("r")
    assert (store.history("r"), store.replay("r").ok) == ([], True)
    store.send("r", "artifact_saved", {"artifact": "new"}, by="world")
    assert [record.seq for record in store.history("r")] == [step_count + 1]
    replay = store.replay("r")
    assert (replay.ok, replay.state.artifacts) == (True, [*range(step_count), "new"])
    with pytest.raises(RunExists):
        store.import_run(agent_loop.to_dict(state))


def test_an_import_starts_the_alarms_and_no_effect(store, clock):
    state = card.new("c", rework_max_rounds=1)
    for event in ("assign", "claim", "submit", "reject"):
        state = card.step(state, event)
    assert state.effects
    clock.ahead, imported_after = 1000, clock() + 1000
    store.import_run(card.to_dict(state))
    clock.ahead = 10**7
    assert store.unfinished("c") == []
    assert len(get_findings(store, "parked")) == 1
    assert min(each.since for each in get_findings(store, "alarm")) >= imported_after


def test_an_import_refuses_open_tickets_and_invalid_forms(store):
    form = agent_loop.to_dict(agent_loop.new("r"))
    for bad_form, message in [
        (
            agent_loop.to_dict(agent_loop.think(agent_loop.new("r"), tokens=1, cost=1)),
            "open ticket",
        ),
        (form | {"machine": "other"}, "not opened with"),
        (form | {"status": "lost"}, "status must be"),
        (form | {"run_id": "a\n"}, "control character"),
        ("{}", "is a mapping"),
    ]:
        with pytest.raises(ValueError, match=message):
            store.import_run(bad_form)
    assert store.runs() == []


JOB = """
initial: working
statuses: {working: active, done: terminal}
effects: {work: {args: {label: text}}}
events:
  start: {args: {label: text}, when: work.open == 0, emit: {work: {label: args.label}}}
  worked: {by: world, settles: work, to: done}
"""


@pytest.mark.parametrize("is_cancelled_first", [False, True])
def test_a_result_does_not_reach_a_new_run_with_a_deleted_runs_id(
    open_store, caplog, is_cancelled_first
):
    job, labels = generate_module(JOB), []
    store = open_store(job)

    def end_run():
        store.send("a", "worked", {"ticket": "a:1:0"}, by="world")

    def replace_run():
        store.delete_runs(run_ids=["a"])
        store.create(job, "a")
        store.send("a", "start", {"label": "new"}, by="loop")

    def work(effect):
        labels.append(effect.label)
        if len(labels) > 1:
            return None
        if is_cancelled_first:
            wait_until(cancelled)
        else:
            end_run()
        replace_run()
        return "worked", {}

    store.create(job, "a")
    store.send("a", "start", {"label": "old"}, by="loop")
    loop = Loop(store, decide=lambda *_: None, may_send=["start"], execute={"work": work})
    if is_cancelled_first:
        with serve_in_threads(loop):
            wait_until(lambda: labels)
            end_run()
            wait_until(lambda: len(labels) == 2 and "is gone" in caplog.text)
    else:
        loop.run_until_idle()
        wait_until(lambda: "is gone" in caplog.text)
    assert (labels, store.load("a").status, store.evidence("a")) == (["old", "new"], "working", [])
