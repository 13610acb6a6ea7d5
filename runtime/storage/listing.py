"""Summaries of runs, with the status names of the loaded revisions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..encoding import decode_json
from ..errors import UnreadableRun
from ..records import Summary
from .children import list_links
from .repository import RunRepository
from .tables import MAX_SEQ

_SELECT_SUMMARIES = """
    SELECT run_id, machine, spec, status, kind, seq, updated_at, state,
        (SELECT parent_run_id FROM statebound_children WHERE run_id = statebound_runs.run_id)
    FROM statebound_runs
"""


def list_summaries(
    repository: RunRepository,
    now: float,
    machine: str | None,
    status: str | None,
    limit: int | None,
) -> list[Summary]:
    """`status` is a status, a group of statuses or a kind."""
    changed_statuses = dict(_find_changed_statuses(repository, now))
    conditions, values = ["TRUE"], list[object]()
    if machine is not None:
        conditions.append("machine = ?")
        values.append(machine)
    # The database cannot filter by a status name that it does not hold yet.
    is_filtered_in_sql = not changed_statuses or status is None
    if is_filtered_in_sql and status is not None:
        conditions.append("(? IN (status, kind) OR substr(status, 1, CAST(? AS INTEGER)) = ?)")
        values += [status, len(status) + 1, f"{status}."]
    values.append(min(limit, MAX_SEQ) if is_filtered_in_sql and limit is not None else MAX_SEQ)
    rows = repository.db.execute(
        f"{_SELECT_SUMMARIES} WHERE {' AND '.join(conditions)}"
        " ORDER BY updated_at DESC, run_id LIMIT ?",
        values,
    )
    summaries = (_build_summary(row, changed_statuses) for row in rows)
    return [
        each
        for each in summaries
        if status in (None, each.status, each.kind) or each.status.startswith(f"{status}.")
    ][:limit]


def list_descendant_summaries(
    repository: RunRepository, now: float, run_id: str, is_recursive: bool
) -> list[Summary]:
    """The children of a run, oldest first. With `is_recursive`, each is followed by its own."""
    db, summaries = repository.db, []
    repository.read_row(run_id)
    stack = list_links(db, run_id)[::-1]
    while stack:
        child_id = stack.pop().run_id
        row = db.execute(f"{_SELECT_SUMMARIES} WHERE run_id = ?", (child_id,)).fetchone()
        summary, machine = _build_summary(row, {}), repository.machines.get(row[1])
        if machine and row[2] != machine.DIGEST:
            with suppress(UnreadableRun):
                run = repository.read_run(child_id, now)
                summary = replace(summary, status=run.state.status, kind=run.kind)
        summaries.append(summary)
        if is_recursive:
            stack += list_links(db, child_id)[::-1]
    return summaries


def _build_summary(
    row: Sequence[Any], changed_statuses: Mapping[tuple[str, str, str], tuple[str, str]]
) -> Summary:
    run_id, machine, spec, status, kind, seq, updated_at, text, parent_run_id = row
    status, kind = changed_statuses.get((machine, spec, status), (status, kind))
    try:
        data = decode_json(text)
        reason, used = data["reason"], {name: b["used"] for name, b in data["budgets"].items()}
    except ValueError, TypeError, LookupError, AttributeError:  # the doctor reports a damaged row
        reason, used = "unreadable", {}
    return Summary(run_id, machine, status, kind, seq, updated_at, reason, used, parent_run_id)


def _find_changed_statuses(
    repository: RunRepository, now: float
) -> Iterator[tuple[tuple[str, str, str], tuple[str, str]]]:
    """Yield (machine, digest, stored status) with the new name and kind, where either differs."""
    digests = [machine.DIGEST for machine in repository.machines.values()]
    groups = repository.db.execute(
        "SELECT machine, spec, status, kind, min(run_id) FROM statebound_runs"
        f" WHERE TRUE{' AND spec != ?' * len(digests)} GROUP BY machine, spec, status, kind",
        digests,
    ).fetchall()
    for machine, spec, status, kind, run_id in groups:
        # Only `from_dict` knows the renames, and one run is representative of its group.
        with suppress(UnreadableRun):
            run = repository.load_run(run_id, repository.read_row(run_id), now)
            if (run.state.status, run.kind) != (status, kind):
                yield (machine, spec, status), (run.state.status, run.kind)
