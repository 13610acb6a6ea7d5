"""The changes of `statebound diff` as text, JSON, Markdown and CI findings."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import click

from ...language.trace import count_steps, to_json
from ...verify.kernel.diff.changes import LEVELS, Change, Example, OutcomeRow
from ..revisions import Pair
from ..specs import SpecResult
from .checks import build_check_findings, build_error_json
from .ci import Finding, Level
from .escape import escape_unprintable
from .text import end_sentence, format_excerpt, format_result, format_trace_table, indent_lines
from .traces import format_assignments, format_value

_COLOURS = {"breaking": "red", "unknown": "yellow", "behaviour": "cyan", "compatible": "green"}
_COLUMN_WIDTH = 36
_MAX_MARKDOWN_LINES = 60  # of one change; a comment on a pull request has a size limit


@dataclass(frozen=True)
class ClassifiedChange:
    change: Change
    id: str
    is_failing: bool  # whether it fails the command, unless it is accepted
    reason: str | None = None

    @property
    def is_blocking(self) -> bool:
        return self.is_failing and self.reason is None

    @property
    def label(self) -> str:
        return self.change.level + (", accepted" if self.reason else "")


@dataclass(frozen=True)
class ComparisonResult:
    pair: Pair
    changes: list[ClassifiedChange]
    invalid_specs: list[SpecResult]  # the sides whose errors prevent a comparison


def _format_counts(results: list[ComparisonResult]) -> str:
    items = [item for result in results for item in result.changes]
    counts = Counter("accepted" if item.reason else item.change.level for item in items)
    parts = [f"{counts[k]} {k}" for k in dict.fromkeys((*LEVELS.values(), "accepted")) if counts[k]]
    if invalid_count := sum(len(result.invalid_specs) for result in results):
        parts.insert(0, f"{invalid_count} invalid spec{'s' * (invalid_count > 1)}")
    return ", ".join(parts) or "no change in meaning"


def _format_title(pair: Pair) -> str:
    if pair.new is None:
        return f"{pair.latest.path}, deleted"
    return f"{pair.new.path}, " + (
        f"against {pair.format_location('old')}" if pair.old else "added"
    )


def format_text(results: list[ComparisonResult]) -> str:
    blocks: list[str] = []
    for result in results:
        blocks += map(format_result, result.invalid_specs)
        if not result.invalid_specs:
            heading = click.style(escape_unprintable(_format_title(result.pair)), bold=True)
            blocks.append(f"{heading}: {_format_counts([result])}")
        for item in result.changes:
            change = item.change
            heading = click.style(
                f"{item.label}: {change.code}", _COLOURS.get(change.level), bold=True
            )
            location = escape_unprintable(
                f"{result.pair.format_location(change.side)}:{change.line}"
            )
            blocks.append(
                "\n".join(
                    [f"{location}: {heading}", *indent_lines(2, _format_details(result.pair, item))]
                )
            )
    if len(results) > 1 or any(result.changes for result in results):
        blocks.append(f"In all: {_format_counts(results)}.")
    return "\n\n".join(blocks)


def _wrap_text(text: str, width: int = 88) -> list[str]:
    return textwrap.wrap(escape_unprintable(text), width, break_on_hyphens=False)


def _format_details(pair: Pair, item: ClassifiedChange) -> Iterator[str]:
    change = item.change
    yield from _wrap_text(end_sentence(change.message))
    source = pair.old if change.side == "old" else pair.new
    if source and 1 < change.line <= len(source.lines):
        yield from format_excerpt(change.line, source.lines[change.line - 1])
    if change.example:
        yield ""
        yield from _format_example(pair, change.example)
    if item.reason:
        yield from ("", *_wrap_text(f"Accepted: {item.reason}"))
    elif item.is_failing:
        yield from (
            "",
            f'If this is intended, run the command again with --accept {item.id} "WHY".',
        )


def _format_example(pair: Pair, example: Example) -> Iterator[str]:
    old, new = (side.machine if side else None for side in (pair.old, pair.new))
    machine = new if example.under == "new" else old
    assert machine is not None
    yield f"Under the {example.under} spec:"
    yield from format_trace_table(machine, example.trace)
    if example.then and new:
        yield from ("", "Then, under the new spec:")
        yield from format_trace_table(new, example.then, example.stored)
    elif example.upgraded_after is not None:
        yield from ("", f"The new spec loads the run after step {example.upgraded_after}.")
    if example.outcome:
        yield ""
        yield from _format_outcome_table(
            f"at step {count_steps(example.trace.steps)}", example.outcome
        )


def _format_outcome_table(heading: str, sides: tuple[OutcomeRow, ...]) -> Iterator[str]:
    rows = [
        (heading, "old", "new"),
        *((s.name, _format_cell(s, s.old), _format_cell(s, s.new)) for s in sides),
    ]
    name_width = max(len(row[0]) for row in rows)
    old_width = min(max(len(row[1]) for row in rows), _COLUMN_WIDTH)
    for name, old, new in rows:
        cells = [name], _wrap_text(old, old_width), _wrap_text(new, 2 * _COLUMN_WIDTH - old_width)
        for a, b, c in zip_longest(*cells, fillvalue=""):
            yield f"{a:{name_width}}  {b:{old_width}}  {c}".rstrip()


def _format_cell(side: OutcomeRow, value: Any) -> str:
    if side.name == "(call)":
        return str(value)
    if side.name != "(effects)":
        return format_value(value)
    calls = (
        f"{effect['name']}({format_assignments(effect['args'])})"
        + (f" holding {format_assignments(effect['holds'])}" if effect.get("holds") else "")
        + (", open" if effect.get("holds") == {} else "")
        for effect in value
    )
    return "; ".join(calls) or "none"


def build_json(results: list[ComparisonResult]) -> dict[str, Any]:
    rows = [_build_change_json(result.pair, item) for result in results for item in result.changes]
    return {
        "changes": [row for row in rows if row["level"] != "warning"],
        "warnings": [row for row in rows if row["level"] == "warning"],
        "errors": [
            {"path": str(spec.path)} | error
            for result in results
            for spec in result.invalid_specs
            for error in build_error_json(spec)
        ],
    }


def _build_change_json(pair: Pair, item: ClassifiedChange) -> dict[str, Any]:
    change, example = item.change, item.change.example
    data: dict[str, Any] = {
        "code": change.code,
        "level": change.level,
        "message": change.message,
        "subject": change.subject,
        "machine": pair.latest.name,
        "path": pair.format_location(change.side),
        "line": change.line,
        "side": change.side,
        "id": item.id,
        "accepted": item.reason,
    }
    if example:
        then = example.then and to_json(example.then)
        data |= {
            "trace": to_json(example.trace),
            "under": example.under,
            "upgraded_after": example.upgraded_after,
            "outcome": {s.name: {"old": s.old, "new": s.new} for s in example.outcome} or None,
            "then": {k: v for k, v in then.items() if k != "params"} if then else None,
        }
    return {key: value for key, value in data.items() if value is not None}


def build_findings(results: list[ComparisonResult], behaviour: Level) -> Iterator[Finding]:
    """`behaviour` is the level of a change of behaviour that does not fail the command."""
    for result in results:
        path = result.pair.latest.path
        for spec in result.invalid_specs:
            yield from build_check_findings(spec)
        if not (result.invalid_specs or result.changes):
            yield Finding(path, "no change in meaning", "passed")
        for item in result.changes:
            change = item.change
            nonblocking_levels: dict[str, Level] = {"behaviour": behaviour, "warning": "warning"}
            level: Level = (
                "failure" if item.is_blocking else nonblocking_levels.get(item.label, "notice")
            )
            # A line of the old spec does not identify a line of the current file.
            line = change.line if change.side == "new" else None
            title = f"{item.label}: {change.code}: {change.subject}"
            details = tuple(_format_details(result.pair, item))
            yield Finding(path, title, level, end_sentence(change.message), details, line)


def format_markdown(results: list[ComparisonResult]) -> str:
    blocks = [f"## statebound diff: {_format_counts(results)}"]
    for result in results:
        if result.invalid_specs or result.changes:
            blocks.append(f"<h3>{_escape_html(_format_title(result.pair))}</h3>")
        for spec in result.invalid_specs:
            blocks.append(_format_code_block(click.unstyle(format_result(spec)).split("\n")))
        for item in result.changes:
            change = item.change
            line = f"{'old ' * (change.side == 'old')}line {change.line}"
            message = _escape_html(change.message)
            heading = f"<b>{item.label}</b> <code>{change.code}</code> {line}: {message}"
            blocks += [
                f"<details{' open' * item.is_blocking}><summary>{heading}</summary>",
                _format_code_block(
                    [escape_unprintable(line) for line in _format_details(result.pair, item)]
                ),
                "</details>",
            ]
    return "\n\n".join(blocks)


def _escape_html(text: str) -> str:
    """A word joiner keeps `@name` and `#12` from creating a GitHub mention or link."""
    return (
        re.sub("[@#](?=\\w)", "\\g<0>\u2060", escape_unprintable(text))
        .replace("&", "&amp;")
        .replace("<", "&lt;")
    )


def _format_code_block(lines: list[str]) -> str:
    if len(lines) > _MAX_MARKDOWN_LINES:
        half = _MAX_MARKDOWN_LINES // 2
        lines = [*lines[:half], "...", *lines[-half:]]
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
