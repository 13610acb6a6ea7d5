"""Candidates for lassos whose start state or arguments the first searches miss."""

import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce

from ..kernel.invariants import InductiveInvariant, Target
from ..kernel.transition_system import Edge
from ..smt import terms as t
from ..smt.terms import Term
from .acceleration import MacroTransition
from .cycle_arguments import ArgumentGuesser
from .nontermination import strengthen_guard
from .paths import PathReplayer, PathStep
from .policy_walks import Cycle, PolicyWalker

_MAX_PATHS = 2000
_MAX_ARGUMENT_CHOICES = 10
_UNROLLED_ITERATIONS = 12
_MAX_CONDITION_LENGTH = 8000  # characters
_MAX_DEGREE = 4
_MAX_WEIGHT = 10**7


class LassoSearch:
    """`edges` are those that no ranking function covers. Generators yield None to allow a pause."""

    def __init__(
        self,
        replayer: PathReplayer,
        invariant: InductiveInvariant,
        edges: Sequence[Edge],
        computes_arguments: bool,
    ) -> None:
        self.replayer, self.invariant, self.edges = replayer, invariant, edges
        self.system, self.solver = invariant.system, invariant.solver
        self._arguments = guesser = ArgumentGuesser(replayer)
        self._guess_terms = cache(
            lambda edge: guesser.guess_terms(invariant, edge, edges) if computes_arguments else {}
        )
        self.walker = PolicyWalker(guesser, edges, self._guess_terms)

    def generate_conditions(self) -> Iterator[tuple[Target, Cycle] | None]:
        """Cycles, each with a condition on the states from which it is likely to repeat."""
        for path in self._enumerate_cycles():
            yield None
            if path is None:
                continue
            slots = [(i, v, x) for i, e in enumerate(path) for v, x in self._guess_terms(e).items()]
            choices = itertools.product(*([None, *terms] for _, _, terms in slots))
            ordered = sorted(itertools.islice(choices, 200), key=lambda x: (any(x), x.count(None)))
            for choice in ordered[:_MAX_ARGUMENT_CHOICES]:
                terms: list[dict[Term, Term]] = [{} for _ in path]
                for (index, arg, _), term in zip(slots, choice, strict=True):
                    terms[index] |= {} if term is None else {arg: term}
                try:
                    yield from self._generate_cycle_conditions(path, terms)
                except t.TooLarge:
                    continue

    def _enumerate_cycles(self) -> Iterator[tuple[Edge, ...] | None]:
        """Feasible closed paths with work, by length, in one rotation each."""
        order = {edge: index for index, edge in enumerate(self.edges)}
        paths = deque(map(MacroTransition.from_edge, self.edges))
        for _ in range(_MAX_PATHS):
            if not paths:
                return
            path = paths.popleft()
            if self.solver.is_unsat(*self._get_premises(path.source, path.guard)):
                continue
            is_cycle = path.source == path.target and any(edge.is_work for edge in path.edges)
            yield path.edges if is_cycle else None
            if is_cycle and any("(or " in e.guard and self._guess_terms(e) for e in path.edges):
                yield path.edges * 2  # its arguments may satisfy each disjunct in turn
            for edge in self.edges[order[path.edges[0]] + 1 :]:
                if edge.source == path.target and edge not in path.edges:
                    try:
                        paths.append(path.compose_with(MacroTransition.from_edge(edge)))
                    except t.TooLarge:
                        continue

    def _get_premises(self, location: str, condition: Term) -> list[Term]:
        return [*self.invariant.select_premises(location, condition), condition]

    def _generate_cycle_conditions(
        self, path: Sequence[Edge], terms: Sequence[Mapping[Term, Term]]
    ) -> Iterator[tuple[Target, Cycle] | None]:
        steps = [
            MacroTransition.from_edge(edge).substitute_values(values)
            for edge, values in zip(path, terms, strict=True)
        ]
        for step, values in zip(steps, terms, strict=True):
            step.inputs = tuple(v for v in step.edges[0].transition.inputs if v not in values)
        body = reduce(MacroTransition.compose_with, steps)
        if self.solver.is_unsat(*self._get_premises(body.source, _unroll_body(body, 3).guard)):
            return
        for condition in _generate_recurrence_conditions(body):
            premises = self._get_premises(body.source, condition)
            small = (t.le(t.make_absolute(v), t.ONE) for v in body.inputs if not v.is_bool)
            model = self.solver.find_model(*premises, *small)
            if model is None and (model := self.solver.find_model(*premises)) is None:
                yield None
                continue
            inputs = t.to_constants({name: model.get(name, 0) for name in body.inputs})
            items = (part.instantiate_item(model) for part in body.parts)
            cycle = tuple(
                self._arguments.build_send(item, values)
                for item, values in zip(items, terms, strict=True)
                if isinstance(item, PathStep)
            )
            yield Target(body.source, t.substitute(condition, inputs)), cycle


def _generate_recurrence_conditions(body: MacroTransition) -> Iterator[Term]:
    """A fixed point; comparisons that recede ever faster; comparisons that recede; a long run."""
    yield t.and_(body.guard, *(t.eq(v, x) for v, x in body.updates.items()))
    receding = strengthen_guard(body.guard, body.updates)
    for _ in range(3):
        if _is_tractable(stronger := strengthen_guard(receding, body.updates)):
            receding = stronger
    yield receding
    unrolled = _unroll_body(body, _UNROLLED_ITERATIONS)
    yield t.and_(
        unrolled.guard, t.substitute(strengthen_guard(body.guard, body.updates), unrolled.updates)
    )
    yield _unroll_body(unrolled, 3).guard


def _unroll_body(body: MacroTransition, max_iterations: int) -> MacroTransition:
    unrolled = body
    for _ in range(max_iterations - 1):
        longer = unrolled.compose_with(body, same_inputs=True)
        if not _is_tractable(longer.guard, *longer.updates.values()):
            break
        unrolled = longer
    return unrolled


def _is_tractable(*terms: Term) -> bool:
    """Z3 overruns its resource limit on huge coefficients and on polynomials of high degree."""
    if sum(map(len, terms)) > _MAX_CONDITION_LENGTH:
        return False
    weights = (weight for part in t.walk_subterms(*terms) for weight in part.weights)
    degree = max(map(_compute_degree, terms))
    return degree <= _MAX_DEGREE and max(map(abs, weights), default=0) <= _MAX_WEIGHT


def _compute_degree(term: Term) -> int:
    degrees = [_compute_degree(operand) for operand in term.args]
    return sum(degrees) if term.op == "*" else max(degrees, default=int(term.op == "var"))
