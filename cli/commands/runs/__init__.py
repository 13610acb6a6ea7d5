"""`statebound runs`."""

import json
import shlex
import sys
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ....runtime import Store, StoreError
from ....runtime.errors import redact_passwords
from ....runtime.storage.database import Mode
from ...config import get_setting
from ...errors import CommandError
from ...render import runs as render
from ...render.escape import escape_unprintable
from .modules import load_modules
from .times import parse_time
lazy from ....generated import agent_budget

Command = Callable[..., None]

_KINDS = ("active", "parked", "terminal")

store_option = click.option(
    "--store",
    required=True,
    envvar="STATEBOUND_STORE",
    show_envvar=True,
    metavar="FILE|URL",
    help="A SQLite file, a postgresql:// or temporal:// URL, or a libpq connection string.",
)
format_option = click.option(
    "--format", "output_format", type=click.Choice(["text", "json"]), default="text"
)
actor_option = click.option("--actor", required=True, help="Who decided.")
_expected_attempts_option = click.option(
    "--expected-attempts",
    type=click.IntRange(0),
    help="Fail unless EFFECT has had this many attempts.",
)


class RedactingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        # A usage error quotes the misplaced argument, which may be a URL with a password.
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            message = redact_passwords(error.format_message())
            raise click.UsageError(escape_unprintable(message), error.ctx) from None
        except (StoreError, ValueError) as error:
            raise CommandError(escape_unprintable(redact_passwords(str(error)))) from None


@click.group("runs", cls=RedactingGroup)
def command() -> None:
    """Inspect and operate the runs in a store."""
    # Other commands lift Python's limit. A longer number in the store is one no worker could read.
    sys.set_int_max_str_digits(sys.int_info.default_max_str_digits)


def _with_store(mode: Mode) -> Callable[[Command], Command]:
    """Adds the shared options, and calls the command with the store and whether to print JSON."""

    def add_options(function: Command) -> Command:
        @store_option
        @click.option(
            "--modules",
            multiple=True,
            envvar="STATEBOUND_MODULES",
            show_envvar=True,
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="The directory of generated Python modules. May be repeated. By default `out` from"
            " [tool.statebound], or else `generated`.",
        )
        @format_option
        @wraps(function)
        def call_with_store(
            store: str, modules: tuple[Path, ...], output_format: str, **arguments: Any
        ) -> None:
            default_directory = get_setting("out", Path("generated"))
            directories = modules or ([default_directory] if default_directory.is_dir() else [])
            with Store(store, load_modules(directories), mode=mode) as open_store:
                if not directories and not open_store.runs(machine=agent_budget.MACHINE, limit=1):
                    raise click.UsageError(
                        f"The directory '{default_directory}' does not exist. Pass --modules."
                    )
                # Added after opening, so that a store with no budgets gets no revision of it.
                open_store.machines.setdefault(agent_budget.MACHINE, agent_budget)
                function(open_store, output_format == "json", **arguments)

        return call_with_store

    return add_options


def _print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def _serialize_state(store: Store, state: Any) -> dict[str, Any]:
    return store.machine_of(state.run_id).to_dict(state)


@command.command("list")
@click.option("--machine", help="Only runs of this machine.")
@click.option("--status", help="Only runs in this status, group of statuses or kind.")
@click.option("--limit", type=click.IntRange(1, 2**62), help="At most this many.")
@_with_store("read")
def list_runs(
    store: Store, as_json: bool, machine: str | None, status: str | None, limit: int | None
) -> None:
    """List runs, the last to move first."""
    runs = store.runs(machine=machine, status=status, limit=limit)
    if not runs:
        statuses = [name for m in store.machines.values() for name in m.STATUSES]
        groups = [name[:i] for name in statuses for i, char in enumerate(name) if char == "."]
        _check_filter("machine", machine, [*store.machines])
        _check_filter("status", status, [*dict.fromkeys([*_KINDS, *groups, *statuses])])
    if as_json:
        _print_json({"runs": [vars(run) for run in runs]})
    else:
        click.echo(render.format_summaries(runs))


