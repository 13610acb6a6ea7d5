"""Deadlock queries: `parked_has_exit` and `next_action_or_alarm`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from ...language import expr as ex
from ...language import interpreter
from ...language.core import Machine
from ...language.interpreter import Step
from ...language.model import Alarm
from ...language.paths import enumerate_event_paths
from ..smt import terms as t
from ..smt.solver import Solver
from ..smt.terms import Term
from .encoding import TERM_LOGIC, Encoding
from .invariants import Target
from .quantifiers import encode_unsatisfiable_arguments
from .queries import Query, drop_false_targets
from .transition_system import EventTransition

EnabledTransition = tuple[EventTransition, Term]  # with the condition under which it counts


class DeadlockQueryBuilder:
    def __init__(self, encoding: Encoding, solver: Solver) -> None:
        self.encoding, self.solver = encoding, solver
        self.spec, self.outgoing = encoding.spec, encoding.system.outgoing

    def build_parked_queries(self) -> Iterator[Query]:
        human = {event.name for event in self.spec.events.values() if event.by == "human"}
        for status in self.spec.select_statuses("parked"):
            if self.spec.statuses[status].waits is not None:
                continue
            exits = (
                e
                for e in self.outgoing[status]
                if e.transition.event in human and e.target != status
            )
            transitions = ((edge.transition, edge.guard) for edge in exits)
            description = f"no human event can take the run out of {status}"
            line = self.spec.statuses[status].line
            yield self._build_query(
                "parked_has_exit", line, description, status, ex.TRUE, transitions
            )

    def build_active_queries(self) -> Iterator[Query]:
        spec = self.spec
        armed = (alarm.when for alarm in spec.alarms.values() if alarm.fire)
        children = (ex.Var("open", effect, ex.INT) for effect in spec.children)
        has_child = (ex.make_comparison(">", count, ex.ZERO) for count in children)
        unarmed = ex.make_negation(ex.make_disjunction(*armed, *has_child))
        acting = {e.name for e in spec.events.values() if e.by == "loop" and not e.settles}
        for name, status in spec.statuses.items():
            if status.kind == "active" and status.waits is None:
                edges = (edge for edge in self.outgoing[name] if edge.transition.event in acting)
                transitions = ((edge.transition, edge.transition.guard) for edge in edges)
                description = (
                    f"the run is stuck in {name}: no loop event is accepted and no alarm will fire"
                )
                query = self._build_query(
                    "next_action_or_alarm", status.line, description, name, unarmed, transitions
                )
                if any(
                    spec.events[e.transition.event or ""].by == "world" for e in self.outgoing[name]
                ):
                    hint = "If it may wait for the outside without limit, state `waits`"
                    query = replace(query, hint=hint)
                yield query

    def build_alarm_queries(self) -> Iterator[Query]:
        for alarm in self.spec.alarms.values():
            for name in self.spec.select_statuses("active", "parked") if alarm.fire else ():
                if self.encoding.translate_at(name, alarm.when) != t.FALSE:
                    yield self._build_alarm_query(alarm, alarm.fire or "", name)

    def _build_alarm_query(self, alarm: Alarm, event: str, status: str) -> Query:
        check, encoding = "next_action_or_alarm", self.encoding
        description = f"the alarm {alarm.name} is armed in {status}, but {event} is refused"
        if alarm.name in encoding.machine.timers:
            refused = t.not_(self._encode_timer_acceptance(event, status))
            target = Target(status, t.and_(encoding.translate_at(status, alarm.when), refused))
            is_reached = partial(_is_timer_refused, encoding.machine.untimed, alarm, status)
            return Query(check, alarm.line, description, drop_false_targets([target]), is_reached)
        edges = (e for e in self.outgoing[status] if e.transition.event == event)
        transitions = (self._apply_default_arguments(e.transition) for e in edges)
        return self._build_query(check, alarm.line, description, status, alarm.when, transitions)

    def _apply_default_arguments(self, transition: EventTransition) -> EnabledTransition:
        """An alarm passes no arguments."""
        defaults = {
            arg: self.encoding.symbols.encode_term(d.default) for arg, d in transition.args.items()
        }
        return transition, t.substitute(transition.guard, defaults)

    def _encode_timer_acceptance(self, event: str, status: str) -> Term:
        """That the event is accepted with its default arguments, `not_due` aside."""
        encoding, args = self.encoding, self.spec.events[event].args
        read_state = encoding.make_reader(status, {})

        def read_variable(var: ex.Var) -> Term:
            is_argument = var.kind == "args"
            return (
                encoding.symbols.encode_term(args[var.name].default)
                if is_argument
                else read_state(var)
            )

        translate = partial(encoding.symbols.translate_expression, read_current=read_variable)
        branches = encoding.machine.untimed.branches[event]
        paths = enumerate_event_paths(TERM_LOGIC, branches, status, translate, t.TRUE)
        return t.or_(*(path.condition for path in paths))

    def _build_query(
        self,
        check: str,
        line: int,
        description: str,
        status: str,
        precondition: ex.Expr,
        transitions: Iterable[EnabledTransition],
    ) -> Query:
        """A state where `precondition` holds, and no arguments or ticket open any of the ways."""
        encoding, groups = self.encoding, defaultdict(list)
        for enabled in transitions:
            groups[enabled[0].event, enabled[0].ticket].append(enabled)
        calls = [(group[0][0], t.or_(*(when for _, when in group))) for group in groups.values()]
        parts = [encoding.translate_at(status, precondition)]
        for transition, when in calls:
            parts.append(encode_unsatisfiable_arguments(encoding.symbols, transition.args, when))
            if not when.vars.isdisjoint(transition.ticket_inputs):
                parts.append(transition.ticket_facts)

        def is_reached(last: Step) -> bool:
            is_in_status = last.state.status == status and interpreter.evaluate_condition(
                encoding.machine, precondition, last
            )
            return is_in_status and all(self._is_disabled(call, last.state) for call in calls)

        return Query(
            check,
            line,
            description,
            drop_false_targets([Target(status, t.and_(*parts))]),
            is_reached,
        )

    def _is_disabled(self, enabled: EnabledTransition, state: interpreter.State) -> bool:
        transition, when = enabled
        values = self.encoding.encode_state(state)
        tickets = [
            self.encoding.encode_ticket(o) for o in state.open if o.name == transition.ticket
        ]
        return all(
            self.solver.is_unsat(t.substitute(when, t.to_constants(values | inputs)))
            for inputs in tickets or [{}]
        )


def _is_timer_refused(untimed: Machine, alarm: Alarm, status: str, last: Step) -> bool:
    if last.state.status != status or not interpreter.evaluate_condition(untimed, alarm.when, last):
        return False
    try:
        interpreter.apply_event(untimed, last.state, alarm.fire or "", {})
    except interpreter.Refused:
        return True
    except OverflowError:
        pass  # the event was accepted, and its action could not be evaluated
    return False
