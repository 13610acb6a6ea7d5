"""Locations refined by predicates, their edges, and components of ranking functions."""

from dataclasses import dataclass, field

from ..kernel.invariants import InductiveInvariant
from ..kernel.transition_system import Edge
from ..smt import terms as t
from ..smt.terms import Term

# A node, then the conditions by which its states have been told apart.
RefinedLocation = tuple[str, ...]
# For each location, the parts of a lexicographic ranking function.
Ranks = dict[RefinedLocation, list[Term]]


@dataclass(eq=False)
class RefinedEdge:
    """An edge between two places."""

    source: RefinedLocation
    target: RefinedLocation
    edge: Edge
    guard: Term


@dataclass(eq=False)
class Measure:
    """`term` is at least `lower_bound` before each of `edges`, and falls by `min_decrease`."""

    term: Term
    lower_bound: int
    min_decrease: int
    edges: list[RefinedEdge]
    # With offsets, the term itself may fall elsewhere on the way round: what the edges lower is
    # `scale * term` plus the offset of the place.
    offsets: dict[RefinedLocation, int] = field(default_factory=dict)
    scale: int = 1

    def get_rank_at(self, location: RefinedLocation) -> Term:
        offset = self.offsets.get(location, 0) - min(self.offsets.values(), default=0)
        return t.make_weighted_sum(
            ((self.term, self.scale), (t.ONE, offset - self.scale * self.lower_bound))
        )


def get_edge_premises(
    invariant: InductiveInvariant, refined: RefinedEdge, *related_terms: Term
) -> list[Term]:
    return [
        *invariant.select_premises(refined.edge.source, refined.guard, *related_terms),
        refined.guard,
    ]


def get_term_premises(
    invariant: InductiveInvariant, refined: RefinedEdge, term: Term
) -> list[Term]:
    """Fewer than `get_edge_premises`, for a question about `term` and nothing else."""
    edge = refined.edge
    guard = edge.select_condition(term) if refined.guard == edge.condition else refined.guard
    return [*invariant.select_premises(edge.source, guard, term), guard]
