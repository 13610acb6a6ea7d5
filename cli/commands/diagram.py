"""`statebound diagram`."""

import os
import sys
from pathlib import Path

import click

from ...language import Machine
from ..render.diagram.dot import format_dot
from ..render.diagram.graph import Graph
from ..render.diagram.mermaid import format_mermaid, is_too_large
from ..render.escape import escape_unprintable
from ..render.text import format_result
from ..specs import load_specs


def _reject_directory(ctx: click.Context, param: click.Parameter, spec: Path) -> Path:
    if os.path.isdir(spec):  # click's own test lets "" through, which means "."
        raise click.BadParameter(
            f"{escape_unprintable(str(spec))} is a directory. SPEC must be one file."
        )
    return spec


spec_argument = click.argument("spec", type=click.Path(path_type=Path), callback=_reject_directory)


def load_machine(spec: Path) -> Machine:
    """Return the spec's machine, or print its errors and exit with 2."""
    [result] = load_specs([spec])
    if result.machine is None:
        click.echo(format_result(result), err=True)
        sys.exit(2)
    return result.machine


@click.command("diagram")
@spec_argument
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["mermaid", "dot"]),
    default="mermaid",
    show_default=True,
)
def command(spec: Path, output_format: str) -> None:
    """Print a diagram of a spec, for Mermaid or Graphviz.

    It runs no checks. For a diagram with the verdicts, use
    `statebound report`.
    """
    graph = Graph(load_machine(spec))
    text = format_dot(graph) if output_format == "dot" else format_mermaid(graph)
    # Both formats are UTF-8, whatever the terminal's encoding is.
    click.echo(text.encode(), nl=False)
    if output_format == "mermaid" and is_too_large(graph, text):
        click.echo(
            "Warning: this is more than Mermaid draws by default. Try --format dot.", err=True
        )
