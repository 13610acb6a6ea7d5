"""Test values for params and arguments."""

from collections.abc import Container, Iterator
from itertools import chain
from typing import Any

from ...language import expr as ex
from ...language.core import Machine
from ...language.model import MAX_DATA_DEPTH, Decl, Event


def choose_base_value(decl: Decl) -> Any:
    """A valid value. Texts differ by declaration, so that a swap of two is detected."""
    if decl.type.kind == "int":
        candidates = (1, decl.min, decl.max)
        return next(n for n in candidates if n is not None and not decl.validate_value(n))
    by_kind = {"bool": True, "text": decl.name, "data": {decl.name: [1]}}
    return decl.type.values[0] if decl.type.values else by_kind[decl.type.kind]


def select_arguments(event: Event) -> dict[str, Decl]:
    """The declarations of `Send.args`, which leaves out the ticket."""
    return {n: decl for n, decl in event.args.items() if not (event.settles and n == "ticket")}


def choose_base_arguments(event: Event) -> dict[str, Any]:
    return {name: choose_base_value(decl) for name, decl in select_arguments(event).items()}


def list_invalid_values(decl: Decl) -> list[Any]:
    values: list[Any] = [None, True, 1, 1.5, 2.0, "1", [], {}, b"1", float("nan"), {1: 2}, [(1,)]]
    values += [limit + by for limit, by in ((decl.min, -1), (decl.max, 1)) if limit is not None]
    values += _make_nested_values(MAX_DATA_DEPTH + 1) if decl.type.kind == "data" else ()
    return [value for value in values if decl.validate_value(value)]


def list_boundary_values(decl: Decl) -> list[Any]:
    """Valid values that an implementation is likely to mishandle."""
    if decl.type.kind == "data":
        return [None, [False, 0, 1.5, "", {}], *_make_nested_values(MAX_DATA_DEPTH)]
    by_kind: dict[str, list[Any]] = {
        "int": [decl.min, decl.max, 0, -1, 7],
        "bool": [False, True],
        "text": ["", '{a} "b"\n\\ \U0001f600'],
    }
    values = by_kind.get(decl.type.kind, list(decl.type.values))
    return [value for value in values if not decl.validate_value(value)]


def list_small_values(decl: Decl) -> list[Any]:
    base = choose_base_value(decl)
    if decl.type.kind != "int":
        return [base, *list_boundary_values(decl)[: len(decl.type.values) or 2]]
    return [base, *(n for n in range(base - 2, base + 6) if not decl.validate_value(n))]


def make_unknown_name(names: Container[str]) -> str:
    name = "no_such_name"
    while name in names:
        name += "_"
    return name


def walk_machine(machine: Machine) -> Iterator[ex.Expr]:
    """Every node of every expression that an implementation evaluates."""
    spec = machine.spec
    branches = [*chain(*machine.branches.values())]
    roots = [part for alarm in spec.alarms.values() for part in (alarm.when, alarm.after)]
    roots += [effect.withdraw.when for effect in spec.effects.values() if effect.withdraw]
    roots += [child.cancel.when for child in spec.children.values() if child.cancel]
    roots += [define.value for define in spec.defines.values()]
    roots += [x for item in spec.invariants.values() for x in (item.when or ex.TRUE, item.then)]
    roots += [part for budget in spec.budgets.values() for part in budget.parts.values()]
    roots += [branch.when for branch in branches] + [rule.when for rule in machine.rules]
    actions = [branch.action for branch in branches] + [rule.action for rule in machine.rules]
    for action in (machine.initial_action, *actions):
        roots += [*action.list_expressions(), *(amount for _, amount in action.amounts)]
    return chain.from_iterable(map(ex.walk_expression, roots))


def is_text_comparison(expr: ex.Expr) -> bool:
    return isinstance(expr, ex.Op) and expr.op in ("==", "!=") and expr.args[0].type == ex.TEXT


def _make_nested_values(depth: int) -> list[Any]:
    """A list and a mapping, each nested `depth` levels."""
    sequence: Any = 1
    mapping: Any = 1
    for _ in range(depth):
        sequence, mapping = [sequence], {"a": mapping}
    return [sequence, mapping]
