"""`statebound lsp`."""

from importlib.util import find_spec

import click

from ..errors import CommandError
from ..specs import effort_option
lazy from ..lsp.server import create_server


@click.command("lsp")
@effort_option
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # some clients pass it
def command(effort: float) -> None:
    """Run a language server for specs on standard input and output."""
    if find_spec("pygls") is None:
        raise CommandError(
            'The language server needs the extra `lsp`: pip install "PATH_OF_THE_CLONE[lsp]"'
        )
    create_server(effort).start_io()
