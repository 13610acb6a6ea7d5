"""The read-only health check: finds the runs that need an operator."""

import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import NewerRevision, UnreadableRun
from ..machine import Machine
from ..policy.children import map_open_children
from ..policy.run import Run
from ..records import Finding
from .children import list_ancestors, list_links, read_result
from .database import Database
from .overdue import list_overdue_findings
from .repository import RunRepository
from .tables import RunTables
from .transaction import COLUMNS, Row, list_current_effects

UNSERVED_AFTER_SECONDS = 60
_EXAMPLE_VALUES = {"bool": False, "text": "", "data": None}


def list_findings(repository: RunRepository, now: float, options: str | None) -> list[Finding]:
    """`options` are the command-line options that select this store, in the printed commands."""
    db = repository.db
    if options is None:
        options = build_store_options(db.name, repository.machines)
    query = "SELECT DISTINCT run_id FROM statebound_effects"
    ids_with_effects = {run_id for (run_id,) in db.execute(query, ())}
    conditions, values = ["kind != 'terminal'", f"run_id IN ({query})"], []
    for name, machine in repository.machines.items():
        # A status that was terminal may be active in this revision.
        terminal = [status for status, kind in machine.STATUSES.items() if kind == "terminal"]
        conditions.append(f"(machine = ?{' AND status != ?' * len(terminal)})")
        values += [name, *terminal]
    query = f"SELECT run_id, {COLUMNS} FROM statebound_runs WHERE {' OR '.join(conditions)}"
    findings: list[Finding] = []
    for run_id, *columns in sorted(db.execute(query, values).fetchall()):
        row = Row(*columns)
        has_effects = run_id in ids_with_effects
        try:
            run = repository.load_run(run_id, row, now)
            check = RunCheck(RunTables(db, run_id), row, run, options)
            findings += [*check.check_status(), *check.check_alarms()]
            findings += check.check_effects() if has_effects else ()
            findings += check.check_children(repository)
        except UnreadableRun as error:
            is_newer = isinstance(error, NewerRevision)
            if row.kind != "terminal" or has_effects or not is_newer:
                kind: Any = "newer_revision" if is_newer else "unreadable"
                details = (run_id, row.machine, row.spec, row.updated_at, str(error))
                findings.append(Finding(kind, *details, seq=row.seq))
    return _group_by_root(db, [*findings, *list_overdue_findings(db, now)])


def _group_by_root(db: Database, findings: list[Finding]) -> list[Finding]:
    """Set `root_run_id`, and sort the findings of descendants after those of their root."""
    ancestors = {run_id: list_ancestors(db, run_id) for run_id in {f.run_id for f in findings}}
    return sorted(
        (
            replace(f, root_run_id=ancestors[f.run_id][-1]) if ancestors[f.run_id] else f
            for f in findings
        ),
        key=lambda f: (f.root_run_id or f.run_id, len(ancestors[f.run_id]), f.run_id),
    )


def build_store_options(location: str, machines: Mapping[str, Machine]) -> str:
    files = [getattr(machine, "__file__", None) for machine in machines.values()]
    directories = dict.fromkeys(str(Path(file).parent) for file in files if file)
    modules = [word for directory in directories for word in ("--modules", directory)]
    return shlex.join(["--store", location, *modules])


