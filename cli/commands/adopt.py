"""`statebound adopt`."""

import json
import sys
from collections.abc import Collection
from pathlib import Path

import click

from ...language import Machine, serialization
from ...language.diagnostics import find_nearest_name, format_choices
from ...language.digest import compute_digest
from ...language.expr import INT
from ...language.interpreter import State
from ...language.model import NO_REASON, Decl
from ...verify.results import Check
from ..errors import CommandError
from ..json_lines import DamagedLine, Record, get_name, get_values, path_type, read_records
from ..render.escape import escape_unprintable
from ..render.text import format_result
from ..render.traces import format_steps
from ..specs import check_specs, effort_option, get_exit_status
from ..workers import run_in_background
from .diagram import spec_argument
lazy from ...verify.adoption import Adopter

_ROW_KEYS = ("run_id", "status", "reason", "params", "fields", "budgets")
_MAX_ID_LENGTH = 255  # as in the store


@click.command("adopt")
@spec_argument
@click.argument("rows", type=path_type)
@effort_option
def command(spec: Path, rows: str, effort: float) -> None:
    """Print the stored form of each existing row that the proofs cover.

    Each line of ROWS has `run_id` and `status`, optionally `reason`, `params`
    and `fields`, and `budgets: {NAME: used}` if the spec has any. Every other
    row is named on standard error, and the exit status is then 1.
    """
    results = check_specs([spec], effort)
    if status := get_exit_status(results):
        click.echo("\n".join(map(format_result, results)), err=True)
        sys.exit(status)
    machine = results[0].machine
    assert machine is not None
    row_count, rejected_count = run_in_background(lambda _: _adopt_rows(machine, rows, effort))
    if not row_count:
        raise CommandError(f"{escape_unprintable(rows)} has no rows.")
    sys.exit(1 if rejected_count else 0)


def _adopt_rows(machine: Machine, path: str, effort: float) -> tuple[int, int]:
    """Return the number of rows, and of those that were rejected."""
    adopter, digest = Adopter(machine, effort), compute_digest(machine.spec)
    first_lines: dict[str, int] = {}
    row_count = rejected_count = 0
    for line, row in read_records(path):
        row_count, location = row_count + 1, f"{path}:{line}"
        try:
            if isinstance(row, DamagedLine):
                raise row
            run_id = get_name(row, "run_id")
            location += f": {run_id}"
            if first_lines.setdefault(run_id, line) != line:
                raise ValueError(f"this `run_id` is on line {first_lines[run_id]} too")
            state = _build_state(machine, run_id, row, digest)
            if failure := adopter.find_failure(state):
                raise ValueError(_describe_failure(failure))
            click.echo(json.dumps(serialization.to_dict(machine, state, digest)))
        except (ValueError, OverflowError) as error:
            rejected_count += 1
            click.echo(escape_unprintable(f"{location}: {error}"), err=True)
    return row_count, rejected_count


def _build_state(machine: Machine, run_id: str, row: Record, digest: str) -> State:
    """Raises `ValueError`."""
    spec = machine.spec
    if len(run_id) > _MAX_ID_LENGTH or not run_id.isprintable():
        raise ValueError(f"`run_id` has at most {_MAX_ID_LENGTH} printable characters")
    amounts = {name: Decl(name=name, type=INT, required=True) for name in spec.budgets}
    sections = {}
    _reject_unknown_names("key", row, _ROW_KEYS)
    for key, decls in (("params", spec.params), ("fields", spec.fields), ("budgets", amounts)):
        sections[key] = get_values(row, key, decls)
        _reject_unknown_names(key.removesuffix("s"), sections[key], decls)
        if missing := [n for n, decl in decls.items() if decl.required and n not in sections[key]]:
            raise ValueError(f"`{key}` needs {', '.join(missing)}")
    unused = {"held": 0, "overrun": 0, "denied": False}
    stored: Record = {
        "format": serialization.STATE_FORMAT,
        "machine": spec.name,
        "spec": "",  # an earlier revision, so that what the row omits takes its initial value
        "run_id": run_id,
        "seq": 0,
        "status": get_name(row, "status"),
        "reason": row.get("reason") or NO_REASON,
        **sections,
        "budgets": {name: {"used": used, **unused} for name, used in sections["budgets"].items()},
        "open": [],
        "effects": [],
    }
    return serialization.from_dict(machine, stored, digest)


def _reject_unknown_names(kind: str, given: Collection[str], known: Collection[str]) -> None:
    for name in (name for name in given if name not in known):
        nearest = find_nearest_name(name[:100], known)
        advice = f" Did you mean `{nearest}`?" if nearest else format_choices(known)
        raise ValueError(f"there is no {kind} `{name[:100]}`.{advice}")


def _describe_failure(check: Check) -> str:
    if check.verdict == "unknown":
        return f"it is not proved that {check.id} keeps holding from this row. Raise --effort"
    steps = format_steps(check.trace.steps) if check.trace else ""
    return f"violates {check.id}{f' after {steps}' if steps else ''}: {check.message}"
