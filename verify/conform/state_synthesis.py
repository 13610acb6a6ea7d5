"""Synthesizes stored states for coverage targets to which no short run was found.

A synthesized state keeps the logs and open tickets of a reachable state. The solver chooses its
other values, within the proved invariant.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice

from ...language import expr as ex
from ...language.interpreter import State, Step
from ...language.trace import Send
from ..kernel.invariants import InductiveInvariant, Target
from ..kernel.transition_system import START, EventTransition
from ..kernel.translation import encode_variable
from ..smt import terms as t
from ..smt.terms import Term
from .coverage_targets import CoverageTarget
from .operations import Restore, TestCase, parse_ticket
from .target_encoding import TargetEncoder
from .values import choose_base_arguments

_MAX_BASES = 8
_MAX_GOALS = 12
_STORED_KINDS = ("field", "reason", "used", "overrun", "denied")

# A test case, the changes to make to its final state, that state, and the event to send then.
_Candidate = tuple[TestCase, Restore, State, Send | None]


class StateSynthesizer:
    def __init__(
        self,
        encoder: TargetEncoder,
        invariant: InductiveInvariant,
        reachable: Sequence[tuple[TestCase, State]],
    ) -> None:
        self._encoder, self._encoding, self._invariant = encoder, encoder.encoding, invariant
        machine, is_encoded = encoder.oracle.machine, self._encoding.usage.is_encoded
        params = (ex.Var("param", name, decl.type) for name, decl in machine.spec.params.items())
        stored = (*params, *(var for var in machine.initial_values if var.kind in _STORED_KINDS))
        self._free = {encode_variable(var): var for var in stored if is_encoded(var)}
        self._reachable = sorted(reachable, key=lambda item: len(item[0].operations))
        by_tickets: dict[object, tuple[TestCase, State]] = {}
        for test_case, state in self._reachable:
            by_tickets.setdefault(tuple(ticket.name for ticket in state.open), (test_case, state))
        self._bases = [
            (*x, self._encode_fixed_values(x[1])) for x in islice(by_tickets.values(), _MAX_BASES)
        ]
        self._get_premises = cache(self._encode_premises)

    def synthesize_test_case(
        self, target: CoverageTarget, goals: Sequence[Target]
    ) -> TestCase | None:
        """`goals` are those of the target's query. The oracle confirms each result."""
        oracle = self._encoder.oracle
        for test_case, restore, base, send in chain(
            self._solve_goals(goals), self._alter_texts_and_tickets(target)
        ):
            state = oracle.restore_state(base, restore)
            step = oracle.send_event(state, send) if send else Step.from_state(state)
            if isinstance(step, Step) and not oracle.find_state_error(state):
                final_sends = self._encoder.find_final_sends(target, step)
                if final_sends is not None:
                    return test_case.add_operations(restore, *filter(None, [send]), *final_sends)
        return None

    def _solve_goals(self, goals: Sequence[Target]) -> Iterator[_Candidate]:
        invariant = self._invariant
        open_goals = (
            x for x in goals if x.location != START and not invariant.proves_unreachable(x)
        )
        for status, condition, edge in islice(open_goals, _MAX_GOALS):
            goal = t.and_(condition, edge.condition) if edge else condition
            for index, (test_case, base, fixed) in enumerate(self._bases):
                if (formula := t.substitute(goal, fixed)) == t.FALSE:
                    continue
                model = invariant.solver.find_model(self._get_premises(status, index), formula)
                if model is not None:
                    values = {"status": status} | dict(self._decode_state(model))
                    restore = Restore(
                        {key: x for key, x in values.items() if base.values[key] != x}
                    )
                    send = self._decode_send(edge.transition, base, model) if edge else None
                    yield test_case, restore, base, send

    def _alter_texts_and_tickets(self, target: CoverageTarget) -> Iterator[_Candidate]:
        """Changes that `_solve_goals` cannot make: to ticket arguments, and texts with holes."""
        encoder, variables = self._encoder, ex.collect_variables(target.condition)
        arguments = {encode_variable(var): var for var in variables if var.kind == "ticket"}
        texts = [var.key for var in variables if var.type == ex.TEXT and var.kind != "args"]
        bases = (
            x
            for x in self._reachable
            if x[1].status in target.statuses and (x[1].open or not arguments)
        )
        for test_case, base in islice(bases, _MAX_BASES if arguments or texts else 0):
            model = encoder.solve_condition(target, base.status, base.values) if arguments else {}
            decode = self._encoding.symbols.decode_value
            changes = {
                var.key: decode(model[v], var.type) for v, var in arguments.items() if v in model
            }
            yield test_case, Restore(changes), base, None
            for text in encoder.oracle.list_compared_texts(base):
                yield from (
                    (test_case, Restore(changes | {key: text}), base, None) for key in texts
                )

    def _encode_fixed_values(self, base: State) -> dict[Term, Term]:
        values = self._encoding.encode_state(base)
        return t.to_constants({v: value for v, value in values.items() if v not in self._free})

    def _encode_premises(self, status: str, base_index: int) -> Term:
        spec, encode_domain = self._encoding.spec, self._encoding.symbols.encode_domain
        decls = spec.params | spec.fields
        ranges = [
            encode_domain(v, decls[var.key]) for v, var in self._free.items() if var.key in decls
        ]
        premises = t.and_(*sorted(self._invariant.lemmas[status]), *ranges)
        return t.substitute(premises, self._bases[base_index][2])

    def _decode_state(self, model: dict[Term, int]) -> Iterator[tuple[str, int | str]]:
        symbols = self._encoding.symbols
        for term, var in self._free.items():
            # Only a lemma, if there is one, restricts `reason` to its enumeration.
            reasons = map(symbols.encode_value, var.type.values)
            if term in model and (var.kind != "reason" or model[term] in reasons):
                yield var.key, symbols.decode_value(model[term], var.type)

    def _decode_send(
        self, transition: EventTransition, base: State, model: dict[Term, int]
    ) -> Send:
        event, decode = (
            self._encoding.spec.events[transition.event or ""],
            self._encoding.symbols.decode_value,
        )
        args = {d.name: decode(model[v], d.type) for v, d in transition.args.items() if v in model}
        tickets = (parse_ticket(x.id) for x in base.open if x.name == transition.ticket)
        return Send(event.name, choose_base_arguments(event) | args, next(tickets, None))
