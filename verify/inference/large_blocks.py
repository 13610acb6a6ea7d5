"""Large-block encoding: composes the deterministic paths of a component into single edges."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..kernel.invariants import InductiveInvariant
from ..search.graph import find_components
from ..smt import terms as t
from .ranking import Component
from .refined_graph import Ranks, RefinedEdge, RefinedLocation, get_edge_premises

_MAX_EDGES = 60


class LargeBlocks:
    """`locations` and `edges` are a smaller graph with the same endless runs as `component`."""

    def __init__(self, invariant: InductiveInvariant, component: Component) -> None:
        self._invariant = invariant
        self._outgoing: dict[RefinedLocation, list[RefinedEdge]] = defaultdict(list)
        for refined in component.edges:
            self._outgoing[refined.source].append(refined)
        # The targets of each eliminated location. They form no cycle.
        self._eliminated: dict[RefinedLocation, list[RefinedLocation]] = {}
        if all(refined.edge.is_work for refined in component.edges):
            for location in filter(self._is_deterministic, reversed(component.locations)):
                self._eliminate_location(location)
        kept = (e for e in component.edges if e.source not in self._eliminated)
        paths = (path for refined in kept for path in self._extend_path(refined))
        self.edges = list(itertools.islice(paths, _MAX_EDGES + 1))
        if len(self.edges) > _MAX_EDGES:
            self.edges, self._eliminated = component.edges, {}
        self.locations = [at for at in component.locations if at not in self._eliminated]

    def _is_deterministic(self, location: RefinedLocation) -> bool:
        edges, invariant = self._outgoing[location], self._invariant
        terms = (x for e in edges for x in (e.guard, *e.edge.updates.values()))
        return all(x.vars <= invariant.system.state_variables for x in terms) and all(
            invariant.solver.is_unsat(a.guard, b.guard) for a, b in itertools.combinations(edges, 2)
        )

    def _eliminate_location(self, location: RefinedLocation) -> None:
        targets = [refined.target for refined in self._outgoing[location]]
        adjacency = self._eliminated | {location: targets}
        if location not in targets and len(find_components([location], adjacency)[-1]) == 1:
            self._eliminated = adjacency

    def _extend_path(self, path: RefinedEdge) -> Iterator[RefinedEdge]:
        if path.target not in self._eliminated:
            yield path
            return
        for step in self._outgoing[path.target]:
            guard = t.and_(path.guard, path.edge.apply_updates(step.guard))
            later = {v: path.edge.apply_updates(x) for v, x in step.edge.updates.items()}
            updates = frozendict(
                {v: x for v, x in {**path.edge.updates, **later}.items() if v != x}
            )
            edge = replace(
                path.edge, target=step.edge.target, guard=guard, updates=updates, _after={}
            )
            longer = RefinedEdge(path.source, step.target, edge, guard)
            if not self._invariant.solver.is_unsat(*get_edge_premises(self._invariant, longer)):
                yield from self._extend_path(longer)

    def expand_ranks(self, ranks: Ranks) -> Ranks:
        """An eliminated location has the rank of the state that its path leads to, or 0s if it
        leaves the component. A last part counts down along the path."""
        if not self._eliminated:
            return ranks
        size = 1 + max(map(len, ranks.values()))
        parts = {at: [t.ONE, *rank, *[t.ZERO] * size][:size] for at, rank in ranks.items()}
        result = {at: [*rank, t.ZERO] for at, rank in parts.items()}
        for number, [location] in enumerate(find_components(self._eliminated, self._eliminated)):
            if location in self._eliminated:
                rank = [t.ZERO] * size
                for step in self._outgoing[location]:
                    after = map(step.edge.apply_updates, parts[step.target])
                    rank = [t.ite(step.guard, a, b) for a, b in zip(after, rank, strict=True)]
                parts[location], result[location] = rank, [*rank, t.num(number + 1)]
        return result
