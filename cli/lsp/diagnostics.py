"""Errors and verdicts as diagnostics, each with the edit that a code action offers for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import yaml
from lsprotocol import types

from ...language import Diagnostic, Machine
from ...verify.results import Check, Report
from ..render.traces import format_steps
from ..scenario_edits import plan_scenario_insertion
from .positions import Buffer

_TOKEN = re.compile(r"""\w+|"[^"]*"|'[^']*'|\[[^\]]*\]|\{[^}]*\}|[^\w\s]+|""")
_SUGGESTION = re.compile(r"(?:Did you mean|Name its group too:) `([^`]+)`[?.]$")
_MAX_TRACE_LENGTH = 300  # characters


class Problem(NamedTuple):
    diagnostic: types.Diagnostic
    fix_title: str = ""
    fix: types.TextEdit | None = None


def convert_error(buffer: Buffer, error: Diagnostic) -> Problem:
    """The range is the text that the message quotes, or else the token at the error."""
    start = buffer.get_yaml_offset(error.line, error.column)
    rest, suggestion = buffer.get_rest_of_line(start), _SUGGESTION.search(error.message)
    quoted = re.findall(r"`([^`]+)`", error.message[: suggestion.start() if suggestion else None])
    if rest[:1] in "'\"" and any(rest[1:].startswith(text) for text in quoted):
        start, rest = start + 1, rest[1:]
    length = max(len(text) for text in (_TOKEN.findall(rest)[0], *quoted) if rest.startswith(text))
    span = buffer.make_range(start, start + length)
    severity = types.DiagnosticSeverity.Error
    diagnostic = types.Diagnostic(span, error.message, severity, error.code, source="statebound")
    if suggestion is None or error.code == "bad-child":
        return Problem(diagnostic)
    return Problem(diagnostic, f"Change to `{suggestion[1]}`", types.TextEdit(span, suggestion[1]))


def convert_report(buffer: Buffer, machine: Machine, report: Report) -> Iterator[Problem]:
    """Each check that is not proved, each descendant that fails, and a summary."""
    spec, severities = machine.spec, types.DiagnosticSeverity

    def make_diagnostic(
        line: int, code: str, message: str, severity: types.DiagnosticSeverity
    ) -> types.Diagnostic:
        start = buffer.get_yaml_offset(line, 1)
        text = buffer.get_rest_of_line(start)
        span = buffer.make_range(start + len(text) - len(text.lstrip()), start + len(text))
        return types.Diagnostic(span, message, severity, code, source="statebound")

    for check in (check for check in report.checks if check.verdict != "proved"):
        is_error = check.is_failure and check.verdict == "violated"
        severity = severities.Error if is_error else severities.Warning
        diagnostic = make_diagnostic(
            check.line or spec.line, check.id, _describe_check(check), severity
        )
        yield Problem(
            diagnostic,
            f"Add the counterexample of {check.id} as a scenario",
            _plan_scenario(buffer, machine, check),
        )
    for effect, child in spec.children.items():
        family = machine.get_child(effect).list_family()
        reports = {
            m.path: report.descendants[m.path] for m in family if m.path in report.descendants
        }
        for path, checks in ((path, each.checks) for path, each in reports.items()):
            if failed := [f"{check.id} is {check.verdict}" for check in checks if check.is_failure]:
                yield Problem(
                    make_diagnostic(
                        child.line, "child", f"{path}: {', '.join(failed)}.", severities.Error
                    )
                )
    proved_count = sum(check.verdict == "proved" for check in report.checks)
    summary = f"{proved_count} of {len(report.checks)} checks are proved."
    yield Problem(make_diagnostic(spec.line, "summary", summary, severities.Information))


def _describe_check(check: Check) -> str:
    lines = [f"{check.verdict}: {check.message}."]
    if check.trace:
        for title, steps in (("Run", check.trace.steps), ("Repeats", check.trace.cycle)):
            lines += [f"{title}: {format_steps(steps)[:_MAX_TRACE_LENGTH]}"] if steps else []
    return "\n".join(lines + ([f"Waived: {check.waived}"] if check.waived is not None else []))


def _plan_scenario(buffer: Buffer, machine: Machine, check: Check) -> types.TextEdit | None:
    stem = check.id.split(":", 1)[-1][:80] + "_counterexample"
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    name = next(name for name in names if name not in machine.spec.scenarios)
    with suppress(ValueError, yaml.YAMLError):
        if check.trace:
            offset, text = plan_scenario_insertion(buffer.text, name, check.trace)
            return types.TextEdit(buffer.make_range(offset, offset), text)
    return None
