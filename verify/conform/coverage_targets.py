"""Coverage targets: the conditions under which an implementation can differ from its spec."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Literal

from ...language import expr as ex
from ...language.core import Action, Machine, Refusal
from ...language.expr import Expr, make_comparison, make_conjunction, make_negation
from ...language.formatting import format_expression
from ...language.model import Event

Kind = Literal["statuses", "cases", "stop rules", "refusals", "boundaries", "assignments"]

_MAX_OPTIONS = 8  # of one `in`, `min` or `max`
_MAX_OVERLAPS = 200


@dataclass(frozen=True, eq=False)
class CoverageTarget:
    """A state in one of `statuses` where `condition` holds.

    With `event`, the condition also reads the arguments and the ticket with which that event is
    then sent. With `rule`, it is the state that the stop rules read, when that rule wins.
    """

    kind: Kind
    line: int
    description: str
    statuses: tuple[str, ...]
    condition: Expr
    event: str | None = None
    rule: str | None = None
    is_initial: bool = False  # the condition reads the params that the run was created with
    changes_sum: bool = False  # the step changes a `sum(EFFECT.ARG)`


def build_coverage_targets(machine: Machine) -> list[CoverageTarget]:
    spec = machine.spec
    targets = [
        CoverageTarget("statuses", status.line, f"the status {name} occurs", (name,), ex.TRUE)
        for name, status in spec.statuses.items()
    ]
    targets += _cover_initial_action(machine)
    for event in spec.events.values():
        targets += _cover_event(machine, event)
    targets += _cover_stop_rules(machine)
    observed = [(f"the alarm {a.name}", a.line, a.when, a.after) for a in spec.alarms.values()]
    for name, effect in spec.effects.items():
        cancel = effect.child.cancel if effect.child else None
        for label, item in (("withdrawal", effect.withdraw), ("cancellation", cancel)):
            observed += (
                [(f"the {label} of {name}", effect.line, item.when, ex.ZERO)] if item else []
            )
    non_terminal = spec.select_statuses("active", "parked")
    for name, line, when, after in observed:
        base = CoverageTarget("boundaries", line, name, non_terminal, ex.TRUE)
        targets += _cover_boundaries(base, when)
        targets += _cover_boundaries(replace(base, condition=when), after)
    unique = {(x.statuses, x.condition, x.event, x.rule, x.kind): x for x in reversed(targets)}
    return [*reversed(unique.values())]


def _cover_initial_action(machine: Machine) -> Iterator[CoverageTarget]:
    def read_initial_value(var: ex.Var) -> Expr:
        if var.kind == "param":
            return var
        value = machine.initial_values[var]
        return ex.make_text(value) if var.type == ex.TEXT else ex.Const(value, var.type)

    spec = machine.spec
    line, statuses = spec.statuses[spec.initial].line, tuple(spec.statuses)
    base = CoverageTarget("boundaries", line, "a new run", statuses, ex.TRUE, is_initial=True)
    for target in _cover_action(machine, base, machine.initial_action):
        yield replace(
            target, condition=ex.substitute_variables(target.condition, read_initial_value)
        )


def _cover_event(machine: Machine, event: Event) -> Iterator[CoverageTarget]:
    is_open = (make_comparison(">", ex.Var("open", n, ex.INT), ex.ZERO) for n in event.settles)
    unmatched = ex.make_disjunction(*is_open) if event.settles else ex.TRUE
    for branch in machine.branches[event.name]:
        case = event.cases[branch.case_index]
        name = (
            f"case {branch.case_index + 1} of {event.name}" if len(event.cases) > 1 else event.name
        )
        name += _describe_sources(branch.sources, case.sources)
        base = CoverageTarget("cases", case.line, name, branch.sources, unmatched, event.name)
        yield from _cover_boundaries(base, branch.when)
        admitted = make_conjunction(unmatched, branch.when)
        for check in branch.admission_checks:
            yield from _cover_boundaries(replace(base, condition=admitted), check.when)
            outcome = "is denied"
            if isinstance(check.result, Refusal):
                outcome = f"is refused because {check.result.message}"
            refused = _refine_target(
                replace(base, condition=admitted), "refusals", f" {outcome}", check.when
            )
            yield refused
            if isinstance(check.result, Action):  # it records which budgets were exceeded
                for value in check.result.assign.values():
                    yield from _cover_boundaries(refused, value)
            admitted = make_conjunction(admitted, make_negation(check.when))
        applied = replace(base, condition=admitted)
        yield _refine_target(applied, "cases", " is applied")
        for status in branch.sources:
            if machine.spec.statuses[status].kind == "terminal":  # the monitor must see this step
                yield _refine_target(
                    replace(applied, statuses=(status,)), "boundaries", f" in {status}"
                )
        # Each effect holds other budgets. The ticket is of this effect if no other is open.
        for effect in event.settles if len(event.settles) > 1 else ():
            counts = (ex.Var("open", other, ex.INT) for other in event.settles if other != effect)
            closed = (make_comparison("<=", count, ex.ZERO) for count in counts)
            yield _refine_target(applied, "boundaries", f" settles {effect}", *closed)
        yield from map(
            partial(_eliminate_holds, machine), _cover_action(machine, applied, branch.action)
        )
        in_source = ex.Op(
            "in", (machine.spec.status, *map(ex.make_symbol, branch.sources)), ex.BOOL
        )
        unmatched = make_conjunction(
            unmatched, make_negation(make_conjunction(in_source, branch.when))
        )


def _describe_sources(sources: tuple[str, ...], declared: tuple[str, ...]) -> str:
    """Distinguishes the parts into which `entry` and `exit` actions split a case or stop rule."""
    return f" from {', '.join(sources)}" if len(sources) < len(declared) else ""


def _eliminate_holds(machine: Machine, target: CoverageTarget) -> CoverageTarget:
    """A ticket's hold is no state variable, but it equals `held` if only that ticket is open."""
    condition = ex.substitute_variables(
        target.condition, lambda var: replace(var, kind="held") if var.kind == "hold" else var
    )
    if all(var.kind != "hold" for var in ex.collect_variables(target.condition)):
        return target
    counts: list[Expr] = [ex.Var("open", name, ex.INT) for name in machine.spec.ticketed]
    is_single = make_comparison("==", reduce(ex.make_sum, counts), ex.Const(1, ex.INT))
    return replace(target, condition=make_conjunction(is_single, condition))


