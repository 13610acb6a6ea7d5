"""Run a trace on the interpreter."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from . import interpreter
from .core import Machine
from .evaluate import evaluate_expression
from .expr import Expr
from .formatting import format_expression
from .interpreter import Refused, State, Step
from .trace import Send, Steps, Trace, list_expressions, unroll_steps

RUN_ID = "run"


class TraceMismatch(Exception):
    """A step did not go as the trace says."""

    def __init__(self, send: Send, message: str) -> None:
        super().__init__(message)
        self.send = send


def evaluate_arguments(state: State, send: Send) -> dict[str, Any]:
    """The arguments of a step, with each expression replaced by its value in `state`."""
    return {
        name: evaluate_expression(value, state.values) if isinstance(value, Expr) else value
        for name, value in send.args.items()
    }


def resolve_arguments(machine: Machine, state: State, send: Send) -> dict[str, Any]:
    """The arguments of a step, with the id of the ticket that it names or implies."""
    event, args = machine.spec.events.get(send.event), evaluate_arguments(state, send)
    if send.ticket is not None:
        return args | {"ticket": f"{state.run_id}:{send.ticket[0]}:{send.ticket[1]}"}
    if event is None or not event.settles:
        return args
    return {"ticket": next((t.id for t in state.open if t.name in event.settles), "")} | args


def replay_step(machine: Machine, last: Step, send: Send) -> Step:
    """One step of a trace. After an expected refusal the result is `last`, `send.wait` later."""
    try:
        args = resolve_arguments(machine, last.state, send)
        last = interpreter.apply_event(machine, last.state, send.event, args, send.by, send.wait)
    except Refused as refusal:
        if refusal.code != send.refused:
            raise TraceMismatch(
                send, f"{send.event} is refused ({refusal.code}): {refusal}"
            ) from None
        if send.wait:
            last = last._replace(state=interpreter.advance_clock(machine, last.state, send.wait))
    else:
        if send.refused is not None:
            raise TraceMismatch(send, f"{send.event} is accepted, not refused with {send.refused}")
    if send.expect is not None and not interpreter.evaluate_condition(machine, send.expect, last):
        raise TraceMismatch(
            send, f"after {send.event}, {format_expression(send.expect)} does not hold"
        )
    return last


def replay_steps(machine: Machine, last: Step, steps: Steps) -> Step:
    for send in unroll_steps(steps):
        last = replay_step(machine, last, send)
    return last


def bind_arguments(machine: Machine, last: Step, steps: Steps) -> Steps:
    """`steps` with literal arguments, as sent after `last`. Raises `TraceMismatch`."""
    if not any(list_expressions(steps)):
        return steps
    sends = []
    for send in unroll_steps(steps):
        sends.append(replace(send, args=evaluate_arguments(last.state, send)))
        last = replay_step(machine, last, sends[-1])
    return tuple(sends)


def replay_trace(machine: Machine, trace: Trace) -> Iterator[Step]:
    """The new run, then each step, ending with the cycle, once. Raises `TraceMismatch`."""
    last = interpreter.create_run(machine, RUN_ID, trace.params)
    yield last
    for send in unroll_steps(trace.steps + trace.cycle):
        last = replay_step(machine, last, send)
        yield last
