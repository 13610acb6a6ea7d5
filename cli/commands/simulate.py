"""`statebound simulate`."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click

from ...language import Machine
from ...language.interpreter import Refused
from ...language.replay import TraceMismatch
from ...language.simulation import Simulation
from ...language.trace import Trace
from ..errors import CommandError
from ..render.escape import escape_unprintable
from ..render.simulation import format_events, format_state
from ..simulator import InputError, Simulator, parse_assignments
from ..specs import check_specs, effort_option
from .diagram import load_machine, spec_argument


@click.command("simulate")
@spec_argument
@click.option("--param", "params", multiple=True, metavar="NAME=VALUE", help="A param of the run.")
@click.option("--scenario", metavar="NAME", help="Start where this scenario ends.")
@click.option("--counterexample", metavar="CHECK", help="Start where this check's trace ends.")
@effort_option
def command(
    spec: Path,
    params: tuple[str, ...],
    scenario: str | None,
    counterexample: str | None,
    effort: float,
) -> None:
    """Step a run by hand, with commands from a terminal or standard input.

    Type `help` for the commands. Without a terminal, it exits with 1 if a
    line was refused.
    """
    if scenario is not None and counterexample is not None:
        raise click.UsageError("Give --scenario or --counterexample, not both.")
    machine = load_machine(spec)
    start = _find_start(machine, spec, scenario, counterexample, effort)
    try:
        given = parse_assignments(params, machine.spec.params)
        simulation = Simulation(machine, Trace(start.params | given, start.steps, start.cycle))
    except (InputError, TraceMismatch, OverflowError) as error:
        raise CommandError(escape_unprintable(f"The run cannot start: {error}")) from None
    except Refused as error:
        raise CommandError(
            escape_unprintable(f"The param {error}. Use --param NAME=VALUE.")
        ) from None
    _print_lines([*format_state(simulation), *format_events(simulation, with_reasons=True)])
    sys.exit(_read_commands(Simulator(simulation, spec)))


def _find_start(
    machine: Machine, path: Path, scenario: str | None, check_id: str | None, effort: float
) -> Trace:
    if check_id is not None:
        report = check_specs([path], effort)[0].report
        traces = {c.id: c.trace for c in (report.checks if report else ()) if c.trace}
        name, kind = check_id, "a trace for the check"
    elif scenario is not None:
        traces = {item.name: item.trace for item in machine.spec.scenarios.values()}
        name, kind = scenario, "a scenario"
    else:
        return Trace({}, ())
    if name not in traces:
        message = f"The spec does not have {kind} `{name}`. It has: {', '.join(traces) or 'none'}."
        raise CommandError(escape_unprintable(message))
    return traces[name]


def _read_commands(simulator: Simulator) -> int:
    """Return the exit status."""
    is_terminal, has_failed = sys.stdin.isatty(), False
    if is_terminal:
        _enable_completion(simulator)
    while True:
        try:
            line = input("> ") if is_terminal else input().removeprefix("\ufeff")
            _print_lines([] if is_terminal or not line.strip() else [f"> {line.strip()}"])
            _print_lines(simulator.run_line(line))
        except (InputError, UnicodeDecodeError) as error:
            _print_lines([str(error)])
            has_failed = True
        except EOFError:
            return int(has_failed and not is_terminal)


def _enable_completion(simulator: Simulator) -> None:
    with suppress(ImportError):  # Windows has no readline
        import readline

        def complete_word(text: str, index: int) -> str | None:
            line = readline.get_line_buffer()[: readline.get_endidx()]
            return [*simulator.list_completions(line), None][index]

        readline.set_completer(complete_word)
        readline.set_completer_delims(" ")
        is_editline = readline.backend == "editline"
        readline.parse_and_bind("bind ^I rl_complete" if is_editline else "tab: complete")


def _print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(escape_unprintable(line))
