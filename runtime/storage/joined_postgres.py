"""`joined` for a psycopg connection, synchronous or asynchronous."""

import asyncio
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from ..errors import StoreError
from .database import Database
from .joined import BridgedConnection, Joined
from .postgres import Postgres

_SELECT_IDENTITY = (
    "SELECT date_part('epoch', clock_timestamp()), current_database(),"
    " CAST(to_regclass('statebound_runs') AS OID)"
)
_identities: WeakKeyDictionary[Database, Any] = WeakKeyDictionary()


class _Rows:
    """The part of a cursor that the storage reads."""

    def __init__(self, rows: list[Any], rowcount: int) -> None:
        self._rows, self.rowcount = iter(rows), rowcount

    def __iter__(self) -> Iterator[Any]:
        return self._rows

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchall(self) -> list[Any]:
        return [*self._rows]


class JoinedPostgres(Joined, Postgres):
    def __init__(
        self, db: Database, connection: Any, event_loop: asyncio.AbstractEventLoop | None
    ) -> None:
        if db not in _identities:
            with db.transaction(write=False):
                _identities[db] = db.execute(_SELECT_IDENTITY, ()).fetchone()[1:]
        super().__init__(db)
        self._identity, self._caller_connection = _identities[db], connection
        self._event_loop = event_loop

    def _execute_on_cursor(self, query: str, values: Any) -> Any:
        query, values = query.replace("?", "%s"), values or None
        if self._event_loop:
            coroutine = self._execute_async(query, values)
            return asyncio.run_coroutine_threadsafe(coroutine, self._event_loop).result()
        return psycopg.Cursor(self._caller_connection, row_factory=tuple_row).execute(query, values)

    async def _execute_async(self, query: Any, values: Any) -> _Rows:
        cursor = psycopg.AsyncCursor(self._caller_connection, row_factory=tuple_row)
        await cursor.execute(query, values)
        return _Rows(await cursor.fetchall() if cursor.description else [], cursor.rowcount)

    def _open_transaction(self) -> tuple[bool, bool]:
        connection = self._caller_connection
        if connection.info.pipeline_status:
            raise StoreError("the connection must not be in pipeline mode")
        is_idle = connection.info.transaction_status == TransactionStatus.IDLE
        if is_autocommit := bool(connection.autocommit and is_idle):
            self.execute("BEGIN", ())
        return is_autocommit, is_autocommit

    def _check_database(self) -> float:
        row = self.execute(_SELECT_IDENTITY, ()).fetchone()
        if row[1:] != self._identity:
            self._raise_mismatch()
        return float(row[0])


def join_postgres(db: Database, connection: object) -> Joined | None:
    match connection:
        case psycopg.Connection():
            return JoinedPostgres(db, connection, None)
        case BridgedConnection(psycopg.AsyncConnection() as async_connection, event_loop):
            return JoinedPostgres(db, async_connection, event_loop)
    return None