class RunCheck:
    def __init__(self, tables: RunTables, row: Row, run: Run, options: str) -> None:
        self._tables, self._row, self._run, self._options = tables, row, run, options
        self._create_finding = partial(
            Finding, run_id=tables.run_id, machine=row.machine, seq=row.seq
        )

    def check_status(self) -> Iterator[Finding]:
        """Report a parked or a stalled run."""
        run, state, seq = self._run, self._run.state, self._run.entered_seq
        if run.kind == "parked" and state.status not in getattr(run.machine, "PARKED_WAITS", ()):
            if not (records := self._tables.list_records(seq, seq)):
                raise UnreadableRun(f"the journal of the run {state.run_id!r} lacks step {seq}")
            texts = self._list_text_arguments(records[0].effects)
            yield self._create_finding(
                "parked",
                name=state.reason,
                since=records[0].at,
                message=f"{state.status}, because of {state.reason}",
                question=texts[0][1] if texts else None,
                context=dict(texts[1:]),
                commands=self._build_send_commands(),
            )
        elif run.stalled and run.kind == "active":
            yield self._create_finding(
                "stalled",
                name="decide",
                since=self._row.updated_at,
                message=run.stalled,
                commands=(self._build_command("retry", [], []),),
            )

    def check_alarms(self) -> Iterator[Finding]:
        for at, alarm, event, ticket in self._run.list_deadlines():
            if at <= self._run.now:
                message = self._run.machine.ALARMS[alarm]["when"]
                if event:
                    message += f"; {event} is due" + (f" for {ticket}" if ticket else "")
                yield self._create_finding("alarm", name=alarm, since=at, message=message)

    def check_effects(self) -> Iterator[Finding]:
        now = self._run.now
        for effect in list_current_effects(self._tables, self._row, now):
            create_finding = partial(self._create_finding, name=effect.id, since=effect.since)
            if effect.phase == "in_doubt":
                flags = ["--expected-attempts", str(effect.attempts)]
                commands = [
                    self._build_command(v, [effect.id], flags) for v in ("retry", "dismiss")
                ]
                message = f"{effect.name} may or may not have happened: {effect.note}"
                yield create_finding("in_doubt", message=message, commands=tuple(commands))
            elif effect.phase != "started" and effect.since + UNSERVED_AFTER_SECONDS <= now:
                action = "started" if effect.phase == "pending" else "applied the result of"
                yield create_finding("unserved", message=f"no worker has {action} {effect.name}")

    def check_children(self, repository: RunRepository) -> Iterator[Finding]:
        """Report each ended child whose result has not been delivered."""
        run = self._run
        if not (open_children := map_open_children(run)):
            return
        for link in list_links(repository.db, self._tables.run_id, "ended", "refused"):
            since = repository.read_row(link.run_id).updated_at
            create_finding = partial(self._create_finding, name=link.run_id, since=since)
            if link.phase == "refused":
                message = f"it is sent again after each step, and was refused with {link.note}"
                yield create_finding("refused_result", message=message)
            elif link.effect_id in open_children:
                try:
                    read_result(repository, run, link, open_children[link.effect_id])
                except UnreadableRun as error:
                    is_newer = isinstance(error, NewerRevision)
                    message = f"the result of a child cannot be read: {error}"
                    yield create_finding(
                        "newer_revision" if is_newer else "unreadable", message=message
                    )
                else:
                    if since + UNSERVED_AFTER_SECONDS <= run.now:
                        message = "no worker has delivered the result of this child"
                        yield create_finding("unserved", message=message)

    def _list_text_arguments(self, effects: list[dict[str, Any]]) -> list[tuple[str, str]]:
        """The name and value of each text argument of `effects`, with `question` first."""
        texts = []
        for effect in effects:
            # An effect of an earlier revision may no longer have a declaration.
            declared = self._run.machine.EFFECTS.get(effect["name"], {}).get("args", {})
            for name, value in effect["args"].items():
                if isinstance(value, str) and declared.get(name, {}).get("type", "text") == "text":
                    texts.append((name, value))
        return sorted(texts, key=lambda text: text[0] != "question")

    def _build_send_commands(self) -> tuple[str, ...]:
        """A command for each enabled human event, with those that resume the run first."""
        machine, state = self._run.machine, self._run.state
        ranks = {}
        for event in machine.enabled(state):
            declaration = machine.EVENTS[event]
            if declaration["by"] != "human":
                continue
            args = {
                name: _choose_example(argument)
                for name, argument in declaration["args"].items()
                if "default" not in argument
            }
            if settles := declaration["settles"]:
                tickets = [t.effect.id for t in state.open_tickets if t.effect.name in settles]
                if not tickets:
                    continue
                args["ticket"] = tickets[0]
            try:
                next_kind = machine.STATUSES[machine.step(state, event, args, "human").status]
            except machine.Refused:
                next_kind = "parked"  # it needs other arguments than the examples
            flags = ["--by", "human", "--expected-seq", str(state.seq)]
            flags += ["--args", json.dumps(args)] if args else []
            command = self._build_command("send", [event], flags)
            ranks[command] = ["active", "parked", "terminal"].index(next_kind)
        return tuple(sorted(ranks, key=ranks.__getitem__))

    def _build_command(self, subcommand: str, arguments: list[str], flags: list[str]) -> str:
        run_id = self._tables.run_id
        options = " ".join(filter(None, [shlex.join(flags), '--actor "$(whoami)"', self._options]))
        if run_id.startswith("-"):
            return f"statebound runs {subcommand} {options} -- {shlex.join([run_id, *arguments])}"
        return f"statebound runs {subcommand} {shlex.join([run_id, *arguments])} {options}"


def _choose_example(argument: Mapping[str, Any]) -> Any:
    if argument["type"] == "int":
        return max(argument.get("min", 1), 1) if argument.get("max", 1) >= 1 else argument["max"]
    return (
        argument["values"][0] if argument["type"] == "enum" else _EXAMPLE_VALUES[argument["type"]]
    )
