"""A trace as rows of what each step changed, and as a scenario to paste."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...language import interpreter, replay
from ...language.core import Machine
from ...language.expr import WAIT, Var
from ...language.interpreter import Step
from ...language.trace import (
    Repeat,
    Send,
    Steps,
    Trace,
    count_steps,
    format_arguments,
    unroll_steps,
)
from .durations import format_duration


@dataclass(frozen=True)
class TraceRow:
    """A new run, one step, or all the iterations of a `repeat`."""

    number: str  # `0`, `7` or `8-1007`, counting refused steps too
    events: str
    result: Step  # after the last step of the row
    changed: dict[str, Any]  # the new values, by the name that a spec would write
    notes: tuple[str, ...]  # a refusal, a denial, the stop rule that fired, the effects
    in_cycle: bool = False
    clock: int = 0  # the seconds since row 0


def build_rows(machine: Machine, trace: Trace, stored: Step | None = None) -> Iterator[TraceRow]:
    """Replay `trace`, from `stored` if given. Row 0 is the initial state."""
    result = stored or interpreter.create_run(machine, replay.RUN_ID, trace.params)
    initial_values = {
        var.key: machine.initial_values[var] for var in list_visible_variables(machine)
    }
    changed = {"status": result.state.status} | _find_changed_values(initial_values, result)
    yield TraceRow(
        "0", "(stored run)" if stored else "(new run)", result, changed, _build_notes(result)
    )
    step_count = clock = 0
    for index, step in enumerate(trace.steps + trace.cycle):
        old_values = {key: result.state.values[key] for key in initial_values}
        size = count_steps((step,))
        for send in unroll_steps((step,)):
            result = replay.replay_step(machine, result, send)
            # An accepted timer event may have waited longer than `send.wait`, until it was due.
            environment = None if send.refused else result.environment
            clock += environment[WAIT.key] if environment and machine.timers else send.wait
        notes = _build_notes(result)
        if isinstance(step, Send) and step.refused:
            notes = (f"refused: {step.refused}",)
        number = f"{step_count + 1}-{step_count + size}" if size > 1 else f"{step_count + 1}"
        in_cycle = index >= len(trace.steps)
        yield TraceRow(
            number,
            format_steps((step,)),
            result,
            _find_changed_values(old_values, result),
            notes,
            in_cycle,
            clock,
        )
        step_count += size


def list_visible_variables(machine: Machine) -> list[Var]:
    """Return the state variables, without the timers' ghost variables and without logs.

    A log is represented by its length variable.
    """
    return [v for v in machine.initial_values if v.kind != "elapsed" and v.type.kind != "log"]


def _find_changed_values(old_values: dict[str, Any], result: Step) -> dict[str, Any]:
    new_values = result.state.values
    return {key: new_values[key] for key, old in old_values.items() if new_values[key] != old}


def _build_notes(result: Step) -> tuple[str, ...]:
    notes = ["denied"] if result.denied else []
    notes += [f"stop rule {result.rule}"] if result.rule else []
    return (*notes, *(f"emits {effect.name}" for effect in result.state.effects))


def format_steps(steps: Steps) -> str:
    return ", ".join(
        f"{step.count} x ({format_steps(step.steps)})"
        if isinstance(step, Repeat)
        else _format_call(step)
        for step in steps
    )


def _format_call(send: Send) -> str:
    args = format_arguments(send) | ({"ticket": list(send.ticket)} if send.ticket else {})
    call = f"{send.event}({format_assignments(args)})" if args else send.event
    return f"wait {format_duration(send.wait)}, {call}" if send.wait else call


def format_assignments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={format_value(value)}" for name, value in values.items())


def format_value(value: Any) -> str:
    """Format a JSON value as one line of YAML."""
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{format_value(key)}: {format_value(item)}" for key, item in value.items())
            + "}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(format_value, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"(?!(?i:true|false|null)$)[A-Za-z]\w*(\.\w+)*", value, re.ASCII):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)


def format_counterexample(check_id: str, trace: Trace) -> list[str]:
    """Return the lines of a scenario that is named after the check."""
    return format_scenario(check_id.split(":", 1)[-1][:80] + "_counterexample", trace)


def format_scenario(name: str, trace: Trace) -> list[str]:
    """Return the lines of one entry for the `scenarios` section."""
    lines = [f"{format_value(name)}:"]
    lines += [f"  params: {format_value(trace.params)}"] if trace.params else []
    lines += ["  steps:" if trace.steps else "  steps: []"]
    lines += [f"    - {_serialize_step(step)}" for step in trace.steps]
    return lines + ([f"  cycle: {_serialize_steps(trace.cycle)}"] if trace.cycle else [])


def _serialize_steps(steps: Steps) -> str:
    return f"[{', '.join(map(_serialize_step, steps))}]"


def _serialize_step(step: Send | Repeat) -> str:
    if isinstance(step, Repeat):
        return f"{{repeat: {step.count}, steps: {_serialize_steps(step.steps)}}}"
    ticket = step.ticket and list(step.ticket)
    options = {
        "args": format_arguments(step),
        "ticket": ticket,
        "by": step.by,
        "refused": step.refused,
    }
    entries = [f"wait: {format_duration(step.wait)}"] if step.wait else []
    entries += [f"{key}: {format_value(value)}" for key, value in options.items() if value]
    event = format_value(step.event)
    return f"{{send: {event}, {', '.join(entries)}}}" if entries else event
