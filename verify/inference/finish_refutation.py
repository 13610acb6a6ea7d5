"""Infers lemmas that hold from one state on, and exclude every finishing step."""

import math
from collections import defaultdict
from collections.abc import Sequence

from ...language.interpreter import State
from ..kernel.finish_problem import FinishProblem
from ..kernel.invariants import InductiveInvariant
from ..kernel.lemmas import Lemmas
from ..search.compiled_system import Values
from ..search.finish_paths import Exploration
from ..smt import terms as t
from ..smt.terms import Term
from . import candidates, spacer
from .houdini import run_houdini

_MAX_LISTED_STATES = 40


def infer_closed_set(
    problem: FinishProblem,
    known: InductiveInvariant,
    state: State,
    exploration: Exploration,
    resource_limit: int,
    use_spacer: bool,
) -> Lemmas | None:
    """`exploration` starts in `state`. The lemmas of `known` are only candidates here."""
    system, exits = problem.build_continuations(state)
    invariant, budget = InductiveInvariant(system, known.solver), known.solver.budget
    samples: dict[str, list[Values]] = defaultdict(list)
    for visit in exploration.visits:
        samples[visit.location].append(visit.values)
    shared = candidates.generate_atomic_candidates(system, [x.condition for x in exits])
    local = defaultdict(set, candidates.generate_blocking_candidates(system, exits))
    is_small = exploration.is_complete and len(exploration.visits) <= _MAX_LISTED_STATES
    for location, rows in samples.items():
        local[location] |= known.lemmas[location] | _describe_columns(system.variables, rows)
        if is_small:
            states = (t.to_constants(dict(zip(system.variables, r, strict=True))) for r in rows)
            local[location].add(
                t.or_(*(t.and_(*map(t.eq, s, s.values(), strict=True)) for s in states))
            )
    lemmas = run_houdini(invariant, shared, local, samples, resource_limit)
    for guided in (True, False, None):
        invariant = invariant.try_add_lemmas(lemmas) or invariant
        if not (exits := [x for x in exits if not invariant.proves_unreachable(x)]):
            return invariant.lemmas
        if guided is None or not use_spacer or not budget.is_below(resource_limit):
            break
        units = (resource_limit - budget.spent) // 2
        blocking = spacer.infer_blocking_lemmas(invariant, exits, system.variables, units, guided)
        if blocking is None:
            break
        lemmas = run_houdini(invariant, set(), blocking, samples)
    return None


def _describe_columns(variables: Sequence[Term], rows: Sequence[Values]) -> set[Term]:
    """The range and the stride of each int variable in `rows`."""
    lemmas = set()
    for variable, column in zip(variables, zip(*rows, strict=True), strict=True):
        if not variable.is_bool:
            low, high = min(column), max(column)
            lemmas |= {t.le(t.num(low), variable), t.le(variable, t.num(high))}
            if (stride := math.gcd(*(value - low for value in column))) > 1:
                lemmas.add(t.eq(t.mod(variable, stride), t.num(low % stride)))
    return lemmas
