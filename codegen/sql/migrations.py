"""Keeps a generated guard installed under Django's and Alembic's migrations.

On SQLite both change a table by rebuilding it, which drops its triggers.
"""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Any

from . import make_name_prefix


def keep_guard_in_django(model: Any, script_path: str | Path, field: str = "status") -> None:
    """Apply the script after each `migrate`, and in the transaction of each table rebuild.

    Call this from `AppConfig.ready`.
    """
    django_db = import_module("django.db")
    table, column = model._meta.db_table, model._meta.get_field(field).column
    rebuild = re.compile(rf'ALTER TABLE "new__.*" RENAME TO "{re.escape(table)}"')

    def apply_guard(connection: Any) -> None:
        with closing(connection.cursor()) as cursor:
            if table not in connection.introspection.table_names(cursor):
                return
            columns = connection.introspection.get_table_description(cursor, table)
        if any(each.name == column for each in columns):
            _execute_script(connection.connection, connection.vendor, script_path)

    def restore_after_rebuild(execute: Any, sql: str, params: Any, many: bool, context: Any) -> Any:
        result = execute(sql, params, many, context)
        if rebuild.fullmatch(sql) and context["connection"].alias in guarded_aliases:
            apply_guard(context["connection"])
        return result

    def watch_rebuilds(using: str, **_: Any) -> None:
        connection = django_db.connections[using]
        if connection.vendor == "sqlite":
            # Data migrations that precede the first installation stay unguarded.
            moves_table = f"{make_name_prefix(table, column)}_moves"
            if moves_table in connection.introspection.table_names():
                guarded_aliases.add(using)
            if restore_after_rebuild not in connection.execute_wrappers:
                connection.execute_wrappers.append(restore_after_rebuild)

    def finish_migration(using: str, **_: Any) -> None:
        apply_guard(django_db.connections[using])

    guarded_aliases: set[str] = set()
    signals = import_module("django.db.models.signals")
    signals.pre_migrate.connect(watch_rebuilds, model._meta.app_config, weak=False)
    signals.post_migrate.connect(finish_migration, model._meta.app_config, weak=False)


def make_alembic_hook(
    script_path: str | Path, table: str, column: str = "status", schema: str | None = None
) -> Callable[..., None]:
    """A callback for `on_version_apply`: applies the script after each revision, if it can."""

    def apply_guard(ctx: Any, **_: Any) -> None:
        if ctx.as_sql:
            raise ValueError("the guard needs a connection: run Alembic without --sql")
        inspector = import_module("sqlalchemy").inspect(ctx.connection)
        columns = inspector.get_columns(table, schema) if inspector.has_table(table, schema) else []
        if any(each["name"] == column for each in columns):
            _execute_script(ctx.connection.connection, ctx.dialect.name, script_path)

    return apply_guard


def _execute_script(connection: Any, dialect: str, script_path: str | Path) -> None:
    """Run a script on a DB-API connection, without committing the caller's transaction."""
    statement = ""
    with closing(connection.cursor()) as cursor:
        for line in Path(script_path).read_text(encoding="utf-8").splitlines(keepends=True):
            statement += line
            is_candidate = dialect == "sqlite" and line.endswith(";\n")
            if is_candidate and sqlite3.complete_statement(statement):
                cursor.execute(statement)
                statement = ""
        if statement.strip():
            cursor.execute(statement)
