"""One call of `Loop.run`: its run, with the descendants that the run has."""

import contextvars
import time
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from ..errors import Stalled, Unavailable
from ..machine import get_child_effects
from ..storage import leases
from .calls import Call
from .driver import Driver

POLLED_COLUMNS = "run_id, kind, worker, lease_until, seq, wake_at, stalled, queued_for"


class Tree:
    def __init__(self, root_id: str) -> None:
        self.root_id, self.context = root_id, contextvars.copy_context()
        self.future: Future[Any] = Future()
        self.drain_deadline: float | None = None
        """On the monotonic clock."""
        self.is_draining = False
        """Its drivers have been told."""
        self.has_children = False
        """The root's machine has child effects."""
        self.run_ids: set[str] = set()
        self.busy_ids: set[str] = set()
        """The runs that await an iteration or have calls."""
        self.cancelled_calls: list[Call] = []
        self._root_state: Any = None
        self._stalled: dict[str, str] = {}
        self._planned_columns: dict[str, list[object] | None] = {}
        self._unsettled_ids: set[str] = set()

    @property
    def is_settled(self) -> bool:
        """Each run was at rest after its last iteration."""
        return not (self.busy_ids or self._unsettled_ids)

    def set_drain_timeout(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.drain_deadline = min(deadline, self.drain_deadline or deadline)

    def record_iteration(self, driver: Driver) -> Iterable[str]:
        """Return the runs of the tree that the iteration made due."""
        run_id, run = driver.run_id, driver.run
        assert run is not None
        columns: list[object] = [run.state.seq, run.wake_at, run.stalled, driver.queued_for]
        self._planned_columns[run_id] = columns if driver.has_planned else None
        if not driver.has_calls:
            self.busy_ids.discard(run_id)
        if driver.is_at_rest:
            self._unsettled_ids.discard(run_id)
        else:
            self._unsettled_ids.add(run_id)
        if driver.is_at_rest and run.stalled and run.kind == "active":
            self._stalled[run_id] = run.stalled
        else:
            self._stalled.pop(run_id, None)
        if run_id == self.root_id:
            self._root_state, self.has_children = run.state, bool(get_child_effects(run.machine))
            if run.kind == "terminal":
                return ()  # it wakes its own parent, which is outside the tree
        return driver.woken_ids

    def list_changed_runs(self, rows: Iterable[Any], worker_id: str, now: float) -> list[str]:
        """The runs that are due or that others have changed, given their `POLLED_COLUMNS`."""
        run_ids, has_root = [], False
        for run_id, kind, worker, lease_until, *columns in rows:
            wake_at, has_root = columns[1], has_root or run_id == self.root_id
            is_finished = kind == "terminal" and wake_at is None and not columns[3]
            if worker != worker_id and leases.is_held(worker, lease_until, now):
                self._planned_columns[run_id] = None  # plan it when the lease is released
                self._unsettled_ids.add(run_id)
            elif is_finished and run_id != self.root_id:
                self._unsettled_ids.discard(run_id)
            elif self._planned_columns.get(run_id) != columns or (wake_at and wake_at <= now):
                run_ids.append(run_id)
        return run_ids if has_root else [self.root_id]  # its iteration raises `UnknownRun`

    def resolve_future(self, error: BaseException | None) -> None:
        if error is None and self._root_state is None:
            error = Unavailable(f"the run {self.root_id!r} was locked until the loop had drained")
        if error is None and self.is_settled:
            for run_id, cause in self._stalled.items():
                error = Stalled(f"{run_id}: {cause}. An event or Store.retry resumes it.")
                break
        if error is None:
            self.future.set_result(self._root_state)
        else:
            self.future.set_exception(error)
