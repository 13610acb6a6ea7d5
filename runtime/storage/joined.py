"""A database on the caller's own connection, inside the caller's transaction."""

import asyncio
import os
import sqlite3
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from ..errors import StoreError, Unavailable
from .database import Database
from .sqlite import SQLite

_SAVEPOINT = "statebound"


class BridgedConnection(NamedTuple):
    """An asynchronous connection, for a thread that runs its statements on `event_loop`."""

    connection: object
    event_loop: asyncio.AbstractEventLoop


class Joined(Database):
    """A subclass also inherits from its dialect, whose own connections it never uses."""

    def __init__(self, db: Database) -> None:
        vars(self).update(vars(db))
        Database._reset_sessions(self)
        self._primary.execute = self._execute_on_cursor

    @abstractmethod
    def _execute_on_cursor(self, query: str, values: Any) -> Any: ...

    @abstractmethod
    def _open_transaction(self) -> tuple[bool, bool]:
        """Return whether it has begun a transaction, and whether to commit that after the block."""

    @abstractmethod
    def _check_database(self) -> float:
        """Raise `StoreError` unless the connection is to this store. Return the time."""

    @contextmanager
    def join_transaction(self) -> Iterator[float]:
        """Yield the time. If the block raises, what it did is undone, and nothing before it."""
        with self.translate_errors():
            has_begun, is_autocommit = self._open_transaction()
            self.execute(f"SAVEPOINT {_SAVEPOINT}", ())
        try:
            with self.translate_errors():
                now = self._check_database()
            yield self.clock() if self.clock else now
            with self.translate_errors():
                # This raises in an aborted transaction, which COMMIT would silently roll back.
                self.execute(f"RELEASE {_SAVEPOINT}", ())
                if is_autocommit:
                    self.execute("COMMIT", ())
        except BaseException:
            with suppress(self.driver_error):  # the whole transaction has been rolled back
                if has_begun:  # SQLite would keep the write lock after a savepoint's rollback
                    self.execute("ROLLBACK", ())
                else:
                    self.execute(f"ROLLBACK TO {_SAVEPOINT}", ())
                    self.execute(f"RELEASE {_SAVEPOINT}", ())
            raise
        for callback in self._primary.commit_callbacks:  # the caller's own commit is not visible
            callback()

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except self.driver_error as error:
            raise convert_error(self, error) from error

    def _raise_mismatch(self) -> None:
        raise StoreError(f"the connection is not to the database and schema of {self.name}")


def convert_error(db: Database, error: Exception) -> StoreError:
    error_type = Unavailable if db._is_transient(error) else StoreError
    return error_type(f"{db.name}: {str(error).strip()}")


class JoinedSQLite(Joined, SQLite):
    def __init__(self, db: SQLite, connection: sqlite3.Connection) -> None:
        super().__init__(db)
        self._caller_connection = connection

    def _execute_on_cursor(self, query: str, values: Any) -> Any:
        cursor = sqlite3.Cursor(self._caller_connection)  # without the connection's `row_factory`
        return cursor.execute(query, values)

    def _open_transaction(self) -> tuple[bool, bool]:
        connection = self._caller_connection
        if connection.text_factory is not str:
            raise StoreError("the connection's text_factory must be str")
        if connection.in_transaction:
            return False, False
        self.execute("BEGIN IMMEDIATE", ())
        return True, connection.autocommit is True or connection.isolation_level is None

    def _check_database(self) -> float:
        [(_, _, path), *_] = self.execute("PRAGMA database_list", ()).fetchall()
        if not (path and os.path.samefile(path, self._path)):
            self._raise_mismatch()
        # It takes the write lock. After a read, SQLite would fail instead of waiting for it.
        self.execute("UPDATE statebound_schema SET version = version WHERE FALSE", ())
        return time.time()


def join_database(db: Database, connection: object) -> Joined:
    """Raises TypeError unless `connection` is of the driver that `db` uses."""
    if isinstance(db, SQLite):
        expected = "sqlite3"
        if isinstance(connection, sqlite3.Connection):
            return JoinedSQLite(db, connection)
    else:
        from .joined_postgres import join_postgres

        expected = "psycopg"
        if joined := join_postgres(db, connection):
            return joined
    raise TypeError(
        f"connection must be a {expected} connection, not {type(connection).__name__}; from"
        " SQLAlchemy pass session.connection().connection.driver_connection, and from Django"
        " connection.connection"
    )
