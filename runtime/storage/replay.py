"""Rebuilds a run from its journal, and compares the result with the stored state."""

import reprlib
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from ..encoding import is_same_json
from ..errors import UnreadableRun
from ..machine import Machine
from ..records import Record, Replay
from .repository import RunRepository
from .tables import RunTables
from .transaction import Row


def replay_run(repository: RunRepository, run_id: str, now: float) -> Replay:
    row, tables = repository.read_row(run_id), RunTables(repository.db, run_id)
    machine = repository.get_machine(run_id, row)
    repository.check_revision(run_id, row)
    return replay_journal(machine, tables, row, lambda: repository.load_run(run_id, row, now).state)


def replay_journal(
    machine: Machine, tables: RunTables, row: Row, load_state: Callable[[], Any]
) -> Replay:
    journal = tables.list_records(0)
    crossings = [
        f"step {later.seq} crosses from revision {earlier.spec} to {later.spec}"
        for earlier, later in pairwise(journal)
        if earlier.spec != later.spec
    ]
    if row.spec != machine.DIGEST:
        crossings.append(f"the run is at revision {row.spec}, and the module at {machine.DIGEST}")
    # A module can replay only its own steps: those since the last change of revision.
    start_seq = journal[0].seq if journal else 0
    imported_state = tables.find_archived_state(start_seq, "imported")
    if imported_state is None:
        start_seq = 0
    unchecked_count = max(
        (each.seq + 1 - start_seq for each in journal if each.spec != machine.DIGEST), default=0
    )
    state, replayed_count, differences = None, 0, []
    if [record.seq for record in journal] != list(range(start_seq, row.seq + 1)):
        differences.append(f"the run is at step {row.seq}, but the journal does not count up to it")
    else:
        try:
            for record in journal[unchecked_count:]:
                if record.seq == start_seq and imported_state is not None:
                    state = machine.from_dict(imported_state)
                elif record.seq == 0:
                    state = machine.new_by_name(tables.run_id, record.args)
                else:
                    if state is None:
                        state = _load_state_before_upgrade(machine, tables, record.seq - 1)
                    state = machine.step(state, record.event, record.args, record.by)
                    replayed_count += 1
                differences += _compare_step(machine, state, record)
        except ValueError as error:
            differences.append(f"step {record.seq} cannot be replayed: {error}")
    try:
        stored_state = load_state()
    except UnreadableRun as error:
        differences.append(str(error))
    else:
        if state is not None:
            differences += _compare_values(
                "", machine.to_dict(stored_state), machine.to_dict(state)
            )
    return Replay(state, replayed_count, unchecked_count, crossings, differences)


def _load_state_before_upgrade(machine: Machine, tables: RunTables, seq: int) -> Any:
    if (data := tables.find_archived_state(seq, "upgraded")) is None:
        raise ValueError("the state from before the upgrade is missing")
    return machine.from_dict(data)


def _compare_step(machine: Machine, state: Any, record: Record) -> Iterator[str]:
    effects = [machine.effect_to_dict(effect) for effect in state.effects]
    if record.status != state.status:
        yield from _compare_values(f"step {record.seq}: status", record.status, state.status)
    if effects or record.effects:
        yield from _compare_values(f"step {record.seq}: effects", record.effects, effects)


def _compare_values(path: str, stored: Any, rebuilt: Any) -> Iterator[str]:
    if is_same_json(stored, rebuilt):
        return
    if isinstance(stored, dict) and isinstance(rebuilt, dict) and stored.keys() == rebuilt.keys():
        for key in stored:
            yield from _compare_values(f"{path}.{key}".removeprefix("."), stored[key], rebuilt[key])
    elif isinstance(stored, list) and isinstance(rebuilt, list) and len(stored) == len(rebuilt):
        for index, pair in enumerate(zip(stored, rebuilt, strict=True)):
            yield from _compare_values(f"{path}[{index}]", *pair)
    else:
        yield f"{path} is stored as {reprlib.repr(stored)}, and replays as {reprlib.repr(rebuilt)}"
