"""Decides when a worker reads the store: at each interval, and after a notification."""

import time
from collections.abc import Callable

_MAX_MUTE_SECONDS = 0.1


class PollTimer:
    def __init__(self, interval: float, wake_worker: Callable[[], None]) -> None:
        self._interval, self._wake_worker = interval, wake_worker
        self._is_notified = False
        # Times on the monotonic clock
        self._poll_at = self._muted_until = 0.0

    @property
    def due_at(self) -> float:
        return min(self._poll_at, self._muted_until) if self._is_notified else self._poll_at

    def notify(self) -> None:
        """Safe from any thread."""
        if not self._is_notified:
            self._is_notified = True
            self._wake_worker()

    def request_poll(self, at: float = 0) -> None:
        self._poll_at = min(self._poll_at, at)

    def restart(self) -> None:
        """Call this just before a poll."""
        self._is_notified, self._poll_at = False, time.monotonic() + self._interval

    def mute(self) -> None:
        """Call this after a poll that found nothing, or each `send` makes every worker poll."""
        self._muted_until = time.monotonic() + min(self._interval, _MAX_MUTE_SECONDS)
