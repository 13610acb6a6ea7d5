"""Sends deferred writes in one round trip, with one statement for all the rows of each."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import psycopg
from psycopg import generators
from psycopg.abc import PQGen
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from .postgres_connections import Connection
from .session import check_row_count

type Writes = Mapping[tuple[str, int | None], Sequence[Sequence[Any]]]

_MAX_PREPARED_STATEMENTS = 200
_ROWS = "jsonb_array_elements(CAST($1 AS JSONB)) AS batch (item)"


@lru_cache(1024)
def convert_placeholders(sql: str) -> str:
    return sql.replace("?", "%s")


class WritePipeline:
    """The server executes what is sent while the client goes on, until `finish`.

    It uses libpq directly, since psycopg's own pipeline makes system calls for each statement.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._expected_row_counts: list[int | None] = []
        connection.pgconn.enter_pipeline_mode()

    def send_writes(self, writes: Writes) -> None:
        pgconn, names = self._connection.pgconn, self._connection.statement_names
        for (sql, row_count), rows in writes.items():
            types = tuple(map(_infer_type, zip(*rows, strict=True)))
            statement, values = _build_set_statement(sql, types), [msgspec.json.encode(rows)]
            can_prepare = statement in names or len(names) < _MAX_PREPARED_STATEMENTS
            if self._connection.prepare_threshold is None or not can_prepare:
                pgconn.send_query_params(statement, values)
            else:
                if (name := names.get(statement)) is None:
                    name = names[statement] = b"statebound_%d" % len(names)
                    pgconn.send_prepare(name, statement)
                    self._expected_row_counts.append(None)
                pgconn.send_query_prepared(name, values)
            self._expected_row_counts.append(row_count and row_count * len(rows))
        pgconn.flush()

    def finish(self) -> None:
        """Wait for the results. Raises the first statement's error."""
        results = self._connection.wait(self._read_results())
        for result, expected_row_count in zip(results, self._expected_row_counts, strict=True):
            if result.status == ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
            check_row_count(result.command_tuples or 0, expected_row_count)

    def _read_results(self) -> PQGen[list[PGresult]]:
        pgconn, results = self._connection.pgconn, []
        pgconn.pipeline_sync()
        yield from generators.send(pgconn)
        for _ in self._expected_row_counts:
            results += yield from generators.fetch_many(pgconn)
        yield from generators.fetch(pgconn)  # that of the sync
        pgconn.exit_pipeline_mode()
        return results


def _infer_type(values: Sequence[object]) -> str:
    types = {*map(type, values)}
    if float in types:
        return "DOUBLE PRECISION"
    if int in types:
        return "BIGINT"
    return "NULL" if types == {type(None)} else "TEXT"


@lru_cache(1024)
def _build_set_statement(sql: str, types: tuple[str, ...]) -> bytes:
    """Rewrite an INSERT, UPDATE or DELETE of one row, so that it reads its values from JSON."""
    expressions = (
        "NULL" if name == "NULL" else f"CAST(item ->> {index} AS {name})"
        for index, name in enumerate(types)
    )
    sql = re.sub(r"\?", lambda _: next(expressions), sql)
    if sql.startswith("INSERT"):
        target, _, values = sql.partition(" VALUES (")
        return f"{target} SELECT {values.removesuffix(')')} FROM {_ROWS}".encode()
    keyword = "FROM" if sql.startswith("UPDATE") else "USING"
    return sql.replace(" WHERE ", f" {keyword} {_ROWS} WHERE ", 1).encode()
