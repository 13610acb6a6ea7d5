import sqlite3

import psycopg
import pytest
from support.postgres import postgres_server, postgres_url  # noqa: F401

from statebound.codegen import generate


class Database:
    """One connection that commits each statement, to either kind of database."""

    def __init__(self, target, connection):
        self.target, self.connection = target, connection

    def execute_sql(self, sql, *values):
        if self.target == "postgres" and values:
            sql = sql.replace("%", "%%").replace("?", "%s")
        cursor = self.connection.execute(sql, *[values] if values else [])
        return cursor.fetchall() if cursor.description else None

    def install_guard(self, machine, **options):
        name = machine.spec.name
        if descendants := [member.spec.name for member in machine.list_family()[1:]]:
            others = ",".join(f"{other}={other}" for other in descendants)
            options = {key: f"{name}={value},{others}" for key, value in options.items()}
        script = generate([machine], [self.target], options)[f"{name}.{self.target}.sql"]
        if self.target == "sqlite":
            self.connection.executescript(script)
        else:
            self.connection.execute(script)

    def get_refusal(self, sql, *values):
        """The error's message, or None if the statement was accepted."""
        try:
            self.execute_sql(sql, *values)
        except sqlite3.IntegrityError as error:
            return str(error)
        except psycopg.errors.CheckViolation as error:
            return error.diag.message_primary
        return None


@pytest.fixture
def sqlite():
    connection = sqlite3.connect(":memory:", isolation_level=None)
    yield Database("sqlite", connection)
    connection.close()


@pytest.fixture
def postgres(request):
    with psycopg.connect(request.getfixturevalue("postgres_url"), autocommit=True) as connection:
        yield Database("postgres", connection)


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    return request.getfixturevalue(request.param)
