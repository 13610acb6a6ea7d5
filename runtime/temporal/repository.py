"""Reads ledgers from workflow histories, which needs no worker, and sends messages to workflows."""

import asyncio
import secrets
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryReverseRequest
from temporalio.client import WorkflowUpdateFailedError, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from .. import errors
from ..encoding import decode_json, is_name
from ..errors import NewerRevision, RunExists, StoreError, Unavailable, UnknownRun, UnreadableRun
from ..machine import Machine
from ..policy.run import Run
from ..policy.snapshots import Snapshot
from . import names
from .connection import RPC_TIMEOUT, TRANSIENT_CODES, Connection
from .ledger import FORMAT_VERSION, Entry, Ledger, parse_snapshot, select_entries
from .payloads import Message, decode_payload
from .revisions import read_revisions

_UPDATE_TIMEOUT_SECONDS = 30
_ATTEMPT_TIMEOUT = timedelta(seconds=3)
_RETRY_SECONDS = 0.02
_MAX_CONCURRENCY = 8  # Temporal allows 10 unfinished Updates for a workflow
_MAX_CACHED_BYTES = 32_000_000


async def map_concurrently[T, R](
    function: Callable[[T], Awaitable[R]], items: Iterable[T]
) -> list[R]:
    semaphore = asyncio.Semaphore(_MAX_CONCURRENCY)

    async def call_function(item: T) -> R:
        async with semaphore:
            return await function(item)

    return await asyncio.gather(*map(call_function, items))


class _Cache[T]:
    def __init__(self) -> None:
        self._items: OrderedDict[str, tuple[T, int]] = OrderedDict()
        self._size = 0

    def get(self, key: str) -> T | None:
        return self._items[key][0] if key in self._items else None

    def list_keys(self) -> list[str]:
        return [*self._items]

    def remove(self, key: str) -> None:
        self._size -= self._items.pop(key, (None, 0))[1]

    def put(self, key: str, value: T, size: int) -> None:
        self.remove(key)
        self._items[key], self._size = (value, size), self._size + size
        while self._size > _MAX_CACHED_BYTES:
            self.remove(next(iter(self._items)))


