"""Which specs of a family take part in a recursion. No verdict depends on this."""

from ...language.core import Machine
from .graph import build_adjacency, compute_distances, find_components


def find_recursive_paths(machine: Machine) -> set[str]:
    """The paths of the specs in the family of `machine` from which a recursion can be reached."""
    family = machine.list_family()
    pairs = [(m.path, child.path) for m in family for child in m.spec.children.values()]
    children = build_adjacency(pairs)
    cyclic = [
        component[0]
        for component in find_components([machine.path], children)
        if len(component) > 1 or component[0] in children.get(component[0], ())
    ]
    return set(compute_distances(cyclic, build_adjacency((b, a) for a, b in pairs)))
