"""A connection, and the transaction that one thread has open on it."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import StoreError

type Execute = Callable[[str, Sequence[Any]], Any]


class Session:
    __slots__ = (
        "commit_callbacks",
        "connection",
        "execute",
        "execute_verbatim",
        "lock",
        "pending_writes",
        "pipeline",
        "pool",
        "transaction_id",
        "writer_id",
    )

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.connection: Any = None
        self.pool: Any = None
        """The pool to which `connection` returns, if it is borrowed."""
        self.execute: Execute
        self.execute_verbatim: Execute
        self.transaction_id = 0
        """0 between transactions."""
        self.writer_id: int | None = None
        """The thread that has a write transaction open."""
        self.pending_writes: dict[tuple[str, int | None], list[Sequence[Any]]] | None = None
        """The values by statement and expected row count, if this transaction defers writes."""
        self.pipeline: Any = None
        """The deferred writes that have been sent and whose results have not been read."""
        self.commit_callbacks: list[Callable[[], None]] = []


def check_row_count(row_count: int, expected_row_count: int | None) -> None:
    if expected_row_count is not None and row_count != expected_row_count:
        raise StoreError("a run changed although it was locked")
