"""The workflows. Their commands depend only on recorded changes, and must stay so for replays."""

import asyncio
import logging
import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError, FailureError, WorkflowAlreadyStartedError

from ..encoding import encode_json
from ..machine import Machine
from ..policy.snapshots import Snapshot
from . import names
from .ledger import Ledger
from .payloads import MAX_EVENT_BYTES, Message
from .transition import MAX_REPLY_BYTES, compute_change

logger = logging.getLogger("statebound.runtime")

CLOSING = "closing"
"""The type of the error that rejects an Update during continue-as-new."""
HEARTBEAT_TIMEOUT = timedelta(seconds=10)

# Far below Temporal's limits, because a reader or a new worker fetches the whole history.
_MAX_HISTORY_EVENTS = 1_000
_MAX_HISTORY_BYTES = 3_000_000
_MAX_TASK_BYTES = 700_000  # with one more batch, below Temporal's 4 MB for a workflow task
_MAX_TIMER_SECONDS = 365 * 86_400
_RETRY_POLICY = RetryPolicy(maximum_interval=timedelta(seconds=5))


class _WorkerThread(threading.local):
    machines: Mapping[str, Machine]


worker_thread = _WorkerThread()
"""The thread of a connection has the modules of its store."""


@activity.defn(name=names.RECORD_ACTIVITY)
async def record_value(value: Any) -> Any:
    """As a local activity, it writes `value` into the history."""
    return value


@workflow.defn(name=names.ARCHIVE_WORKFLOW, sandboxed=False)
class ArchiveWorkflow:
    """Its input is a part of a run's journal. It stays open, so that retention spares it."""

    @workflow.run
    async def keep_entries(self, entries: Any) -> None:
        await workflow.wait_condition(lambda: False)


