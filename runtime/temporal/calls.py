"""Claims offered calls, runs the user's functions, and reports their outcomes."""

import asyncio
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import Context
from dataclasses import fields
from functools import partial
from typing import Any

from temporalio.service import RPCError, RPCStatusCode

from .. import telemetry
from ..errors import StoreError
from ..machine import Machine
from ..policy.messages import Options, Outcome
from ..worker.calls import Call, CallRunner
from ..worker.results import logger, read_outcome
from ..worker.settings import Settings
from .names import DECIDE
from .payloads import Message, check_event
from .repository import TemporalRepository

_MAX_CHECK_SECONDS = 1
_RETRY_SECONDS = 0.2
_CANCELLATION_GRACE_SECONDS = 1


class CallHost:
    """The calls of one `run` or `serve`. It is used on the connection's event loop."""

    def __init__(
        self,
        repository: TemporalRepository,
        settings: Settings,
        event_loop: asyncio.AbstractEventLoop | None,
        context: Context,
    ) -> None:
        self.repository, self.settings, self._context = repository, settings, context
        self.draining = asyncio.Event()
        self.changed = asyncio.Event()
        """Set when a call has been reported, and when draining starts."""
        self.interrupt: BaseException | None = None
        """A KeyboardInterrupt or SystemExit that a call raised."""
        self.tasks: dict[asyncio.Task[None], tuple[str, str]] = {}
        """With the run's id and the call's key. A task ends when its call has been reported."""
        self._overdue_tasks: set[asyncio.Task[Any]] = set()
        self._drain_deadline = float("inf")
        self._runner = CallRunner(event_loop, lambda call: None)
        self._wake_events: set[asyncio.Event] = set()
        options = {field.name: getattr(settings, field.name) for field in fields(Options)}
        self._options = options | {"idempotent_effects": sorted(settings.idempotent_effects)}

    def list_active_calls(self) -> set[tuple[str, str]]:
        """The run's id and the key of each call that has been neither reported nor cancelled."""
        return {call for task, call in self.tasks.items() if task not in self._overdue_tasks}

    def start_draining(self, timeout: float) -> None:
        self._drain_deadline = min(self._drain_deadline, time.monotonic() + timeout)
        for event in (self.draining, self.changed, *self._wake_events):
            event.set()

    def start_call(
        self, run_id: str, key: str, activity_end: asyncio.Future[None] | None = None
    ) -> asyncio.Task[None]:
        """The task outlives its activity, which continue-as-new abandons.

        `activity_end` is resolved as the outcome is sent, so that one workflow task can take both.
        """
        task = self.repository.connection.start_task(self._serve_offer(run_id, key, activity_end))
        self.tasks[task] = run_id, key
        task.add_done_callback(self._forget_task)
        return task

    async def finish_calls(self) -> None:
        """Cancelled handlers get a moment to end. They, and unsent results, then go on alone."""
        deadline = self._drain_deadline + _CANCELLATION_GRACE_SECONDS
        while self.list_active_calls() and time.monotonic() < deadline:
            await asyncio.sleep(0.005)
        if self.tasks:
            await asyncio.wait([*self.tasks], timeout=_CANCELLATION_GRACE_SECONDS)
        self._runner.shut_down()

    def _forget_task(self, task: asyncio.Task[None]) -> None:
        run_id, key = self.tasks.pop(task)
        self._overdue_tasks.discard(task)
        self.changed.set()
        if not task.cancelled() and (error := task.exception()):
            logger.warning("the call %s of %s was not started: %s", key, run_id, error)

    async def _serve_offer(
        self, run_id: str, key: str, activity_end: asyncio.Future[None] | None
    ) -> None:
        is_activity = activity_end is not None
        claim = {"claim_id": secrets.token_hex(8), "key": key, "lease": self.settings.lease}
        message = claim | {"type": "claim", "options": self._options, "is_activity": is_activity}
        try:
            machine, grant = await self.repository.execute_update(run_id, message)
            is_granted = "is_granted" in grant
            if is_granted:
                call, details = await self._create_call(machine, run_id, key, grant)
        except StoreError, RPCError:
            await self._send_signal(run_id, claim | {"type": "release"})
            raise
        if not is_granted or self.draining.is_set():
            if is_granted or "is_repeated" in grant:
                await self._send_signal(run_id, claim | {"type": "release"})
            return
        self._runner.start_calls([call])
        try:
            await self._supervise_call(run_id, claim, call)
        except asyncio.CancelledError:  # the store is closing
            call.cancel()
            call.add_done_callback(partial(_log_result_after_close, key))
            raise
        if isinstance(call.error, KeyboardInterrupt | SystemExit):
            self.interrupt = call.error
            self.start_draining(0)
        outcome = None
        if call.cancelled_at is None or (call.error is None and key != DECIDE):
            outcome = _read_outcome(
                call, f"decide for {run_id}" if key == DECIDE else f"the handler of {key}"
            )
        result = {"type": "result", "id": claim["claim_id"], "outcome": outcome}
        result["incarnation"] = grant["incarnation"]
        if activity_end is not None:
            activity_end.set_result(None)
        await self._send_signal(run_id, claim | details | result)

    async def _create_call(
        self, machine: Machine, run_id: str, key: str, grant: Message
    ) -> tuple[Call, Message]:
        settings, name = self.settings, machine.MACHINE
        if key == DECIDE:
            state = await self.repository.read_state(machine, run_id, grant)
            refusal = grant["refusal"] and machine.Refused(*grant["refusal"])
            function = partial(settings.decide[name], state, refusal)
            return Call(function, name in settings.async_deciders, self._context), {
                "seq": state.seq
            }
        effect, attempt = machine.effect_from_dict(grant["effect"]), grant["attempt"]
        function = partial(settings.execute[effect.name], effect)
        if effect.name in settings.idempotent_effects:
            function = partial(function, replay=attempt > 1)
        call = Call(function, effect.name in settings.async_effects, self._context)
        call.end_span = call.context.run(telemetry.start_effect_span, name, run_id, effect, attempt)
        return call, {"name": effect.name, "attempt": attempt}

    async def _supervise_call(self, run_id: str, claim: Message, call: Call) -> None:
        """Wait for the end of the call, and cancel it when its run or draining says so."""
        event_loop, wake = asyncio.get_running_loop(), asyncio.Event()

        def report_end(call: Call) -> None:
            with suppress(RuntimeError):  # the store has been closed
                event_loop.call_soon_threadsafe(wake.set)

        def cancel_call() -> None:
            if call.cancelled_at is None:
                call.cancel()
                self._overdue_tasks.add(task)
                wake.set()

        task: Any = asyncio.current_task()
        call.add_done_callback(report_end)
        self._wake_events.add(wake)
        helpers = [
            asyncio.create_task(self._renew_lease(run_id, claim)),
            asyncio.create_task(self._wait_for_cancellation(run_id, claim, call)),
        ]
        helpers[1].add_done_callback(lambda helper: None if helper.cancelled() else cancel_call())
        is_decide = claim["key"] == DECIDE
        try:
            while not call.is_done and not (is_decide and call.cancelled_at is not None):
                wake.clear()
                seconds = None
                if self.draining.is_set() and call.cancelled_at is None:
                    seconds = 0 if is_decide else self._drain_deadline - time.monotonic()
                    if seconds <= 0:
                        if not is_decide:
                            helpers[0].cancel()
                            call.cancel()
                            await self._send_signal(run_id, claim | {"type": "abandon"})
                            self._overdue_tasks.add(task)
                        cancel_call()
                        continue
                with suppress(TimeoutError):
                    await asyncio.wait_for(wake.wait(), seconds)
        finally:
            self._wake_events.discard(wake)
            for helper in helpers:
                helper.cancel()

    async def _renew_lease(self, run_id: str, claim: Message) -> None:
        while True:
            await asyncio.sleep(self.settings.lease / 3)
            await self._send_signal(run_id, claim | {"type": "renew"})

    async def _wait_for_cancellation(self, run_id: str, claim: Message, call: Call) -> None:
        """After a lost lease, only a call that another worker may repeat is cancelled."""
        while True:
            duration = time.monotonic() - call.started_at
            await asyncio.sleep(max(self.settings.poll, min(duration / 10, _MAX_CHECK_SECONDS)))
            with suppress(StoreError, RPCError):
                ledger = await self.repository.read_ledger(run_id)
                if stored := ledger.calls.get(claim["claim_id"]):
                    if stored.get("is_cancelled"):
                        return
                elif (effect := ledger.effects.get(claim["key"])) is None or (
                    effect["name"] in self.settings.idempotent_effects
                    or duration > self.settings.effect_timeout
                ):
                    return

    async def _send_signal(self, run_id: str, message: Mapping[str, Any]) -> None:
        """Keep trying while the server is down, until the store is closed."""
        try:
            while True:
                try:
                    return await self.repository.send_signal(run_id, dict(message))
                except RPCError as error:
                    if error.status == RPCStatusCode.NOT_FOUND:
                        break
                await asyncio.sleep(_RETRY_SECONDS)
        except asyncio.CancelledError:
            _log_lost_result(message, "the store was closed")
            raise
        _log_lost_result(message, "its run is gone")


def _log_lost_result(message: Mapping[str, Any], cause: str) -> None:
    if message.get("outcome") and message["key"] != DECIDE:
        text = "the result of %s is not stored, because %s: %r"
        logger.error(text, message["key"], cause, message["outcome"].event)


def _log_result_after_close(key: str, call: Call) -> None:
    if call.error is None and key != DECIDE:
        outcome = read_outcome(call, f"the handler of {key}")
        _log_lost_result({"key": key, "outcome": outcome}, "the store was closed")


def _read_outcome(call: Call, description: str) -> Outcome:
    outcome = read_outcome(call, description)
    try:
        if outcome.event:
            check_event(*outcome.event)
    except ValueError as error:
        logger.warning("%s returned %.500r: %s", description, outcome.event, error)
        return Outcome(failure=f"returned an event that cannot be stored: {error!s:.300}")
    return outcome
