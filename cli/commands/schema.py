"""`statebound schema`."""

import json

import click

from ...language.schema import build_schema


def format_schema() -> str:
    return json.dumps(build_schema(), indent=2) + "\n"


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a spec, for editors.

    Save it beside your specs, and start each spec with a line that points to it:

    \b
      statebound schema > spec/statebound.schema.json
      # yaml-language-server: $schema=statebound.schema.json
    """
    click.echo(format_schema(), nl=False)
