"""One run never holds up another: limits, locks, frozen processes, and the cost of waiting."""

import asyncio
import os
import signal
import threading
import time
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from support.runtime import (
    FAST_OPTIONS,
    TIMEOUT_SECONDS,
    execute_sql,
    generate_module,
    get_events,
    get_findings,
    serve_in_threads,
    start_thread,
    wait_until,
)

from statebound.runtime import Loop, Store, idempotent
from statebound.runtime.storage import repository
from statebound.runtime.worker import overdue, scheduler

JOB = """
    params: {wait: {type: int, default: 600}, ring_after: {type: int, default: 100000}}
    fields: {timeouts: int}
    budgets:
      cost: {limit: 100, unit: cent, source: receipt, reconcile: receipt}
      capacity: {limit: 1, unit: slot, source: open effects, reconcile: release}
    effects: {call: {reserve: {cost: 10, capacity: 1}}}
    events:
      ask: {from: todo, to: doing, emit: call}
      finish: {to: done}
      ring: {to: held}
      answer: {by: world, settles: call, to: done, charge: {cost: 1}}
      time_out: {settles: call, to: todo, set: {timeouts: timeouts + 1}}
    alarms:
      deadline: {when: call.open > 0, after: wait, fire: time_out}
      bell: {when: status == doing, after: ring_after, fire: ring}
"""
ANSWER = "answer", {}


@pytest.fixture
def job():
    return generate_module(JOB)


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def decide(state, refusal):
    if state.run_id.startswith("quick"):
        return "finish", {}
    return ("ask", {}) if state.status == "todo" else None


def make_loop(store, handler=lambda effect: ANSWER, decide=decide, **options):
    options = FAST_OPTIONS | {"drain_timeout": 0} | options
    execute = {"call": handler}
    return Loop(store, decide=decide, may_send=["ask", "finish"], execute=execute, **options)


def create_runs(store, job, prefix, count, **params):
    return [store.create(job, f"{prefix}{index}", **params).run_id for index in range(count)]


def wait_for_status(store, status, count):
    wait_until(lambda: len(store.runs(status=status)) == count)


def make_blocking_handler(release):
    def handler(effect):
        handler.started.append(effect.id)
        release.wait(TIMEOUT_SECONDS)
        return ANSWER

    handler.started = []
    return handler


def test_busy_handlers_delay_no_step_or_alarm(open_store, job, clock, release):
    store, handler = open_store(job), make_blocking_handler(release)
    create_runs(store, job, "slow", 64)
    with serve_in_threads(make_loop(store, handler)):
        wait_until(lambda: len(handler.started) == 64)
        store.create(job, "quick")
        store.create(job, "ringing", ring_after=5)
        store.create(job, "queued", wait=1)
        wait_for_status(store, "doing", 66)
        clock.ahead = 6
        wait_until(lambda: store.load("ringing").status == "held")
        assert (store.load("quick").status, len(handler.started)) == ("done", 64)
        assert (get_events(store, "queued"), store.load("queued").cost.used) == (["ask"], 0)
        release.set()
        wait_until(lambda: "queued:1:0" in handler.started)


def test_another_worker_takes_a_queued_effect(open_store, job, release):
    store, handler = open_store(job), make_blocking_handler(release)
    create_runs(store, job, "slow", 3)
    with serve_in_threads(make_loop(store, handler, max_runs=1)):
        wait_for_status(store, "doing", 3)
        with serve_in_threads(make_loop(open_store(job))):
            wait_for_status(store, "done", 2)
        assert len(handler.started) == 1


