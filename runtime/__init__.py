"""Run generated machines durably. See docs/runtime.md."""

from .async_store import AsyncStore, AsyncTransaction
from .errors import (
    KeyReused,
    NewerRevision,
    RunExists,
    Stalled,
    Stopped,
    StoreError,
    Unavailable,
    UnknownRun,
)
from .fake_clock import FakeClock
from .handlers import Delay, idempotent
from .loop import Loop
from .machine import Machine
from .records import Evidence, Finding, Record, Replay, Summary, Unfinished
from .store import Store
from .transactions import Transaction
from .worker.calls import cancelled

__all__ = [
    "AsyncStore",
    "AsyncTransaction",
    "Delay",
    "Evidence",
    "FakeClock",
    "Finding",
    "KeyReused",
    "Loop",
    "Machine",
    "NewerRevision",
    "Record",
    "Replay",
    "RunExists",
    "Stalled",
    "Stopped",
    "Store",
    "StoreError",
    "Summary",
    "Transaction",
    "Unavailable",
    "Unfinished",
    "UnknownRun",
    "cancelled",
    "idempotent",
]
