"""`Store.transaction`, alone and inside an application's own transaction."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import psycopg
import pytest
import sqlalchemy
from psycopg.rows import dict_row
from sqlalchemy.orm import Session
from support.runtime import (
    TIMEOUT_SECONDS,
    agent_loop,
    card,
    start_process,
    start_thread,
    wait_for_exit,
    wait_until,
)
from support.trees import leaf, team

from statebound.runtime import RunExists, Store, StoreError, UnknownRun


def connect(location, autocommit=False):
    """A connection with settings that differ from the store's own."""
    if location.startswith("postgresql:"):
        return psycopg.connect(location, autocommit=autocommit, row_factory=dict_row)
    connection = sqlite3.connect(location, isolation_level=None if autocommit else "")
    connection.row_factory = lambda cursor, row: {"row": row}
    return connection


def save_artifact(target, run_id, artifact):
    return target.send(run_id, "artifact_saved", {"artifact": artifact}, by="world")


def test_several_runs_change_together(store):
    store.create(card, "a")
    with store.transaction() as transaction:
        transaction.create(card, "b")
        transaction.send("a", "assign", by="loop")
        transaction.send("b", "assign", by="loop")
        assert transaction.send("b", "claim", by="loop") == transaction.load("b")
    assert [(each.run_id, each.seq) for each in sorted(store.runs(), key=repr)] == [
        ("a", 1),
        ("b", 2),
    ]
    assert store.replay("b").ok


def test_a_refusal_that_leaves_the_block_undoes_every_step(store):
    store.create(agent_loop, "a")
    with pytest.raises(card.Refused), store.transaction() as transaction:
        save_artifact(transaction, "a", "undone")
        transaction.create(card, "b")
        transaction.send("b", "approve", by="loop")
    assert [(each.run_id, each.seq) for each in store.runs()] == [("a", 0)]
    assert save_artifact(store, "a", "kept").artifacts == ["kept"]


def test_errors_that_changed_nothing_may_be_caught(store):
    store.create(card, "a")
    with store.transaction() as transaction:
        with pytest.raises(card.Refused):
            transaction.send("a", "approve", by="loop")
        with pytest.raises(RunExists):
            transaction.create(card, "a")
        with pytest.raises(UnknownRun):
            transaction.load("b")
        transaction.send("a", "assign", by="loop")
    assert store.load("a").seq == 1
    with pytest.raises(StoreError, match="has ended"):
        transaction.load("a")


def test_a_partial_write_is_not_committed_if_its_error_is_caught(open_store):
    store = open_store(team)
    store.create(team, "t")
    with (
        pytest.raises(StoreError, match="rolled back"),
        store.transaction() as transaction,
        suppress(StoreError),
    ):
        transaction.send("t", "add_leaf", by="loop")  # the store lacks the child's module
    assert store.load("t").seq == 0


def test_the_store_does_not_wait_for_its_own_transaction(store):
    with store.transaction() as transaction:
        transaction.create(card, "a")
        assert (store.load("a").seq, store.history("a"), len(store.runs())) == (0, [], 1)
        with pytest.raises(StoreError, match="transaction's own method"):
            store.send("a", "assign", by="loop")
        with pytest.raises(StoreError, match="transaction's own method"), store.transaction():
            pass
    assert store.load("a").seq == 0


def test_only_declared_runs_may_be_used(store):
    with store.transaction(run_ids=["a"]) as transaction:
        transaction.create(card, "a")
        with pytest.raises(ValueError, match="not in the transaction's run_ids"):
            transaction.create(card, "b")


@pytest.mark.parametrize("declared", [(False, False), (True, False), (True, True)])
def test_opposite_orders_do_not_deadlock(open_store, declared):
    stores, has_locked = [open_store(), open_store()], [threading.Event(), threading.Event()]
    for run_id in "ab":
        stores[0].create(card, run_id)

    def send_both(index, run_ids):
        with stores[index].transaction(run_ids=run_ids if declared[index] else None) as transaction:
            transaction.send(run_ids[0], "comment", by="world")
            has_locked[index].set()
            has_locked[1 - index].wait(0.2)
            transaction.send(run_ids[1], "comment", by="world")

    threads = [start_thread(send_both, 0, ["a", "b"]), start_thread(send_both, 1, ["b", "a"])]
    for thread in threads:
        thread.result(TIMEOUT_SECONDS)
    assert [stores[0].load(run_id).seq for run_id in "ab"] == [2, 2]


def test_declared_transactions_on_other_runs_do_not_wait(postgres_url):
    def create_run(store, run_id):
        with store.transaction(run_ids=[run_id]) as transaction:
            transaction.create(card, run_id)

    with (
        Store(postgres_url, [card]) as first,
        Store(postgres_url, [card]) as second,
        first.transaction(run_ids=["a"]) as transaction,
    ):
        transaction.create(card, "a")
        start_thread(create_run, second, "b").result(TIMEOUT_SECONDS)
        assert transaction.load("a").seq == 0


