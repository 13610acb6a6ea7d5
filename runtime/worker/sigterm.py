"""Calls back on SIGTERM while a loop is running."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_callbacks: list[Callable[[], None]] = []
_previous_handler: Any = None


@contextmanager
def call_on_sigterm(callback: Callable[[], None]) -> Iterator[None]:
    """Register `callback` for the block, in the main thread only. Blocks may end in any order."""
    global _previous_handler
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    if not _callbacks:
        _previous_handler = signal.signal(signal.SIGTERM, _handle_sigterm)
    _callbacks.append(callback)
    try:
        yield
    finally:
        _callbacks.remove(callback)
        if not _callbacks:
            signal.signal(signal.SIGTERM, _previous_handler or signal.SIG_DFL)


def _handle_sigterm(number: int, frame: object) -> None:
    for callback in _callbacks:
        callback()
    if callable(_previous_handler):
        _previous_handler(number, frame)


def _reset_after_fork() -> None:
    """A process that a handler forks has no loop to drain, so SIGTERM must terminate it."""
    if _callbacks:
        _callbacks.clear()
        signal.signal(signal.SIGTERM, _previous_handler or signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
