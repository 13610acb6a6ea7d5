"""Traces as frames that the page can step through."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ....language.core import Machine
from ....language.evaluate import evaluate_expression
from ....language.expr import Expr
from ....language.interpreter import Step
from ....language.trace import Repeat, Send, Steps, Trace, count_steps
from ....verify.results import Check
from ..diagram.graph import Graph
from ..durations import format_clock
from ..traces import build_rows, format_value, list_visible_variables
from .failures import list_failure_values

# A run with more frames keeps this many at each end, and one frame replaces the rest.
MAX_FRAMES, KEPT_FRAMES = 500, 50
# A longer `repeat` shows its first and last iteration, and one frame replaces the rest.
MAX_ITERATIONS = 10
_MAX_CHARACTERS = 300


class _Entry(NamedTuple):
    """What one frame shows."""

    step: Send | Repeat  # a `Repeat` stands for omitted steps
    depth: int = 0  # the number of `repeat` blocks around it
    headings: tuple[str, ...] = ()  # one for each iteration that starts here
    summary: str = ""  # describes the omitted steps


def build_frames(
    machine: Machine, graph: Graph, trace: Trace, violation: Check | None = None
) -> dict[str, Any]:
    """Return the params and frames of `trace`. A frame after the first has only changed values.

    If `trace` is the counterexample of `violation`, `failure` has the values that break the claim.
    """
    stem, cycle = _list_entries(trace.steps), _list_entries(trace.cycle)
    shown = Trace(trace.params, tuple(e.step for e in stem), tuple(e.step for e in cycle))
    rows = list(build_rows(machine, shown))
    expressions = _get_visible_values(machine)
    frames: list[dict[str, Any]] = []
    old_values: dict[str, Any] = {}
    for entry, row in zip((_Entry(Send("")), *stem, *cycle), rows, strict=True):
        result = row.result
        values = {
            name: evaluate_expression(part, result.state.values)
            for name, part in expressions.items()
        }
        changed = {name: x for name, x in values.items() if not frames or old_values[name] != x}
        is_taken = isinstance(entry.step, Send) and not entry.step.refused
        frames.append(
            {
                "number": row.number,
                "clock": _truncate_text(format_clock(row.clock)) if rows[-1].clock else "",
                "events": entry.summary or _truncate_text(row.events),
                "notes": () if entry.summary else row.notes,
                "depth": entry.depth,
                "headings": entry.headings,
                "changed": _format_values(changed),
                "status": graph.status_nodes[result.state.status].id,
                "moves": list(_find_highlighted_edges(machine, graph, result)) if is_taken else [],
                "cycle": row.in_cycle,
            }
        )
        old_values = values
    params = {name: rows[0].result.state.values[name] for name in machine.spec.params}
    failure = None
    # In a trace with a cycle, no single step fails.
    if violation and not trace.cycle:
        failure = _format_values(list_failure_values(machine, violation, rows[-1].result))
    return {"params": _format_values(params), "frames": frames, "failure": failure}


def _list_entries(steps: Steps) -> list[_Entry]:
    entries = _expand_steps(steps, 0, MAX_ITERATIONS if count_steps(steps) <= MAX_FRAMES else 2)
    if len(entries) <= MAX_FRAMES:
        return entries
    omitted = tuple(entry.step for entry in entries[KEPT_FRAMES:-KEPT_FRAMES])
    middle = _Entry(Repeat(1, omitted), summary=f"… {count_steps(omitted):,} more steps …")
    return [*entries[:KEPT_FRAMES], middle, *entries[-KEPT_FRAMES:]]


def _expand_steps(steps: Steps, depth: int, max_iterations: int) -> list[_Entry]:
    entries = []
    for step in steps:
        if isinstance(step, Send):
            entries.append(_Entry(step, depth))
        elif count_steps((step,)):
            first, *others = _expand_steps(step.steps, depth + 1, max_iterations)
            is_collapsed = step.count > max_iterations
            for iteration in (1, step.count) if is_collapsed else range(1, step.count + 1):
                if is_collapsed and iteration > 1:
                    summary = f"… {step.count - 2:,} more iteration{'s' * (step.count > 3)} …"
                    entries.append(
                        _Entry(Repeat(step.count - 2, step.steps), depth + 1, (), summary)
                    )
                heading = f"Iteration {iteration:,} of {step.count:,}"
                entries += [first._replace(headings=(heading, *first.headings)), *others]
    return entries


def _get_visible_values(machine: Machine) -> dict[str, Expr]:
    """Return, by name, the expressions that a spec can read. Logs appear only as lengths."""
    spec = machine.spec
    parts: dict[str, Expr] = {
        var.key: var
        for var in list_visible_variables(machine)
        if var.name not in spec.budgets or var.key == var.name
    }
    for name, budget in spec.budgets.items():
        parts |= {f"{name}.{part}": value for part, value in budget.parts.items()}
    parts |= {name: define.value for name, define in spec.defines.items()}
    return {name: part for name, part in parts.items() if part.type.kind != "log"}


def _format_values(values: dict[str, Any]) -> list[tuple[str, str]]:
    return [(name, _truncate_text(format_value(value))) for name, value in values.items()]


def _truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"


def _find_highlighted_edges(
    machine: Machine, graph: Graph, result: Step
) -> Iterator[tuple[str, str, str]]:
    """Yield the source node, target node and label of the step's event and stop rule."""
    taken = []
    # A denied event does not take its case, so it must not highlight that case's arrow.
    if result.before and result.event and result.case is not None and not result.denied:
        case = machine.spec.events[result.event].cases[result.case]
        taken.append((result.event, result.before.status, case.to))
    if result.rule:
        taken.append((result.rule, result.pre_rule_state.status, result.state.status))
    for name, source, to in taken:
        tail = graph.get_tail(name, source, to)
        yield tail.id, graph.get_head(tail, to).id, name
