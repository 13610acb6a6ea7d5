"""Why work ends: for each cycle, a measure that no step raises and some step lowers.

Those steps can only be taken so often. Without them the cycle falls into smaller ones, which get
measures of their own. The resulting tree is both the proof and the bound.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from ..kernel.invariants import InductiveInvariant
from ..kernel.lemmas import match_bound
from ..kernel.transition_system import START
from ..search.graph import build_adjacency, find_components
from ..smt import terms as t
from ..smt.terms import Term
from .candidates import find_comparisons
from .linear_ranking import synthesize_linear_measure
from .refined_graph import (
    Measure,
    Ranks,
    RefinedEdge,
    RefinedLocation,
    get_edge_premises,
    get_term_premises,
)

_MAX_SPLITS = 4


@dataclass(eq=False)
class Component:
    """A strongly connected part of the graph. Its work is explained by measures or by a split."""

    locations: list[RefinedLocation]
    edges: list[RefinedEdge]
    measures: list[Measure] = field(default_factory=list)
    split_predicate: Term | None = None  # the condition by which `inner` tells its places apart
    inner: ComponentGraph | None = None  # what is left without the measured edges
    ranks: Ranks | None = None  # in place of `inner`: a ranking from which no count is derived

    @property
    def has_work(self) -> bool:
        return any(refined.edge.is_work for refined in self.edges)


@dataclass(eq=False)
class ComponentGraph:
    components: list[Component]  # each after all that it leads to
    edges: list[RefinedEdge]

    def find_unranked_components(self) -> list[Component]:
        return [
            result
            for component in self.components
            if component.has_work and not component.ranks
            for result in (
                component.inner.find_unranked_components() if component.inner else [component]
            )
        ]

    def build_ranking(self) -> Ranks:
        ranks = {}
        for number, component in enumerate(self.components):
            inner = component.inner.build_ranking() if component.inner else component.ranks or {}
            for location in component.locations:
                rank = [
                    t.num(number),
                    *(measure.get_rank_at(location) for measure in component.measures),
                ]
                if component.split_predicate:
                    rank += merge_ranks(inner, location, component.split_predicate)
                else:
                    rank += inner.get(location, [])
                ranks[location] = rank
        return ranks


class RankingSynthesizer:
    """With `resource_limit`, it also synthesizes linear measures and splits on conditions."""

    def __init__(
        self,
        invariant: InductiveInvariant,
        declared_measures: Sequence[Term],
        resource_limit: int | None,
    ) -> None:
        self.invariant, self.declared_measures, self.resource_limit = (
            invariant,
            declared_measures,
            resource_limit,
        )
        self.system, self.solver = invariant.system, invariant.solver

    def synthesize_ranking(self) -> ComponentGraph:
        edges = (e for e in self.system.edges if not e.transition.renews)
        refined_edges = [
            RefinedEdge((e.source,), (e.target,), e, e.condition)
            for e in edges
            if not self.invariant.is_dead(e)
        ]
        return self._rank_graph(
            [(location,) for location in self.system.locations if location != START], refined_edges
        )

    def _rank_graph(
        self, locations: list[RefinedLocation], refined_edges: list[RefinedEdge]
    ) -> ComponentGraph:
        graph = split_into_components(locations, refined_edges)
        for component in graph.components:
            if component.has_work:
                self._rank_component(component)
        return graph

    def _rank_component(self, component: Component) -> None:
        component.measures = self._guess_measures(component)
        if not component.measures and self._has_budget():
            assert self.resource_limit is not None
            result = synthesize_linear_measure(
                self.invariant, component.locations, component.edges, self.resource_limit
            )
            component.measures = [result] if result else []
        if component.measures:
            ranked = {refined for measure in component.measures for refined in measure.edges}
            component.inner = self._rank_graph(
                component.locations,
                [refined for refined in component.edges if refined not in ranked],
            )
        elif len(component.locations[0]) <= _MAX_SPLITS:
            self._split_component(component)

    def _has_budget(self) -> bool:
        return self.resource_limit is not None and self.solver.budget.is_below(self.resource_limit)

    def _split_component(self, component: Component) -> None:
        """Tell states apart by the condition that breaks up the most of the cycle."""
        tests = [
            x
            for refined in component.edges
            for x in (refined.edge.guard, *refined.edge.updates.values())
        ]
        # A counter whose stride is a variable moves one way or the other, by the sign of that.
        updates = (item for refined in component.edges for item in refined.edge.updates.items())
        strides = (t.sub(x, v) for v, x in updates if x.op == "+" and v in x.args)
        tests += [test for x in strides for test in (t.lt(x, t.ZERO), t.le(x, t.ZERO))]
        atoms = [
            atom
            for atom in t.walk_subterms(*tests)
            if atom.is_bool
            and atom.op in ("var", "<=", "=")
            and atom.vars <= self.system.state_variables
        ]
        options = []
        for atom in atoms[:16]:
            if not self._has_budget():
                return
            sides = (atom, t.not_(atom))
            if any(side in component.locations[0] for side in sides):
                continue
            locations, refined_edges = split_locations(
                self.invariant, component, dict.fromkeys(component.locations, atom)
            )
            left = [
                len(p.edges)
                for p in split_into_components(locations, refined_edges).components
                if p.has_work
            ]
            options.append((max(left, default=0), sum(left), atom, locations, refined_edges))
        for _, _, atom, locations, refined_edges in sorted(options, key=lambda option: option[:2])[
            :2
        ]:
            inner = self._rank_graph(locations, refined_edges)
            if not inner.find_unranked_components():
                component.split_predicate, component.inner = atom, inner
                return

    def _guess_measures(self, component: Component) -> list[Measure]:
        writers: dict[Term, list[RefinedEdge]] = defaultdict(list)
        for refined in component.edges:
            for variable in refined.edge.updates:
                writers[variable].append(refined)
        measures: list[Measure] = []
        ranked: set[RefinedEdge] = set()
        unbounded = []
        uneven = dict.fromkeys(self._generate_candidates(component, writers), False)
        uneven = {term: self._is_uneven(term, writers) for term in uneven}
        for term in sorted(uneven, key=uneven.__getitem__):
            if uneven[term] and measures and not uneven[measures[0].term]:
                break  # a count of the remaining steps may turn up in the smaller cycles
            updating = dict.fromkeys(
                refined for v in sorted(term.vars) for refined in writers.get(v, ())
            )
            changes = {
                refined: t.sub(refined.edge.apply_updates(term), term) for refined in updating
            }
            if all(refined in ranked for refined in updating) or not self._never_increases(changes):
                continue
            decreases = {
                refined: decrease
                for refined, x in changes.items()
                if (decrease := self._find_min_decrease(refined, x))
            }
            lower_bounds = self._find_lower_bounds(
                term, [refined for refined in decreases if refined not in ranked]
            )
            if lower_bounds:
                step = min(decreases[refined] for refined in lower_bounds)
                measures.append(Measure(term, min(lower_bounds.values()), step, list(lower_bounds)))
                ranked.update(lower_bounds)
            elif decreases:
                unbounded.append((term, decreases))
        if measures:
            return measures
        indirect = (
            self._find_indirect_measure(component, term, decreases) for term, decreases in unbounded
        )
        return [measure for measure in [next(filter(None, indirect), None)] if measure]

    def _is_uneven(self, term: Term, writers: dict[Term, list[RefinedEdge]]) -> bool:
        """Whether it is an amount, not a count. Counts give the tighter bounds."""
        if term in self.declared_measures or term.op == "ite":
            return False
        changes = (
            t.sub(a.edge.apply_updates(term), term) for v in term.vars for a in writers.get(v, ())
        )
        return any(change.op != "const" for change in changes)

    def _generate_candidates(
        self, component: Component, writers: dict[Term, list[RefinedEdge]]
    ) -> Iterator[Term]:
        """The author's own, then those that guards suggest, then every variable."""
        system, written = self.system, list(writers)
        yield from self.declared_measures
        tests = [refined.edge.transition.guard for refined in component.edges]
        tests += [
            when
            for refined in component.edges
            for when in refined.edge.transition.rule_conditions.values()
        ]
        lemmas = self.invariant.select_premises(component.locations[0][0], *written)
        forms = [form for form, _ in find_comparisons(system, tests)]
        flags = [variable for variable in written if variable.is_bool]
        flags += [t.eq(v, t.num(code)) for v in written for code in system.enums.get(v, ())]
        flags.insert(0, t.or_(*(flag for flag in flags if flag.key.endswith(".denied"))))
        others = [form for form, _ in find_comparisons(system, lemmas)]
        others += [v for v in written if not v.is_bool and v not in system.enums]
        # A step that resets a variable passes a test of it once, however large the value was.
        reset = {
            v for v in written if any(not refined.edge.updates[v].vars for refined in writers[v])
        }
        for refined in component.edges:
            for test in t.list_conjuncts(refined.edge.transition.guard):
                closes = (
                    not reset.isdisjoint(test.vars) and refined.edge.apply_updates(test) == t.FALSE
                )
                if closes and match_bound(test) and test.vars <= system.state_variables:
                    yield t.ite(test, t.ONE, t.ZERO)
        for form in forms:
            yield from (t.sub(t.ZERO, form), form)
        for flag in flags:
            yield from (t.ite(flag, t.ZERO, t.ONE), t.ite(flag, t.ONE, t.ZERO))
        for form in others:
            yield from (t.sub(t.ZERO, form), form)

    def _never_increases(self, changes: dict[RefinedEdge, Term]) -> bool:
        if any(change.op == "const" and change.value > 0 for change in changes.values()):
            return False
        rises = ((refined, t.lt(t.ZERO, change)) for refined, change in changes.items())
        return all(self._is_excluded(refined, rise) for refined, rise in rises)

    def _is_excluded(self, refined: RefinedEdge, condition: Term) -> bool:
        if condition.op == "const":
            return not condition.value
        return self.solver.is_unsat(
            *get_term_premises(self.invariant, refined, condition), condition
        )

    def _find_min_decrease(self, refined: RefinedEdge, change: Term) -> int:
        """By how much the edge surely lowers a measure."""
        if change.op == "const" or not self._is_excluded(refined, t.le(t.ZERO, change)):
            return -change.value if change.op == "const" else 0
        return -(
            self.solver.find_upper_bound(
                change, *get_term_premises(self.invariant, refined, change)
            )
            or -1
        )

    def _find_lower_bounds(
        self, term: Term, refined_edges: Sequence[RefinedEdge]
    ) -> dict[RefinedEdge, int]:
        """The least value of the term before each edge, where it has one."""
        lower_bounds = {}
        form, sign, _ = match_bound(t.le(t.ZERO, term)) or (None, 0, 0)
        for refined in refined_edges:
            premises = get_edge_premises(self.invariant, refined, term)
            bounds = (match_bound(fact) for fact in t.list_conjuncts(t.and_(*premises)))
            stated = [b[2] for b in bounds if b and b[:2] == (form, sign)]
            if form and stated and t.add(term, t.mul(t.num(sign), form)) == t.ZERO:
                lower_bounds[refined] = -min(stated)
            elif (lower_bound := self.solver.find_lower_bound(term, *premises)) is not None:
                lower_bounds[refined] = lower_bound
        return lower_bounds

    def _find_indirect_measure(
        self, component: Component, term: Term, decreases: dict[RefinedEdge, int]
    ) -> Measure | None:
        """A counter that one step lowers and another step, on the same way round, tests."""
        rest = split_into_components(
            component.locations,
            [refined for refined in component.edges if refined not in decreases],
        )
        order = {
            location: n for n, inner in enumerate(rest.components) for location in inner.locations
        }
        lower_bounds = self._find_lower_bounds(
            term, [a for a in rest.edges if order[a.source] > order[a.target]]
        )
        if not lower_bounds:
            return None
        step = min(decreases.values())
        return Measure(
            term, min(lower_bounds.values()), step, list(lower_bounds), order, len(rest.components)
        )


