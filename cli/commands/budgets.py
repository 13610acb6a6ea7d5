"""`statebound budgets`."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from .runs import RedactingGroup, actor_option, format_option, store_option
lazy from ...agents import Budget, Governor
lazy from ..render.budgets import format_usages

_AMOUNT = click.IntRange(0, 10**15 - 1)


@click.group("budgets", cls=RedactingGroup)
def command() -> None:
    """Inspect and change the budgets of statebound.agents.

    `statebound runs doctor` lists the tool calls that await approval.
    """


def _open_governor(location: str) -> Governor:
    return click.get_current_context().with_resource(Governor(location, mode="write"))


def _print_usages(budgets: list[Budget], output_format: str) -> None:
    usages = [budget.get_usage() for budget in budgets]
    if output_format == "json":
        click.echo(json.dumps({"budgets": [*map(asdict, usages)]}, indent=2))
    else:
        click.echo(format_usages(usages))


def _add_amount_options(prefix: str) -> Callable[[Any], Any]:
    def add_options(function: Any) -> Any:
        for name in ("writes", "calls", "cost", "tokens"):
            unit = "In micro-dollars." if name == "cost" else None
            function = click.option(f"--{prefix}{name}", type=_AMOUNT, help=unit)(function)
        return function

    return add_options


@command.command("show")
@click.argument("name", required=False)
@store_option
@format_option
def show_budgets(name: str | None, store: str, output_format: str) -> None:
    """Show the usage of each level, or of NAME and the levels inside it."""
    governor = _open_governor(store)
    if name is not None:
        governor.get_budget(name)
    budgets = [b for b in governor.list_budgets() if name is None or name in b.path]
    _print_usages(budgets, output_format)


@command.command("top-up")
@click.argument("name")
@_add_amount_options("")
@click.option("--seconds", type=float, help="Move the deadline by this much.")
@actor_option
@store_option
@format_option
def top_up_budget(name: str, actor: str, store: str, output_format: str, **amounts: Any) -> None:
    """Add to the limits of NAME, until its window ends."""
    if not any(amounts.values()):
        raise click.UsageError("Pass an amount above 0, such as --tokens 1000.")
    budget = _open_governor(store).get_budget(name)
    budget.top_up(actor=actor, **{key: amount for key, amount in amounts.items() if amount})
    _print_usages([budget], output_format)


@command.command("set-limits")
@click.argument("name")
@_add_amount_options("max-")
@click.option("--max-parallel", type=_AMOUNT)
@click.option("--timeout", type=float, help="In seconds from the level's creation.")
@actor_option
@store_option
@format_option
def set_limits(name: str, actor: str, store: str, output_format: str, **limits: Any) -> None:
    """Replace limits of NAME. Its usage is kept."""
    if not (limits := {key: limit for key, limit in limits.items() if limit is not None}):
        raise click.UsageError("Pass a limit, such as --max-tokens 1000.")
    budget = _open_governor(store).get_budget(name)
    budget.set_limits(actor=actor, **limits)
    _print_usages([budget], output_format)
