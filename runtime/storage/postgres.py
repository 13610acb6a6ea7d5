"""The PostgreSQL dialect. It keeps no session state, so it works through a transaction pooler."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from ..errors import StoreError
from .database import LOCK_TIMEOUT_SECONDS, Database, LockTimeout, Mode
from .postgres_connections import CHANNEL, Connection, Connections, connect
from .postgres_writes import WritePipeline, convert_placeholders
from .schema import APPEND_ONLY_TABLES
from .session import Session

# Without these, a server that becomes unreachable blocks its clients for many minutes.
_DEFAULT_OPTIONS: dict[str, Any] = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}
_SECRET_OPTION = re.compile("password|secret|scram")
_URL_SCHEMES = ("postgresql://", "postgres://")

# Connection, transaction state, rollback, resources, locks, operator, system and internal errors.
_TRANSIENT_CLASSES = ("08", "25", "40", "53", "55", "57", "58", "XX")
# libpq reports no SQLSTATE for a connection that the server rejects.
_PERMANENT_REJECTION = re.compile(
    "permission denied for|authentication failed|no password supplied|pg_hba.conf|does not exist"
    "|not permitted to log in|no such (user|database)|definition of service|service file"
    "|invalid .*value|unsupported startup parameter|unrecognized configuration|conversion between"
)

_NOW = "date_part('epoch', clock_timestamp())"
_RESPONSE_TIMEOUT_SECONDS = 2 * LOCK_TIMEOUT_SECONDS
_SET_LOCK_TIMEOUT = f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'"
# A worker looks up rows by index. A plan that was cached for a small table would read all of it.
_SET_WORKER_OPTIONS = """
    SET LOCAL lock_timeout = '200ms'; SET LOCAL enable_seqscan = off; SET LOCAL jit = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off"""
# The idle timeout releases a run whose writer is frozen in the middle of a step.
_BEGIN_WRITE = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED; %s;
    SET LOCAL idle_in_transaction_session_timeout = '{LOCK_TIMEOUT_SECONDS // 2}s';
    SELECT {_NOW}, CASE WHEN current_setting('synchronous_commit') = 'off'
        THEN set_config('synchronous_commit', 'on', true) END
"""
_BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SET_LOCK_TIMEOUT}; SELECT {_NOW}"
# Inside the transaction, NOTIFY would hold a lock of the whole server until the commit is synced.
_COMMIT_AND_NOTIFY = f"COMMIT; NOTIFY {CHANNEL}"

_inherited_objects: list[object] = []
"""What a forked process has of its parent's connections. It must neither use nor finalize them."""


