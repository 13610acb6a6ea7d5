"""Houdini: the largest inductive subset of the candidate lemmas."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping

from ..kernel.invariants import InductiveInvariant, compute_consecution_obligations
from ..kernel.lemmas import UNREACHABLE, LemmaIndex, Lemmas
from ..kernel.transition_system import START, Edge
from ..smt import terms as t
from ..smt.terms import Term
from .candidates import Samples

_MAX_UNRELATED_LEMMAS = 40
_TIER_COUNT = 3


def run_houdini(
    invariant: InductiveInvariant,
    shared: set[Term],
    local: Mapping[str, set[Term]],
    samples: Samples,
    resource_limit: int | None = None,
) -> Lemmas:
    """Lemmas to submit, from `shared` candidates at each non-final location and `local` ones."""
    search = _Houdini(invariant, frozenset(shared), local, samples)
    lemmas = search.compute_fixpoint(resource_limit)
    if lemmas is None or all(lemmas[location] <= invariant.lemmas[location] for location in lemmas):
        return {}
    return lemmas


class _Houdini:
    def __init__(
        self,
        invariant: InductiveInvariant,
        shared: frozenset[Term],
        local: Mapping[str, set[Term]],
        samples: Samples,
    ) -> None:
        self.invariant, self.shared, self.local = invariant, shared, local
        self.system, self.solver = invariant.system, invariant.solver
        self.index = LemmaIndex(
            shared.union(*local.values(), *invariant.lemmas.values()),
            self.system.high_degree_params,
        )
        self.indexes = {variable: index for index, variable in enumerate(self.system.variables)}
        self._groups = _group_by_variables(shared)
        self._obligations: dict[object, dict[Term, Term]] = {}
        self._survivors: dict[object, list[Term]] = {}
        # A location that is missing has not been reached so far.
        self.lemmas = {
            location: self._filter_by_samples(location, rows)
            for location, rows in samples.items()
            if rows
        }
        self.lemmas[START] = frozenset()

    def _get_candidates(self, location: str) -> frozenset[Term]:
        own = self.invariant.lemmas[location].union(self.local.get(location, ())) - UNREACHABLE
        return own | self.shared if self.system.outgoing[location] else own

    def _filter_by_samples(self, location: str, rows: Iterable[tuple[int, ...]]) -> frozenset[Term]:
        """The candidates that the sampled states do not already refute."""
        columns = list(zip(*rows, strict=True))
        groups = list(self._groups.items()) if self.system.outgoing[location] else []
        groups += _group_by_variables(self.local.get(location, set())).items()
        kept = set(self.invariant.lemmas[location])
        for variables, candidates in groups:
            seen = frozenset(zip(*[columns[self.indexes[v]] for v in variables], strict=True))
            if (candidates, seen) not in self._survivors:
                states = [dict(zip(variables, row, strict=True)) for row in seen or [()]]
                self.solver.budget.spent += 3 * len(states) * len(candidates)
                self._survivors[candidates, seen] = [
                    candidate
                    for candidate in candidates
                    if all(t.evaluate_term(candidate, s) for s in states)
                ]
            kept.update(self._survivors[candidates, seen])
        return frozenset(kept)

    def compute_fixpoint(self, resource_limit: int | None) -> dict[str, frozenset[Term]] | None:
        locations, budget = self.system.locations, self.solver.budget
        order = {location: number for number, location in enumerate(locations)}
        # For each tier of edges, the locations whose edges must be checked against new lemmas.
        pending = [set(self.lemmas) for _ in range(_TIER_COUNT)]
        while any(pending):
            tier = next(tier for tier, sources in enumerate(pending) if sources)
            # One sweep over the locations in order. Earlier ones wait for the next sweep.
            queue = sorted(order[location] for location in pending[tier])
            while queue:
                number = heapq.heappop(queue)
                source = locations[number]
                pending[tier].remove(source)
                edges = (e for e in self.system.outgoing[source] if self._get_tier(e) == tier)
                # Self-loops weaken the premises of the other edges, so those wait for a fixpoint.
                for edge in sorted(edges, key=lambda edge: edge.target != source):
                    if edge.target != source and source in pending[tier]:
                        break
                    if resource_limit is not None and not budget.is_below(resource_limit):
                        return None
                    if self._weaken_target(edge):
                        if order[edge.target] >= number and edge.target not in pending[tier]:
                            heapq.heappush(queue, order[edge.target])
                        for sources in pending:
                            sources.add(edge.target)
        return {location: self.lemmas.get(location, UNREACHABLE) for location in locations}

    def _get_tier(self, edge: Edge) -> int:
        """A tier is checked only at a fixpoint of the lower ones, so mostly just once.

        Tier 0, the edges that a run has taken, refutes most candidates. Tier 1 is mostly dead
        edges. Tier 2 leads to final locations, whose lemmas are premises for no edge.
        """
        if not self.system.outgoing[edge.target]:
            return 2
        return 0 if self.invariant.is_taken(edge) else 1

    def _weaken_target(self, edge: Edge) -> bool:
        """Drop what the edge can break at its target, and say if anything changed."""
        before, solver = self.lemmas[edge.source], self.solver
        is_reached = edge.target in self.lemmas
        after = self.lemmas[edge.target] if is_reached else self._get_candidates(edge.target)
        if self.invariant.lemmas[edge.source] and self.invariant.is_dead(edge):
            return False
        if (key := (edge.updates, edge.target, before, after)) not in self._obligations:
            new = after - self.invariant.lemmas[edge.target]
            self._obligations[key] = compute_consecution_obligations(self.index, edge, before, new)
        obligations = self._obligations[key]
        if is_reached and not obligations:
            return False
        if not self.invariant.is_taken(edge) and any(
            solver.is_unsat(*self.index.select_premises(before, [condition]), condition)
            for condition in self.invariant.list_preconditions(edge)
        ):
            return False
        relaxed = self.system.relaxed_edges.get(edge)
        if (
            is_reached
            and relaxed
            and solver.is_unsat(*self._encode_failure(relaxed, obligations.values()))
        ):
            return False
        refuted = {lemma for lemma, obligation in obligations.items() if obligation == t.FALSE}
        # The solver would refute these one at a time, and they almost never hold.
        touched = edge.condition.vars.union(edge.updates)
        unrelated = {
            lemma
            for lemma in obligations
            if lemma in self.shared and touched.isdisjoint(lemma.vars)
        }
        refuted |= unrelated if len(unrelated) > _MAX_UNRELATED_LEMMAS else set()
        while obligations := {
            lemma: obligation for lemma, obligation in obligations.items() if lemma not in refuted
        }:
            premises = self._encode_failure(edge, obligations.values())
            model = solver.find_model(*premises)
            if model is None:
                if not solver.is_unsat(*premises):
                    failing = (
                        self._encode_failure(edge, [obligation])
                        for obligation in obligations.values()
                    )
                    pairs = zip(obligations, failing, strict=True)
                    refuted |= {lemma for lemma, f in sorted(pairs) if not solver.is_unsat(*f)}
                break
            solver.budget.spent += 10 * len(obligations)
            refuted |= {
                lemma
                for lemma, obligation in obligations.items()
                if not t.evaluate_term(obligation, model)
            } or {*obligations}
        self.lemmas[edge.target] = after - refuted if refuted else after
        return bool(refuted) or not is_reached

    def _encode_failure(self, edge: Edge, obligations: Iterable[Term]) -> list[Term]:
        failure = self.index.encode_failure(frozenset(obligations))
        question = t.and_(edge.select_condition(failure), failure)
        return [*self.index.select_premises(self.lemmas[edge.source], [question]), question]


def _group_by_variables(lemmas: Iterable[Term]) -> dict[tuple[Term, ...], frozenset[Term]]:
    groups = defaultdict(list)
    for lemma in lemmas:
        groups[lemma.vars].append(lemma)
    return {tuple(sorted(variables)): frozenset(group) for variables, group in groups.items()}
