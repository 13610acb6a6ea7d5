"""The doctor and `replay`, through the checks that the SQL hosts use."""

import time
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, cast

from ..errors import NewerRevision, UnreadableRun
from ..policy.effects import WORKER_LOST
from ..records import Finding, Record, Replay, Unfinished
from ..storage.doctor import UNSERVED_AFTER_SECONDS, RunCheck
from ..storage.replay import replay_journal
from ..storage.tables import RunTables
from ..storage.transaction import Row
from .ledger import Entry, Ledger, list_evidence, list_records
from .repository import TemporalRepository, map_concurrently


class _LedgerTables:
    """The methods of `RunTables` that the checks call."""

    def __init__(self, ledger: Ledger, entries: list[Entry]) -> None:
        self.run_id, self._ledger, self._entries = ledger.run_id, ledger, entries

    def list_records(self, first_seq: int, last_seq: float = float("inf")) -> list[Record]:
        steps = (e for e in self._entries if e[0] == "step" and first_seq <= e[3] <= last_seq)
        return list_records(steps)

    def find_archived_state(self, seq: int, kind: str) -> Any:
        items = reversed(list_evidence(self._entries))
        return next((e.detail["state"] for e in items if (e.seq, e.kind) == (seq, kind)), None)

    def read_effects(self, now: float) -> tuple[dict[str, Unfinished], dict[str, float]]:
        effects = list_current_effects(self._ledger, now)
        return {e.id: e for e in effects}, {e.id: now for e in effects}


def _view_as_sql(ledger: Ledger, entries: list[Entry]) -> tuple[RunTables, Row]:
    row = SimpleNamespace(
        **ledger.summary, machine=ledger.machine, spec=ledger.spec, worker=None, lease_until=0
    )
    return cast(RunTables, _LedgerTables(ledger, entries)), cast(Row, row)


def list_current_effects(ledger: Ledger, now: float) -> list[Unfinished]:
    """The unfinished effects. A started one with no lease is in doubt, even if not yet marked."""
    leased_ids = {call["key"] for call in ledger.calls.values() if call["lease_until"] > now}
    return [
        replace(effect, phase="in_doubt", note=WORKER_LOST)
        if effect.phase == "started" and effect.id not in leased_ids
        else effect
        for effect in ledger.list_effects()
    ]


async def replay_run(repository: TemporalRepository, run_id: str) -> Replay:
    ledger = await repository.read_ledger(run_id)
    machine = await repository.select_machine(ledger, ledger.spec)
    tables, row = _view_as_sql(ledger, await repository.read_entries(ledger))
    return replay_journal(machine, tables, row, lambda: ledger.load_run(machine, 0).state)


async def list_findings(repository: TemporalRepository, options: str) -> list[Finding]:
    ledgers = {ledger.run_id: ledger for ledger in await repository.list_ledgers()}

    async def check_run(ledger: Ledger) -> list[Finding]:
        root_id = ledger.parent and ledger.parent["root_run_id"]
        try:
            findings = await _check_run(repository, ledger, ledgers, options)
        except UnreadableRun as error:
            is_newer = isinstance(error, NewerRevision)
            if is_newer and ledger.summary["kind"] == "terminal" and not ledger.effects:
                return []
            kind = "newer_revision" if is_newer else "unreadable"
            findings = [_create_finding(ledger, kind, ledger.spec, str(error))]
        return [replace(finding, root_run_id=root_id or None) for finding in findings]

    findings = [f for each in await map_concurrently(check_run, ledgers.values()) for f in each]
    return sorted(
        findings, key=lambda f: (f.root_run_id or f.run_id, bool(f.root_run_id), f.run_id)
    )


async def _check_run(
    repository: TemporalRepository, ledger: Ledger, ledgers: dict[str, Ledger], options: str
) -> list[Finding]:
    await repository.select_machine(ledger, ledger.revision)
    run = await repository.load_run(ledger)
    entries = await repository.read_entries(ledger) if run.kind == "parked" else []
    check = RunCheck(*_view_as_sql(ledger, entries), run, options)
    findings = [*check.check_status(), *check.check_alarms(), *check.check_effects()]
    for call in ledger.calls.values():
        if call.get("is_cancelled") and call["lease_until"] > run.now:
            message = "its handler was cancelled, and is still running"
            findings.append(_create_finding(ledger, "overdue", call["key"], message))
    for effect_id, link in ledger.links.items():
        name = link.get("run_id", effect_id)
        child = ledgers.get(name)
        if "note" in link:
            findings.append(_create_finding(ledger, "refused_result", name, link["note"]))
        elif (child or ledger).summary["updated_at"] + UNSERVED_AFTER_SECONDS > time.time():
            continue
        elif child is None:
            message = "the workflow of this child has not been started, or was terminated"
            findings.append(_create_finding(ledger, "unserved", name, message))
        elif child.summary["kind"] == "terminal":
            message = "no worker has delivered the result of this child"
            findings.append(_create_finding(ledger, "unserved", name, message))
    return findings


def _create_finding(ledger: Ledger, kind: Any, name: str, message: str) -> Finding:
    since, seq = ledger.summary["updated_at"], ledger.summary["seq"]
    return Finding(kind, ledger.run_id, ledger.machine, name, since, message, seq=seq)
