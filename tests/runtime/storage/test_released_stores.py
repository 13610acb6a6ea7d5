"""Stores, states and modules that statebound 0.1.0 wrote. See release_0_1_0/write_fixtures.py."""

import json
import subprocess
import time
from dataclasses import asdict
from functools import cache
from types import ModuleType

import pytest
from support.postgres import find_program
from support.runtime import (
    FAST_OPTIONS,
    PAID,
    ROOT,
    agent_loop,
    execute_sql,
    get_events,
    make_agent_loop,
    serve_in_threads,
    wait_until,
)

from statebound.codegen import generate
from statebound.language import loads
from statebound.runtime import KeyReused, Loop, NewerRevision, Store, StoreError, Unavailable

DIRECTORY = ROOT / "tests/runtime/release_0_1_0"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
WRITTEN_AT = 1_790_000_060.0


@cache
def load_module(name, origin="released"):
    if origin == "released":
        source = (DIRECTORY / f"{name}.module").read_text()
    else:
        [source] = generate([loads((DIRECTORY / f"{name}.yaml").read_text())]).values()
    module = ModuleType(name)
    exec(source, vars(module))
    return module


@pytest.fixture(params=["sqlite", "postgres"])
def released_location(request, tmp_path):
    if request.param == "sqlite":
        return str((DIRECTORY / "runs.sqlite").copy_into(tmp_path))
    url = request.getfixturevalue("postgres_url")
    options = ["--quiet", "--set", "ON_ERROR_STOP=1", "--file", DIRECTORY / "runs.postgres.sql"]
    subprocess.run([find_program("psql"), *options, url], check=True, capture_output=True)
    return url


def open_released_store(location, origin="released", mode="create"):
    machines = [load_module(name, origin) for name in ("order_second", "agent_loop")]
    return Store(location, machines, mode=mode, clock=lambda: WRITTEN_AT)


def assert_whole(store):
    assert {
        summary.run_id: {
            "summary": dict([*asdict(summary).items()][:6]),  # the fields of 0.1.0
            "state": store.machine_of(summary.run_id).to_dict(store.load(summary.run_id)),
            "history": [*map(asdict, store.history(summary.run_id))],
            "evidence": [*map(asdict, store.evidence(summary.run_id))],
            "unfinished": [*map(asdict, store.unfinished(summary.run_id))],
            "replay_ok": store.replay(summary.run_id).ok,
        }
        for summary in store.runs()
    } == EXPECTED["runs"]
    findings = [[f.run_id, f.kind, f.name, f.since, f.question] for f in store.doctor()]
    assert findings == EXPECTED["findings"]
    assert [run_id for run_id in EXPECTED["runs"] if store.replay(run_id).differences] == []


@pytest.mark.parametrize("origin", ["released", "regenerated"])
def test_it_opens_whole_before_and_after_the_migration(released_location, origin):
    with open_released_store(released_location, origin, "read") as reader:
        assert_whole(reader)
        with reader._db.transaction(write=False):
            assert reader._db.execute("SELECT version FROM statebound_schema", ()).fetchone() == (
                1,
            )
        with open_released_store(released_location, origin, "write") as writer:
            assert_whole(writer)
            assert execute_sql(writer, "SELECT version FROM statebound_schema") == [(2,)]
        assert_whole(reader)


@pytest.mark.parametrize("origin", ["released", "regenerated"])
def test_stored_states_load_unchanged(origin):
    modules = {"order": "order_second", "agent_loop": "agent_loop"}
    states = [(modules[run["state"]["machine"]], run["state"]) for run in EXPECTED["runs"].values()]
    for name, data in states + [
        ("order_first", data) for data in EXPECTED["first_revision_states"]
    ]:
        module = load_module(name, origin)
        assert module.to_dict(module.from_dict(data)) == data


