"""`Loop` for a store on Temporal."""

import asyncio
import contextvars
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any, NoReturn, cast, override

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from ..errors import Stalled, Stopped, StoreError, Unavailable, UnknownRun, UnreadableRun
from ..loop import Loop, await_or_drain
from ..machine import get_child_effects
from ..store import Store
from ..worker.results import logger
from ..worker.settings import Settings
from ..worker.slots import DEFAULT_ASYNC_LIMIT, DEFAULT_SYNC_LIMIT
from . import names, trees
from .calls import CallHost
from .connection import TRANSIENT_CODES, stop_workers
from .ledger import Ledger
from .repository import TemporalRepository, map_concurrently
from .revisions import read_revisions
from .store import TemporalStore
from .workflows import HEARTBEAT_TIMEOUT

_SIGNAL_CHECK_SECONDS = 0.1
_MIN_POLL_SECONDS = 0.004
_POLLS_PER_UPGRADE_CHECK = 50

type _Job = Callable[[CallHost], Awaitable[Any]]


class TemporalLoop(Loop):
    @override
    def _attach_store(self, store: Store) -> None:
        self._temporal_repository = cast(TemporalStore, store).temporal_repository

    @override
    def run(self, run_id: str) -> Any:
        return self._wait_for_job(self._build_tree_job(run_id))

    @override
    def serve(self) -> None:
        self._wait_for_job(_serve_activities)

    @override
    async def run_async(self, run_id: str) -> Any:
        return await self._await_job(self._build_tree_job(run_id))

    @override
    async def serve_async(self) -> None:
        await self._await_job(_serve_activities)

    @override
    def _iterate_calls(self, seconds: float, max_rounds: int) -> NoReturn:
        raise StoreError("`run_until_idle` is not supported on Temporal; test the loop on SQLite")

    def _build_tree_job(self, run_id: str) -> _Job:
        if self._is_stopped:
            raise Stopped(f"the loop has been stopped, so it did not run {run_id!r}")
        return lambda host: _TreeDriver(host, run_id).drive_tree()

    def _wait_for_job(self, job: _Job) -> Any:
        with self._submit_job(job, None) as (future, drain):
            try:
                while not wait([future], _SIGNAL_CHECK_SECONDS).done:
                    continue
            finally:
                drain(0)  # it has ended, unless the caller was interrupted
                wait([future])
        return _unwrap_result(*future.result())

    async def _await_job(self, job: _Job) -> Any:
        with self._submit_job(job, asyncio.get_running_loop()) as (future, drain):
            return _unwrap_result(*await await_or_drain(future, drain))

    @contextmanager
    def _submit_job(
        self, job: _Job, event_loop: asyncio.AbstractEventLoop | None
    ) -> Iterator[tuple[Future[Any], Callable[..., None]]]:
        repository, settings = self._temporal_repository, self._settings
        repository.check_writable()
        host = CallHost(repository, settings, event_loop, contextvars.copy_context())

        async def run_job() -> tuple[Any, BaseException | None]:
            repository.connection.start_workflow_workers()
            try:
                return await job(host), host.interrupt
            finally:
                host.start_draining(0)
                await host.finish_calls()

        def drain(timeout: float = settings.drain_timeout) -> None:
            with suppress(RuntimeError):  # the store has been closed
                repository.connection.event_loop.call_soon_threadsafe(host.start_draining, timeout)

        with self._drain_on_stop(drain):
            yield repository.connection.submit_coroutine(run_job()), drain


def _unwrap_result(value: Any, interrupt: BaseException | None) -> Any:
    if interrupt:
        raise interrupt
    return value


def _get_call_limit(settings: Settings, kind: str) -> int:
    """How many calls of `kind`, one of `CALL_KINDS`, may run for each machine."""
    if kind == names.DECIDE:
        are_async = len(settings.async_deciders) == len(settings.decide)
    else:
        are_async = len(settings.async_effects) == len(settings.execute)
    return settings.max_runs or (DEFAULT_ASYNC_LIMIT if are_async else DEFAULT_SYNC_LIMIT)


