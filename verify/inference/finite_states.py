"""Visits every state of a small machine, which gives an invariant and a ranking, or a lasso."""

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping

from ..kernel.transition_system import START, EventTransition, TransitionSystem
from ..search.compiled_system import CompiledSystem, Values, list_all_values
from ..search.explicit_search import choose_small_params
from ..search.graph import find_components
from ..search.paths import PathReplayer, PathStep, SearchNode
from ..smt import terms as t
from ..smt.terms import Term

_MAX_STATES = 2000
_MAX_CHOICES = 256  # of the params together, and of the arguments of one event
_MAX_TICKETS = 8


class StateGraph:
    """The reachable states, told apart by `variables` and by those that a later guard reads.

    If there are too many, the graph has those nearest to the start and `is_complete` is false.
    """

    def __init__(
        self, replayer: PathReplayer, variables: Collection[Term], resource_limit: int
    ) -> None:
        self.system, budget = replayer.system, replayer.budget
        live = _compute_live_variables(self.system, variables)
        self._indexes = {
            location: {v: i for i, v in enumerate(self.system.variables) if v in read}
            for location, read in live.items()
        }
        compiled = CompiledSystem(self.system, replayer.checker.observed_terms, _MAX_CHOICES)
        all_params = enumerate_params(self.system, live[START])
        self.is_complete = all_params is not None
        self._nodes: dict[object, SearchNode] = {}
        # The steps that stay within an epoch.
        self._steps: dict[SearchNode, list[tuple[PathStep, SearchNode]]] = defaultdict(list)
        queue = deque(map(replayer.create_root, all_params or choose_small_params(self.system)))
        while queue:
            node = queue.popleft()
            is_too_large = len(self._nodes) > _MAX_STATES or len(node.tickets) > _MAX_TICKETS
            if is_too_large or not budget.is_below(resource_limit):
                self.is_complete = False
                break
            successors = compiled.generate_successors(node.location, node.values, node.tickets)
            for edge, inputs, values, tickets in successors:
                budget.spent += 15
                step = PathStep(edge, inputs)
                key = edge.target, self._project_values(edge.target, values), tickets
                if key not in self._nodes:
                    child = SearchNode(node, step, edge.target, values, tickets, node.depth + 1)
                    self._nodes[key] = child
                    queue.append(child)
                if not edge.transition.renews:
                    self._steps[node].append((step, self._nodes[key]))
        self.is_complete &= not compiled.is_truncated and all(
            event.is_exhaustive or not self._reads_arguments(event.transition)
            for location in {node.location for node in self._nodes.values()}
            for event in compiled.get_events(location)
        )

    def _reads_arguments(self, transition: EventTransition) -> bool:
        """Whether an argument of the event of `transition` can reach a live variable."""
        return any(
            not edge.updates[variable].vars.isdisjoint(transition.args)
            for edge in self.system.outgoing[transition.source]
            if edge.transition.event == transition.event
            for variable in edge.updates.keys() & self._indexes[edge.target].keys()
        )

    def _project_values(self, location: str, values: Values) -> Values:
        return tuple([values[index] for index in self._indexes[location].values()])

    def _find_components(self) -> list[list[SearchNode]]:
        adjacency = {node: [child for _, child in steps] for node, steps in self._steps.items()}
        return find_components(self._nodes.values(), adjacency)

    def find_lassos(self) -> Iterator[tuple[SearchNode, list[PathStep]]]:
        """For each component with work, a state near the start and a shortest cycle through it."""
        for group in sorted(self._find_components(), key=lambda g: min(n.depth for n in g)):
            members = set(group)
            work = (
                (node, step, child)
                for node in sorted(group, key=lambda node: node.depth)
                for step, child in self._steps.get(node, ())
                if step.edge.is_work and child in members
            )
            for node, step, child in itertools.islice(work, 1):
                paths, queue = {child: [step]}, deque([child])
                while node not in paths:
                    current = queue.popleft()
                    for next_step, successor in self._steps[current]:
                        if successor in members and successor not in paths:
                            paths[successor] = [*paths[current], next_step]
                            queue.append(successor)
                yield node, paths[node]

    def build_lemmas(self) -> dict[str, frozenset[Term]]:
        """For each location, that the state is one of those visited."""
        tables = self._build_tables(dict.fromkeys(self._nodes.values(), t.TRUE), t.FALSE)
        return {
            at: frozenset({tables.get(at, t.FALSE)}) for at in self.system.locations if at != START
        }

    def build_ranking(self) -> dict[str, Term]:
        """For each location, the most work that can follow a state, if `find_lassos` is empty."""
        remaining: dict[SearchNode, int] = {}
        for group in self._find_components():
            steps = (item for node in group for item in self._steps.get(node, ()))
            exits = (step.edge.is_work + remaining[x] for step, x in steps if x in remaining)
            remaining |= dict.fromkeys(group, max(exits, default=0))
        return self._build_tables({node: t.num(n) for node, n in remaining.items()}, None)

    def _build_tables(
        self, results: Mapping[SearchNode, Term], default: Term | None
    ) -> dict[str, Term]:
        rows: dict[str, dict[Values, Term]] = defaultdict(dict)
        for node, result in results.items():
            rows[node.location][self._project_values(node.location, node.values)] = result
        return {at: build_decision_tree([*self._indexes[at]], x, default) for at, x in rows.items()}


