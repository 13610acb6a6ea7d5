"""What one spec owes its children: `children_in_budget` and `children_finish` as queries."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from ...language import expr as ex
from ...language import interpreter, replay
from ...language.evaluate import evaluate_expression
from ...language.formatting import format_expression
from ...language.interpreter import Step
from ...language.lower import bind_arguments, clear_denials
from ...language.model import Effect, Event
from ...language.trace import Send, Steps
from ..smt import terms as t
from ..smt.solver import Solver
from ..smt.terms import Term
from .encoding import Encoding
from .invariants import Target
from .quantifiers import encode_unsatisfiable_arguments
from .queries import Query, drop_false_targets
from .transition_system import START, WAIT, Edge, EventTransition
from .translation import Reader, is_encodable


class Spawn(NamedTuple):
    """An emission of a child effect on `edge`, by its event, stop rule, `entry` or `exit`."""

    edge: Edge
    effect: str
    args: frozendict[str, ex.Expr]
    read_variable: Reader  # the state and inputs that `args` read


def list_spawns(encoding: Encoding) -> Iterator[Spawn]:
    for edge in encoding.system.edges if encoding.spec.children else ():
        transition = edge.transition
        before = encoding.system.initial_values if edge.source == START else {}
        status = edge.source or encoding.spec.initial
        for action, reader in (
            (transition.action, encoding.make_reader(status, before, transition.ticket_values)),
            (edge.rule_action, encoding.make_reader(transition.status, transition.updates)),
        ):
            for emit in action.emit if action else ():
                if emit.effect in encoding.spec.children:
                    yield Spawn(edge, emit.effect, emit.args, reader)


def translate_spawn_arguments(encoding: Encoding, spawn: Spawn) -> dict[str, Term]:
    """The int, bool and enumeration arguments, by name."""
    decls = encoding.spec.effects[spawn.effect].args
    return {
        name: encoding.symbols.translate_expression(value, spawn.read_variable)
        for name, value in spawn.args.items()
        if is_encodable(decls[name].type)
    }


def build_spawn_query(
    encoding: Encoding, check_id: str, description: str, effect: str, condition: ex.Expr
) -> Query:
    """A step that emits `effect` such that `condition`, over its `args` and the state, holds."""
    targets, events = [], encoding.spec.events

    def get_condition(event: str | None) -> ex.Expr:
        is_human = event is not None and events[event].by == "human"
        return clear_denials(condition) if is_human else condition

    for spawn in list_spawns(encoding):
        if spawn.effect == effect:
            as_read = get_condition(spawn.edge.transition.event)
            bound = bind_arguments({effect: as_read}, spawn.args)[effect]
            term = encoding.symbols.translate_expression(bound, spawn.read_variable)
            targets.append(Target(spawn.edge.source, term, spawn.edge))

    def is_reached(last: Step) -> bool:
        values, as_read = last.environment or last.state.values, get_condition(last.event)
        return any(
            evaluate_expression(as_read, {**values, **_key_arguments(emitted.args)})
            for emitted in last.state.effects
            if emitted.name == effect
        )

    line = encoding.spec.effects[effect].line
    return Query(check_id, line, description, drop_false_targets(targets), is_reached)


def _key_arguments(args: Mapping[str, Any]) -> dict[str, Any]:
    return {ex.make_key("args", name): value for name, value in args.items()}


class ChildQueryBuilder:
    def __init__(self, encoding: Encoding, solver: Solver) -> None:
        self.encoding, self.solver, self.spec = encoding, solver, encoding.spec

    def build_queries(self) -> Iterator[Query]:
        for name in self.spec.children:
            effect = self.spec.effects[name]
            yield from self._build_budget_queries(effect)
            yield self._build_orphan_query(effect)
            [event] = (event for event in self.spec.events.values() if name in event.settles)
            for status in self.spec.select_statuses("active", "parked"):
                yield self._build_refusal_query(name, event, status)

    def _build_budget_queries(self, effect: Effect) -> Iterator[Query]:
        child = self.spec.children[effect.name]
        for budget in child.delegated:
            is_exact = self.spec.budgets[budget].reconcile == "exact"
            verb, amounts = ("spend", effect.spend) if is_exact else ("reserve", effect.reserve)
            limit, amount = child.limits[budget], amounts.get(budget, ex.ZERO)
            description = (
                f"{effect.name} {verb}s {format_expression(amount)} of {budget}, which is less than"
                f" the limit of the child {child.machine}, {format_expression(limit)}"
            )
            exceeds = ex.make_comparison(">", limit, amount)
            yield build_spawn_query(
                self.encoding, "children_in_budget", description, effect.name, exceeds
            )

    def _build_orphan_query(self, effect: Effect) -> Query:
        terminal = self.spec.select_statuses("terminal")
        is_open = t.le(t.ONE, self.encoding.get_open_count(effect.name))

        def is_reached(last: Step) -> bool:
            state = last.state
            return state.status in terminal and any(o.name == effect.name for o in state.open)

        return Query(
            "children_finish",
            effect.line,
            f"the run has ended, but a child that {effect.name} started is still open",
            tuple(Target(status, is_open) for status in terminal),
            is_reached,
            hint=f"End only when `{effect.name}.open == 0`; `cancel` asks the children to end",
        )

    def _build_refusal_query(self, effect: str, event: Event, status: str) -> Query:
        """A state with an open child, and a result that is refused there.

        The result and the ticket are free variables of the target, so a proof covers them all.
        """
        encoding, symbols = self.encoding, self.encoding.symbols
        transitions = dict.fromkeys(
            edge.transition
            for edge in encoding.system.outgoing[status]
            if edge.transition.ticket == effect and not edge.transition.denied
        )
        refused = t.not_(t.or_(*(transition.guard for transition in transitions)))
        condition = is_open = t.le(t.ONE, encoding.get_open_count(effect))
        if sample := next(iter(transitions), None):
            domains = (symbols.encode_domain(arg, decl) for arg, decl in sample.args.items())
            refused = t.and_(is_open, *domains, sample.ticket_facts, refused)
            # These instances imply `refused`. Explicit-state search can evaluate only them.
            instances = t.not_(encode_unsatisfiable_arguments(symbols, sample.args, refused))
            condition = refused if "(forall " in instances else t.or_(refused, instances)
        find_refusal = partial(self._find_refusal, effect, event, sample, refused)
        return Query(
            "children_finish",
            event.line,
            f"a child that {effect} started can end in {status}, and {event.name} is refused",
            drop_false_targets([Target(status, condition)]),
            lambda last: last.state.status == status and bool(find_refusal(last)),
            hint="Accept every result, in each status in which a child can be open",
            build_suffix=find_refusal,
        )

    def _find_refusal(
        self, effect: str, event: Event, sample: EventTransition | None, refused: Term, last: Step
    ) -> Steps:
        """The delivery of a result that the interpreter refuses after `last`, if one is found."""
        encoding = self.encoding
        tickets = [ticket for ticket in last.state.open if ticket.name == effect]
        args = {n: d.default for n, d in event.args.items() if d.required and n != "ticket"}
        if tickets and sample:
            state = t.to_constants(encoding.encode_state(last.state))
            model = self.solver.find_model(t.substitute(refused, state)) or {}
            for arg, decl in sample.args.items():
                if arg in model and arg != WAIT:
                    args[decl.name] = encoding.symbols.decode_value(model[arg], decl.type)
        for ticket in tickets:
            try:
                interpreter.apply_event(
                    encoding.machine, last.state, event.name, args | {"ticket": ticket.id}
                )
            except interpreter.Refused as refusal:
                if refusal.code != "bad_argument":
                    seq, index = map(int, ticket.id.removeprefix(replay.RUN_ID).split(":")[1:])
                    return (Send(event.name, args, (seq, index), refused=refusal.code),)
        return ()
