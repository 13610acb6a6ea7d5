"""The results of `statebound check` as JSON and as CI findings."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ...language.trace import to_json
from ...verify.results import Chain, Check
from ..specs import SpecResult
from .ci import Finding, Level
from .text import describe_obsolete_waiver, end_sentence, explain_check, format_excerpt


def build_error_json(result: SpecResult) -> list[dict[str, Any]]:
    return [asdict(error) | {"source": error.source[:1000]} for error in result.errors]


def build_spec_json(result: SpecResult) -> dict[str, Any]:
    report = result.report
    return {
        "path": str(result.path),
        "machine": result.name,
        "errors": build_error_json(result),
        "assumptions": list(map(asdict, report.assumptions if report else ())),
        "checks": list(map(_build_check_json, report.checks if report else ())),
        "overlaps": [
            {
                "first": pair.first,
                "second": pair.second,
                "trace": pair.trace and to_json(pair.trace),
            }
            for pair in (report.overlaps if report else ())
        ],
    }


def _build_check_json(check: Check) -> dict[str, Any]:
    data = {"id": check.id, "verdict": check.verdict, "message": check.message, "line": check.line}
    parts = {
        "waived": check.waived,
        "warning": describe_obsolete_waiver(check),
        "bound": asdict(check.bound) if check.bound else None,
        "trace": to_json(check.trace) if check.trace else None,
        "chain": _build_chain_json(check.chain) if check.chain else None,
    }
    return {key: value for key, value in (data | parts).items() if value is not None}


def _build_chain_json(chain: Chain) -> dict[str, Any]:
    runs = [
        {"machine": r.machine, "trace": to_json(r.trace), "effect": r.effect} for r in chain.runs
    ]
    return {"runs": runs, "cycle_start": chain.cycle_start, "next_params": chain.next_params}


def build_check_findings(result: SpecResult) -> Iterator[Finding]:
    path = result.path
    for error in result.errors:
        details = (error.message, *format_excerpt(error.line, error.source, error.column))
        excerpt = details if error.source else ()
        yield Finding(path, error.code, "error", error.message, excerpt, error.line, error.column)
    if result.report is None:
        return
    for check in result.report.checks:
        if check.verdict == "proved":
            yield Finding(path, check.id, "passed")
            if check.message:
                yield Finding(path, f"scope of {check.id}", "notice", check.message)
            if warning := describe_obsolete_waiver(check):
                message = f"{warning} Its reason: {check.waived}"
                yield Finding(path, f"waiver of {check.id}", "warning", message, line=check.line)
            continue
        level: Level = "failure" if check.is_failure else "warning"
        waiver = "" if check.waived is None else f" (waived: {check.waived})"
        message = f"{check.verdict}{waiver}: {end_sentence(check.message or '')}"
        details = (f"{check.id} is {check.verdict}{waiver}.", *explain_check(result, check))
        yield Finding(path, check.id, level, message, details, check.line)
    for item in result.report.assumptions:
        title, message = f"assumed: {item.kind} at {item.where}", f"{item.why} (when {item.guard})"
        yield Finding(path, title, "notice", message, line=item.line)
