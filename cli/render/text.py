"""Results as text for a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

import click

from ...language import Diagnostic, Machine
from ...language.interpreter import Step
from ...language.trace import Trace
from ...verify.results import Bound, Chain, Check, Overlap, Report
from ..specs import SpecResult
from .durations import format_clock
from .escape import escape_unprintable
from .traces import build_rows, format_assignments, format_counterexample, format_steps

_WIDTH = 100
_COLOURS = {"proved": "green", "violated": "red", "unknown": "yellow"}


def format_result(result: SpecResult, verbose: bool = False) -> str:
    path = escape_unprintable(str(result.path))
    if result.machine is None or result.report is None:
        return "\n".join(line for error in result.errors for line in _format_error(path, error))
    report = result.report
    lines = [click.style(f"{path}: {result.machine.spec.name}", bold=True)]
    for check in report.checks:
        lines.append(f"  {click.style(f'{check.verdict:9}', _COLOURS[check.verdict])}{check.id}")
        lines += indent_lines(11, (line for x in list_notes(check) for line in _wrap_text(x, "  ")))
        lines += indent_lines(11, _format_bound(check.bound) if check.bound else ())
    for item in report.assumptions:
        lines.append(f"  assumed  {item.kind} at {item.where}: {escape_unprintable(item.why)}")
        lines += indent_lines(11, [f"when {escape_unprintable(item.guard)}"])
    lines += indent_lines(2, _format_overlaps(report.overlaps, verbose))
    for check in report.checks:
        if check.verdict != "proved":
            location = f"{path}:{check.line}" if check.line else path
            title = f"{check.verdict}{' (waived)' * (check.waived is not None)}: {check.id}"
            heading = click.style(title, _COLOURS[check.verdict], bold=True)
            lines += ["", f"{location}: {heading}", *indent_lines(2, explain_check(result, check))]
    lines += [""] if any(check.verdict != "proved" for check in report.checks) else []
    return "\n".join([*lines, f"  {format_summary(report)}"])


def indent_lines(depth: int, lines: Iterable[str]) -> list[str]:
    return [" " * depth + line if line else "" for line in lines]


def _wrap_text(text: str, hanging_indent: str = "") -> list[str]:
    return textwrap.wrap(
        escape_unprintable(text),
        _WIDTH - 12,
        subsequent_indent=hanging_indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def format_summary(report: Report) -> str:
    counts = Counter[str](check.verdict for check in report.checks)
    paths = [path for path, other in report.descendants.items() if other.verdict != "proved"]
    failing = [f"Descendants that fail: {escape_unprintable(', '.join(paths))}."] if paths else []
    if counts["proved"] == len(report.checks):
        return " ".join([f"All {len(report.checks)} checks are proved.", *failing])
    listed = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _COLOURS if counts[verdict])
    return " ".join([f"{listed}.", *list_exemptions(report), *failing])


def list_exemptions(report: Report) -> Iterator[str]:
    """Yield a sentence for each reason why a check that is not proved does not fail the spec."""
    exempt = [c for c in report.checks if c.verdict != "proved" and not c.is_failure]
    if waived := [check.id for check in exempt if check.waived is not None]:
        yield f"Waived: {', '.join(waived)}."
    warnings = [check.id for check in exempt if check.waived is None]
    if warnings and report.verdict == "proved":
        yield f"An unknown {' or '.join(warnings)} alone is a warning."


def list_notes(check: Check) -> Iterator[str]:
    """Yield what qualifies the verdict: the waiver, and the scope of a proof."""
    if check.waived is not None:
        yield f"waived: {check.waived}"
    if warning := describe_obsolete_waiver(check):
        yield f"warning: {warning}"
    if check.verdict == "proved" and check.message:
        yield check.message


def describe_obsolete_waiver(check: Check) -> str | None:
    if check.verdict != "proved" or check.waived is None:
        return None
    return f"{check.id} is proved, so its waiver would only hide a regression. Delete the waiver."


def _format_error(path: str, error: Diagnostic) -> Iterator[str]:
    code = click.style(error.code, "red", bold=True)
    yield f"{path}:{error.line}:{error.column}: {code}: {escape_unprintable(error.message)}"
    if error.source.strip():
        yield from indent_lines(2, format_excerpt(error.line, error.source, error.column))


def format_excerpt(line: int, source: str, column: int | None = None) -> Iterator[str]:
    """Yield source line `line`, truncated around `column`, and a caret under that column."""
    offset = (column or 1) - 1
    start = offset - 40 if offset > _WIDTH - 20 else 0
    before = ("..." if start else "") + escape_unprintable(source[start:offset])
    after = escape_unprintable(source[offset : start + _WIDTH]) + (
        "..." if source[start + _WIDTH :] else ""
    )
    yield f"{line} | {before}{after}"
    if column:
        yield f"{' ' * len(str(line))} | {' ' * len(before)}^"


def _format_bound(bound: Bound) -> Iterator[str]:
    yield "derived from the proof, not checked by the kernel:"
    yield from _wrap_text(f"work in an epoch <= {bound.formula}", "  ")
    if bound.first_epoch:  # 0 only means that the initial status is not active
        yield f"a new run with default params: at most {bound.first_epoch:,}"
    for cycle in bound.cycles:
        events, statuses = ", ".join(cycle.events), ", ".join(cycle.statuses)
        text = f"{cycle.measure} bounds {events} in {statuses}: at most {cycle.times}"
        yield from indent_lines(2 * cycle.depth, _wrap_text(f"- {text}", "  "))


def _format_overlaps(overlaps: tuple[Overlap, ...], verbose: bool) -> Iterator[str]:
    if overlaps:
        hint = "" if verbose else " (--verbose shows a run for each)"
        yield f"order    These stop rules can hold together, and the first wins{hint}:"
    for first, group in groupby(overlaps, lambda overlap: overlap.first):
        pairs = list(group)
        if not verbose:
            others = (pair.second + ("" if pair.trace else " (perhaps)") for pair in pairs)
            yield from indent_lines(9, _wrap_text(f"{first} over {', '.join(others)}", "  "))
        for pair in pairs if verbose else ():
            run = _format_trace_line(pair.trace) if pair.trace else "neither shown nor ruled out"
            yield from indent_lines(9, _wrap_text(f"{first} over {pair.second}: {run}", "  "))


def _format_trace_line(trace: Trace) -> str:
    params = f"with {format_assignments(trace.params)}: " if trace.params else ""
    return params + (format_steps(trace.steps) or "a new run")


def explain_check(result: SpecResult, check: Check) -> Iterator[str]:
    """Yield the message, source line and counterexample of a check that is not proved."""
    yield from _wrap_text(end_sentence(check.message or check.verdict))
    if check.line and check.line <= len(result.lines):
        yield from format_excerpt(check.line, result.lines[check.line - 1])
    if check.chain and result.machine:
        yield from format_chain(result.machine, check.chain)
    elif check.trace and result.machine:
        yield ""
        yield from format_trace_table(result.machine, check.trace)
        yield from ("", "To keep this run, paste it under `scenarios:`", "")
        yield from format_counterexample(check.id, check.trace)


def format_chain(root: Machine, chain: Chain) -> Iterator[str]:
    machines = {machine.spec.name: machine for machine in root.list_family()}
    for index, run in enumerate(chain.runs):
        yield from ("", f"Run {index + 1}: {run.machine}")
        yield from indent_lines(2, format_trace_table(machines[run.machine], run.trace))
        yield f"  {run.effect} starts run {index + 2}."
    yield from ("", *_wrap_text(_describe_repetition(chain)))


def _describe_repetition(chain: Chain) -> str:
    first, number = chain.runs[chain.cycle_start], chain.cycle_start + 1
    start = f"Run {len(chain.runs) + 1} is {first.machine}"
    if chain.has_same_params:
        return f"{start} with the params of run {number}, so the chain repeats from there for ever."
    return (
        f"{start} with {format_assignments(chain.next_params)}. It accepts the same events as run"
        f" {number}, and so on for ever, however the params change along the chain."
    )


def end_sentence(message: str) -> str:
    """Add a final period. The case is kept, since `message` may start with an identifier."""
    return message if message.endswith((".", "?")) else f"{message}."


def format_trace_table(machine: Machine, trace: Trace, stored: Step | None = None) -> Iterator[str]:
    table = list(build_rows(machine, trace, stored))
    if params := {name: table[0].result.state.values[name] for name in machine.spec.params}:
        yield from _wrap_text(f"params: {format_assignments(params)}", "  ")
    number_width = max(len("step"), *(len(row.number) for row in table))
    event_width = min(max(len(row.events) for row in table), 40)
    clocks = ["clock", *(format_clock(row.clock) for row in table)]
    clock_width = max(map(len, clocks))
    heading, *clocks = (f"{c:>{clock_width}}  " if table[-1].clock else "" for c in clocks)
    yield f"{'step':>{number_width}}  {heading}{'event':{event_width}}  changes"
    for row, previous_row, clock in zip(table, [table[0], *table], clocks, strict=False):
        if row.in_cycle and not previous_row.in_cycle:
            yield f"{'':{number_width}}  -- from here it repeats for ever --"
        changes = "; ".join(filter(None, (format_assignments(row.changed), *row.notes)))
        yield f"{row.number:>{number_width}}  {clock}{row.events:{event_width}}  {changes}".rstrip()
