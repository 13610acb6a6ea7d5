"""The decide, execute, reduce loop."""

import asyncio
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from typing import Any, Self

from . import telemetry
from .async_store import AsyncStore
from .encoding import is_name
from .errors import Stopped, UnknownRun
from .handlers import is_idempotent
from .machine import Machine
from .policy.children import list_descendant_machines
from .store import Store, create_instance
from .worker.calls import Call
from .worker.inline import iterate_calls
from .worker.overdue import OverdueCalls
from .worker.queue_worker import QueueWorker
from .worker.results import list_unfinished_calls
from .worker.settings import Settings
from .worker.sigterm import call_on_sigterm
from .worker.tree import Tree
from .worker.tree_worker import TreeWorker

_CANCELLATION_GRACE_SECONDS = 1  # for cancelled calls to finish before a method returns
_SIGNAL_CHECK_SECONDS = 0.02

type Decide = Callable[[Any, Any], Any]


class Loop:
    """Asks `decide` for events and has `execute` run their effects. See docs/loop.md.

    It serves `machines`: by default those of the store's that `may_send` or `execute` mention,
    or that `decide` maps to functions, and the machines of their children.
    Times are in seconds.
    """

    def __new__(cls, store: Store | AsyncStore | None = None, *_: Any, **__: Any) -> Self:
        if not hasattr(getattr(store, "_target", store), "temporal_repository"):
            return super().__new__(cls)
        from .temporal.loop import TemporalLoop

        return create_instance(cls, TemporalLoop)

    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        decide: Decide | Mapping[str, Decide],
        may_send: Iterable[str],
        execute: Mapping[str, Callable[..., Any]] | None = None,
        machines: Iterable[Machine] | None = None,
        charges: Iterable[str] = (),
        max_failures: int = 5,
        max_runs: int | None = None,
        decide_timeout: float = 60,
        effect_timeout: float = 600,
        drain_timeout: float = 25,
        pause: float = 0.25,
        lease: float = 30,
        poll: float = 0.1,
    ) -> None:
        if isinstance(may_send, str) or isinstance(charges, str):
            raise TypeError("may_send and charges are lists of names")
        may_send, execute = tuple(may_send), dict(execute or {})
        served = _select_machines(store, machines, decide, {*may_send}, {*execute})
        self._settings = Settings(
            machines=served,
            decide=dict(decide) if isinstance(decide, Mapping) else dict.fromkeys(served, decide),
            may_send=may_send,
            execute=execute,
            idempotent_effects={name for name in execute if is_idempotent(execute[name])},
            charges=tuple(charges),
            max_failures=max_failures,
            max_runs=max_runs,
            decide_timeout=decide_timeout,
            effect_timeout=effect_timeout,
            drain_timeout=drain_timeout,
            pause=pause,
            lease=lease,
            poll=poll,
        )
        self._attach_store(store._target if isinstance(store, AsyncStore) else store)
        self._tree_workers: dict[asyncio.AbstractEventLoop | None, TreeWorker] = {}
        self._drain_callbacks: set[Callable[[], None]] = set()
        self._is_stopped = False
        telemetry.get_instruments()  # an idle worker reports the gauges too

    def run(self, run_id: str) -> Any:
        """Drive a run and its descendants until all are at rest, and return the run's state.

        Raises `Stalled` if `decide` keeps failing. After `stop` or SIGTERM the state may be active.
        """
        with self._submit_tree(run_id, None) as (tree, drain):
            try:
                # Signal handlers run only in the main thread, and one for another does not wake it.
                while threading.current_thread() is threading.main_thread():
                    if wait([tree.future], _SIGNAL_CHECK_SECONDS).done:
                        break
                return tree.future.result()
            finally:
                drain(0)  # it has ended, unless the caller was interrupted
                tree.future.exception()
                for seconds in _iterate_grace_period(tree.cancelled_calls):
                    time.sleep(seconds)

    def serve(self) -> None:
        """Drive every run of this loop's machines, until `stop` or SIGTERM."""
        worker = QueueWorker(self._repository, self._settings, self._overdue_calls)
        with self._drain_on_stop(worker.start_draining):
            _serve_runs(worker, None)

    async def run_async(self, run_id: str) -> Any:
        """`run`, with async callables on the caller's event loop. Cancelling it drains."""
        with self._submit_tree(run_id, asyncio.get_running_loop()) as (tree, drain):
            try:
                return await await_or_drain(tree.future, drain)
            finally:
                for seconds in _iterate_grace_period(tree.cancelled_calls):
                    await asyncio.sleep(seconds)

    async def serve_async(self) -> None:
        """`serve`, with async callables on the caller's event loop. Cancelling it drains."""
        worker = QueueWorker(self._repository, self._settings, self._overdue_calls)
        event_loop, future = asyncio.get_running_loop(), Future[None]()

        def serve_in_thread() -> None:
            try:
                _serve_runs(worker, event_loop)
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(None)

        with self._drain_on_stop(worker.start_draining):
            # Not asyncio's own pool: workers would fill it, and block the handlers that need it.
            threading.Thread(target=serve_in_thread, daemon=True).start()
            await await_or_drain(future, worker.start_draining)

    def run_until_idle(self, *, advance: float = 0, max_rounds: int = 10_000) -> None:
        """Drive every run of this loop's machines, in this thread, until none is due. For tests.

        Then move the store's `FakeClock` by `advance` seconds, and do so again at each deadline on
        the way. Raises RuntimeError after `max_rounds` transactions between two deadlines.
        """
        runner = asyncio.Runner()
        with closing(runner), closing(self._iterate_calls(advance, max_rounds)) as calls:
            for call in calls:
                if not call.run_function():
                    runner.run(call.await_result(), context=call.context)

    async def run_until_idle_async(self, *, advance: float = 0, max_rounds: int = 10_000) -> None:
        """`run_until_idle`, with async callables on the caller's event loop."""
        with closing(self._iterate_calls(advance, max_rounds)) as calls:
            for call in calls:
                if not call.run_function():
                    await call.create_task()
                if isinstance(call.error, asyncio.CancelledError):
                    raise call.error

    def stop(self) -> None:
        """Drain permanently: start nothing more, and let running handlers finish."""
        self._is_stopped = True
        for start_draining in [*self._drain_callbacks]:
            start_draining()

    def _attach_store(self, store: Store) -> None:
        self._repository = store._repository
        self._overdue_calls = OverdueCalls(self._repository.db, self._settings.lease)

    def _iterate_calls(self, seconds: float, max_rounds: int) -> Generator[Call]:
        if self._is_stopped:
            raise Stopped("the loop has been stopped")
        return iterate_calls(self._repository, self._settings, seconds, max_rounds)

    @contextmanager
    def _submit_tree(
        self, run_id: str, event_loop: asyncio.AbstractEventLoop | None
    ) -> Iterator[tuple[Tree, Callable[..., None]]]:
        """Yield the tree, and the function that drains it within a timeout."""
        if self._is_stopped:
            raise Stopped(f"the loop has been stopped, so it did not run {run_id!r}")
        if not is_name(run_id):
            raise UnknownRun(f"there is no run {run_id!r}")
        tree, worker = Tree(run_id), self._tree_workers.get(event_loop)

        def drain(timeout: float = self._settings.drain_timeout) -> None:
            if not tree.future.done():
                tree.set_drain_timeout(timeout)
                if worker:
                    worker.notify_change()

        with self._drain_on_stop(drain):
            while worker is None or not worker.submit_tree(tree):
                worker = TreeWorker(
                    self._repository, self._settings, self._overdue_calls, event_loop
                )
                workers = self._tree_workers.copy().items()
                live_workers = {key: each for key, each in workers if not each.has_ended}
                self._tree_workers = live_workers | {event_loop: worker}
            yield tree, drain

    @contextmanager
    def _drain_on_stop(self, start_draining: Callable[[], None]) -> Iterator[None]:
        self._drain_callbacks.add(start_draining)
        if self._is_stopped:
            start_draining()
        try:
            with call_on_sigterm(self.stop):
                yield
        finally:
            self._drain_callbacks.discard(start_draining)