async def _serve_activities(host: CallHost) -> None:
    """`decide` has its own task queue, so that it never waits for handlers."""
    settings, connection = host.settings, host.repository.connection
    workers = []
    for name, machine in settings.machines.items():
        for kind in names.CALL_KINDS:
            worker = connection.create_worker(
                names.build_task_queue(name, machine.DIGEST, kind),
                activities=[_define_activity(host, kind)],
                max_concurrent_activities=_get_call_limit(settings, kind),
                graceful_shutdown_timeout=timedelta(0),
            )
            workers.append((worker, asyncio.create_task(worker.run())))
    helpers = [asyncio.create_task(each) for each in (host.draining.wait(), _upgrade_runs(host))]
    try:
        tasks = [*helpers, *(task for _, task in workers)]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            if error := task.exception():
                raise StoreError(f"{connection.location}: a worker failed: {error}") from error
    finally:
        for helper in helpers:
            helper.cancel()
        await stop_workers(workers)
    await host.finish_calls()


def _define_activity(host: CallHost, kind: str) -> Callable[..., Awaitable[None]]:
    @activity.defn(name=f"statebound.{kind}")
    async def serve_offer(offer: Any) -> None:
        if host.draining.is_set():
            raise ApplicationError(
                "the worker is draining", next_retry_delay=timedelta(milliseconds=1)
            )
        end = asyncio.Future[None]()
        task = host.start_call(offer[0], offer[1], end)
        wait_for_end = partial(asyncio.wait, [task, end], return_when=asyncio.FIRST_COMPLETED)
        try:
            while not (await wait_for_end(timeout=HEARTBEAT_TIMEOUT.seconds / 4))[0]:
                activity.heartbeat()
        except asyncio.CancelledError:
            # After continue-as-new the call goes on under its lease, and keeps its slot.
            while not (host.draining.is_set() or task.done()):
                await asyncio.wait([task], timeout=_SIGNAL_CHECK_SECONDS)
            return
        if not end.done() and (task.cancelled() or task.exception()):
            raise ApplicationError("the call was not started")

    return serve_offer


async def _upgrade_runs(host: CallHost) -> None:
    """Keep moving the runs of older revisions to this one, except those that it cannot load."""
    repository, skipped_ids = host.repository, set()

    async def adopt_run(run_id: str) -> None:
        try:
            await repository.adopt_run(run_id, must_read=True)
        except (UnknownRun, UnreadableRun) as error:
            skipped_ids.add(run_id)
            logger.warning("%s", error)

    while True:
        for name, machine in host.settings.machines.items():
            with suppress(Unavailable, RPCError):
                order = [*await read_revisions(repository.connection.client, name), machine.DIGEST]
                if older := order[: order.index(machine.DIGEST)]:
                    queues = ", ".join(f"'{names.build_task_queue(name, each)}'" for each in older)
                    condition = f" AND ExecutionStatus = 'Running' AND TaskQueue IN ({queues})"
                    run_ids = {*await repository.list_run_ids(condition)} - skipped_ids
                    await map_concurrently(adopt_run, run_ids)
        await asyncio.sleep(host.settings.poll * _POLLS_PER_UPGRADE_CHECK)


