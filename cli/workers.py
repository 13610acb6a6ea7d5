"""Runs the prover in a thread or processes, so the main thread handles Ctrl-C and progress."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, Future, wait
from contextlib import chdir
from functools import partial
from typing import Any, NamedTuple
lazy import multiprocessing
lazy from concurrent.futures import ProcessPoolExecutor

import click

from ..language import Machine, loads
from ..verify.results import Report
from ..verify.smt.resource_budget import CancellationToken
from .errors import CommandError
from .process_settings import configure_process
lazy from ..verify.check import check_members

_POOL_DELAY_SECONDS = 0.5  # about the time that a worker process takes to start

type ProgressCallback = Callable[[str], None]
type Reports = dict[str, Report]  # by `Machine.path`


class Job(NamedTuple):
    machine: Machine
    sources: frozendict[str, bytes]  # of the machine and its descendants, by `Machine.path`
    paths: tuple[str, ...]  # of the specs among those to check


def check_machines(jobs: Sequence[Job], effort: float, certificates: bool) -> list[Reports]:
    """Return the reports of each job, in order."""
    if not jobs:
        return []
    core_count = os.process_cpu_count() or 1
    if min(core_count, len(jobs)) > 1:
        return _check_in_processes(jobs, min(core_count, len(jobs)), effort, certificates)

    def check_all(on_progress: ProgressCallback) -> list[Reports]:
        def check_job(job: Job) -> Reports:
            name = job.machine.spec.name
            return check_members(
                job.machine, job.paths, effort, certificates, lambda x: on_progress(f"{name}: {x}")
            )

        return list(map(check_job, jobs))

    return run_in_background(check_all)


def run_in_background[T](job: Callable[[ProgressCallback], T]) -> T:
    """Run `job` in a thread and return its result. `job` receives a progress callback."""
    stages = ["starting"]
    future = _start_thread(lambda: job(lambda stage: stages.__setitem__(0, stage)))
    _wait_with_progress([future], lambda: stages[0])
    return future.result()


def _start_thread[T](job: Callable[[], T]) -> Future[T]:
    """Unlike a thread of an executor, this one does not delay the exit of the process."""
    future: Future[T] = Future()

    def run_job() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_job, daemon=True).start()
    return future


def _check_in_processes(
    jobs: Sequence[Job], worker_count: int, effort: float, certificates: bool
) -> list[Reports]:
    """This process is one of the `worker_count` workers. The others start only for a long queue."""
    order = sorted(range(len(jobs)), key=lambda i: -len(jobs[i].sources[jobs[i].machine.path]))
    options = os.getcwd(), effort, certificates
    # multiprocessing starts its processes with `python -c`, which imports from the working
    # directory first. PYTHONSAFEPATH would not prevent that under `python -E`.
    safe_directory = chdir(os.path.dirname(os.__file__))
    pool: ProcessPoolExecutor | None = None
    queue, reports = deque(order), dict[int, Reports]()
    cancellation, submit_lock = CancellationToken(), threading.Lock()

    def check_locally(job: Job) -> Reports:
        return check_members(job.machine, job.paths, effort, certificates, None, cancellation)

    def check_in_pool(job: Job) -> Reports:
        assert pool is not None
        with submit_lock, safe_directory:
            future = pool.submit(_check_source, job.machine.path, job.sources, job.paths, *options)
        return future.result()

    def drain_queue(check_job: Callable[[Job], Reports]) -> None:
        while not cancellation.is_cancelled:
            # The smallest first, so that the pool may be needless. With it the largest first, so
            # that no core starts that when the others are about to finish.
            try:
                index = queue.popleft() if pool else queue.pop()
            except IndexError:
                return
            reports[index] = check_job(jobs[index])

    def get_stage() -> str:
        pending = [jobs[i].machine.spec.name for i in order if i not in reports]
        return f"{len(reports)} of {len(jobs)} specs done; {', '.join(pending[:worker_count])}"

    try:
        futures = [_start_thread(partial(drain_queue, check_locally))]
        if wait(futures, _POOL_DELAY_SECONDS).not_done and queue:
            context = multiprocessing.get_context()
            with safe_directory:
                pool = ProcessPoolExecutor(worker_count - 1, context, _start_worker)
            drain_remotely = partial(drain_queue, check_in_pool)
            futures += [_start_thread(drain_remotely) for _ in range(worker_count - 1)]
        _wait_with_progress(futures, get_stage)
        for future in filter(Future.done, futures):
            future.result()
        return [reports[index] for index in range(len(jobs))]
    except BaseException as error:
        cancellation.cancel()
        with submit_lock:
            if pool:
                pool.kill_workers()
        if isinstance(error, BrokenExecutor):
            raise CommandError(
                "A worker process was killed; it may have run out of memory."
            ) from None
        raise
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    configure_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()

    def end_with_parent() -> None:
        if parent:
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _check_source(
    path: str,
    sources: frozendict[str, bytes],
    paths: tuple[str, ...],
    directory: str,
    effort: float,
    certificates: bool,
) -> Reports:
    # The paths are relative to `directory`, which decides whether two of them name one file.
    with chdir(directory):
        machine = loads(sources[path], path, sources.__getitem__)
    return check_members(machine, paths, effort, certificates)


def _wait_with_progress(futures: list[Future[Any]], get_stage: Callable[[], str]) -> None:
    """Wait until all `futures` end or one fails. On a terminal, show the stage after a second."""
    start, is_progress_shown = time.monotonic(), False
    try:
        while wait(futures, 0.2, FIRST_EXCEPTION).not_done:
            if any(future.done() and future.exception() for future in futures):
                return
            seconds = time.monotonic() - start
            if seconds >= 1 and sys.stderr.isatty():
                is_progress_shown = True
                click.echo(f"\r\x1b[K{seconds:.0f} s  {get_stage()[:70]}", nl=False, err=True)
    finally:
        if is_progress_shown:
            click.echo("\r\x1b[K", nl=False, err=True)
