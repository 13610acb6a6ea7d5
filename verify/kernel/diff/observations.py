"""The values that callers and the runtime read from a state, in both specs."""

from collections.abc import Iterator
from typing import NamedTuple

from ....language import expr as ex
from ....language.model import Alarm, Effect, Spec
from ..translation import is_encodable
from .changes import Change
from .mapping import StateMapping, make_membership


class Observation(NamedTuple):
    """`change` occurs if a part differs in some state. Each has an old and a new expression."""

    change: Change
    parts: dict[str, tuple[ex.Expr, ex.Expr]]


def list_observations(mapping: StateMapping) -> Iterator[Observation]:
    old, new = mapping.old.spec, mapping.new.spec
    for old_name, name in mapping.new_names["budgets"].items():
        budget, message = new.budgets[name], f"the budget {name} has another limit"
        change = Change("budget-changed", f"budget {name}", message, budget.line)
        yield Observation(change, {f"{name}.limit": (old.budgets[old_name].limit, budget.limit)})
    for name, define in new.defines.items():
        value = old.defines[name].value if name in old.defines else None
        if value and is_encodable(value.type) and value.type.kind == define.value.type.kind:
            message = f"the define {name} has another value"
            change = Change("outcome-changed", f"define {name}", message, define.line)
            yield Observation(change, {name: (value, define.value)})
    for old_name, name in mapping.new_names["effects"].items():
        old_effect, effect = old.effects[old_name], new.effects[name]
        message = f"the effect {name} is withdrawn in other states"
        parts = {"(withdrawn)": (_get_withdrawal(old_effect), _get_withdrawal(effect))}
        yield Observation(Change("effect-changed", f"effect {name}", message, effect.line), parts)
        if old_effect.child and effect.child:
            message = f"the children of the effect {name} are cancelled in other states"
            change = Change(
                "effect-changed", f"child.cancel.when of effect {name}", message, effect.line
            )
            parts = {"(cancelled)": (_get_cancellation(old_effect), _get_cancellation(effect))}
            yield Observation(change, parts)
    for name, alarm in new.alarms.items():
        subject, is_armed = f"alarm {name}", build_armed_test(new, alarm)
        if old_alarm := old.alarms.get(name):
            was_armed = build_armed_test(old, old_alarm)
            delays = _build_delay(was_armed, old_alarm), _build_delay(is_armed, alarm)
            parts = {"(armed)": (was_armed, is_armed), "(seconds until due)": delays}
            message = f"the {subject} is due at other times"
            yield Observation(Change("alarm-changed", subject, message, alarm.line), parts)
        elif alarm.fire:
            message = f"the new {subject} sends {alarm.fire} to runs that had no such alarm"
            change = Change("alarm-changed", subject, message, alarm.line)
            yield Observation(change, {"(armed)": (ex.FALSE, is_armed)})


def build_armed_test(spec: Spec, alarm: Alarm) -> ex.Expr:
    has_ended = make_membership(spec.status, spec.select_statuses("terminal"))
    return ex.make_conjunction(ex.make_negation(has_ended), alarm.when)


def _build_delay(is_armed: ex.Expr, alarm: Alarm) -> ex.Expr:
    return ex.make_conditional(is_armed, alarm.after, ex.ZERO)


def _get_withdrawal(effect: Effect) -> ex.Expr:
    return effect.withdraw.when if effect.withdraw else ex.FALSE


def _get_cancellation(effect: Effect) -> ex.Expr:
    return effect.child.cancel.when if effect.child and effect.child.cancel else ex.FALSE
