"""Guesses a recurrent set as an invariant of the machine restricted to a cycle."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..kernel.invariants import InductiveInvariant, Target
from ..kernel.transition_system import START, Edge
from ..search.linearization import resolve_branches
from ..smt import terms as t
from ..smt.resource_budget import UNITS_PER_SECOND
from ..smt.terms import Term
from .candidates import find_comparisons
from .houdini import run_houdini
from .spacer import infer_blocking_lemmas

_SAMPLED_ITERATIONS = 24
_SAMPLED_POLICY_STEPS = 400
_UNROLLED_ITERATIONS = 4
_MAX_VALUE = 10**60
_MAX_PAIRED = 6
_MAX_TRACKED_FORMS = 12
_MAX_FORM_LENGTH = 400  # characters

Run = list[tuple[Edge, dict[Term, int]]]  # each step with the state before it


def infer_recurrent_lemmas(
    invariant: InductiveInvariant,
    refusals: Sequence[Target],
    start: t.Valuation,
    period: int | None,
) -> dict[str, set[Term]]:
    """A `LemmaGuesser`: Houdini on bounds that a sampled run suggests, then Spacer."""
    system, budget = invariant.system, invariant.solver.budget
    step_count = period * _SAMPLED_ITERATIONS if period else _SAMPLED_POLICY_STEPS
    if (run := _sample_run(invariant, start, step_count)) is None:
        return {}
    samples = defaultdict(list)
    for edge, state in run:
        samples[edge.source].append(tuple(state[v] for v in system.variables))
    shared = {hint for hint in system.hints if hint.vars}
    local = _generate_candidates(invariant, run, period or 0)
    for location, condition, _ in refusals:
        if condition.vars <= system.state_variables:
            local[location].update(t.list_conjuncts(t.not_(condition)))
    unsampled = {
        at: set().union(*local.values()) for at in system.locations[1:] if at not in samples
    }
    limit = budget.spent + UNITS_PER_SECOND // 2
    lemmas = run_houdini(invariant, shared, local | unsampled, samples, limit)
    invariant = invariant.try_add_lemmas(lemmas) or invariant
    result = {location: set(known) for location, known in invariant.lemmas.items()}
    if remaining := [target for target in refusals if not invariant.proves_unreachable(target)]:
        units = UNITS_PER_SECOND // 15
        guesses = infer_blocking_lemmas(invariant, remaining, system.variables, units, True)
        for location, more in (guesses or {}).items():
            result[location] |= more if location != START else set()
    return result


def _sample_run(invariant: InductiveInvariant, start: t.Valuation, step_count: int) -> Run | None:
    """The first steps, or None if a step is refused."""
    system, solver, run = invariant.system, invariant.solver, Run()
    location, state = system.outgoing[START][0].target, {v: start[v] for v in system.variables}
    for _ in range(step_count):
        solver.budget.spent += 30 * len(system.outgoing[location])
        for edge in system.outgoing[location]:
            inputs: dict[Term, int] | None = {}
            if edge.transition.ticket_inputs:
                inputs = solver.find_model(t.substitute(edge.condition, t.to_constants(state)))
            if inputs is not None and system.symbols.evaluate_term(edge.guard, state | inputs):
                break
        else:
            return None
        run.append((edge, state))
        after = {
            v: system.symbols.evaluate_term(x, state | inputs) for v, x in edge.updates.items()
        }
        location, state = edge.target, state | after
        if max(map(abs, state.values()), default=0) > _MAX_VALUE:
            break
    return run


def _generate_candidates(
    invariant: InductiveInvariant, run: Run, period: int
) -> dict[str, set[Term]]:
    system = invariant.system
    states = defaultdict(list)
    for edge, state in run:
        states[edge.source].append(state)
    needed = system.slice_to_cone(()).state_variables
    ints = [v for v in system.variables if v in needed and not v.is_bool]
    changing = [v for v in ints if any(state[v] != run[0][1][v] for _, state in run)]
    pairs = list(itertools.combinations(changing[:_MAX_PAIRED], 2))
    comparisons = dict.fromkeys(find_comparisons(system, (e.guard for e in system.edges[1:])))
    limits = defaultdict(set)
    for form, value in comparisons:
        limits[form].add(value)
    common = [*ints, *limits, *itertools.starmap(t.sub, pairs), *itertools.starmap(t.add, pairs)]
    future = _compute_future_forms(invariant, run[: period * _UNROLLED_ITERATIONS], period)
    flags = [side for v in system.variables if v.is_bool for side in (v, t.not_(v))]
    candidates: dict[str, set[Term]] = defaultdict(set)
    for location, visits in states.items():
        candidates[location].update(flags)
        for form in dict.fromkeys(x for x in (*common, *future[location]) if x.vars):
            values = [t.evaluate_term(form, state) for state in visits]
            invariant.solver.budget.spent += 3 * len(values)
            candidates[location].update(_generate_bounds(form, values, limits.get(form, set())))
            stride = math.gcd(*(value - values[0] for value in values))
            for modulus in {stride, math.gcd(stride, 2)} - {0, 1} if form in common else ():
                candidates[location].add(t.eq(t.mod(form, modulus), t.num(values[0] % modulus)))
    return candidates


def _generate_bounds(form: Term, values: list[int], limits: set[int]) -> Iterator[Term]:
    """The bounds that `values` satisfy, without those that only the end of the sample sets."""
    near = {value + shift for value in (0, *limits) for shift in (-1, 0, 1)}
    for sign in (1, -1):
        signed = [sign * value for value in values]
        lowest = min(signed)
        if len(values) < 4 or lowest in signed[: len(values) * 3 // 4]:
            for bound in {lowest, *(sign * n for n in near if sign * n < lowest)}:
                yield t.le(t.num(bound), t.mul(t.num(sign), form))


def _compute_future_forms(
    invariant: InductiveInvariant, run: Run, period: int
) -> dict[str, list[Term]]:
    """For each location, the compared forms of the next iterations, and their differences.

    A form stays positive if its differences of each order do, or if it grows by a factor.
    """
    system = invariant.system
    series: dict[tuple[int, Term], list[Term]] = {}
    result: dict[str, list[Term]] = defaultdict(list)
    for index, (edge, state) in reversed(list(enumerate(run))):
        updates = {v: resolve_branches(x, state, []) for v, x in edge.updates.items()}
        for key, terms in series.items():
            earlier = (t.substitute(term, updates) for term in terms)
            series[key] = list(itertools.takewhile(lambda x: len(x) < _MAX_FORM_LENGTH, earlier))
        for form in dict(find_comparisons(system, [edge.guard])):
            key = (index % period, form)
            if key in series or len(series) < _MAX_TRACKED_FORMS:
                series.setdefault(key, []).insert(0, form)
        for terms in series.values() if index < period else ():
            forms = terms[:2]
            for a, b in itertools.pairwise(terms[:2]):
                if t.sub(b, a).vars & a.vars:
                    forms += [t.make_weighted_sum(((b, 1), (a, -factor))) for factor in (2, 3, 4)]
            while terms := [t.sub(b, a) for a, b in itertools.pairwise(terms)]:
                forms.append(terms[0])
            result[edge.source] += [x for x in forms if x.vars <= system.state_variables]
    return result
