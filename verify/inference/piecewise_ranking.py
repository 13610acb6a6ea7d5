"""Piecewise, lexicographic and multiphase rankings, for components that no counter ranks.

Each step either ranks some executions of a component's edges or refines its locations by
predicates. Both only remove cycles, so the search never backtracks.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ..kernel.invariants import InductiveInvariant, Target
from ..kernel.transition_system import Edge
from ..smt import terms as t
from ..smt.terms import Term
from .candidates import find_comparisons
from .large_blocks import LargeBlocks
from .lemma_source import LemmaSource, is_sampled, submit_candidates
from .linear_ranking import select_features
from .multiphase_ranking import MultiphaseSynthesizer
from .rank_candidates import (
    generate_extrema,
    generate_modular_distances,
    generate_stride_lemmas,
    list_guard_slacks,
)
from .ranking import Component, merge_ranks, split_into_components, split_locations
from .ratio_ranking import rank_by_ratio
from .refined_graph import Ranks, RefinedEdge, RefinedLocation, get_edge_premises
from .table_ranking import rank_by_table

_MAX_FEATURES = 30
_MAX_PIECEWISE_FEATURES = 10
_MAX_PHASES = 4
_MAX_PREDICATES = 24
_MAX_PREDICATE_LENGTH = 20_000  # characters
_MAX_EDGES = 150

Predicates = Mapping[RefinedLocation, Term]
# Ranks some part of a component, and returns the ranks with the edges that remain.
Reduction = tuple[Ranks, list[RefinedEdge]]
Step = Callable[[Component], Reduction | Predicates | None]


class PiecewiseRanker:
    """Keeps its progress between calls, so a later call continues where the limit stopped it."""

    def __init__(self, lemma_source: LemmaSource, declared_measures: Sequence[Term]) -> None:
        self._lemma_source, self._declared_measures = lemma_source, declared_measures
        self.system, self.solver = self.invariant.system, self.invariant.solver
        self._resource_limit = self._threshold = 0
        self._original_edges: tuple[Edge, ...] = ()
        self._results: dict[object, Reduction | Predicates | None] = {}
        self._blocks: dict[object, LargeBlocks] = {}

    @property
    def invariant(self) -> InductiveInvariant:
        return self._lemma_source.invariant

    @cached_property
    def _synthesizer(self) -> MultiphaseSynthesizer:
        return MultiphaseSynthesizer(self.invariant)

    def rank_component(self, component: Component, resource_limit: int) -> Ranks | None:
        self._resource_limit, self._original_edges = resource_limit, _list_edges(component)
        terms = (x for e in component.edges for x in (e.guard, *e.edge.updates.values()))
        self._threshold = 2 * max(abs(part.value) for part in t.walk_subterms(*terms)) + 2
        trim, split = self._select_inner_states, self._select_predicate
        exclude, piecewise = self._remove_unreachable_edges, self._synthesize_piecewise
        table, ratio = self._rank_by_table, self._rank_by_ratio
        support = self._infer_supporting_lemmas
        plan: tuple[Step, ...] = (table, ratio, support, trim, piecewise, exclude, table, split)
        plan += (ratio, trim, exclude, split, trim, piecewise, exclude, table, split)
        plan += (*(trim,) * 5, split)
        try:
            key = tuple(refined.edge for refined in component.edges)
            if key not in self._blocks:
                self._blocks[key] = LargeBlocks(self.invariant, component)
            blocks = self._blocks[key]
            ranks = self._rank_graph(blocks.locations, blocks.edges, plan)
            return ranks and blocks.expand_ranks(ranks)
        except t.TooLarge:
            return None

    def _has_budget(self) -> bool:
        return self.solver.budget.is_below(self._resource_limit)

    def _run_step(self, step: Step, component: Component) -> Reduction | Predicates | None:
        edges = tuple((e.source, e.target, e.edge, e.guard) for e in component.edges)
        for key in ((step, edges), (step, edges, self.invariant)):
            if key in self._results:
                return self._results[key]
        if not self._has_budget():
            return None
        # A success stays valid under a stronger invariant. A failure may not.
        if result := step(component):
            self._results[step, edges] = result
        elif self._has_budget():
            self._results[step, edges, self.invariant] = None
        return result

    def _rank_component(self, component: Component, plan: Sequence[Step]) -> Ranks | None:
        """`plan` has the steps to try, each once, when the linear ones do not apply."""
        if len(component.edges) > _MAX_EDGES:
            return None
        linear_steps = (self._guess_phase, self._synthesize_linear, self._guess_piecewise_phase)
        repeatable = (
            self._synthesize_piecewise,
            self._rank_by_ratio,
            self._infer_supporting_lemmas,
        )
        for index, step in enumerate((*linear_steps, *plan)):
            rest = plan[max(index + 1 - len(linear_steps), 0) :]
            result = self._run_step(step, component)
            if isinstance(result, tuple):
                ranks, edges = result
                # Such a step may succeed again on the remaining edges.
                rest = (step, *rest) if step in repeatable else rest
                inner = self._rank_graph(component.locations, edges, rest)
                return inner and {at: [*ranks.get(at, ()), *inner[at]] for at in inner}
            if result:
                inner = self._rank_graph(*split_locations(self.invariant, component, result), rest)
                return inner and {at: merge_ranks(inner, at, x) for at, x in result.items()}
        return None

    def _rank_graph(
        self, locations: list[RefinedLocation], edges: list[RefinedEdge], plan: Sequence[Step]
    ) -> Ranks | None:
        ranks: Ranks = {}
        for number, component in enumerate(split_into_components(locations, edges).components):
            inner = self._rank_component(component, plan) if component.has_work else {}
            if inner is None:
                return None
            ranks |= {at: [t.num(number), *inner.get(at, ())] for at in component.locations}
        return ranks

    def _is_excluded(self, refined: RefinedEdge, condition: Term) -> bool:
        if condition == t.FALSE:
            return True
        premises = get_edge_premises(self.invariant, refined, condition)
        return self.solver.is_unsat(*premises, condition)

    def _list_written_variables(self, component: Component) -> list[Term]:
        """The int variables that the component writes and that can influence its guards."""
        edges = _list_edges(component)
        needed = replace(self.system, edges=edges).compute_cone_of_influence(())
        written = dict.fromkeys(v for edge in edges for v in edge.updates if v in needed)
        return [v for v in written if not v.is_bool and v not in self.system.enums]

    def _list_comparisons(self, component: Component) -> list[tuple[Term, int]]:
        edges = _list_edges(component)
        terms = [x for edge in edges for x in (edge.guard, *edge.updates.values())]
        return list(dict.fromkeys(find_comparisons(self.system, terms)))

    def _list_strides(self, component: Component) -> list[Term]:
        """By how much an edge changes a compared form or a variable, where the state decides."""
        forms = [form for form, _ in self._list_comparisons(component)]
        strides = (
            t.sub(refined.edge.apply_updates(form), form)
            for form in (*forms, *self._list_written_variables(component))
            for refined in component.edges
        )
        state = self.system.state_variables
        return list(dict.fromkeys(x for x in strides if x.vars and x.vars <= state))

    def _guess_phase(self, component: Component) -> Reduction | None:
        forms = [form for form, _ in self._list_comparisons(component)]
        forms += self._list_written_variables(component) + self._list_strides(component)
        signed = itertools.product(list(dict.fromkeys(forms))[:_MAX_FEATURES], (1, -1))
        terms = (t.make_weighted_sum((item, (t.ONE, self._threshold))) for item in signed)
        return self._select_phase(component, terms)

    def _guess_piecewise_phase(self, component: Component) -> Reduction | None:
        edges, written = _list_edges(component), self._list_written_variables(component)
        state, threshold = self.system.state_variables, t.num(self._threshold)
        slacks = [x for x in list_guard_slacks(edges, written) if x.vars <= state]
        terms = (*self._declared_measures, *generate_extrema(written), *generate_extrema(slacks))
        distances = generate_modular_distances(edges, self._list_comparisons(component))
        candidates = dict.fromkeys((*distances, *(t.add(x, threshold) for x in terms)))
        return self._select_phase(component, candidates)

    def _select_phase(self, component: Component, terms: Iterable[Term]) -> Reduction | None:
        """A term that no edge raises. The edges that lower it remain only where it is negative."""
        for term in itertools.takewhile(lambda _: self._has_budget(), terms):
            changes = {e: t.sub(e.edge.apply_updates(term), term) for e in component.edges}
            if any(change.op == "const" and change.value > 0 for change in changes.values()):
                continue
            if not all(self._is_excluded(e, t.lt(t.ZERO, x)) for e, x in changes.items()):
                continue
            is_low = t.lt(term, t.ZERO)
            strict = [
                refined
                for refined, change in changes.items()
                if change != t.ZERO
                and self._is_excluded(refined, t.le(t.ZERO, change))
                and not self._is_excluded(refined, t.not_(is_low))
            ]
            if strict:
                edges = [
                    replace(e, guard=t.and_(e.guard, is_low)) if e in strict else e
                    for e in component.edges
                    if e not in strict or not self._is_excluded(e, is_low)
                ]
                return {location: [term] for location in component.locations}, edges
        return None

    def _synthesize_ranks(
        self, component: Component, features: Sequence[Term], phase_count: int
    ) -> Reduction | None:
        if not 0 < len(features) <= _MAX_FEATURES:
            return None
        budget = self.solver.budget
        # One template may not use up the effort of the steps after it.
        limit = min(budget.spent + budget.get_effort_share(0.08), self._resource_limit)
        result = self._synthesizer.synthesize_ranks(
            self.invariant, component.edges, features, phase_count, limit
        )
        return result and (result[0], [e for e in component.edges if e not in result[1]])

    def _select_features(self, component: Component) -> list[Term]:
        """Without the variables that only lemmas mention, unless an edge reads them."""
        edges = _list_edges(component)
        needed = replace(self.system, edges=edges).compute_cone_of_influence(())
        features = select_features(self.invariant, component.locations, component.edges)
        read = [v for v in self.system.variables if v in needed and not v.is_bool]
        declared = [x for x in self._declared_measures if x.vars]
        return list(dict.fromkeys([x for x in features if x.vars <= needed] + read + declared))

    def _synthesize_linear(self, component: Component) -> Reduction | None:
        features = self._select_features(component)
        phase_count = min(len(self._list_written_variables(component)), _MAX_PHASES)
        phase_counts = (
            (1, phase_count) if phase_count > 1 and self._list_strides(component) else (1,)
        )
        results = (self._synthesize_ranks(component, features, count) for count in phase_counts)
        return next(filter(None, results), None)

    def _synthesize_piecewise(self, component: Component) -> Reduction | None:
        """With `max(0, x)` as a feature, a weighted sum can express `min`, `max` and `abs`."""
        written = self._list_written_variables(component)
        differences = [t.sub(a, b) for a, b in itertools.combinations(written[:4], 2)]
        compared = [t.sub(form, t.num(value)) for form, value in self._list_comparisons(component)]
        changing = [x for x in (*compared, *written) if not x.vars.isdisjoint(written)]
        linear = self._select_features(component)
        for terms in filter(None, (differences, changing)):
            pieces = dict.fromkeys(t.make_extremum("most", x, t.ZERO) for x in terms)
            features = [*linear, *list(pieces)[:_MAX_PIECEWISE_FEATURES]]
            if result := self._synthesize_ranks(component, features, 1):
                return result
        return None

    def _rank_by_table(self, component: Component) -> Reduction | None:
        return rank_by_table(self._lemma_source, component)

    def _rank_by_ratio(self, component: Component) -> Reduction | None:
        forms = self._list_written_variables(component)
        forms += [form for form, _ in self._list_comparisons(component)]
        return rank_by_ratio(component, [*dict.fromkeys(forms)], self._threshold, self._is_excluded)

    def _infer_supporting_lemmas(self, component: Component) -> Reduction | None:
        """A term that falls on the sampled states, once lemmas show that it does on all."""
        budget, source, edges = self.solver.budget, self._lemma_source, _list_edges(component)
        limit = min(budget.spent + budget.get_effort_share(0.08), self._resource_limit)
        before = self.invariant
        if lemmas := generate_stride_lemmas(edges, self._list_comparisons(component)):
            submit_candidates(source, lemmas, limit)
        if self.invariant is not before and (result := self._guess_phase(component)):
            return result
        # Composing a path has rewritten the guards after its first edge.
        guarded = (*edges, *self._original_edges)
        for slack in list_guard_slacks(guarded, self._list_written_variables(component)):
            if slack.vars <= self.system.state_variables and budget.is_below(limit):
                targets = self._list_rank_failures(component, slack)
                source.exclude_targets(targets, limit)
                term = t.add(slack, t.num(self._threshold))
                if targets and (result := self._select_phase(component, [term])):
                    return result
        return None

    def _list_rank_failures(self, component: Component, term: Term) -> list[Target]:
        """Where an edge would not lower `term`, or else raise it. Empty if a sample raises it."""
        targets = []
        for refined in component.edges:
            change = t.sub(refined.edge.apply_updates(term), term)
            if not change.vars and change.value <= 0:
                continue
            failures = (t.and_(refined.guard, t.le(x, change)) for x in (t.ZERO, t.ONE))
            options = (Target(refined.edge.source, failure) for failure in failures)
            target = next((x for x in options if not is_sampled(self._lemma_source, x)), None)
            if target is None or not change.vars:
                return []
            targets.append(target)
        return targets

    def _remove_unreachable_edges(self, component: Component) -> Reduction | None:
        budget = self.solver.budget
        self._lemma_source.exclude_targets(
            [Target(refined.edge.source, refined.guard) for refined in component.edges],
            min(budget.spent + budget.get_effort_share(0.06), self._resource_limit),
        )
        edges = [e for e in component.edges if not self._is_excluded(e, t.TRUE)]
        return ({}, edges) if len(edges) < len(component.edges) else None

    def _select_inner_states(self, component: Component) -> Predicates | None:
        """The states that have a successor and may have a predecessor in the component.

        Refining by them gives each edge the facts of the steps around it, like unrolling does.
        """
        state, predicates = self.system.state_variables, {}
        atoms = list(itertools.islice(self._generate_predicates(component), _MAX_PREDICATES))
        for location in component.locations:
            guards = (t.list_conjuncts(e.guard) for e in component.edges if e.source == location)
            enabled = t.or_(*(t.and_(*(x for x in guard if x.vars <= state)) for guard in guards))
            incoming = [e for e in component.edges if e.target == location]
            postconditions = [
                side
                for atom in atoms
                for side in (atom, t.not_(atom))
                if all(self._is_excluded(e, t.not_(e.edge.apply_updates(side))) for e in incoming)
            ]
            predicates[location] = t.and_(enabled, *postconditions)
        if max(map(len, predicates.values())) > _MAX_PREDICATE_LENGTH:
            return None
        is_implied = all(
            self._is_excluded(e, t.not_(x))
            for e in component.edges
            for x in (predicates[e.source], e.edge.apply_updates(predicates[e.target]))
        )
        return None if is_implied else predicates

    def _generate_predicates(self, component: Component) -> Iterator[Term]:
        written = self._list_written_variables(component)
        terms = self._list_strides(component)
        terms += [t.sub(form, t.num(value)) for form, value in self._list_comparisons(component)]
        terms += written + [t.sub(a, b) for a, b in itertools.combinations(written[:4], 2)]
        atoms = [atom for x in terms for atom in (t.le(x, t.ZERO), t.lt(x, t.ZERO))]
        atoms += [v for e in component.edges for v in sorted(e.guard.vars) if v.is_bool]
        positive = (atom.args[0] if atom.op == "not" else atom for atom in atoms)
        state = self.system.state_variables
        return (atom for atom in dict.fromkeys(positive) if atom.vars and atom.vars <= state)

    def _select_predicate(self, component: Component) -> Predicates | None:
        """The first predicate among those that leave the smallest largest component."""
        options: list[tuple[int, Predicates]] = []
        for atom in itertools.islice(self._generate_predicates(component), _MAX_PREDICATES):
            if not self._has_budget():
                return None
            is_decided = (
                any(
                    all(self._is_excluded(e, side) for e in component.edges if e.source == location)
                    for side in (atom, t.not_(atom))
                )
                for location in component.locations
            )
            if not all(is_decided):
                predicates = dict.fromkeys(component.locations, atom)
                graph = split_into_components(
                    *split_locations(self.invariant, component, predicates)
                )
                sizes = (len(part.edges) for part in graph.components if part.has_work)
                options.append((max(sizes, default=0), predicates))
        return min(options, key=lambda option: option[0])[1] if options else None


def _list_edges(component: Component) -> tuple[Edge, ...]:
    return tuple(dict.fromkeys(refined.edge for refined in component.edges))
