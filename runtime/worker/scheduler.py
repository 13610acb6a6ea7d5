"""Runs the iterations of a worker's drivers in batches, in one thread that runs no user code."""

import math
import queue
import random
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from contextvars import Context
from itertools import batched, islice

from ..errors import NewerRevision, StoreError, Unavailable, UnknownRun, UnreadableRun
from ..storage import leases
from ..storage.batch import RunBatch
from ..storage.database import LockTimeout
from ..storage.repository import RunRepository
from .calls import Call
from .driver import Driver, Iteration
from .overdue import OverdueCalls
from .results import logger
from .run_calls import Host, RunCalls
from .settings import Settings
from .slots import Slots

BATCH_SIZE = 64
_MIN_RESPONSE_TIMEOUT_SECONDS = 2
_MAX_RESPONSE_TIMEOUT_SECONDS = 64
_MAX_RETRY_SECONDS = 0.1
_MAX_BATCH_DELAY_SECONDS = 0.003
_SKIPPED_RETRY_SECONDS = (0.002, 0.25)  # the first and the longest wait after a skipped lock
_BLOCKED_RETRY_SECONDS = (0.05, 5)  # the same after a failure, which delays all runs

type Report = tuple[Driver, BaseException | None]
"""A driver that has had an iteration, or the error that it cannot recover from."""


