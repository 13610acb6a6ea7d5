"""The database rejects the writes of one run, and the worker goes on with the others."""

from contextlib import ExitStack

import psycopg
import pytest
from support.runtime import (
    FAST_OPTIONS,
    TIMEOUT_SECONDS,
    generate_module,
    serve_in_threads,
    start_thread,
    wait_until,
)

from statebound.runtime import Loop, Store, Unavailable

JOB = """
    effects: {call: }
    events:
      ask: {from: todo, to: doing, emit: call}
      answer: {by: world, settles: call, to: done}
"""


@pytest.fixture
def open_postgres(postgres_url):
    with ExitStack() as stack:
        yield lambda machine: stack.enter_context(Store(postgres_url, [machine]))


def reject_updates(url, condition):
    """Fail each update of the run `bad` with the SQLSTATE of `condition`."""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            "CREATE FUNCTION reject() RETURNS trigger LANGUAGE plpgsql AS"
            f" $$ BEGIN RAISE {condition}; END $$;"
            "CREATE TRIGGER reject BEFORE UPDATE ON statebound_runs FOR EACH ROW"
            " WHEN (NEW.run_id = 'bad') EXECUTE FUNCTION reject()"
        )


def make_loop(store, calls, **options):
    def call(effect):
        calls.append(effect.id)
        return "answer", {}

    def decide(state, refusal):
        return ("ask", {}) if state.status == "todo" else None

    options |= FAST_OPTIONS
    return Loop(store, decide=decide, may_send=["ask"], execute={"call": call}, **options)


@pytest.mark.parametrize("condition", ["check_violation", "data_corrupted", "lock_not_available"])
def test_a_run_whose_writes_fail_blocks_no_other(open_postgres, postgres_url, condition):
    store, calls = open_postgres(job := generate_module(JOB)), []
    for run_id in ("a", "bad", "c"):
        store.create(job, run_id)
    reject_updates(postgres_url, condition)
    with serve_in_threads(make_loop(store, calls, drain_timeout=600)):
        wait_until(lambda: len(store.runs(status="done")) == 2)
        store.create(job, "later")
        wait_until(lambda: store.load("later").status == "done")
    assert sorted(calls) == ["a:1:0", "c:1:0", "later:1:0"]


def test_run_raises_only_for_the_run_that_is_unavailable(open_postgres, postgres_url):
    store = open_postgres(job := generate_module(JOB))
    for run_id in ("bad", "good"):
        store.create(job, run_id)
    reject_updates(postgres_url, "data_corrupted")
    loop = make_loop(store, [], lease=0.6)
    bad = start_thread(loop.run, "bad")
    assert loop.run("good").status == "done"
    assert isinstance(bad.exception(TIMEOUT_SECONDS), Unavailable)


@pytest.mark.parametrize("condition", ["check_violation", "data_corrupted"])
def test_an_idle_older_run_whose_writes_fail_blocks_no_other(
    open_postgres, postgres_url, condition
):
    old_store = open_postgres(old := generate_module(JOB))
    for run_id in ("a", "bad", "c"):
        old_store.create(old, run_id)
    Loop(old_store, decide=lambda *_: None, may_send=[], execute={"call": print}).run_until_idle()
    reject_updates(postgres_url, condition)
    store = open_postgres(generate_module(JOB + "    alarms: {start: {fire: ask}}"))
    with serve_in_threads(make_loop(store, [], drain_timeout=0)):
        wait_until(lambda: len(store.runs(status="done")) == 2)
    assert store.load("bad").seq == 0
