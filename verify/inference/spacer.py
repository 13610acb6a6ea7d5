"""Ask Z3's Spacer for lemmas. It can be wrong, so its answer is only another guess."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

from ..kernel.invariants import InductiveInvariant, Target
from ..kernel.transition_system import START, Edge
from ..smt import terms as t
from ..smt.solver import Session, parse_s_expressions
from ..smt.terms import Term

# With these transformations on, Spacer leaves predicates out of its answer or gets them wrong.
_OPTIONS = """(set-option :fp.xform.slice false)(set-option :fp.xform.inline_linear false)
(set-option :fp.xform.inline_eager false)(set-option :fp.spacer.global {})(set-logic HORN)"""

_READERS: Mapping[str, Callable[..., Term]] = {
    "and": t.and_,
    "or": t.or_,
    "not": t.not_,
    "=>": lambda a, b: t.or_(t.not_(a), b),
    "ite": t.ite,
    "=": t.eq,
    "<=": t.le,
    "<": t.lt,
    ">=": lambda a, b: t.le(b, a),
    ">": lambda a, b: t.lt(b, a),
    "+": t.add,
    "-": lambda a, *rest: t.sub(a, t.add(*rest)) if rest else t.sub(t.ZERO, a),
    "*": lambda *factors: reduce(t.mul, factors),
    "div": lambda a, b: t.div(a, b.value),
    "mod": lambda a, b: t.mod(a, b.value),
}


def infer_blocking_lemmas(
    invariant: InductiveInvariant,
    targets: Iterable[Target],
    variables: Sequence[Term],
    units: int,
    guided: bool,
) -> dict[str, set[Term]] | None:
    """Lemmas that exclude `targets`: empty without an answer, None if one seems reachable."""
    system = invariant.system
    names = {location: f"in{number}" for number, location in enumerate(system.locations)}

    # The leading 0 and `unused` keep the clauses well formed when there are no variables.
    def apply_predicate(location: str, edge: Edge | None = None) -> str:
        values = [edge.apply_updates(v) for v in variables] if edge else variables
        return "true" if location == START else f"({names[location]} 0 {' '.join(values)})"

    def format_clause(location: str, body: Term, head: str, used: Iterable[Term]) -> str:
        body = t.and_(*invariant.select_premises(location, body, *variables), body)
        bound = " ".join(f"({v} {t.get_sort(v)})" for v in sorted(body.vars.union(variables, used)))
        clause = f"(=> (and {apply_predicate(location)} {body}) {head})"
        return f"(assert (forall ((unused Int) {bound}) {clause}))"

    sorts = " ".join(map(t.get_sort, variables))
    script = [f"(declare-fun {name} (Int {sorts}) Bool)" for name in names.values()]
    for edge in system.edges:
        if not invariant.is_dead(edge):
            head = apply_predicate(edge.target, edge)
            script.append(format_clause(edge.source, edge.condition, head, edge.transition.inputs))
    for location, condition, step in targets:
        plain = t.and_(*(part for part in t.list_conjuncts(condition) if "(forall " not in part))
        script.append(
            format_clause(location, t.and_(step.condition if step else t.TRUE, plain), "false", ())
        )
    # Spacer's own count runs slower than the plain solver's.
    session = Session(invariant.solver.budget, _OPTIONS.format(str(guided).lower()), weight=2)
    answer = session.check_sat(units, "".join(script))
    if answer != "sat":
        return None if answer == "unsat" else {}
    locations = {name: location for location, name in names.items()}
    lemmas = {}
    for _, name, binders, _, body in parse_s_expressions(session.send_commands("(get-model)"))[0]:
        if name in locations:
            scope = dict(zip((b[0] for b in binders), (t.ZERO, *variables), strict=True))
            try:
                lemmas[locations[name]] = set(t.list_conjuncts(_parse_term(body, scope))) - {
                    t.FALSE
                }
            except KeyError, TypeError, ZeroDivisionError:
                continue  # a quantifier, or an operator that our terms do not have
    return lemmas


def _parse_term(item: Any, scope: dict[str, Term]) -> Term:
    if isinstance(item, str):
        if item in ("true", "false"):
            return t.make_constant(item == "true", True)
        return t.num(int(item)) if item.isdigit() else scope[item]
    if item[0] == "let":
        return _parse_term(
            item[2], scope | {name: _parse_term(value, scope) for name, value in item[1]}
        )
    return _READERS[item[0]](*(_parse_term(arg, scope) for arg in item[1:]))