class Scheduler:
    def __init__(
        self, repository: RunRepository, settings: Settings, overdue_calls: OverdueCalls
    ) -> None:
        self.id, self.slots = leases.create_worker_id(), Slots(settings)
        self.drivers: dict[str, Driver] = {}
        self.ready: dict[str, Driver] = {}
        """The drivers that need an iteration, oldest first."""
        self.new_calls: list[Call] = []
        """The owner starts these, and clears the list."""
        self.response_timeout: float = _MIN_RESPONSE_TIMEOUT_SECONDS
        self._repository, self._settings = repository, settings
        self._wakeups: queue.SimpleQueue[tuple[RunCalls | None, Call | None]] = queue.SimpleQueue()
        self._host = Host(
            repository, settings, self.id, self.slots, overdue_calls, self._report_call
        )
        self._isolated: set[Driver] = set()
        self._last_decision: Call | None = None
        # Times on the monotonic clock
        self._timer_at = math.inf
        self._unavailable_since: float | None = None
        self._timeout_reset_at = self._delay_deadline = 0.0

    def wake(self, call: Call | None = None) -> None:
        """End `wait_until`. Safe in a signal handler, and from any thread."""
        self._wakeups.put((None, call))

    def request_iteration(self, run_id: str, context: Context) -> Driver:
        if (driver := self.drivers.get(run_id)) is None:
            driver = self.drivers[run_id] = Driver(run_id, self._host, context)
        if not driver.failure_count:  # otherwise a retry is scheduled
            self.ready[run_id] = driver
        return driver

    def remove_drivers(self, drivers: Iterable[Driver]) -> None:
        """Cancel their calls and release their leases. If that fails, the leases expire."""
        effect_calls = {}
        for driver in drivers:
            del self.drivers[driver.run_id]
            self.ready.pop(driver.run_id, None)
            self._isolated.discard(driver)
            if driver.has_calls or driver.has_lease:
                effect_calls[driver] = driver.calls.cancel_all()
        if not effect_calls:
            return
        with suppress(StoreError):
            for chunk in batched(effect_calls, BATCH_SIZE, strict=False):
                with self._repository.db.transaction(True, self.response_timeout) as now:
                    batch = RunBatch(self._repository, [each.run_id for each in chunk], now)
                    for driver in chunk:
                        try:
                            transaction = batch.open_run(driver.run_id)
                        except UnknownRun, UnreadableRun:
                            continue
                        if transaction:
                            driver.release_run(transaction, effect_calls[driver])
                            batch.save_run(transaction)

    def wait_until(self, wake_at: float) -> None:
        """Fill `ready`. Return when it has a driver, after `wake`, or at the monotonic time."""
        wakeups = self._wakeups
        timeout = 0 if self.ready else min(wake_at, self._timer_at) - time.monotonic()
        if timeout > 0:
            with suppress(queue.Empty):
                self._handle_wakeup(*wakeups.get(timeout=min(timeout, 3600)))
        with suppress(queue.Empty):
            while True:
                timeout = self._get_batch_delay() if wakeups.empty() else 0
                self._handle_wakeup(*wakeups.get(timeout=timeout))
        if (now := time.monotonic()) >= self._timer_at:
            self._timer_at = math.inf
            for run_id, driver in self.drivers.items():
                if run_id in self.ready:
                    continue
                if driver.next_iteration_at <= now and not driver.failure_count:
                    driver.refine_schedule()
                if driver.next_iteration_at <= now:
                    self.ready[run_id] = driver
                elif driver.next_iteration_at < self._timer_at:
                    self._timer_at = driver.next_iteration_at

    def run_batch(self, claim_runs: Callable[[float], list[Driver]] | None = None) -> list[Report]:
        """Give ready drivers an iteration in one transaction. Raises `Unavailable`.

        `claim_runs(now)` is called in that transaction, and returns drivers that go first.
        """
        drivers = [*islice(self.ready.values(), BATCH_SIZE)]
        if self._isolated and (suspect := next((d for d in drivers if d in self._isolated), None)):
            drivers, claim_runs = [suspect], None
        iterations: list[tuple[Driver, Iteration]] = []
        errors: dict[Driver, Exception] = {}
        has_begun, started_at = False, time.monotonic()
        try:
            with self._repository.db.transaction(True, self.response_timeout) as now:
                has_begun = True
                if claim_runs:
                    drivers = [*dict.fromkeys(claim_runs(now) + drivers)]
                self._plan_batch(drivers, now, iterations, errors)
        except Exception as error:
            for _, iteration in iterations:
                for call in iteration.new_calls:
                    self.slots.release(call)
            return self._handle_rollback(drivers if has_begun else (), error)
        self.record_success()
        reports: list[Report] = []
        for driver, iteration in iterations:
            del self.ready[driver.run_id]
            self._isolated.discard(driver)
            self._repository.cache.put_run(driver.run_id, iteration.transaction.stored)
            reports.append((driver, driver.complete_iteration(iteration)))
            self.new_calls += iteration.new_calls
            if iteration.new_calls and driver.calls.decision_call:
                self._last_decision = driver.calls.decision_call
            if driver.next_iteration_at < self._timer_at:
                self._timer_at = driver.next_iteration_at
        duration = (ended_at := time.monotonic()) - started_at
        self._delay_deadline = ended_at + min(duration / 4, _MAX_BATCH_DELAY_SECONDS)
        for driver, failure in errors.items():
            reports += self._handle_failure(driver, failure)
        return reports

    def record_success(self) -> None:
        self._unavailable_since = None
        if self._timeout_reset_at and time.monotonic() > self._timeout_reset_at:
            self.response_timeout, self._timeout_reset_at = _MIN_RESPONSE_TIMEOUT_SECONDS, 0

    def wait_after_failure(self, error: Unavailable, started_at: float) -> float:
        """Sleep before the next attempt, and return the duration of the outage so far."""
        now = time.monotonic()
        if self._unavailable_since is None:
            logger.warning("the store is unavailable: %s", error)
            self._unavailable_since = now
        if now - started_at >= self.response_timeout:  # the server may be slow and not frozen
            self.response_timeout = min(2 * self.response_timeout, _MAX_RESPONSE_TIMEOUT_SECONDS)
            self._timeout_reset_at = now + 2 * _MAX_RESPONSE_TIMEOUT_SECONDS
        time.sleep(min(self._settings.poll, _MAX_RETRY_SECONDS))
        return time.monotonic() - self._unavailable_since

    def list_failing_runs(self, min_seconds: float) -> list[str]:
        """The runs whose iterations have been failing for more than `min_seconds`."""
        since = time.monotonic() - min_seconds
        return [d.run_id for d in self._isolated if d.failure_count and d.failing_since < since]

    def _get_batch_delay(self) -> float:
        """Most calls of `decide` end at once, so their runs can share the next transaction."""
        if self._last_decision is None or self._last_decision.is_done:
            return 0
        is_open = 0 < len(self.ready) < BATCH_SIZE
        return max(0, self._delay_deadline - time.monotonic()) if is_open else 0

    def _plan_batch(
        self,
        drivers: Sequence[Driver],
        now: float,
        iterations: list[tuple[Driver, Iteration]],
        errors: dict[Driver, Exception],
    ) -> None:
        if not drivers:
            return
        known_runs = {driver.run_id: driver.known_run for driver in drivers if driver.known_run}
        batch = RunBatch(self._repository, [driver.run_id for driver in drivers], now, known_runs)
        monotonic_now = time.monotonic()
        for driver in drivers:
            try:
                transaction = batch.open_run(driver.run_id)
            except (UnknownRun, UnreadableRun) as error:
                errors[driver] = error
                continue
            if transaction is None:
                self._postpone_driver(driver, _SKIPPED_RETRY_SECONDS)
            elif (name := transaction.row.machine) not in self._settings.machines:
                errors[driver] = ValueError(f"this loop does not serve {name}; see its `machines`")
            else:
                iterations.append((driver, driver.plan_iteration(transaction, monotonic_now)))
                driver.context.run(batch.save_run, transaction)  # the parent of the steps' spans

    def _handle_rollback(self, drivers: Sequence[Driver], error: Exception) -> list[Report]:
        """Any run of the batch may be the cause, so each has its next iteration alone."""
        if not drivers:
            raise error
        was_isolated = len(drivers) == 1 and drivers[0] in self._isolated
        self._isolated.update(drivers)
        if isinstance(error, Unavailable) and not isinstance(error, LockTimeout):
            if was_isolated:  # otherwise it would take every turn
                self._postpone_driver(drivers[0], _BLOCKED_RETRY_SECONDS)
            raise error
        return self._handle_failure(drivers[0], error) if len(drivers) == 1 else []

    def _handle_failure(self, driver: Driver, error: Exception) -> list[Report]:
        self.ready.pop(driver.run_id, None)
        if isinstance(error, NewerRevision):
            try:
                driver.hand_over_calls()
            except StoreError as handover_error:
                error = handover_error
            else:
                self._timer_at = min(self._timer_at, driver.next_iteration_at)
                return [] if driver.has_calls else [(driver, error)]
        if isinstance(error, Unavailable):
            self._postpone_driver(driver, _BLOCKED_RETRY_SECONDS)
            return []
        return [(driver, error)]

    def _postpone_driver(self, driver: Driver, limits: tuple[float, float]) -> None:
        """The jitter separates workers that wait for each other's locks."""
        self.ready.pop(driver.run_id, None)
        seconds = min(limits[0] * 2 ** min(driver.failure_count, 16), limits[1])
        if not driver.failure_count:
            driver.failing_since = time.monotonic()
        driver.failure_count += 1
        driver.next_iteration_at = time.monotonic() + seconds * random.uniform(0.5, 1)
        self._timer_at = min(self._timer_at, driver.next_iteration_at)

    def _report_call(self, calls: RunCalls, call: Call) -> None:
        self._wakeups.put((calls, call))

    def _handle_wakeup(self, calls: RunCalls | None, call: Call | None) -> None:
        if call is None:
            return
        self.slots.update_call(call)
        if not (calls and (driver := self.drivers.get(calls.run_id)) and driver.calls is calls):
            return
        if not (ready_at := driver.get_ready_time(call)):
            self.ready[driver.run_id] = driver
        elif ready_at < driver.next_iteration_at:
            driver.next_iteration_at = ready_at
            self._timer_at = min(self._timer_at, ready_at)
