"""Stores what a run's steps do to its parent and its children, in the run's own transaction.

A transaction waits for a child's lock while it holds the parent's, and never the other way round.
A row of `statebound_children` links a child to its parent, and is in one of these phases:

    open        the child is running
    cancelling  its cancel event is due, but the writer that found so could not load the child
    cancelled   its cancel event was sent
    ended       it is terminal, and its result is to be delivered
    refused     the parent refused the result, and gets it again after each of its steps
    delivered   the parent has accepted the result, or never can
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import RunExists, StoreError, UnreadableRun
from ..machine import get_child_effects
from ..policy import children
from ..policy.clocks import apply_charged_event
from ..policy.effects import describe_refusal
from ..policy.requests import Request, keep_refused_result
from ..policy.run import Run
from .database import Database
from .tables import RunTables
from .transaction import RunTransaction, insert_run

if TYPE_CHECKING:
    from .repository import RunRepository

MAX_RUNS_PER_STEP = 100_000
"""Only specs whose `bounded_depth` is not proved can start children without end in one step."""
_LOCKED_RETRY_SECONDS = 0.02
_UNREADABLE_RETRY_SECONDS = 1

SELECT_TREE = """WITH RECURSIVE tree (run_id) AS (
    SELECT CAST(? AS TEXT) UNION ALL SELECT link.run_id
    FROM tree, (SELECT run_id, parent_run_id FROM statebound_children) AS link
    WHERE link.parent_run_id = tree.run_id
) SELECT run_id FROM tree"""
"""The ids of a run and of all its descendants."""


class Link(NamedTuple):
    run_id: str
    effect_id: str
    seq: int
    phase: str
    note: str | None


def list_links(db: Database, parent_id: str, *phases: str) -> list[Link]:
    """The links to the children of `parent_id` that are in `phases`, or to all, oldest first."""
    condition = f" AND phase IN ({', '.join('?' * len(phases))})" if phases else ""
    rows = db.execute(
        "SELECT run_id, effect_id, seq, phase, note FROM statebound_children"
        f" WHERE parent_run_id = ?{condition} ORDER BY seq, length(effect_id), effect_id",
        (parent_id, *phases),
    )
    return [Link(*row) for row in rows]


def list_ancestors(db: Database, run_id: str) -> list[str]:
    """The ids of the run's parent, of that run's parent, and so on up to the root."""
    ancestors, query = [], "SELECT parent_run_id FROM statebound_children WHERE run_id = ?"
    while row := db.execute(query, (run_id,)).fetchone():
        ancestors.append(run_id := row[0])
    return ancestors


def deliver_results(transaction: RunTransaction) -> None:
    """Send the locked run the result of each child that has ended. Call it before each plan."""
    parent, repository = transaction.run, transaction.repository
    if not get_child_effects(parent.machine):
        return
    links = list_links(repository.db, transaction.tables.run_id, "ended", "refused", "cancelling")
    open_children = children.map_open_children(parent) if links else {}
    for link in links:
        if link.phase == "cancelling":
            transaction.has_due_cancellations = True
        elif link.effect_id not in open_children:  # the effect is no child effect in this revision
            _set_phase(repository.db, link, "delivered")
        else:
            try:
                result = read_result(repository, parent, link, open_children[link.effect_id])
            except UnreadableRun:  # a worker with another revision of the child's module can
                transaction.retry_at = parent.now + _UNREADABLE_RETRY_SECONDS
            else:
                _apply_result(transaction, link, Request(*result, "child"))


def read_result(
    repository: RunRepository, parent: Run, link: Link, effect_name: str
) -> tuple[str, dict[str, Any]]:
    """A terminal run does not change, so it is read without a lock. Raises `UnreadableRun`."""
    child = repository.read_run(link.run_id, parent.now)
    if child.kind != "terminal":
        raise UnreadableRun(f"the run {link.run_id!r} has not ended under this revision")
    return children.build_result(parent.machine, effect_name, link.effect_id, child)


def _apply_result(transaction: RunTransaction, link: Link, request: Request) -> None:
    parent, db = transaction.run, transaction.tables.db
    try:
        apply_charged_event(parent, request.event, request.args, request.by)
    except parent.machine.Refused as refusal:
        if link.phase == "ended":
            keep_refused_result(parent, request, refusal.code)
            parent.warnings += (f"the result of the child {link.run_id} was refused: {refusal}",)
        if parent.kind != "terminal":
            if link.phase == "ended":
                _set_phase(db, link, "refused", describe_refusal(refusal))
            if transaction.refused_seq is None:
                transaction.refused_seq = parent.state.seq
            return
    _set_phase(db, link, "delivered")


def _set_phase(db: Database, link: Link, phase: str, note: str | None = None) -> None:
    """Changes nothing if the link has left `link.phase`, because its child has ended since."""
    db.execute(
        "UPDATE statebound_children SET phase = ?, note = ? WHERE run_id = ? AND phase = ?",
        (phase, note, link.run_id, link.phase),
    )


class TreeUpdate:
    """Follows one stored run's changes through its tree, to any depth and without recursion."""

    def __init__(self, repository: RunRepository, is_acknowledged: bool) -> None:
        """With `is_acknowledged`, a cancellation that cannot reach a child raises."""
        self.woken_ids: list[str] = []
        """The runs that became due."""
        self._repository, self._db = repository, repository.db
        self._is_acknowledged = is_acknowledged

    def propagate_changes(self, run: Run, has_due_cancellations: bool = False) -> None:
        stack, run_count = [self._update_relatives(run, has_due_cancellations)], 0
        while stack:
            if (child := next(stack[-1], None)) is None:
                stack.pop()
                continue
            self.woken_ids.append(child.state.run_id)
            stack.append(self._update_relatives(child, False))
            if (run_count := run_count + (child.state.seq == 0)) > MAX_RUNS_PER_STEP:
                raise StoreError(
                    f"a step of {run.state.run_id!r} starts more than {MAX_RUNS_PER_STEP:,} runs"
                )

    def _update_relatives(self, run: Run, has_due_cancellations: bool) -> Iterator[Run]:
        """Yield each child that was created or cancelled, once it is stored."""
        for seq, effect in run.new_children:
            child = children.create_child(run.machine, effect, self._repository.machines, run.now)
            try:
                insert_run(RunTables(self._db, child.state.run_id), child)
            except RunExists as error:  # that class would tell the caller that nothing was written
                raise StoreError(f"{effect['id']!r} cannot start its child: {error}") from None
            self._db.execute(
                "INSERT INTO statebound_children (run_id, parent_run_id, effect_id, seq, phase)"
                " VALUES (?, ?, ?, ?, 'open')",
                (child.state.run_id, run.state.run_id, effect["id"], seq),
            )
            yield child
        if run.cancel_seqs or has_due_cancellations:
            yield from self._cancel_children(run)
        if run.kind == "terminal":
            self._report_end(run)

    def _cancel_children(self, parent: Run) -> Iterator[Run]:
        parent_id = parent.state.run_id
        links = list_links(self._db, parent_id, "open", "cancelling")
        open_children = children.map_open_children(parent) if links else {}
        for link in links:
            name = open_children.get(link.effect_id)
            if name is None or (
                link.phase == "open" and link.seq > parent.cancel_seqs.get(name, -1)
            ):
                continue
            try:
                transaction = self._repository.lock_run(link.run_id, parent.now)
            except UnreadableRun as error:
                if self._is_acknowledged:
                    raise type(error)(f"{parent_id!r} cannot cancel its child: {error}") from None
                _set_phase(self._db, link, "cancelling")
                self._wake_run(parent_id, parent.now + _UNREADABLE_RETRY_SECONDS)
                continue
            _set_phase(self._db, link, "cancelled")
            if event := get_child_effects(parent.machine)[name]["cancel"]:
                children.cancel_child(transaction.run, event, parent_id)
                transaction.write_rows()
                yield transaction.run

    def _report_end(self, run: Run) -> None:
        """If the parent is locked, the child stays due, and its next plan tries again."""
        run_id = run.state.run_id
        query = "SELECT parent_run_id, phase FROM statebound_children WHERE run_id = ?"
        parent_id, phase = self._db.execute(query, (run_id,)).fetchone() or ("", "delivered")
        if phase in ("refused", "delivered"):
            return
        if phase != "ended":
            self._db.execute(
                "UPDATE statebound_children SET phase = 'ended' WHERE run_id = ?", (run_id,)
            )
        if self._db.try_lock_run(parent_id):
            self._wake_run(parent_id, run.now)
            self.woken_ids.append(parent_id)
        else:
            self._wake_run(run_id, run.now + _LOCKED_RETRY_SECONDS)

    def _wake_run(self, run_id: str, at: float) -> None:
        self._db.execute(
            "UPDATE statebound_runs SET wake_at = ?, version = 0"
            " WHERE run_id = ? AND (wake_at IS NULL OR wake_at > ?)",
            (at, run_id, at),
        )
