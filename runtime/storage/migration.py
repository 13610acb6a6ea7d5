"""The migration from schema 1, and queries on a schema 1 store that is open for reading only."""

import re

from . import schema

_RENAMED_COLUMNS = (
    ("statebound_runs", "entered", "entered_seq"),
    ("statebound_runs", "news", "last_relevant_seq"),
    ("statebound_runs", "decided", "decided_seq"),
    ("statebound_runs", "failures", "failure_count"),
    ("statebound_logs", "place", "entry_index"),
    ("statebound_evidence", "place", "entry_index"),
)
_ADDED_COLUMNS = (
    ("statebound_runs", "incarnation", "INTEGER", "-1"),
    ("statebound_runs", "upgraded_seq", "BIGINT", "0"),
    ("statebound_runs", "scheduled_spec", "TEXT", "''"),
    ("statebound_runs", "last_invalidating_seq", "BIGINT", "0"),
    ("statebound_runs", "queued_for", "TEXT", "''"),
    ("statebound_runs", "queued_at", "DOUBLE PRECISION", "0"),
    ("statebound_runs", "version", "BIGINT", "0"),
    ("statebound_effects", "lease_until", "DOUBLE PRECISION", "0"),
)
# Revisions are ordered by their first journal record.
_SELECT_REVISIONS = """
    SELECT machine, j.spec AS spec,
        row_number() OVER (PARTITION BY machine ORDER BY min(at), max(j.seq), j.spec) AS position,
        min(at) AS activated_at, NULL AS actor
    FROM statebound_journal AS j JOIN statebound_runs USING (run_id) GROUP BY machine, j.spec
"""
_SELECT_NO_CHILDREN = """
    SELECT '' AS run_id, '' AS parent_run_id, '' AS effect_id, 0 AS seq, '' AS phase, '' AS note
    WHERE FALSE
"""
_SELECT_NO_OVERDUE = """
    SELECT '' AS worker, '' AS run_id, '' AS effect_id, '' AS effect_name, 0 AS since,
        0 AS lease_until
    WHERE FALSE
"""

STATEMENTS = (
    *(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}" for table, old, new in _RENAMED_COLUMNS),
    *(
        f"ALTER TABLE {table} ADD COLUMN {name} {column_type} NOT NULL DEFAULT {default}"
        for table, name, column_type, default in _ADDED_COLUMNS
    ),
    *schema.REVISION_INDEXES,
    *schema.CHILDREN_STATEMENTS,
    *schema.WORKER_STATEMENTS,
    schema.TEXTS_TABLE,
    schema.REVISIONS_TABLE,
    f"INSERT INTO statebound_revisions {_SELECT_REVISIONS}",
    f"UPDATE statebound_schema SET version = {schema.VERSION}",
)


def translate_query(query: str) -> str:
    """Rewrite a SELECT so that it reads from schema 1 what it would read after the migration."""
    return re.sub(r"(?<=FROM )statebound_\w+", lambda match: _build_subquery(match[0]), query)


def _build_subquery(table: str) -> str:
    if table == "statebound_revisions":
        return f"({_SELECT_REVISIONS}) AS {table}"
    if table == "statebound_children":
        return f"({_SELECT_NO_CHILDREN}) AS {table}"
    if table == "statebound_overdue":
        return f"({_SELECT_NO_OVERDUE}) AS {table}"
    columns = [f"{old} AS {new}" for owner, old, new in _RENAMED_COLUMNS if owner == table]
    columns += [f"{value} AS {name}" for owner, name, _, value in _ADDED_COLUMNS if owner == table]
    return f"(SELECT {', '.join(['*', *columns])} FROM {table}) AS {table}"