def _check_filter(option: str, name: str | None, known_names: list[str]) -> None:
    """A misspelled filter is an error, not an empty list."""
    if name is not None and name not in known_names:
        raise click.UsageError(
            f"The modules have no {option} {name!r}, only {', '.join(known_names)}."
        )


@command.command("show")
@click.argument("run")
@click.option("--last", type=click.IntRange(0), help="Only this many of the journal's records.")
@_with_store("read")
def show_run(store: Store, as_json: bool, run: str, last: int | None) -> None:
    """Show a run's state, descendants, journal, unfinished effects and evidence."""
    state = _serialize_state(store, store.load(run))
    history, effects = store.history(run, last=last), store.unfinished(run)
    evidence, descendants = store.evidence(run), store.list_descendants(run)
    if as_json:
        parts: dict[str, list[Any]] = {
            "history": history,
            "unfinished": effects,
            "evidence": evidence,
            "descendants": descendants,
        }
        _print_json({"state": state} | {k: [*map(vars, items)] for k, items in parts.items()})
    else:
        click.echo(render.format_run(state, history, effects, evidence, descendants))


@command.command("send")
@click.argument("run")
@click.argument("event")
@click.option("--by", required=True, type=click.Choice(["loop", "world", "human"]))
@click.option("--actor", help="Who decided. A human event needs one.")
@click.option("--args", "text", default="{}", metavar="JSON", help="The arguments, as an object.")
@click.option("--key", help="An idempotency key, which makes it safe to repeat the command.")
@click.option(
    "--expected-seq",
    type=click.IntRange(0),
    help="Refuse the event unless the run is at this step.",
)
@_with_store("write")
def send_event(
    store: Store,
    as_json: bool,
    run: str,
    event: str,
    by: str,
    actor: str | None,
    text: str,
    key: str | None,
    expected_seq: int | None,
) -> None:
    """Send an event. Exits with 1 if the machine refuses it."""
    try:
        args = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"--args is not JSON: {error}") from None
    machine = store.machine_of(run)
    try:
        state = store.send(run, event, args, by=by, actor=actor, key=key, expected_seq=expected_seq)
    except machine.Refused as refusal:
        message = redact_passwords(str(refusal))
        if as_json:
            _print_json({"refused": {"code": refusal.code, "message": message}})
        else:
            click.echo(f"Refused ({refusal.code}): {escape_unprintable(message)}")
        raise SystemExit(1) from None
    if as_json:
        _print_json({"state": machine.to_dict(state)})
    else:
        click.echo(render.format_heading(machine.to_dict(state)))


@command.command("replay")
@click.argument("run")
@_with_store("read")
def replay_run(store: Store, as_json: bool, run: str) -> None:
    """Rebuild a run from its journal and compare.

    Exits with 1 on a difference, and with 3 if another revision of the spec wrote part of it.
    """
    result = store.replay(run)
    if as_json:
        _print_json({k: v for k, v in vars(result).items() if k != "state"} | {"ok": result.ok})
    else:
        click.echo(render.format_replay(run, result))
    raise SystemExit(1 if result.differences else 3 if result.unchecked else 0)


@command.command("doctor")
@_with_store("read")
def run_doctor(store: Store, as_json: bool) -> None:
    """List the runs that need an operator, with commands for each. Changes nothing."""
    context = click.get_current_context()
    words = []
    # Options from the environment are omitted, so that a URL there keeps its password.
    if context.get_parameter_source("store") is ParameterSource.COMMANDLINE:
        words += ["--store", store.location]
    if context.get_parameter_source("modules") is ParameterSource.COMMANDLINE:
        words += [
            w for directory in context.params["modules"] for w in ("--modules", str(directory))
        ]
    findings = store.doctor(options=shlex.join(words))
    if as_json:
        _print_json({"findings": [*map(asdict, findings)]})
    else:
        click.echo(render.format_findings(findings))


