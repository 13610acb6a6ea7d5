"""Reduces "a cycle repeats for ever" to a safety property of the machine restricted to that cycle.

The restricted system starts in one concrete state, and has a location for each position in the
cycle and status. An inductive invariant that excludes every refusal is a closed recurrent set.
Iterations may take different cases, settle tickets of different effects and compute arguments.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from ...language import expr as ex
from ...language.interpreter import State, Step
from ...language.trace import Send
from ..smt import terms as t
from ..smt.solver import Solver
from ..smt.terms import Term
from .encoding import Encoding
from .invariants import InductiveInvariant, Target
from .transition_system import START, WAIT, Edge, TransitionSystem

# Untrusted. Given the restricted system's empty invariant, its refusals, its first state and the
# length of the cycle (None for a policy), guesses lemmas that exclude the refusals.
LemmaGuesser = Callable[
    [InductiveInvariant, Sequence[Target], t.Valuation, int | None], Mapping[str, Set[Term]]
]


class RecurrenceProof(NamedTuple):
    start: Step
    invariant: InductiveInvariant
    refusals: tuple[Target, ...]


def prove_recurrence(
    encoding: Encoding,
    solver: Solver,
    start: Step,
    system: TransitionSystem,
    refusals: tuple[Target, ...],
    guess: LemmaGuesser,
    period: int | None,
) -> RecurrenceProof | None:
    """The guessed lemmas, if they are inductive in `system` and exclude `refusals`."""
    values = encoding.encode_state(start.state)
    lemmas = guess(InductiveInvariant(system, solver), refusals, values, period)
    invariant = InductiveInvariant(system, solver).try_add_lemmas(lemmas)
    if invariant is None or not all(map(invariant.proves_unreachable, refusals)):
        return None
    return RecurrenceProof(start, invariant, refusals)


def is_plain_send(encoding: Encoding, send: Send) -> bool:
    """Whether `send` names no ticket, expects nothing, and reads only encoded variables."""
    event = encoding.spec.events.get(send.event)
    names_ticket = event and event.settles and "ticket" in send.args
    if names_ticket or send != Send(send.event, send.args, wait=send.wait):
        return False
    expressions = (value for value in send.args.values() if isinstance(value, ex.Expr))
    return all(is_encoded_argument(encoding, expr) for expr in expressions)


def is_encoded_argument(encoding: Encoding, expr: ex.Expr) -> bool:
    """Whether the variables of the encoding's system determine the value of `expr`."""
    if any(part.type == ex.TEXT for part in ex.walk_expression(expr)):
        return False
    state = encoding.system.state_variables
    return all(term.vars <= state for term in translate_at_each_status(encoding, expr))


def translate_at_each_status(encoding: Encoding, expr: ex.Expr) -> list[Term]:
    """The distinct terms for `expr`. A test of `status` folds, so each may read other variables."""
    reads_status = encoding.spec.status in ex.collect_variables(expr)
    statuses = encoding.spec.statuses if reads_status else (START,)
    return list(dict.fromkeys(encoding.translate_at(status, expr) for status in statuses))


def restrict_to_cycle(
    encoding: Encoding, state: State, iteration: Sequence[tuple[Send, Step]], work_index: int | None
) -> tuple[TransitionSystem, tuple[Target, ...]]:
    """The restricted system, and the states in which its next step may be refused.

    `iteration` has the plain sends of the cycle, each with its result in the first iteration.
    With `work_index`, that step must always be work, and no step may start an epoch.
    """
    system, first = encoding.system, (0, state.status)
    edges = [encode_creation(encoding, state, _name_location(*first))]
    positions, seen, refusals = [first], {first}, []
    for index, status in positions:
        (send, step), location = iteration[index], _name_location(index, status)
        accepted = []
        for edge in system.outgoing[status]:
            if edge.transition.event != send.event:
                continue
            if work_index is not None and (
                edge.transition.renews or (index == work_index and not edge.is_work)
            ):
                continue
            successor = ((index + 1) % len(iteration), edge.target)
            if successor not in seen:
                seen.add(successor)
                positions.append(successor)
            bound = bind_edge(encoding, edge, send, step)
            accepted.append(replace(bound, source=location, target=_name_location(*successor)))
        refusals += [Target(location, x) for x in encode_refusals(encoding, send, accepted)]
        edges += accepted
    locations = (START, *(_name_location(*position) for position in positions))
    return replace(system, locations=locations, edges=tuple(edges)), tuple(refusals)


def _name_location(index: int, status: str) -> str:
    return f"{status}, before step {index + 1} of the cycle"


def encode_creation(encoding: Encoding, state: State, location: str) -> Edge:
    """An edge that starts a restricted system in `state`."""
    system, constants = encoding.system, t.to_constants(encoding.encode_state(state))
    guard = t.and_(*(t.eq(param, constants[param]) for param in system.params))
    updates = frozendict({variable: constants[variable] for variable in system.initial_values})
    creation = system.outgoing[START][0].transition
    return Edge(creation, START, location, None, None, guard, updates, False)


def bind_edge(encoding: Encoding, edge: Edge, send: Send, step: Step) -> Edge:
    """`edge` with the arguments of `send`. `step` is a result of `send`."""
    args = dict(_encode_arguments(encoding, edge, send, step))
    updates = frozendict({v: t.substitute(x, args) for v, x in edge.updates.items()})
    guard = t.substitute(edge.guard, args)
    return Edge(edge.transition, edge.source, edge.target, None, None, guard, updates, edge.is_work)


def _encode_arguments(
    encoding: Encoding, edge: Edge, send: Send, step: Step
) -> Iterator[tuple[Term, Term]]:
    assert step.environment is not None
    for variable, decl in edge.transition.args.items():
        if variable == WAIT:
            yield variable, t.num(send.wait)
        elif isinstance(given := send.args.get(decl.name), ex.Expr):
            yield variable, encoding.translate_at(edge.source, given)
        else:
            code = encoding.symbols.encode_state_value(step.environment[variable.key])
            yield variable, t.make_constant(code, variable.is_bool)


def encode_refusals(encoding: Encoding, send: Send, accepted: Sequence[Edge]) -> Iterator[Term]:
    """A settling event takes the oldest ticket, which may be any open one of any of its effects."""
    effects = encoding.spec.events[send.event].settles
    if not effects:
        yield t.not_(t.or_(*(edge.guard for edge in accepted)))
        return
    is_open = {effect: t.le(t.ONE, encoding.get_open_count(effect)) for effect in effects}
    yield t.not_(t.or_(*is_open.values()))
    for effect in effects:
        guards = (edge.guard for edge in accepted if edge.transition.ticket == effect)
        yield t.and_(is_open[effect], encoding.tickets[effect].facts, t.not_(t.or_(*guards)))
