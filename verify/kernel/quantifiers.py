"""Instantiates a universal quantifier over event arguments at test points."""

from collections.abc import Mapping

from ...language.model import Decl
from ..smt import terms as t
from ..smt.terms import Term
from .translation import SymbolTable

_MAX_TEXT = 20_000


def encode_unsatisfiable_arguments(
    symbols: SymbolTable, args: Mapping[Term, Decl], condition: Term
) -> Term:
    """Solvers are weak on quantifiers, so each argument is tried at the values that matter.

    Whichever values are tried, a state with no good choice satisfies the result.
    """
    satisfiable, exact = condition, True
    for arg, decl in args.items():
        if arg not in satisfiable.vars:
            continue
        if decl.type.kind in ("int", "text"):  # a text is any int
            points, complete = _find_test_points(arg, decl, satisfiable)
        else:
            values = decl.type.values or (False, True)
            points, complete = [symbols.encode_term(value) for value in values], True
        max_points = max(_MAX_TEXT // len(satisfiable), 1)
        exact &= complete and len(points) <= max_points
        satisfiable = t.or_(
            *(t.substitute(satisfiable, {arg: point}) for point in points[:max_points])
        )
    return t.and_(t.not_(satisfiable), t.TRUE if exact else t.forall(args, t.not_(condition)))


def _find_test_points(arg: Term, decl: Decl, condition: Term) -> tuple[list[Term], bool]:
    """Where an interval of satisfying values can begin, and whether the list is exhaustive."""
    points = [t.num(decl.min or 0)]
    complete = True
    for part in t.walk_subterms(condition):
        if arg not in part.vars or part.op not in ("<=", "="):
            continue
        weights, _ = t.split_linear(part.args[0])
        weight = weights.pop(arg, 0)
        rest = t.sub(t.num(part.value), t.make_linear_sum(weights))
        if arg in rest.vars or not weight:
            # Inside a product or a remainder. What it is compared with is still a good guess.
            complete = False
            others = [v for v in sorted(part.vars - {arg}) if not v.is_bool]
            points += [t.num(part.value), *(x for v in others for x in (v, t.add(v, t.ONE)))]
            continue
        boundary = t.div(rest if weight > 0 else t.sub(t.ZERO, rest), abs(weight))
        shifts = (0, 1) if decl.min is not None else (-1, 0, 1)
        points += [t.add(boundary, t.num(shift)) for shift in shifts]
    return list(dict.fromkeys(points)), complete
