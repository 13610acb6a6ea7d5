"""Maps a `policy.Run` to its row, and stores its changes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress, count
from operator import attrgetter, ne
from secrets import randbits
from time import time_ns
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import telemetry
from ..encoding import encode_json, encode_valid_json
from ..errors import RunExists
from ..machine import Machine
from ..policy.effects import WORKER_LOST
from ..policy.run import NewEvidence, Run
from ..policy.snapshots import Snapshot, restore_stored_form
from ..policy.timers import Timers
from ..records import Unfinished
from . import leases
from .tables import MAX_INLINE_LENGTH, RunTables

if TYPE_CHECKING:
    from .repository import RunRepository


class Row(NamedTuple):
    """A row of `statebound_runs`. The columns from `wake_at` to `stalled` are those of `Run`."""

    machine: str
    incarnation: int
    """Random, so that no cache takes this run for a deleted one with the same id."""
    seq: int
    spec: str
    """The digest of the revision that took the last step."""
    status: str
    kind: str
    updated_at: float
    upgraded_seq: int
    """The last step that changed `spec`. It rewrote the logs."""
    scheduled_spec: str
    """The digest of the revision that computed `wake_at`. A newer one computes it again."""
    worker: str | None
    lease_until: float
    queued_for: str
    """The kind of slot for which a call of the run waits, or "". `worker.slots` lists the kinds."""
    queued_at: float
    wake_at: float | None
    entered_seq: int
    last_relevant_seq: int
    last_invalidating_seq: int
    decided_seq: int
    not_before: float
    failure_count: int
    refusal: str | None
    stalled: str | None
    timers: str
    state: str
    version: int
    """Changes with the row and the run's effects. Other SQL sets it to 0, which matches none."""


class StoredRun(NamedTuple):
    """A row, with its `state` and its `timers` parsed."""

    row: Row
    snapshot: Snapshot
    timers: Timers


COLUMNS = ", ".join(Row._fields)
_RUN_COLUMNS = slice(Row._fields.index("wake_at"), Row._fields.index("timers"))
_version_counter = count()
_get_run_columns = attrgetter(*Row._fields[_RUN_COLUMNS])


def build_run(machine: Machine, stored: StoredRun, now: float) -> Run:
    row, snapshot, timers = stored
    if not row.spec == row.scheduled_spec == machine.DIGEST:
        # An alarm that this revision adds has been armed at least since the last step.
        timers = timers.apply_step(machine, None, snapshot.state, None, row.updated_at)
    columns: Any = row[_RUN_COLUMNS]
    return Run(machine, snapshot, timers, now, *columns)


def list_current_effects(tables: RunTables, row: Row, now: float) -> list[Unfinished]:
    """The unfinished effects. A started one with no lease is in doubt, even if not yet marked."""
    effects, effect_leases = tables.read_effects(now)
    is_leased = leases.is_held(row.worker, row.lease_until, now)
    return [
        replace(effect, phase="in_doubt", note=WORKER_LOST)
        if effect.phase == "started" and not (is_leased or effect.id in effect_leases)
        else effect
        for effect in effects.values()
    ]


def insert_run(tables: RunTables, run: Run) -> StoredRun:
    """Store a run that is new or imported. Raises `RunExists`."""
    digest, state, incarnation = run.machine.DIGEST, run.state, randbits(31)
    run.snapshot = run.snapshot._replace(incarnation=incarnation)
    position = (state.seq, digest, state.status, run.kind, run.now)
    columns = (run.machine.MACHINE, incarnation, *position, 0, digest, None, 0, "", 0)
    texts = (encode_json(run.timers), run.snapshot.text)
    row = Row._make((*columns, *_get_run_columns(run), *texts, _create_version(incarnation)))
    statement = (
        f"INSERT INTO statebound_runs (run_id, {COLUMNS})"
        f" VALUES (?{', ?' * len(row)}) ON CONFLICT DO NOTHING"
    )
    if not tables.db.execute(statement, (tables.run_id, *row)).rowcount:
        raise RunExists(f"the run {tables.run_id!r} exists already")
    _store_changes(tables, run, -1, run.now)
    telemetry.record_steps(tables.db, run, None)
    return StoredRun(row, run.snapshot, run.timers)


def _create_version(previous: int) -> int:
    """A row's counter would repeat after a rollback or a restore, and a test may freeze time."""
    return hash((previous, time_ns(), next(_version_counter)))


