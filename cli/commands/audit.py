"""`statebound audit`."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ...language import Machine
from ...language.audit import Auditor, Divergence
from ..errors import CommandError
from ..json_lines import DamagedLine, get_name, get_values, path_type, read_records
from ..render.escape import escape_unprintable
from .diagram import load_machine, spec_argument

_DAMAGED = "damaged_line"


@click.command("audit")
@spec_argument
@click.argument("logs", nargs=-1, required=True, type=path_type)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="`json` prints one object a line.",
)
def command(spec: Path, logs: tuple[str, ...], output_format: str) -> None:
    """Check JSON Lines logs of another system against a spec.

    Each line has `run_id` and `event`, and optionally `args`, `params` (on a
    run's first line) and `status` (after the event). Exits with 1 if a run
    diverges, and with 2 if a line is damaged.
    """
    machine = load_machine(spec)
    auditor, counts = Auditor(machine), Counter[str]()

    def print_finding(finding: dict[str, Any]) -> None:
        run = f"{finding['run_id']}: " if finding.get("run_id") else ""
        text = f"{finding['file']}:{finding['line']}: {finding['code']}: {run}{finding['message']}"
        click.echo(json.dumps(finding) if output_format == "json" else escape_unprintable(text))

    for log in logs:
        for finding in _audit_file(machine, auditor, log, counts):
            counts["damaged" if finding["code"] == _DAMAGED else "diverged"] += 1
            print_finding(finding)
    if not counts["lines"]:
        raise CommandError("The log has no lines, so nothing was checked.")
    for line, item in auditor.list_unexercised():
        print_finding({"file": str(spec), "line": line, "code": "not_exercised", "message": item})
    totals = {"lines": counts["lines"], "runs": auditor.run_count}
    totals |= {"diverged": counts["diverged"], "damaged": counts["damaged"]}
    if output_format == "json":
        click.echo(json.dumps({"code": "summary", **totals}))
    else:
        click.echo(", ".join(f"{name}: {count:,}" for name, count in totals.items()))
    sys.exit(2 if counts["damaged"] else 1 if counts["diverged"] else 0)


def _audit_file(
    machine: Machine, auditor: Auditor, path: str, counts: Counter[str]
) -> Iterator[dict[str, Any]]:
    """Yield each divergence and damaged line, and add to `counts["lines"]`."""
    spec = machine.spec
    for line, record in read_records(path):
        counts["lines"] += 1
        run_id = None
        try:
            if isinstance(record, DamagedLine):
                raise record
            run_id, event = get_name(record, "run_id"), get_name(record, "event")
            args = get_values(
                record, "args", spec.events[event].args if event in spec.events else {}
            )
            status = None if record.get("status") is None else get_name(record, "status")
            auditor.apply_record(
                run_id, event, args, get_values(record, "params", spec.params), status
            )
        except (DamagedLine, Divergence) as error:
            code = error.code if isinstance(error, Divergence) else _DAMAGED
            yield {
                "file": path,
                "line": line,
                "code": code,
                "run_id": run_id,
                "message": str(error),
            }
