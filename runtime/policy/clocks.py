"""Charges each budget's `clock` event with the time for which the run has been active."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

from ..machine import Machine, get_clock_events, is_clock_running, list_budgets
from .run import Run

_MIN_INTERVAL_MS = 100  # between the charges of a clock whose argument has a small `max`


def charge_clocks(run: Run, unless_it_stops: bool = False) -> bool:
    """Charge the time since the last charge, and start the clocks that have had none.

    With `unless_it_stops`, returns False instead of making a charge that parks or ends the run.
    """
    machine = run.machine
    for event, argument in get_clock_events(machine).items():
        charged_at = run.timers.clocks.get(event)
        if charged_at is not None and 0 <= run.now - charged_at < 0.00099:
            continue  # this plan has charged it
        if not is_clock_running(machine, event, run.state.status):
            continue
        declaration = machine.EVENTS[event]["args"][argument]
        if charged_at is None or charged_at > run.now:
            run.set_clock(event, charged_at := run.now)
        while (ms := _to_ms(run.now - charged_at)) >= max(1, declaration.get("min", 1)):
            ms = max(1, min(ms, declaration.get("max", ms)))
            try:
                state = machine.step(run.state, event, {argument: ms}, "world")
                if unless_it_stops and machine.STATUSES[state.status] != "active":
                    return False
                run.apply_event(
                    event, {argument: ms}, "world", defer_serialization=True, result=state
                )
            except machine.Refused:
                pass  # time does not count where the spec refuses it
            if event not in run.timers.clocks:
                break
            charged_at += ms / 1000
            run.set_clock(event, charged_at)
    return True


def apply_charged_event(
    run: Run,
    event: str,
    args: Mapping[str, object],
    by: str,
    actor: str | None = None,
    key: str | None = None,
) -> None:
    """`Run.apply_event`, after a charge if the step stops a clock without ending the run."""
    machine, state = run.machine, None
    if run.timers.clocks:
        try:
            state = machine.step(run.state, event, args, by)
        except machine.Refused:
            raise
        except ValueError:
            pass  # `apply_event` converts it
        else:
            if state.status != run.state.status and _pauses_clock(run, state.status):
                _charge_before_event(run, event, args, by)
                state = None
    run.apply_event(event, args, by, actor, key, False, state)


def _pauses_clock(run: Run, status: str) -> bool:
    is_running = (is_clock_running(run.machine, clock, status) for clock in run.timers.clocks)
    return run.machine.STATUSES[status] != "terminal" and not all(is_running)


def _charge_before_event(run: Run, event: str, args: Mapping[str, object], by: str) -> None:
    """Charge as much of the elapsed time as leaves the run active and `event` accepted."""
    now, charged_at = run.now, max(run.timers.clocks.values())

    def prevents_event(ms: int) -> bool:
        trial = run.copy()
        trial.now = charged_at + ms / 1000
        if not charge_clocks(trial, unless_it_stops=True):
            return True
        try:
            trial.apply_event(event, args, by)
        except run.machine.Refused:
            return True
        return False

    if (ms := _to_ms(now - charged_at)) > 0 and prevents_event(ms):
        ms = bisect_left(range(ms), True, key=prevents_event) - 1
    if ms > 0:
        run.now = charged_at + ms / 1000
        charge_clocks(run)
        run.now = now


def find_clock_deadline(run: Run, horizon: float) -> float | None:
    """The first time, up to `horizon`, at which a charge would change what the run may do."""
    deadlines = [
        charged_at + ms / 1000
        for event, charged_at in run.timers.clocks.items()
        if (ms := _find_significant_charge(run, event, _to_ms(horizon - charged_at)))
    ]
    return min(deadlines, default=None)


def charge_expired_clocks(run: Run) -> None:
    """Charge the clocks if a deadline has passed."""
    deadline = find_clock_deadline(run, run.now)
    if deadline is not None and _to_ms(run.now - deadline + 0.001) > 0:
        charge_clocks(run)


def notify_significant_charges(run: Run, old_state: Any) -> None:
    """Have `decide` called again if the charges since `old_state` changed what the run may do."""
    has_only_charges = run.last_relevant_seq <= old_state.seq < run.state.seq
    machine = run.machine
    if has_only_charges and _observe_state(machine, run.state) != _observe_state(
        machine, old_state
    ):
        run.last_relevant_seq = run.state.seq


def _find_significant_charge(run: Run, event: str, span_ms: int) -> int | None:
    """The smallest charge, up to `span_ms`, that changes the result of `_observe_state`.

    It is found by trying the event, because a spec may scale the charge or stop before the limit.
    """
    machine, state = run.machine, run.state
    argument = get_clock_events(machine)[event]
    declaration = machine.EVENTS[event]["args"][argument]
    minimum = max(1, declaration.get("min", 1))
    maximum = min(span_ms, declaration.get("max", span_ms))
    if maximum < minimum:
        return None
    observation = _observe_state(machine, state)

    def is_significant(ms: int) -> bool:
        try:
            new_state = machine.step(state, event, {argument: ms}, "world")
        except machine.Refused:
            return False
        return _observe_state(machine, new_state) != observation

    if not is_significant(maximum):
        # One event cannot carry more, so look again after charging this much.
        return max(maximum, _MIN_INTERVAL_MS) if maximum == declaration.get("max") else None
    for budget, declared in zip(list_budgets(state), machine.BUDGETS.values(), strict=True):
        left: int = budget.left
        is_candidate = declared["clock"] == event and minimum <= left < maximum
        if is_candidate and not is_significant(left) and is_significant(left + 1):
            return left + 1  # the usual case, without a search
    return bisect_left(range(maximum), True, lo=minimum, key=is_significant)


def _observe_state(machine: Machine, state: Any) -> object:
    """Everything in `state` that the runtime acts on and that a clock event can change."""
    return (
        state.status,
        [budget.exhausted for budget in list_budgets(state)],
        [machine.is_withdrawn(state, effect) for effect in machine.EFFECTS],
        machine.armed_alarms(state).keys(),
        machine.enabled(state),
    )


def _to_ms(seconds: float) -> int:
    return int(seconds * 1000 + 0.001)  # a Unix timestamp is exact to less than a microsecond
