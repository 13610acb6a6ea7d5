"""Transactions for any number of threads, and the interface of a SQL dialect."""

import math
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, Literal
from weakref import WeakSet

from ..errors import StoreError, Unavailable
from . import leases, migration, schema
from .session import Execute, Session, check_row_count

Mode = Literal["create", "write", "read"]

LOCK_TIMEOUT_SECONDS = 30

_databases: WeakSet[Database] = WeakSet()
_fork_lock = threading.Lock()
_prepared_for_fork: list[Database] = []


class LockTimeout(Unavailable):
    """The transaction was rolled back while it waited for a row that another one has locked."""


class _ThreadState(threading.local):
    def __init__(self, session: Session) -> None:
        self.session = session


class Database(ABC):
    name: str
    """The location, with no password."""
    driver_error: type[Exception]
    is_embedded: bool
    """It runs in this process, and a writer locks all of it."""
    clustered: str
    select_schema_table: str
    schema_lock_statements: Sequence[str]
    """They serialize changes to the schema and to the order of revisions."""
    trigger_statements: Sequence[str]
    """They make the journal and the evidence append-only while their run exists."""

    skip_locked: str
    """The clause with which a SELECT locks its rows, and omits those that others have locked."""

    def __init__(self, mode: Mode, clock: Callable[[], float] | None) -> None:
        self.mode, self.clock = mode, clock
        self.transaction_count = 0
        self.is_closed = False
        self._transaction_ids = count(1)
        self._subscribers: tuple[Callable[[], None], ...] = ()
        self._subscribers_lock = threading.Lock()
        self._is_schema_1 = False
        self._reset_sessions()
        with _fork_lock:
            _databases.add(self)
        try:
            self._prepare_schema()
        except BaseException:
            self.close()
            raise

    @property
    def execute(self) -> Execute:
        """Runs SQL with `?` placeholders in this thread's transaction.

        Read the returned cursor before the next call.
        """
        return self._thread.session.execute

    @property
    def transaction_id(self) -> int:
        """Identifies this thread's transaction among all of this object's."""
        return self._thread.session.transaction_id

    @property
    def _connection(self) -> Any:
        """The connection that a transaction uses unless another thread's is in progress."""
        return self._primary.connection

    @abstractmethod
    def _acquire_session(self, write: bool, timeout: float | None) -> Session:
        """Return a session that is in no transaction, with its lock held."""

    @abstractmethod
    def _begin_transaction(self, session: Session, write: bool, timeout: float | None) -> float:
        """Connect if necessary, begin, and return the time on the clock that all workers share."""

    @abstractmethod
    def _prepare_for_fork(self) -> None: ...

    @abstractmethod
    def _resume_after_fork(self, is_child: bool) -> None: ...

    @abstractmethod
    def _is_transient(self, error: Any) -> bool:
        """Whether the operation that raised `error` may succeed if it is repeated."""

    def select_for_update(self, query: str, key: str, now: float) -> tuple[Any, float]:
        """Lock and return the row of `query`, or None, with the time after any wait for it."""
        return self.execute(query, (key,)).fetchone(), now  # a SQLite writer locks the whole file

    def try_lock_run(self, run_id: str) -> bool:
        """Lock a run's row unless another transaction holds it. Never waits."""
        return True

    def write(self, sql: str, values: Sequence[Any], expected_row_count: int | None = None) -> None:
        """Insert, update or delete one row, at the latest before the next `execute`.

        Consecutive calls may be reordered, so no two of them may change the same row. `sql` has no
        subquery, and no clause after VALUES or WHERE.
        """
        session = self._thread.session
        if session.pending_writes is not None:
            session.pending_writes.setdefault((sql, expected_row_count), []).append(values)
        elif (row_count := session.execute(sql, values).rowcount) != expected_row_count:
            check_row_count(row_count, expected_row_count)

    def start_writes(self) -> None:  # noqa: B027
        """Let a server begin with the writes so far, without waiting for it."""

    def select_by_ids(self, query: str, run_ids: Sequence[str]) -> list[Any]:
        """Run `query` with a test for membership in `run_ids` in place of `{ids}`."""
        placeholders = ", ".join("?" * len(run_ids))
        query = query.replace("{ids}", f"IN ({placeholders})")
        return [*self.execute(query, run_ids)] if run_ids else []

    def lock_by_ids(
        self, query: str, run_ids: Sequence[str], now: float
    ) -> tuple[list[Any], float]:
        """`select_by_ids` with `skip_locked`. Also returns the time after the locking."""
        return self.select_by_ids(query, run_ids), now

    def call_after_commit(self, callback: Callable[[], None]) -> None:
        self._thread.session.commit_callbacks.append(callback)

    def subscribe(self, callback: Callable[[], None]) -> None:
        """Call back, in any thread, when a caller may have made a run due. Calls can be lost."""
        with self._subscribers_lock:
            self._subscribers += (callback,)

    def unsubscribe(self, callback: Callable[[], None]) -> None:
        with self._subscribers_lock:
            self._subscribers = tuple(each for each in self._subscribers if each != callback)

    def notify_subscribers(self) -> None:
        for callback in self._subscribers:
            callback()

    def transaction(self, write: bool, timeout: float | None = None) -> TransactionBlock:
        """A block that gets the time, and commits unless it raises. A reader sees one snapshot.

        Workers pass a `timeout` for each response of a server. Their transactions have connections
        of their own, wait only briefly for a row, and notify no subscriber. A migration passes inf.
        """
        return TransactionBlock(self, write, timeout)

    def lock_schema(self) -> None:
        for statement in self.schema_lock_statements:
            self.execute(statement, ())

    def close(self) -> None:
        """Close the connections. The next transaction opens another."""
        self.is_closed = True
        with self._primary.lock:
            self._close_connection(self._primary)

    def _reset_sessions(self) -> None:
        self._primary = Session()
        self._thread = _ThreadState(self._primary)

    def _commit_transaction(self, session: Session, must_notify: bool) -> None:
        session.execute("COMMIT", ())

    def _convert_error(self, session: Session, error: Exception) -> StoreError:
        self._close_connection(session)
        error_type = Unavailable if self._is_transient(error) else StoreError
        return error_type(f"{self.name}: {str(error).strip()}")

    def _close_connection(self, session: Session) -> None:
        connection, session.connection = session.connection, None
        if connection is not None:
            with suppress(self.driver_error):
                connection.close()
            if session.pool is not None:
                session.pool.putconn(connection)

    def _roll_back(self, session: Session) -> None:
        try:
            if session.connection is not None:
                session.connection.rollback()
        except self.driver_error:
            self._close_connection(session)

    def _translate_queries(self, session: Session) -> None:
        """Translate this transaction's queries, unless a writer has migrated the store."""
        session.execute = execute = session.execute_verbatim
        self._is_schema_1 = self._read_version() == 1
        if self._is_schema_1:
            session.execute = lambda sql, values: execute(migration.translate_query(sql), values)

    def _prepare_schema(self) -> None:
        with self.transaction(write=False, timeout=LOCK_TIMEOUT_SECONDS):
            version = self._read_version()
        if (version is None and self.mode == "create") or (version == 1 and self.mode != "read"):
            with self.transaction(write=True, timeout=math.inf) as now:
                self.lock_schema()
                version = self._read_version()  # another process may have been first
                if version in (None, 1):
                    if version == 1:
                        self._check_no_worker_is_busy(now)
                    statements = migration.STATEMENTS if version else schema.STATEMENTS
                    for statement in (*statements, *self.trigger_statements):
                        self.execute(statement.replace("{clustered}", self.clustered), ())
                    version = schema.VERSION
        if version is None:
            raise StoreError(f"{self.name} is not a statebound store")
        if version > schema.VERSION:
            raise StoreError(
                f"{self.name} has schema version {version}, which is newer than this statebound's"
                f" ({schema.VERSION}); upgrade statebound"
            )
        self._is_schema_1 = version == 1

    def _check_no_worker_is_busy(self, now: float) -> None:
        """After the migration, a worker of schema 1 could not store its handlers' results."""
        # The UPDATE waits for transactions that are starting an effect, and blocks later ones.
        self.execute("UPDATE statebound_runs SET seq = seq WHERE wake_at IS NOT NULL", ())
        query = "SELECT run_id, worker, lease_until FROM statebound_runs WHERE worker IS NOT NULL"
        for run_id, worker, lease_until in self.execute(query, ()).fetchall():
            if leases.is_held(worker, lease_until, now):
                raise Unavailable(
                    f"{self.name} cannot be migrated from schema 1 while a worker of statebound"
                    f" 0.1.0 holds the lease of the run {run_id!r}; stop those workers first"
                )

    def _read_version(self) -> int | None:
        if not self.execute(self.select_schema_table, ()).fetchall():
            return None
        [(version,)] = self.execute("SELECT max(version) FROM statebound_schema", ()).fetchall()
        if not isinstance(version, int):
            raise StoreError(f"{self.name} is damaged: statebound_schema holds no version")
        return version