class _TreeDriver:
    """`Loop.run` claims its tree's offers itself, since a task queue has those of all runs."""

    def __init__(self, host: CallHost, root_id: str) -> None:
        self._host, self._repository, self._root_id = host, host.repository, root_id
        self._ledgers: dict[str, Ledger] = {}
        self._finished_ids: set[str] = set()

    async def drive_tree(self) -> Any:
        host = self._host
        try:
            return await self._drive_until_settled()
        except UnreadableRun:  # a newer process has taken a run, and will apply these results
            while host.list_active_calls() and not host.draining.is_set():
                await asyncio.sleep(host.settings.poll)
            await host.finish_calls()
            raise

    async def _drive_until_settled(self) -> Any:
        host, repository = self._host, self._repository
        self._check_is_served(await repository.read_ledger(self._root_id))
        await repository.execute_update(self._root_id, {"type": "wake"})
        delay, read_at = _MIN_POLL_SECONDS, time.monotonic()
        while not host.draining.is_set():
            host.changed.clear()
            busy = self._host.list_active_calls()  # before the read, which may miss their claims
            try:
                has_changed = await self._read_tree()
            except (Unavailable, RPCError) as error:
                is_transient = not isinstance(error, RPCError) or error.status in TRANSIENT_CODES
                if not is_transient or time.monotonic() > read_at + host.settings.lease:
                    raise
            else:
                read_at, is_settled = time.monotonic(), self._is_settled()
                # The runs are read at different times, so a second read has to confirm the first.
                if is_settled and not (has_changed and len(self._ledgers) > 1):
                    self._check_for_stalls()
                    break
                self._claim_offers(busy)
                delay = _MIN_POLL_SECONDS if has_changed else min(delay * 1.5, host.settings.poll)
            with suppress(TimeoutError):
                await asyncio.wait_for(host.changed.wait(), delay)
                delay = _MIN_POLL_SECONDS
        else:
            await host.finish_calls()
            await repository.execute_update(self._root_id, {"type": "flush"})
        return (await repository.load_run(await repository.read_ledger(self._root_id))).state

    async def _read_tree(self) -> bool:
        old_versions = {run_id: ledger.version for run_id, ledger in self._ledgers.items()}
        run_ids = [self._root_id]
        while run_ids:
            child_ids = await map_concurrently(self._read_run, run_ids)
            run_ids = [each for ids in child_ids for each in ids if each not in self._finished_ids]
        return old_versions != {run_id: ledger.version for run_id, ledger in self._ledgers.items()}

    async def _read_run(self, run_id: str) -> list[str]:
        """Return the ids of its children."""
        repository: TemporalRepository = self._repository
        read = (
            repository.read_ledger
            if run_id == self._root_id
            else partial(trees.read_child, repository)
        )
        ledger = self._ledgers[run_id] = await read(run_id)
        machine = repository.get_machine(ledger)
        if ledger.revision != machine.DIGEST:
            await repository.adopt_run(run_id)
        has_children = get_child_effects(machine) or ledger.links
        child_ids = await trees.list_child_ids(repository, ledger) if has_children else []
        is_finished = ledger.summary["kind"] == "terminal" and ledger.is_at_rest
        if is_finished and self._finished_ids.issuperset(child_ids):
            self._finished_ids.add(run_id)
        return child_ids

    def _is_settled(self) -> bool:
        if self._host.list_active_calls():
            return False
        for ledger in self._ledgers.values():
            if not ledger.is_at_rest and ledger.machine in self._host.settings.machines:
                return False
            for link in ledger.links.values():
                child = self._ledgers.get(link.get("run_id"))
                if "note" in link or child is None:
                    continue
                is_cancelling = link.get("cancel") == "sent" and not child.is_cancelled
                if is_cancelling or child.summary["kind"] == "terminal":
                    return False
        return True

    def _claim_offers(self, busy: set[tuple[str, str]]) -> None:
        """Within `max_runs`, except for the root. The run that has waited longest goes first."""
        host, ledgers = self._host, self._ledgers
        call_counts = Counter(
            (ledgers[run_id].machine, names.get_call_kind(key))
            for run_id, key in host.tasks.values()
        )
        offering = [e for e in ledgers.values() if e.offers and e.machine in host.settings.machines]
        for ledger in sorted(offering, key=lambda each: each.summary["updated_at"]):
            for key in ledger.offers:
                kind = names.get_call_kind(key)
                has_slot = call_counts[ledger.machine, kind] < _get_call_limit(host.settings, kind)
                if (ledger.run_id, key) not in busy and (
                    has_slot or ledger.run_id == self._root_id
                ):
                    call_counts[ledger.machine, kind] += 1
                    host.start_call(ledger.run_id, key)

    def _check_is_served(self, ledger: Ledger) -> None:
        if ledger.machine not in self._host.settings.machines:
            raise ValueError(
                f"this loop does not serve {ledger.machine}, the machine of {ledger.run_id!r}"
            )

    def _check_for_stalls(self) -> None:
        for ledger in self._ledgers.values():
            if (cause := ledger.counters.get("stalled")) and ledger.summary["kind"] == "active":
                raise Stalled(f"{ledger.run_id}: {cause}. An event or Store.retry resumes it.")
