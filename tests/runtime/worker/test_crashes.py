"""Races, kills, signals, a full disk and a database that goes away."""

import asyncio
import itertools
import os
import resource
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from support.postgres import build_url, find_program
from support.runtime import (
    PAID,
    PAY,
    TIMEOUT_SECONDS,
    AppendOnlyLog,
    agent_loop,
    card,
    execute_sql,
    fork_context,
    get_events,
    get_findings,
    make_agent_loop,
    serve_in_threads,
    start_process,
    start_thread,
    wait_for_exit,
    wait_until,
)

from statebound.runtime import RunExists, Stopped, Store, Unavailable, idempotent

# These tests fork while the runtime's threads exist, which the runtime supports.
pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")

SERVER_USER = "postgres" if os.geteuid() == 0 else None


@pytest.fixture
def call_log(tmp_path):
    return AppendOnlyLog(tmp_path / "ledger")


def kill_self():
    os.kill(os.getpid(), signal.SIGKILL)


def run_concurrently(count, function):
    barrier = fork_context.Barrier(count)

    def run_racer(index):
        barrier.wait(TIMEOUT_SECONDS)
        function(index)

    racers = [start_process(run_racer, index) for index in range(count)]
    assert [wait_for_exit(each) for each in racers] == [0] * count


def test_racers_make_one_store_one_run_and_lose_no_update(location, call_log):
    def run_racer(index):
        store = Store(location, [agent_loop])
        with suppress(RunExists):
            call_log.add(store.create(agent_loop, "r").run_id)
        for step in range(20):
            store.send("r", "late_receipt", {"receipt": f"{index}.{step}"}, by="world")
            store.send("r", "artifact_saved", {"artifact": step}, by="world", key=f"k{step}")

    run_concurrently(4, run_racer)
    with Store(location, [agent_loop]) as store:
        state = store.load("r")
        assert (call_log.lines, state.seq, len(set(state.receipts))) == (["r"], 100, 80)
        assert (state.artifacts, store.replay("r").ok) == ([*range(20)], True)


def test_racers_cannot_share_a_balance(store, call_log):
    def run_racer(index):  # with the parent's own store, as after a server's fork
        try:
            store.send("r", "think", {"tokens": 40, "cost": 1}, by="loop")
            call_log.add("admitted")
        except agent_loop.Refused as refusal:
            call_log.add(refusal.code)

    store.create(agent_loop, "r", max_tokens=100)
    run_concurrently(5, run_racer)
    assert sorted(call_log.lines) == ["admitted"] * 2 + ["busy"] * 3
    assert store.load("r").tokens.held == 80


def test_a_child_loses_nothing_when_its_parent_closes_the_store(store, open_store):
    sent, closed = fork_context.Event(), fork_context.Event()

    def run_child():
        store.send("c", "comment", by="world")
        sent.set()
        closed.wait(TIMEOUT_SECONDS)
        store.send("c", "comment", by="world")
        kill_self()

    store.create(card, "c")
    process = start_process(run_child)
    sent.wait(TIMEOUT_SECONDS)
    store.close()
    closed.set()
    assert (wait_for_exit(process), open_store().load("c").seq) == (-signal.SIGKILL, 2)


def test_racing_workers_run_each_write_once(store, call_log):
    ids = [store.create(agent_loop, f"r{index}").run_id for index in range(12)]

    def run_worker(index):
        loop = make_agent_loop(store, write=lambda effect: call_log.add(effect.id) or PAID)
        if index:
            with serve_in_threads(loop):
                wait_until(lambda: not store.runs(status="active"))
        else:
            assert {loop.run(run_id).status for run_id in ids} == {"succeeded"}

    run_concurrently(3, run_worker)
    assert sorted(line.split(":")[0] for line in call_log.lines) == sorted(ids)
    assert store.doctor() == []


@contextmanager
def call_around_commits(store, hook):
    """Calls `hook` just before and just after each commit that writes."""
    real = store._db.transaction

    @contextmanager
    def transaction(write, timeout=None):
        with real(write, timeout) as now:
            yield now
            if write:
                hook()
        if write:
            hook()

    store._db.transaction = transaction
    yield
    del store._db.transaction


