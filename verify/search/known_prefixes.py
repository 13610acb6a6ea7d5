"""Known runs as macro-transitions, for targets that are too deep for bounded model checking."""

from collections.abc import Iterable, Mapping, Sequence

from ..kernel.invariants import Target
from ..kernel.transition_system import START, Edge
from .acceleration import MacroTransition, compose_path
from .graph import build_adjacency, compute_distances
from .paths import SearchNode

_NEAR_DISTANCE = 4
_MAX_PREFIXES = 30


def build_known_prefixes(
    edges: Sequence[Edge], targets: Iterable[Target], samples: Mapping[str, Sequence[SearchNode]]
) -> list[MacroTransition]:
    """The shortest run among `samples` to each location that is just before a distant target."""
    distances = compute_distances([START], build_adjacency((e.source, e.target) for e in edges))
    predecessors = build_adjacency((edge.target, edge.source) for edge in edges)
    prefixes: dict[str, MacroTransition | None] = {}
    for location in dict.fromkeys(target.location for target in targets):
        if distances.get(location, 0) > _NEAR_DISTANCE and len(prefixes) < _MAX_PREFIXES:
            sampled = [x for x in compute_distances([location], predecessors) if samples.get(x)]
            for near in sampled[:_NEAR_DISTANCE]:
                if near not in prefixes:
                    path = min(samples[near], key=lambda node: node.depth).get_path()
                    prefixes[near] = compose_path([x.path_item for x in path if x.path_item])
    return [macro for macro in prefixes.values() if macro]