def _cover_stop_rules(machine: Machine) -> Iterator[CoverageTarget]:
    declarations, overlap_count = {rule.name: rule for rule in machine.spec.stop}, 0
    for index, rule in enumerate(machine.rules):
        declared = declarations[rule.name]
        name = f"the stop rule {rule.name}{_describe_sources(rule.sources, declared.sources)}"
        sources = tuple(status for status in rule.sources if status != declared.to)
        fires = CoverageTarget("stop rules", declared.line, name, sources, ex.TRUE, rule=rule.name)
        if sources or rule.sources == declared.sources:
            yield _refine_target(fires, "stop rules", " fires")
            yield from _cover_action(machine, fires, rule.action)
            yield from _cover_boundaries(fires, rule.when, True)
            yield from _cover_boundaries(replace(fires, rule=None), rule.when, False)
        for later in machine.rules[index + 1 :][: _MAX_OVERLAPS - overlap_count]:
            if shared := tuple(status for status in rule.sources if status in later.sources):
                base = replace(fires, statuses=shared)
                suffix = f" takes precedence over {later.name}"
                yield _refine_target(base, "boundaries", suffix, later.when)
                overlap_count += 1


def _cover_action(
    machine: Machine, base: CoverageTarget, action: Action
) -> Iterator[CoverageTarget]:
    for var, value in action.assign.items():
        if var.type.kind in ("int", "bool", "enum") and var.kind != "reason":
            changes = make_comparison("!=", var, value)
            target = _refine_target(base, "assignments", f" changes {var.key}", changes)
            yield replace(target, changes_sum=var.kind == "sum")
    for name, budget in machine.spec.budgets.items():
        if not action.assign.keys().isdisjoint(ex.collect_variables(budget.limit)):
            limit = ex.substitute_variables(budget.limit, lambda var: action.assign.get(var, var))
            changes = make_comparison("!=", budget.limit, limit)
            yield _refine_target(base, "assignments", f" changes {name}.limit", changes)
    arguments = (value for emit in action.emit for value in emit.args.values())
    for value in (*action.assign.values(), *action.append.values(), *arguments):
        yield from _cover_boundaries(base, value)


def _refine_target(
    base: CoverageTarget, kind: Kind, suffix: str, *conditions: Expr
) -> CoverageTarget:
    condition = make_conjunction(base.condition, *conditions)
    return replace(base, kind=kind, description=base.description + suffix, condition=condition)


def _cover_boundaries(
    base: CoverageTarget, expr: Expr, required: bool | None = None
) -> Iterator[CoverageTarget]:
    """Each comparison in `expr` on both sides of its boundary, while the result depends on it.

    `required` keeps only the targets at which `expr` has that value.
    """
    for condition, clause, value in _find_boundaries(expr):
        if required is None or value == required:
            yield _refine_target(base, "boundaries", f", where {clause}", condition)
        elif value is None:
            outcome = expr if required else make_negation(expr)
            yield _refine_target(base, "boundaries", f", where {clause}", condition, outcome)