def test_a_handler_that_outlives_its_timeout_counts_and_is_reported(
    open_store, job, clock, release, monkeypatch
):
    monkeypatch.setattr(overdue, "_GRACE_SECONDS", 0)
    store, handler = open_store(job), make_blocking_handler(release)
    store.create(job, "a", wait=5)
    with serve_in_threads(make_loop(store, handler, max_runs=2)):
        wait_until(lambda: handler.started)
        clock.ahead = 6
        wait_until(lambda: get_events(store, "a") == ["ask", "time_out", "ask"])
        [finding] = wait_until(lambda: get_findings(store, "overdue"))
        assert (finding.run_id, finding.name) == ("a", "a:1:0")
        create_runs(store, job, "b", 2)
        wait_for_status(store, "doing", 3)
        wait_until(lambda: len(handler.started) == 2)
        phases = [effect.phase for run in store.runs() for effect in store.unfinished(run.run_id)]
        assert sorted(phases) == ["pending", "pending", "started"]
        assert store.unfinished("a")[0].phase == "pending"
        release.set()
        wait_for_status(store, "done", 3)
        wait_until(lambda: not store.doctor())


@pytest.mark.parametrize("style", ["function", "idempotent", "lambda"])
@pytest.mark.parametrize("method", ["serve", "run"])
def test_async_callables_need_no_thread_each(tmp_path, job, style, method):
    async def main():
        barrier, thread_counts = asyncio.Barrier(len(run_ids)), []

        async def decide_async(state, refusal):
            return decide(state, refusal)

        async def handler(effect, replay=False):
            await barrier.wait()
            thread_counts.append(threading.active_count())
            if len(thread_counts) == len(run_ids) and method == "serve":
                loop.stop()
            return ANSWER

        wrapped = {"idempotent": idempotent(handler), "lambda": lambda effect: handler(effect)}
        loop = make_loop(store, wrapped.get(style, handler), decide_async, drain_timeout=25)
        async with asyncio.timeout(TIMEOUT_SECONDS):
            if method == "serve":
                await loop.serve_async()
            else:
                await asyncio.gather(*map(loop.run_async, run_ids))
        return max(thread_counts)

    with Store(tmp_path / "runs.db", [job]) as store:
        run_ids, thread_count = create_runs(store, job, "r", 200), threading.active_count()
        assert asyncio.run(main()) <= thread_count + (130 if style == "lambda" else 1)
        assert len(store.runs(status="done")) == 200


@contextmanager
def record_transactions(store):
    """Yield a list of the `write` argument of each transaction."""
    real, modes = store._db.transaction, []
    store._db.transaction = lambda write, *args, **kwargs: (
        modes.append(write) or real(write, *args, **kwargs)
    )
    yield modes
    del store._db.transaction


@pytest.mark.parametrize("method", ["serve", "run"])
def test_waiting_costs_no_write(open_store, job, release, method):
    store, observer, handler = open_store(job), open_store(job), make_blocking_handler(release)
    run_ids = create_runs(store, job, "r", 5)
    long_times = dict.fromkeys(["lease", "decide_timeout", "effect_timeout"], 10**8)
    loop = make_loop(store, handler, **long_times)
    calls = [[loop.serve]] if method == "serve" else [[loop.run, run_id] for run_id in run_ids]
    workers = [start_thread(*call) for call in calls]
    query = "SELECT count(*) FROM statebound_runs WHERE decided_seq = 1"
    wait_until(lambda: execute_sql(observer, query) == [(5,)])
    with record_transactions(store) as modes:
        wait_until(lambda: len(modes) >= 10)
    assert not any(modes[1:])  # the first may follow a notification of the observer's query
    release.set()
    wait_for_status(observer, "done", 5)
    loop.stop()
    for worker in workers:
        worker.result(TIMEOUT_SECONDS)


def test_the_steps_of_many_runs_share_commits(open_store, job):
    store = open_store(job)
    create_runs(store, job, "r", 100)
    with record_transactions(store) as modes:
        make_loop(store).run_until_idle()
    assert (len(store.runs(status="done")), sum(modes) < 20) == (100, True)


def test_a_run_that_cannot_be_stored_fails_no_other_of_its_batch(open_store, job, caplog):
    store = open_store(job)
    create_runs(store, job, "quick", 3)
    insert = "INSERT INTO statebound_journal SELECT run_id, 1, at, event, args, sender, actor, key,"
    execute_sql(
        store, f"{insert} spec, status, effects FROM statebound_journal WHERE run_id > 'quick1'"
    )
    make_loop(store).run_until_idle()
    assert sorted(run.run_id for run in store.runs(status="done")) == ["quick0", "quick1"]
    assert "the run quick2 cannot be served" in caplog.text