def split_locations(
    invariant: InductiveInvariant, component: Component, predicates: Mapping[RefinedLocation, Term]
) -> tuple[list[RefinedLocation], list[RefinedEdge]]:
    """Two locations for each one, by the value of its predicate, and the feasible edges."""
    sides = {location: (x, t.not_(x)) for location, x in predicates.items()}
    edges = (
        RefinedEdge(
            (*refined.source, a),
            (*refined.target, b),
            refined.edge,
            t.and_(refined.guard, a, refined.edge.apply_updates(b)),
        )
        for refined in component.edges
        for a in sides[refined.source]
        for b in sides[refined.target]
    )
    return (
        [(*location, side) for location in component.locations for side in sides[location]],
        [e for e in edges if not invariant.solver.is_unsat(*get_edge_premises(invariant, e))],
    )


def merge_ranks(ranks: Ranks, location: RefinedLocation, predicate: Term) -> list[Term]:
    """The rank of `location`, from those of the two locations into which `predicate` split it."""
    yes, no = (ranks[*location, side] for side in (predicate, t.not_(predicate)))
    return [t.ite(predicate, a, b) for a, b in zip_longest(yes, no, fillvalue=t.ZERO)]


def split_into_components(
    locations: list[RefinedLocation], refined_edges: list[RefinedEdge]
) -> ComponentGraph:
    result = find_components(
        locations, build_adjacency((refined.source, refined.target) for refined in refined_edges)
    )
    parts = [Component(group, []) for group in result]
    owner = {location: component for component in parts for location in component.locations}
    for refined in refined_edges:
        if owner[refined.source] is owner[refined.target]:
            owner[refined.source].edges.append(refined)
    return ComponentGraph(parts, refined_edges)
