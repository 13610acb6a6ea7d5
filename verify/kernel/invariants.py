"""Checks lemmas and ranking functions. Only `unsat` counts as an answer from the solver."""

from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import zip_longest
from typing import NamedTuple

from ..smt import terms as t
from ..smt.solver import Solver
from ..smt.terms import Term
from .lemmas import LemmaIndex, Lemmas
from .transition_system import START, Edge, EventTransition, TransitionSystem
from .write_once import WriteOnce

# For each node, ints that are compared in order, like the digits of a number.
Ranking = Mapping[str, Sequence[Term]]


class Target(NamedTuple):
    """A state at `location` in which `condition` holds, or with an edge, such a step from it."""

    location: str
    condition: Term
    edge: Edge | None = None


class InductiveInvariant(WriteOnce):
    """Lemmas that hold in every reachable state. Only `try_add_lemmas` gives a stronger one."""

    def __init__(self, system: TransitionSystem, solver: Solver) -> None:
        self.system, self.solver = system, solver
        self._lemmas: Lemmas = frozendict.fromkeys(system.locations, frozenset())
        self._index = LemmaIndex((), system.high_degree_params)
        self._dead: dict[Edge, bool] = {}
        self._taken: set[Edge | EventTransition] = set()

    @property
    def lemmas(self) -> Lemmas:
        return self._lemmas

    def mark_taken(self, edge: Edge) -> None:
        """Skip attempts to prove `edge` dead. A wrong mark can only make a proof fail."""
        self._taken.update((edge, edge.transition, self.system.relaxed_edges.get(edge, edge)))

    def is_taken(self, edge: Edge) -> bool:
        return edge in self._taken

    def try_add_lemmas(self, more: Mapping[str, Set[Term]]) -> InductiveInvariant | None:
        """Check by induction: nothing is assumed before a run exists, and each step keeps them."""
        system = self.system
        new = {
            location: frozenset(more.get(location, ())) - self.lemmas[location]
            for location in system.locations
        }
        if new[START] or not all(
            lemma.is_bool and lemma.vars <= system.state_variables
            for lemma in set().union(*new.values())
        ):
            return None
        candidate = InductiveInvariant(system, self.solver)
        candidate._lemmas = frozendict({name: self.lemmas[name] | new[name] for name in new})
        candidate._taken = self._taken
        candidate._index = LemmaIndex(
            frozenset[Term]().union(*candidate.lemmas.values()), system.high_degree_params
        )
        candidate._dead = {edge: True for edge, dead in self._dead.items() if dead}
        edges = sorted(system.edges, key=lambda edge: edge.source)
        return (
            candidate
            if all(candidate._check_consecution(edge, new[edge.target]) for edge in edges)
            else None
        )

    def select_premises(self, location: str, *question: Term) -> list[Term]:
        return self._index.select_premises(self.lemmas[location], question)

    def _check_consecution(self, edge: Edge, lemmas: frozenset[Term]) -> bool:
        before = self.lemmas[edge.source]
        if t.FALSE in before or self._dead.get(edge):
            return True
        obligations = compute_consecution_obligations(self._index, edge, before, lemmas)
        failure = self._index.encode_failure(frozenset(obligations.values()))
        return self.proves_unreachable(Target(edge.source, failure, edge))

    def is_dead(self, edge: Edge) -> bool:
        if edge in self._taken:
            return False
        if edge not in self._dead:
            conditions = self.list_preconditions(edge)
            self._dead[edge] = any(
                self.proves_unreachable(Target(edge.source, x)) for x in conditions
            )
        return self._dead[edge]

    def list_preconditions(self, edge: Edge) -> Iterator[Term]:
        """Consequences of `edge.condition`, first those that other edges share."""
        if edge.transition not in self._taken:
            shared = set(t.list_conjuncts(edge.transition.guard))
            yield t.and_(*filter(shared.__contains__, t.list_conjuncts(edge.guard)))
        if (relaxed := self.system.relaxed_edges.get(edge)) and relaxed not in self._taken:
            yield relaxed.select_condition()
        yield edge.select_condition()

    def proves_unreachable(self, target: Target) -> bool:
        """Whether it is proved that no run reaches the target."""
        location, condition, edge = target
        if condition == t.FALSE or t.not_(condition) in self.lemmas[location]:
            return True
        if edge:
            if self.is_dead(edge) or condition == t.TRUE:
                return self.is_dead(edge)
            if relaxed := self.system.relaxed_edges.get(edge):
                weaker = t.and_(relaxed.select_condition(condition), condition)
                if self.proves_unreachable(Target(location, weaker)):
                    return True
            condition = t.and_(edge.select_condition(condition), condition)
        return self.solver.is_unsat(*self.select_premises(location, condition), condition)

    def check_ranking_function(self, ranking: Ranking) -> bool:
        """Whether the ranking proves that each epoch's work is finite."""
        of_state = all(
            not part.is_bool and part.vars <= self.system.state_variables
            for rank in ranking.values()
            for part in rank
        )
        return of_state and all(
            map(self.proves_unreachable, list_ranking_failures(self.system, ranking))
        )


def compute_consecution_obligations(
    index: LemmaIndex, edge: Edge, before: frozenset[Term], after: frozenset[Term]
) -> dict[Term, Term]:
    """For each lemma that the step might break, what must hold beforehand for it not to."""
    # A lemma that held before the step, and whose variables it leaves alone, still holds.
    at_risk = (after - before) | index.find_lemmas_reading(edge.updates, after)
    obligations = {lemma: edge.apply_updates(lemma) for lemma in at_risk}
    return {
        lemma: obligation
        for lemma, obligation in obligations.items()
        if obligation != t.TRUE and obligation not in before
    }


def list_ranking_failures(system: TransitionSystem, ranking: Ranking) -> list[Target]:
    """Where a step inside an epoch would raise the rank, or work would fail to lower it.

    A step lowers the rank if some part falls from 0 or more while no earlier part rises. That
    cannot go on for ever: take the first part that is lowered again and again. From some step on
    nothing raises it, yet it is never below 0 when it falls.
    """
    targets = []
    for edge in system.edges:
        if edge.transition.renews:
            continue
        decreases, non_increasing = [], t.TRUE
        written = edge.updates.keys()
        parts = zip_longest(ranking[edge.source], ranking[edge.target], fillvalue=t.ZERO)
        for before, part in parts:
            if before == part and written.isdisjoint(part.vars):
                continue
            after = edge.apply_updates(part)
            decreases.append(t.and_(non_increasing, t.lt(after, before), t.le(t.ZERO, before)))
            non_increasing = t.and_(non_increasing, t.le(after, before))
            if t.TRUE in decreases or non_increasing == t.FALSE:
                break
        targets.append(
            Target(
                edge.source,
                t.not_(t.or_(*decreases, t.FALSE if edge.is_work else non_increasing)),
                edge,
            )
        )
    return targets
