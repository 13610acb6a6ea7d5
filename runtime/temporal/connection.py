"""A Temporal client, the workers that use it, and the thread on whose event loop they run."""

import asyncio
import atexit
import os
import threading
import time
import uuid
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from typing import Any, override
from urllib.parse import unquote, urlsplit

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from ..errors import StoreError, Unavailable
from ..machine import Machine
from . import names
from .payloads import JsonConverter
from .workflows import ArchiveWorkflow, RunWorkflow, record_value, worker_thread

RPC_TIMEOUT = timedelta(seconds=10)
TRANSIENT_CODES = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.ABORTED,
    RPCStatusCode.UNKNOWN,
    RPCStatusCode.INTERNAL,
)
_BORROW_SECONDS = 3
_MAX_CANCELLATIONS = 8


def convert_error(location: str, error: RPCError) -> StoreError:
    error_class = Unavailable if error.status in TRANSIENT_CODES else StoreError
    return error_class(f"{location}: {error.message} ({error.status.name})")


class _EventLoopExecutor(ThreadPoolExecutor):
    """Runs workflow tasks between the event loop's own tasks, which saves two thread switches."""

    @override
    def submit[T](self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        event_loop, future = asyncio.get_running_loop(), Future[T]()

        def call_function() -> None:
            if not future.set_running_or_notify_cancel():
                return
            try:
                try:
                    result = function(*args, **kwargs)
                finally:
                    asyncio._set_running_loop(event_loop)  # a workflow is an event loop too
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(result)

        event_loop.call_soon(call_function)
        return future


class Connection:
    client: Client

    def __init__(self, location: str, machines: Mapping[str, Machine]) -> None:
        address, namespace = _parse_location(location)
        self.location, self._machines = f"temporal://{address}/{namespace}", machines
        self._pid, self.is_closed = os.getpid(), False
        self._workers: dict[str, tuple[Worker, asyncio.Task[None]]] = {}
        self._borrowed_until: dict[str, float] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._executor = _EventLoopExecutor()
        self.event_loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.event_loop.run_forever, daemon=True)
        self._thread.start()
        atexit.register(self.close)
        try:
            self.run_coroutine(self._connect_client(address, namespace))
        except BaseException:
            self.close()
            raise

    def submit_coroutine[T](self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        if self.is_closed or os.getpid() != self._pid:
            coroutine.close()
            cause = "is closed" if self.is_closed else "cannot be used after a fork"
            raise StoreError(f"the store {self.location} {cause}")
        return asyncio.run_coroutine_threadsafe(self._serve_caller(coroutine), self.event_loop)

    def run_coroutine[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        return self.submit_coroutine(coroutine).result()

    def start_task[T](self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start a task that may outlive its caller."""
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._tasks.discard)
        return task

    def create_worker(self, task_queue: str, **options: Any) -> Worker:
        # The default build id hashes every imported module, and allows one worker for a queue.
        return Worker(self.client, task_queue=task_queue, build_id=uuid.uuid4().hex, **options)

    async def check_namespace(self) -> None:
        request = DescribeNamespaceRequest(namespace=self.client.namespace)
        await self.client.workflow_service.describe_namespace(
            request, retry=True, timeout=RPC_TIMEOUT
        )

    def start_workflow_workers(self) -> None:
        """A workflow needs only the modules, so each store that writes executes workflow tasks."""
        for name, machine in self._machines.items():
            self._start_workflow_worker(names.build_task_queue(name, machine.DIGEST), 1_000)

    def borrow_task_queue(self, machine_name: str, digest: str) -> None:
        """Poll an older revision's queue for a moment, since its own workers may have stopped."""
        task_queue = names.build_task_queue(machine_name, digest)
        if task_queue not in self._borrowed_until:
            self._start_workflow_worker(task_queue, 0)
            self.start_task(self._return_task_queue(task_queue))
        self._borrowed_until[task_queue] = time.monotonic() + _BORROW_SECONDS

    def close(self) -> None:
        if self.is_closed or os.getpid() != self._pid:
            return
        stopping, self.is_closed = self.submit_coroutine(self._stop_tasks()), True
        stopping.result()
        atexit.unregister(self.close)
        self.event_loop.call_soon_threadsafe(self.event_loop.stop)
        self._thread.join()
        self.event_loop.close()

    async def _connect_client(self, address: str, namespace: str) -> None:
        worker_thread.machines = self._machines
        try:
            config: Any = ClientConfig.load_client_connect_config()
        except Exception as error:
            raise StoreError(f"Temporal's client configuration is invalid: {error}") from None
        config |= {"target_host": address, "namespace": namespace}
        converter = DataConverter(payload_converter_class=JsonConverter)
        try:
            self.client = await Client.connect(**config, data_converter=converter)
        except (RuntimeError, ValueError) as error:
            raise Unavailable(f"{self.location}: {error}") from None

    async def _serve_caller[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        try:
            return await coroutine
        except asyncio.CancelledError:
            if self.is_closed:
                raise Unavailable(f"the store {self.location} was closed during the call") from None
            raise
        except RPCError as error:
            raise convert_error(self.location, error) from None

    def _start_workflow_worker(self, task_queue: str, cache_size: int) -> None:
        if task_queue in self._workers and not self._workers[task_queue][1].done():
            return
        worker = self.create_worker(
            task_queue,
            workflows=[RunWorkflow, ArchiveWorkflow],
            activities=[record_value],
            no_remote_activities=True,
            workflow_runner=UnsandboxedWorkflowRunner(),
            workflow_task_executor=self._executor,
            max_cached_workflows=cache_size,
            # How long a run waits for a process that has it cached and has died.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        )
        self._workers[task_queue] = worker, asyncio.create_task(worker.run())

    async def _return_task_queue(self, task_queue: str) -> None:
        while (seconds := self._borrowed_until[task_queue] - time.monotonic()) > 0:
            await asyncio.sleep(seconds)
        del self._borrowed_until[task_queue]
        await stop_workers([self._workers.pop(task_queue)])

    async def _stop_tasks(self) -> None:
        await stop_workers([*self._workers.values()])
        # A task may await in a `finally` block, and its caller blocks until it has ended.
        for _ in range(_MAX_CANCELLATIONS):
            if not (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
                return
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.25)


async def stop_workers(workers: list[tuple[Worker, asyncio.Task[None]]]) -> None:
    """Wait for a limited time, since a worker cannot finish while the server is down."""
    tasks = [asyncio.create_task(w.shutdown()) for w, task in workers if not task.done()]
    if tasks:
        await asyncio.wait(tasks, timeout=RPC_TIMEOUT.total_seconds())


def _parse_location(location: str) -> tuple[str, str]:
    """No message quotes `location`, which may hold a key."""
    try:
        url = urlsplit(location.strip())
        is_valid = (
            url.hostname and url.port and not (url.query or url.fragment or "@" in url.netloc)
        )
    except ValueError:
        is_valid = False
    if not is_valid or not (namespace := unquote(url.path.strip("/"))) or "/" in namespace:
        raise StoreError(
            "a Temporal location is temporal://HOST:PORT/NAMESPACE; TLS and the API key come from"
            " Temporal's configuration, such as TEMPORAL_API_KEY"
        )
    return url.netloc, namespace