def describe_schema(store):
    if store.location.startswith("postgresql:"):
        queries = [
            "SELECT table_name, column_name, data_type, is_nullable FROM information_schema.columns"
            " WHERE table_schema = current_schema()",
            "SELECT replace(indexdef, schemaname, '') FROM pg_indexes"
            " WHERE schemaname = current_schema()",
            "SELECT event_object_table, event_manipulation FROM information_schema.triggers"
            " WHERE trigger_schema = current_schema()",
        ]
    else:
        queries = [
            'SELECT t.name, c.name, c.type, c."notnull", c.pk'
            " FROM sqlite_master AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'",
            "SELECT lower(replace(sql, '  ', ' ')) FROM sqlite_master"
            " WHERE type != 'table' AND sql IS NOT NULL",
        ]
    return [sorted(execute_sql(store, query)) for query in queries]


def test_the_migration_gives_the_schema_of_a_new_store(released_location):
    with open_released_store(released_location) as migrated:
        new_location = f"{released_location}.new"
        if released_location.startswith("postgresql:"):
            execute_sql(migrated, "CREATE SCHEMA new_store")
            new_location = f"{released_location}&options=-csearch_path%3Dnew_store"
        with Store(new_location, []) as new:
            assert describe_schema(migrated) == describe_schema(new)


def test_the_migration_orders_the_revisions(released_location):
    with Store(released_location, [load_module("order_first")]) as store:
        assert store.replay("not-upgraded").ok
        with pytest.raises(NewerRevision):
            store.load("upgraded")


def test_the_migration_waits_for_busy_workers(released_location):
    with open_released_store(released_location, mode="read") as reader:
        reader._db.mode = "write"  # to set up schema 1 rows
        reader._db.close()
        update = "UPDATE statebound_runs SET worker = 'host/1/a', lease_until = ?"
        execute_sql(reader, update, WRITTEN_AT + 1)
        with pytest.raises(Unavailable, match=r"statebound 0\.1\.0 holds the lease"):
            open_released_store(released_location)
        execute_sql(reader, update, WRITTEN_AT)
    open_released_store(released_location).close()


def test_keys_alarms_and_effects_go_on(released_location):
    order, calls = load_module("order_second"), []
    execute = dict.fromkeys(order.EFFECTS, lambda effect: calls.append(effect.id))
    with Store(released_location, [order], clock=lambda: WRITTEN_AT + 8 * 86400) as store:
        assert store.send("open-ticket", "pay", by="loop", key="pay-1").seq == 1
        with pytest.raises(KeyReused):
            store.send("late-result", "ship", by="loop", key="late-1")
        with pytest.raises(StoreError, match="append-only"):
            execute_sql(store, "DELETE FROM statebound_journal")
        loop = Loop(store, decide=lambda *_: None, may_send=[], execute=execute, **FAST_OPTIONS)
        with serve_in_threads(loop):
            wait_until(lambda: not store.runs(machine="order", status="active"))
            wait_until(lambda: "parked:1:0" in calls)
        # Its effect had not started, so the timeout that would charge it begins at the start.
        assert (get_events(store, "open-ticket"), "open-ticket:1:0" in calls) == (
            ["pay", "hold"],
            True,
        )
        assert store.load("not-upgraded").remarks == ["first"]
        assert "in-doubt:1:0" not in calls


def test_agent_runs_finish_under_the_shipped_spec(released_location):
    answer = ("model_answered", {"tokens": 7, "cost": 1, "answer": None, "receipt": None})
    started_at = time.monotonic()

    def read_clock():
        return WRITTEN_AT + time.monotonic() - started_at

    with Store(released_location, [agent_loop], clock=read_clock) as store:
        loop = make_agent_loop(store, ask_model=lambda _: answer, write=lambda _: PAID)
        states = [loop.run(f"agent-{name}") for name in ("parked", "cancelled", "out-of-time")]
        assert [(state.status, state.tokens.used) for state in states] == [
            ("needs_human", 0),
            ("cancelled", 0),
            ("succeeded", 0),
        ]
        assert [state.artifacts for state in states] == [["x" * 600]] * 3
        assert loop.run("agent-busy").status == "succeeded"
