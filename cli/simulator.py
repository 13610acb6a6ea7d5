"""The commands of `statebound simulate`."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from ..language import SpecError, loads
from ..language.diagnostics import find_nearest_name
from ..language.interpreter import Refused, Step
from ..language.loader import parse_value
from ..language.loader.properties import parse_duration
from ..language.model import Decl
from ..language.simulation import MAX_TIMER_EVENTS, Simulation
from .render import simulation as render
from .render.traces import format_scenario
from .scenario_edits import plan_scenario_insertion

COMMANDS = {
    "state": "Show the state.",
    "events": "Show which events can happen, and why the others cannot.",
    "wait": "`wait 5m` lets time pass and fires the timers that are due; `wait` fires the next.",
    "undo": "Take back the last event or wait.",
    "scenario": "Print the run as a scenario.",
    "save": "`save NAME` adds the run to the spec's `scenarios`.",
    "help": "Show this list.",
    "quit": "End the simulation.",
}


class InputError(Exception):
    """A line that changed nothing, with the cause."""


def parse_assignments(words: Iterable[str], decls: Mapping[str, Decl]) -> dict[str, Any]:
    """Read `NAME=VALUE` words. Text and enumeration values are literal; the others are YAML."""
    values = {}
    for word in words:
        name, separator, text = word.partition("=")
        if not separator:
            raise InputError(f"Write `NAME=VALUE`, not `{word}`. Quote a value that has spaces.")
        is_literal = name in decls and decls[name].type.kind in ("text", "enum")
        values[name] = text if is_literal else _parse_yaml(text)
    return values


def _parse_yaml(text: str) -> Any:
    try:
        return parse_value(text)
    except SpecError as error:
        raise InputError(f"`{text}`: {error.diagnostics[0].message}") from None


class Simulator:
    def __init__(self, simulation: Simulation, path: Path) -> None:
        self.simulation, self.spec, self.path = simulation, simulation.machine.spec, path

    def run_line(self, line: str) -> Iterator[str]:
        """Carry out one line, and yield its output. Raises `InputError`, or `EOFError` to quit.

        An event's name takes precedence over a command's, which can also be written `:undo`.
        """
        word, rest = [*line.split(maxsplit=1), "", ""][:2]
        command = word.removeprefix(":")
        try:
            if word in self.spec.events:
                yield from self._send_event(word, rest)
            elif command in COMMANDS:
                yield from self._run_command(command, rest.strip())
            elif word and not word.startswith("#"):
                nearest = find_nearest_name(command, [*self.spec.events, *COMMANDS])
                advice = f"Did you mean `{nearest}`?" if nearest else "Try `help`."
                raise InputError(f"There is no event or command `{word}`. {advice}")
        except Refused as refusal:
            raise InputError(f"refused ({refusal.code}): {refusal}") from None
        except OverflowError as error:
            raise InputError(str(error)) from None

    def list_completions(self, line: str) -> list[str]:
        """The words that can take the place of the last word of `line`."""
        *before, prefix = line.lstrip().split(" ")
        options = [f"{name} " for name in (*self.spec.events, *COMMANDS)]
        if before:
            event = self.spec.events.get(before[0])
            options = []
            for name, decl in event.args.items() if event else ():
                values = ("true", "false") if decl.type.kind == "bool" else decl.type.values
                if event and event.settles and name == "ticket":
                    tickets = (t for t in self.simulation.state.open if t.name in event.settles)
                    values = tuple(ticket.id.partition(":")[2] for ticket in tickets)
                options += [f"{name}={shlex.quote(value)} " for value in values] or [f"{name}="]
        return [option for option in options if option.startswith(prefix)]

    def _send_event(self, name: str, text: str) -> Iterator[str]:
        event = self.spec.events[name]
        try:
            is_mapping = text.startswith("{")
            args = (
                _parse_yaml(text)
                if is_mapping
                else parse_assignments(shlex.split(text), event.args)
            )
        except ValueError as error:
            raise InputError(f"{error}.") from None
        ticket = None
        if event.settles and "ticket" in args:
            if not (match := re.fullmatch(r"([0-9]{1,9}):([0-9]{1,9})", str(args.pop("ticket")))):
                raise InputError("Write `ticket=SEQ:INDEX`, as `state` shows it.")
            ticket = int(match[1]), int(match[2])
        yield from self._describe_steps([self.simulation.send_event(name, args, ticket)])

    def _run_command(self, command: str, argument: str) -> Iterator[str]:
        simulation = self.simulation
        match command:
            case "undo" if not simulation.undo_action():
                raise InputError("There is nothing to undo.")
            case "state" | "undo":
                yield from render.format_state(simulation)
            case "events":
                yield from render.format_events(simulation, with_reasons=True)
            case "wait":
                yield from self._wait_for_timers(argument)
            case "scenario":
                yield "scenarios:"
                lines = format_scenario(argument or "simulated", simulation.build_trace())
                yield from (f"  {line}" for line in lines)
            case "save":
                yield self._save_scenario(argument or "simulated")
            case "help":
                yield "EVENT NAME=VALUE ...  Send an event. `EVENT {NAME: VALUE}` works too."
                yield from (f"{name:20}  {description}" for name, description in COMMANDS.items())
            case _:
                raise EOFError

    def _wait_for_timers(self, argument: str) -> Iterator[str]:
        seconds = parse_duration(f"{argument}s" if argument.isdecimal() else argument)
        if argument and seconds is None:
            raise InputError("A duration is `90`, `90s`, `30m`, `2h` or `7d`.")
        if not argument and not self.simulation.list_timers(self.simulation.state):
            raise InputError("No timer is armed. Send the event of another alarm by its name.")
        steps = self.simulation.advance_time(seconds)
        yield from self._describe_steps(steps) if steps else render.format_state(self.simulation)
        if len(steps) == MAX_TIMER_EVENTS:
            yield f"The wait stopped after {MAX_TIMER_EVENTS:,} timer events."

    def _describe_steps(self, steps: list[Step]) -> Iterator[str]:
        for step in steps:
            yield from render.format_changes(self.simulation, step)
        yield from render.format_events(self.simulation, with_reasons=False)

    def _save_scenario(self, name: str) -> str:
        """The file is written only if it still loads with the new scenario."""
        try:
            source = self.path.read_bytes().decode()
            if name in loads(source, self.path).spec.scenarios:
                raise ValueError("a scenario has that name already. Write `save NAME`")
            offset, text = plan_scenario_insertion(source, name, self.simulation.build_trace())
            updated = (source[:offset] + text + source[offset:]).encode()
            loads(updated, self.path)
            self.path.write_bytes(updated)
        except (OSError, ValueError, SpecError, yaml.YAMLError) as error:
            raise InputError(f"`{name}` was not saved: {error}") from None
        return f"Added the scenario `{name}` to {self.path}."
