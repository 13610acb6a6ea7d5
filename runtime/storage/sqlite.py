"""The SQLite dialect."""

import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from stat import S_ISDIR
from typing import Any

from ..errors import StoreError, Unavailable
from .database import LOCK_TIMEOUT_SECONDS, Database, Mode
from .schema import APPEND_ONLY_TABLES
from .session import Session

_READER_COUNT = 4

_TRANSIENT_CODES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_INTERRUPT,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PROTOCOL,
)
# REPLACE deletes a conflicting row without running DELETE triggers, so the INSERT is refused.
_UNIQUE_KEYS: dict[str, list[tuple[str, ...]]] = {
    "statebound_journal": [("run_id", "seq"), ("run_id", "key")],
    "statebound_evidence": [("run_id", "entry_index"), ("rowid",)],
    "statebound_texts": [("run_id", "reference"), ("rowid",)],
}


def _build_triggers(table: str) -> list[str]:
    matches = (" AND ".join(f"{name} = NEW.{name}" for name in key) for key in _UNIQUE_KEYS[table])
    conflict = " OR ".join(
        f"(NEW.{key[-1]} NOT NULL AND EXISTS (SELECT 1 FROM {table} WHERE {match}))"
        for key, match in zip(_UNIQUE_KEYS[table], matches, strict=True)
    )
    run_exists = "EXISTS (SELECT 1 FROM statebound_runs WHERE run_id = OLD.run_id)"
    return [f"DROP TRIGGER IF EXISTS {table}_no_delete"] + [  # that of schema 1 has no condition
        f"CREATE TRIGGER IF NOT EXISTS {table}_no_{name} BEFORE {verb} ON {table} {condition}"
        f" BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
        for name, verb, condition in [
            ("update", "UPDATE", ""),
            ("delete", "DELETE", f"WHEN {run_exists}"),
            ("replace", "INSERT", f"WHEN {conflict}"),
        ]
    ]


class SQLite(Database):
    driver_error = sqlite3.Error
    is_embedded = True
    clustered = "WITHOUT ROWID"
    select_schema_table = "SELECT 1 FROM sqlite_master WHERE name = 'statebound_schema'"
    schema_lock_statements = ()
    skip_locked = ""
    trigger_statements = tuple(
        sql for table in APPEND_ONLY_TABLES for sql in _build_triggers(table)
    )

    def __init__(self, path: str, mode: Mode, clock: Callable[[], float] | None) -> None:
        self.name = path
        self._path = Path(path).absolute()
        # SQLite gives one message for all of these: "unable to open database file".
        try:
            if S_ISDIR(self._path.stat().st_mode):
                raise StoreError(f"{path} is a directory, and a store is a file")
        except FileNotFoundError, NotADirectoryError:
            if mode != "create":
                raise StoreError(f"there is no store at {path}") from None
            if not self._path.parent.is_dir():
                raise StoreError(f"there is no directory {Path(path).parent} for {path}") from None
        except OSError as error:
            raise StoreError(f"{path}: {error.strerror}") from None
        super().__init__(mode, clock)

    def close(self) -> None:
        for session in self._readers:
            with session.lock:
                self._close_connection(session)
        super().close()

    def _reset_sessions(self) -> None:
        super()._reset_sessions()
        self._readers = [Session() for _ in range(_READER_COUNT)]

    def _acquire_session(self, write: bool, timeout: float | None) -> Session:
        """Callers read on connections of their own, so that a long read delays no write."""
        session = self._primary
        if not write and timeout is None:
            for session in self._readers:
                if not session.transaction_id and session.lock.acquire(blocking=False):
                    return session
        if not session.lock.acquire(timeout=LOCK_TIMEOUT_SECONDS):
            raise Unavailable(f"{self.name}: another thread holds the database")
        if session.transaction_id:
            session.lock.release()
            raise StoreError(f"this thread already has a transaction open on {self.name}")
        return session

    def _prepare_for_fork(self) -> None:
        """No connection may cross a fork: a child would rely on locks that it does not hold."""
        for session in (self._primary, *self._readers):
            session.lock.acquire()
            self._close_connection(session)

    def _resume_after_fork(self, is_child: bool) -> None:
        for session in (self._primary, *self._readers):
            session.lock.release()

    def _open_connection(self) -> sqlite3.Connection:
        access = {"create": "rwc", "write": "rw", "read": "ro"}[self.mode]
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode={access}",
            uri=True,
            timeout=LOCK_TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync does not flush the drive
            connection.execute("PRAGMA wal_autocheckpoint = 2000")  # the usual 4 MB, in our pages
            if self.mode == "create":
                # A step writes two or three whole pages. This applies only to a new file.
                connection.execute("PRAGMA page_size = 2048")
                _enable_wal(connection)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _begin_transaction(self, session: Session, write: bool, timeout: float | None) -> float:
        if session.connection is None:
            session.connection = self._open_connection()
            session.execute_verbatim = session.connection.cursor().execute
        session.execute = session.execute_verbatim
        session.execute("BEGIN IMMEDIATE" if write else "BEGIN", ())
        return time.time()

    def _is_transient(self, error: Any) -> bool:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_CANTOPEN:  # a missing permission, or no free file descriptor
            return os.access(self._path, os.R_OK) and os.access(self._path.parent, os.W_OK)
        return code in _TRANSIENT_CODES


def _enable_wal(connection: sqlite3.Connection) -> None:
    # Processes that switch a new file concurrently get SQLITE_BUSY at once, despite the timeout.
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
