"""Locks and loads many runs with few queries, so that one commit covers all their steps."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import UnknownRun
from ..records import Unfinished
from .repository import RunRepository
from .tables import EFFECT_COLUMNS, EFFECT_ORDER, parse_effects
from .transaction import COLUMNS, Row, RunTransaction, StoredRun

_SELECT_VERSIONS = "SELECT run_id, version FROM statebound_runs WHERE run_id {ids}"
_SELECT_ROWS = f"SELECT run_id, {COLUMNS} FROM statebound_runs WHERE run_id {{ids}}"
_SELECT_EFFECTS = (
    f"SELECT run_id, {EFFECT_COLUMNS} FROM statebound_effects WHERE run_id {{ids}}"
    f" ORDER BY run_id, {EFFECT_ORDER}"
)
_MIN_RUNS_PER_SEND = 4


class KnownRun(NamedTuple):
    """What a worker last committed for a run of its own revision. No effect has a lease."""

    stored: StoredRun
    effects: Mapping[str, Unfinished]


class RunBatch:
    """Use it inside a write transaction. It never waits for a lock."""

    def __init__(
        self,
        repository: RunRepository,
        run_ids: Sequence[str],
        now: float,
        known_runs: Mapping[str, KnownRun] = frozendict(),
    ) -> None:
        """Those of `known_runs` whose version is unchanged are not read again."""
        self._repository, db = repository, repository.db
        rows, self.now = db.lock_by_ids(_SELECT_VERSIONS, [*known_runs], now)
        self._known_runs = {
            run_id: known
            for run_id, version in rows
            if version and (known := known_runs[run_id]).stored.row.version == version
        }
        unknown_ids = [run_id for run_id in run_ids if run_id not in self._known_runs]
        rows, self.now = db.lock_by_ids(_SELECT_ROWS, unknown_ids, self.now)
        self._rows = {row[0]: tuple.__new__(Row, row[1:]) for row in rows}
        self._effect_rows: dict[str, list[Sequence[object]]] = {}
        for row in db.select_by_ids(_SELECT_EFFECTS, [*self._rows]):
            self._effect_rows.setdefault(row[0], []).append(row[1:])
        self._changed_ids: set[str] = set()
        self._unsent_count, self._unsaved_count = 0, len(run_ids)

    def open_run(self, run_id: str) -> RunTransaction | None:
        """Return the run with its effects, or None if it is locked elsewhere.

        Raises `UnknownRun` or `UnreadableRun`, and then has changed nothing.
        """
        repository = self._repository
        if (known := self._known_runs.get(run_id)) and run_id not in self._changed_ids:
            transaction = RunTransaction(repository, run_id, known.stored, self.now)
            transaction.run.effects = known.effects
            return transaction
        if not (known or run_id in self._rows):
            if repository.db.select_by_ids(_SELECT_VERSIONS, [run_id]):
                return None
            raise UnknownRun(f"there is no run {run_id!r}")
        if run_id in self._changed_ids:
            transaction = repository.lock_run(run_id, self.now)
            transaction.load_effects()
            return transaction
        stored = repository.parse_row(run_id, self._rows[run_id], repository.cache.get_run(run_id))
        transaction = RunTransaction(repository, run_id, stored, self.now)
        effect_rows = self._effect_rows.get(run_id, ())
        transaction.run.effects, transaction.effect_leases = parse_effects(effect_rows, self.now)
        return transaction

    def save_run(self, transaction: RunTransaction) -> None:
        """Call this before opening the next run, whose row it may change."""
        transaction.save_changes()
        self._changed_ids.update(transaction.woken_ids)
        self._unsent_count, self._unsaved_count = self._unsent_count + 1, self._unsaved_count - 1
        # The server stores each half of the remaining runs while the worker plans the other.
        if self._unsent_count >= max(self._unsaved_count, _MIN_RUNS_PER_SEND):
            self._unsent_count = 0
            self._repository.db.start_writes()
