"""Connections to PostgreSQL: a timeout for each response, the pools, and the listener."""

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any
from weakref import WeakMethod, finalize

import psycopg
from psycopg.errors import _WaitTimeout
lazy from psycopg_pool import ConnectionPool

CHANNEL = "statebound"

_CALLER_POOL_SIZE = 10
_WORKER_POOL_SIZE = 4
_MAX_IDLE_SECONDS = 60
_CONFIGURE_TIMEOUT_SECONDS = 10
_RECONNECT_SECONDS = 1


class Connection(psycopg.Connection[Any]):
    response_timeout: float | None = _CONFIGURE_TIMEOUT_SECONDS
    """TCP keepalives cannot detect a server process that is frozen on a live host."""

    @cached_property
    def shared_cursor(self) -> psycopg.Cursor[Any]:
        return self.cursor()

    @cached_property
    def statement_names(self) -> dict[bytes, bytes]:
        """The statements that `WritePipeline` has prepared."""
        return {}

    def rollback(self) -> None:
        super().rollback()
        if self.statement_names:  # psycopg may have deallocated them, or they may have failed
            self.statement_names.clear()
            self.execute("DEALLOCATE ALL", prepare=False)

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.response_timeout)
        except _WaitTimeout:
            self.pgconn.finish()
            message = f"the server did not respond within {self.response_timeout:g} s"
            raise psycopg.OperationalError(message) from None


def connect(options: Mapping[str, Any]) -> Connection:
    connection = Connection.connect(**options, autocommit=True, prepare_threshold=None)
    _configure_connection(connection)
    return connection


def _configure_connection(connection: Connection) -> None:
    # A pooler announces a process id of its own. Prepared statements would collide behind it.
    if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
        connection.prepare_threshold = 5


class Connections:
    """The connections of one store besides its first. Each is opened when it is first needed."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._pools: dict[bool, ConnectionPool[Connection]] = {}
        self._stop_listening: threading.Event | None = None

    def get_pool(self, is_for_worker: bool) -> ConnectionPool[Connection]:
        """Workers have their own pool, which callers that wait for a locked row cannot exhaust."""
        with self._lock:
            if is_for_worker not in self._pools:
                self._pools[is_for_worker] = ConnectionPool(
                    connection_class=Connection,
                    kwargs={**self._options, "autocommit": True, "prepare_threshold": None},
                    min_size=0,
                    max_size=_WORKER_POOL_SIZE if is_for_worker else _CALLER_POOL_SIZE,
                    open=True,
                    configure=_configure_connection,
                    max_idle=_MAX_IDLE_SECONDS,
                    reconnect_timeout=_RECONNECT_SECONDS,
                    reconnect_failed=_resume_waiting_clients,
                    num_workers=1,
                )
                finalize(self, _close_pool, self._pools[is_for_worker], os.getpid())
            return self._pools[is_for_worker]

    def start_listening(self, method: Callable[[], None]) -> None:
        """Call `method` after each notification, until `close` or the end of its object."""
        with self._lock:
            if self._stop_listening is None:
                self._stop_listening = threading.Event()
                arguments = (self._options, WeakMethod(method), self._stop_listening)
                threading.Thread(target=_forward_notifications, args=arguments, daemon=True).start()

    def close(self) -> None:
        with self._lock:
            pools, self._pools = self._pools, {}
            if self._stop_listening is not None:
                self._stop_listening.set()
                self._stop_listening = None
        for pool in pools.values():
            pool.close()


def _close_pool(pool: ConnectionPool[Connection], owner_pid: int) -> None:
    """For a store that is never closed. The pool's own finalizer fails at the process's exit."""
    if os.getpid() == owner_pid:
        pool.close(timeout=1)  # with 0 it logs a warning for each thread


def _resume_waiting_clients(pool: ConnectionPool[Connection]) -> None:
    """After `reconnect_timeout` the pool connects again only for a new request, so make one."""
    if pool.get_stats().get("requests_waiting"):
        with suppress(psycopg.OperationalError):
            pool.putconn(pool.getconn(timeout=0.001))


def _forward_notifications(
    options: Mapping[str, Any], reference: WeakMethod[Callable[[], None]], stop: threading.Event
) -> None:
    while reference() and not stop.is_set():
        with suppress(psycopg.Error), connect(options) as connection:
            if connection.prepare_threshold is None:
                return  # a pooler would deliver the notifications to other clients
            connection.execute(f"LISTEN {CHANNEL}")
            is_notified = True  # one may have been sent before LISTEN
            while (method := reference()) and not stop.is_set():
                if is_notified:
                    method()
                del method
                is_notified = bool([*connection.notifies(timeout=0.5, stop_after=1)])
        stop.wait(_RECONNECT_SECONDS)
