"""Tracks the handlers of one `Loop` that are still running after their cancellation."""

import os
import threading
import time
from contextlib import suppress

from ..errors import StoreError
from ..storage import leases
from ..storage.database import Database
from ..storage.overdue import OverdueHandler, store_overdue_handlers
from .results import EffectCall

_GRACE_SECONDS = 1  # a handler that ends within this time costs no write
_CHECK_SECONDS = 0.2


class OverdueCalls:
    """A thread reports them to the store, also after their worker has returned."""

    _is_reporting: bool

    def __init__(self, db: Database, lease: float) -> None:
        self._db, self._lease = db, lease
        self._reset_process_state()

    def add_call(self, run_id: str, effect_call: EffectCall) -> None:
        if self._pid != os.getpid():
            self._reset_process_state()
        with self._lock:
            self._calls[run_id] = [*self._calls.get(run_id, ()), effect_call]
            if not self._is_reporting:
                with suppress(RuntimeError):  # the process has reached its thread limit
                    threading.Thread(target=self._report_calls, daemon=True).start()
                    self._is_reporting = True

    def list_calls(self, run_id: str) -> list[EffectCall]:
        if run_id not in self._calls or self._pid != os.getpid():
            return []
        return [each for each in self._calls.get(run_id, ()) if not each.call.is_done]

    def _reset_process_state(self) -> None:
        self._pid, self._lock = os.getpid(), threading.Lock()
        self._is_reporting = False
        self._calls: dict[str, list[EffectCall]] = {}

    def _report_calls(self) -> None:
        owner_id, stored_keys, renew_at = leases.create_worker_id(), set[object](), 0.0
        while True:
            time.sleep(min(_CHECK_SECONDS, self._lease / 3))
            now = time.monotonic()
            with self._lock:
                self._calls = {key: calls for key in self._calls if (calls := self.list_calls(key))}
                if not self._calls and (not stored_keys or now > renew_at + self._lease):
                    self._is_reporting = False
                    return
                handlers = [
                    OverdueHandler(run_id, each.effect.id, each.effect.name, duration)
                    for run_id, calls in self._calls.items()
                    for each in calls
                    if (duration := now - (each.call.cancelled_at or now)) >= _GRACE_SECONDS
                ]
            keys: set[object] = {handler.effect_id for handler in handlers}
            if (keys != stored_keys or (keys and now >= renew_at)) and not self._db.is_closed:
                with suppress(StoreError):
                    store_overdue_handlers(self._db, owner_id, handlers, self._lease)
                    stored_keys, renew_at = keys, now + self._lease / 3
