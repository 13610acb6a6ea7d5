"""Finds the runs that a worker should plan. It never returns a run of a newer revision."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from ..machine import Machine
from . import leases
from .database import Database
from .revisions import split_revisions

_IS_UNLEASED = "(worker IS NULL OR lease_until <= ?)"
_IS_QUEUED = "queued_for != '' AND queued_for = ?"  # the first term selects the partial index


def _build_placeholders(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


def list_due_leased_runs(db: Database, worker_id: str, now: float) -> list[str]:
    query = "SELECT run_id FROM statebound_runs WHERE worker = ? AND wake_at <= ?"
    return [run_id for (run_id,) in db.execute(query, (worker_id, now))]


def list_dead_workers(db: Database) -> list[str]:
    """The workers that have died on this host with leases. One index lookup for each worker."""
    dead_ids, worker_id = [], ""
    query = "SELECT min(worker) FROM statebound_runs WHERE worker > ?"
    while worker_id := db.execute(query, (worker_id,)).fetchone()[0]:
        if leases.has_died(worker_id):
            dead_ids.append(worker_id)
    return dead_ids


def find_next_wake_time(db: Database, machine_names: Iterable[str], now: float) -> float:
    """The first time after `now` at which a run is due, or inf."""
    query = "SELECT min(wake_at) FROM statebound_runs WHERE machine = ? AND wake_at > ?"
    times = [db.execute(query, (name, now)).fetchone()[0] for name in machine_names]
    return min((at for at in times if at is not None), default=math.inf)


class WorkQueue:
    """The runs of one machine that a worker may claim. Use an instance for one transaction."""

    def __init__(
        self, db: Database, machine: Machine, now: float, worker_id: str, is_locking: bool
    ) -> None:
        """With `is_locking`, it locks the runs that it returns, and omits those that are locked."""
        self._db, self._machine, self._now, self._worker_id = db, machine, now, worker_id
        self._locking_clause = db.skip_locked if is_locking else ""
        self._older_digests, self.newer_digests = split_revisions(db, machine)

    def list_due_runs(self, limit: int) -> list[tuple[float, str]]:
        """The `wake_at` and id of the runs that have been due for longest."""
        condition = f"{_IS_UNLEASED} AND wake_at <= ? ORDER BY wake_at"
        return self._select_runs("wake_at", condition, [self._now, self._now], limit)

    def list_queued_kinds(self, kinds: Sequence[str]) -> list[str]:
        """Those of `kinds` of slot for which some run waits."""
        test = f"EXISTS (SELECT 1 FROM statebound_runs WHERE machine = ? AND {_IS_QUEUED})"
        values = [value for kind in kinds for value in (self._machine.MACHINE, kind)]
        row = self._db.execute(f"SELECT {', '.join([test] * len(kinds))}", values).fetchone()
        return [kind for kind, is_queued in zip(kinds, row, strict=True) if is_queued]

    def list_queued_runs(self, kind: str, limit: int) -> list[tuple[float, str]]:
        """The `queued_at` and id of the runs that have waited for longest for a slot of `kind`."""
        condition = f"({_IS_UNLEASED} OR worker = ?) AND {_IS_QUEUED} ORDER BY queued_at"
        return self._select_runs("queued_at", condition, [self._now, self._worker_id, kind], limit)

    def list_leased_runs(self, worker_id: str, limit: int) -> list[str]:
        return [row[1] for row in self._select_runs("0", "worker = ?", [worker_id], limit)]

    def list_outdated_runs(self, limit: int) -> list[str]:
        """Runs whose `wake_at` an older revision computed, so that it may miss an alarm.

        A terminal run is included only if its status is not terminal in this revision.
        """
        digests = ["", *self._older_digests]  # the migration from schema 1 writes ""
        is_outdated = f"{_IS_UNLEASED} AND scheduled_spec IN ({_build_placeholders(digests)})"
        values = [self._now, *digests]
        rows = self._select_runs("0", f"kind != 'terminal' AND {is_outdated}", values, limit)
        for status in self._iterate_stored_terminal_statuses():
            if self._machine.STATUSES.get(status) != "terminal":
                condition = f"kind = 'terminal' AND status = ? AND {is_outdated}"
                rows += self._select_runs("0", condition, [status, *values], limit)
        return [run_id for _, run_id in rows]

    def _iterate_stored_terminal_statuses(self) -> Iterator[str]:
        """One index lookup for each status, where DISTINCT would read every terminal run."""
        query = (
            "SELECT min(status) FROM statebound_runs"
            " WHERE kind = 'terminal' AND machine = ? AND status > ?"
        )
        status = ""
        while status := self._db.execute(query, (self._machine.MACHINE, status)).fetchone()[0]:
            yield status

    def _select_runs(
        self, column: str, condition: str, values: Sequence[Any], limit: int
    ) -> list[Any]:
        newer = self.newer_digests
        rows: list[Any] = self._db.execute(
            f"SELECT {column}, run_id FROM statebound_runs"
            f" WHERE machine = ?{' AND spec != ?' * len(newer)}"
            f" AND {condition} LIMIT ?{self._locking_clause}",
            (self._machine.MACHINE, *newer, *values, limit),
        ).fetchall()
        return rows
