"""`statebound generate`: prove specs, then write their code."""

import sys
from pathlib import Path

import click

from ...codegen import TARGETS, GenerateError, generate
from ...codegen.files import FileStatus, find_orphans, get_file_statuses, write_files
from ...codegen.target import Target
from ...codegen.targets import select_targets
from ..config import get_setting
from ..errors import CommandError
from ..render.text import format_result
from ..specs import check_specs, effort_option, get_exit_status, load_specs, paths_argument

_PROBLEMS = {
    "missing": "is missing",
    "stale": "is out of date, or was edited",
    "foreign": "exists, and statebound did not write it",
}
_ORPHAN = "was generated, but from none of these specs; if its spec is gone, delete it"


@click.command("generate")
@paths_argument
@click.option(
    "--out",
    default=lambda: get_setting("out", Path("generated")),
    type=click.Path(file_okay=False, path_type=Path),
    help="The directory for the generated files.  [default: generated]",
)
@click.option(
    "--target",
    "targets",
    multiple=True,
    type=click.Choice(list(TARGETS)),
    help="What to generate. Repeat it for several.  [default: python]",
)
@click.option(
    "--table",
    metavar="[SCHEMA.]NAME",
    help="The table that the SQL targets guard. For several specs, write"
    " MACHINE=NAME,MACHINE=NAME.  [default: the machine's name]",
)
@click.option("--column", metavar="NAME", help="Its status column, likewise.  [default: status]")
@click.option("--check", is_flag=True, help="Write nothing; fail if the directory is out of date.")
@effort_option
def command(
    paths: tuple[Path, ...],
    out: Path,
    targets: tuple[str, ...],
    check: bool,
    effort: float,
    **target_options: str | None,
) -> None:
    """Prove specs, then write their code. Nothing is written unless every spec passes."""
    targets = targets or tuple(get_setting("targets", ["python"]))
    try:
        selected = select_targets(targets)
    except GenerateError as error:
        raise CommandError(str(error)) from None
    # Only the settings that a selected target declares apply.
    settings = {name: get_setting(name) for target in selected for name in target.options}
    options = {
        name: value
        for name, value in (*settings.items(), *target_options.items())
        if value is not None
    }
    results = check_specs(paths, effort)
    check_output = "\n".join(map(format_result, results))
    if status := get_exit_status(results):
        click.echo(check_output)
        click.echo("Nothing was generated, because the check did not pass.", err=True)
        sys.exit(status)
    # Nothing is printed until the files are written, or `generate | head` would write none.
    try:
        files = generate((o.machine for o in results if o.machine), targets, options)
        orphan_names = _exclude_sibling_files(find_orphans(out, files, selected), paths, selected)
        file_statuses = get_file_statuses(out, files)
        written = [] if check else write_files(out, files)
    except GenerateError as error:
        raise CommandError(str(error)) from None
    except OSError as error:
        verb = "read" if check else "write to"
        raise CommandError(f"Cannot {verb} the directory {out}: {error.strerror}.") from None
    click.echo(check_output)
    if check:
        sys.exit(_report_file_statuses(out, file_statuses, orphan_names))
    for name in files:
        click.echo(f"Wrote {out / name}" if name in written else f"{out / name} is up to date")
    for name in orphan_names:
        click.echo(f"Warning: {out / name} {_ORPHAN}", err=True)


def _exclude_sibling_files(
    names: list[str], paths: tuple[Path, ...], targets: list[Target]
) -> list[str]:
    """Return the `names` that belong to no spec in the same directory as a file of `paths`."""
    siblings = load_specs({path.parent for path in paths if path.is_file()}) if names else []
    sibling_files = {o.machine.spec.name + t.suffix for o in siblings if o.machine for t in targets}
    return [name for name in names if name not in sibling_files]


def _report_file_statuses(
    out: Path, file_statuses: dict[str, FileStatus], orphan_names: list[str]
) -> int:
    for name, file_status in file_statuses.items():
        click.echo(f"{out / name} {_PROBLEMS.get(file_status, 'is up to date')}")
    for name in orphan_names:
        click.echo(f"{out / name} {_ORPHAN}")
    is_outdated = any(file_status != "current" for file_status in file_statuses.values())
    if is_outdated:
        click.echo("To update the directory, run the same command without --check.")
    return int(is_outdated or bool(orphan_names))
