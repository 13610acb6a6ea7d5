"""The most work that a new run with default params can do before its epoch ends."""

from collections import defaultdict
from functools import cache

from ..kernel.transition_system import START, Edge
from ..search.explicit_search import get_default_params
from ..search.graph import find_components
from ..search.paths import PathReplayer
from .bounds import SizeBounds
from .edge_counts import EdgeCountProgram
from .ranking import ComponentGraph

_MAX_EXACT_CELLS = 600_000


def estimate_first_epoch(
    size_bounds: SizeBounds, graph: ComponentGraph, replayer: PathReplayer
) -> int | None:
    exact = _find_longest_run(replayer)
    return EdgeCountProgram(size_bounds).compute_max_work(graph) if exact is None else exact


def _find_longest_run(replayer: PathReplayer) -> int | None:
    """The exact answer, if the first epoch has few enough states to visit them all."""
    system, compiled = replayer.system, replayer.compiled
    default_params = get_default_params(system)
    tested = system.compute_cone_of_influence(())
    if default_params.keys() != system.params.keys():
        return None
    root = replayer.create_root(default_params)
    indexes = [index for index, variable in enumerate(system.variables) if variable in tested]

    def affects_work(edge: Edge) -> bool:
        changes = edge.target != edge.source or not tested.isdisjoint(edge.updates)
        return edge.is_work or edge.source == START or (changes and not edge.transition.renews)

    @cache
    def is_exhaustive(location: str) -> bool:
        """An argument that is not tried must not hide a step that bears on the epoch's work."""
        sampled = {
            event.transition.event
            for event in compiled.get_events(location)
            if not event.is_exhaustive
        }
        return not any(
            edge.transition.event in sampled and affects_work(edge)
            for edge in system.outgoing[location]
        )

    numbers: dict[object, int] = {}
    pending = [(0, root.location, root.values, root.tickets)]
    steps: dict[int, list[tuple[int, bool]]] = defaultdict(list)
    remaining = _MAX_EXACT_CELLS // (len(system.variables) + 10)
    while pending:
        number, location, values, tickets = pending.pop()
        if len(tickets) > 8 or not is_exhaustive(location):
            return None
        for edge, _, after, still_open in compiled.generate_successors(location, values, tickets):
            if (remaining := remaining - 1) < 0:
                return None
            if location != START and edge.transition.renews:
                steps[number].append((-1, edge.is_work))
                continue
            key = (edge.target, *[after[index] for index in indexes], still_open)
            if key not in numbers:
                numbers[key] = len(numbers) + 1
                pending.append((numbers[key], edge.target, after, still_open))
            steps[number].append((numbers[key], edge.is_work))
    longest = {-1: 0}
    for group in find_components(
        [0], {n: [target for target, _ in successors] for n, successors in steps.items()}
    ):
        successors = [
            successor
            for number in group
            for successor in steps.get(number, ())
            if successor[0] in longest
        ]
        longest |= dict.fromkeys(group, max((w + longest[n] for n, w in successors), default=0))
    return None if compiled.is_truncated else longest[0]
