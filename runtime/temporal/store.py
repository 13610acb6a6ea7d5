"""`Store` for a temporal:// location."""

import secrets
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, NoReturn, override

from ..encoding import check_count, check_name
from ..errors import StoreError, UnknownRun, UnreadableRun
from ..machine import Machine, select_loaded_machine
from ..policy import requests
from ..policy.children import list_descendant_machines
from ..policy.run import Run
from ..records import Evidence, Finding, Record, Replay, Summary, Unfinished
from ..storage.database import Mode
from ..storage.doctor import build_store_options
from ..store import Store
from . import doctor, trees
from .connection import Connection
from .ledger import Entry, Ledger, create_ledger, list_evidence, list_records
from .payloads import Message, check_event
from .repository import TemporalRepository, map_concurrently
from .revisions import register_revision


class TemporalStore(Store):
    temporal_repository: TemporalRepository

    @override
    def _open_location(self, location: str, mode: Mode, clock: Callable[[], float] | None) -> None:
        if clock is not None:
            raise StoreError("`clock` is not supported on Temporal, whose server keeps the time")
        family = list_descendant_machines(self.machines, self.machines)
        if mode != "read" and (missing := [name for name in family if name not in self.machines]):
            raise StoreError(
                "on Temporal, a store that writes needs the modules of its machines' descendants;"
                f" add {', '.join(missing)}"
            )
        self._connection = Connection(location, self.machines)
        self._run = self._connection.run_coroutine
        self.temporal_repository = TemporalRepository(self._connection, self.machines, mode)
        try:
            self._run(self._connection.check_namespace())
            for machine in self.machines.values() if mode != "read" else ():
                self._run(register_revision(self._connection.client, machine))
        except BaseException:
            self.close()
            raise

    @property
    @override
    def location(self) -> str:
        return self._connection.location

    @override
    def close(self) -> None:
        self._connection.close()

    @override
    def send(
        self,
        run_id: str,
        event: str,
        args: Mapping[str, object] | None = None,
        *,
        by: str,
        actor: str | None = None,
        key: str | None = None,
        expected_seq: int | None = None,
    ) -> Any:
        request = requests.build_request(event, args, by, actor, key, expected_seq)
        try:
            check_event([event, by], request.args)
        except ValueError as error:
            raise self.machine_of(run_id).Refused("bad_argument", str(error)) from None
        return self._run(self._send_request(run_id, request))

    @override
    def transaction(
        self, connection: object = None, *, run_ids: Iterable[str] | None = None
    ) -> NoReturn:
        raise StoreError(
            "`transaction` is not supported on Temporal, which cannot change several workflows"
            " atomically or join a SQL transaction; send each event with a `key`"
        )

    @override
    def load(self, run_id: str) -> Any:
        return self._run(self.temporal_repository.load_run(self._read_ledger(run_id))).state

    @override
    def machine_of(self, run_id: str) -> Machine:
        return self.temporal_repository.get_machine(self._read_ledger(run_id))

    @override
    def runs(
        self, *, machine: str | None = None, status: str | None = None, limit: int | None = None
    ) -> list[Summary]:
        check_count("limit", limit)
        ledgers = self._run(self.temporal_repository.list_ledgers())
        summaries = self._summarize_runs(e for e in ledgers if machine in (None, e.machine))
        return [
            each
            for each in sorted(summaries, key=lambda each: (-each.updated_at, each.run_id))
            if status in (None, each.status, each.kind) or each.status.startswith(f"{status}.")
        ][:limit]

    @override
    def list_children(self, run_id: str) -> list[Summary]:
        ledgers = self._run(trees.read_descendants(self.temporal_repository, run_id, False))
        return self._summarize_runs(ledgers)

    @override
    def list_descendants(self, run_id: str) -> list[Summary]:
        ledgers = self._run(trees.read_descendants(self.temporal_repository, run_id))
        return self._summarize_runs(ledgers)

    @override
    def history(self, run_id: str, *, last: int | None = None) -> list[Record]:
        check_count("last", last)
        ledger = self._read_ledger(run_id)
        first_seq = 1 if last is None else max(1, ledger.summary["seq"] + 1 - last)
        records = list_records(ledger.segment)
        if not records or records[0].seq > first_seq:
            records = list_records(self._read_entries(ledger))
        return [record for record in records if record.seq >= first_seq and record.event]

    @override
    def evidence(self, run_id: str) -> list[Evidence]:
        return list_evidence(self._read_entries(self._read_ledger(run_id)))

    @override
    def unfinished(self, run_id: str) -> list[Unfinished]:
        return doctor.list_current_effects(self._read_ledger(run_id), time.time())

    @override
    def replay(self, run_id: str) -> Replay:
        return self._run(doctor.replay_run(self.temporal_repository, run_id))

    @override
    def doctor(self, *, options: str | None = None) -> list[Finding]:
        if options is None:
            options = build_store_options(self.location, self.machines)
        return self._run(doctor.list_findings(self.temporal_repository, options))

    @override
    def retry_stalled(self, *, actor: str, machine: str | None = None) -> list[str]:
        check_name("actor", actor)
        self.temporal_repository.check_writable()
        run_ids = []
        for ledger in self._run(self.temporal_repository.list_ledgers()):
            is_stalled = "stalled" in ledger.counters and ledger.summary["kind"] == "active"
            if is_stalled and machine in (None, ledger.machine):
                with suppress(UnknownRun, UnreadableRun):
                    self._retry_decision(ledger.run_id, actor)
                    run_ids.append(ledger.run_id)
        return run_ids

    @override
    def roll_back(self, machine: Machine, *, actor: str) -> None:
        machine = select_loaded_machine(self.machines, machine)
        check_name("actor", actor)
        self.temporal_repository.check_writable()
        self._run(register_revision(self._connection.client, machine, actor))

    @override
    def _insert_run(self, build_run: Callable[[float], Run]) -> Any:
        run = build_run(time.time())
        self._run(self.temporal_repository.insert_ledger(create_ledger(run, uuid.uuid4().hex)))
        return run.state

    @override
    def _retry_decision(self, run_id: str, actor: str) -> None:
        self._execute_update(run_id, {"type": "retry_decision", "actor": actor})

    @override
    def _resolve_effect(
        self, run_id: str, effect_id: str, actor: str, attempts: int | None, is_retried: bool
    ) -> None:
        message = {"type": "resolve_effect", "effect_id": effect_id, "actor": actor}
        self._execute_update(run_id, message | {"attempts": attempts, "is_retried": is_retried})

    @override
    def _delete_trees_by_id(self, run_ids: list[str]) -> int:
        self.temporal_repository.check_writable()
        return self._run(trees.delete_trees_by_id(self.temporal_repository, run_ids))

    @override
    def _delete_trees_by_age(self, ended_before: datetime, machine: str | None) -> int:
        self.temporal_repository.check_writable()
        timestamp = ended_before.timestamp()
        return self._run(trees.delete_trees_by_age(self.temporal_repository, timestamp, machine))

    async def _send_request(self, run_id: str, request: requests.Request) -> Any:
        repository = self.temporal_repository
        message = {"type": "send", "id": secrets.token_hex(8), "request": request}
        machine, reply = await repository.execute_update(run_id, message)
        if "refused" in reply:
            raise machine.Refused(*reply["refused"])
        await trees.confirm_cancellations(repository, reply["cancellations"])
        state = await repository.read_state(machine, run_id, reply)
        return state._replace(effects=tuple(map(machine.effect_from_dict, reply["effects"])))

    def _execute_update(self, run_id: str, message: Message) -> None:
        message = message | {"id": secrets.token_hex(8)}
        self._run(self.temporal_repository.execute_update(run_id, message))

    def _read_ledger(self, run_id: str) -> Ledger:
        return self._run(self.temporal_repository.read_ledger(run_id))

    def _read_entries(self, ledger: Ledger) -> list[Entry]:
        return self._run(self.temporal_repository.read_entries(ledger))

    def _summarize_runs(self, ledgers: Iterable[Ledger]) -> list[Summary]:
        async def summarize_run(ledger: Ledger) -> Summary:
            parent_id = ledger.parent["run_id"] if ledger.parent else None
            summary = Summary(
                ledger.run_id, ledger.machine, **ledger.summary, parent_run_id=parent_id
            )
            machine = self.machines.get(ledger.machine)
            if machine and ledger.spec != machine.DIGEST:  # its status may have been renamed
                with suppress(UnreadableRun):
                    run = await self.temporal_repository.load_run(ledger)
                    return replace(summary, status=run.state.status, kind=run.kind)
            return summary

        return self._run(map_concurrently(summarize_run, [*ledgers]))