class RunTransaction:
    """A run inside a transaction. Change or replace `run`, and set the lease attributes."""

    effect_leases: Mapping[str, float] = frozendict()
    """With `run.effects`: the unexpired leases on single effects."""
    is_scheduled = False
    """`run.wake_at` comes from a plan of this revision."""
    woken_ids: Sequence[str] = ()
    """After `save_changes`: the parent and the descendants that it made due."""

    # `children.deliver_results` sets these.
    retry_at: float | None = None
    refused_seq: int | None = None
    has_due_cancellations = False

    def __init__(
        self, repository: RunRepository, run_id: str, stored: StoredRun, now: float
    ) -> None:
        self.repository, self.tables = repository, RunTables(repository.db, run_id)
        self.stored = stored
        """Saving replaces it. `row` stays as it was read."""
        self.row = row = stored.row
        self.run = build_run(repository.get_machine(run_id, row), stored, now)
        self.worker, self.lease_until, self.queued_for = row.worker, row.lease_until, row.queued_for

    def load_effects(self) -> None:
        self.run.effects, self.effect_leases = self.tables.read_effects(self.run.now)

    def save_changes(self, is_acknowledged: bool = False) -> None:
        """Store the run, start and cancel its children, and wake its parent.

        This may change the rows of those runs, so save each run before loading the next.
        With `is_acknowledged`, a cancellation that cannot reach a child raises `UnreadableRun`.
        """
        run = self.run
        if self.refused_seq is not None and self.refused_seq < run.state.seq:
            run.request_wake()
        if self.retry_at is not None and (run.wake_at is None or run.wake_at > self.retry_at):
            run.wake_at = self.retry_at
        self.write_rows()
        self.woken_ids = self.repository.update_tree(
            run, is_acknowledged, self.has_due_cancellations
        )

    def write_rows(self) -> None:
        """The part of `save_changes` that concerns this run alone."""
        tables, run, (row, old_snapshot, old_timers) = self.tables, self.run, self.stored
        state, digest, timers = run.snapshot.state, run.machine.DIGEST, run.timers
        upgraded_seq = row.upgraded_seq
        if run.new_steps:
            if row.spec != digest:
                self._archive_old_state()
                upgraded_seq = state.seq
            # The journal's times never decrease, even if the clock is set back.
            position = (state.seq, digest, state.status, run.kind, max(run.now, row.updated_at))
        else:
            position = (row.seq, row.spec, row.status, row.kind, row.updated_at)
            if row.spec != digest:  # the run's own revision still needs its timers
                alarms, tickets, clocks = old_timers
                timers = Timers(alarms, tickets, {**clocks, **timers.clocks})
        _store_changes(tables, run, row.seq, position[-1])
        telemetry.record_steps(tables.db, run, old_snapshot.state)
        columns = (
            row.machine,
            row.incarnation,
            *position,
            upgraded_seq,
            digest if self.is_scheduled or run.new_steps else row.scheduled_spec,
            self.worker,
            self.lease_until,
            self.queued_for,
            row.queued_at if self.queued_for == row.queued_for else run.now,
            *_get_run_columns(run),
            row.timers if timers == old_timers else encode_valid_json(timers),
            run.snapshot.text,
        )
        # SQLite rewrites the index of each column in the SET list, so list only those that changed.
        is_changed = bytes(map(ne, row, columns))  # noqa: B912
        if 1 in is_changed or run.changed_effect_ids:
            version = _create_version(row.version)
            values = (*compress(columns, is_changed), version, tables.run_id, row.seq)
            tables.db.write(_build_update(is_changed), values, 1)
            row = tuple.__new__(Row, (*columns, version))
            self.stored = tuple.__new__(StoredRun, (row, run.snapshot, timers))

    def _archive_old_state(self) -> None:
        """Keep the whole state of the old revision as evidence, and delete its logs."""
        tables = self.tables
        old_state, _ = restore_stored_form(self.row.state, tables.read_log)
        detail = encode_json({"to": self.run.machine.DIGEST, "state": old_state})
        tables.append_evidence(NewEvidence(self.row.seq, "upgraded", None, detail), self.run.now)
        tables.db.execute("DELETE FROM statebound_logs WHERE run_id = ?", (tables.run_id,))


def _store_changes(tables: RunTables, run: Run, stored_seq: int, step_time: float) -> None:
    write, run_id = tables.db.write, tables.run_id
    max_length = MAX_INLINE_LENGTH - len(run_id)
    for step in run.new_steps:
        if len(step.args) + len(step.effects) > max_length:
            args, effects = map(tables.shorten_text, (step.args, step.effects))
            step = step._replace(args=args, effects=effects)
        write(
            "INSERT INTO statebound_journal"
            " (run_id, at, spec, seq, event, args, sender, actor, key, status, effects)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (run_id, step_time, run.machine.DIGEST, *step),
        )
    for field, index, entry in run.new_log_entries:
        text = tables.shorten_text(entry) if len(entry) > max_length else entry
        write("INSERT INTO statebound_logs VALUES (?, ?, ?, ?)", (run_id, field, index, text))
    for effect_id in run.changed_effect_ids:
        if (effect := run.effects.get(effect_id)) is None:
            tables.delete_effect(effect_id)
        elif effect.seq > stored_seq:
            tables.insert_effect(effect)
        else:
            tables.update_effect(effect)
    for evidence in run.new_evidence:
        tables.append_evidence(evidence, run.now)


@cache
def _build_update(is_changed: bytes) -> str:
    assignments = "".join(f"{column} = ?, " for column in compress(Row._fields, is_changed))
    return f"UPDATE statebound_runs SET {assignments}version = ? WHERE run_id = ? AND seq = ?"
