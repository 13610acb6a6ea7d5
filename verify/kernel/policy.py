"""Checks that a run works for ever under a policy, although its events may follow no cycle."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...language import interpreter, replay
from ...language.interpreter import Step
from ...language.trace import Send
from ..smt import terms as t
from ..smt.solver import Solver
from .encoding import Encoding
from .executions import Execution
from .invariants import Target
from .recurrence import (
    LemmaGuesser,
    RecurrenceProof,
    bind_edge,
    encode_creation,
    encode_refusals,
    is_plain_send,
    prove_recurrence,
)
from .transition_system import START, TransitionSystem

_MAX_SAMPLED_STEPS = 4000
_SHOWN_STEPS = 24

# For each status, sends in order of priority. The run takes the first that is accepted as work,
# starts no epoch, and leads to a status of the policy.
Policy = Mapping[str, Sequence[Send]]
# The sends of a policy, each with one of its results.
_UsedSends = Mapping[str, Sequence[tuple[Send, Step]]]


class EndlessRun(NamedTuple):
    execution: Execution  # the stem, then the first steps of the policy
    stem_length: int
    policy: Policy
    proof: RecurrenceProof


def check_policy(
    encoding: Encoding, solver: Solver, stem: Execution, policy: Policy, guess: LemmaGuesser
) -> EndlessRun | None:
    """The run that follows `policy` after `stem`, if it is proved that some send always applies."""
    if not all(is_plain_send(encoding, send) for sends in policy.values() for send in sends):
        return None
    executions, results = [stem], dict[tuple[str, int], Step]()
    send_count = sum(map(len, policy.values()))
    with suppress(OverflowError):
        while len(executions) <= (
            _MAX_SAMPLED_STEPS if len(results) < send_count else _SHOWN_STEPS
        ):
            state = executions[-1].last.state
            solver.budget.spent += 100 + len(state.open) // 20
            if (taken := _take_step(executions[-1], policy)) is None:
                return None
            executions.append(taken[1])
            results[state.status, taken[0]] = taken[1].last
    # Only a send that the interpreter has accepted is known to have valid arguments.
    if not results or len(results) < send_count:
        return None
    used = {at: [(x, results[at, i]) for i, x in enumerate(sends)] for at, sends in policy.items()}
    with suppress(t.TooLarge):
        system, refusals = _restrict_to_policy(encoding, stem.last, used)
        if proof := prove_recurrence(encoding, solver, stem.last, system, refusals, guess, None):
            proved = frozendict({status: tuple(sends) for status, sends in policy.items()})
            return EndlessRun(
                executions[: _SHOWN_STEPS + 1][-1], stem.last.state.seq, proved, proof
            )
    return None


def _take_step(execution: Execution, policy: Policy) -> tuple[int, Execution] | None:
    """The index of the send that `policy` chooses, and its result."""
    state, machine = execution.last.state, execution.executor.machine
    for index, send in enumerate(policy.get(state.status, ())):
        with suppress(replay.TraceMismatch):
            result = Execution(
                execution, replace(send, args=replay.evaluate_arguments(state, send))
            )
            last = result.last
            is_in_epoch = interpreter.is_work(machine, last) and not interpreter.starts_epoch(last)
            if is_in_epoch and last.state.status in policy:
                return index, result
    return None


def _restrict_to_policy(
    encoding: Encoding, start: Step, used: _UsedSends
) -> tuple[TransitionSystem, tuple[Target, ...]]:
    """The restricted system, and the states in which none of the sends may apply."""
    edges, refusals = [encode_creation(encoding, start.state, start.state.status)], []
    for status, sends in used.items():
        none_applies = t.TRUE  # of the sends so far
        for send, step in sends:
            accepted = [
                bind_edge(encoding, edge, send, step)
                for edge in encoding.system.outgoing[status]
                if edge.transition.event == send.event
                if edge.is_work and not edge.transition.renews and edge.target in used
            ]
            edges += (replace(x, guard=t.and_(x.guard, none_applies)) for x in accepted)
            none_applies = t.and_(none_applies, t.or_(*encode_refusals(encoding, send, accepted)))
        refusals.append(Target(status, none_applies))
    system = replace(encoding.system, locations=(START, *used), edges=tuple(edges))
    return system, tuple(refusals)
