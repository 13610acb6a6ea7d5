"""Candidate lemmas that bound a signed sum of three variables, such as `done + open >= sent`."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations, product

from ..kernel.transition_system import TransitionSystem
from ..smt import terms as t
from ..smt.terms import Term
from .candidates import Samples

_MAX_VARIABLES = 10
_MAX_ROWS = 200
_MAX_OFFSET = 2  # a larger bound is most likely an accident of the samples

Form = tuple[tuple[int, int], ...]  # indexes of variables, each with its sign


def generate_sum_candidates(
    system: TransitionSystem, conditions: Sequence[Term], samples: Samples
) -> dict[str, set[Term]]:
    """For each location, bounds of its samples. The variables of `conditions` are preferred."""
    read = frozenset[Term]().union(*(condition.vars for condition in conditions))
    ints = [(i, v) for i, v in enumerate(system.variables) if not (v.is_bool or v in system.enums)]
    indexes = [i for i, _ in sorted(ints, key=lambda pair: pair[1] not in read)[:_MAX_VARIABLES]]
    return {
        location: _generate_bounds(system.variables, indexes, rows[:: 1 + len(rows) // _MAX_ROWS])
        for location, rows in samples.items()
        if system.outgoing[location]
    }


def _generate_bounds(
    variables: Sequence[Term], indexes: Sequence[int], rows: Sequence[tuple[int, ...]]
) -> set[Term]:
    """The lower bounds that those of the form's parts do not imply."""

    @cache
    def compute_values(form: Form) -> list[int]:
        if not form:
            return [0] * len(rows)
        (index, sign), rest = form[-1], compute_values(form[:-1])
        return [value + sign * row[index] for value, row in zip(rest, rows, strict=True)]

    @cache
    def compute_minimum(form: Form) -> int:
        return min(compute_values(form))

    lemmas = set()
    for triple, signs in product(combinations(indexes, 3), product((1, -1), repeat=3)):
        form = tuple(zip(triple, signs, strict=True))
        if abs(bound := compute_minimum(form)) <= _MAX_OFFSET and all(
            bound > compute_minimum(form[i : i + 1]) + compute_minimum(form[:i] + form[i + 1 :])
            for i in range(3)
        ):
            lemmas.add(t.le(t.num(bound), t.make_linear_sum({variables[i]: s for i, s in form})))
    return lemmas
