"""`FakeClock` and `Loop.run_until_idle`."""

import asyncio
import threading

import pytest
from support.runtime import (
    PAID,
    agent_loop,
    card,
    generate_module,
    get_events,
    make_agent_loop,
    make_card_loop,
    serve_in_threads,
    wait_until,
)
from support.trees import leaf, make_tree_loop, team

from statebound.runtime import Delay, FakeClock, Loop, Store


@pytest.fixture
def clock():
    return FakeClock()


def test_alarms_fire_at_their_deadlines(store, clock):
    started_at, loop = clock.now, make_card_loop(store)
    store.create(card, "c")
    loop.run_until_idle(advance=1799)
    assert get_events(store, "c") == []
    loop.run_until_idle(advance=10**6)
    assert [record.at - started_at for record in store.history("c")] == [1800, 3600, 5400]
    assert (store.load("c").status, clock.now) == ("blocked", started_at + 1799 + 10**6)


def test_back_off_follows_the_clock(store, clock):
    def decide(state, refusal):
        times.append(clock.now - started_at)
        return Delay(100) if len(times) == 1 else 1 / 0

    times, started_at = [], clock.now
    store.create(agent_loop, "r")
    store.send("r", "propose_done", by="loop")
    make_agent_loop(store, decide, {"pause": 1}, check_outcome=lambda _: None).run_until_idle(
        advance=200
    )
    assert times == [0, 100, 101, 103, 107, 115]


def test_a_time_budget_runs_out(store, clock):
    def write(effect):
        clock.advance(2)
        return PAID

    store.create(agent_loop, "slow")
    make_agent_loop(store, write=write).run_until_idle()
    assert (store.load("slow").status, store.load("slow").time.used) == ("succeeded", 2000)
    store.create(agent_loop, "idle", max_ms=5000)
    loop = make_agent_loop(store, lambda *_: None)
    loop.run_until_idle(advance=5)
    assert not store.load("idle").time.exhausted
    loop.run_until_idle(advance=1)
    assert store.load("idle").time.used == 5001


def test_it_needs_no_thread_and_no_sleep(tmp_path, monkeypatch):
    async def write(effect):
        await asyncio.sleep(0)
        return PAID

    monkeypatch.delattr(threading.Thread, "start")
    monkeypatch.delattr("time.sleep")
    with Store(tmp_path / "runs.db", [agent_loop], clock=FakeClock()) as store:
        loop = make_agent_loop(store, write=write)
        store.create(agent_loop, "sync")
        loop.run_until_idle(advance=3600)
        store.create(agent_loop, "async")
        asyncio.run(loop.run_until_idle_async())
        assert len(store.runs(status="succeeded")) == 2


def test_a_threaded_worker_follows_the_clock_too(store, clock):
    store.create(agent_loop, "r", max_ms=5000)
    with serve_in_threads(make_agent_loop(store, write=lambda _: clock.advance(4) or PAID)):
        wait_until(lambda: store.load("r").status == "succeeded")
    assert store.load("r").time.used == 4000


def test_bad_arguments_and_endless_runs_raise(open_store, tmp_path):
    machine = generate_module("events: {ring: {}}\nalarms: {a: {fire: ring}}")
    store = open_store(machine)
    store.create(machine, "r")
    loop = Loop(store, decide=lambda *_: None, may_send=[])
    with pytest.raises(RuntimeError, match="max_rounds=5"):
        loop.run_until_idle(max_rounds=5)
    with pytest.raises(ValueError, match="at least 0, not -1"):
        loop.run_until_idle(advance=-1)
    with Store(tmp_path / "real.db", [card]) as real, pytest.raises(ValueError, match="FakeClock"):
        make_card_loop(real).run_until_idle(advance=1)


def test_it_drives_a_tree(open_store):
    store = open_store(team, leaf)
    store.create(team, "root", depth=2)
    make_tree_loop(store, options={"max_runs": 2}).run_until_idle()
    assert (len(store.runs(status="done")), store.doctor()) == (9, [])