@command.command("retry")
@click.argument("run", required=False)
@click.argument("effect", required=False)
@click.option(
    "--stalled", "--all", "is_all", is_flag=True, help="Every stalled run, in place of RUN."
)
@click.option("--machine", help="With --stalled, only runs of this machine.")
@actor_option
@_expected_attempts_option
@_with_store("write")
def retry_run(
    store: Store,
    as_json: bool,
    run: str | None,
    effect: str | None,
    is_all: bool,
    machine: str | None,
    actor: str,
    expected_attempts: int | None,
) -> None:
    """Run an effect in doubt once more, or with no EFFECT, ask a stalled `decide` again."""
    if is_all and run is None and expected_attempts is None:
        _check_filter("machine", machine, [*store.machines])
        run_ids = store.retry_stalled(actor=actor, machine=machine)
        if as_json:
            _print_json({"retried": run_ids})
        else:
            click.echo(f"A worker will try {render.format_run_count(len(run_ids))} again.")
        return
    if is_all or run is None or machine is not None:
        raise click.UsageError("Give either RUN, or --stalled and optionally --machine.")
    store.retry(run, effect, actor=actor, expected_attempts=expected_attempts)
    if as_json:
        _print_json({"retried": effect or run})
    else:
        click.echo(f"A worker will try {escape_unprintable(effect or run)} again.")


@command.command("dismiss")
@click.argument("run")
@click.argument("effect")
@actor_option
@_expected_attempts_option
@_with_store("write")
def dismiss_effect(
    store: Store, as_json: bool, run: str, effect: str, actor: str, expected_attempts: int | None
) -> None:
    """Remove an effect in doubt without running it again."""
    store.dismiss(run, effect, actor=actor, expected_attempts=expected_attempts)
    if as_json:
        _print_json({"dismissed": effect})
    else:
        click.echo(f"{escape_unprintable(effect)} will not be tried again.")


@command.command("delete")
@click.argument("runs", nargs=-1)
@click.option(
    "--ended-before",
    type=parse_time,
    metavar="TIME",
    help="Every tree that ended before this ISO 8601 time (by default UTC), or this long ago: 30d.",
)
@click.option("--machine", help="With --ended-before, only trees whose root is of this machine.")
@_with_store("write")
def delete_runs(
    store: Store,
    as_json: bool,
    runs: tuple[str, ...],
    ended_before: datetime | None,
    machine: str | None,
) -> None:
    """Delete ended runs for good, each with its descendants, journal and evidence."""
    if bool(runs) == (ended_before is not None) or (runs and machine is not None):
        raise click.UsageError("Give either RUNS, or --ended-before and optionally --machine.")
    _check_filter("machine", machine, [*store.machines])
    count = store.delete_runs(ended_before=ended_before, machine=machine, run_ids=runs or None)
    if as_json:
        _print_json({"deleted": count})
    else:
        click.echo(f"Deleted {render.format_run_count(count)}.")


@command.command("rollback")
@click.argument("machine")
@actor_option
@_with_store("write")
def roll_back(store: Store, as_json: bool, machine: str, actor: str) -> None:
    """Make the revision of MACHINE in --modules the newest, after a rollback or a revert.

    Lists the runs that this revision cannot load, and exits with 1 if there are any.
    """
    _check_filter("machine", machine, [*store.machines])
    digest = store.machines[machine].DIGEST
    store.roll_back(store.machines[machine], actor=actor)
    findings = [f for f in store.doctor() if (f.machine, f.kind) == (machine, "unreadable")]
    if as_json:
        _print_json({"machine": machine, "spec": digest, "findings": [*map(asdict, findings)]})
    else:
        click.echo(f"{machine}: revision {digest} is now the newest.")
        if findings:
            click.echo(render.format_findings(findings))
    raise SystemExit(1 if findings else 0)