@workflow.defn(name=names.RUN_WORKFLOW, sandboxed=False)
class RunWorkflow:
    """One run. It stays open after the run has ended, for late results and repeated keys."""

    @workflow.init
    def __init__(self, fields: Any) -> None:
        self._ledger = Ledger(**fields)
        self._snapshot: Snapshot | None = None
        self._inbox: list[tuple[Message, asyncio.Future[Message] | None]] = []
        self._activities: dict[str, workflow.ActivityHandle[Any]] = {}
        self._signal_tasks: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at, self._task_bytes = 0.0, 0
        self._is_due, self._is_closing = True, False

    @workflow.run
    async def serve_messages(self, fields: Any) -> None:
        revision, info = self._ledger.revision, workflow.info()
        while not self._is_closing or self._inbox:
            await workflow.wait_condition(lambda: self._is_due or bool(self._inbox))
            await self._apply_batch()
            self._is_closing |= (
                self._ledger.revision != revision
                or info.get_current_history_length() > _MAX_HISTORY_EVENTS
                or info.get_current_history_size() > _MAX_HISTORY_BYTES
                or info.is_continue_as_new_suggested()
            )
            if not self._is_closing:
                self._schedule_activities()
                self._schedule_timer()
            elif not self._inbox:
                await workflow.wait_condition(
                    lambda: (
                        bool(self._inbox)
                        or (workflow.all_handlers_finished() and not self._signal_tasks)
                    )
                )
        task_queue = names.build_task_queue(self._ledger.machine, self._ledger.revision)
        workflow.continue_as_new(vars(self._ledger), task_queue=task_queue)

    @workflow.signal(name=names.MESSAGE)
    def receive_signal(self, message: Any) -> None:
        self._inbox.append((message, None))

    @workflow.update(name=names.MESSAGE)
    async def receive_update(self, message: Any) -> Any:
        reply: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._inbox.append((message, reply))
        return await reply

    @receive_update.validator
    def reject_while_closing(self, message: Any) -> None:
        """Otherwise a run that is never idle would never continue as new."""
        if self._is_closing:
            raise ApplicationError("the workflow is continuing as new", type=CLOSING)

    async def _apply_batch(self) -> None:
        count = size = 0
        while count < len(self._inbox) and size < MAX_EVENT_BYTES / 4:
            count, size = count + 1, size + len(encode_json(self._inbox[count][0]))
        batch, self._inbox, self._is_due = self._inbox[:count], self._inbox[count:], False
        messages, old = [message for message, _ in batch], self._ledger
        change = await self._record_change(messages)
        ledger = self._ledger = old.apply_change(change)
        for message, reply in zip(messages, change["replies"], strict=True):
            if reply.get("is_granted") and message["is_activity"]:
                self._activities.pop(message["key"], None)
        starts = [_start_run(child) for child in change.get("children", ())]
        if ledger.archive_count > old.archive_count:
            archive_id = names.build_archive_id(old.incarnation, old.archive_count)
            entries = old.segment + change["entries"]
            starts.append(_start_child(names.ARCHIVE_WORKFLOW, entries, archive_id, None))
        if starts:
            await asyncio.gather(*starts)
        for signal in change.get("signals", ()):  # many of them take seconds, so no reply waits
            self._signal_tasks.add(task := asyncio.create_task(_send_signal(*signal)))
            task.add_done_callback(self._signal_tasks.discard)
        for (_, future), reply in zip(batch, change["replies"], strict=True):
            if future is not None:
                future.set_result(self._complete_reply(reply))
        self._task_bytes = self._task_bytes + size + len(encode_json(change)) if self._inbox else 0
        if self._task_bytes > _MAX_TASK_BYTES:
            self._task_bytes = 0
            await workflow.sleep(0.001)  # ends the workflow task, and takes about a second

    async def _record_change(self, messages: list[Message]) -> Message:
        """Call the policy, unless the history has its result."""
        change: Message | None = None
        while change is None:  # twice if a replay finds that the result was never recorded
            run, self._snapshot, cached = None, None, self._snapshot
            if not workflow.unsafe.is_replaying():
                machines, now = worker_thread.machines, workflow.time()
                change, run = compute_change(self._ledger, messages, machines, cached, now)
                change["position"] = [self._ledger.incarnation, self._ledger.version + 1]
            change = await workflow.execute_local_activity(
                names.RECORD_ACTIVITY, change, start_to_close_timeout=timedelta(minutes=1)
            )
        if run is not None:
            self._snapshot = run.snapshot
            for warning in run.warnings:
                logger.warning("%s", warning)
        return change

    def _complete_reply(self, reply: Message) -> Message:
        """Add the state if it is small. Replies are stored, so a large one is read separately."""
        ledger = self._ledger
        if "text" not in reply:
            return reply
        text = reply["text"] or ledger.text
        logs = [entries for _, entries in ledger.logs.values()]
        is_small = sum(map(len, logs)) < 200 and (
            sum(len(entry) for entries in logs for entry in entries) < MAX_REPLY_BYTES
        )
        return reply | {
            "text": text if len(text) <= MAX_REPLY_BYTES else None,
            "logs": ledger.logs if is_small else None,
            "spec": ledger.spec,
        }

    def _schedule_activities(self) -> None:
        ledger = self._ledger
        for key in [key for key in self._activities if key not in ledger.offers]:
            self._activities.pop(key).cancel()
        for key in ledger.offers:
            if key in self._activities:
                continue
            kind = names.get_call_kind(key)
            handle = self._activities[key] = workflow.start_activity(
                f"statebound.{kind}",
                [ledger.run_id, key],
                task_queue=names.build_task_queue(ledger.machine, ledger.revision, kind),
                start_to_close_timeout=timedelta(seconds=_MAX_TIMER_SECONDS),
                heartbeat_timeout=HEARTBEAT_TIMEOUT,
                retry_policy=_RETRY_POLICY,
                cancellation_type=workflow.ActivityCancellationType.TRY_CANCEL,
            )
            handle.add_done_callback(self._forget_activity)

    def _forget_activity(self, handle: asyncio.Future[Any]) -> None:
        """If its call is still offered, another activity is scheduled."""
        if not handle.cancelled():
            handle.exception()
        for key in [key for key, each in self._activities.items() if each is handle]:
            del self._activities[key]
            self._is_due = True

    def _schedule_timer(self) -> None:
        """A timer that is too early is left to fire, since replacing it takes two events."""
        wake_at = self._ledger.wake_at
        if wake_at is None or (self._timer and self._timer_at <= wake_at):
            return
        if self._timer:
            self._timer.cancel()
        seconds = min(max(wake_at - workflow.time(), 0) + 0.001, _MAX_TIMER_SECONDS)
        self._timer = asyncio.get_running_loop().call_later(seconds, self._on_timer)
        self._timer_at = wake_at

    def _on_timer(self) -> None:
        self._timer, self._is_due = None, True


async def _start_run(fields: Message) -> None:
    task_queue = names.build_task_queue(fields["machine"], fields["revision"])
    await _start_child(
        names.RUN_WORKFLOW, fields, names.RUN_ID_PREFIX + fields["run_id"], task_queue
    )


async def _start_child(name: str, argument: Any, workflow_id: str, task_queue: str | None) -> None:
    try:
        await workflow.start_child_workflow(
            name,
            argument,
            id=workflow_id,
            task_queue=task_queue,
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
        )
    except WorkflowAlreadyStartedError:
        workflow.logger.error("the child workflow %s exists already", workflow_id)


async def _send_signal(run_id: str, message: Message) -> None:
    handle = workflow.get_external_workflow_handle(names.RUN_ID_PREFIX + run_id)
    with suppress(FailureError):  # it was terminated in Temporal, which the doctor reports
        await handle.signal(names.MESSAGE, message)
