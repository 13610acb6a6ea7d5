"""Fires the alarms that are due."""

from ..machine import list_budgets
from . import clocks, effects
from .run import Run
from .timers import Deadline


def fire_due_alarms(run: Run, deadlines: list[Deadline]) -> tuple[list[Deadline], set[Deadline]]:
    """Fire alarms earliest first, and recompute the run's `deadlines` after each step.

    Stops when an alarm is due for a second time, so that the plan is finite. Returns the deadlines
    that fired, and those that cannot fire in the resulting state: those whose event is refused or
    would charge an effect that never started, and those of timer events that are due later than a
    refused timer event.
    """
    fired: dict[tuple[str, str | None], Deadline] = {}
    while any(deadline.event and deadline.at <= run.now for deadline in deadlines):
        clocks.charge_clocks(run)
        effects.withdraw_effects(run)  # a timeout would charge an effect that never started
        blocked: set[Deadline] = set()
        timers_blocked_after = float("inf")
        for deadline in run.list_deadlines():
            if deadline.event is None:
                continue
            sender = run.machine.EVENTS[deadline.event]["by"]
            if sender == "timer" and deadline.at > timers_blocked_after:
                blocked.add(deadline)
            elif deadline.at <= run.now:
                if (deadline.alarm, deadline.ticket) in fired:
                    return [*fired.values()], blocked
                args = {"ticket": deadline.ticket} if deadline.ticket else {}
                try:
                    if _would_charge_unstarted_effect(run, deadline, deadline.event, sender):
                        blocked.add(deadline)
                        continue
                    run.apply_event(deadline.event, args, sender)
                except run.machine.Refused:
                    blocked.add(deadline)
                    if sender == "timer":
                        timers_blocked_after = min(timers_blocked_after, deadline.at)
                else:
                    fired[deadline.alarm, deadline.ticket] = deadline
                    break
        else:
            return [*fired.values()], blocked
        deadlines = run.list_deadlines()
    return [*fired.values()], set()


def _would_charge_unstarted_effect(run: Run, deadline: Deadline, event: str, sender: str) -> bool:
    """An alarm with no delay aborts a call, so waiting for the effect to start would defeat it."""
    effect = run.effects.get(deadline.ticket or "")
    if effect is None or effect.attempts:
        return False
    if run.machine.armed_alarms(run.state)[deadline.alarm] <= 0:
        return False
    state = run.machine.step(run.state, event, {"ticket": effect.id}, sender)
    [holds] = [holds for emitted, holds in run.state.open_tickets if emitted.id == effect.id]
    budgets = zip(run.machine.BUDGETS, list_budgets(run.state), list_budgets(state), strict=True)
    return any(holds.get(name) and new.used > old.used for name, old, new in budgets)