def _serve_runs(worker: QueueWorker, event_loop: asyncio.AbstractEventLoop | None) -> None:
    try:
        worker.serve_runs(event_loop)
    finally:
        for seconds in _iterate_grace_period(worker.cancelled_calls):
            time.sleep(seconds)


def _iterate_grace_period(cancelled_calls: list[Call]) -> Iterator[float]:
    """Yield times to sleep, until the calls have finished or the grace period is over."""
    deadline = time.monotonic() + _CANCELLATION_GRACE_SECONDS
    while list_unfinished_calls(cancelled_calls) and time.monotonic() < deadline:
        yield 0.005


async def await_or_drain(future: Future[Any], start_draining: Callable[[], None]) -> Any:
    done = asyncio.wrap_future(future)
    try:
        return await asyncio.shield(done)
    except asyncio.CancelledError:
        start_draining()
        await asyncio.wait([done])
        raise


def _select_machines(
    store: Store | AsyncStore,
    machines: Iterable[Machine] | None,
    decide: Decide | Mapping[str, Decide],
    events: set[str],
    effects: set[str],
) -> dict[str, Machine]:
    loaded = store.machines
    if machines is not None:
        names = [machine.MACHINE for machine in machines]
    elif isinstance(decide, Mapping):
        names = [*decide]
    else:
        names = [
            name for name, m in loaded.items() if events & {*m.EVENTS} or effects & {*m.EFFECTS}
        ]
        names = names or [*loaded]
    family = list_descendant_machines(names, loaded)
    if missing := [str(name) for name in family if name not in loaded]:
        raise ValueError(f"the store was not opened with {', '.join(missing)}")
    return {name: loaded[name] for name in (family if machines is None else names)}
