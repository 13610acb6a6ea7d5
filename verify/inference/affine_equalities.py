"""Linear equalities that hold at each location, such as a sum that every step conserves."""

import math
from collections.abc import Sequence

from ..kernel.invariants import InductiveInvariant
from ..kernel.transition_system import START
from ..smt import terms as t
from ..smt.terms import Term
from .candidates import Samples

MAX_VARIABLES = 40

Row = list[int]  # weights of the variables, then a constant; the whole is 0


def infer_affine_equalities(
    invariant: InductiveInvariant, variables: Sequence[Term], samples: Samples, resource_limit: int
) -> dict[str, set[Term]]:
    """Grow each location's affine hull by counterexamples, each of which adds a dimension."""
    system, solver = invariant.system, invariant.solver
    chosen = [v for v in variables if v not in system.enums][:MAX_VARIABLES]
    numbers = [t.ite(v, t.ONE, t.ZERO) if v.is_bool else v for v in chosen] + [t.ONE]
    size = len(numbers)
    hulls = {
        location: [[int(i == j) for j in range(size)] for i in range(size)]
        for location in system.locations
    }
    hulls[START] = []
    indexes = [system.variables.index(variable) for variable in chosen]
    for location, rows in samples.items():
        for row in rows[:: len(rows) // 50 + 1]:
            hulls[location] = _extend_hull(hulls[location], [*(row[index] for index in indexes), 1])

    def get_equalities(location: str) -> list[Term]:
        return [
            t.eq(t.make_weighted_sum(zip(numbers, row, strict=True)), t.ZERO)
            for row in hulls[location]
        ]

    pending = dict.fromkeys(system.locations)
    while pending:
        location = next(iter(pending))
        del pending[location]
        for edge in system.outgoing[location]:
            while not invariant.is_dead(edge):
                if not solver.budget.is_below(resource_limit):
                    return {}
                broken = t.not_(edge.apply_updates(t.and_(*get_equalities(edge.target))))
                question = t.and_(*get_equalities(location), edge.condition, broken)
                model = solver.find_model(*invariant.select_premises(location, question), question)
                if model is None:
                    break
                point = [t.evaluate_term(edge.apply_updates(number), model) for number in numbers]
                hulls[edge.target] = _extend_hull(hulls[edge.target], point)
                pending[edge.target] = None
    return {
        location: set(get_equalities(location)) - {t.FALSE, t.TRUE} for location in system.locations
    }


def _extend_hull(rows: list[Row], point: Row) -> list[Row]:
    """The combinations of the equalities that also hold at the point."""
    gaps = [sum(weight * value for weight, value in zip(row, point, strict=True)) for row in rows]
    pivot = next((index for index, gap in enumerate(gaps) if gap), None)
    if pivot is None:
        return rows
    result = []
    for index, (row, gap) in enumerate(zip(rows, gaps, strict=True)):
        if index != pivot:
            mixed = [a * gaps[pivot] - b * gap for a, b in zip(row, rows[pivot], strict=True)]
            result.append([weight // math.gcd(*mixed) for weight in mixed])
    return result
