"""`Store` for asyncio. Each call runs the method of `Store` in a thread."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any, Concatenate, Self

from .machine import Machine
from .storage.database import Mode
from .storage.joined import BridgedConnection
from .store import Store
from .transactions import Transaction

_open_transactions: ContextVar[tuple[tuple[Store, AsyncTransaction], ...]] = ContextVar(
    "statebound_transactions", default=()
)


def _make_async[T, **P, R](
    method: Callable[Concatenate[T, P], R],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call_in_thread(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        bound_method = getattr(self._target, method.__name__)  # the host may override it
        call: Callable[[], R] = partial(copy_context().run, bound_method, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._select_executor(), call)

    return call_in_thread


class AsyncTransaction:
    """A `Transaction`, with a thread of its own."""

    _target: Transaction

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "statebound-transaction")
        self._is_open = True

    create = _make_async(Transaction.create)
    import_run = _make_async(Transaction.import_run)
    send = _make_async(Transaction.send)
    load = _make_async(Transaction.load)

    @property
    def now(self) -> float:
        return self._target.now

    def _select_executor(self) -> ThreadPoolExecutor | None:
        return self._executor if self._is_open else None  # then the call raises `StoreError`


class AsyncStore:
    """The methods of `Store`, awaitable. The constructor connects, and blocks while it does.

    A call that is cancelled may still be committed: repeat a `send` with its `key`.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        machines: Iterable[Machine],
        *,
        mode: Mode = "create",
        clock: Callable[[], float] | None = None,
    ) -> None:
        self._target = Store(location, machines, mode=mode, clock=clock)
        self.machines = self._target.machines
        # Not asyncio's own pool, which calls that wait for a lock would fill.
        self._executor = ThreadPoolExecutor(32, "statebound-store")

    create = _make_async(Store.create)
    import_run = _make_async(Store.import_run)
    send = _make_async(Store.send)
    load = _make_async(Store.load)
    machine_of = _make_async(Store.machine_of)
    runs = _make_async(Store.runs)
    list_children = _make_async(Store.list_children)
    list_descendants = _make_async(Store.list_descendants)
    history = _make_async(Store.history)
    evidence = _make_async(Store.evidence)
    unfinished = _make_async(Store.unfinished)
    replay = _make_async(Store.replay)
    doctor = _make_async(Store.doctor)
    retry = _make_async(Store.retry)
    retry_stalled = _make_async(Store.retry_stalled)
    dismiss = _make_async(Store.dismiss)
    delete_runs = _make_async(Store.delete_runs)
    roll_back = _make_async(Store.roll_back)
    close = _make_async(Store.close)

    @property
    def location(self) -> str:
        return self._target.location

    def __repr__(self) -> str:
        return f"<AsyncStore {self.location}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @asynccontextmanager
    async def transaction(
        self, connection: object = None, *, run_ids: Iterable[str] | None = None
    ) -> AsyncIterator[AsyncTransaction]:
        """As `Store.transaction`. `connection` may also be a `psycopg.AsyncConnection`."""
        event_loop, transaction = asyncio.get_running_loop(), AsyncTransaction()
        if iscoroutinefunction(getattr(connection, "commit", None)):
            connection = BridgedConnection(connection, event_loop)
        if (executor := self._select_executor()) is not self._executor:
            await event_loop.run_in_executor(executor, self._target._check_no_transaction)
        context = self._target.transaction(connection, run_ids=run_ids)
        entering = transaction._executor.submit(context.__enter__)
        token = _open_transactions.set((*_open_transactions.get(), (self._target, transaction)))

        def end_transaction(error: BaseException | None) -> None:
            if not entering.cancelled() and entering.exception() is None:
                context.__exit__(error and type(error), error, error and error.__traceback__)  # type: ignore[arg-type]

        block_error = None
        try:
            transaction._target = await asyncio.wrap_future(entering)
            yield transaction
        except BaseException as error:
            block_error = error
            raise
        finally:
            transaction._is_open = False
            ending = transaction._executor.submit(end_transaction, block_error)
            transaction._executor.shutdown(wait=False)
            _open_transactions.reset(token)
            await asyncio.shield(asyncio.wrap_future(ending))

    def _select_executor(self) -> ThreadPoolExecutor:
        """Inside a transaction, its thread: any other would wait for the transaction's locks."""
        for store, transaction in _open_transactions.get():
            if store is self._target and transaction._is_open:
                return transaction._executor
        return self._executor
