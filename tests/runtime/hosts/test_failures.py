"""Killed workers, restarted servers and deploys."""

import threading
from contextlib import contextmanager

import pytest
from support import postgres, temporal
from support.hosts import PAID, PAYMENT, make_loop, run_worker_process
from support.runtime import (
    TIMEOUT_SECONDS,
    AppendOnlyLog,
    generate_module,
    get_events,
    get_evidence_kinds,
    get_findings,
    serve_in_threads,
    wait_until,
)

from statebound.runtime import NewerRevision, Store, StoreError, idempotent

NEW_PAYMENT = (PAYMENT % "1h").replace("total + 1", "total + 10")


@pytest.mark.parametrize("is_idempotent", [False, True])
def test_after_kill_9_only_an_idempotent_effect_runs_again(
    store, location, tmp_path, is_idempotent
):
    calls = AppendOnlyLog(tmp_path / "calls")
    store.send("r", "announce", by="loop")
    with run_worker_process(location, tmp_path, is_idempotent) as process:
        wait_until(lambda: calls.lines)
        process.kill()

    def notify(effect, replay=False):
        calls.add(f"{effect.id} {replay}")

    store.send("r", "hold", by="world")
    make_loop(store, notify=idempotent(notify) if is_idempotent else notify).run("r")
    assert calls.lines == ["r:1:0 False", "r:1:0 True"][: 1 + is_idempotent]
    assert len(get_findings(store, "in_doubt")) == (not is_idempotent)


@contextmanager
def run_restartable_server(host):
    """Yield a location, and a context manager within which its server is down."""
    if host == "postgres":
        with postgres.run_server() as server:
            yield postgres.build_url(server), lambda: postgres.stop_server(server)
    else:
        with temporal.run_server() as server:
            yield f"temporal://{server.address}/default", server.stop_server


@pytest.mark.parametrize("host", ["postgres", "temporal"])
def test_a_result_that_arrives_while_the_server_is_down_is_applied_once(host, payment):
    release, returned, calls = threading.Event(), threading.Event(), []

    def pay(effect):
        calls.append(effect.id)
        assert release.wait(TIMEOUT_SECONDS)
        returned.set()
        return PAID

    with (
        run_restartable_server(host) as (location, stop_server),
        Store(location, [payment]) as store,
    ):
        store.create(payment, "r")
        store.send("r", "ask", by="loop", key="k")
        with serve_in_threads(make_loop(store, pay=pay)):
            wait_until(lambda: calls)
            with stop_server():
                release.set()
                assert returned.wait(TIMEOUT_SECONDS)
            with Store(location, [payment]) as other:
                wait_until(lambda: other.load("r").status == "done")
                assert other.send("r", "ask", by="loop", key="k").seq == 2
                assert (calls, get_events(other, "r")) == (["r:1:0"], ["ask", "paid"])


def test_an_upgrade_keeps_earlier_steps_and_a_running_handlers_result(store, open_store):
    release, calls = threading.Event(), []

    def pay(effect):
        calls.append(effect.id)
        assert release.wait(TIMEOUT_SECONDS)
        return PAID

    store.send("r", "count_up", by="world", key="k")
    store.send("r", "ask", by="loop")
    with serve_in_threads(make_loop(store, pay=pay)):
        wait_until(lambda: calls)
        new_store = open_store(generate_module(NEW_PAYMENT))
        assert new_store.send("r", "count_up", by="world").total == 11
        for operation in (lambda: store.send("r", "count_up", by="world"), lambda: store.load("r")):
            with pytest.raises(NewerRevision):
                operation()
        assert [finding.kind for finding in store.doctor()] == ["newer_revision"]
        release.set()
        state = make_loop(new_store, pay=pay).run("r")
    assert (state.total, [*state.receipts], calls) == (11, ["r1"], ["r:2:0"])
    assert new_store.send("r", "count_up", by="world", key="k").seq == state.seq
    assert "upgraded" in get_evidence_kinds(new_store, "r")
    replay = new_store.replay("r")
    assert (replay.differences, len(replay.crossings)) == ([], 1)


def test_new_workers_serve_older_runs_with_no_old_process_and_can_be_rolled_back(
    store, open_store, payment
):
    store.send("r", "count_up", by="world")
    store.send("r", "announce", by="loop")
    store.close()
    new_store, calls = open_store(generate_module(NEW_PAYMENT)), []
    with serve_in_threads(make_loop(new_store, notify=calls.append)):
        wait_until(lambda: calls and not new_store.unfinished("r"))
    assert new_store.send("r", "count_up", by="world").total == 11
    new_store.close()
    old_store = open_store(payment)
    with pytest.raises(NewerRevision):
        old_store.send("r", "count_up", by="world")
    old_store.roll_back(payment, actor="dana")
    assert old_store.send("r", "count_up", by="world").total == 12


def test_a_run_that_a_new_revision_cannot_load_stays_with_the_old_one(store, open_store):
    store.send("r", "count_up", by="world")
    new_store = open_store(generate_module((PAYMENT % "1h").replace("notes", "remarks")))
    with pytest.raises(StoreError, match="cannot be loaded"):
        new_store.send("r", "count_up", by="world")
    assert [finding.kind for finding in new_store.doctor()] == ["unreadable"] * len(
        new_store.runs()
    )
    assert store.send("r", "count_up", by="world").total == 2
