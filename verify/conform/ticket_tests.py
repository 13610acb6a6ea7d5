"""A test case with hundreds of open tickets, which an implementation may store in chunks."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain

from ...language.interpreter import Emitted, State, Step
from ...language.model import Decl
from ...language.trace import Send
from .operations import Operation, Restore, TestCase, parse_ticket
from .oracle import Oracle, try_send
from .values import choose_base_arguments

_TICKET_COUNT = 400
# The tickets to settle, in order: runs from the middle, the start and near the end.
_SETTLED_RANGES = (range(140, 220), range(110), range(260, 350))
_LARGE_VALUE = 100_000
_MAX_PREFIX_LENGTH = 12


def generate_many_tickets_test(oracle: Oracle, witnesses: Iterable[TestCase]) -> Iterator[TestCase]:
    """At most one: a witness with large ints, whose last event is repeated."""
    tried: set[tuple[str, int]] = set()
    for witness in witnesses if oracle.spec.ticketed else ():
        send = witness.operations[-1] if witness.operations else None
        is_short = len(witness.operations) <= _MAX_PREFIX_LENGTH and not witness.alters_state
        if not (is_short and isinstance(send, Send)):
            continue
        for variant, prefix in enumerate(_enlarge_values(oracle, witness)):
            if (send.event, variant) in tried or isinstance(oracle.create_run(prefix.params), str):
                continue
            *_, before, state = oracle.list_states(prefix)
            if len(state.open) > len(before.open):
                tried.add((send.event, variant))
                if sends := _open_and_settle_tickets(oracle, state, send):
                    yield prefix.add_operations(*sends, Restore())
                    return


def _enlarge_values(oracle: Oracle, witness: TestCase) -> Iterator[TestCase]:
    """With large params, and then also with large arguments, which may set a limit."""
    params = witness.params | _choose_large_values(oracle.spec.params)
    yield TestCase(params, witness.operations)
    earlier = (
        replace(x, args=x.args | _choose_large_values(oracle.spec.events[x.event].args))
        for x in witness.operations[:-1]
        if isinstance(x, Send) and not x.refused
    )
    yield TestCase(params, (*earlier, witness.operations[-1]))


def _choose_large_values(decls: Mapping[str, Decl]) -> dict[str, int]:
    return {
        name: max(_LARGE_VALUE, decl.min or 0) if decl.max is None else decl.max
        for name, decl in decls.items()
        if decl.type.kind == "int"
    }


def _open_and_settle_tickets(oracle: Oracle, state: State, opening: Send) -> list[Operation]:
    """Empty if repeating `opening` does not reach `_TICKET_COUNT` open tickets."""
    sends: list[Operation] = []
    while len(state.open) < _TICKET_COUNT:
        step = try_send(oracle.machine, state, opening)
        if isinstance(step, str) or len(step.state.open) <= len(state.open):
            return []
        state = step.state
        sends.append(opening)
    sends.append(Restore())
    for ticket in [state.open[index] for index in chain(*_SETTLED_RANGES)]:
        if settlement := _settle_ticket(oracle, state, ticket):
            send, state = settlement
            sends.append(send)
    return sends


def _settle_ticket(oracle: Oracle, state: State, ticket: Emitted) -> tuple[Send, State] | None:
    """An event that settles `ticket` and does not end the run, and the state after it."""
    for event in oracle.spec.events.values():
        if ticket.name in event.settles:
            send = Send(event.name, choose_base_arguments(event), parse_ticket(ticket.id))
            step = try_send(oracle.machine, state, send)
            if isinstance(step, Step) and not oracle.is_terminal(step.state):
                return send, step.state
    return None