def test_a_long_doctor_delays_no_step(open_store, job, release, monkeypatch):
    def load_slowly(self, *args):
        if threading.current_thread() in doctor_threads:
            is_reading.set()
            release.wait(TIMEOUT_SECONDS)
        return load_run(self, *args)

    def run_doctor():
        doctor_threads.append(threading.current_thread())
        return store.doctor()

    store, load_run = open_store(job), repository.RunRepository.load_run
    doctor_threads, is_reading = [], threading.Event()
    monkeypatch.setattr(repository.RunRepository, "load_run", load_slowly)
    store.create(job, "r")
    doctor = start_thread(run_doctor)
    assert is_reading.wait(TIMEOUT_SECONDS)
    store.create(job, "other")
    assert (make_loop(store).run("other").status, doctor.done()) == ("done", False)
    release.set()
    assert doctor.result(TIMEOUT_SECONDS) == []


def test_a_locked_row_delays_no_other_run(postgres_url, job):
    with ExitStack() as stack:
        store, observer = (stack.enter_context(Store(postgres_url, [job])) for _ in range(2))
        holder = stack.enter_context(psycopg.connect(postgres_url))
        store.create(job, "locked")
        holder.execute("SELECT 1 FROM statebound_runs FOR UPDATE")
        # These wait for the row on every connection that callers of `store` can get.
        senders = [start_thread(lambda: store.retry("locked", actor="dana")) for _ in range(12)]
        query = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        wait_until(lambda: execute_sql(observer, query)[0][0] >= 11)
        with serve_in_threads(make_loop(store), make_loop(observer)):
            create_runs(observer, job, "r", 20)
            wait_for_status(observer, "done", 20)
            assert not any(sender.done() for sender in senders)
            holder.rollback()
            wait_for_status(observer, "done", 21)
        for sender in senders:
            sender.exception(TIMEOUT_SECONDS)


def test_the_due_runs_of_a_stopped_worker_hide_no_other(open_store, job):
    store = open_store(job)
    create_runs(store, job, "leased", 2 * scheduler.BATCH_SIZE)
    worker_id = scheduler.leases.create_worker_id()  # its process is alive
    execute_sql(store, "UPDATE statebound_runs SET worker = ?, lease_until = 1e12", worker_id)
    store.create(job, "r")
    make_loop(store).run_until_idle()
    assert [run.run_id for run in store.runs(status="done")] == ["r"]


def test_a_worker_leaves_a_frozen_server_process(postgres_url, job):
    with Store(postgres_url, [job]) as store, Store(postgres_url, [job]) as sender:
        backend_pid = store._db._connection.info.backend_pid
        os.kill(backend_pid, signal.SIGSTOP)
        try:
            sender.create(job, "r")
            assert start_thread(make_loop(store).run, "r").result(TIMEOUT_SECONDS).status == "done"
        finally:
            os.kill(backend_pid, signal.SIGCONT)


def test_a_notification_wakes_a_worker_before_its_poll(open_store, location, job):
    store = open_store(job)
    sender = open_store(job) if location.startswith("postgres") else store
    with serve_in_threads(make_loop(store, poll=10 * TIMEOUT_SECONDS)):
        for index in range(3):
            time.sleep(0.02)
            sender.create(job, f"r{index}")
            wait_for_status(sender, "done", index + 1)


def test_a_restart_plans_no_idle_run_again(open_store, job):
    store, revision = open_store(job), generate_module(JOB.replace("600", "700"))
    for run_id in create_runs(store, job, "r", 150):
        store.send(run_id, "ring", by="loop")
    make_loop(store).run_until_idle()
    write_counts = []
    for _ in range(2):
        with record_transactions(new_store := open_store(revision)) as modes:
            make_loop(new_store).run_until_idle()
        write_counts.append(sum(modes))
    assert 2 <= write_counts[0] <= 5
    assert write_counts[1] <= 1
