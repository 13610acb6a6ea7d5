"""The worker that concurrent calls of `Loop.run` share, so that their steps share commits."""

import asyncio
import math
import os
import threading
import time
from itertools import batched, islice
from typing import Any

from ..errors import Unavailable
from ..storage.children import SELECT_TREE
from ..storage.repository import RunRepository
from .calls import CallRunner
from .overdue import OverdueCalls
from .polling import PollTimer
from .results import list_unfinished_calls
from .scheduler import Report, Scheduler
from .settings import Settings
from .slots import KINDS
from .tree import POLLED_COLUMNS, Tree

_SELECT_RUNS = f"SELECT {POLLED_COLUMNS} FROM statebound_runs WHERE run_id"
_MAX_IDS_PER_QUERY = 10_000


class TreeWorker:
    """Its thread starts with its first tree, and ends with its last."""

    def __init__(
        self,
        repository: RunRepository,
        settings: Settings,
        overdue_calls: OverdueCalls,
        event_loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._db, self._settings, self._pid = repository.db, settings, os.getpid()
        self._scheduler = Scheduler(repository, settings, overdue_calls)
        self._runner = CallRunner(event_loop, self._scheduler.wake)
        self._poll_timer = PollTimer(settings.poll, self._scheduler.wake)
        self._lock = threading.Lock()
        self._submitted: list[Tree] = []
        self._has_started = self._has_changed = self.has_ended = False
        self._trees: dict[Tree, None] = {}
        self._trees_by_run: dict[str, list[Tree]] = {}
        self._queued_ids: dict[str, dict[str, None]] = {kind: {} for kind in KINDS}
        self._unverified: dict[Tree, None] = {}
        """Settled trees that may have runs of which this worker does not know."""
        self._drain_deadline = math.inf

    def submit_tree(self, tree: Tree) -> bool:
        """Return False if this worker has ended, or belongs to the parent process."""
        if self._pid != os.getpid():
            return False
        with self._lock:
            if self.has_ended:
                return False
            if not self._has_started:
                threading.Thread(target=self._drive_trees, daemon=True).start()
                self._has_started = True
            self._submitted.append(tree)
        self.notify_change()
        return True

    def notify_change(self) -> None:
        """Call this after setting a tree's drain timeout. Safe in a signal handler."""
        self._has_changed = True
        self._scheduler.wake()

    def _drive_trees(self) -> None:
        scheduler, timer = self._scheduler, self._poll_timer
        try:
            self._db.subscribe(timer.notify)
            timer.restart()
            while self._accept_changes():
                started_at = time.monotonic()
                try:
                    self._run_round(started_at)
                except Unavailable as error:
                    self._handle_outage(error, started_at)
                if scheduler.new_calls:
                    self._runner.start_calls(scheduler.new_calls)
                    scheduler.new_calls.clear()
                can_sleep = self._trees and not self._unverified
                scheduler.wait_until(min(timer.due_at, self._drain_deadline) if can_sleep else 0)
        except BaseException as error:
            with self._lock:
                self.has_ended = True
            trees = [tree for tree in (*self._trees, *self._submitted) if not tree.future.done()]
            try:
                scheduler.remove_drivers([*scheduler.drivers.values()])
            finally:
                for tree in trees:
                    tree.resolve_future(error)
        finally:
            self._db.unsubscribe(timer.notify)
            self._runner.shut_down()

    def _handle_outage(self, error: Unavailable, started_at: float) -> None:
        """Fail each tree for which the store, or one of its runs, has failed for `lease`."""
        scheduler, lease = self._scheduler, self._settings.lease
        self._poll_timer.request_poll()
        is_over = scheduler.wait_after_failure(error, started_at) > lease
        failing_ids = scheduler.list_failing_runs(lease)
        for tree in [*self._trees]:
            is_drained = (tree.drain_deadline or math.inf) <= time.monotonic()
            if is_over or is_drained or not tree.run_ids.isdisjoint(failing_ids):
                self._finish_tree(tree, error)

    def _accept_changes(self) -> bool:
        """Take the new trees, and drain those that are to drain. Return whether any is left."""
        if self._trees and not self._has_changed and time.monotonic() < self._drain_deadline:
            return True
        with self._lock:
            submitted, self._submitted, self._has_changed = self._submitted, [], False
            if not (submitted or self._trees):
                self.has_ended = True
                return False
        for tree in submitted:
            self._trees[tree] = None
            self._request_iteration(tree, tree.root_id)
        self._drain_deadline = math.inf
        for tree in [tree for tree in self._trees if tree.drain_deadline is not None]:
            deadline = tree.drain_deadline or 0
            if not tree.is_draining:
                for run_id in tree.run_ids & self._scheduler.drivers.keys():
                    self._request_iteration(tree, run_id)
                tree.is_draining = True
                self._update_draining(tree)
            elif deadline <= time.monotonic():  # it has had one round to read its state
                self._finish_tree(tree, None)
                continue
            self._drain_deadline = min(self._drain_deadline, deadline)
        return True

    def _update_draining(self, tree: Tree) -> None:
        for run_id in tree.run_ids & self._scheduler.drivers.keys():
            trees = self._trees_by_run[run_id]
            self._scheduler.drivers[run_id].is_draining = all(each.is_draining for each in trees)

    def _request_iteration(self, tree: Tree, run_id: str) -> None:
        if tree.is_draining and run_id not in self._scheduler.drivers:
            return
        driver = self._scheduler.request_iteration(run_id, tree.context)
        if run_id not in tree.run_ids:
            tree.run_ids.add(run_id)
            self._trees_by_run.setdefault(run_id, []).append(tree)
            driver.must_decide = True
        driver.is_draining = driver.is_draining and tree.is_draining
        if run_id == tree.root_id:
            driver.is_limited = False  # the caller chooses how many runs it drives at once
        tree.busy_ids.add(run_id)

    def _run_round(self, monotonic_now: float) -> None:
        scheduler = self._scheduler
        if monotonic_now >= self._poll_timer.due_at:
            self._poll_timer.restart()
            if not self._poll_store([*self._trees]):
                self._poll_timer.mute()
        elif self._unverified:
            self._poll_store([*self._unverified])
        for kind, run_ids in self._queued_ids.items():
            if run_ids:
                for run_id in [*islice(run_ids, scheduler.slots.count_free(kind))]:
                    del run_ids[run_id]
                    for tree in self._trees_by_run.get(run_id, ()):
                        self._request_iteration(tree, run_id)
        if scheduler.ready:
            self._record_reports(scheduler.run_batch())

    def _record_reports(self, reports: list[Report]) -> None:
        scheduler = self._scheduler
        errors: dict[Tree, BaseException | None] = {}
        for driver, error in reports:
            run_id = driver.run_id
            for tree in self._trees_by_run[run_id]:
                errors[tree] = errors.get(tree) or error
                if driver.calls.cancelled_calls:
                    calls = tree.cancelled_calls + driver.calls.cancelled_calls
                    tree.cancelled_calls = list_unfinished_calls(calls)
                if not error:
                    for woken_id in tree.record_iteration(driver):
                        self._request_iteration(tree, woken_id)
            driver.calls.cancelled_calls.clear()
            if driver.queued_for and driver.has_planned:
                self._queued_ids[driver.queued_for][run_id] = None
        for driver, _ in reports:
            run_id = driver.run_id
            if driver.has_calls or run_id in scheduler.ready:
                for tree in self._trees_by_run[run_id]:
                    tree.busy_ids.add(run_id)
            elif driver.is_limited and not driver.has_lease:
                scheduler.remove_drivers([driver])
                self._poll_timer.request_poll(driver.next_iteration_at)
        for tree, error in errors.items():
            is_drained = tree.is_draining and not tree.busy_ids
            if error or is_drained or (tree.is_settled and not tree.has_children):
                self._finish_tree(tree, error)
            elif tree.is_settled:
                self._unverified[tree] = None

    def _poll_store(self, trees: list[Tree]) -> bool:
        """Return whether a run has changed."""
        db, scheduler = self._db, self._scheduler
        # A run that is about to have an iteration needs no poll.
        trees = [tree for tree in trees if tree.has_children or tree.root_id not in scheduler.ready]
        if not trees:
            return True
        single_ids = {tree.root_id for tree in trees if not tree.has_children}
        tree_rows: dict[Tree, list[Any]] = {}
        with db.transaction(False, scheduler.response_timeout) as now:
            rows = {
                row[0]: [row]
                for run_ids in batched(single_ids, _MAX_IDS_PER_QUERY, strict=False)
                for row in db.select_by_ids(f"{_SELECT_RUNS} {{ids}}", run_ids)
            }
            for tree in trees:
                if tree.has_children:
                    query = f"{_SELECT_RUNS} IN ({SELECT_TREE})"
                    tree_rows[tree] = db.execute(query, (tree.root_id,)).fetchall()
                else:
                    tree_rows[tree] = rows.get(tree.root_id, [])
        if not scheduler.ready:
            scheduler.record_success()
        has_changes = False
        self._unverified.clear()
        for tree in trees:
            for run_id in tree.list_changed_runs(tree_rows[tree], scheduler.id, now):
                self._request_iteration(tree, run_id)
                has_changes = True
            if tree.is_settled:
                self._finish_tree(tree, None)
        return has_changes

    def _finish_tree(self, tree: Tree, error: BaseException | None) -> None:
        drivers = []
        for run_id in tree.run_ids:
            self._trees_by_run[run_id].remove(tree)
            if not self._trees_by_run[run_id]:
                del self._trees_by_run[run_id]
                if driver := self._scheduler.drivers.get(run_id):
                    drivers.append(driver)
        self._scheduler.remove_drivers(drivers)
        tree.cancelled_calls += [
            call for driver in drivers for call in driver.calls.cancelled_calls
        ]
        self._update_draining(tree)
        self._unverified.pop(tree, None)
        del self._trees[tree]
        tree.resolve_future(error)
