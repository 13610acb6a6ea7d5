"""Executes the policy's plans for one run.

An iteration is planned inside a transaction. Calls start, and results are discarded, only after its
commit, so an iteration that fails can be repeated.
"""

import math
import time
from collections.abc import Sequence
from contextvars import Context
from typing import NamedTuple

from .. import telemetry
from ..fake_clock import FakeClock
from ..policy import clocks, effects
from ..policy.messages import (
    CancelDecision,
    CancelEffect,
    Command,
    Decision,
    EffectResult,
    Inputs,
    Plan,
    RunningEffect,
)
from ..policy.planner import plan_commands
from ..policy.run import Run
from ..storage import leases
from ..storage.batch import KnownRun
from ..storage.children import deliver_results
from ..storage.handover import hand_over_effects, read_handed_over_results
from ..storage.transaction import RunTransaction
from .calls import Call
from .clock_correction import ClockMarks, correct_clocks
from .results import EffectCall, logger
from .run_calls import Host, RunCalls

# A clock's deadline is searched for once `decide` has run for this long.
_CLOCK_DEFERRAL_SECONDS = 0.005


class Iteration(NamedTuple):
    """A plan that awaits its commit."""

    transaction: RunTransaction
    plan: Plan
    new_calls: list[Call]
    returned: list[EffectCall]
    decision: Decision | None
    monotonic_now: float
    has_planned: bool
    """False if another worker holds the lease."""


