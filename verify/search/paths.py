"""Search nodes, and their conversion to executions of the interpreter."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...language import interpreter, replay
from ...language.interpreter import Step
from ...language.model import Decl
from ...language.trace import MAX_STEPS, Repeat, Send, Steps, count_steps, unroll_steps
from ..kernel.evidence import EvidenceChecker
from ..kernel.executions import Execution
from ..kernel.transition_system import START, WAIT, Edge
from ..smt.terms import Term
from .compiled_system import CompiledSystem, Inputs, Tickets, Values

_UNITS_PER_STEP = 10


class PathStep(NamedTuple):
    edge: Edge
    inputs: Inputs


class PathLoop(NamedTuple):
    iterations: int
    items: tuple[PathStep | PathLoop, ...]


PathItem = PathStep | PathLoop


@dataclass(eq=False, slots=True)
class SearchNode:
    """A state and the way to it. Runs share their beginnings, and so do their replays."""

    parent: SearchNode | None
    path_item: PathItem | None
    location: str
    values: Values
    tickets: Tickets = ()
    depth: int = 0
    execution: Execution | None = None  # set by `PathReplayer.replay_node`

    @property
    def last(self) -> Step | None:
        return self.execution.last if self.execution else None

    def get_path(self) -> list[SearchNode]:
        """From the new run to this one."""
        nodes, node = [], self
        while node.parent is not None:
            nodes.append(node)
            node = node.parent
        return nodes[::-1]


class PathReplayer:
    """Puts what a search has found to the interpreter."""

    def __init__(self, checker: EvidenceChecker, observed_terms: Iterable[Term] = ()) -> None:
        self.checker, self.encoding, self.system = checker, checker.encoding, checker.system
        self.machine, self.budget = checker.encoding.machine, checker.solver.budget
        self.compiled = CompiledSystem(self.system, observed_terms)

    def create_root(self, params: Mapping[Term, int]) -> SearchNode:
        values = [params[param] for param in self.system.params]
        values += [value.value for value in self.system.initial_values.values()]
        return SearchNode(None, None, START, tuple(values), depth=-1)

    def replay_node(self, node: SearchNode) -> Step | None:
        """None if the interpreter does not accept the run."""
        pending = []
        while node.last is None and node.parent is not None:
            pending.append(node)
            node = node.parent
        try:
            for child in reversed(pending):
                assert child.path_item is not None
                child.execution = self._replay_item(node, child.path_item)
                node = child
        except replay.TraceMismatch, interpreter.Refused, OverflowError:
            return None
        return node.last

    def extend_node(self, node: SearchNode, item: PathItem) -> SearchNode | None:
        child = SearchNode(node, item, node.location, node.values)
        if (last := self.replay_node(child)) is None:
            return None
        values = self.encoding.encode_state(last.state)
        child.location, child.depth = last.state.status, last.state.seq
        child.values = tuple(values[variable] for variable in self.system.variables)
        tickets = ((o.name, tuple(self.encoding.encode_ticket(o).items())) for o in last.state.open)
        child.tickets = tuple(ticket for ticket in tickets if ticket[1])
        return child

    def convert_to_steps(self, items: Sequence[PathItem]) -> Steps:
        """Items as steps that name no ticket."""
        steps: list[Send | Repeat] = []
        for item in items:
            if isinstance(item, PathLoop):
                steps.append(Repeat(item.iterations, self.convert_to_steps(item.items)))
            else:
                transition = item.edge.transition
                decls = self.machine.spec.events[transition.event or ""].args
                args = self._decode_arguments(decls, transition.args, item.inputs)
                if transition.ticket:
                    del args["ticket"]
                steps.append(Send(transition.event or "", args, wait=item.inputs.get(WAIT, 0)))
        return tuple(steps)

    def _decode_params(self, node: SearchNode) -> dict[str, Any]:
        values = dict(zip(self.system.params, node.values, strict=False))
        return self._decode_arguments(self.machine.spec.params, self.system.params, values)

    def _decode_arguments(
        self, decls: frozendict[str, Decl], tested: Mapping[Term, Decl], values: Inputs
    ) -> dict[str, Any]:
        """What a caller would have to pass: the required values and the unusual ones."""
        decode = self.system.symbols.decode_value
        chosen = {decl.name: decode(values[v], decl.type) for v, decl in tested.items()}
        return {
            name: chosen.get(name, decl.default)
            for name, decl in decls.items()
            if decl.required or chosen.get(name, decl.default) != decl.default
        }

    def _replay_item(self, node: SearchNode, item: PathItem) -> Execution:
        if node.execution is None:
            return Execution(self.checker.executor, self._decode_params(node))
        [step] = self.convert_to_steps([item])
        if isinstance(item, PathStep) and isinstance(step, Send) and item.edge.transition.ticket:
            step = replace(step, ticket=self._select_ticket(node.execution.last, item))
        count = count_steps((step,))
        if node.execution.last.state.seq + count > MAX_STEPS:
            raise replay.TraceMismatch(next(unroll_steps((step,))), "the run is too long to replay")
        # Replaying a long run that has been found is worth more than its time.
        self.budget.spent += (_UNITS_PER_STEP + len(node.execution.last.state.open) // 20) * min(
            count, 100_000
        )
        return Execution(node.execution, step)

    def _select_ticket(self, last: Step, path_step: PathStep) -> tuple[int, int] | None:
        transition = path_step.edge.transition
        settles = self.machine.spec.events[transition.event or ""].settles
        candidates = [ticket for ticket in last.state.open if ticket.name in settles]
        expected = {name: path_step.inputs[name] for name in transition.ticket_inputs}
        for ticket in candidates:
            if ticket.name == transition.ticket and self.encoding.encode_ticket(ticket) == expected:
                _, seq, index = ticket.id.split(":")
                return None if ticket is candidates[0] else (int(seq), int(index))
        return None