class TransactionBlock:
    """A class, since a generator's context manager is slower, and every step enters one."""

    __slots__ = ("_outer_session", "_session", "db", "timeout", "write")

    def __init__(self, db: Database, write: bool, timeout: float | None) -> None:
        self.db, self.write, self.timeout = db, write, timeout

    def __enter__(self) -> float:
        db, write = self.db, self.write
        if write and db.mode == "read":
            raise StoreError(f"{db.name} was opened for reading only")
        thread, writer_id = db._thread, threading.get_ident() if write else None
        self._outer_session = thread.session
        if write and self._outer_session.writer_id == writer_id:
            raise StoreError(f"this thread already has a transaction open on {db.name}")
        session = self._session = thread.session = db._acquire_session(write, self.timeout)
        try:
            db.transaction_count = session.transaction_id = next(db._transaction_ids)
            session.writer_id, db.is_closed = writer_id, False
            now = db._begin_transaction(session, write, self.timeout)
            if db._is_schema_1:
                db._translate_queries(session)
            return db.clock() if db.clock else now
        except BaseException as error:
            self.__exit__(None, error, None)
            raise

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        db, session = self.db, self._session
        callbacks, must_notify = session.commit_callbacks, self.write and self.timeout is None
        try:
            if error is not None:
                return self._abort_transaction(error)
            try:
                db._commit_transaction(session, must_notify)
            except BaseException as commit_error:
                self._abort_transaction(commit_error)
                raise
        finally:
            session.transaction_id, db._thread.session = 0, self._outer_session
            session.writer_id, session.commit_callbacks = None, []
            if session.pool is not None and session.connection is not None:
                session.pool.putconn(session.connection)
            try:
                session.lock.release()
            except RuntimeError:  # the block was entered in another thread, which owns the lock
                session.lock = threading.RLock()
        for callback in callbacks:
            callback()
        if must_notify and db._subscribers:
            db.notify_subscribers()

    def _abort_transaction(self, error: BaseException) -> None:
        if isinstance(error, self.db.driver_error):
            raise self.db._convert_error(self._session, error) from None
        self.db._roll_back(self._session)


def list_open_databases() -> list[Database]:
    with _fork_lock:
        return [db for db in _databases if not db.is_closed]


def _prepare_for_fork() -> None:
    _fork_lock.acquire()
    for db in [*_databases]:
        db._prepare_for_fork()
        _prepared_for_fork.append(db)


def _resume_after_fork(is_child: bool) -> None:
    while _prepared_for_fork:
        db = _prepared_for_fork.pop()
        if is_child:
            db._subscribers, db._subscribers_lock = (), threading.Lock()
        db._resume_after_fork(is_child)
    _fork_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_prepare_for_fork,
        after_in_parent=lambda: _resume_after_fork(False),
        after_in_child=lambda: _resume_after_fork(True),
    )
