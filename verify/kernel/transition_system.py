"""A machine as a graph: a location for each status, an edge for each way that a step can go."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...language import expr as ex
from ...language.core import Action
from ...language.model import Decl
from ..smt import terms as t
from ..smt.terms import Term
from .translation import SymbolTable, encode_variable

START = ""  # the location before a run exists; no status has this name
_MAX_PARTNERS = 12

# `Send.wait`. In a machine with timers it is one of the `args` of every event.
WAIT = encode_variable(ex.WAIT)
WAIT_DECL = Decl(name=ex.WAIT.key, type=ex.INT, min=0, default=0)

# Each effect that a step emits with a ticket, and the values of that ticket's inputs.
OpenedTickets = tuple[tuple[str, frozendict[Term, Term]], ...]


@dataclass(eq=False, frozen=True)
class EventTransition:
    """What an event does, up to the stop rules. Terms read the state before it, and its inputs."""

    source: str
    guard: Term
    action: Action
    status: str  # after the action, before the stop rules
    updates: frozendict[Term, Term]
    rule_conditions: frozendict[str, Term]  # in order, of each stop rule that could hold next
    renews: bool
    event: str | None = None  # None creates the run
    case_index: int | None = None
    denied: bool = False
    ticket: str | None = None  # the effect that it settles
    args: frozendict[Term, Decl] = frozendict()
    # The `hold`, `ticket` and `settled` variables, as terms over `ticket_inputs` and the params.
    ticket_values: frozendict[ex.Var, Term] = frozendict()
    ticket_inputs: tuple[Term, ...] = ()
    ticket_facts: Term = t.TRUE  # true of any real ticket, whatever else holds
    opened_tickets: OpenedTickets = ()

    @cached_property
    def inputs(self) -> tuple[Term, ...]:
        return (*self.args, *self.ticket_inputs)


@dataclass(eq=False, frozen=True)
class Edge:
    transition: EventTransition
    source: str
    target: str
    first_rule: str | None  # the first stop rule that holds
    rule_action: Action | None  # its action, unless the run is there already
    guard: Term
    updates: frozendict[Term, Term]
    is_work: bool
    opened_tickets: OpenedTickets = ()  # by the transition, then by `rule_action`

    _after: dict[Term, Term] = field(repr=False, default_factory=dict)

    @cached_property
    def condition(self) -> Term:
        return t.and_(self.guard, self.transition.ticket_facts)

    def select_condition(self, *terms: Term) -> Term:
        """`condition`, without the facts of a ticket that neither `guard` nor `terms` read."""
        inputs = self.transition.ticket_inputs
        is_unread = inputs and all(x.vars.isdisjoint(inputs) for x in (self.guard, *terms))
        return self.guard if is_unread else self.condition

    @property
    def rule(self) -> str | None:
        return self.first_rule if self.rule_action else None

    @property
    def rule_condition(self) -> Term:
        """The condition of `first_rule`, over the state before the step."""
        return self.transition.rule_conditions[self.first_rule] if self.first_rule else t.TRUE

    @property
    def key(self) -> tuple[object, ...]:
        """Identifies the edge across systems that differ only in their updates."""
        call = self.transition.event, self.transition.ticket, self.transition.case_index
        return self.source, self.target, call, self.first_rule, self.condition

    def apply_updates(self, term: Term) -> Term:
        if term not in self._after:
            self._after[term] = t.substitute(term, self.updates, self._after)
        return self._after[term]


@dataclass(eq=False, frozen=True)
class TransitionSystem:
    locations: tuple[str, ...]
    params: frozendict[Term, Decl]
    initial_values: frozendict[Term, Term]  # every other state variable, before the START edge
    edges: tuple[Edge, ...]
    symbols: SymbolTable
    enums: frozendict[Term, tuple[int, ...]]
    hints: tuple[Term, ...]  # likely lemmas, to be checked like any guess
    texts: frozenset[Term] = frozenset()  # the variables whose values are codes of texts
    # For each timer, its `elapsed` variable and the seconds until it is due. They guide search.
    timers: tuple[tuple[Term, Term], ...] = ()

    @cached_property
    def variables(self) -> tuple[Term, ...]:
        return (*self.params, *self.initial_values)

    @cached_property
    def state_variables(self) -> frozenset[Term]:
        return frozenset(self.variables)

    @cached_property
    def outgoing(self) -> frozendict[str, tuple[Edge, ...]]:
        grouped: dict[str, list[Edge]] = {location: [] for location in self.locations}
        for edge in self.edges:
            grouped[edge.source].append(edge)
        return frozendict({location: tuple(edges) for location, edges in grouped.items()})

    @cached_property
    def relaxed_edges(self) -> frozendict[Edge, Edge]:
        """For edges with the same transition and target, one whose guard is their common conjuncts.

        Each guard implies the relaxed one, so one query on that serves them all.
        """
        groups, relaxed = defaultdict(list), dict[Edge, Edge]()
        for edge in self.edges:
            groups[edge.transition, edge.source, edge.target].append(edge)
        for first, *others in (group for group in groups.values() if len(group) > 1):
            shared = set.intersection(*(set(t.list_conjuncts(edge.guard)) for edge in others))
            guard = t.and_(*filter(shared.__contains__, t.list_conjuncts(first.guard)))
            relaxed |= dict.fromkeys((first, *others), replace(first, guard=guard))
        return frozendict(relaxed)

    @cached_property
    def high_degree_params(self) -> frozenset[Term]:
        """Params that meet so many variables that they would tie all lemmas into one."""
        partners: dict[Term, set[Term]] = defaultdict(set)
        for part in t.walk_subterms(*{edge.guard: None for edge in self.edges}):
            for param in part.vars & self.params.keys() if part.op in ("<=", "=") else ():
                partners[param] |= part.vars
        return frozenset(param for param, met in partners.items() if len(met) > _MAX_PARTNERS)

    def compute_cone_of_influence(self, terms: Iterable[Term]) -> set[Term]:
        """The variables that can ever influence a guard or one of the terms."""
        feeds = defaultdict(list)
        pending = [*terms]
        for edge in self.edges:
            pending.append(edge.condition)
            for variable, value in edge.updates.items():
                feeds[variable].append(value)
        needed: set[Term] = set()
        while pending:
            for variable in pending.pop().vars - needed:
                needed.add(variable)
                pending += feeds[variable]
        return needed

    def slice_to_cone(self, terms: Iterable[Term]) -> TransitionSystem:
        """A copy with only the variables that can influence a guard or one of `terms`."""
        needed = self.compute_cone_of_influence(terms)
        memos: dict[object, dict[Term, Term]] = {}
        edges = []
        for edge in self.edges:
            updates = frozendict({v: x for v, x in edge.updates.items() if v in needed})
            edges.append(replace(edge, updates=updates, _after=memos.setdefault(updates, {})))
        initial = frozendict({v: x for v, x in self.initial_values.items() if v in needed})
        hints = tuple(hint for hint in self.hints if hint.vars <= needed | self.params.keys())
        return replace(self, initial_values=initial, edges=tuple(edges), hints=hints)
