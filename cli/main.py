"""The command group. Each command's module is imported only when it is used."""

import importlib
import io
import os
import sys

import click

from .errors import CommandError
from .process_settings import configure_process

COMMANDS = (
    "init",
    "check",
    "generate",
    "test",
    "diff",
    "hook",
    "simulate",
    "audit",
    "diagram",
    "report",
    "lsp",
    "explain",
    "schema",
    "adopt",
    "runs",
    "budgets",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module_name = f".commands.{cmd_name}"
        command: click.Command = importlib.import_module(module_name, __package__).command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.stdout.flush()
            # A solver may still be running in another thread; do not wait for it.
            os._exit(130)
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise  # click ends quietly
            raise CommandError(str(error)) from None


@click.group(
    cls=_LazyGroup,
    commands={name: click.Command(name) for name in COMMANDS},  # for click's suggestions
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="statebound", prog_name="statebound")
def main() -> None:
    """Prove a lifecycle written in YAML, and generate its runtime."""
    configure_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
