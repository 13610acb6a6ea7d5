"""Scenarios and counterexamples, which share one form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .expr import Expr
from .formatting import format_expression

# No trace is replayed past this many steps.
MAX_STEPS = 5_000_000


@dataclass(frozen=True)
class Send:
    event: str
    # JSON values. In a cycle, an int or a bool may be an `Expr` over the state before the step.
    args: dict[str, Any] = field(default_factory=dict)
    ticket: tuple[int, int] | None = None  # None is the oldest that fits
    by: str | None = None  # None is the event's own sender
    expect: Expr | None = None
    refused: str | None = None
    line: int = field(default=0, compare=False)
    wait: int = 0  # the seconds that pass before the step


@dataclass(frozen=True)
class Repeat:
    count: int
    steps: Steps


Steps = tuple[Send | Repeat, ...]


@dataclass(frozen=True)
class Trace:
    params: dict[str, Any]
    steps: Steps
    cycle: Steps = ()  # repeats for ever after `steps`


def unroll_steps(steps: Steps) -> Iterator[Send]:
    for step in steps:
        if isinstance(step, Send):
            yield step
        elif count_steps(step.steps):
            for _ in range(step.count):
                yield from unroll_steps(step.steps)


def count_steps(steps: Steps) -> int:
    return sum(
        1 if isinstance(step, Send) else step.count * count_steps(step.steps) for step in steps
    )


def list_expressions(steps: Steps) -> Iterator[Expr]:
    """The arguments of `steps` that are computed from the state."""
    for step in steps:
        if isinstance(step, Send):
            yield from (value for value in step.args.values() if isinstance(value, Expr))
        else:
            yield from list_expressions(step.steps)


def format_arguments(send: Send) -> dict[str, Any]:
    """The arguments as JSON values, with each expression as its source text."""
    return {k: format_expression(x) if isinstance(x, Expr) else x for k, x in send.args.items()}


def to_json(trace: Trace) -> dict[str, Any]:
    """The trace as a spec's `scenarios` section takes it."""
    data = {"params": trace.params, "steps": _convert_steps_to_json(trace.steps)}
    return data | {"cycle": _convert_steps_to_json(trace.cycle)} if trace.cycle else data


def _convert_steps_to_json(steps: Steps) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for step in steps:
        if isinstance(step, Repeat):
            rows.append({"repeat": step.count, "steps": _convert_steps_to_json(step.steps)})
        else:
            ticket = step.ticket and list(step.ticket)
            extra = {"ticket": ticket, "by": step.by, "refused": step.refused, "wait": step.wait}
            rows.append({"send": step.event, "args": format_arguments(step)})
            rows[-1].update((key, value) for key, value in extra.items() if value)
    return rows
