"""Records, for the doctor, the handlers that are still running after their cancellation."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..records import Finding
from . import leases
from .database import Database


class OverdueHandler(NamedTuple):
    run_id: str
    effect_id: str
    effect_name: str
    duration: float
    """The seconds since its cancellation."""


def store_overdue_handlers(
    db: Database, worker_id: str, handlers: Iterable[OverdueHandler], lease: float
) -> None:
    """Replace the rows of `worker_id`. They expire after `lease` seconds."""
    with db.transaction(write=True, timeout=lease) as now:
        statement = "DELETE FROM statebound_overdue WHERE worker = ? OR lease_until < ?"
        db.execute(statement, (worker_id, now))
        for handler in handlers:
            values = (worker_id, *handler[:3], now - handler.duration, now + lease)
            db.write("INSERT INTO statebound_overdue VALUES (?, ?, ?, ?, ?, ?)", values)


def list_overdue_findings(db: Database, now: float) -> Iterator[Finding]:
    rows = db.execute(
        "SELECT run_id, machine, seq, effect_id, effect_name, since, owner, expires_at"
        " FROM statebound_runs JOIN (SELECT run_id, effect_id, effect_name, since,"
        " worker AS owner, lease_until AS expires_at FROM statebound_overdue) AS overdue"
        " USING (run_id) ORDER BY run_id, effect_id",
        (),
    ).fetchall()
    for run_id, machine, seq, effect_id, name, since, worker_id, lease_until in rows:
        if leases.is_held(worker_id, lease_until, now):
            message = (
                f"the handler of {name} was cancelled and is still running, in process"
                f" {worker_id.rsplit('/', 2)[1]}; it counts against its limits until it returns"
            )
            yield Finding("overdue", run_id, machine, effect_id, since, message, seq=seq)
