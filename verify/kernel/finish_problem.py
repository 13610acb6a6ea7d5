"""What `can_finish` asks of a machine, as obligations on its transition system.

The property is existential, while the system over-approximates the machine. A refutation may use
every edge as it is. A proof may choose only what a sender chooses: the event, its arguments and
the wait before it. Each other input, such as a value of the settled ticket, stays a free variable,
so the proof covers whichever value it really has.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from ...language import expr as ex
from ...language.core import Action
from ...language.interpreter import State
from ...language.model import Spec
from ..smt import terms as t
from ..smt.terms import Term
from .encoding import Encoding
from .invariants import Ranking, Target
from .transition_system import START, Edge, EventTransition, TransitionSystem
from .write_once import WriteOnce


class Move(NamedTuple):
    """An edge with a term for each chosen input, over the state and the settled ticket."""

    edge: Edge
    choices: frozendict[Term, Term]


Path = tuple[Move, ...]


class EdgeInputs(NamedTuple):
    chosen: frozenset[Term]  # by the sender
    ticket: frozenset[Term]  # values of the settled ticket, which the sender knows
    opaque: frozenset[Term]  # any other value that the encoding leaves open


def is_service(spec: Spec) -> bool:
    """Whether only a human event can take an active run to a parked or terminal status."""
    active = set(spec.select_statuses("active"))
    targets = {rule.to for rule in spec.stop} | {to for _, to in _list_nonhuman_moves(spec)}
    return targets <= active


def _list_nonhuman_moves(spec: Spec) -> list[tuple[str, str]]:
    """The source and target of each non-human case from an active status to another status."""
    return [
        (source, case.to)
        for event in spec.events.values()
        for case in event.cases
        if event.by != "human" and case.to is not None
        for source in case.sources
        if source != case.to and spec.statuses[source].kind == "active"
    ]


class FinishProblem(WriteOnce):
    """From each reachable state in `statuses`, a path of `guards` must take a finishing edge."""

    def __init__(self, encoding: Encoding, system: TransitionSystem) -> None:
        self.encoding, self.system, spec = encoding, system, encoding.spec
        self.is_service = is_service(spec)
        sources = {source for source, _ in _list_nonhuman_moves(spec)}
        self.statuses = frozendict(
            (name, status)
            for name, status in spec.statuses.items()
            if status.kind == "active" and status.endless is None
            if name in sources or not self.is_service
        )
        self._inputs: dict[Edge, EdgeInputs] = {}
        self._suffixes: dict[object, str] = {}

    @cached_property
    def guards(self) -> frozendict[Edge, Term]:
        """The edges that a sequence may use, each with its guard and the timers' tie-break."""
        encoding, guards = self.encoding, {}
        for edge in (e for status in self.statuses for e in self.system.outgoing[status]):
            event = encoding.spec.events[edge.transition.event or ""]
            if event.by == "timer":
                timers = (x for x in encoding.machine.timers.values() if x.event == event.name)
                is_next = ex.make_disjunction(*(timer.fires_next for timer in timers))
                guards[edge] = t.and_(edge.guard, encoding.translate_at(edge.source, is_next))
            elif event.by != "human" or edge.target == edge.source:
                guards[edge] = edge.guard
        return frozendict(guards)

    def is_finishing(self, edge: Edge) -> bool:
        return edge.target != edge.source if self.is_service else edge.target not in self.statuses

    def classify_inputs(self, edge: Edge) -> EdgeInputs:
        if edge not in self._inputs:
            transition = edge.transition
            terms = (self.guards[edge], transition.ticket_facts, *edge.updates.values())
            inputs = frozenset[Term]().union(*(x.vars for x in terms)) - self.system.state_variables
            chosen = inputs.intersection(transition.args)
            ticket = inputs.intersection(transition.ticket_inputs)
            self._inputs[edge] = EdgeInputs(chosen, ticket, inputs - chosen - ticket)
        return self._inputs[edge]

    def rename_free_inputs(self, prefix: Path, move: Move) -> dict[Term, Term]:
        """The variables for the inputs of `move` that are not chosen.

        Paths with a common prefix are in the same state after it, so they settle the same ticket
        of an effect there, say the oldest. They share no other variable.
        """
        inputs = self.classify_inputs(move.edge)
        scopes = ((inputs.ticket, move.edge.transition.ticket), (inputs.opaque, move))
        return {
            variable: t.add_suffix(
                variable, self._suffixes.setdefault((prefix, scope), f"!{len(self._suffixes)}")
            )
            for variables, scope in scopes
            for variable in sorted(variables)
        }

    def is_valid_path(self, status: str, path: Path) -> bool:
        for edge, choices in path:
            if edge not in self.guards or edge.source != status:
                return False
            inputs, status = self.classify_inputs(edge), edge.target
            if choices.keys() != inputs.chosen or not all(
                value.is_bool == variable.is_bool
                and value.vars - inputs.ticket <= self.system.state_variables
                for variable, value in choices.items()
            ):
                return False
        return bool(path)

    def encode_progress(self, path: Path, ranking: Ranking) -> Term:
        """That each move of a valid `path` is accepted, and it finishes or lowers the rank."""
        values: dict[Term, Term] = {}
        scopes = []
        for index, move in enumerate(path):
            scope = values | self.rename_free_inputs(path[:index], move)
            scope |= {v: t.substitute(x, scope) for v, x in move.choices.items()}
            values = values | {v: t.substitute(x, scope) for v, x in move.edge.updates.items()}
            scopes.append(scope)
        result, last = t.TRUE, path[-1].edge
        if not self.is_finishing(last):
            after = [t.substitute(part, values) for part in ranking[last.target]]
            result = _encode_decrease(ranking[path[0].edge.source], after)
        for (edge, _), scope in zip(path[::-1], scopes[::-1], strict=True):
            result = t.and_(t.substitute(self.guards[edge], scope), result)
            if effect := edge.transition.ticket:
                is_open = t.substitute(t.le(t.ONE, self.encoding.get_open_count(effect)), scope)
                is_real = t.substitute(edge.transition.ticket_facts, scope)
                result = t.and_(is_open, t.or_(t.not_(is_real), result))
        return result

    def build_failure_target(self, status: str, paths: Sequence[Path], ranking: Ranking) -> Target:
        """The states of `status` in which none of `paths` makes progress."""
        return Target(status, t.not_(t.or_(*(self.encode_progress(p, ranking) for p in paths))))

    def build_continuations(self, state: State) -> tuple[TransitionSystem, list[Target]]:
        """The system whose runs start in `state` and stop before they finish, and its exits."""
        system, values = self.system, t.to_constants(self.encoding.encode_state(state))
        initial = frozendict({variable: values[variable] for variable in system.initial_values})
        guard, status = t.and_(*(t.eq(p, values[p]) for p in system.params)), state.status
        start = EventTransition(START, guard, Action(status), status, initial, frozendict(), True)
        edges, exits = [Edge(start, START, status, None, None, guard, initial, False)], []
        for edge, guard in self.guards.items():
            if self.is_finishing(edge):
                exits.append(Target(edge.source, t.and_(guard, edge.transition.ticket_facts)))
            else:
                edges.append(replace(edge, guard=guard))
        return replace(system, initial_values=initial, edges=tuple(edges)), exits


def _encode_decrease(before: Sequence[Term], after: Sequence[Term]) -> Term:
    """That some part falls from 0 or more while no earlier part rises, which is well-founded."""
    result = t.FALSE
    for old, new in reversed([*zip_longest(before, after, fillvalue=t.ZERO)]):
        result = t.or_(t.and_(t.lt(new, old), t.le(t.ZERO, old)), t.and_(t.le(new, old), result))
    return result
