"""`statebound diff`."""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from ...language.digest import compute_fingerprint
from ...language.model import Spec
from ...verify.kernel.diff.changes import Change, compute_revision_id
from .. import revisions
from ..accepted import get_accepted_file, read_accepted, record_acceptance
from ..config import get_setting
from ..errors import CommandError
from ..relatives import add_relatives
from ..render.changes import (
    ClassifiedChange,
    ComparisonResult,
    build_findings,
    build_json,
    format_markdown,
    format_text,
)
from ..render.ci import FORMATS, format_github, format_junit
from ..revisions import Pair
from ..specs import effort_option
from ..workers import ProgressCallback, run_in_background
lazy from ...codegen.public_names import find_changed_identifiers
lazy from ...verify.diff.compare import check_added_spec, compare_specs


@click.command("diff")
@click.argument("paths", nargs=-1, type=click.Path(readable=False, path_type=Path))
@click.option("--against", metavar="REF", help="Take the old side from this git commit.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice((*FORMATS, "markdown")),
    default="text",
    show_default=True,
)
@click.option(
    "--fail-on",
    type=click.Choice(("breaking", "behaviour")),
    default="breaking",
    show_default=True,
    help="The lowest level of change that gives exit status 1.",
)
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE",
    help="Also append the Markdown summary to this file.",
)
@click.option(
    "--accept",
    type=(str, str),
    multiple=True,
    metavar="ID WHY",
    help="Record that this change is intended. It covers no other change, now or later.",
)
@effort_option
def command(
    paths: tuple[Path, ...],
    against: str | None,
    output_format: str,
    fail_on: str,
    summary: Path | None,
    accept: tuple[tuple[str, str], ...],
    effort: float,
) -> None:
    """Classify the changes between two revisions of a spec.

    \b
    statebound diff OLD NEW                  two files or two directories
    statebound diff PATH... --against REF    the old side comes from git
    statebound diff                          the project's specs, against HEAD

    The exit status is 0 if nothing breaks, 1 if something does, 2 for an invalid spec or usage,
    and 3 if nothing breaks but something is undecided.
    """
    if against is None and len(paths) not in (0, 2):
        raise click.UsageError("Give OLD and NEW, or any paths and --against REF.")
    if not all(reason.strip() for _, reason in accept):
        raise click.UsageError("--accept needs a reason.")
    file = get_accepted_file()
    reasons = read_accepted(file)
    project_paths = get_setting("paths", [Path("spec")])
    if against is None and paths:
        pairs = revisions.pair_paths(*paths)
    else:
        ref = "HEAD" if against is None else against
        pairs = revisions.pair_with_commit(paths or project_paths, ref)
    pairs = add_relatives(pairs, project_paths)

    failing_levels = {"breaking", "unknown", fail_on}

    def compare_all(on_progress: ProgressCallback) -> list[ComparisonResult]:
        return [_compare_pair(pair, failing_levels, effort, on_progress) for pair in pairs]

    results = run_in_background(compare_all)
    new_reasons = {change_id: reason for change_id, reason in accept if change_id not in reasons}
    _record_acceptances(file, results, new_reasons)
    reasons |= new_reasons
    results = [
        replace(r, changes=[replace(item, reason=reasons.get(item.id)) for item in r.changes])
        for r in results
    ]
    click.echo(_format_results(results, output_format))
    if summary:
        try:
            with open(summary, "a", encoding="utf-8") as out:
                out.write(format_markdown(results) + "\n")
        except OSError as error:
            raise CommandError(f"{summary} cannot be written: {error.strerror}.") from None
    blocking = {
        item.change.level for result in results for item in result.changes if item.is_blocking
    }
    has_invalid_spec = any(result.invalid_specs for result in results)
    sys.exit(2 if has_invalid_spec else 1 if blocking - {"unknown"} else 3 if blocking else 0)


def _compare_pair(
    pair: Pair, failing_levels: set[str], effort: float, on_progress: ProgressCallback
) -> ComparisonResult:
    # A committed revision is immutable, so its errors must not block the commit that fixes them.
    sides = [pair.new] if pair.ref else [pair.old, pair.new]
    if invalid_specs := [side for side in sides if side and side.errors]:
        return ComparisonResult(pair, [], invalid_specs)
    fingerprints = [
        side and (compute_revision_id(side.machine) if side.machine else side.data.hex())
        for side in (pair.old, pair.new)
    ]
    changes = []
    if fingerprints[0] != fingerprints[1]:
        for change in _find_changes(pair, effort, on_progress):
            change_id = compute_fingerprint((fingerprints, change.code, change.subject))[:12]
            changes.append(ClassifiedChange(change, change_id, change.level in failing_levels))
    return ComparisonResult(pair, changes, [])


def _find_renamed_identifiers(old: Spec, new: Spec) -> Iterator[Change]:
    for language, subject, old_id, new_id, item in find_changed_identifiers(old, new):
        message = f"in {language}, the {subject} was spelled {old_id} and is now spelled {new_id}"
        yield Change("name-renamed", f"{subject} in {language}", message, item.line)


def _find_changes(pair: Pair, effort: float, on_progress: ProgressCallback) -> list[Change]:
    old, new = (side.machine if side else None for side in (pair.old, pair.new))

    def report_stage(stage: str) -> None:
        on_progress(f"{pair.latest.path.name}: {stage}")

    if old and new:
        renames = _find_renamed_identifiers(old.spec, new.spec)
        return [*renames, *compare_specs(old, new, effort, report_stage)]
    if old:
        message = f"the machine {old.spec.name} was removed, so no module loads its stored runs"
        return [Change("name-removed", "machine", message, 1, "old")]
    changes = check_added_spec(new, effort, report_stage) if new else []
    if pair.old is None:
        return changes
    error = pair.old.errors[0]
    message = f"nothing can be compared, because the old spec has an error: {error.message}"
    undecided = Change("undecided", "machine", message, error.line, "old")
    return [*(change for change in changes if change.code != "name-added"), undecided]


def _record_acceptances(
    file: Path, results: list[ComparisonResult], reasons: dict[str, str]
) -> None:
    changes = {item.id: (r.pair, item.change) for r in results for item in r.changes}
    for change_id in (change_id for change_id in reasons if change_id not in changes):
        raise CommandError(
            f"No change has the id {change_id!r}. An id belongs to one pair of revisions, so run"
            " the command without --accept to list the current ids."
        )
    for change_id, reason in reasons.items():
        pair, change = changes[change_id]
        description = f"{pair.latest.path.name}: {change.code}: {change.subject}"
        record_acceptance(file, change_id, description, reason)
        click.echo(f"Recorded {change_id} in {file}. Commit that file with the change.", err=True)


def _format_results(results: list[ComparisonResult], output_format: str) -> str:
    match output_format:
        case "json":
            return json.dumps(build_json(results), indent=2)
        case "markdown":
            return format_markdown(results)
        case "github":
            return format_github(build_findings(results, behaviour="warning"))
        case "junit":
            return format_junit("statebound diff", build_findings(results, behaviour="notice"))
    return format_text(results)