class Driver:
    is_draining = False
    must_decide = False
    """Override an earlier choice of `decide` to wait."""
    is_limited = True
    """Its calls wait for slots."""
    next_iteration_at = math.inf
    """On the monotonic clock."""
    failure_count = 0
    """Of consecutive attempts at an iteration."""
    failing_since = 0.0
    """The monotonic time of the first of those failures."""

    # The results of the last iteration
    run: Run | None = None
    known_run: KnownRun | None = None
    is_at_rest = False
    has_planned = False
    has_lease = False
    queued_for = ""
    woken_ids: Sequence[str] = ()
    """The parent and the descendants that it made due."""

    def __init__(self, run_id: str, host: Host, context: Context) -> None:
        self.run_id, self.context = run_id, context
        self.calls = RunCalls(run_id, host, context)
        self._host, self._settings = host, host.settings
        self._deferred_since: float | None = None
        """The monotonic time of the last plan, if it deferred the deadline of the run's clocks."""
        self._must_check_clocks = False
        self._clock_marks: ClockMarks = {}

    @property
    def has_calls(self) -> bool:
        return bool(self.calls.effect_calls or self.calls.decision_call)

    def get_ready_time(self, finished_call: Call) -> float:
        """When the end of `finished_call` requires an iteration, on the monotonic clock."""
        if finished_call.cancelled_at is not None:
            return 0 if self.has_lease else math.inf
        # With no call, the last iteration has taken its result.
        return self.calls.get_result_time() if self.has_calls else math.inf

    def refine_schedule(self) -> None:
        """Call this when `next_iteration_at` has passed. It may postpone that time."""
        run, planned_at, self._deferred_since = self.run, self._deferred_since, None
        if run and planned_at is not None:
            self._schedule_iteration(run, planned_at)
            horizon = run.now + self.next_iteration_at - planned_at
            if (deadline := clocks.find_clock_deadline(run, horizon)) is not None:
                self.next_iteration_at = min(
                    self.next_iteration_at, planned_at + deadline - run.now
                )

    def plan_iteration(self, transaction: RunTransaction, monotonic_now: float) -> Iteration:
        """Change `transaction`. Its new calls hold slots, which a rollback has to release."""
        row, run, worker_id = transaction.row, transaction.run, self._host.worker_id
        calls = self.calls
        if self.run and self.run.snapshot.incarnation != row.incarnation:
            calls.cancel_all()  # they are of a deleted run with the same id
        if self.must_decide:
            run.decided_seq = -1
        # An alarm that is due must not time out an effect that has returned.
        returned = calls.list_returned(row.wake_at is not None and row.wake_at <= run.now)
        results = calls.collect_results(transaction.tables, returned)
        running = calls.describe_running(returned, monotonic_now)
        decision = calls.describe_decision(monotonic_now)
        has_lease = row.worker == worker_id
        if not has_lease and leases.is_held(row.worker, row.lease_until, run.now):
            plan = Plan(run, self._plan_without_lease(run, results, running), False, False)
            return Iteration(transaction, plan, [], returned, decision, monotonic_now, False)
        self._correct_clocks(run, monotonic_now)
        deliver_results(transaction)
        if self._must_check_clocks and not (results or (decision and decision.outcome)):
            run.request_wake()  # only a plan that is due checks them, if it has no outcome
        results += read_handed_over_results(transaction)
        slots = self._host.slots
        full_kinds = slots.list_full_kinds(self.run_id) if self.is_limited else ()
        inputs = Inputs(
            self._settings,
            decision,
            results,
            running,
            transaction.effect_leases,
            calls.unconfirmed_starts if has_lease else (),
            self.is_draining,
            full_kinds and {n for n, kind in slots.effect_kinds.items() if kind in full_kinds},
            "decide" in full_kinds,
            [each.holds for each in self._host.overdue_calls.list_calls(self.run_id)],
            True,
        )
        plan = plan_commands(run, inputs, run.now)
        self._record_plan(transaction, plan)
        new_calls = calls.create_calls(row.machine, plan.commands, self.is_limited)
        return Iteration(transaction, plan, new_calls, returned, decision, monotonic_now, True)

    def complete_iteration(self, iteration: Iteration) -> BaseException | None:
        """Follow the commit. Returns a KeyboardInterrupt or SystemExit that a call raised."""
        transaction, plan, new_calls, returned, decision, monotonic_now, has_planned = iteration
        run = self.run = transaction.run
        is_reusable = (
            transaction.stored.row.spec == run.machine.DIGEST and not transaction.effect_leases
        )
        self.known_run = KnownRun(transaction.stored, run.effects) if is_reusable else None
        self.is_at_rest = plan.is_at_rest and transaction.retry_at is None
        self.has_planned, self.has_lease = has_planned, transaction.worker == self._host.worker_id
        self.woken_ids, self.queued_for = transaction.woken_ids, transaction.queued_for
        self.must_decide, self.failure_count = self.must_decide and not has_planned, 0
        self._correct_clocks(run, monotonic_now)
        for warning in run.warnings:
            logger.warning("%s", warning)
        if plan.fired_alarms:
            telemetry.record_alarms(run, plan.fired_alarms)
        interrupt = self.calls.remove_stored(returned, decision)
        self.calls.execute_commands(run, plan.commands, new_calls)
        self._schedule_iteration(run, monotonic_now)
        self._must_check_clocks, self._deferred_since = plan.is_clock_deadline_deferred, None
        if plan.is_clock_deadline_deferred:
            self._deferred_since = monotonic_now
            check_at = time.monotonic() + _CLOCK_DEFERRAL_SECONDS
            self.next_iteration_at = min(self.next_iteration_at, check_at)
        return interrupt

    def release_run(self, transaction: RunTransaction, effect_calls: list[EffectCall]) -> None:
        """Give up the lease. The effects of the unfinished handlers are in doubt."""
        reason = "its worker stopped before the handler returned"
        for each in effect_calls:
            effects.fail_attempt(transaction.run, each.effect.id, each.attempt, reason)
        if transaction.worker == self._host.worker_id:
            transaction.worker = None
            transaction.run.request_wake()

    def hand_over_calls(self) -> None:
        """Take the place of an iteration once the run has been upgraded."""
        host, settings = self._host, self._settings
        if self.run and (self.has_calls or self.has_lease):
            incarnation = self.run.snapshot.incarnation
            returned = self.calls.list_returned(is_urgent=True)
            running = self.calls.describe_running(returned, time.monotonic())
            attempts = {
                effect_id: call.attempt
                for effect_id, call in running.items()
                if call.duration < settings.effect_timeout
            }
            results = [each.result for each in returned]
            needed_ids = hand_over_effects(
                host.repository,
                self.run_id,
                incarnation,
                host.worker_id,
                results,
                attempts,
                settings.lease,
            )
            self.calls.cancel_decision()
            for result in results:
                del self.calls.effect_calls[result.effect_id]
            for effect_id in running.keys() - needed_ids:
                self.calls.cancel_effect(effect_id)
        self.has_lease, self.failure_count = False, 0
        self.next_iteration_at = time.monotonic() + min(settings.poll, settings.lease / 3)

    def _record_plan(self, transaction: RunTransaction, plan: Plan) -> None:
        transaction.run, transaction.is_scheduled = plan.run, True
        run, lease, worker_id = plan.run, self._settings.lease, self._host.worker_id
        wake_times = [*transaction.effect_leases.values()]
        # Another worker would not know what the overdue handlers hold.
        if plan.has_calls or (plan.has_overdue_holds and not self.is_draining):
            is_expiring = transaction.lease_until < run.now + lease * 3 / 4
            if transaction.worker != worker_id or is_expiring:
                transaction.worker, transaction.lease_until = worker_id, run.now + lease
            wake_times.append(transaction.lease_until)
        else:
            transaction.worker = None
        if run.wake_at is not None:
            wake_times.append(run.wake_at)
        run.wake_at = min(wake_times) if wake_times else None
        if plan.is_decision_queued:
            transaction.queued_for = "decide"
        else:
            name = plan.queued_effect
            transaction.queued_for = self._host.slots.effect_kinds[name] if name else ""

    def _plan_without_lease(
        self, run: Run, results: list[EffectResult], running: dict[str, RunningEffect]
    ) -> list[Command]:
        """Another worker plans the run. Store the results, and cancel what it may repeat."""
        for result in results:
            effects.record_result(run, result)
        commands: list[Command] = [CancelDecision()]
        for effect_id in running:
            name = self.calls.effect_calls[effect_id].effect.name
            if effect_id not in run.effects or name in self._settings.idempotent_effects:
                commands.append(CancelEffect(effect_id))
        return commands

    def _schedule_iteration(self, run: Run, monotonic_now: float) -> None:
        at = math.inf
        if self.has_calls or self.has_lease:
            # All runs renew their leases at the same moments, and so in few transactions.
            interval = self._settings.check_interval
            at = (monotonic_now // interval + 1) * interval
            at = min(at, self.calls.get_waiting_result_time())
        if self.has_planned and run.wake_at is not None:
            at = min(at, monotonic_now + run.wake_at - run.now)
        self.next_iteration_at = at

    def _correct_clocks(self, run: Run, monotonic_now: float) -> None:
        if run.timers.clocks and not isinstance(self._host.repository.db.clock, FakeClock):
            correct_clocks(run, self._clock_marks, monotonic_now)
