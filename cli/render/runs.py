"""Runs as text for a terminal. Long values are cut; `--format json` has them whole."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from ...runtime import Evidence, Finding, Record, Replay, Summary, Unfinished
from .escape import escape_unprintable

_MAX_VALUE_LENGTH = 100


def format_summaries(items: list[Summary]) -> str:
    rows = [
        (
            *(r.run_id, r.machine, r.status, r.kind, r.seq, format_time(r.updated_at)),
            "-" if r.reason == "none" else r.reason,
            _format_use(r.used),
        )
        for r in items
    ]
    return format_table("run machine status kind seq updated reason used", rows) or "No runs."


def format_run_count(count: int) -> str:
    return f"{count} run" if count == 1 else f"{count} runs"


def format_heading(state: dict[str, Any]) -> str:
    reason = "" if state["reason"] == "none" else f" ({state['reason']})"
    return escape_unprintable(
        f"{state['run_id']}: {state['machine']}, {state['status']}{reason}, step {state['seq']}"
    )


def format_run(
    state: dict[str, Any],
    history: list[Record],
    effects: list[Unfinished],
    evidence: list[Evidence],
    descendants: list[Summary],
) -> str:
    steps = [
        (
            r.seq,
            format_time(r.at),
            r.event,
            f"{r.by} {r.actor or ''}",
            r.status,
            ", ".join(effect["name"] for effect in r.effects),
            _format_value(r.args) if r.args else "",
        )
        for r in history
    ]
    budgets = [
        (name, *map(_format_value, parts.values())) for name, parts in state["budgets"].items()
    ]
    parts = [
        format_heading(state),
        format_table(
            "param value", [(name, _format_value(v)) for name, v in state["params"].items()]
        ),
        format_table(
            "field value", [(name, _format_value(v)) for name, v in state["fields"].items()]
        ),
        format_table("budget used held overrun denied", budgets),
        _format_tree(state, descendants),
        format_table(
            "ticket effect holds",
            [(t["id"], t["name"], _format_value(t["holds"])) for t in state["open"]],
        ),
        format_table(
            "unfinished effect phase attempts note",
            [(e.id, e.name, e.phase, e.attempts, e.note or "") for e in effects],
        ),
        format_table("seq at event by status emitted args", steps),
        format_table(
            "evidence after at detail",
            [(e.kind, e.seq, format_time(e.at), _format_value(e.detail)) for e in evidence],
        ),
    ]
    return "\n\n".join(filter(None, parts))


def format_replay(run_id: str, result: Replay) -> str:
    events = "event" if result.replayed == 1 else "events"
    lines = [f"{run_id}: {result.replayed} {events} replayed", *result.crossings]
    if result.unchecked:
        lines.append(
            f"Steps 0 to {result.unchecked - 1} were not checked: they need other modules."
        )
    lines += [f"Differs: {difference}" for difference in result.differences]
    if result.state is not None and not result.differences:
        lines.append("The journal gives the stored state.")
    return "\n".join(map(escape_unprintable, lines))


def format_findings(items: list[Finding]) -> str:
    trees = groupby(items, key=lambda finding: finding.root_run_id or finding.run_id)
    parts = [[*_format_tree_findings(root_id, [*findings])] for root_id, findings in trees]
    return (
        "\n\n".join("\n".join(map(escape_unprintable, part)) for part in parts)
        or "Nothing needs attention."
    )


def _format_tree_findings(root_id: str, findings: list[Finding]) -> Iterator[str]:
    if findings[0].run_id != root_id:
        yield root_id
    for (run_id, machine), group in groupby(findings, key=lambda f: (f.run_id, f.machine)):
        indent = "" if run_id == root_id else "  "
        yield f"{indent}{run_id} ({machine})"
        yield from (indent + line for finding in group for line in _format_finding(finding))


def _format_tree(root: dict[str, Any], descendants: list[Summary]) -> str:
    used = {name: budget["used"] for name, budget in root["budgets"].items()}
    rows = [(root["run_id"], root["machine"], root["status"], _format_use(used))]
    depths = {root["run_id"]: 0}
    for run in descendants:
        depths[run.run_id] = depth = depths[run.parent_run_id] + 1
        rows.append(("  " * depth + run.run_id, run.machine, run.status, _format_use(run.used)))
    return format_table("tree machine status used", rows) if descendants else ""


def _format_use(used: dict[str, int]) -> str:
    return " ".join(f"{name}={amount}" for name, amount in used.items())


def _format_finding(finding: Finding) -> Iterator[str]:
    yield f"  {finding.kind.replace('_', ' ')}: {finding.name}, since {format_time(finding.since)}"
    if finding.question:
        yield f"    question: {finding.question}"
    yield f"    {finding.message}"
    yield from (f"    {name}: {text}" for name, text in finding.context.items())
    yield from (f"    $ {command}" for command in finding.commands)


def format_table(header: str, rows: Iterable[Sequence[object]]) -> str:
    cells = [
        header.upper().split(),
        *([escape_unprintable(str(cell)) for cell in row] for row in rows),
    ]
    if len(cells) == 1:
        return ""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)


def _format_value(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[: _MAX_VALUE_LENGTH - 3]}..."


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%SZ")
