"""Deterministic resource limits and cancellation."""

import time
from collections.abc import Callable

from .representation import TermCounter, current_counter

# Work is counted, not timed, so that verdicts repeat. This many units take about a second.
UNITS_PER_SECOND = 3_000_000
TIMEOUT_FACTOR = 8  # the wall-clock backstop, as a multiple of the counted limit


class Cancelled(Exception):
    """The check was aborted through its `CancellationToken`."""


class CancellationToken:
    """Aborts the checks that were given this token. Any thread may call `cancel`."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self.interrupts: set[Callable[[], None]] = set()  # one for each running solver call

    def cancel(self) -> None:
        self.is_cancelled = True
        for interrupt in self.interrupts.copy():
            interrupt()


class ResourceBudget(TermCounter):
    """The work of one check. It counts the terms built in the context that created it."""

    def __init__(
        self,
        effort: float,
        progress: Callable[[str], None] | None = None,
        cancellation: CancellationToken | None = None,
    ) -> None:
        current_counter.set(self)
        self.cancellation = cancellation or CancellationToken()
        self.effort = int(effort * UNITS_PER_SECOND)
        self.report_progress = progress or (lambda stage: None)
        self.restart_effort()

    def restart_effort(self) -> None:
        """Allow the whole effort again, for another question."""
        self.limit, self.spent = self.effort, 0
        self._deadline = time.monotonic() + TIMEOUT_FACTOR * self.effort / UNITS_PER_SECOND + 30

    def get_limit_after(self, seconds: float) -> int:
        """The value of `spent` after `seconds` more effort, at most `limit`."""
        return min(self.spent + int(seconds * UNITS_PER_SECOND), self.limit)

    def get_effort_share(self, fraction: float) -> int:
        return int(self.effort * fraction)

    def is_below(self, resource_limit: int) -> bool:
        self.raise_if_cancelled()
        return self.spent < resource_limit and time.monotonic() < self._deadline

    def raise_if_cancelled(self) -> None:
        if self.cancellation.is_cancelled:
            raise Cancelled
