"""Deletes ended runs, each with all its descendants or not at all."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import batched

from ..errors import StoreError, UnknownRun, UnreadableRun
from .children import list_ancestors, list_links
from .database import LockTimeout
from .locks import shorten_lock_timeout, wait_for_retry
from .repository import RunRepository
from .transaction import Row

BATCH_SIZE = 200
"""A transaction ends after the tree with which it reaches this many runs."""

# The row of the run goes first: until then, triggers keep its journal and evidence.
_TABLES = ("runs", "journal", "evidence", "logs", "texts", "children")


class _NotDeletable(StoreError):
    pass


def delete_trees_by_age(repository: RunRepository, ended_before: float, machine: str | None) -> int:
    """Return the number of runs deleted. A tree that has not wholly ended by then stays."""
    db, last_id, deleted_count = repository.db, "", 0
    while True:
        with db.transaction(write=False):
            rows = db.execute(
                "SELECT run_id FROM statebound_runs WHERE run_id > ? AND kind || '' = 'terminal'"
                " AND updated_at < ? AND machine || '' = coalesce(?, machine) AND NOT EXISTS"
                " (SELECT 1 FROM statebound_children WHERE run_id = statebound_runs.run_id)"
                " ORDER BY run_id LIMIT ?",  # `|| ''` keeps the plan on the primary key
                (last_id, ended_before, machine, BATCH_SIZE),
            ).fetchall()
        if not rows:
            return deleted_count
        root_ids = [run_id for (run_id,) in rows]
        deleted_count += _delete_trees(repository, root_ids, ended_before)
        last_id = root_ids[-1]


def delete_trees_by_id(repository: RunRepository, run_ids: Sequence[str]) -> int:
    """Raises `StoreError`, before it deletes anything, unless each is the root of an ended tree."""
    db, root_ids = repository.db, sorted({*run_ids})
    with db.transaction(write=False) as now:
        for run_id in root_ids:
            repository.read_row(run_id)
            if ancestors := list_ancestors(db, run_id):
                raise StoreError(
                    f"the run {run_id!r} is a child; delete its root {ancestors[-1]!r}"
                )
            _list_ended_tree(repository, run_id, now, float("inf"), must_lock=False)
    return _delete_trees(repository, root_ids, float("inf"))


def _delete_trees(repository: RunRepository, root_ids: list[str], ended_before: float) -> int:
    index, deleted_count, started_at = 0, 0, time.monotonic()
    while index < len(root_ids):
        try:
            index, run_ids = _delete_batch(repository, root_ids, index, ended_before)
        except LockTimeout:
            if wait_for_retry(started_at):
                continue
            raise
        for run_id in run_ids:
            repository.cache.remove_run(run_id)
        deleted_count, started_at = deleted_count + len(run_ids), time.monotonic()
    return deleted_count


def _delete_batch(
    repository: RunRepository, root_ids: list[str], index: int, ended_before: float
) -> tuple[int, list[str]]:
    """Start at `root_ids[index]`. Return the index of the next root, and the deleted ids."""
    db = repository.db
    run_ids: list[str] = []
    with db.transaction(write=True) as now:
        shorten_lock_timeout(db)
        while index < len(root_ids) and len(run_ids) < BATCH_SIZE:
            with suppress(_NotDeletable, UnknownRun):
                run_ids += _list_ended_tree(
                    repository, root_ids[index], now, ended_before, must_lock=True
                )
            index += 1
        for batch in batched(run_ids, BATCH_SIZE, strict=False):
            placeholders = ", ".join("?" * len(batch))
            for table in _TABLES:
                statement = f"DELETE FROM statebound_{table} WHERE run_id IN ({placeholders})"
                db.execute(statement, batch)
    return index, run_ids


def _list_ended_tree(
    repository: RunRepository, root_id: str, now: float, ended_before: float, must_lock: bool
) -> list[str]:
    """The ids of the tree, parents first. Raises `_NotDeletable`."""
    db, run_ids = repository.db, [root_id]
    for run_id in run_ids:  # the list grows during the iteration
        row = repository.lock_row(run_id, now)[0] if must_lock else repository.read_row(run_id)
        subject = f"the run {run_id!r}" + ("" if run_id == root_id else f" under {root_id!r}")
        if not _is_terminal(repository, run_id, row, now) or row.updated_at >= ended_before:
            raise _NotDeletable(f"{subject} has not ended")
        query = "SELECT id FROM statebound_effects WHERE run_id = ? LIMIT 1"
        if effect := db.execute(query, (run_id,)).fetchone():
            raise _NotDeletable(
                f"{subject} has the unfinished effect {effect[0]!r}; let a worker run it, or"
                " dismiss it if it is in doubt"
            )
        run_ids += [link.run_id for link in list_links(db, run_id)]
    return run_ids


def _is_terminal(repository: RunRepository, run_id: str, row: Row, now: float) -> bool:
    """A status that was terminal may be active in this revision."""
    machine = repository.machines.get(row.machine)
    if row.kind == "terminal" and machine and machine.STATUSES.get(row.status) != "terminal":
        with suppress(UnreadableRun):
            return repository.load_run(run_id, row, now).kind == "terminal"
    return row.kind == "terminal"
