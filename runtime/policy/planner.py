"""`plan_commands`: everything that a run does next."""

from typing import Any

from ..records import Unfinished
from . import alarms, children, clocks, decisions, effects
from .messages import (
    CancelDecision,
    CancelEffect,
    Command,
    Inputs,
    Plan,
    RunningEffect,
    StartEffect,
)
from .run import Run
from .timers import Deadline

_MAX_HORIZON_SECONDS = 10**9


def plan_commands(run: Run, inputs: Inputs, now: float) -> Plan:
    """Return the changed run and the calls to start or cancel. The arguments are not modified.

    In order: recover interrupted effects, apply outcomes, charge a clock that has run out,
    withdraw effects, fire alarms, time out calls, and start calls.
    """
    run = run.copy()
    run.now = now
    return _Planner(run, inputs).build_plan()


class _Planner:
    def __init__(self, run: Run, inputs: Inputs) -> None:
        self.run, self.inputs, self.options = run, inputs, inputs.options
        self.commands: list[Command] = []
        self.running = dict(inputs.running)
        self.is_deciding = inputs.decision is not None and inputs.decision.outcome is None
        self.overdue_holds = [holds for holds in inputs.overdue_holds if holds]
        self.queued_effect: str | None = None
        self.is_decision_queued = self.is_waiting = self.has_started_decision = False

    def build_plan(self) -> Plan:
        run, old_state = self.run, self.run.state
        is_due = run.wake_at is not None and run.wake_at <= run.now
        self._recover_effects()
        self._apply_outcomes()
        if is_due and run.timers.clocks:
            clocks.charge_expired_clocks(run)
        effects.withdraw_effects(run)
        deadlines, timers = run.list_deadlines(), run.timers
        has_due_alarm = deadlines and deadlines[0].at <= run.now
        fired, blocked = alarms.fire_due_alarms(run, deadlines) if has_due_alarm else ([], set())
        self._time_out_decision()
        self._time_out_effects()
        clocks.notify_significant_charges(run, old_state)
        if self.inputs.is_draining:
            start_times = [] if self.running else [run.now]  # for the next worker
        else:
            start_times = self._start_calls(blocked)
        run.serialize_deferred_state()

        if run.timers is not timers:  # each step replaces them
            deadlines = run.list_deadlines()
        deadlines = [each for each in deadlines if each.event and each not in blocked]
        wake_times = start_times + [deadline.at for deadline in deadlines]
        is_deferred = bool(
            run.timers.clocks and self.has_started_decision and self.inputs.can_defer_clock_deadline
        )
        if run.timers.clocks and not is_deferred:
            horizon = min([*wake_times, run.now + _MAX_HORIZON_SECONDS])
            if (clock_deadline := clocks.find_clock_deadline(run, horizon)) is not None:
                wake_times.append(clock_deadline)
        run.wake_at = min(wake_times, default=None)

        has_calls = bool(self.running) or self.is_deciding
        has_work = has_calls or start_times or self.is_waiting or self.inputs.running_elsewhere
        # A stalled run is not at rest while a ticket's timeout may still move it.
        is_stalled = run.stalled is not None and not any(each.ticket for each in deadlines)
        is_idle = not has_work and (run.wake_at is None or run.wake_at > run.now)
        can_rest = run.kind != "active" or is_stalled or children.has_open_children(run)
        return Plan(
            run,
            self.commands,
            has_calls,
            is_idle and can_rest,
            self.queued_effect,
            self.is_decision_queued,
            bool(self.overdue_holds) and (run.kind != "terminal" or self.is_waiting),
            fired,
            is_deferred,
        )

    def _recover_effects(self) -> None:
        """Handle each effect that is marked as started although no call for it is known."""
        run, inputs = self.run, self.inputs
        if not run.effects:
            return
        known = {(result.effect_id, result.attempt) for result in inputs.results}
        known |= {(effect_id, call.attempt) for effect_id, call in inputs.running.items()}
        for effect in run.effects.values():
            attempt = effect.id, effect.attempts
            if (
                effect.phase != "started"
                or attempt in known
                or effect.id in inputs.running_elsewhere
            ):
                continue
            if attempt in inputs.never_called:
                run.set_effect_phase(effect, "pending", attempts=effect.attempts - 1)
            else:
                run.mark_in_doubt(effect, effects.WORKER_LOST)

    def _apply_outcomes(self) -> None:
        run, results, decision = self.run, self.inputs.results, self.inputs.decision
        if not (results or (decision and decision.outcome)):
            return
        # A result that arrives as the time runs out still counts, so it may precede the charge.
        is_charged = clocks.charge_clocks(run, unless_it_stops=bool(results))
        if decision and decision.outcome and not self.inputs.is_draining:
            is_late = not is_charged
            decisions.record_decision(run, decision.seq, decision.outcome, self.options, is_late)
        for result in results:
            effects.record_result(run, result)
        if not is_charged:
            clocks.charge_clocks(run)

    def _time_out_decision(self) -> None:
        run, decision, timeout = self.run, self.inputs.decision, self.options.decide_timeout
        if not (decision and self.is_deciding):
            return
        has_timed_out = run.kind == "active" and decision.duration >= timeout
        if has_timed_out:
            clocks.charge_clocks(run)
            decisions.record_failure(run, f"hung for {timeout:g} s", self.options)
        if has_timed_out or run.kind != "active" or self.inputs.is_draining:
            self.commands.append(CancelDecision())
            self.is_deciding = False

    def _time_out_effects(self) -> None:
        run, timeout = self.run, self.options.effect_timeout
        for effect_id, call in self.inputs.running.items():
            if effect_id in run.effects:
                is_timed_by_spec = effect_id in run.timers.tickets and run.kind != "terminal"
                if is_timed_by_spec or call.duration < timeout:
                    continue
                reason = f"its handler hung for {timeout:g} s"
                effects.fail_attempt(run, effect_id, call.attempt, reason)
            self.commands.append(CancelEffect(effect_id))
            del self.running[effect_id]
            if call.holds:
                self.overdue_holds.append(call.holds)

    def _start_calls(self, blocked: set[Deadline]) -> list[float]:
        """Start the calls that are ready, and return the times at which the others will be."""
        run, seq = self.run, self.run.state.seq
        ready_effects, can_decide, start_times = self._find_startable_calls()
        if ready_effects or can_decide:
            clocks.charge_clocks(run)
            if run.state.seq != seq:  # the charge may have ended the run, or emitted an effect
                ready_effects, can_decide, start_times = self._find_startable_calls()
        if blocked:  # a timeout that waited for the start of its effect begins again
            late_ids = {each.ticket for each in blocked if each.at <= run.now}
            tickets = {
                e.id: run.now for e, _ in ready_effects if e.id in late_ids and not e.attempts
            }
            run.timers = run.timers._replace(tickets={**run.timers.tickets, **tickets})
        for effect, parsed in ready_effects:
            run.set_effect_phase(effect, "started", attempts=effect.attempts + 1)
            self.commands.append(StartEffect(parsed, effect.attempts + 1))
            self.running[effect.id] = RunningEffect(effect.attempts + 1, 0)
        if can_decide:
            self.commands.append(decisions.build_decision_command(run))
            self.is_deciding = self.has_started_decision = True
        return start_times

    def _find_startable_calls(self) -> tuple[list[tuple[Unfinished, Any]], bool, list[float]]:
        """`_find_ready_calls`, without the calls for which the run or the host has no capacity."""
        ready_effects, can_decide, start_times = self._find_ready_calls()
        ready_count, saturated = len(ready_effects), self.inputs.saturated_effects
        if ready_effects and self.overdue_holds:
            ready_ids = [effect.id for effect, _ in ready_effects]
            fitting_ids = effects.select_within_capacity(self.run, ready_ids, self.overdue_holds)
            ready_effects = [each for each in ready_effects if each[0].id in fitting_ids]
        if saturated:
            names = (parsed.name for _, parsed in ready_effects)
            self.queued_effect = next((name for name in names if name in saturated), None)
            ready_effects = [each for each in ready_effects if each[1].name not in saturated]
        self.is_decision_queued = can_decide and self.inputs.is_decide_saturated
        self.is_waiting = self.is_decision_queued or len(ready_effects) < ready_count
        return ready_effects, can_decide and not self.is_decision_queued, start_times

    def _find_ready_calls(self) -> tuple[list[tuple[Unfinished, Any]], bool, list[float]]:
        """The effects that can start now, whether `decide` can, and when the other calls can."""
        run = self.run
        ready_effects, start_times = [], []
        active_ids = {*self.running, *self.inputs.running_elsewhere}
        must_withdraw = False
        for effect in run.effects.values():
            if effect.id in active_ids or (parsed := effects.parse_effect(run, effect)) is None:
                continue
            if effects.is_withdrawn(run, effect, parsed.name):
                must_withdraw |= effect.phase == "pending"
            elif (at := effects.get_start_time(run, effect, parsed.name, self.options)) is not None:
                active_ids.add(effect.id)
                if at <= run.now:
                    ready_effects.append((effect, parsed))
                else:
                    start_times.append(at)
        if must_withdraw:
            return ready_effects, False, [run.now]
        at = decisions.get_decision_time(run)
        # An effect with no ticket is not in the state, and its handler may return a `Delay`.
        if at is None or self.is_deciding or active_ids - run.timers.tickets.keys():
            return ready_effects, False, start_times
        return ready_effects, at <= run.now, start_times if at <= run.now else [*start_times, at]
