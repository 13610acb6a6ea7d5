"""Workers on PostgreSQL: model calls a second beside DBOS, scaling, and many slow effects.

Needs `dbos` and the programs of a PostgreSQL server. Its data goes in /tmp, and is synced.
"""

import asyncio
import multiprocessing
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import psycopg

from statebound.runtime import Loop, Store

sys.path.insert(0, str(Path(__file__).parents[1] / "generated"))
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import agent_loop
from support.postgres import build_url, run_server

RUN_COUNT = 32
CALLS_PER_RUN = 40
ROUNDS = 7
SCALING_RUN_COUNT = 256
SLOW_EFFECT_COUNT = 1000
TIMEOUT_SECONDS = 60
ANSWER = {"tokens": 812, "cost": 40, "answer": "a short answer", "receipt": {"id": "r-0123456789"}}

Round = Callable[[], object]
"""Takes RUN_COUNT new runs from their creation to their end."""

_ids = count()
_checked_runs = threading.Semaphore(0)


def call_model(effect: object = None) -> Any:
    return "model_answered", ANSWER


async def call_model_async(effect: object = None) -> Any:
    return "model_answered", ANSWER


def decide(state: Any, refusal: object) -> Any:
    if not state.quiet:
        return None
    if state.steps.used < state.max_steps:
        return "think", {"tokens": 1000, "cost": 50}
    return "propose_done", {}


async def decide_async(state: Any, refusal: object) -> Any:
    return decide(state, refusal)


def check_outcome(effect: object) -> Any:
    _checked_runs.release()
    return "outcome_checked", {"holds": True, "receipt": None}


def build_loop(store: Store, decide: Any, ask_model: Any) -> Loop:
    execute = dict.fromkeys(agent_loop.EFFECTS, lambda effect: None) | {
        "ask_model": ask_model,
        "check_outcome": check_outcome,
    }
    return Loop(store, decide=decide, may_send=["think", "propose_done"], execute=execute)


def create_runs(store: Any, run_count: int, call_count: int = CALLS_PER_RUN) -> list[str]:
    run_ids = [f"run-{next(_ids)}" for _ in range(run_count)]
    return [store.create(agent_loop, run_id, max_steps=call_count).run_id for run_id in run_ids]


def query_value(url: str, query: str) -> Any:
    with psycopg.connect(url) as connection:
        return connection.execute(query.encode()).fetchall()[0][0]


def wait_for_success(url: str) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with psycopg.connect(url, autocommit=True) as connection:
        query = "SELECT 1 FROM statebound_runs WHERE status != 'succeeded' LIMIT 1"
        while connection.execute(query).fetchall():
            assert time.monotonic() < deadline, "a run has not succeeded"
            time.sleep(0.02)


@contextmanager
def serve_in_thread(loop: Loop) -> Iterator[None]:
    thread = threading.Thread(target=loop.serve)
    thread.start()
    try:
        yield
    finally:
        loop.stop()
        thread.join()


def build_statebound_rounds(store: Store, url: str) -> dict[str, Round]:
    def serve_round(*callables: Any) -> None:
        while _checked_runs.acquire(blocking=False):  # those of other rounds
            pass
        with serve_in_thread(build_loop(store, *callables)):
            for _ in create_runs(store, RUN_COUNT):
                assert _checked_runs.acquire(timeout=TIMEOUT_SECONDS)
        assert not store.runs(status="active")  # draining has stored the last results

    def run_round() -> None:
        with ThreadPoolExecutor(RUN_COUNT) as threads:
            loop = build_loop(store, decide, call_model)
            states = threads.map(loop.run, create_runs(store, RUN_COUNT))
            assert {state.steps.used for state in states} == {CALLS_PER_RUN}

    return {
        "`serve`, sync": lambda: serve_round(decide, call_model),
        "`serve`, async": lambda: serve_round(decide_async, call_model_async),
        "`run` in 32 threads, sync": run_round,
    }


@contextmanager
def open_dbos_rounds(url: str) -> Iterator[dict[str, Round]]:
    """One step for each model call, and budgets in local variables: the least that DBOS needs."""
    from dbos import DBOS

    config: Any = {
        "name": "benchmark",
        "system_database_url": url,
        "sys_db_pool_size": RUN_COUNT,
        "application_version": "1",
        "enable_otlp": False,
        "log_level": "ERROR",
    }
    DBOS(config=config)
    ask_model, ask_model_async = DBOS.step()(call_model), DBOS.step()(call_model_async)

    @DBOS.step()
    def check_outcome() -> bool:
        return True

    @DBOS.step()
    async def check_outcome_async() -> bool:
        return True

    @DBOS.workflow()
    def run_agent() -> bool:
        steps = tokens = 0
        while steps < CALLS_PER_RUN and tokens + 1000 <= 200_000:
            steps, tokens = steps + 1, tokens + ask_model()[1]["tokens"]
        return check_outcome() and steps == CALLS_PER_RUN

    @DBOS.workflow()
    async def run_agent_async() -> bool:
        steps = tokens = 0
        while steps < CALLS_PER_RUN and tokens + 1000 <= 200_000:
            steps, tokens = steps + 1, tokens + (await ask_model_async())[1]["tokens"]
        return await check_outcome_async() and steps == CALLS_PER_RUN

    def run_round() -> None:
        handles = [DBOS.start_workflow(run_agent) for _ in range(RUN_COUNT)]
        assert all(handle.get_result() for handle in handles)

    async def run_round_async() -> None:
        assert all(await asyncio.gather(*(run_agent_async() for _ in range(RUN_COUNT))))

    DBOS.launch()
    with asyncio.Runner() as runner:
        try:
            yield {"DBOS, sync": run_round, "DBOS, async": lambda: runner.run(run_round_async())}
        finally:
            DBOS.destroy()


