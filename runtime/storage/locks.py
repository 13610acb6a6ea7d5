"""Keeps transactions that use several runs from deadlocking, whatever their order of use."""

import time
from collections.abc import Collection

from .database import LOCK_TIMEOUT_SECONDS, Database
from .joined import convert_error

_MAX_ADVISORY_LOCKS = 64  # PostgreSQL's default share of the lock table for one transaction
_RETRY_SECONDS = 0.02

# The keys include the table's id, so that the stores of different schemas do not share locks.
_TABLE_ID = "CAST(CAST('statebound_runs' AS REGCLASS) AS INTEGER)"
_NOW = "date_part('epoch', clock_timestamp())"
_LOCK_STORE = f"SELECT {_NOW} FROM pg_advisory_xact_lock({_TABLE_ID}, 0)"
# A run's key is that of its root, because a cancellation locks descendants that were not declared.
_LOCK_IDS = f"""
    WITH RECURSIVE ancestors (id, parent_id) AS (
        SELECT id, (SELECT parent_run_id FROM statebound_children WHERE run_id = id)
        FROM unnest(CAST(? AS TEXT[])) AS id
        UNION SELECT parent_id,
            (SELECT parent_run_id FROM statebound_children WHERE run_id = parent_id)
        FROM ancestors WHERE parent_id IS NOT NULL
    )
    SELECT {_NOW}, count(pg_advisory_xact_lock({_TABLE_ID}, key))
    FROM pg_advisory_xact_lock_shared({_TABLE_ID}, 0), (
        SELECT DISTINCT hashtext(id) | 1 AS key FROM ancestors WHERE parent_id IS NULL ORDER BY key
    ) AS keys
"""


def lock_run_ids(db: Database, run_ids: Collection[str] | None, now: float) -> float:
    """Wait for each transaction that may use a tree of `run_ids`, or any. Return the time then.

    A row lock would not do: a run may not exist yet, and `run_ids` may be unknown.
    """
    if db.is_embedded:
        return now
    try:
        if run_ids is None or len(run_ids) > _MAX_ADVISORY_LOCKS:
            row = db.execute(_LOCK_STORE, ()).fetchone()
        else:
            row = db.execute(_LOCK_IDS, ([*run_ids],)).fetchone()
    except db.driver_error as error:
        raise convert_error(db, error) from error
    return db.clock() if db.clock else float(row[0])


def shorten_lock_timeout(db: Database) -> None:
    """For a writer that takes no turn, before it waits for a row while it holds another.

    In a cycle it then raises `LockTimeout` before the server's default `deadlock_timeout` of 1 s
    aborts the other transaction. Repeat it if `wait_for_retry` returns true.
    """
    if not db.is_embedded:
        db.execute("SET LOCAL lock_timeout = '400ms'", ())


def wait_for_retry(started_at: float) -> bool:
    """Return False if the usual lock timeout has elapsed since the monotonic time `started_at`."""
    time.sleep(_RETRY_SECONDS)
    return time.monotonic() - started_at < LOCK_TIMEOUT_SECONDS