@pytest.mark.parametrize("repeatable", [False, True])
def test_a_kill_at_every_point(store, clock, call_log, repeatable):
    """Each run dies one point later: around each commit, and around the write itself."""
    ends, parent = set(), os.getpid()
    for fatal_index in itertools.count():
        run_id, points = f"r{fatal_index}", itertools.count()

        def reach_point(fatal_index=fatal_index, points=points):
            if next(points) == fatal_index:
                kill_self()

        def write(effect, replay=False, reach_point=lambda: None):
            reach_point()
            if not (replay and effect.id in call_log.lines):
                call_log.add(effect.id)
            reach_point()
            return PAID

        def loop(reach_point=lambda: None):
            def handler(effect, replay=False):
                return write(effect, replay, reach_point)

            options = {"poll": 0.01 if os.getpid() == parent else TIMEOUT_SECONDS}
            return make_agent_loop(
                store, options=options, write=idempotent(handler) if repeatable else handler
            )

        def run_victim(run_id=run_id, reach_point=reach_point):
            with call_around_commits(store, reach_point):
                loop(reach_point).run(run_id)

        clock.ahead = 0
        store.create(agent_loop, run_id)
        if (code := wait_for_exit(start_process(run_victim))) == 0:
            break
        assert code == -signal.SIGKILL
        acknowledged = store.history(run_id)
        doubts = [e.name for e in store.unfinished(run_id) if e.phase == "in_doubt"]
        if doubts and not (repeatable and doubts == ["write"]):
            clock.ahead = 601
        state = loop().run(run_id)
        writes = sum(line.startswith(f"{run_id}:") for line in call_log.lines)
        assert store.history(run_id)[: len(acknowledged)] == acknowledged
        assert store.replay(run_id).ok
        ends.add((state.reason, writes))
    in_doubt = set() if repeatable else {("write_in_doubt", 0), ("write_in_doubt", 1)}
    assert ends == {("verified_success", 1), *in_doubt}


def test_a_failure_before_or_after_every_commit_runs_the_write_once(store, call_log):
    """After a commit, the failure is a lost acknowledgement."""
    for failure_index in itertools.count():
        run_id, points = f"r{failure_index}", itertools.count()

        def reach_point(failure_index=failure_index, points=points):
            if next(points) == failure_index:
                raise Unavailable("the connection was lost")

        store.create(agent_loop, run_id)
        loop = make_agent_loop(store, write=lambda effect: call_log.add(effect.id) or PAID)
        with call_around_commits(store, reach_point):
            state = loop.run(run_id)
        assert (state.receipts, store.evidence(run_id)) == (["r1", "r2"], [])
        assert len(call_log.lines) == failure_index + 1
        if next(points) <= failure_index:
            break
    assert failure_index >= 10


def test_a_kill_hands_no_time_back_and_the_doctor_sees_it_at_once(store, clock):
    store.create(agent_loop, "r")
    victim = start_process(
        make_agent_loop(store, write=lambda _: time.sleep(0.2) or kill_self()).run, "r"
    )
    assert wait_for_exit(victim) == -signal.SIGKILL
    assert "worker died" in get_findings(store, "in_doubt")[0].message
    with serve_in_threads(make_agent_loop(store, write=idempotent(lambda effect, replay: PAID))):
        wait_until(lambda: store.load("r").status == "succeeded")
    assert store.load("r").time.used >= 200


@pytest.mark.parametrize("how", ["serve", "run"])
def test_sigterm_drains(store, call_log, how):
    def write(effect):
        call_log.add(effect.id)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0.15)
        return PAID

    def run_worker():
        loop = make_agent_loop(store, write=write)
        assert loop.serve() is None if how == "serve" else loop.run("r").status == "running"
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        with pytest.raises(Stopped):
            loop.run("r")

    store.create(agent_loop, "r")
    assert wait_for_exit(start_process(run_worker)) == 0
    assert get_events(store, "r") == ["start_write", "tool_returned"]
    with serve_in_threads(make_agent_loop(store, write=write)):
        wait_until(lambda: store.load("r").status == "succeeded")
    assert len(call_log.lines) == 1


def test_cancelling_an_async_worker_drains_it(store):
    async def main():
        started = asyncio.Event()

        async def write(effect):
            started.set()
            await asyncio.sleep(0.1)
            return PAID

        worker = asyncio.create_task(make_agent_loop(store, write=write).serve_async())
        await started.wait()
        worker.cancel()
        with pytest.raises(asyncio.CancelledError):
            await worker

    store.create(agent_loop, "r")
    asyncio.run(main())
    assert store.load("r").receipts[0] == "r1"


