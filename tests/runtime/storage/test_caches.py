"""What a store or a worker remembers of a run is bounded, and is never used once it is outdated."""

import gc
import sqlite3
import weakref
from contextlib import closing

import pytest
from support.runtime import (
    PAID,
    agent_loop,
    card,
    execute_sql,
    get_events,
    make_agent_loop,
    make_card_loop,
    serve_in_threads,
    wait_until,
)

from statebound.runtime import Store
from statebound.runtime.storage import cache, transaction


def test_the_cache_is_bounded_in_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1_000_000)
    with Store(tmp_path / "runs.db", [agent_loop]) as store:
        run_ids = [store.create(agent_loop, str(n), task="x" * 100_000).run_id for n in range(30)]
        cached_ids = [run_id for run_id in run_ids if store._repository.cache.get_run(run_id)]
    assert 1 <= len(cached_ids) <= 10 and cached_ids[-1] == run_ids[-1]


def test_two_stores_take_turns_with_a_run(open_store):
    stores = open_store(), open_store()
    stores[0].create(agent_loop, "r")
    for index in range(6):
        state = stores[index % 2].send("r", "artifact_saved", {"artifact": index}, by="world")
    assert [*state.artifacts] == [*range(6)]
    assert stores[0].replay("r").ok


@pytest.mark.parametrize("lost_event", ["report_violation", "artifact_saved"])
@pytest.mark.parametrize("artifacts", [["kept"], ["kept", "also kept"]])
def test_a_restored_backup_is_not_mistaken_for_the_cached_run(tmp_path, lost_event, artifacts):
    lost_args = {"artifact": "lost"} if lost_event == "artifact_saved" else {}
    path = tmp_path / "runs.db"
    with (
        Store(path, [agent_loop]) as store,
        Store(path, [agent_loop]) as other_store,
        closing(sqlite3.connect(path)) as connection,
        closing(sqlite3.connect(":memory:")) as backup,
    ):
        store.create(agent_loop, "r")
        connection.backup(backup)
        store.send("r", lost_event, lost_args, by="world")
        backup.backup(connection)
        for artifact in artifacts:
            other_store.send("r", "artifact_saved", {"artifact": artifact}, by="world")
        state = store.send("r", "tick", {"elapsed_ms": 1}, by="world")
    assert (state.violation, [*state.artifacts]) == (False, artifacts)


def test_a_version_does_not_repeat_while_a_test_freezes_the_time(open_store, monkeypatch):
    monkeypatch.setattr(transaction, "time_ns", lambda: 0)
    stores = open_store(), open_store()
    stores[0].create(agent_loop, "r")
    for index, store in enumerate(stores):
        execute_sql(store, "UPDATE statebound_runs SET version = 0")  # as the end of a child does
        store.send("r", "artifact_saved", {"artifact": index}, by="world")
    assert stores[0].send("r", "artifact_saved", {"artifact": 2}, by="world").artifacts == [0, 1, 2]


def test_a_worker_sees_an_operators_change_to_an_effect(store, open_store):
    attempts = []

    def write(effect):
        attempts.append(effect.id)
        if len(attempts) == 1:
            raise OSError
        return PAID

    store.create(agent_loop, "r")
    with serve_in_threads(make_agent_loop(store, write=write)):
        wait_until(lambda: [each.phase for each in store.unfinished("r")] == ["in_doubt"])
        open_store().retry("r", attempts[0], actor="dana")
        wait_until(lambda: store.load("r").status == "succeeded")
    assert get_events(store, "r").count("tool_returned") == 1


def test_a_finished_call_is_freed_without_the_garbage_collector(tmp_path):
    class Arguments(dict):
        pass

    references = []

    def decide(state, refusal):
        if state.owned:
            return None
        references.append(weakref.ref(arguments := Arguments()))
        return "assign", arguments

    gc.disable()
    try:
        with Store(tmp_path / "runs.db", [card]) as store:
            store.create(card, "r")
            make_card_loop(store, decide).run_until_idle()
        assert [reference() for reference in references] == [None]
    finally:
        gc.enable()