def test_the_callers_rollback_leaves_nothing_behind(store, open_store, location):
    store.create(agent_loop, "a")
    with closing(connect(location)) as connection:
        with store.transaction(connection) as transaction:
            save_artifact(transaction, "a", "undone")
            transaction.send("a", "think", {"tokens": 1, "cost": 1}, by="loop")
            transaction.create(card, "b")
            assert store.load("a").seq == 2
        connection.rollback()
        assert ([each.seq for each in store.runs()], store.unfinished("a")) == ([0], [])

        # The same state text as before the rollback, with another log entry.
        other = open_store()
        save_artifact(other, "a", "kept")
        other.send("a", "think", {"tokens": 1, "cost": 1}, by="loop")
        assert store.load("a").artifacts == ["kept"]

        with store.transaction(connection) as transaction:
            save_artifact(transaction, "a", "committed")
        connection.commit()
    assert (store.load("a").artifacts, store.replay("a").ok) == (["kept", "committed"], True)


def test_a_failed_block_keeps_the_callers_earlier_statements(store, location):
    store.create(card, "a")
    with closing(connect(location)) as connection:
        connection.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY)")
        connection.execute("INSERT INTO notes VALUES (1)")
        with (
            pytest.raises((sqlite3.IntegrityError, psycopg.IntegrityError)),
            store.transaction(connection) as transaction,
        ):
            transaction.send("a", "assign", by="loop")
            connection.execute("INSERT INTO notes VALUES (1)")
        connection.commit()
        assert len(connection.execute("SELECT * FROM notes").fetchall()) == 1
    assert store.load("a").seq == 0


def test_in_autocommit_mode_the_block_is_the_transaction(store, location):
    with closing(connect(location, autocommit=True)) as connection:
        with store.transaction(connection) as transaction:
            transaction.create(card, "a")
        with pytest.raises(RunExists), store.transaction(connection) as transaction:
            transaction.create(card, "b")
            transaction.create(card, "a")
    assert [each.run_id for each in store.runs()] == ["a"]


def test_a_connection_whose_results_cannot_be_read_is_refused(store, location):
    with closing(connect(location)) as connection, ExitStack() as stack:
        if location.startswith("postgresql:"):
            stack.enter_context(connection.pipeline())
        else:
            connection.text_factory = bytes
        with pytest.raises(StoreError, match=r"pipeline mode|text_factory"):
            stack.enter_context(store.transaction(connection))


def test_a_connection_to_another_store_is_refused(store, location, tmp_path):
    if location.startswith("postgresql:"):
        other_location = location.partition("&options")[0]
    else:
        Store(other_location := str(tmp_path / "other.db"), [card]).close()
    with (
        closing(connect(other_location)) as connection,
        pytest.raises(StoreError, match="not to the database"),
        store.transaction(connection),
    ):
        pass
    with pytest.raises(TypeError, match="driver_connection"), store.transaction(object()):
        pass


def test_it_joins_a_sqlalchemy_session(store, location):
    is_postgres = location.startswith("postgresql:")
    url = location.replace(":", "+psycopg:", 1) if is_postgres else f"sqlite:///{location}"
    engine = sqlalchemy.create_engine(url)
    store.create(agent_loop, "a")
    with Session(engine) as session:
        session.execute(sqlalchemy.text("CREATE TABLE notes (note TEXT)"))
        session.commit()
        for note, end_transaction in [("undone", session.rollback), ("kept", session.commit)]:
            connection = session.connection().connection.driver_connection
            with store.transaction(connection) as transaction:
                save_artifact(transaction, "a", note)
            session.execute(sqlalchemy.text("INSERT INTO notes VALUES (:note)"), {"note": note})
            end_transaction()
        notes = session.scalars(sqlalchemy.text("SELECT note FROM notes")).all()
    engine.dispose()
    assert notes == store.load("a").artifacts == ["kept"]


def run_django_application(location):
    import django
    from django.conf import settings
    from django.db import connection
    from django.db.transaction import atomic

    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": location}
    if location.startswith("postgresql:"):
        options = psycopg.conninfo.conninfo_to_dict(location)
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname")}
        database["OPTIONS"] = options
    settings.configure(DATABASES={"default": database})
    django.setup()
    with Store(location, [agent_loop]) as store, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE notes (note TEXT)")
        for note in ("undone", "kept"):
            with suppress(ZeroDivisionError), atomic():
                cursor.execute("INSERT INTO notes VALUES (%s)", [note])
                with store.transaction(connection.connection) as transaction:
                    save_artifact(transaction, "a", note)
                if note == "undone":
                    raise ZeroDivisionError
        cursor.execute("SELECT note FROM notes")
        assert [note for (note,) in cursor.fetchall()] == store.load("a").artifacts == ["kept"]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_it_joins_a_django_atomic_block(store, location):
    store.create(agent_loop, "a")
    # Django's settings are global, so it gets a process of its own.
    assert wait_for_exit(start_process(run_django_application, location)) == 0
    assert store.load("a").artifacts == ["kept"]


def test_a_failed_block_leaves_no_lock_on_an_idle_connection(store, location):
    store.create(card, "a")
    with closing(connect(location)) as connection:
        with pytest.raises(card.Refused), store.transaction(connection) as transaction:
            transaction.send("a", "approve", by="loop")
        assert store.send("a", "assign", by="loop").seq == 1


