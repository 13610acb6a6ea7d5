"""Refutes conjunctions of conditions without an SMT solver: a bounded tableau over intervals.

It is sound and incomplete: a conjunction that it does not refute may still be unsatisfiable.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from math import gcd, inf
from typing import Any

from .expr import (
    BOOL,
    COMPARISONS,
    Const,
    Expr,
    Named,
    Op,
    Var,
    collect_variables,
    make_comparison,
    make_conjunction,
    make_negation,
)
from .intervals import UNBOUNDED, Interval, apply_operator, compute_enum_values, compute_interval

Clause = tuple[Expr, ...]  # a disjunction

_MAX_SEARCH_NODES = 256  # for each added condition, so that time stays linear in their number
_MAX_RELATED_CLAUSES = 16
_MAX_UNSHARED_ENTRIES = 64
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


class Constraints(Mapping[Hashable, Any]):
    """What is known on a path.

    It holds `Bounds`, and also: the interval of a linear form, each value that a form cannot have,
    the truth value of a compound condition, and under each `Var` the latest clauses that read it.
    Copies share all but their latest entries, so the cost of a copy does not grow with the path.
    """

    __slots__ = ("_own", "_shared", "clause_count")

    def __init__(self, bounds: dict[Hashable, Any]) -> None:
        self._shared, self._own = bounds, dict[Hashable, Any]()
        self.clause_count = 0

    def copy(self) -> Constraints:
        if len(self._own) > _MAX_UNSHARED_ENTRIES:
            self._shared, self._own = self._shared | self._own, {}
        other = Constraints(self._shared)
        other._own, other.clause_count = self._own.copy(), self.clause_count
        return other

    def __getitem__(self, key: Hashable) -> Any:
        return self._own[key] if key in self._own else self._shared[key]

    def get(self, key: Hashable, default: Any = None) -> Any:
        return self._own[key] if key in self._own else self._shared.get(key, default)

    def __contains__(self, key: object) -> bool:
        return key in self._own or key in self._shared

    def __setitem__(self, key: Hashable, value: object) -> None:
        self._own[key] = value

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._shared | self._own)

    def __len__(self) -> int:
        return len(self._shared | self._own)


def add_condition(constraints: Constraints, condition: Expr) -> Constraints | None:
    """The conjunction of both, or None if it is certainly unsatisfiable."""
    facts, added = constraints.copy(), list[Clause]()
    if not _assume_condition(condition, True, facts, added):
        return None
    variables = collect_variables(condition)
    if not _search_clauses(facts, added + _list_related_clauses(facts, variables)):
        return None
    entries = [(index, (c, variables)) for index, c in enumerate(added, facts.clause_count)]
    facts.clause_count += len(added)
    for var in variables if added else ():
        facts[var] = [*facts.get(var, ()), *entries][-_MAX_RELATED_CLAUSES:]
    return facts


def _list_related_clauses(facts: Constraints, variables: list[Var]) -> list[Clause]:
    """The latest clauses that are connected to `variables` through shared variables."""
    related: dict[int, Clause] = {}
    candidates: dict[int, tuple[Clause, list[Var]]] = {}
    visited: set[Var] = set()
    while len(related) < _MAX_RELATED_CLAUSES:
        for var in set(variables) - visited:
            visited.add(var)
            candidates.update(item for item in facts.get(var, ()) if item[0] not in related)
        if not candidates:
            break
        index = max(candidates)
        related[index], variables = candidates.pop(index)
    return list(related.values())


def _search_clauses(facts: Constraints, clauses: list[Clause]) -> bool:
    """False only if no choice of one condition from each clause agrees with `facts`."""
    # A unit clause relates several terms. It is checked again after each choice.
    units = [clause[0] for clause in clauses if len(clause) == 1]
    choices = [clause for clause in clauses if len(clause) != 1]
    stack = [(facts, choices, make_conjunction())] if clauses else []
    for _ in range(_MAX_SEARCH_NODES if clauses else 0):
        if not stack:
            return False
        facts, choices, condition = stack.pop()
        facts, added = facts.copy(), list[Clause]()
        if _assume_condition(condition, True, facts, added) and all(
            _assume_condition(unit, True, facts, []) for unit in units
        ):
            choices = [clause for clause in added if len(clause) != 1] + choices
            if not choices:
                return True
            stack += [(facts, choices[1:], option) for option in choices[0]]
    return True


def _assume_condition(expr: Expr, truth: bool, facts: Constraints, clauses: list[Clause]) -> bool:
    """Record that `expr` has the value `truth`. Returns False on a contradiction."""
    match expr:
        case Named():
            return _assume_condition(expr.body, truth, facts, clauses)
        case Op("not", (operand,)):
            return _assume_condition(operand, not truth, facts, clauses)
        case Var():
            return _narrow_interval(facts, expr.key, (truth, truth))
        case Op(op, (left, right)) if op in COMPARISONS and left.type.kind == "int":
            return _assume_comparison(op if truth else _NEGATED[op], left, right, facts, clauses)
        case Op("==" | "!=" | "in" as op, args) if all(a.type.kind == "enum" for a in args):
            subject, *options = map(_strip_names, args)
            if isinstance(subject, Const) and len(options) == 1:
                subject, options = options[0], [subject]
            listed = {option.value for option in options if isinstance(option, Const)}
            if isinstance(subject, Var) and all(isinstance(o, Const) for o in options):
                values = compute_enum_values(subject, facts)
                facts[subject.key] = values & listed if truth == (op != "!=") else values - listed
                return bool(facts[subject.key])
    if isinstance(expr, Op) and expr.op == "!=":
        expr, truth = Op("==", expr.args, BOOL), not truth
    low, high = compute_interval(expr, facts)
    if not low <= truth <= high or facts.get(expr, truth) != truth:
        return False
    facts[expr] = truth
    expanded = _expand_connective(expr)
    if low == high or expanded is None:
        return True
    if (expanded.op == "and") == truth:
        return all(_assume_condition(arg, truth, facts, clauses) for arg in expanded.args)
    clauses.append(tuple(arg if truth else make_negation(arg) for arg in expanded.args))
    return True


def _expand_connective(expr: Expr) -> Op | None:
    """An equivalent `and` or `or`, if the condition has one."""
    match expr:
        case Op("and" | "or"):
            return expr
        case Op("in", (subject, *options)):
            return Op("or", tuple(make_comparison("==", subject, o) for o in options), BOOL)
        case Op("==", (left, right)) if left.type.kind == "bool":
            return _expand_connective(Op("if", (left, right, make_negation(right)), BOOL))
        case Op("if", (test, then, otherwise)):
            arms = make_conjunction(test, then), make_conjunction(make_negation(test), otherwise)
            return Op("or", arms, BOOL)
    return None


def _assume_comparison(
    op: str, left: Expr, right: Expr, facts: Constraints, clauses: list[Clause]
) -> bool:
    """Normalize to `form op limit`, so that all comparisons of a linear form share its interval."""
    coefficients: Counter[Expr] = Counter()
    limit = -_collect_terms(left, 1, coefficients) - _collect_terms(right, -1, coefficients)
    terms = sorted(((t, c) for t, c in coefficients.items() if c), key=lambda item: hash(item[0]))
    low = {">": limit + 1, ">=": limit, "==": limit}.get(op)
    high = {"<": limit - 1, "<=": limit, "==": limit}.get(op)
    divisor = gcd(*(coefficient for _, coefficient in terms)) or 1
    if terms and terms[0][1] < 0:
        divisor, low, high = -divisor, high, low
    form = tuple((term, coefficient // divisor) for term, coefficient in terms)
    parts = [apply_operator("*", [compute_interval(t, facts), (c, c)]) for t, c in form]
    implied = apply_operator("+", [(0, 0), *(part or UNBOUNDED for part in parts)]) or UNBOUNDED
    key: Hashable = form
    if len(form) == 1 and isinstance(form[0][0], Var):
        key = form[0][0].key
    elif form:
        clauses.append((make_comparison(op, left, right),))
    if op == "!=" and limit % divisor == 0:
        facts[key, limit // divisor] = "excluded"
    required = -inf if low is None else -(-low // divisor), inf if high is None else high // divisor
    return _narrow_interval(facts, key, implied) and _narrow_interval(facts, key, required)


def _collect_terms(expr: Expr, factor: int, coefficients: Counter[Expr]) -> int:
    """Add `factor * expr` to `coefficients`, and return its constant part."""
    match expr:
        case Const(int(value)):
            return factor * value
        case Named():
            return _collect_terms(expr.body, factor, coefficients)
        case Op("neg", (operand,)):
            return _collect_terms(operand, -factor, coefficients)
        case Op("+" | "-" as op, (left, right)):
            constant = _collect_terms(left, factor, coefficients)
            return constant + _collect_terms(right, factor if op == "+" else -factor, coefficients)
        case Op("*", (Const(int(scale)), operand) | (operand, Const(int(scale)))):
            return _collect_terms(operand, factor * scale, coefficients)
    coefficients[expr] += factor
    return 0


def _narrow_interval(facts: Constraints, key: Hashable, interval: Interval) -> bool:
    low, high = facts.get(key, UNBOUNDED)
    low, high = max(low, interval[0]), min(high, interval[1])
    while (key, low) in facts:
        low += 1
    while (key, high) in facts:
        high -= 1
    facts[key] = low, high
    return bool(low <= high)


def _strip_names(expr: Expr) -> Expr:
    return _strip_names(expr.body) if isinstance(expr, Named) else expr