class TemporalRepository:
    """Its coroutines run on the event loop of `connection`."""

    def __init__(self, connection: Connection, machines: Mapping[str, Machine], mode: str) -> None:
        self.connection, self.machines, self._mode = connection, machines, mode
        self._client = connection.client
        self._digests = [machine.DIGEST for machine in machines.values()]
        self._ledgers, self._archives = _Cache[Ledger](), _Cache[list[Entry]]()
        self._archive_positions, self._snapshots = _Cache[list[Any]](), _Cache[Snapshot]()

    def check_writable(self) -> None:
        if self._mode == "read":
            raise StoreError(f"{self.connection.location} was opened for reading only")

    async def insert_ledger(self, ledger: Ledger) -> None:
        self.check_writable()
        try:
            await self._client.start_workflow(
                names.RUN_WORKFLOW,
                vars(ledger),
                id=names.RUN_ID_PREFIX + ledger.run_id,
                task_queue=names.build_task_queue(ledger.machine, ledger.revision),
                rpc_timeout=RPC_TIMEOUT,
            )
        except WorkflowAlreadyStartedError:
            raise RunExists(f"the run {ledger.run_id!r} exists already") from None
        self._cache_ledger(ledger)
        self.connection.start_workflow_workers()

    async def read_ledger(self, run_id: str) -> Ledger:
        """Read the history backwards, as far as the cached ledger or the execution's input."""
        if not is_name(run_id):
            raise UnknownRun(f"there is no run {run_id!r}")
        cached, changes = self._ledgers.get(run_id), list[Message]()
        request = GetWorkflowExecutionHistoryReverseRequest(
            namespace=self._client.namespace,
            execution=WorkflowExecution(workflow_id=names.RUN_ID_PREFIX + run_id),
            maximum_page_size=16 if cached else 256,
        )
        ledger = None
        while ledger is None:
            try:
                response = (
                    await self._client.workflow_service.get_workflow_execution_history_reverse(
                        request, retry=True, timeout=RPC_TIMEOUT
                    )
                )
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
                raise self._forget_run(run_id) from None
            for event in response.history.events:
                match event.WhichOneof("attributes"):
                    case "marker_recorded_event_attributes":
                        result = event.marker_recorded_event_attributes.details.get("result")
                        if not (result and (change := decode_payload(result.payloads[0]))):
                            continue
                        if cached and change["position"] == [cached.incarnation, cached.version]:
                            ledger = cached
                            break
                        changes.append(change)
                    case "workflow_execution_started_event_attributes":
                        started = event.workflow_execution_started_event_attributes
                        ledger = _parse_ledger(decode_payload(started.input.payloads[0]))
                    case "workflow_execution_terminated_event_attributes":
                        raise self._forget_run(run_id)
            if ledger is None and not response.next_page_token:
                raise Unavailable(f"the history of the run {run_id!r} ended before its start")
            request.next_page_token = response.next_page_token
            request.maximum_page_size = min(2 * request.maximum_page_size, 256)
        for change in reversed(changes):
            ledger = ledger.apply_change(change)
        self._cache_ledger(ledger)
        return ledger

    async def list_run_ids(self, condition: str = "") -> list[str]:
        """Temporal's index lags, so a run that another process has just created may be missing."""
        query = f"WorkflowType = '{names.RUN_WORKFLOW}'{condition}"
        executions = self._client.list_workflows(query, rpc_timeout=RPC_TIMEOUT)
        return sorted({each.id.removeprefix(names.RUN_ID_PREFIX) async for each in executions})

    async def list_ledgers(self) -> list[Ledger]:
        async def find_ledger(run_id: str) -> Ledger | None:
            with suppress(UnknownRun):
                return await self.read_ledger(run_id)
            return None

        # Closed executions count too: after continue-as-new, the open one is indexed separately.
        run_ids = sorted({*await self.list_run_ids(), *self._ledgers.list_keys()})
        return [*filter(None, await map_concurrently(find_ledger, run_ids))]

    async def read_entries(self, ledger: Ledger) -> list[Entry]:
        return await self._read_archives(ledger.incarnation, ledger.archive_count) + ledger.segment

    def get_machine(self, ledger: Ledger) -> Machine:
        if (machine := self.machines.get(ledger.machine)) is None:
            raise UnreadableRun(
                f"the run {ledger.run_id!r} needs the module of the machine {ledger.machine}"
            )
        return machine

    async def select_machine(self, ledger: Ledger, digest: str) -> Machine:
        """Raises `NewerRevision` if `digest` is newer than the module's."""
        machine = self.get_machine(ledger)
        if digest != machine.DIGEST:
            order = [*await read_revisions(self._client, ledger.machine), machine.DIGEST]
            if digest in order[order.index(machine.DIGEST) :]:
                raise NewerRevision(
                    f"the run {ledger.run_id!r} is at revision {digest} of {ledger.machine}, which"
                    f" is newer than this module's revision {machine.DIGEST}; use the newer module,"
                    " or make this one the newest with `statebound runs rollback`"
                )
        return machine

    async def load_run(self, ledger: Ledger) -> Run:
        return ledger.load_run(await self.select_machine(ledger, ledger.spec), time.time())

    async def adopt_run(self, run_id: str, must_read: bool = False) -> Machine:
        """Move the run to the revision of this store's module, unless it is there or newer."""
        self.check_writable()
        ledger = self._ledgers.get(run_id) if is_name(run_id) and not must_read else None
        if ledger is None or ledger.revision not in self._digests:
            ledger = await self.read_ledger(run_id)
        machine = await self.select_machine(ledger, ledger.revision)
        self.connection.start_workflow_workers()
        if ledger.revision != machine.DIGEST:
            ledger.load_run(machine, time.time())  # a run that it cannot load stays where it is
            message = {"type": "move", "from": ledger.revision, "to": machine.DIGEST, "digests": []}
            self.connection.borrow_task_queue(ledger.machine, ledger.revision)
            await self._attempt_update(run_id, message, secrets.token_hex(8))
        return machine

    async def execute_update(self, run_id: str, message: Message) -> tuple[Machine, Message]:
        """Repeat the Update until it has a reply. Raises the errors that the reply names."""
        deadline, update_id = time.monotonic() + _UPDATE_TIMEOUT_SECONDS, secrets.token_hex(8)
        message = message | {"digests": self._digests}
        while time.monotonic() < deadline:
            machine = await self.adopt_run(run_id)
            if (ledger := self._ledgers.get(run_id)) and ledger.revision != machine.DIGEST:
                continue  # the next call confirms the move
            if message["type"] == "send":
                message["archived"] = await self._search_archives(run_id, message["request"])
            if (reply := await self._attempt_update(run_id, message, update_id)) is not None:
                update_id = secrets.token_hex(8)
                if "error" in reply:
                    raise getattr(errors, reply["error"][0])(reply["error"][1])
                if "archives" in reply:
                    self._archive_positions.put(run_id, reply["archives"], 1_000)
                    continue
                if "is_deferred" not in reply:
                    return machine, reply
            await asyncio.sleep(_RETRY_SECONDS)
            await self.read_ledger(run_id)  # its revision may have changed
        raise Unavailable(f"the run {run_id!r} did not reply within {_UPDATE_TIMEOUT_SECONDS} s")

    async def send_signal(self, run_id: str, message: Message) -> None:
        handle = self._client.get_workflow_handle(names.RUN_ID_PREFIX + run_id)
        await handle.signal(names.MESSAGE, message, rpc_timeout=RPC_TIMEOUT)

    async def read_state(self, machine: Machine, run_id: str, reply: Message) -> Any:
        """The state of `reply`. If that is too large to be in it, it may be a later one."""
        if reply["text"] is not None and reply["logs"] is not None:
            with suppress(UnreadableRun):  # a later step has replaced a log
                return parse_snapshot(machine, run_id, reply["text"], reply["logs"]).state
        ledger = await self.read_ledger(run_id)
        if reply["text"] is not None and reply["spec"] == ledger.spec:
            with suppress(UnreadableRun):
                return self._parse_large_state(machine, ledger, reply["text"])
        return (await self.load_run(ledger)).state

    async def delete_run(self, ledger: Ledger) -> None:
        """Terminated workflows are invisible to the store, and retention removes them."""
        archive_ids = [
            names.build_archive_id(ledger.incarnation, i) for i in range(ledger.archive_count)
        ]
        for workflow_id in (names.RUN_ID_PREFIX + ledger.run_id, *archive_ids):
            try:
                await self._client.get_workflow_handle(workflow_id).terminate(
                    reason="deleted by statebound", rpc_timeout=RPC_TIMEOUT
                )
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
        self._forget_run(ledger.run_id)

    async def _attempt_update(
        self, run_id: str, message: Message, update_id: str
    ) -> Message | None:
        """None means that there is no reply yet. Repeat the call with the same `update_id`."""
        handle = self._client.get_workflow_handle(names.RUN_ID_PREFIX + run_id)
        try:
            reply: Message = await handle.execute_update(
                names.MESSAGE, message, id=update_id, rpc_timeout=_ATTEMPT_TIMEOUT
            )
        except WorkflowUpdateFailedError, WorkflowUpdateRPCTimeoutOrCancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            return None
        except RPCError as error:
            # The next read tells a deleted run from one that is continuing as new.
            if error.status in (
                *TRANSIENT_CODES,
                RPCStatusCode.NOT_FOUND,
                RPCStatusCode.FAILED_PRECONDITION,
            ):
                return None
            raise
        return reply

    def _parse_large_state(self, machine: Machine, ledger: Ledger, text: str) -> Any:
        """Extend the last state that was parsed, unless an upgrade has since rewritten the logs."""
        key = f"{ledger.incarnation}/{ledger.upgraded_seq}"
        earlier = self._snapshots.get(key)
        if earlier and (
            ledger.spec != machine.DIGEST or earlier.state.seq >= decode_json(text)["seq"]
        ):
            earlier = None
        snapshot = parse_snapshot(machine, ledger.run_id, text, ledger.logs, earlier)
        self._snapshots.put(key, snapshot, snapshot.log_bytes + len(text))
        return snapshot.state

    async def _search_archives(self, run_id: str, request: Any) -> list[Any]:
        """The workflow cannot hold every key, so its sender searches the immutable archives."""
        incarnation, count = self._archive_positions.get(run_id) or ("", 0)
        ticket = request.args.get("ticket") if isinstance(request.args, Mapping) else None
        if not (count and (request.key or ticket)):
            return ["", 0, []]
        entries = await self._read_archives(incarnation, count)
        return [incarnation, count, select_entries(entries, request.key, ticket)]

    async def _read_archives(self, incarnation: str, count: int) -> list[Entry]:
        archive_ids = [names.build_archive_id(incarnation, index) for index in range(count)]
        archives = {each: self._archives.get(each) for each in archive_ids}
        if missing_ids := [each for each, entries in archives.items() if entries is None]:
            fetched = await map_concurrently(self._fetch_archive, missing_ids)
            archives |= zip(missing_ids, fetched, strict=True)
        return [entry for entries in archives.values() for entry in entries or ()]

    async def _fetch_archive(self, archive_id: str) -> list[Entry]:
        handle, deadline = self._client.get_workflow_handle(archive_id), time.monotonic() + 10
        while time.monotonic() < deadline:
            try:
                event = await anext(
                    handle.fetch_history_events(page_size=1, rpc_timeout=RPC_TIMEOUT)
                )
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)  # it starts just after the change that names it
                continue
            [payload] = event.workflow_execution_started_event_attributes.input.payloads
            entries: list[Entry] = decode_payload(payload)
            self._archives.put(archive_id, entries, len(str(entries)))
            return entries
        raise Unavailable(f"the workflow {archive_id}, which holds a part of a journal, is missing")

    def _cache_ledger(self, ledger: Ledger) -> None:
        if ledger is not self._ledgers.get(ledger.run_id):
            size = sum(sum(map(len, entries)) for _, entries in ledger.logs.values())
            size += len(ledger.text) + ledger.segment_bytes + 20 * len(ledger.message_ids) + 1_000
            self._ledgers.put(ledger.run_id, ledger, size)

    def _forget_run(self, run_id: str) -> UnknownRun:
        self._ledgers.remove(run_id)
        self._archive_positions.remove(run_id)
        return UnknownRun(f"there is no run {run_id!r}")


def _parse_ledger(fields: Message) -> Ledger:
    if fields["format"] != FORMAT_VERSION:
        raise StoreError(
            f"the run {fields['run_id']!r} has the format {fields['format']}; upgrade statebound"
        )
    return Ledger(**fields)
