"""The calls of `decide` and of handlers that a worker has for one run."""

import math
import time
from collections.abc import Callable, Mapping
from contextvars import Context
from functools import partial
from typing import NamedTuple

from .. import telemetry
from ..policy import effects
from ..policy.messages import (
    CancelEffect,
    Command,
    Decision,
    EffectResult,
    Outcome,
    RunningEffect,
    StartDecision,
    StartEffect,
)
from ..policy.run import Run
from ..storage.repository import RunRepository
from ..storage.tables import RunTables
from .calls import Call
from .overdue import OverdueCalls
from .results import EffectCall, read_outcome, store_result_when_done
from .settings import Settings
from .slots import Slots

# A result waits this long for a running `decide`, whose proposal it would make stale.
_RESULT_GRACE_SECONDS = 0.5


class Host(NamedTuple):
    """What the runs of one worker share."""

    repository: RunRepository
    settings: Settings
    worker_id: str
    slots: Slots
    overdue_calls: OverdueCalls
    report_call: Callable[[RunCalls, Call], object]
    """Called in any thread when a call is done."""


class RunCalls:
    """Times are on the monotonic clock."""

    def __init__(self, run_id: str, host: Host, context: Context) -> None:
        self.run_id, self._host, self._context = run_id, host, context
        self.effect_calls: dict[str, EffectCall] = {}
        self.decision_call: Call | None = None
        self.cancelled_calls: list[Call] = []
        self._decision_seq = 0
        self._decision_outcome: Outcome | None = None
        # After a failed commit, it is unknown whether these changes were stored.
        self.unconfirmed_starts: set[tuple[str, int]] = set()
        self._unconfirmed_keys: set[str] = set()
        for each in host.overdue_calls.list_calls(run_id):
            each.call.add_done_callback(self._report_call)

    def get_result_time(self) -> float:
        """The time until which a handler's result waits for `decide`, or 0."""
        call = self.decision_call
        return call.started_at + _RESULT_GRACE_SECONDS if call and not call.is_done else 0

    def get_waiting_result_time(self) -> float:
        """When a result that is waiting for `decide` is due. Infinite if none is waiting."""
        if self.decision_call:
            for each in self.effect_calls.values():
                if each.call.is_done:
                    return self.decision_call.started_at + _RESULT_GRACE_SECONDS
        return math.inf

    def list_returned(self, is_urgent: bool) -> list[EffectCall]:
        if self.effect_calls and (is_urgent or time.monotonic() >= self.get_result_time()):
            return [each for each in self.effect_calls.values() if each.call.is_done]
        return []

    def collect_results(self, tables: RunTables, returned: list[EffectCall]) -> list[EffectResult]:
        """The results of `returned`, without those that a failed commit did store."""
        results = []
        for each in returned:
            key = (result := each.result).key
            if not (key in self._unconfirmed_keys and tables.is_key_stored(key)):
                results.append(result)
            self._unconfirmed_keys.add(key)
        return results

    def describe_running(self, returned: list[EffectCall], now: float) -> dict[str, RunningEffect]:
        if len(returned) == len(self.effect_calls):
            return {}
        returned_ids = {each.effect.id for each in returned}
        return {
            effect_id: RunningEffect(each.attempt, now - each.call.started_at, each.holds)
            for effect_id, each in self.effect_calls.items()
            if effect_id not in returned_ids
        }

    def describe_decision(self, now: float) -> Decision | None:
        if (call := self.decision_call) is None:
            return None
        if call.is_done and self._decision_outcome is None:
            self._decision_outcome = read_outcome(call, f"decide for {self.run_id}")
        return Decision(self._decision_seq, now - call.started_at, self._decision_outcome)

    def create_calls(
        self, machine_name: str, commands: list[Command], is_limited: bool
    ) -> list[Call]:
        """A call for each command that starts one. With `is_limited`, each holds a slot."""
        settings, slots, calls = self._host.settings, self._host.slots, []
        for command in commands:
            if isinstance(command, StartDecision):
                function = partial(settings.decide[machine_name], *command)
                is_async, kind = machine_name in settings.async_deciders, "decide"
            elif isinstance(command, StartEffect):
                effect, attempt = command
                self.unconfirmed_starts.add((effect.id, attempt))
                function = partial(settings.execute[name := effect.name], effect)
                if name in settings.idempotent_effects:
                    function = partial(function, replay=attempt > 1)
                is_async, kind = name in settings.async_effects, slots.effect_kinds[name]
            else:
                continue
            calls.append(call := Call(function, is_async, self._context))
            if is_limited:
                slots.acquire(call, kind, self.run_id)
        return calls

    def remove_stored(
        self, returned: list[EffectCall], decision: Decision | None
    ) -> BaseException | None:
        """Follow a commit. Returns a KeyboardInterrupt or SystemExit that one of these raised."""
        self.unconfirmed_starts.clear()
        self._unconfirmed_keys.clear()
        calls = [self.effect_calls.pop(each.effect.id).call for each in returned]
        if self.decision_call and decision and decision.outcome:
            calls.append(self.decision_call)
            self.decision_call = None
        for call in calls:
            if call.error and isinstance(call.error, KeyboardInterrupt | SystemExit):
                return call.error
        return None

    def execute_commands(self, run: Run, commands: list[Command], new_calls: list[Call]) -> None:
        """`new_calls` is the result of `create_calls`. The worker starts them afterwards."""
        calls = iter(new_calls)
        holds: Mapping[str, Mapping[str, int]] | None = None
        for command in commands:
            if isinstance(command, StartDecision):
                self.decision_call, self._decision_seq = next(calls), command.state.seq
                self._decision_outcome = None
            elif isinstance(command, StartEffect):
                (effect, attempt), call = command, next(calls)
                holds = effects.map_capacity_holds(run) if holds is None else holds
                self.effect_calls[effect.id] = EffectCall(
                    effect, attempt, call, holds.get(effect.id, {}), run.snapshot.incarnation
                )
                call.end_span = call.context.run(
                    telemetry.start_effect_span, run.machine.MACHINE, self.run_id, effect, attempt
                )
            elif isinstance(command, CancelEffect):
                self.cancel_effect(command.effect_id)
            else:
                self.cancel_decision()
        for call in new_calls:
            call.started_at = time.monotonic()
            call.add_done_callback(self._report_call)

    def cancel_all(self) -> list[EffectCall]:
        effect_calls = [*self.effect_calls.values()]
        self.cancel_decision()
        for effect_call in effect_calls:
            self.cancel_effect(effect_call.effect.id)
        return effect_calls

    def cancel_decision(self) -> None:
        if self.decision_call:
            self._cancel_call(self.decision_call)
            self.decision_call = None

    def cancel_effect(self, effect_id: str) -> None:
        effect_call, host = self.effect_calls.pop(effect_id), self._host
        self._cancel_call(effect_call.call)
        if effect_call.call.is_done:  # the plan may have counted what it holds
            self._report_call(effect_call.call)
        else:
            host.overdue_calls.add_call(self.run_id, effect_call)
        exit_timeout = host.settings.drain_timeout
        store_result_when_done(host.repository, self.run_id, effect_call, exit_timeout)

    def _cancel_call(self, call: Call) -> None:
        call.cancel()
        self._host.slots.update_call(call)
        self.cancelled_calls.append(call)

    def _report_call(self, call: Call) -> None:
        self._host.report_call(self, call)
