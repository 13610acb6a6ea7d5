"""The worker of `Loop.serve`, which takes its runs from the store's work queue."""

import asyncio
import contextvars
import math
import time
from collections.abc import Iterable

from ..errors import NewerRevision, Unavailable
from ..storage.repository import RunRepository
from ..storage.work_queue import WorkQueue, list_dead_workers, list_due_leased_runs
from .calls import Call, CallRunner
from .driver import Driver
from .overdue import OverdueCalls
from .polling import PollTimer
from .rescheduling import reschedule_runs
from .results import list_unfinished_calls, logger
from .scheduler import BATCH_SIZE, Scheduler
from .settings import Settings
from .slots import KINDS

_OUTDATED_BATCH_SIZE = 100  # for each poll, so that other writers get the lock in between
_SWEEP_POLL_FACTOR = 5  # after a sweep that found nothing, skip this many polls


class QueueWorker:
    def __init__(
        self, repository: RunRepository, settings: Settings, overdue_calls: OverdueCalls
    ) -> None:
        self.scheduler = Scheduler(repository, settings, overdue_calls)
        self.cancelled_calls: list[Call] = []
        self._repository, self._settings = repository, settings
        self._context = contextvars.copy_context()
        self._poll_timer = PollTimer(settings.poll, self.scheduler.wake)
        self._queued_kinds = set(KINDS)
        """The kinds of slot for which the store may have queued runs."""
        self._has_backlog = self._is_draining = self._has_checked_revisions = False
        self._outdated_ids: list[str] = []
        # Times on the monotonic clock
        self._skipped_until: dict[str, float] = {}
        self._sweep_at = 0.0
        self._drain_deadline: float | None = None

    def start_draining(self) -> None:
        """Safe in a signal handler, and from any thread."""
        if self._drain_deadline is None:
            self._drain_deadline = time.monotonic() + self._settings.drain_timeout
        self.scheduler.wake()

    def serve_runs(self, event_loop: asyncio.AbstractEventLoop | None) -> None:
        scheduler, db = self.scheduler, self._repository.db
        runner = CallRunner(event_loop, scheduler.wake)
        db.subscribe(self._poll_timer.notify)
        try:
            while not self._is_drained():
                started_at = time.monotonic()
                try:
                    self._run_round()
                except Unavailable as error:
                    self._poll_timer.request_poll()
                    scheduler.wait_after_failure(error, started_at)
                runner.start_calls(scheduler.new_calls)
                scheduler.new_calls.clear()
                is_done = self._is_draining and not scheduler.drivers
                wake_at = min(self._poll_timer.due_at, self._drain_deadline or math.inf)
                scheduler.wait_until(0 if is_done or self._can_claim_more() else wake_at)
        finally:
            db.unsubscribe(self._poll_timer.notify)
            self.remove_drivers([*scheduler.drivers.values()])
            runner.shut_down()

    def run_due_iterations(self) -> bool:
        """Poll whatever the time, and run one batch. Return whether any run was due."""
        self._poll_timer.request_poll()
        self._sweep_at = 0
        self.scheduler.wait_until(0)
        return self._run_round()

    def remove_drivers(self, drivers: list[Driver]) -> None:
        self.scheduler.remove_drivers(drivers)
        if calls := [call for driver in drivers for call in driver.calls.cancelled_calls]:
            self.cancelled_calls = list_unfinished_calls(self.cancelled_calls + calls)

    def _is_drained(self) -> bool:
        if self._drain_deadline is None:
            return False
        if not self._is_draining:
            self._is_draining = True
            for run_id in self.scheduler.drivers:
                self.scheduler.request_iteration(run_id, self._context).is_draining = True
        return time.monotonic() >= self._drain_deadline or all(
            driver.failure_count  # a retry is pending, and has nothing to store
            and not (driver.has_calls or driver.has_lease or driver.calls.unconfirmed_starts)
            for driver in self.scheduler.drivers.values()
        )

    def _can_claim_more(self) -> bool:
        if self._is_draining or len(self.scheduler.ready) >= BATCH_SIZE:
            return False
        return self._has_backlog or any(map(self.scheduler.slots.count_free, self._queued_kinds))

    def _run_round(self) -> bool:
        scheduler = self.scheduler
        must_claim = self._can_claim_more()
        if time.monotonic() >= self._poll_timer.due_at:
            self._poll_timer.restart()
            # An idle worker only reads. A busy one polls in the transaction that it needs anyway.
            must_claim = must_claim or bool(scheduler.ready) or self._poll_store()
        if has_outdated_runs := bool(self._outdated_ids):
            outdated_ids, self._outdated_ids = self._outdated_ids, []
            timeout = scheduler.response_timeout
            try:
                due_ids = reschedule_runs(self._repository, outdated_ids, self._settings, timeout)
            except Exception:  # any run may be the cause, and their iterations find which
                due_ids = outdated_ids
            for run_id in due_ids:
                self._request_iteration(run_id)
        if not (must_claim or scheduler.ready):
            return has_outdated_runs
        reports = scheduler.run_batch(self._claim_runs if must_claim else None)
        idle_drivers, interrupt = [], None
        for driver, error in reports:
            if isinstance(error, Exception) and not isinstance(error, NewerRevision):
                # Only this worker skips the run: one of another revision may be able to load it.
                logger.error("the run %s cannot be served", driver.run_id, exc_info=error)
                self._skipped_until[driver.run_id] = time.monotonic() + self._settings.lease
            elif error and not isinstance(error, Exception):
                interrupt = error
            elif not error:
                if driver.woken_ids:
                    self._has_backlog = True
                if driver.queued_for and driver.has_planned:
                    self._queued_kinds.add(driver.queued_for)
                if driver.has_calls or driver.has_lease:
                    continue
                self._poll_timer.request_poll(driver.next_iteration_at)
            idle_drivers.append(driver)
        self.remove_drivers(idle_drivers)
        if interrupt:
            raise interrupt
        return bool(reports or scheduler.drivers or self._outdated_ids or has_outdated_runs)

    def _poll_store(self) -> bool:
        with self._repository.db.transaction(False, self.scheduler.response_timeout) as now:
            run_ids = self._find_runs(now, is_locking=False)
        self.scheduler.record_success()
        return bool(run_ids)

    def _claim_runs(self, now: float) -> list[Driver]:
        drivers = [self._request_iteration(run_id) for run_id in self._find_runs(now, True)]
        return [driver for driver in drivers if driver.run_id in self.scheduler.ready]

    def _request_iteration(self, run_id: str) -> Driver:
        return self.scheduler.request_iteration(run_id, self._context)

    def _find_runs(self, now: float, is_locking: bool) -> list[str]:
        """The runs to claim. Those that this worker has leased become ready if they are due."""
        db, scheduler, monotonic_now = self._repository.db, self.scheduler, time.monotonic()
        own_ids = list_due_leased_runs(db, scheduler.id, now) if scheduler.drivers else []
        for run_id in own_ids:
            if run_id in scheduler.drivers:
                self._request_iteration(run_id)
        if self._is_draining:
            return []
        skipped = {key: at for key, at in self._skipped_until.items() if at > monotonic_now}
        self._skipped_until, self._has_backlog = skipped, False
        machines = self._settings.machines.values()
        queues = [WorkQueue(db, machine, now, scheduler.id, is_locking) for machine in machines]
        self._check_revisions(queues)

        def select_oldest(rows: Iterable[tuple[float, str]], limit: int) -> list[str]:
            return [run_id for _, run_id in sorted(rows) if run_id not in skipped][:limit]

        run_ids = []
        waiting_kinds = {kind for each in queues for kind in each.list_queued_kinds(KINDS)}
        for kind in [*waiting_kinds]:
            if count := min(scheduler.slots.count_free(kind), BATCH_SIZE):
                limit = count + len(skipped)
                rows = [row for each in queues for row in each.list_queued_runs(kind, limit)]
                run_ids += (queued_ids := select_oldest(rows, count))
                if len(queued_ids) < count:
                    waiting_kinds.remove(kind)
        self._queued_kinds = waiting_kinds
        rows = [row for each in queues for row in each.list_due_runs(BATCH_SIZE + len(skipped))]
        run_ids += (due_ids := select_oldest(rows, BATCH_SIZE))
        self._has_backlog = len(due_ids) == BATCH_SIZE
        if monotonic_now >= self._sweep_at and not self._has_backlog:
            run_ids += self._sweep_store(queues)
        if not (run_ids or own_ids):
            self._poll_timer.mute()
        return run_ids

    def _sweep_store(self, queues: list[WorkQueue]) -> list[str]:
        """Note the outdated runs, and return those of workers that have died on this host."""
        skipped, drivers = self._skipped_until, self.scheduler.drivers
        limit = _OUTDATED_BATCH_SIZE + len(skipped)
        outdated_ids = [run_id for each in queues for run_id in each.list_outdated_runs(limit)]
        outdated_ids = [
            each for each in outdated_ids if each not in skipped and each not in drivers
        ]
        self._outdated_ids = outdated_ids[:_OUTDATED_BATCH_SIZE]
        orphaned_ids = [
            run_id
            for worker_id in list_dead_workers(self._repository.db)
            for each in queues
            for run_id in each.list_leased_runs(worker_id, BATCH_SIZE + len(skipped))
            if run_id not in skipped
        ]
        self._has_backlog = len(orphaned_ids) >= BATCH_SIZE
        if not (outdated_ids or orphaned_ids):
            self._sweep_at = time.monotonic() + self._settings.poll * _SWEEP_POLL_FACTOR
        return orphaned_ids

    def _check_revisions(self, queues: list[WorkQueue]) -> None:
        if self._has_checked_revisions:
            return
        self._has_checked_revisions = True
        for name, work_queue in zip(self._settings.machines, queues, strict=True):
            if work_queue.newer_digests:
                logger.warning(
                    "the store has a newer revision of %s, whose runs this worker does not serve;"
                    " after a rollback or a revert, run `statebound runs rollback %s`",
                    *(name, name),
                )
