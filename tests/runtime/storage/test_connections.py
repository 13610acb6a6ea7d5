"""Locations, permanent errors, row locks and PgBouncer."""

import time
from contextlib import ExitStack

import psycopg
import pytest
from support.postgres import build_url, run_pgbouncer
from support.runtime import (
    TIMEOUT_SECONDS,
    agent_loop,
    card,
    execute_sql,
    make_agent_loop,
    start_thread,
    wait_until,
)

from statebound.runtime import Store, StoreError, Unavailable


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    return tmp_path / "cwd"


def test_libpq_connection_strings(
    postgres_server, postgres_url, working_directory, tmp_path, monkeypatch
):
    options = psycopg.conninfo.conninfo_to_dict(postgres_url)
    keywords = psycopg.conninfo.make_conninfo(**options)
    (tmp_path / "services").write_text("[prod]\n" + keywords.replace(" ", "\n"))
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    locations = [
        "service=prod",
        f"{keywords} password='hunter2 x'",
        f"{postgres_url}&client_encoding=utf8",
        f"{postgres_url}&client_encoding=latin1&keepalives_interval=3\n",
    ]
    for index, location in enumerate(locations):
        with Store(location, [card]) as store:
            store.create(card, f"😀{index}")
            assert "hunter2" not in store.location
            assert int(store._db._connection.info.get_parameters()["keepalives_interval"]) in (3, 5)
        with Store(store.location, [card]) as reopened:
            assert len(reopened.runs()) == index + 1
    assert not [*working_directory.iterdir()]


@pytest.mark.parametrize(
    "location",
    [
        "file:runs.db?mode=rwc",
        "file:runs.db",
        "runs.db?mode=ro",
        "sqlite:runs.db",
        "Server=x;Password=hunter2",
        "app:hunter2@db",
        "$DATABASE_URL",
        " ",
    ],
)
def test_what_is_not_a_path_creates_no_file(working_directory, location):
    with pytest.raises(StoreError) as error:
        Store(location, [card])
    assert "hunter2" not in str(error.value)
    assert not [*working_directory.iterdir()]


def test_a_file_that_resembles_a_connection_string_still_opens(working_directory):
    (working_directory / "env=prod").mkdir()
    for location in ["env=prod/runs.db", "./service=prod"]:
        Store(location, [card]).close()
    with pytest.raises(StoreError, match="both a connection string and the name of a file"):
        Store("service=prod", [card])


def test_permanent_errors_are_not_unavailable(postgres_server, postgres_url):
    def assert_permanent(location, message, run_id="c"):
        with ExitStack() as stack, pytest.raises(StoreError, match=message) as error:
            stack.enter_context(Store(location, [card])).create(card, run_id)
        assert not isinstance(error.value, Unavailable)

    with Store(postgres_url, [card]) as store:
        execute_sql(store, "CREATE ROLE ungranted LOGIN")
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    assert_permanent(postgres_url.replace("postgres@", "ungranted@"), "permission denied")
    assert_permanent(build_url(postgres_server, "latin"), "no equivalent", run_id="😀")
    assert_permanent(build_url(postgres_server, "missing"), "does not exist")


def test_the_time_is_read_after_the_row_lock(postgres_url):
    with (
        Store(postgres_url, [card]) as store,
        psycopg.connect(postgres_url) as holder,
        psycopg.connect(postgres_url, autocommit=True) as observer,
    ):
        store.create(card, "c")
        holder.execute("SELECT 1 FROM statebound_runs FOR UPDATE")
        sending = start_thread(lambda: store.send("c", "comment", by="world"))
        wait_until(lambda: observer.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
        released_at = time.time()
        holder.rollback()
        sending.result(TIMEOUT_SECONDS)
        assert store.history("c")[0].at >= released_at


def test_pgbouncer_in_transaction_mode(postgres_server, postgres_url):
    database = psycopg.conninfo.conninfo_to_dict(postgres_url)["dbname"]
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {database} SET synchronous_commit = off")
    settings = "SELECT current_setting('synchronous_commit'), current_setting('lock_timeout')"
    with run_pgbouncer(postgres_server) as pooler, ExitStack() as stack:
        url = build_url(pooler, database)
        stores = [stack.enter_context(Store(url, [agent_loop])) for _ in range(2)]
        for index in range(8):  # enough repetitions for psycopg to prepare each statement
            store = stores[index % 2]
            store.create(agent_loop, f"r{index}")
            assert make_agent_loop(store).run(f"r{index}").status == "succeeded"
        with psycopg.connect(url, autocommit=True) as other_client:
            assert other_client.execute(settings).fetchall() == [("off", "0")]
            assert other_client.execute("TABLE pg_prepared_statements").fetchall() == []
            other_client.execute("DISCARD ALL")
        assert execute_sql(stores[0], settings) == [("on", "30s")]
