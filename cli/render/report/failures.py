"""The values that explain why a claim is false at the last step of its counterexample."""

from collections.abc import Iterator
from itertools import chain, cycle, islice
from typing import Any

from ....language.core import Machine
from ....language.evaluate import evaluate_expression
from ....language.expr import INT, Expr, Named, Old, Var, collect_variables, get_children, make_key
from ....language.formatting import format_expression
from ....language.interpreter import Step
from ....language.model import Spec
from ....language.trace import count_steps, unroll_steps
from ....verify.results import Check

_STATE_KINDS = frozenset(
    ("param", "field", "status", "reason", "used", "held", "overrun", "open", "sum", "len")
)


def list_failure_values(machine: Machine, check: Check, last: Step) -> dict[str, Any]:
    """Return the values that `check` reads after the step `last`, by the name a spec writes."""
    terms = (t for part in _list_claim_parts(machine.spec, check, last) for t in _list_terms(part))
    values, old_values = last.state.values, (last.before or last.state).values
    shown = {format_expression(t): evaluate_expression(t, values, old_values) for t in terms}
    if check.id == "values_in_range":
        for effect in last.state.effects:
            for name, decl in machine.spec.effects[effect.name].args.items():
                if decl.validate_value(effect.args[name]):
                    shown[f"{effect.name}.{name}"] = effect.args[name]
    return shown


def _list_claim_parts(spec: Spec, check: Check, last: Step) -> list[Expr | None]:
    kind, _, name = check.id.partition(":")
    values, old_values = last.state.values, (last.before or last.state).values
    fields = [(Var("field", name, decl.type), decl) for name, decl in spec.fields.items()]
    match kind:
        case "invariant":
            return [spec.invariants[name].when, spec.invariants[name].then]
        case "scenario" if check.trace:
            trace = spec.scenarios[name].trace
            sends = chain(unroll_steps(trace.steps), cycle(unroll_steps(trace.cycle)))
            index = max(count_steps(check.trace.steps) - 1, 0)
            return [send.expect or spec.status for send in islice(sends, index, index + 1)]
        case "terminal_is_final" | "parked_needs_human":
            return [Old(spec.status, spec.status.type), spec.status]
        case "values_in_range":
            integers = ((var, decl) for var, decl in fields if var.type.kind == "int")
            return [var for var, decl in integers if decl.validate_value(values[var.key])]
        case "evidence_kept":
            evidence = (var for var, decl in fields if decl.evidence and var.type.kind != "log")
            changed = (var for var in evidence if values[var.key] != old_values[var.key])
            return [part for var in changed for part in (Old(var, var.type), var)]
        case "budgets_hold" | "children_in_budget":
            budgets = [b for b in spec.budgets.values() if b.line == check.line]
            parts = ("used", "held", "limit", "overrun")
            return [
                spec.status,
                *(b.parts[p] for b in budgets or spec.budgets.values() for p in parts),
            ]
        case "children_finish":
            keys = (effect for effect in spec.children if values[make_key("open", effect)])
            return [spec.status, *(Var("open", effect, INT) for effect in keys)]
        case "next_action_or_alarm" | "parked_has_exit" | "can_finish":
            cases = (case for event in spec.events.values() for case in event.cases)
            guards = [case.when for case in cases if last.state.status in case.sources]
            rules = [rule.when for rule in spec.stop if rule.name == last.rule]
            return [spec.status, *guards, *rules]
    return []


def _list_terms(expr: Expr | None) -> Iterator[Expr]:
    """Yield the state variables and defines in `expr`, each inside `old` if it is read there."""
    if isinstance(expr, Old):
        yield from (Old(term, term.type) for term in _list_terms(expr.body))
    elif isinstance(expr, Var):
        if expr.kind in _STATE_KINDS and expr.type.kind != "log":
            yield expr
    elif expr is not None:
        if isinstance(expr, Named) and expr.type.kind != "log" and _reads_only_state(expr):
            yield expr
        for child in get_children(expr):
            yield from _list_terms(child)


def _reads_only_state(expr: Expr) -> bool:
    return all(var.kind in _STATE_KINDS or var.kind == "denied" for var in collect_variables(expr))
