"""Runs a user's function in a thread or as a task, so that it cannot block a worker."""

import asyncio
import contextvars
import inspect
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

_current_call: contextvars.ContextVar[Call] = contextvars.ContextVar("call")
_event_loop_lock = threading.Lock()
_EMPTY_CONTEXT = contextvars.Context()


def cancelled() -> bool:
    """Whether the loop has cancelled the handler or `decide` that calls this.

    A thread cannot be interrupted, so a long sync function should poll it.
    """
    call = _current_call.get(None)
    return call is not None and call.cancelled_at is not None


class Call:
    """One call of a handler or of `decide`. Times are on the monotonic clock."""

    value: Any = None
    error: BaseException | None = None
    is_done = False
    is_storing_result = False
    cancelled_at: float | None = None
    end_span: Callable[[BaseException | None], None] | None = None
    _awaitable: Awaitable[Any] | None = None
    _task: asyncio.Task[Any] | None = None

    def __init__(
        self, function: Callable[[], Any], is_async: bool, context: contextvars.Context
    ) -> None:
        self.is_async = is_async
        """It needs no thread. This becomes true when a sync function returns an awaitable."""
        self.started_at = time.monotonic()
        self.context = context.copy()
        self._function = function
        self._callbacks: list[Callable[[Call], object]] = []

    def add_done_callback(self, callback: Callable[[Call], object]) -> None:
        self._callbacks.append(callback)
        if self.is_done:
            self._run_callbacks()

    def cancel(self) -> None:
        self.cancelled_at = time.monotonic()
        if (task := self._task) is not None:
            with suppress(RuntimeError):  # its event loop has closed
                task.get_loop().call_soon_threadsafe(task.cancel)

    def run_function(self) -> bool:
        """Return whether it is done. Otherwise `await_result` has to follow."""
        try:
            value = self.context.run(self._call_function)
        except BaseException as error:
            self.finish(None, error)
            return True
        if type(value) is not tuple and value is not None and inspect.isawaitable(value):
            self._awaitable, self.is_async = value, True
            return False
        self.finish(value, None)
        return True

    def create_task(self) -> asyncio.Task[None]:
        self._task = asyncio.create_task(self.await_result(), context=self.context)
        return self._task

    async def await_result(self) -> None:
        """Run this in `context`."""
        value, error = None, None
        try:
            if self.cancelled_at is not None and self._task:
                self._task.cancel()
            value = await (self._awaitable or self._call_function())
        except BaseException as raised:  # SystemExit would stop the shared event loop
            error = raised
        self.finish(value, error)

    def finish(self, value: Any, error: BaseException | None) -> None:
        if self.end_span:
            self.end_span(error)
        self.value, self.error, self.is_done = value, error, True
        self.context, self._task = _EMPTY_CONTEXT, None  # both refer to this call
        self._run_callbacks()

    def _call_function(self) -> Any:
        _current_call.set(self)
        return self._function()

    def _run_callbacks(self) -> None:
        while self._callbacks:
            try:
                callback = self._callbacks.pop()  # atomic, so that each runs once
            except IndexError:
                return
            callback(self)


class CallRunner:
    """Unlike `ThreadPoolExecutor`, it lets the process exit while a call hangs.

    Threads are woken one at a time, each by the one before as it takes a call. One thread then
    runs a whole batch of short calls, and a call that blocks still delays no other.
    """

    def __init__(
        self, event_loop: asyncio.AbstractEventLoop | None, on_async: Callable[[Call], object]
    ) -> None:
        """`on_async` is told of each call that has moved from a thread to the event loop."""
        self._event_loop, self._on_async = event_loop, on_async
        self._calls: deque[Call] = deque()
        self._wakeups: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._waking = threading.Lock()
        """Held from the wakeup of a thread until that thread runs."""
        self._idle_tokens: list[None] = []  # one for each idle thread; append and pop are atomic

    def start_calls(self, calls: Sequence[Call]) -> None:
        async_calls = []
        for call in calls:
            if call.is_async:
                async_calls.append(call)
            else:
                self._calls.append(call)
        self._wake_thread()
        if async_calls:
            self._start_tasks(async_calls)

    def shut_down(self) -> None:
        """Make each thread exit once it is idle."""
        self._wakeups.put(False)

    def _wake_thread(self) -> None:
        if not (self._calls and self._waking.acquire(blocking=False)):
            return
        try:
            if self._idle_tokens:
                self._idle_tokens.pop()
            else:
                threading.Thread(target=self._run_calls, daemon=True).start()
        except RuntimeError as error:  # the process has reached its thread limit
            self._waking.release()
            while call := self._take_call():
                call.finish(None, error)
        else:
            self._wakeups.put(True)

    def _take_call(self) -> Call | None:
        try:
            return self._calls.popleft()
        except IndexError:
            return None

    def _run_calls(self) -> None:
        while self._wakeups.get():
            self._waking.release()
            while call := self._take_call():
                self._wake_thread()
                if not call.run_function():
                    self._on_async(call)
                    self._start_tasks([call])
            self._idle_tokens.append(None)
        self.shut_down()

    def _start_tasks(self, calls: Sequence[Call]) -> None:
        with _event_loop_lock:
            event_loop = self._event_loop or _get_background_loop(os.getpid())
        try:
            event_loop.call_soon_threadsafe(lambda: [call.create_task() for call in calls])
        except RuntimeError as error:  # it has closed
            for call in calls:
                call.finish(None, error)


@cache
def _get_background_loop(pid: int) -> asyncio.AbstractEventLoop:
    """One event loop for each process, so that async clients outlive a call and a run."""
    event_loop = asyncio.new_event_loop()
    threading.Thread(target=event_loop.run_forever, daemon=True).start()
    return event_loop
