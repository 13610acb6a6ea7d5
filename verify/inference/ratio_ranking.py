"""Ranks a component by the quotient of two terms that grow by different factors."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

from ..smt import terms as t
from ..smt.terms import Term
from .ranking import Component
from .refined_graph import Ranks, RefinedEdge

_MAX_FORMS = 8
_MAX_WEIGHTS = 6

# Whether it is proved that a condition is false before each execution of an edge.
Excluder = Callable[[RefinedEdge, Term], bool]


def rank_by_ratio(
    component: Component, forms: Sequence[Term], margin: int, is_excluded: Excluder
) -> tuple[Ranks, list[RefinedEdge]] | None:
    """Ranks, and the edges restricted to where the dividend is below `1 / margin` of the divisor.

    The dividend and the divisor are each one of `forms` or its negation.
    """
    if not (factors := _list_factors(component)):
        return None
    signed = [x for form in forms[:_MAX_FORMS] for x in (form, t.sub(t.ZERO, form))]

    def find_factor(term: Term, sign: int) -> Fraction | None:
        """The tightest lower (`sign` 1) or upper (-1) bound on the growth of a positive `term`."""
        result = None
        for factor in factors[::sign]:
            for refined in component.edges:
                after = refined.edge.apply_updates(term)
                gap = t.make_weighted_sum(
                    ((after, sign * factor.denominator), (term, -sign * factor.numerator))
                )
                is_violated = t.and_(t.lt(t.ZERO, term), t.lt(gap, t.ZERO))
                if after != term and not is_excluded(refined, is_violated):
                    return result
            result = factor
        return result

    divisors = {x: factor for x in signed if (factor := find_factor(x, 1))}
    shifted = (t.add(x, t.num(margin)) for x in signed if divisors)
    dividends = {x: factor for x in shifted if (factor := find_factor(x, -1))}
    for (divisor, fast), (dividend, slow) in itertools.product(divisors.items(), dividends.items()):
        if slow >= fast:
            continue
        is_high = t.and_(t.lt(t.ZERO, divisor), t.le(divisor, t.mul(t.num(margin), dividend)))
        changing = [e for e in component.edges if e.edge.apply_updates(is_high) != is_high]
        if all(is_excluded(refined, is_high) for refined in changing) or not all(
            refined.edge.apply_updates(dividend) != dividend
            and refined.edge.apply_updates(divisor) != divisor
            and is_excluded(refined, t.and_(t.not_(is_high), refined.edge.apply_updates(is_high)))
            for refined in changing
        ):
            continue
        # While `is_high` holds, the quotient is large enough to fall by at least 1.
        scale = t.num(margin * math.ceil(fast / (fast - slow)))
        rank = t.ite(is_high, t.make_quotient(t.mul(scale, dividend), divisor), t.num(-1))
        edges = [
            replace(e, guard=t.and_(e.guard, t.not_(is_high))) if e in changing else e
            for e in component.edges
            if e not in changing or not is_excluded(e, t.not_(is_high))
        ]
        return {location: [rank] for location in component.locations}, edges
    return None


def _list_factors(component: Component) -> list[Fraction]:
    """Growth factors above 1 that the updates suggest, in increasing order."""
    updates = (x for refined in component.edges for x in refined.edge.updates.values())
    parts = list(t.walk_subterms(*updates, *(refined.guard for refined in component.edges)))
    weights = {Fraction(abs(weight)) for part in parts for weight in part.weights}
    weights |= {1 + Fraction(1, part.value) for part in parts if part.op == "div"}
    if not (weights := set(sorted(weights - {Fraction(1)})[:_MAX_WEIGHTS])):
        return []
    points = sorted({Fraction(1), Fraction(2), *weights, max(weights) + 1})
    thirds = ((2 * a + b) / 3 for pair in itertools.pairwise(points) for a, b in (pair, pair[::-1]))
    return sorted({*points[1:], *thirds})
