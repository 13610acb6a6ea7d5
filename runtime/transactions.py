"""The object that `Store.transaction` yields."""

import threading
from collections.abc import Callable, Collection, Mapping
from typing import Any

from .encoding import check_name
from .errors import RunExists, StoreError
from .machine import Machine, select_loaded_machine
from .policy import requests
from .policy.run import Run
from .storage.joined import Joined, convert_error
from .storage.repository import RunRepository
from .storage.transaction import RunTransaction

_MAX_LOADED_RUNS = 16


class Transaction:
    """Its methods are those of `Store`. Nothing is durable before the commit."""

    def __init__(
        self, repository: RunRepository, now: float, run_ids: Collection[str] | None
    ) -> None:
        self._repository, self._now, self._run_ids = repository, now, run_ids
        self._error: BaseException | None = None
        """An operation failed after it may have written part of its changes."""
        self._loaded: dict[str, RunTransaction] = {}
        """The runs that `load` has locked, so that `send` need not read them again."""
        self._has_ended, self._thread_id = False, threading.get_ident()

    @property
    def now(self) -> float:
        """The store's time when the transaction last waited for a lock, as a Unix timestamp."""
        return self._now

    def create(self, machine: Machine, run_id: str, /, **params: object) -> Any:
        machine = select_loaded_machine(self._repository.machines, machine)
        check_name("a run's id", run_id)
        return self._insert_run(
            Run.from_initial_state(machine, machine.new(run_id, **params), self._now)
        )

    def import_run(self, stored_form: Mapping[str, Any]) -> Any:
        return self._insert_run(
            requests.import_run(stored_form, self._repository.machines, self._now)
        )

    def send(
        self,
        run_id: str,
        event: str,
        args: Mapping[str, object] | None = None,
        *,
        by: str,
        actor: str | None = None,
        key: str | None = None,
        expected_seq: int | None = None,
        use_outbox: bool = True,
    ) -> Any:
        """A refusal that the block catches changes nothing, and the transaction goes on.

        Without `use_outbox`, the caller runs the step's effects itself: no worker sees them.
        """
        request = requests.build_request(event, args, by, actor, key, expected_seq)
        self._check_usable(run_id)
        if isinstance(run_id, str) and (locked := self._loaded.pop(run_id, None)):
            locked.run.now = self._now
        else:
            locked = self._call_reader(self._repository.lock_run, run_id, self._now)
            self._now = locked.run.now
        try:
            state = self._call_reader(requests.apply_request, locked.run, request, locked.tables)
        except locked.run.machine.Refused:
            self._save_run(locked)  # its evidence, if it has any
            raise
        if not use_outbox:
            locked.run.changed_effect_ids -= {effect.id for effect in state.effects}
        self._save_run(locked)
        return state

    def load(self, run_id: str) -> Any:
        """Lock the run until the transaction ends, and return its state."""
        self._check_usable(run_id)
        locked = self._call_reader(self._repository.lock_run, run_id, self._now)
        self._now = locked.run.now
        self._repository.cache.put_run(run_id, locked.stored)
        # The caller's own connection may roll back to a savepoint, which also releases the lock.
        if len(self._loaded) < _MAX_LOADED_RUNS and not isinstance(self._repository.db, Joined):
            self._loaded[run_id] = locked
        return locked.run.state

    def _save_run(self, locked: RunTransaction) -> None:
        self._call_writer(locked.save_changes, True)
        for run_id in locked.woken_ids:  # their rows have changed
            self._loaded.pop(run_id, None)
        self._repository.cache.put_run(locked.tables.run_id, locked.stored)

    def _insert_run(self, run: Run) -> Any:
        self._check_usable(run.state.run_id)
        stored = self._call_writer(self._repository.insert_run, run)
        self._repository.cache.put_run(run.state.run_id, stored)
        return run.state

    def _call_reader[R](self, function: Callable[..., R], *args: object) -> R:
        try:
            return function(*args)
        except self._repository.db.driver_error as error:
            self._error = convert_error(self._repository.db, error)
            raise self._error from error

    def _call_writer[R](self, function: Callable[..., R], *args: object) -> R:
        try:
            return self._call_reader(function, *args)
        except RunExists:
            raise  # nothing was written
        except BaseException as error:
            self._error = error
            raise

    def _check_usable(self, run_id: str) -> None:
        if self._has_ended:
            raise StoreError("the transaction has ended")
        if threading.get_ident() != self._thread_id:  # that thread has another connection
            raise StoreError(
                "a transaction can be used only in the thread that entered its block;"
                " enter it in this thread, or use `AsyncStore.transaction`"
            )
        self._check_no_error()
        if self._run_ids is not None and run_id not in self._run_ids:
            raise ValueError(f"the run {run_id!r} is not in the transaction's run_ids")

    def _check_no_error(self) -> None:
        if error := self._error:
            error_type = type(error) if isinstance(error, StoreError) else StoreError
            raise error_type(
                f"the transaction is rolled back, because of an earlier error: {error}"
            )