def test_another_thread_cannot_use_a_transaction(store):
    store.create(card, "a")
    with ThreadPoolExecutor(1) as executor, store.transaction() as transaction:
        error = executor.submit(transaction.send, "a", "assign", by="loop").exception()
    assert isinstance(error, StoreError) and "thread that entered" in str(error)
    assert store.load("a").seq == 0


def run_during_lock_wait(store, url, run_ids, function):
    """Lock `run_ids[0]`, let `function` wait for a lock, lock the rest, and return its result."""
    query = "SELECT 1 FROM pg_locks WHERE NOT granted"
    with ThreadPoolExecutor(1) as executor, psycopg.connect(url, autocommit=True) as admin:
        with store.transaction(run_ids=run_ids) as transaction:
            transaction.load(run_ids[0])
            future = executor.submit(function)
            wait_until(lambda: admin.execute(query).fetchone())
            for run_id in run_ids[1:]:
                transaction.load(run_id)
        return future.result()


@pytest.mark.parametrize("is_plain_send", [False, True])
def test_a_cancellation_does_not_deadlock_with_a_transaction(postgres_url, is_plain_send):
    def close_team():
        if is_plain_send:
            return store.send("root", "close", by="world")
        with store.transaction(run_ids=["root"]) as transaction:
            return transaction.send("root", "close", by="world")

    with Store(postgres_url, [team, leaf]) as store:
        store.create(team, "root")
        for _ in range(2):
            store.send("root", "add_leaf", by="loop")
        child_ids = [each.run_id for each in store.list_children("root")]
        assert run_during_lock_wait(store, postgres_url, child_ids[::-1], close_team).seq == 3
        assert [each.status for each in store.list_children("root")] == ["cancelled"] * 2


def test_a_loaded_run_follows_the_steps_of_its_parent(open_store):
    store = open_store(team, leaf)
    store.create(team, "root")
    store.send("root", "add_leaf", by="loop")
    [child] = store.list_children("root")
    with store.transaction() as transaction:
        assert transaction.load(child.run_id).status == "working"
        transaction.send("root", "close", by="world")
        with pytest.raises(leaf.Refused, match="cancelled"):
            transaction.send(child.run_id, "think", by="loop")


def test_a_deletion_does_not_deadlock_with_a_transaction(postgres_url):
    with Store(postgres_url, [card]) as store:
        for run_id in "ab":
            store.create(card, run_id)
            store.send(run_id, "cancel", by="human", actor="dana")
        deleted_count = run_during_lock_wait(
            store, postgres_url, ["b", "a"], lambda: store.delete_runs(run_ids=["a", "b"])
        )
        assert (deleted_count, store.runs()) == (2, [])


def test_the_store_is_usable_after_another_thread_has_left_the_block(store):
    store.create(card, "a")
    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(StoreError, match="thread that entered"), ExitStack() as stack:
            transaction = executor.submit(stack.enter_context, store.transaction()).result()
            executor.submit(transaction.send, "a", "assign", by="loop").result()
            transaction.send("a", "claim", by="loop")
        assert store.send("a", "comment", by="world").seq == 1
        assert executor.submit(store.send, "a", "comment", by="world").result().seq == 2


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_block_that_catches_an_error_of_the_server_does_not_report_a_commit(
    postgres_url, is_joined
):
    with Store(postgres_url, [card]) as store, connect(postgres_url, autocommit=True) as connection:
        connection.execute("DROP TABLE statebound_evidence")
        with (
            pytest.raises(StoreError),
            store.transaction(connection if is_joined else None) as transaction,
        ):
            transaction.create(card, "a")
            with suppress(Exception):
                store.evidence("a")
        assert store.runs() == []


def test_the_senders_of_a_locked_run_do_not_delay_another_run(postgres_url):
    query = "SELECT 1 FROM pg_locks WHERE NOT granted"
    with (
        Store(postgres_url, [card]) as store,
        ThreadPoolExecutor(21) as executor,
        psycopg.connect(postgres_url) as connection,
    ):
        for run_id in "ab":
            store.create(card, run_id)
        with store.transaction(connection, run_ids=["a"]) as transaction:
            transaction.load("a")
        futures = [executor.submit(store.send, "a", "comment", by="world") for _ in range(20)]
        wait_until(lambda: connection.execute(query).fetchone())
        wait_until(lambda: all(future.running() for future in futures))
        assert executor.submit(store.send, "b", "comment", by="world").result().seq == 1
        assert not any(future.done() for future in futures)
        connection.commit()
        assert {future.result().seq for future in futures} == {*range(1, 21)}


def test_a_step_without_the_outbox_still_removes_the_effect_that_it_settles(store):
    store.create(agent_loop, "r")
    [effect] = store.send("r", "think", {"tokens": 10, "cost": 1}, by="loop").effects
    with store.transaction() as transaction:
        transaction.send("r", "timed_out", {"ticket": effect.id}, by="loop", use_outbox=False)
    assert store.unfinished("r") == []
