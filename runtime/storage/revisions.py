"""The order of each machine's revisions: that in which writers first opened the store with them."""

from collections.abc import Iterable

from ..machine import Machine
from .database import Database


def register_revisions(db: Database, machines: Iterable[Machine]) -> None:
    """Make each revision that the store has not seen the newest of its machine."""
    with db.transaction(write=False):
        unknown = [each for each in machines if each.DIGEST not in list_revisions(db, each)]
    if unknown:
        with db.transaction(write=True) as now:
            db.lock_schema()
            for machine in unknown:
                if machine.DIGEST not in list_revisions(db, machine):
                    activate_revision(db, machine, now, None)


def activate_revision(db: Database, machine: Machine, now: float, actor: str | None) -> None:
    """Make the revision of `machine` the newest. The caller holds the schema lock."""
    db.execute(
        "INSERT INTO statebound_revisions (machine, spec, position, activated_at, actor)"
        " SELECT ?, ?, coalesce(max(position), 0) + 1, ?, ? FROM statebound_revisions"
        " WHERE machine = ? ON CONFLICT (machine, spec) DO UPDATE SET"
        " position = excluded.position, activated_at = excluded.activated_at,"
        " actor = excluded.actor",
        (machine.MACHINE, machine.DIGEST, now, actor, machine.MACHINE),
    )


def list_revisions(db: Database, machine: Machine) -> list[str]:
    """The digests of all revisions with the name of `machine`, oldest first."""
    query = "SELECT spec FROM statebound_revisions WHERE machine = ? ORDER BY position"
    return [digest for (digest,) in db.execute(query, (machine.MACHINE,))]


def split_revisions(db: Database, machine: Machine) -> tuple[list[str], list[str]]:
    """The digests that are older and newer than `machine`. An unregistered one is the newest."""
    digests = [*list_revisions(db, machine), machine.DIGEST]
    index = digests.index(machine.DIGEST)
    return digests[:index], digests[index + 1 : -1]
