"""`statebound report`."""

import sys
from pathlib import Path

import click

from ..errors import CommandError
from ..render.escape import escape_unprintable
from ..render.report.page import is_report, render_page
from ..render.text import format_result, format_summary
from ..specs import check_results, effort_option, get_exit_status, load_specs
from .diagram import spec_argument


@click.command("report")
@spec_argument
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The HTML file to write. Only an earlier report is overwritten.",
)
@effort_option
def command(spec: Path, out: Path, effort: float) -> None:
    """Prove a spec and its descendants, and write the results as one HTML file.

    The file works offline. It has the diagram, and counterexamples to step through. It is
    written whatever the verdicts are, and the exit status is that of `check`.
    """
    try:
        if out.is_file() and out.stat().st_size and not is_report(out):
            raise CommandError(f"{out} is not a statebound report, so it will not be overwritten.")
    except OSError as error:
        raise CommandError(f"Cannot write {out}: {error.strerror}.") from None
    [result] = load_specs([spec])
    if result.machine is None:
        click.echo(format_result(result), err=True)
        raise CommandError("The spec has errors, so no report was written.")
    family = check_results(result.list_family(), effort)
    html = render_page(family)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(html.encode())
    except OSError as error:
        raise CommandError(f"Cannot write {out}: {error.strerror}.") from None
    summaries = [
        (f"\n  {member.name}: " if family[1:] else " ") + format_summary(member.report)
        for member in family
        if member.report
    ]
    click.echo(f"Wrote {escape_unprintable(str(out))}.{''.join(summaries)}")
    sys.exit(get_exit_status(family))
