"""The lowering of timer events: a clock, as ghost variables that generated code does not have.

`elapsed(ALARM)` is the number of seconds since the alarm was armed or restarted. It has a meaning
only while the alarm is armed. Each step reads `wait`, the seconds that pass before it, which may be
any number that is not negative.
"""

from dataclasses import replace

from . import expr as ex
from .core import Action, AdmissionCheck, Branch, Machine, Refusal, Timer
from .expr import INT, WAIT, ZERO, Expr, Var
from .model import Alarm

NOT_DUE = Refusal("not_due", "none of its alarms is armed, or another timer is due earlier")


def add_clock(machine: Machine) -> Machine:
    """The machine whose timer events happen only when due. With no timer it is `machine` itself."""
    spec, alarms = machine.spec, machine.spec.timer_alarms
    if not alarms:
        return machine
    timers = {alarm.name: _lower_alarm(alarm, alarms) for alarm in alarms}
    advanced = [
        ex.make_conditional(a.when, ex.make_sum(_make_elapsed(a), WAIT), ZERO) for a in alarms
    ]
    branches = {}
    for name in spec.events:
        updates = {
            _make_elapsed(alarm): ZERO if name == alarm.fire or name in alarm.reset_by else value
            for alarm, value in zip(alarms, advanced, strict=True)
        }
        due = [
            ex.make_conjunction(timer.is_earliest, ex.make_comparison(">=", WAIT, timer.remaining))
            for timer in timers.values()
            if timer.event == name
        ]
        checks = (
            [AdmissionCheck(ex.make_negation(ex.make_disjunction(*due)), NOT_DUE)] if due else []
        )
        branches[name] = tuple(_extend_branch(b, checks, updates) for b in machine.branches[name])
    return replace(
        machine,
        initial_values=machine.initial_values | {_make_elapsed(alarm): 0 for alarm in alarms},
        branches=frozendict(branches),
        timers=frozendict(timers),
        without_clock=machine,
    )


def _make_elapsed(alarm: Alarm) -> Var:
    return Var("elapsed", alarm.name, INT)


def _make_remaining(alarm: Alarm) -> Expr:
    after = alarm.after
    if not (isinstance(after, ex.Const) and isinstance(after.value, int) and after.value >= 0):
        after = ex.Op("max", (after, ZERO), INT)
    return ex.make_difference(after, _make_elapsed(alarm))


def _lower_alarm(alarm: Alarm, alarms: tuple[Alarm, ...]) -> Timer:
    remaining = _make_remaining(alarm)

    def make_precedence(other: Alarm, op: str) -> Expr:
        precedes = ex.make_comparison(op, remaining, _make_remaining(other))
        if other.when == ex.TRUE:
            return precedes
        return ex.make_disjunction(ex.make_negation(other.when), precedes)

    others = [other for other in alarms if other is not alarm]
    earliest = [make_precedence(other, "<=") for other in others]
    first = [make_precedence(other, "<" if other.name < alarm.name else "<=") for other in others]
    return Timer(
        alarm.fire or "",
        remaining,
        is_earliest=ex.make_conjunction(alarm.when, *earliest),
        fires_next=ex.make_conjunction(alarm.when, *first),
    )


def _extend_branch(
    branch: Branch, first_checks: list[AdmissionCheck], updates: dict[Var, Expr]
) -> Branch:
    def add_updates(action: Action) -> Action:
        return replace(action, assign=action.assign | updates)

    checks = (
        replace(check, result=add_updates(check.result))
        if isinstance(check.result, Action)
        else check
        for check in branch.admission_checks
    )
    return replace(
        branch, admission_checks=(*first_checks, *checks), action=add_updates(branch.action)
    )