def test_a_process_that_a_handler_forks_still_dies_of_sigterm(store):
    def write(effect):
        child = start_process(lambda: os.kill(os.getpid(), signal.SIGTERM))
        return PAID[0], PAID[1] | {"receipt": wait_for_exit(child)}

    def run_worker():
        make_agent_loop(store, write=write).run("r")

    store.create(agent_loop, "r")
    process = fork_context.Process(target=run_worker)
    process.start()
    assert (wait_for_exit(process), store.load("r").receipts[0]) == (0, -signal.SIGTERM)


def test_a_process_stores_a_held_result_before_it_exits(store):
    def run_worker():
        def fail_to_begin(*_):
            raise Unavailable("the server is restarting")

        def write(effect):
            store._db._begin_transaction = fail_to_begin
            loop.stop()
            return PAID

        loop = make_agent_loop(store, options={"lease": 0.1}, write=write)
        with pytest.raises(Unavailable):
            loop.run("r")
        recovery = threading.Timer(0.3, delattr, (store._db, "_begin_transaction"))
        recovery.daemon = True
        recovery.start()

    store.create(agent_loop, "r")
    assert wait_for_exit(start_process(run_worker)) == 0
    assert store.load("r").receipts == ["r1"]


def test_draining_has_a_limit(store):
    def write(effect):
        loop.stop()
        time.sleep(TIMEOUT_SECONDS)

    store.create(agent_loop, "r")
    loop = make_agent_loop(store, options={"drain_timeout": 0.05}, write=write)
    assert wait_for_exit(start_process(loop.serve)) == 0
    assert "worker stopped" in get_findings(store, "in_doubt")[0].message


@contextmanager
def simulate_full_disk(store):
    """Whoever writes the database's files can no longer extend them, as on a full disk."""
    if store.location.startswith("postgresql://"):
        [(pid,)] = execute_sql(store, "SELECT pg_backend_pid()")
        subprocess.run(["prlimit", f"--pid={pid}", "--fsize=4096"], user=SERVER_USER, check=True)
        yield  # that process fails to write, and the server recovers with others
    else:
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, before[1]))
        yield
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def is_available(store):
    with suppress(Unavailable):
        return store.runs()


def test_a_full_disk(store, call_log):
    def run_worker():
        with simulate_full_disk(store), pytest.raises(Unavailable):
            store.send("r", *PAY, by="loop", key="pay")
        wait_until(lambda: is_available(store))
        assert (get_events(store, "r"), store.unfinished("r")) == (["late_receipt"], [])
        store.send("r", *PAY, by="loop", key="pay")

        def write(effect):
            call_log.add(effect.id)
            full = simulate_full_disk(store)
            full.__enter__()
            threading.Timer(0.2, full.__exit__, (None, None, None)).start()
            return PAID

        assert make_agent_loop(store, write=write).run("r").receipts == ["before", "r1", "r2"]

    store.create(agent_loop, "r")
    store.send("r", "late_receipt", {"receipt": "before"}, by="world")
    assert wait_for_exit(start_process(run_worker)) == 0
    assert (len(call_log.lines), store.replay("r").ok) == (1, True)


def test_a_restart_of_postgres(postgres_server, call_log):
    def restart_server():
        data = f"{postgres_server}/data"
        command = [find_program("pg_ctl"), "restart", "-D", data, "-m", "immediate", "-l", "log"]
        subprocess.run(
            command, user=SERVER_USER, cwd=postgres_server, check=True, capture_output=True
        )

    def write(effect):
        call_log.add(effect.id)
        wait_until(lambda: idle.load("c").seq > 3)
        restart_server()
        restarted.set()
        return PAID

    def send_comments():
        acknowledged = 0
        while not restarted.is_set():
            with suppress(Unavailable):
                sender.send("c", "comment", by="world", key=f"k{acknowledged}")
                acknowledged += 1
            time.sleep(0.005)
        sender.send("c", "comment", by="world", key=f"k{acknowledged}")
        return acknowledged + 1

    # A server that acknowledges before it writes would lose the last of them.
    url = f"{build_url(postgres_server)}&options=-csynchronous_commit%3Doff"
    restarted, machines = threading.Event(), [card, agent_loop]
    with (
        Store(url, machines) as store,
        Store(url, machines) as sender,
        Store(url, machines) as idle,
    ):
        store.create(card, "c")
        store.create(agent_loop, "r")
        commenting = start_thread(send_comments)
        assert make_agent_loop(store, write=write).run("r").receipts == ["r1", "r2"]
        assert commenting.result(TIMEOUT_SECONDS) == idle.load("c").seq
        assert (len(call_log.lines), store.replay("r").ok, store.replay("c").ok) == (1, True, True)
