"""Replays edited runs on the compiled system."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache

from ..kernel.queries import Query
from ..kernel.transition_system import Edge
from ..smt.terms import Term
from .compiled_system import CompiledEvent, CompiledSystem, Values, choose_test_values
from .paths import PathReplayer, PathStep, SearchNode

_UNITS_PER_STEP = 30


def list_steps(end: SearchNode, start: SearchNode | None = None) -> list[PathStep]:
    """The single steps from `start`, or from the root, to `end`."""
    steps = []
    while end is not start and end.parent and isinstance(end.path_item, PathStep):
        steps.append(end.path_item)
        end = end.parent
    return steps[::-1]


class TargetIndex:
    """Finds the queries whose targets the last step of a run meets."""

    def __init__(self, compiled: CompiledSystem, queries: Iterable[Query]) -> None:
        self._compile_term = compiled.compile_term
        self._targets: dict[str | Edge, list[tuple[Query, Term]]] = defaultdict(list)
        for query in queries:
            for location, condition, edge in query.targets:
                self._targets[edge or location].append((query, condition))

    def find_reached(self, node: SearchNode, among: Container[Query]) -> Iterator[Query]:
        assert node.parent and isinstance(node.path_item, PathStep)
        edge, inputs = node.path_item
        for site, values in ((edge, node.parent.values), (edge.target, node.values)):
            for query, condition in self._targets.get(site, ()):
                if query in among and self._compile_term(condition)(values, inputs):
                    yield query


class ConcreteRunner:
    def __init__(self, replayer: PathReplayer) -> None:
        self._replayer, self._compiled, self._system = replayer, replayer.compiled, replayer.system
        self._get_events = cache(self._index_events)

    def _index_events(self, location: str) -> dict[object, CompiledEvent]:
        events = self._compiled.get_events(location)
        return {(event.transition.event, event.transition.ticket): event for event in events}

    def create_root(self, values: Values) -> SearchNode:
        """The root with the params in `values`."""
        return self._replayer.create_root(dict(zip(self._system.params, values, strict=False)))

    def list_param_values(self, param: Term, extra: Iterable[int] = ()) -> list[int]:
        """The test values of `param`, then those of `extra` that it admits."""
        decl = self._system.params[param]
        extra = sorted(x for x in extra if decl.type.kind == "int" and not decl.validate_value(x))
        return list(dict.fromkeys((*choose_test_values(self._system, decl)[0], *extra)))

    def apply_steps(self, node: SearchNode, steps: Sequence[PathStep]) -> SearchNode | None:
        """The run after the events and inputs of `steps`. None if one is refused."""
        nodes = [node, *self.generate_nodes(node, steps)]
        return nodes[-1] if len(nodes) > len(steps) else None

    def generate_nodes(self, node: SearchNode, steps: Sequence[PathStep]) -> Iterator[SearchNode]:
        """The run after each of `steps`, up to the first that is refused."""
        for step in steps:
            self._replayer.budget.spent += _UNITS_PER_STEP + len(node.tickets) // 20
            transition, inputs, tickets = step.edge.transition, step.inputs, list(node.tickets)
            event = self._get_events(node.location).get((transition.event, transition.ticket))
            if transition.ticket_inputs:  # the same ticket, or else the oldest of its effect
                own = [ticket for ticket in tickets if ticket[0] == transition.ticket]
                if not own:
                    return
                ticket = next((x for x in own if dict(x[1]).items() <= inputs.items()), own[0])
                inputs = {**inputs, **dict(ticket[1])}
                tickets.remove(ticket)
            if not (event and (result := event.apply(node.values, inputs))):
                return
            edge, values = result
            compile_term = self._compiled.compile_term
            tickets += (
                (effect, tuple((v, compile_term(x)(node.values, inputs)) for v, x in terms.items()))
                for effect, terms in edge.opened_tickets
                if terms
            )
            step = PathStep(edge, inputs)
            node = SearchNode(node, step, edge.target, values, tuple(tickets), node.depth + 1)
            yield node
