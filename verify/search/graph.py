"""Plain graph algorithms."""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping


def find_components[N: Hashable](
    locations: Iterable[N], adjacency: Mapping[N, Iterable[N]]
) -> list[list[N]]:
    """Strongly connected components, each after all that it leads to (Tarjan)."""
    result: list[list[N]] = []
    low: dict[N, int] = {}
    done: set[N] = set()
    stack: list[N] = []
    for root in locations:
        if root in low:
            continue
        low[root] = 0
        stack.append(root)
        path = [(root, 0, iter(adjacency.get(root, ())))]
        while path:
            location, stack_index, successors = path[-1]
            for other in successors:
                if other not in low:
                    low[other] = len(stack)
                    path.append((other, len(stack), iter(adjacency.get(other, ()))))
                    stack.append(other)
                    break
                if other not in done:
                    low[location] = min(low[location], low[other])
            else:
                path.pop()
                if low[location] == stack_index:
                    result.append(stack[stack_index:])
                    done.update(stack[stack_index:])
                    del stack[stack_index:]
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[location])
    return result


def build_adjacency[N: Hashable](pairs: Iterable[tuple[N, N]]) -> dict[N, list[N]]:
    adjacency: dict[N, list[N]] = {}
    for source, target in dict.fromkeys(pairs):
        adjacency.setdefault(source, []).append(target)
    return adjacency


def compute_distances[N: Hashable](
    starts: Iterable[N], adjacency: Mapping[N, Iterable[N]]
) -> dict[N, int]:
    result = dict.fromkeys(starts, 0)
    queue = deque(result)
    while queue:
        location = queue.popleft()
        for other in adjacency.get(location, ()):
            if other not in result:
                result[other] = result[location] + 1
                queue.append(other)
    return result