def _find_boundaries(expr: Expr) -> Iterator[tuple[Expr, str, bool | None]]:
    """Yield a condition, its description, and the bool value of `expr` under it, if known."""
    if isinstance(expr, ex.Named):
        yield from _find_boundaries(expr.body)
    elif isinstance(expr, ex.Var) and expr.type == ex.BOOL:
        yield from _list_truth_values(expr)
    elif isinstance(expr, ex.Op) and expr.op == "not":
        for condition, clause, outcome in _find_boundaries(expr.args[0]):
            yield condition, clause, None if outcome is None else not outcome
    elif isinstance(expr, ex.Op) and expr.op in ("and", "or"):
        for index, part in enumerate(expr.args):
            others = (*expr.args[:index], *expr.args[index + 1 :])
            decides = (
                make_conjunction(*others)
                if expr.op == "and"
                else make_negation(ex.make_disjunction(*others))
            )
            yield from (
                (make_conjunction(decides, c), clause, value)
                for c, clause, value in _find_boundaries(part)
            )
    elif isinstance(expr, ex.Op) and expr.op == "if":
        test, then, otherwise = expr.args
        differ = (
            make_comparison("!=", then, otherwise) if expr.type.kind in ("int", "bool") else ex.TRUE
        )
        yield from (
            (make_conjunction(differ, c), clause, None) for c, clause, _ in _find_boundaries(test)
        )
        for taken, part in ((test, then), (make_negation(test), otherwise)):
            yield from (
                (make_conjunction(taken, c), clause, value)
                for c, clause, value in _find_boundaries(part)
            )
    else:
        if isinstance(expr, ex.Op) and ex.collect_variables(expr):
            yield from _find_operator_boundaries(expr)
        for part in ex.get_children(expr):
            yield from (
                (condition, clause, None) for condition, clause, _ in _find_boundaries(part)
            )


def _find_operator_boundaries(expr: ex.Op) -> Iterator[tuple[Expr, str, bool | None]]:
    op, (first, *rest) = expr.op, expr.args
    points: list[tuple[Expr, bool | None]] = []
    if op in ex.COMPARISONS and first.type == ex.INT:
        [other] = rest
        if op in ("==", "!="):
            points = [
                (_compare_with_offset("==", first, other, offset), (offset == 0) == (op == "=="))
                for offset in (-1, 0, 1)
            ]
        else:
            # The last value that satisfies it, the first that does not, and an interior value.
            last = {"<": -1, "<=": 0, ">": 1, ">=": 0}[op]
            direction = op[0]
            points = [
                (_compare_with_offset("==", first, other, last), True),
                (
                    _compare_with_offset(
                        "==", first, other, last + (1 if direction == "<" else -1)
                    ),
                    False,
                ),
                (_compare_with_offset(direction, first, other, last), True),
            ]
    elif op in ex.COMPARISONS:
        yield from _list_truth_values(expr)
    elif op == "in":
        points = [(make_comparison("==", first, option), True) for option in rest[:_MAX_OPTIONS]]
        points.append((make_negation(expr), False))
    elif op in ("min", "max"):
        sign, parts = "<" if op == "min" else ">", expr.args[:_MAX_OPTIONS]
        points = [
            (
                make_conjunction(*(make_comparison(sign, part, o) for o in parts if o is not part)),
                None,
            )
            for part in parts
        ]
    elif op in ("abs", "//", "%"):
        points = [
            (make_comparison("<", first, ex.ZERO), None),
            (make_comparison(">", first, ex.ZERO), None),
        ]
    elif op == "backoff":
        base, cap = (int(part.value) for part in rest if isinstance(part, ex.Const))
        steps = dict.fromkeys(
            (-1, 1, ex.count_doublings(base, cap) - 1, ex.count_doublings(base, cap) + 1)
        )
        points = [(make_comparison("==", first, ex.Const(n, ex.INT)), None) for n in steps]
    yield from ((condition, format_expression(condition), outcome) for condition, outcome in points)


def _list_truth_values(test: Expr) -> Iterator[tuple[Expr, str, bool]]:
    yield test, format_expression(test), True
    yield make_negation(test), format_expression(make_negation(test)), False


def _compare_with_offset(op: str, left: Expr, right: Expr, offset: int) -> Expr:
    if isinstance(right, ex.Const):
        right = ex.Const(int(right.value) + offset, ex.INT)
    elif offset:
        right = (ex.make_sum if offset > 0 else ex.make_difference)(
            right, ex.Const(abs(offset), ex.INT)
        )
    return make_comparison(op, left, right)