def compare_with_dbos(url: str, dbos_url: str) -> None:
    with open_dbos_rounds(dbos_url) as dbos_rounds, Store(url, [agent_loop]) as store:
        rounds = build_statebound_rounds(store, url) | dbos_rounds
        rates: dict[str, list[float]] = {name: [] for name in rounds}
        cpu_times: dict[str, list[float]] = {name: [] for name in rounds}
        call_count = RUN_COUNT * CALLS_PER_RUN
        for _ in range(ROUNDS):  # they take turns, so that a busy machine slows them all
            for name, run_round in rounds.items():
                started_at, cpu_started_at = time.perf_counter(), time.process_time()
                run_round()
                rates[name].append(call_count / (time.perf_counter() - started_at))
                cpu_times[name].append((time.process_time() - cpu_started_at) / call_count)
    medians = {name: statistics.median(each) for name, each in rates.items()}
    best_dbos_rate = max(medians[name] for name in dbos_rounds)
    print(f"| {RUN_COUNT} runs | client CPU | calls a second | of the faster DBOS | at least 2 |")
    print("|---|--:|--:|--:|---|")
    for name, rate in medians.items():
        is_met = "" if name in dbos_rounds else "yes" if rate >= 2 * best_dbos_rate else "NO"
        cpu_time = f"{statistics.median(cpu_times[name]) * 1e6:,.0f} µs"
        print(f"| {name} | {cpu_time} | {rate:,.0f} | {rate / best_dbos_rate:.2f} | {is_met} |")


def serve_until_set(url: str, barrier: Any, stop: Any, transaction_count: Any) -> None:
    with Store(url, [agent_loop]) as store:
        loop = build_loop(store, decide, call_model)
        with serve_in_thread(loop):
            barrier.wait(TIMEOUT_SECONDS)
            first_count = store._db.transaction_count
            stop.wait(TIMEOUT_SECONDS)
            with transaction_count.get_lock():
                transaction_count.value += store._db.transaction_count - first_count


def measure_transactions(url: str, worker_count: int, is_steady: bool) -> float:
    """All transactions of the worker processes, reads included, for each step other than `tick`.

    With `is_steady`, long runs exist from the start. Otherwise short runs arrive one by one.
    """
    context = multiprocessing.get_context("fork")
    barrier, stop, total = context.Barrier(worker_count + 1), context.Event(), context.Value("q")
    arguments = (url, barrier, stop, total)
    workers = [context.Process(target=serve_until_set, args=arguments) for _ in range(worker_count)]
    for worker in workers:
        worker.start()
    with Store(url, [agent_loop]) as store:
        barrier.wait(TIMEOUT_SECONDS)
        if is_steady:
            with store.transaction() as transaction:
                create_runs(transaction, SCALING_RUN_COUNT)
        else:
            create_runs(store, SCALING_RUN_COUNT, 8)
        wait_for_success(url)
    stop.set()
    for worker in workers:
        worker.join()
    query = "SELECT count(*) FROM statebound_journal WHERE event NOT IN ('', 'tick')"
    return float(total.value / query_value(url, query))


async def measure_slow_effects(url: str) -> None:
    running_count, release = 0, asyncio.Event()

    async def ask_model(effect: object) -> Any:
        nonlocal running_count
        running_count += 1
        await release.wait()
        return call_model()

    with Store(url, [agent_loop]) as store:
        create_runs(store, SLOW_EFFECT_COUNT, 1)
        loop, started_at = build_loop(store, decide_async, ask_model), time.monotonic()
        worker = asyncio.create_task(loop.serve_async())
        while running_count < SLOW_EFFECT_COUNT and time.monotonic() < started_at + TIMEOUT_SECONDS:
            await asyncio.sleep(0.01)
        print(
            f"\nAsync effects running at once on default settings: {running_count:,} of"
            f" {SLOW_EFFECT_COUNT:,}, after {time.monotonic() - started_at:.1f} s,"
            f" in a process with {threading.active_count()} threads.\n"
        )
        release.set()
        await asyncio.to_thread(wait_for_success, url)
        loop.stop()
        await worker


def main(server: str) -> None:
    def create_database() -> str:
        name = f"benchmark_{next(_ids)}"
        with psycopg.connect(build_url(server), autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}".encode())
        return build_url(server, name)

    assert query_value(build_url(server), "SHOW fsync") == "on"
    print("| workers | transactions a step, under a steady load | as short runs arrive |")
    print("|--:|--:|--:|")
    for worker_count in (1, 4, 8):
        steady, arriving = (
            measure_transactions(create_database(), worker_count, is_steady)
            for is_steady in (True, False)
        )
        print(f"| {worker_count} | {steady:.3f} | {arriving:.3f} |")
    asyncio.run(measure_slow_effects(create_database()))
    compare_with_dbos(create_database(), create_database())


if __name__ == "__main__":
    with run_server(fsync=True) as socket_directory:
        main(socket_directory)
