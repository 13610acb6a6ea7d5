"""Loads runs from a database, with a cache of parsed states."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from json import JSONDecodeError

from ..encoding import decode_json, is_name
from ..errors import NewerRevision, UnknownRun, UnreadableRun
from ..machine import Machine
from ..policy.run import Run
from ..policy.snapshots import Snapshot, load_snapshot
from ..policy.timers import Timers
from .cache import RunCache
from .children import TreeUpdate
from .database import Database
from .locks import shorten_lock_timeout
from .revisions import split_revisions
from .tables import RunTables
from .transaction import COLUMNS, Row, RunTransaction, StoredRun, build_run, insert_run

_SELECT_ROW = f"SELECT {COLUMNS} FROM statebound_runs WHERE run_id = ?"
_SELECT_VERSION = "SELECT version FROM statebound_runs WHERE run_id = ?"
_SELECT_STEP_TIME = "SELECT at FROM statebound_journal WHERE run_id = ? AND seq = ?"


class RunRepository:
    def __init__(
        self, db: Database, machines: Mapping[str, Machine], cache: RunCache | None = None
    ) -> None:
        self.db, self.machines, self.cache = db, machines, cache or RunCache()
        self._newer_digests: dict[str, tuple[int, list[str]]] = {}

    def insert_run(self, run: Run) -> StoredRun:
        """Store a new run and its children in the current transaction. Raises `RunExists`."""
        stored = insert_run(RunTables(self.db, run.state.run_id), run)
        self.update_tree(run, True, False)
        return stored

    def update_tree(
        self, run: Run, is_acknowledged: bool, has_due_cancellations: bool
    ) -> Sequence[str]:
        """Apply the stored changes of `run` to its relatives, and return those that became due."""
        if run.new_children or run.cancel_seqs or has_due_cancellations or run.kind == "terminal":
            update = TreeUpdate(self, is_acknowledged)
            update.propagate_changes(run, has_due_cancellations)
            return update.woken_ids
        return ()

    @contextmanager
    def open_run(self, run_id: str) -> Iterator[RunTransaction]:
        """Lock and load a run in a new transaction, and save it after the block."""
        with self.db.transaction(write=True) as now:
            transaction = self.lock_run(run_id, now)
            yield transaction
            if transaction.run.cancel_seqs:
                shorten_lock_timeout(self.db)
            transaction.save_changes()
        self.cache.put_run(run_id, transaction.stored)

    def lock_run(self, run_id: str, now: float) -> RunTransaction:
        """Lock and load a run in the current transaction."""
        db, stored = self.db, self.cache.get_run(run_id) if isinstance(run_id, str) else None
        if not (
            stored
            and db.is_embedded  # with a server, a second query would cost more than the whole row
            and stored.row.version
            and db.execute(_SELECT_VERSION, (run_id,)).fetchone() == (stored.row.version,)
            and stored.row.spec == self.machines[stored.row.machine].DIGEST
        ):
            row, now = self.lock_row(run_id, now)
            stored = self.parse_row(run_id, row, stored)
        return RunTransaction(self, run_id, stored, now)

    def read_run(self, run_id: str, now: float) -> Run:
        """Load a run in the current transaction, without a lock."""
        stored = self.read_stored_run(run_id)
        return build_run(self.machines[stored.row.machine], stored, now)

    def read_stored_run(self, run_id: str) -> StoredRun:
        return self.parse_row(run_id, self.read_row(run_id), self.cache.get_run(run_id))

    def read_row(self, run_id: str) -> Row:
        if is_name(run_id) and (values := self.db.execute(_SELECT_ROW, (run_id,)).fetchone()):
            return tuple.__new__(Row, values)
        raise UnknownRun(f"there is no run {run_id!r}")

    def lock_row(self, run_id: str, now: float) -> tuple[Row, float]:
        """Return the row, and the time at which its lock was acquired."""
        if is_name(run_id):
            values, now = self.db.select_for_update(_SELECT_ROW, run_id, now)
            if values:
                return tuple.__new__(Row, values), now
        raise UnknownRun(f"there is no run {run_id!r}")

    def load_run(self, run_id: str, row: Row, now: float) -> Run:
        """As `parse_row`, but it uses no cache."""
        return build_run(self.get_machine(run_id, row), self.parse_row(run_id, row, None), now)

    def parse_row(self, run_id: str, row: Row, cached: StoredRun | None) -> StoredRun:
        """Raises `NewerRevision`, or `UnreadableRun` with the cause."""
        machine = self.get_machine(run_id, row)
        if row.spec != machine.DIGEST:
            self.check_revision(run_id, row)
        if cached and cached.row == row:
            return cached
        try:
            snapshot = self._read_snapshot(machine, run_id, row, cached)
            return StoredRun(row, snapshot, Timers(*map(dict, decode_json(row.timers))))
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            # A plain ValueError names its cause. The others come from rows of the wrong shape.
            has_cause = isinstance(error, ValueError) and not isinstance(error, JSONDecodeError)
            cause = error if has_cause else f"its row is damaged ({error})"
            raise UnreadableRun(f"the run {run_id!r} cannot be loaded: {cause}") from None

    def get_machine(self, run_id: str, row: Row) -> Machine:
        if row.machine not in self.machines:
            raise UnreadableRun(f"the run {run_id!r} needs the module of the machine {row.machine}")
        return self.machines[row.machine]

    def check_revision(self, run_id: str, row: Row) -> None:
        """Raise `NewerRevision` if the run's revision is newer than the module's."""
        machine = self.get_machine(run_id, row)
        # A rollback can change the order at any time, so it is read once in each transaction.
        read_in, newer_digests = self._newer_digests.get(row.machine, (-1, []))
        if read_in != self.db.transaction_id:
            _, newer_digests = split_revisions(self.db, machine)
            self._newer_digests[row.machine] = self.db.transaction_id, newer_digests
        if row.spec in newer_digests:
            raise NewerRevision(
                f"the run {run_id!r} is at revision {row.spec} of {row.machine}, which is newer"
                f" than this module's revision {machine.DIGEST}; use the newer module, or make"
                " this one the newest with `statebound runs rollback`"
            )

    def _read_snapshot(
        self, machine: Machine, run_id: str, row: Row, cached: StoredRun | None
    ) -> Snapshot:
        """Read only the log entries that `cached` lacks, unless an upgrade has rewritten them.

        After a failover or the restore of a backup, another step may have the cached one's `seq`.
        The time of the step tells them apart.
        """
        earlier = None
        if cached and (old_row := cached.row).incarnation == row.incarnation:
            if old_row.state == row.state and old_row.updated_at == row.updated_at:
                return cached.snapshot
            is_earlier = (
                old_row.spec == row.spec == machine.DIGEST
                and row.upgraded_seq <= old_row.seq < row.seq
            )
            if is_earlier and (
                not any(map(cached.snapshot.log_sizes.get, machine.LOGS))
                or self.db.execute(_SELECT_STEP_TIME, (run_id, old_row.seq)).fetchone()
                == (old_row.updated_at,)
            ):
                earlier = cached.snapshot
        snapshot = load_snapshot(machine, row.state, RunTables(self.db, run_id).read_log, earlier)
        return snapshot._replace(incarnation=row.incarnation)
