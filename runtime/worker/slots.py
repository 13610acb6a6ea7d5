"""Limits how many runs of a worker have calls running.

A run needs a slot of one of these kinds to start a call, and holds one for all its calls of a kind:

    decide    `decide`, which therefore never waits for handlers
    handler   a sync handler, or any handler if `max_runs` is given
    async     an async handler
"""

from .calls import Call
from .settings import Settings

KINDS = ("decide", "handler", "async")
DEFAULT_SYNC_LIMIT = 64
DEFAULT_ASYNC_LIMIT = 10_000


class Slots:
    """Only the worker's thread uses it."""

    def __init__(self, settings: Settings) -> None:
        max_runs, self._is_default = settings.max_runs, settings.max_runs is None
        is_decide_async = len(settings.async_deciders) == len(settings.decide)
        self._limits = {
            "decide": max_runs or (DEFAULT_ASYNC_LIMIT if is_decide_async else DEFAULT_SYNC_LIMIT),
            "handler": max_runs or DEFAULT_SYNC_LIMIT,
            "async": max_runs or DEFAULT_ASYNC_LIMIT,
        }
        self.effect_kinds = {
            name: "async" if self._is_default and name in settings.async_effects else "handler"
            for name in settings.execute
        }
        self._call_counts: dict[str, dict[object, int]] = {kind: {} for kind in KINDS}
        self._holders: dict[Call, tuple[str, object]] = {}

    def count_free(self, kind: str) -> int:
        return max(0, self._limits[kind] - len(self._call_counts[kind]))

    def list_full_kinds(self, run_id: str) -> list[str]:
        """The kinds of which the run has no slot and cannot get one."""
        return [
            kind
            for kind, counts in self._call_counts.items()
            if len(counts) >= self._limits[kind] and run_id not in counts
        ]

    def acquire(self, call: Call, kind: str, holder: object) -> None:
        counts = self._call_counts[kind]
        counts[holder] = counts.get(holder, 0) + 1
        self._holders[call] = kind, holder

    def release(self, call: Call) -> None:
        if entry := self._holders.pop(call, None):
            counts, holder = self._call_counts[entry[0]], entry[1]
            if count := counts.pop(holder) - 1:
                counts[holder] = count

    def update_call(self, call: Call) -> None:
        """Follow a call that has ended, been cancelled or turned out to be async."""
        if call not in self._holders:
            return
        kind, holder = self._holders[call]
        self.release(call)
        if call.is_done or (kind == "decide" and call.cancelled_at is not None):
            return
        if kind == "handler" and call.is_async and self._is_default:
            kind = "async"
        # A cancelled handler takes a slot of its own, or a run could collect any number of them.
        self.acquire(call, kind, holder if call.cancelled_at is None else call)
