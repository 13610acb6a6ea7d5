"""Checks that a cycle repeats for ever, by a repeated state or a closed recurrent set."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...language import interpreter, replay
from ...language.expr import Expr
from ...language.interpreter import Step
from ...language.trace import Send, Steps, count_steps, unroll_steps
from ..smt import terms as t
from ..smt.solver import Solver
from ..smt.terms import Term
from .encoding import Encoding
from .recurrence import (
    LemmaGuesser,
    RecurrenceProof,
    is_plain_send,
    prove_recurrence,
    restrict_to_cycle,
)
from .transition_system import WAIT, Edge, TransitionSystem
from .write_once import WriteOnce

_MAX_CYCLE_STEPS = 1_000_000
_MAX_SYMBOLIC_STEPS = 30_000  # of a cycle that does not return to the same state
_MAX_RESTRICTED_STEPS = 200  # of a cycle whose recurrent set is given by lemmas

# Untrusted. Given a cycle and the states before and after one iteration, guesses a recurrent set.
RecurrentSetGuesser = Callable[
    [TransitionSystem, Solver, Sequence[Edge], t.Valuation, t.Valuation], Term
]


class LassoChecker(WriteOnce):
    """Decides whether steps, sent again and again from a state, are always accepted."""

    def __init__(self, encoding: Encoding, solver: Solver, guess: RecurrentSetGuesser) -> None:
        self.encoding, self.machine = encoding, encoding.machine
        self.system, self.solver, self._guess = encoding.system, solver, guess
        self._proofs: list[RecurrenceProof] = []

    def check_cycle(
        self,
        last: Step,
        cycle: Steps,
        as_work: bool = False,
        guess_lemmas: LemmaGuesser | None = None,
    ) -> bool:
        """With `as_work`, the cycle must also do work and stay in one epoch."""
        machine, size = self.machine, count_steps(cycle)
        if size > _MAX_CYCLE_STEPS:
            return False
        self.solver.budget.spent += (60 + 3 * len(last.state.open)) * min(size, _MAX_SYMBOLIC_STEPS)
        loop_body: list[tuple[Send, Step]] = []
        end, has_work, has_expressions = last, False, False
        try:
            for send in unroll_steps(cycle):
                if not is_plain_send(self.encoding, send):
                    return False  # one iteration says nothing about it in the next
                has_expressions |= any(isinstance(x, Expr) for x in send.args.values())
                self.solver.budget.raise_if_cancelled()
                end = replay.replay_step(machine, end, send)
                if as_work and interpreter.starts_epoch(end):
                    return False
                has_work = has_work or interpreter.is_work(machine, end)
                loop_body += [(send, end)] if size <= _MAX_SYMBOLIC_STEPS else []
        except replay.TraceMismatch, OverflowError:
            return False
        if as_work and not has_work:
            return False
        if self._project_state(end) == self._project_state(last):
            return True
        try:
            is_fixed = not has_expressions and last.state.status == end.state.status
            if loop_body and is_fixed and self._check_drifting_cycle(last, loop_body):
                return True
            return (
                guess_lemmas is not None
                and size <= _MAX_RESTRICTED_STEPS
                and self._check_lemmas(last, loop_body, as_work, guess_lemmas)
            )
        except t.TooLarge:
            return False

    def _check_lemmas(
        self, last: Step, loop_body: list[tuple[Send, Step]], as_work: bool, guess: LemmaGuesser
    ) -> bool:
        is_work = [interpreter.is_work(self.machine, step) for _, step in loop_body]
        work_index = is_work.index(True) if as_work else None
        system, refusals = restrict_to_cycle(self.encoding, last.state, loop_body, work_index)
        proof = prove_recurrence(
            self.encoding, self.solver, last, system, refusals, guess, len(loop_body)
        )
        self._proofs += [proof] if proof else []
        return proof is not None

    def find_proof(self, last: Step) -> RecurrenceProof | None:
        """The lemmas by which a cycle was accepted at `last`, if it needed any."""
        return next((proof for proof in self._proofs if proof.start is last), None)

    def _project_state(self, last: Step) -> object:
        """All that the machine can tell about a state."""
        values = self.encoding.encode_state(last.state)
        tested = [values[variable] for variable in self.system.variables]
        return last.state.status, tested, self._list_tickets(last)

    def _list_tickets(self, last: Step) -> list[tuple[str, dict[Term, int]]]:
        return [(ticket.name, self.encoding.encode_ticket(ticket)) for ticket in last.state.open]

    def _check_drifting_cycle(self, last: Step, loop_body: list[tuple[Send, Step]]) -> bool:
        has_same_tickets = self._list_tickets(last) == self._list_tickets(loop_body[-1][1]) and any(
            step.state.open for _, step in loop_body
        )
        return (
            has_same_tickets and self._check_symbolically(last, loop_body, True)
        ) or self._check_symbolically(last, loop_body, False)

    def _check_symbolically(
        self, last: Step, loop_body: list[tuple[Send, Step]], same_tickets: bool
    ) -> bool:
        edges = [self._specialize_edge(send, step, same_tickets) for send, step in loop_body]
        taken = [edge for edge in edges if edge is not None]
        if len(taken) < len(edges):
            return False
        start = self.encoding.encode_state(last.state)
        end = self.encoding.encode_state(loop_body[-1][1].state)
        cycle, initial = tuple(taken), frozendict(start)
        recurrent_set = self._guess(self.system, self.solver, cycle, initial, end)
        return self.check_recurrent_set(initial, recurrent_set, cycle)

    def check_recurrent_set(self, state: t.Valuation, states: Term, cycle: Sequence[Edge]) -> bool:
        """Whether `states` contains `state`, enables `cycle` for any tickets, and is closed."""
        if not states.vars <= self.system.state_variables:
            return False
        current: dict[Term, Term] = {}
        stages = []
        for index, edge in enumerate(cycle):
            read = current | {v: t.add_suffix(v, f"!{index}") for v in edge.transition.inputs}
            facts = t.substitute(edge.transition.ticket_facts, read)
            stages.append((facts, t.substitute(edge.guard, read)))
            current |= {v: t.substitute(value, read) for v, value in edge.updates.items()}
        needed = [t.substitute(states, current)]
        for facts, guard in reversed(stages):
            needed.append(guard)
            if facts != t.TRUE:
                needed = [t.or_(t.not_(facts), t.and_(*needed))]
        contains_state = t.substitute(states, t.to_constants(state)) == t.TRUE
        return contains_state and self.solver.is_unsat(states, t.not_(t.and_(*needed)))

    def _specialize_edge(self, send: Send, step: Step, same_tickets: bool) -> Edge | None:
        """The edge that the step took, with its arguments fixed and its ticket forced.

        A cycle names no ticket, so it takes the oldest. That is this effect's while no other is
        open. Or, with `same_tickets`, each iteration leaves the open tickets unchanged: if it
        also opens the same ones, then each step settles the same one as in this iteration.
        """
        assert step.before is not None and step.environment is not None
        still_open = {ticket.id for ticket in step.state.open}
        settled = next((o for o in step.before.open if o.id not in still_open), None)
        ticket = settled.name if settled else None
        inputs = self.encoding.encode_ticket(settled) if settled else {}
        symbols = self.encoding.symbols
        key = (step.before.status, step.event, step.case, step.denied, ticket, step.rule)
        values = self.encoding.encode_state(step.before)
        for edge in (e for e in self.system.outgoing[key[0]] if _get_step_key(e) == key):
            transition = edge.transition
            # The environment has the wait of this iteration, after a timer event has raised it.
            args = {
                v: send.wait if v == WAIT else symbols.encode_state_value(step.environment[v.key])
                for v in transition.args
            }
            if not symbols.evaluate_term(edge.guard, valuation := values | args | inputs):
                continue
            if same_tickets:
                forced = [
                    t.eq(x, t.make_constant(symbols.evaluate_term(x, valuation), x.is_bool))
                    for _, opened in edge.opened_tickets
                    for x in opened.values()
                ]
                transition, args = replace(transition, ticket_facts=t.TRUE), args | inputs
            else:
                others = (n for n in self.machine.spec.events[key[1] or ""].settles if n != ticket)
                forced = [t.le(self.encoding.get_open_count(name), t.ZERO) for name in others]
            constants = t.to_constants(args)
            guard = t.substitute(t.and_(edge.guard, *forced), constants)
            updates = {v: t.substitute(x, constants) for v, x in edge.updates.items()}
            return Edge(
                transition,
                edge.source,
                edge.target,
                None,
                None,
                guard,
                frozendict(updates),
                edge.is_work,
            )
        return None


def _get_step_key(edge: Edge) -> tuple[object, ...]:
    transition = edge.transition
    return (
        edge.source,
        transition.event,
        transition.case_index,
        transition.denied,
        transition.ticket,
        edge.rule,
    )
