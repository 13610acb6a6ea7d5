"""The public interface to stored runs."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from types import ModuleType
from typing import Any, Self, cast

from .encoding import check_count, check_name
from .errors import StoreError, UnknownRun, UnreadableRun
from .machine import Machine, check_machine, select_loaded_machine
from .policy import requests
from .policy.run import Run
from .records import Evidence, Finding, Record, Replay, Summary, Unfinished
from .storage import deletion, revisions
from .storage.cache import RunCache
from .storage.database import Mode
from .storage.doctor import list_findings
from .storage.joined import join_database
from .storage.listing import list_descendant_summaries, list_summaries
from .storage.location import open_database
from .storage.locks import lock_run_ids
from .storage.replay import replay_run
from .storage.repository import RunRepository
from .storage.sending import Sender
from .storage.tables import RunTables
from .storage.transaction import list_current_effects
from .transactions import Transaction


class _ThreadState(threading.local):
    transaction: Transaction | None = None


class Store:
    """Runs of `machines`, in a SQLite file, in PostgreSQL or on Temporal. Threads may share it.

    Mode "create" creates a missing store; "write" and "read" require one. Except in mode "read",
    a revision that the store has not seen becomes the newest of its machine.
    `clock` replaces the database's time, in tests.
    """

    def __new__(cls, location: str | os.PathLike[str] = "", *_: Any, **__: Any) -> Self:
        if not (isinstance(location, str) and location.lstrip().startswith("temporal://")):
            return super().__new__(cls)
        try:
            from .temporal.store import TemporalStore
        except ImportError as error:
            raise StoreError(f"Temporal needs statebound's `temporal` extra: {error}") from None
        return create_instance(cls, TemporalStore)

    def __init__(
        self,
        location: str | os.PathLike[str],
        machines: Iterable[Machine],
        *,
        mode: Mode = "create",
        clock: Callable[[], float] | None = None,
    ) -> None:
        if mode not in ("create", "write", "read"):
            raise ValueError(f"mode must be create, write or read, not {mode!r}")
        if isinstance(machines, ModuleType | str):
            raise TypeError("machines is a list of generated modules")
        self.machines: dict[str, Machine] = {}
        for machine in machines:
            check_machine(machine)
            if self.machines.setdefault(machine.MACHINE, machine).DIGEST != machine.DIGEST:
                raise ValueError(f"two revisions of the machine {machine.MACHINE} were given")
        self._thread = _ThreadState()
        self._open_location(os.fspath(location), mode, clock)

    def _open_location(self, location: str, mode: Mode, clock: Callable[[], float] | None) -> None:
        self._db = open_database(location, mode, clock)
        self._repository = RunRepository(self._db, self.machines)
        self._sender = Sender(self._repository)
        if mode != "read":
            revisions.register_revisions(self._db, self.machines.values())

    @property
    def location(self) -> str:
        """The path or the connection string, with no password."""
        return self._db.name

    def __repr__(self) -> str:
        return f"<Store {self.location}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def create(self, machine: Machine, run_id: str, /, **params: object) -> Any:
        """Start a run, as `machine.new` does, and return its state. Raises `RunExists`."""
        machine = select_loaded_machine(self.machines, machine)
        check_name("a run's id", run_id)
        state = machine.new(run_id, **params)
        return self._insert_run(lambda now: Run.from_initial_state(machine, state, now))

    def import_run(self, stored_form: Mapping[str, Any]) -> Any:
        """Store a run in the state of `stored_form`, with all alarms starting now.

        Raises `RunExists`, or ValueError if the form is invalid or has an open ticket.
        """
        return self._insert_run(lambda now: requests.import_run(stored_form, self.machines, now))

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
    ) -> Any:
        """Take one step and return the new, durable state. Raises the machine's `Refused`.

        If the run is not at step `expected_seq`, the refusal's code is "stale". If `key` was
        already used with the same content, nothing changes, and the result is the current state
        with the `effects` of the key's own step.
        """
        request = requests.build_request(event, args, by, actor, key, expected_seq)
        self._check_no_transaction()
        return self._sender.send_request(run_id, request)

    @contextmanager
    def transaction(
        self, connection: object = None, *, run_ids: Iterable[str] | None = None
    ) -> Iterator[Transaction]:
        """Change several runs, all or none. With `connection`, inside that one's transaction.

        On PostgreSQL it waits for other such transactions: for all, or with `run_ids`, which are
        then the only runs that it may use, for those that may use a run of the same trees.
        """
        self._check_no_transaction()
        if self._db.mode == "read":
            raise StoreError(f"{self.location} was opened for reading only")
        declared_ids = None if run_ids is None else frozenset(_list_run_ids(run_ids))
        joined = None if connection is None else join_database(self._db, connection)
        db, cache = joined or self._db, RunCache(self._repository.cache)
        block_error = None
        try:
            with joined.join_transaction() if joined else db.transaction(write=True) as now:
                now = lock_run_ids(db, declared_ids, now)
                transaction = Transaction(
                    RunRepository(db, self.machines, cache), now, declared_ids
                )
                self._thread.transaction = transaction
                try:
                    yield transaction
                except db.driver_error as error:  # from the caller's own statement
                    block_error = error
                    raise
                finally:
                    transaction._has_ended = True  # possibly in another thread
                    if self._thread.transaction is transaction:
                        self._thread.transaction = None
                transaction._check_no_error()
        except StoreError:
            if block_error is None:
                raise
            raise block_error from None
        if not joined:  # the caller's transaction may yet be rolled back
            cache.copy_to_fallback()

    def load(self, run_id: str) -> Any:
        with self._begin_read() as (repository, _):
            stored = repository.read_stored_run(run_id)
        repository.cache.put_run(run_id, stored)
        return stored.snapshot.state

    def machine_of(self, run_id: str) -> Machine:
        with self._begin_read() as (repository, _):
            return repository.get_machine(run_id, repository.read_row(run_id))

    def runs(
        self, *, machine: str | None = None, status: str | None = None, limit: int | None = None
    ) -> list[Summary]:
        """Summaries, most recently updated first. `status` is a status, a group or a kind."""
        check_count("limit", limit)
        _check_machine_name(machine)
        with self._begin_read() as (repository, now):
            return list_summaries(repository, now, machine, status, limit)

    def list_children(self, run_id: str) -> list[Summary]:
        """The runs that this one has started, oldest first."""
        with self._begin_read() as (repository, now):
            return list_descendant_summaries(repository, now, run_id, is_recursive=False)

    def list_descendants(self, run_id: str) -> list[Summary]:
        """The run's children, oldest first, each followed by its own descendants."""
        with self._begin_read() as (repository, now):
            return list_descendant_summaries(repository, now, run_id, is_recursive=True)

    def history(self, run_id: str, *, last: int | None = None) -> list[Record]:
        """A record for each accepted event, or for the `last` ones, oldest first."""
        check_count("last", last)
        with self._begin_read() as (repository, _):
            seq = repository.read_row(run_id).seq
            first_seq = 1 if last is None else max(1, seq + 1 - last)
            records = RunTables(repository.db, run_id).list_records(first_seq)
        return [record for record in records if record.event]  # an import has no event

    def evidence(self, run_id: str) -> list[Evidence]:
        """The run's audit records, oldest first."""
        with self._begin_read() as (repository, _):
            repository.read_row(run_id)
            return RunTables(repository.db, run_id).list_evidence()

    def unfinished(self, run_id: str) -> list[Unfinished]:
        """The run's effects that are not complete, oldest first, without its children."""
        with self._begin_read() as (repository, now):
            row = repository.read_row(run_id)
            return list_current_effects(RunTables(repository.db, run_id), row, now)

    def replay(self, run_id: str) -> Replay:
        """Rebuild the run from its journal and compare. Runs no effect and writes nothing."""
        with self._begin_read() as (repository, now):
            return replay_run(repository, run_id, now)

    def doctor(self, *, options: str | None = None) -> list[Finding]:
        """What needs an operator. `options` selects this store in the findings' commands."""
        with self._begin_read() as (repository, now):
            return list_findings(repository, now, options)

    def retry(
        self,
        run_id: str,
        effect_id: str | None = None,
        *,
        actor: str,
        expected_attempts: int | None = None,
    ) -> None:
        """Run an effect in doubt once more. With no effect, end a stall or a delay of `decide`."""
        check_name("actor", actor)
        if effect_id is None and expected_attempts is not None:
            raise ValueError("expected_attempts needs an effect id")
        self._check_no_transaction()
        check_count("expected_attempts", expected_attempts)
        if effect_id is None:
            self._retry_decision(run_id, actor)
        else:
            self._resolve_effect(run_id, effect_id, actor, expected_attempts, is_retried=True)

    def dismiss(
        self, run_id: str, effect_id: str, *, actor: str, expected_attempts: int | None = None
    ) -> None:
        """Remove an effect in doubt. Its ticket, if it has one, still has to be settled."""
        self._check_no_transaction()
        check_name("actor", actor)
        check_count("expected_attempts", expected_attempts)
        self._resolve_effect(run_id, effect_id, actor, expected_attempts, is_retried=False)

    def retry_stalled(self, *, actor: str, machine: str | None = None) -> list[str]:
        """End the stall of each run that the store's modules can load, and return their ids."""
        check_name("actor", actor)
        _check_machine_name(machine)
        self._check_no_transaction()
        with self._db.transaction(write=False):
            rows = self._db.execute(
                "SELECT run_id FROM statebound_runs WHERE kind != 'terminal'"
                " AND stalled IS NOT NULL AND machine = coalesce(?, machine)",
                (machine,),
            ).fetchall()
        run_ids = []
        for (run_id,) in sorted(rows):
            with suppress(UnknownRun, UnreadableRun), self._repository.open_run(run_id) as locked:
                if locked.run.stalled and locked.run.kind == "active":
                    requests.retry_decision(locked.run, actor)
                    run_ids.append(run_id)
        return run_ids

    def delete_runs(
        self,
        *,
        ended_before: datetime | None = None,
        machine: str | None = None,
        run_ids: Iterable[str] | None = None,
    ) -> int:
        """Delete ended trees whole, by age or by their roots' ids. Return the number of runs.

        By age, a tree with a live run or an unfinished effect is skipped. By id, it is an error.
        """
        self._check_no_transaction()
        _check_machine_name(machine)
        if run_ids is not None and ended_before is None and machine is None:
            return self._delete_trees_by_id(_list_run_ids(run_ids))
        if run_ids is not None or ended_before is None:
            raise ValueError("pass either run_ids, or ended_before and optionally machine")
        if not isinstance(ended_before, datetime):
            raise TypeError(f"ended_before must be a datetime, not {ended_before!r:.100}")
        return self._delete_trees_by_age(ended_before, machine)

    def roll_back(self, machine: Machine, *, actor: str) -> None:
        """Make the revision of `machine` the newest, so that it loads the runs of all others."""
        machine = select_loaded_machine(self.machines, machine)
        check_name("actor", actor)
        self._check_no_transaction()
        with self._db.transaction(write=True) as now:
            self._db.lock_schema()
            revisions.activate_revision(self._db, machine, now, actor)

    def _insert_run(self, build_run: Callable[[float], Run]) -> Any:
        self._check_no_transaction()
        with self._db.transaction(write=True) as now:
            stored = self._repository.insert_run(run := build_run(now))
        self._repository.cache.put_run(run.state.run_id, stored)
        return run.state

    def _retry_decision(self, run_id: str, actor: str) -> None:
        with self._repository.open_run(run_id) as transaction:
            requests.retry_decision(transaction.run, actor)

    def _resolve_effect(
        self, run_id: str, effect_id: str, actor: str, attempts: int | None, is_retried: bool
    ) -> None:
        with self._repository.open_run(run_id) as transaction:
            effects = list_current_effects(transaction.tables, transaction.row, transaction.run.now)
            effect = requests.select_effect_in_doubt(run_id, effects, effect_id, attempts)
            resolve = requests.retry_effect if is_retried else requests.dismiss_effect
            resolve(transaction.run, effect, actor)

    def _delete_trees_by_id(self, run_ids: list[str]) -> int:
        return deletion.delete_trees_by_id(self._repository, run_ids)

    def _delete_trees_by_age(self, ended_before: datetime, machine: str | None) -> int:
        return deletion.delete_trees_by_age(self._repository, ended_before.timestamp(), machine)

    @contextmanager
    def _begin_read(self) -> Iterator[tuple[RunRepository, float]]:
        """Inside `transaction`, a read is part of it and sees its changes."""
        if (transaction := self._thread.transaction) and not transaction._has_ended:
            yield transaction._repository, transaction.now
        else:
            with self._db.transaction(write=False) as now:
                yield self._repository, now

    def _check_no_transaction(self) -> None:
        if (transaction := self._thread.transaction) and not transaction._has_ended:
            raise StoreError(
                "a write inside `store.transaction()` would wait for that transaction's locks;"
                " call the transaction's own method, or write after the block"
            )


def _check_machine_name(machine: object) -> None:
    if not isinstance(machine, str | None):
        raise TypeError(f"machine must be a name, as `module.MACHINE` is, not {machine!r:.100}")


def create_instance[T](cls: type[T], host_class: type) -> T:
    """An uninitialized `host_class`, which is also a `cls` if that is an application's subclass."""
    if not issubclass(host_class, cls):
        host_class = (
            cls if issubclass(cls, host_class) else type(cls.__name__, (cls, host_class), {})
        )
    return cast(T, object.__new__(host_class))


def _list_run_ids(run_ids: Iterable[str]) -> list[str]:
    if isinstance(run_ids, str):
        raise TypeError("run_ids is a list of ids")
    for run_id in (result := [*run_ids]):
        check_name("a run's id", run_id)
    return result
