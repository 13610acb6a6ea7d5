"""Polling, and store calls from a coroutine that a cancellation cannot interrupt halfway."""

import asyncio
import os
import random
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from .ledger import Hold, Ledger, Path, Sizer
from .records import Charge

_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.002, 0.25
_jitter = random.SystemRandom()  # leaves the caller's seeded generator alone


def poll_until_result[T](attempt: Callable[[], T | None]) -> T:
    started_at = time.monotonic()
    while (result := attempt()) is None:
        time.sleep(_choose_delay(started_at))
    return result


async def poll_until_result_async[T](
    attempt: Callable[[], T | None], undo: Callable[[T], object] | None = None
) -> T:
    started_at = time.monotonic()
    while (result := await run_in_thread(attempt, undo)) is None:
        await asyncio.sleep(_choose_delay(started_at))
    return result


async def run_in_thread[T](
    function: Callable[[], T], undo: Callable[..., object] | None = None
) -> T:
    """If the task is cancelled, `function` still completes, and `undo` receives its result."""
    future = _get_executor(os.getpid()).submit(function)
    future.cancel = lambda: False  # type: ignore[method-assign]  # not even while it is queued
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        # This blocks for one transaction. An `await` here could be cancelled again.
        if future.exception() is None and undo and (result := future.result()) is not None:
            undo(result)
        raise


def reserve_hold(ledger: Ledger, path: Path, size: Sizer) -> Hold:
    return poll_until_result(lambda: ledger.try_reserve(path, size))


async def reserve_hold_async(ledger: Ledger, path: Path, size: Sizer) -> Hold:
    return await poll_until_result_async(
        lambda: ledger.try_reserve(path, size),
        undo=lambda hold: ledger.settle(hold, Charge("not_billed")),
    )


async def await_until_deadline[T](hold: Hold, awaitable: Awaitable[T]) -> T:
    if hold.deadline is None:
        return await awaitable
    timeout = asyncio.timeout(hold.deadline - time.monotonic())
    try:
        async with timeout:
            return await awaitable
    except TimeoutError:
        if timeout.expired():
            raise hold.create_time_error() from None
        raise


def _choose_delay(started_at: float) -> float:
    delay = max(_MIN_POLL_SECONDS, (time.monotonic() - started_at) / 8)
    return min(delay, _MAX_POLL_SECONDS) * _jitter.uniform(0.5, 1)


@cache
def _get_executor(process_id: int) -> ThreadPoolExecutor:
    """Not the event loop's default executor, which tools that wait for a budget may fill."""
    return ThreadPoolExecutor(4, thread_name_prefix="statebound-ledger")
