"""The `postgres` and `sqlite` targets: a trigger that holds a status column to the spec's moves."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ...language import Machine
from ...language.moves import Move, list_moves
from ..target import GenerateError, Options, render_template

OPTIONS = ("table", "column")

_MAX_NAME = 63  # bytes; PostgreSQL cuts a longer name short
# Before 3.47, SQLite raises only fixed texts, so to name a move it needs one for each pair.
_MAX_PAIRED = 64


def render_postgres(machine: Machine, options: Options) -> str:
    context = _build_context(machine, options, _quote_postgres_text)
    # Names and statuses stand between dollar quotes, so they must not hold the closing tag.
    interpolated = " ".join([*options.values(), *context["targets"]])
    suffix = f"_{_hash_text(interpolated)}" if "$" in interpolated else ""
    return render_template("sql/templates/postgres.sql.jinja", suffix=suffix, **context)


def render_sqlite(machine: Machine, options: Options) -> str:
    context = _build_context(machine, options, _quote_text)
    paired = len(context["targets"]) <= _MAX_PAIRED
    return render_template("sql/templates/sqlite.sql.jinja", paired=paired, **context)


def describe_subject(machine: Machine, options: Options) -> str:
    return "guard the column {1!r} of the table {0!r}".format(
        *_get_table_and_column(machine, options)
    )


def make_name_prefix(table: str, column: str) -> str:
    """The prefix of a script's objects. It omits the machine, so later scripts replace them."""
    prefix = f"statebound_{table}__{column}"
    if len(f"{prefix}_guard".encode()) <= _MAX_NAME:
        return prefix
    return f"{prefix.encode()[: _MAX_NAME - 20].decode(errors='ignore')}_{_hash_text(prefix)}"


def _list_moves_from_old_names(machine: Machine, moves: list[Move]) -> list[Move]:
    """A row that still holds a renamed status may take the new name, or move as if it had."""
    moves_by_source = defaultdict(list)
    for move in moves:
        moves_by_source[move.source].append(move)
    return [
        move._replace(source=old)
        for old, new in machine.spec.upgrade.renamed.get("statuses", {}).items()
        for move in (Move(old, new, None), *moves_by_source[new])
    ]


def _get_table_and_column(machine: Machine, options: Options) -> tuple[str, str]:
    return options.get("table", machine.spec.name), options.get("column", "status")


def _build_context(
    machine: Machine, options: Options, text: Callable[[str], str]
) -> dict[str, Any]:
    qualified, column = _get_table_and_column(machine, options)
    *schema, table = qualified.split(".", 1)
    for name in (*schema, table, column):
        if not name or not name.isprintable():
            raise GenerateError(
                f"{qualified!r} and {column!r} cannot name a table and its column:"
                " each name must be one line of printable text."
            )
    prefix = make_name_prefix(table, column)
    moves = list_moves(machine)
    moves += _list_moves_from_old_names(machine, moves)
    targets: dict[str, dict[str, None]] = {status: {} for status in machine.spec.statuses}
    for move in moves:
        if move.source is not None:
            targets.setdefault(move.source, {})[move.to] = None
    return {
        "machine": machine.spec.name,
        "statuses": machine.spec.statuses,
        "moves": moves,
        "first": dict.fromkeys(move.to for move in moves if move.source is None),
        "targets": targets,
        "schema": "".join(f"{_quote_identifier(name)}." for name in schema),
        "table": _quote_identifier(table),
        "column": _quote_identifier(column),
        "table_location": [table, *schema],
        "column_name": column,
        "object_name": lambda suffix: _quote_identifier(f"{prefix}_{suffix}"),
        "moves_table": _quote_identifier(f"{prefix}_moves"),
        "guard": _quote_identifier(f"{prefix}_guard"),
        "start": _quote_identifier(f"{prefix}_start"),
        "text": text,
        "listed": lambda values: ", ".join("NULL" if v is None else text(v) for v in values),
    }


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _quote_postgres_text(text: str) -> str:
    """In PostgreSQL a setting decides what a backslash means, except after an E."""
    return "E" + _quote_text(text.replace("\\", "\\\\")) if "\\" in text else _quote_text(text)


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