class Postgres(Database):
    driver_error = psycopg.Error
    is_embedded = False
    clustered = ""
    skip_locked = " FOR UPDATE SKIP LOCKED"
    select_schema_table = (
        "SELECT 1 FROM pg_tables"
        " WHERE tablename = 'statebound_schema' AND schemaname = ANY (current_schemas(false))"
    )
    schema_lock_statements = ("SELECT pg_advisory_xact_lock(hashtext('statebound_schema'))",)
    trigger_statements = (
        "CREATE OR REPLACE FUNCTION statebound_append_only() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN RAISE EXCEPTION USING MESSAGE = TG_TABLE_NAME || ' is append-only'; END $$",
        *(f"DROP TRIGGER IF EXISTS append_only ON {table}" for table in APPEND_ONLY_TABLES),
        *(
            f"CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON {table}"
            " EXECUTE FUNCTION statebound_append_only()"
            for table in APPEND_ONLY_TABLES
        ),
        "CREATE OR REPLACE FUNCTION statebound_check_delete() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN IF EXISTS (SELECT 1 FROM deleted JOIN statebound_runs USING (run_id)) THEN"
        " RAISE EXCEPTION USING MESSAGE = TG_TABLE_NAME || ' is append-only';"
        " END IF; RETURN NULL; END $$",
        *(
            f"CREATE TRIGGER check_delete AFTER DELETE ON {table} REFERENCING OLD TABLE AS deleted"
            " EXECUTE FUNCTION statebound_check_delete()"
            for table in APPEND_ONLY_TABLES
        ),
    )

    def __init__(self, conninfo: str, mode: Mode, clock: Callable[[], float] | None) -> None:
        self._options = _DEFAULT_OPTIONS | _parse_conninfo(conninfo)
        self._options["client_encoding"] = "utf8"
        self.name = _remove_secrets(conninfo)
        super().__init__(mode, clock)

    def select_for_update(self, query: str, key: str, now: float) -> tuple[Any, float]:
        # The outer query reads the time after the inner one has acquired the lock.
        locking_query = f"SELECT *, {_NOW} FROM ({query} FOR UPDATE) AS locked"
        if (row := self.execute(locking_query, (key,)).fetchone()) is None:
            return None, now
        return row[:-1], self.clock() if self.clock else row[-1]

    def try_lock_run(self, run_id: str) -> bool:
        query = "SELECT 1 FROM statebound_runs WHERE run_id = ? FOR UPDATE SKIP LOCKED"
        return self.execute(query, (run_id,)).fetchone() is not None

    def start_writes(self) -> None:
        _send_writes(self._thread.session)

    def select_by_ids(self, query: str, run_ids: Sequence[str]) -> list[Any]:
        # psycopg converts a list item by item. An id has no control character.
        query = query.replace("{ids}", "= ANY (string_to_array(?, chr(1)))")
        return self.execute(query, ["\x01".join(run_ids)]).fetchall() if run_ids else []

    def lock_by_ids(
        self, query: str, run_ids: Sequence[str], now: float
    ) -> tuple[list[Any], float]:
        locking_query = f"SELECT *, {_NOW} FROM ({query}{self.skip_locked}) AS locked"
        if rows := self.select_by_ids(locking_query, run_ids):
            now = self.clock() if self.clock else max(row[-1] for row in rows)
        return [row[:-1] for row in rows], now

    def subscribe(self, callback: Callable[[], None]) -> None:
        super().subscribe(callback)
        self._connections.start_listening(self.notify_subscribers)

    def close(self) -> None:
        super().close()
        self._connections.close()

    def _reset_sessions(self) -> None:
        super()._reset_sessions()
        self._connections = Connections(self._options)

    def _prepare_for_fork(self) -> None:
        pass

    def _resume_after_fork(self, is_child: bool) -> None:
        if is_child:
            _inherited_objects.append((self._primary, self._connections))
            self._reset_sessions()

    def _acquire_session(self, write: bool, timeout: float | None) -> Session:
        """A process that has one transaction at a time needs no pool."""
        session = self._primary
        if session.transaction_id or not session.lock.acquire(blocking=False):
            session = Session()
            session.pool = self._connections.get_pool(is_for_worker=timeout is not None)
            session.lock.acquire()
        return session

    def _begin_transaction(self, session: Session, write: bool, timeout: float | None) -> float:
        is_for_worker = timeout is not None and timeout < math.inf
        options = _SET_WORKER_OPTIONS if is_for_worker else _SET_LOCK_TIMEOUT
        statement = _BEGIN_WRITE % options if write else _BEGIN_READ
        timeout = timeout or _RESPONSE_TIMEOUT_SECONDS
        attempts_left = 1 if session.pool is None else session.pool.max_size
        while True:
            if session.pool is not None:
                session.connection = session.pool.getconn(min(timeout, LOCK_TIMEOUT_SECONDS))
            elif session.connection is None:
                session.connection, attempts_left = connect(self._options), 0
            connection: Connection = session.connection
            connection.response_timeout = timeout if timeout < math.inf else None
            try:
                cursor = connection.shared_cursor.execute(statement, prepare=False)
                break
            except psycopg.Error:
                if (attempts_left := attempts_left - 1) < 0:
                    raise
                # It was lost while idle, and nothing has been written.
                self._close_connection(session)
        session.pending_writes = {} if is_for_worker and write else None
        session.execute = session.execute_verbatim = partial(_execute_statement, session)
        while cursor.nextset():
            pass
        return float(cursor.fetchall()[0][0])

    def _commit_transaction(self, session: Session, must_notify: bool) -> None:
        _flush_writes(session)
        if session.connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            # COMMIT would roll it back and report no error.
            raise StoreError("the transaction is rolled back, because of an earlier error")
        statement = _COMMIT_AND_NOTIFY if must_notify else "COMMIT"
        session.connection.shared_cursor.execute(statement, prepare=False)

    def _roll_back(self, session: Session) -> None:
        session.pending_writes = None
        with suppress(psycopg.Error, StoreError):
            _flush_writes(session)
        super()._roll_back(session)

    def _convert_error(self, session: Session, error: Exception) -> StoreError:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            self._roll_back(session)
            return LockTimeout(f"{self.name}: {str(error).strip()}")
        session.pipeline = None
        return super()._convert_error(session, error)

    def _is_transient(self, error: Any) -> bool:
        if error.sqlstate:
            return error.sqlstate[:2] in _TRANSIENT_CLASSES
        is_connection_error = isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
        return is_connection_error and not _PERMANENT_REJECTION.search(str(error))


def _execute_statement(session: Session, sql: str, values: Sequence[Any]) -> Any:
    _flush_writes(session)
    return session.connection.shared_cursor.execute(convert_placeholders(sql), values or None)


def _send_writes(session: Session) -> None:
    if writes := session.pending_writes:
        session.pending_writes = {}
        session.pipeline = session.pipeline or WritePipeline(session.connection)
        session.pipeline.send_writes(writes)


def _flush_writes(session: Session) -> None:
    _send_writes(session)
    if pipeline := session.pipeline:
        session.pipeline = None
        pipeline.finish()


def _parse_conninfo(conninfo: str) -> dict[str, Any]:
    """Raises a StoreError that does not quote `conninfo`, as libpq's own errors do."""
    message = "the location is not a valid libpq connection string; for a file, put ./ before it"
    if conninfo.startswith(_URL_SCHEMES):
        message = "the PostgreSQL URL is not valid; write @ as %40, / as %2F and % as %25 in values"
        # libpq would read the rest of such a password as a host or a database, and then name it.
        login = conninfo.partition("://")[2].rpartition("@")[0]
        if "@" in login or "/" in login:
            raise StoreError(message)
    try:
        return dict(conninfo_to_dict(conninfo))
    except psycopg.Error, UnicodeError:
        raise StoreError(message) from None


def _remove_secrets(conninfo: str) -> str:
    """The result is a connection string that works with PGPASSWORD or ~/.pgpass."""
    if not conninfo.startswith(_URL_SCHEMES):
        options = _parse_conninfo(conninfo).items()
        return make_conninfo(**{key: value for key, value in options if not _is_secret(key)})
    scheme, _, rest = conninfo.partition("://")
    login, at_sign, rest = rest.rpartition("@")
    address, _, query = rest.partition("?")
    query = "&".join(pair for pair in query.split("&") if not _is_secret(pair.partition("=")[0]))
    return f"{scheme}://{login.partition(':')[0]}{at_sign}{address}{'?' if query else ''}{query}"


def _is_secret(option: str) -> bool:
    return bool(_SECRET_OPTION.search(unquote(option)))
