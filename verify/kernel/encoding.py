"""Encodes a lowered machine as a `TransitionSystem`."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Self

from ...language import expr as ex
from ...language.core import Action, Machine, Rule
from ...language.interpreter import Emitted, State, counts_as_work
from ...language.model import Decl, Event
from ...language.paths import Logic, enumerate_event_paths, enumerate_rule_paths
from ..smt import terms as t
from ..smt.terms import Term
from .tickets import TicketAbstraction
from .transition_system import (
    START,
    WAIT,
    WAIT_DECL,
    Edge,
    EventTransition,
    OpenedTickets,
    TransitionSystem,
)
from .translation import Reader, SymbolTable, encode_variable
from .usage import VariableUsage
from .write_once import WriteOnce

Updates = dict[Term, Term]


TERM_LOGIC = Logic[Term](t.FALSE, t.and_, t.not_)


class Encoding(WriteOnce):
    """Every run of `machine` is a path of `system`."""

    def __init__(self, machine: Machine, symbols: SymbolTable | None = None) -> None:
        self.machine, self.spec = machine, machine.spec
        self.symbols = symbols or SymbolTable()
        self.variable = cache(_typed_variable)
        self._rules_at = cache(self._select_rules)
        self._condition = cache(self._rule_condition)
        spec = self.spec
        self._watch = [
            (rule, set(rule.sources), spec.status in ex.collect_variables(rule.when))
            for rule in machine.rules
        ]
        self._rule_free_statuses = set(spec.select_statuses("active")) - {
            rule.action.to for rule in machine.rules
        }
        self.usage = usage = VariableUsage(machine)
        self.symbols.literals.update(dict.fromkeys(usage.literals))
        self.params = self._encode_declarations("param", spec.params)
        self.tickets = frozendict(
            {
                effect: TicketAbstraction(
                    machine,
                    effect,
                    self.symbols,
                    usage.list_emits(effect),
                    usage.list_read_arguments(effect),
                    usage.ticket_comparisons[effect],
                )
                for effect in spec.ticketed
            }
        )
        self.system = self._build_system()

    def replace_system(self, system: TransitionSystem, machine: Machine | None = None) -> Self:
        """A copy with another system. The caller vouches that it covers the machine's runs."""
        result, machine = copy(self), machine or self.machine
        vars(result).update(system=system, machine=machine, spec=machine.spec)
        return result

    def make_reader(
        self,
        status: str,
        updates: Mapping[Term, Term],
        ticket_values: Mapping[ex.Var, Term] | None = None,
    ) -> Reader:
        """Reads a state that differs by `updates` from the one that the variables name.

        `ticket_values` are those of the transition, if the expression belongs to an event.
        """

        def read_variable(var: ex.Var) -> Term:
            if var.kind == "status":
                return self.symbols.encode_term(status)
            if ticket_values is not None and var.kind in ("hold", "ticket", "settled"):
                return (
                    ticket_values[var] if var.kind == "ticket" else ticket_values.get(var, t.ZERO)
                )
            term = self.variable(var.kind, var.name, var.type == ex.BOOL)
            return updates.get(term, term)

        return read_variable

    def translate_at(self, status: str, expr: ex.Expr) -> Term:
        return self.symbols.translate_expression(expr, self.make_reader(status, {}))

    def encode_state(self, state: State) -> dict[Term, int]:
        """The variables' values in a state of the interpreter."""
        keyed = (v for v in self.system.variables if v.key in state.values)
        values = {v: self.symbols.encode_state_value(state.values[v.key]) for v in keyed}
        for effect, abstraction in self.tickets.items():
            if abstraction.aggregates:
                tickets = [ticket for ticket in state.open if ticket.name == effect]
                values |= abstraction.encode_aggregates(tickets, values)
        return values

    def encode_ticket(self, ticket: Emitted) -> dict[Term, int]:
        """The `ticket_inputs` of a transition that settles `ticket`."""
        return self.tickets[ticket.name].encode_ticket(ticket)

    def get_open_count(self, effect: str) -> Term:
        return self.variable("open", effect, False)

    def _encode_declarations(
        self, kind: ex.VarKind, decls: Mapping[str, Decl]
    ) -> frozendict[Term, Decl]:
        variables = ((ex.Var(kind, name, decl.type), decl) for name, decl in decls.items())
        return frozendict({encode_variable(v): d for v, d in variables if self.usage.is_encoded(v)})

    def _suggest_lemmas(self) -> Iterator[Term]:
        spec = self.spec
        for rule in self.machine.rules:
            yield from t.list_conjuncts(t.not_(self.translate_at(START, rule.when)))
        reset = {name for e in spec.events.values() for case in e.cases for name in case.reset}
        for name, budget in spec.budgets.items():
            held = self.variable("held", name, False)
            holds = (each.holds[name] for each in self.tickets.values() if name in each.holds)
            yield t.eq(held, t.add(*(hold.sum for hold in holds)))
            if name in reset:
                yield t.le(held, self.translate_at(START, budget.limit))
                yield t.le(
                    self.variable("overrun", name, False), self.variable("used", name, False)
                )
        for abstraction in self.tickets.values():
            yield from abstraction.suggest_lemmas()

    def _build_system(self) -> TransitionSystem:
        spec, symbols = self.spec, self.symbols
        machine = self.machine
        encodable = {v: x for v, x in machine.initial_values.items() if self.usage.is_encoded(v)}
        del encodable[spec.status]
        first = {
            encode_variable(var): symbols.encode_term(value) for var, value in encodable.items()
        }
        types = {encode_variable(var): var.type for var in encodable}
        types |= {term: decl.type for term, decl in self.params.items()}
        enums = {
            v: tuple(map(symbols.encode_value, type.values))
            for v, type in types.items()
            if type.values
        }
        ranges = [symbols.encode_domain(term, decl) for term, decl in self.params.items()]
        hints = [part for domain in ranges for part in t.list_conjuncts(domain)]
        hints += self._suggest_lemmas()
        for abstraction in self.tickets.values():
            first |= t.to_constants(abstraction.encode_aggregates((), {}))

        initial, action = frozendict(first), replace(machine.initial_action, to=spec.initial)
        opened = self._apply_action(action, self.make_reader(spec.initial, initial), first)
        start = EventTransition(
            source=START,
            guard=t.and_(*ranges),
            action=action,
            status=spec.initial,
            updates=frozendict(first),
            rule_conditions=self._encode_rule_conditions(START, spec.initial, first),
            renews=True,
            opened_tickets=opened,
        )
        edges = list(self._encode_stop_rules(start))
        for event in spec.events.values():
            for status in event.sources:
                for ticket in event.settles or (None,):
                    edges += self._encode_event(event, status, ticket)
        return TransitionSystem(
            (START, *spec.statuses),
            self.params,
            initial,
            tuple(edges),
            symbols,
            frozendict(enums),
            tuple(hints),
            frozenset(encode_variable(var) for var in self.usage.texts),
            tuple(
                (self.variable("elapsed", name, False), self.translate_at(START, timer.remaining))
                for name, timer in machine.timers.items()
            ),
        )

    def _apply_action(
        self, action: Action, read_variable: Reader, updates: Updates
    ) -> OpenedTickets:
        """Write the action into `updates`, and return the tickets that it opens."""
        for var, value in action.assign.items():
            if self.usage.is_encoded(var):
                updates[encode_variable(var)] = self.symbols.translate_expression(
                    value, read_variable
                )
        for log in action.append:
            length = self.variable("len", log, False)
            updates[length] = t.add(updates.get(length, length), t.ONE)
        return tuple(
            (emit.effect, self.tickets[emit.effect].open_ticket(updates, emit, read_variable))
            for emit in action.emit
            if emit.holds is not None
        )

    def _rule_condition(self, index: int, status: str | None) -> Term:
        return self.translate_at(status or START, self.machine.rules[index].when)

    def _select_rules(self, status: str) -> dict[str, tuple[Rule, Term]]:
        """The stop rules that watch a status, each with its condition there."""
        return {
            rule.name: (rule, self._condition(index, status if reads_status else None))
            for index, (rule, sources, reads_status) in enumerate(self._watch)
            if status in sources
        }

    def _encode_wait(self, event: Event, status: str) -> Term:
        """The seconds that pass before the event: `WAIT`, or more if a timer is not yet due."""
        timers = [timer for timer in self.machine.timers.values() if timer.event == event.name]
        if not timers or self.spec.statuses[status].kind == "terminal":
            return WAIT
        due = self.translate_at(status, timers[-1].remaining)
        for timer in timers[:-1]:
            is_earliest = self.translate_at(status, timer.is_earliest)
            due = t.ite(is_earliest, self.translate_at(status, timer.remaining), due)
        return t.make_extremum("most", WAIT, due)

    def _encode_event(self, event: Event, status: str, ticket: str | None) -> Iterator[Edge]:
        args = self._encode_declarations("args", event.args)
        if self.machine.timers:
            args |= {WAIT: WAIT_DECL}
        precondition = t.and_(
            t.le(t.ONE, self.get_open_count(ticket)) if ticket else t.TRUE,
            *(self.symbols.encode_domain(term, decl) for term, decl in args.items()),
        )
        settled = self.tickets[ticket] if ticket else None
        ticket_values = settled.values if settled else frozendict()
        read = self.make_reader(status, {WAIT: self._encode_wait(event, status)}, ticket_values)
        branches = self.machine.branches[event.name]
        translate = partial(self.symbols.translate_expression, read_current=read)
        for path in enumerate_event_paths(TERM_LOGIC, branches, status, translate, precondition):
            updates: Updates = {}
            if settled:
                settled.close_ticket(updates)
            opened = self._apply_action(path.action, read, updates)
            target = path.action.to or status
            yield from self._encode_stop_rules(
                EventTransition(
                    source=status,
                    guard=path.condition,
                    action=path.action,
                    status=target,
                    updates=frozendict(updates),
                    rule_conditions=self._encode_rule_conditions(status, target, updates),
                    renews=path.branch.renews and not path.is_denial,
                    event=event.name,
                    case_index=path.branch.case_index,
                    denied=path.is_denial,
                    ticket=ticket,
                    args=args,
                    ticket_values=ticket_values,
                    ticket_inputs=tuple(settled.inputs) if settled else (),
                    ticket_facts=settled.facts if settled else t.TRUE,
                    opened_tickets=opened,
                )
            )

    def _encode_rule_conditions(
        self, source: str, status: str, updates: Updates
    ) -> frozendict[str, Term]:
        """The stop rules that can hold after `updates` lead from `source` to `status`."""
        # A run rests in a status that no rule leads to only if no rule held there. So a condition
        # that `updates` leave as it was is still false.
        known_false = self._rules_at(source) if source in self._rule_free_statuses else {}
        conditions = {}
        for name, (_, when) in self._rules_at(status).items():
            holds = when if updates.keys().isdisjoint(when.vars) else t.substitute(when, updates)
            if holds != t.FALSE and not (name in known_false and known_false[name][1] == holds):
                conditions[name] = holds
        return frozendict(conditions)

    def _encode_stop_rules(self, transition: EventTransition) -> Iterator[Edge]:
        source, status, event = transition.source, transition.status, transition.event
        rules = [(self._rules_at(status)[n][0], x) for n, x in transition.rule_conditions.items()]
        for guard, rule, fired in enumerate_rule_paths(TERM_LOGIC, rules, status, transition.guard):
            updates, target = dict(transition.updates), status
            opened = transition.opened_tickets
            if fired:
                read = self.make_reader(status, transition.updates)
                opened += self._apply_action(fired, read, updates)
                target = fired.to or target
            observable = target != source or bool(transition.action.emit or (fired and fired.emit))
            is_work = event is not None and counts_as_work(self.spec.events[event].by, observable)
            changed = frozendict({v: value for v, value in updates.items() if value != v})
            name = rule.name if rule else None
            yield Edge(transition, source, target, name, fired, guard, changed, is_work, opened)


def _typed_variable(kind: ex.VarKind, name: str, is_bool: bool) -> Term:
    return encode_variable(ex.Var(kind, name, ex.BOOL if is_bool else ex.INT))
