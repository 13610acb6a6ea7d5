"""Applies a caller's request in a transaction of its own."""

import os
import threading
import time
from typing import Any
from weakref import WeakValueDictionary

from ..policy.requests import Request, apply_request
from .database import LOCK_TIMEOUT_SECONDS, LockTimeout
from .locks import shorten_lock_timeout, wait_for_retry
from .repository import RunRepository


class Sender:
    """Threads may share it."""

    def __init__(self, repository: RunRepository) -> None:
        self._repository, self._db = repository, repository.db
        self._run_locks: WeakValueDictionary[object, threading.Lock] = WeakValueDictionary()

    def send_request(self, run_id: str, request: Request) -> Any:
        """Return the state for the caller, or raise the machine's `Refused`."""
        if self._db.is_embedded:
            return self._commit_request(run_id, request)
        started_at = time.monotonic()
        # One connection waits for a locked run, so that its senders cannot exhaust the pool.
        # The key has the process id because a fork copies a lock that is held.
        lock = self._run_locks.setdefault((os.getpid(), str(run_id)), threading.Lock())
        if not lock.acquire(timeout=LOCK_TIMEOUT_SECONDS):
            raise LockTimeout(f"{self._db.name}: the run {run_id!r} is locked")
        try:
            while True:
                try:
                    return self._commit_request(run_id, request)
                except LockTimeout:
                    if not wait_for_retry(started_at):
                        raise
        finally:
            lock.release()

    def _commit_request(self, run_id: str, request: Request) -> Any:
        with self._db.transaction(write=True) as now:
            transaction = self._repository.lock_run(run_id, now)
            run, refusal = transaction.run, None
            try:
                state = apply_request(run, request, transaction.tables)
            except run.machine.Refused as error:
                refusal = error  # raised after the commit of any evidence
            if run.cancel_seqs:
                shorten_lock_timeout(self._db)
            transaction.save_changes(is_acknowledged=True)
        self._repository.cache.put_run(run_id, transaction.stored)
        if refusal is not None:
            raise refusal
        return state
