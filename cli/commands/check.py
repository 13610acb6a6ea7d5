"""`statebound check`."""

import json
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import quote

import click

from ..errors import CommandError
from ..render.checks import build_check_findings, build_spec_json
from ..render.ci import FORMATS, format_github, format_junit
from ..render.text import format_result
from ..specs import SpecResult, check_specs, effort_option, get_exit_status, paths_argument


@click.command("check")
@paths_argument
@click.option(
    "--format", "output_format", type=click.Choice(FORMATS), default="text", show_default=True
)
@click.option(
    "--certificate",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write each proof there as SMT-LIB, for any solver to check.",
)
@effort_option
@click.option("-v", "--verbose", is_flag=True, help="Show a run for each overlap of stop rules.")
def command(
    paths: tuple[Path, ...],
    output_format: str,
    certificate: Path | None,
    effort: float,
    verbose: bool,
) -> None:
    """Prove specs, or show a run that breaks them.

    A directory means the *.yaml and *.yml files in it. The exit status is 0 if all is proved or
    waived, 1 if something is violated, 2 for an invalid spec and 3 if something is unknown.
    """
    results = check_specs(paths, effort, certificates=certificate is not None)
    if output_format == "text":
        click.echo("\n\n".join(format_result(result, verbose) for result in results))
    elif output_format == "json":
        click.echo(json.dumps({"specs": list(map(build_spec_json, results))}, indent=2))
    else:
        findings = [finding for result in results for finding in build_check_findings(result)]
        click.echo(
            format_github(findings)
            if output_format == "github"
            else format_junit("statebound check", findings)
        )
    if certificate:
        _write_certificates(certificate, results)
    sys.exit(get_exit_status(results))


def _write_certificates(directory: Path, results: list[SpecResult]) -> None:
    """Write `directory`/MACHINE/CHECK.smt2, and delete that machine's earlier certificates."""
    proofs = [
        (result.machine.spec.name, result.report.certificates)
        for result in results
        if result.machine and result.report
    ]
    for name, count in Counter(name.casefold() for name, _ in proofs).items():
        if count > 1:
            raise CommandError(f"{count} machines are named {name}, so no certificate was written.")
    try:
        for name, texts in proofs:
            (directory / name).mkdir(parents=True, exist_ok=True)
            for old in (directory / name).glob("*.smt2"):
                if old.read_bytes().startswith(b"; statebound certificate"):
                    old.unlink()
            for check_id, text in texts.items():
                file_name = quote(check_id.replace(":", ".", 1), safe="")
                with open(directory / name / f"{file_name}.smt2", "x", encoding="utf-8") as file:
                    file.write(text)
    except OSError as error:
        raise CommandError(f"The certificates cannot be written: {error}") from None