def _compute_live_variables(
    system: TransitionSystem, observed: Collection[Term]
) -> dict[str, set[Term]]:
    """For each location, `observed` and the variables that can influence those or a later guard."""
    live = {location: set(observed) for location in system.locations}
    incoming = defaultdict(list)
    for edge in system.edges:
        incoming[edge.target].append(edge)
    pending = dict.fromkeys(system.locations)
    while pending:
        for edge in incoming[pending.popitem()[0]]:
            ranges = t.list_conjuncts(edge.transition.guard) if edge.source == START else ()
            terms = [x for x in t.list_conjuncts(edge.condition) if x not in ranges]
            terms += (edge.updates.get(variable, variable) for variable in live[edge.target])
            read = set[Term]().union(*(term.vars for term in terms)) & system.state_variables
            if not read <= live[edge.source]:
                live[edge.source] |= read
                pending[edge.source] = None
    return live


def enumerate_params(
    system: TransitionSystem, variables: Collection[Term]
) -> list[dict[Term, int]] | None:
    """Each assignment of the params among `variables`, or None if there are too many."""
    domains = {
        param: list_all_values(system, decl, _MAX_CHOICES)
        for param, decl in system.params.items()
        if param in variables
    }
    if not 0 < math.prod(map(len, domains.values())) <= _MAX_CHOICES:
        return None
    others = choose_small_params(system)[0]
    return [
        others | dict(zip(domains, x, strict=True)) for x in itertools.product(*domains.values())
    ]


def build_decision_tree(
    variables: list[Term],
    rows: Mapping[Values, Term],
    default: Term | None,
    path: frozenset[Term] = frozenset(),
) -> Term:
    """A term with the value of each row, and `default` (any value, if None) for other states.

    `path` has the tests that lead to this subtree.
    """
    first_key, first_result = next(iter(rows.items()))
    if default is None and len(set(rows.values())) == 1:
        return first_result
    columns = [sorted(set(column)) for column in zip(*rows, strict=True)]
    if len(rows) == 1:
        assert default is not None
        constants = t.to_constants(dict(zip(variables, first_key, strict=True)))
        tests = (
            t.eq(v, x)
            for v, x in constants.items()
            if v.is_bool or not {t.le(v, x), t.le(x, v)} <= path
        )
        return t.ite(t.and_(*tests), first_result, default)
    index = next(index for index, column in enumerate(columns) if len(column) > 1)
    variable, pivot = variables[index], columns[index][(len(columns[index]) - 1) // 2]
    test = t.not_(variable) if variable.is_bool else t.le(variable, t.num(pivot))
    low, high = (
        build_decision_tree(
            variables,
            {k: x for k, x in rows.items() if (k[index] > pivot) == is_high},
            default,
            path | {side},
        )
        for is_high, side in ((False, test), (True, t.not_(test)))
    )
    return t.ite(test, low, high)
