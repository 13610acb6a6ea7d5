"""Two revisions of a spec that serve one store at the same time, and rollbacks."""

import threading

import pytest
from support.runtime import (
    FAST_OPTIONS,
    TIMEOUT_SECONDS,
    execute_sql,
    generate_module,
    get_events,
    get_evidence_kinds,
    get_findings,
    serve_in_threads,
    start_thread,
    wait_until,
)

from statebound.runtime import Loop, NewerRevision, Store, StoreError

BILLING = """
fields: {charges: int}
effects: {charge_card: {}}
events:
  charge: {set: {charges: charges + 1}, emit: charge_card}
  comment: {by: world}
stop: {cap: {when: charges >= %d, to: done}}
"""
PAYMENT = """
fields: {receipts: log}
effects: {pay: {}}
events:
  ask: {emit: pay}
  paid: {by: world, settles: pay, args: {receipt: text}, append: {receipts: args.receipt}, to: done}
  time_out: {settles: pay, to: held}
  comment: {by: world}
alarms: {deadline: {when: pay.open > 0, after: %s, fire: time_out}}
"""


def make_loop(store, event=None, **execute):
    def decide(state, refusal):
        return event and (event, {})

    may_send = [event] if event else []
    return Loop(store, decide=decide, may_send=may_send, execute=execute, **FAST_OPTIONS)


def dump_rows(store, run_id):
    return [
        execute_sql(store, f"SELECT * FROM statebound_{table} WHERE run_id = ?", run_id)
        for table in ("runs", "journal", "effects", "evidence")
    ]


@pytest.fixture
def open_revisions(open_store):
    def open_stores(*specs):
        modules = [*map(generate_module, specs)]
        return [(module, open_store(module)) for module in modules]

    return open_stores


def test_an_old_process_changes_nothing_in_a_newer_run(open_revisions):
    (old, old_store), (new, new_store) = open_revisions(BILLING % 5, BILLING % 2)
    new_store.create(new, "new")
    new_store.send("new", "charge", by="loop")
    rows, calls = dump_rows(new_store, "new"), []
    old_store.create(old, "old")
    loop = make_loop(old_store, "charge", charge_card=lambda effect: calls.append(effect.id))
    for operation in [
        lambda: old_store.send("new", "comment", by="world"),
        lambda: old_store.retry("new", actor="dana"),
        lambda: old_store.load("new"),
        lambda: old_store.replay("new"),
        lambda: loop.run("new"),
    ]:
        with pytest.raises(NewerRevision, match=f"{new.DIGEST} of m, which is newer"):
            operation()
    with serve_in_threads(loop):
        wait_until(lambda: len(calls) == 5)
    assert calls == [f"old:{seq}:0" for seq in range(1, 6)]
    assert dump_rows(new_store, "new") == rows
    assert [(f.run_id, f.kind, f.name) for f in old_store.doctor()] == [
        ("new", "newer_revision", new.DIGEST)
    ]
    assert new_store.doctor() == []


def test_both_revisions_serve_and_each_new_run_keeps_the_new_cap(open_revisions):
    (_, old_store), (new, new_store) = open_revisions(BILLING % 5, BILLING % 2)
    old_calls, new_calls = [], []
    with serve_in_threads(
        make_loop(old_store, "charge", charge_card=old_calls.append),
        make_loop(new_store, "charge", charge_card=new_calls.append),
    ):
        run_ids = [new_store.create(new, f"r{index}").run_id for index in range(10)]
        wait_until(lambda: len(new_calls) == 20)
    assert (old_calls, [new_store.load(run_id).charges for run_id in run_ids]) == ([], [2] * 10)


@pytest.mark.parametrize(
    ("old_spec", "new_spec"),
    [
        ("", "events: {go: {to: doing}, end: {to: done}}\nalarms: {new: {after: 1h, fire: end}}"),
        (
            "statuses: {todo: active, doing: terminal}",
            "statuses: {todo: active, built: active, done: terminal}\n"
            "events: {go: {to: built}, end: {to: done}}\nalarms: {new: {after: 1h, fire: end}}\n"
            "upgrade: {renamed: {statuses: {doing: built}}}",
        ),
    ],
    ids=["new alarm", "terminal status made active"],
)
def test_a_running_new_worker_reschedules_what_an_old_one_left_idle(
    open_revisions, clock, old_spec, new_spec
):
    (old, old_store), (new, new_store) = open_revisions(old_spec, new_spec)
    query = "SELECT scheduled_spec FROM statebound_runs"
    with serve_in_threads(make_loop(new_store)):
        old_store.create(old, "r")
        old_store.send("r", "go", by="loop")
        wait_until(lambda: execute_sql(old_store, query) == [(new.DIGEST,)])
        # This is what an iteration of an old worker writes.
        update = "UPDATE statebound_runs SET wake_at = NULL, scheduled_spec = ?"
        execute_sql(old_store, update, old.DIGEST)
        clock.ahead = 3601
        wait_until(lambda: new_store.load("r").status == "done")


def test_a_run_that_one_worker_cannot_load_is_not_postponed_for_others(open_revisions, caplog):
    (old, old_store), (_, new_store) = open_revisions("fields: {gone: int}", "")
    old_store.create(old, "r")
    rows = dump_rows(old_store, "r")
    with serve_in_threads(make_loop(new_store)):
        wait_until(lambda: "cannot be served" in caplog.text)
    assert dump_rows(old_store, "r") == rows


@pytest.mark.parametrize("ending", ["returns", "raises", "times out"])
def test_a_handler_that_outlives_the_upgrade_hands_its_result_over(open_revisions, clock, ending):
    (old, old_store), (_, new_store) = open_revisions(PAYMENT % "1h", PAYMENT % "10s")
    release, old_calls, new_calls = threading.Event(), [], []

    def pay(effect):
        old_calls.append(effect.id)
        release.wait(TIMEOUT_SECONDS)
        return 1 / 0 if ending == "raises" else ("paid", {"receipt": "r1"})

    old_store.create(old, "r")
    old_store.send("r", "ask", by="loop")
    old_worker = start_thread(make_loop(old_store, pay=pay).run, "r")
    wait_until(lambda: old_calls)
    new_store.send("r", "comment", by="world")
    wait_until(lambda: execute_sql(new_store, "SELECT worker FROM statebound_runs") == [(None,)])
    with serve_in_threads(make_loop(new_store, pay=new_calls.append)):
        assert [effect.phase for effect in new_store.unfinished("r")] == ["started"]
        if ending == "times out":
            clock.ahead = 11
            wait_until(lambda: new_store.load("r").status == "held")
        release.set()
        with pytest.raises(NewerRevision):
            old_worker.result(TIMEOUT_SECONDS)
        if ending == "returns":
            assert wait_until(lambda: new_store.load("r").receipts) == ["r1"]
        elif ending == "raises":
            [finding] = wait_until(lambda: get_findings(new_store, "in_doubt"))
            assert "raised ZeroDivisionError" in finding.message
        else:
            wait_until(lambda: "'r1'" in repr(new_store.evidence("r")))
            assert get_events(new_store, "r")[-1] == "time_out"
    assert (len(old_calls), new_calls) == (1, [])
    assert get_evidence_kinds(new_store, "r")[:2] == ["upgraded", "handed_over"]
    assert old.DIGEST not in {record.spec for record in new_store.history("r")[1:]}


def test_a_rollback_is_explicit_and_running_workers_follow_it(open_revisions, open_store):
    (old, old_store), (new, new_store) = open_revisions(BILLING % 2, BILLING % 5)
    new_store.create(new, "r")
    with pytest.raises(NewerRevision):
        open_store(old).load("r")  # opening the store again is no rollback
    with serve_in_threads(make_loop(old_store, "charge", charge_card=lambda _: None)):
        open_store(old).roll_back(old, actor="dana")
        wait_until(lambda: old_store.load("r").status == "done")
    assert old_store.load("r").charges == 2
    with pytest.raises(NewerRevision):
        new_store.load("r")


def test_a_reader_registers_no_revision(open_store, location):
    old, new = generate_module(BILLING % 2), generate_module(BILLING % 5)
    store = open_store(old)
    store.create(old, "r")
    with Store(location, [new], mode="read") as reader:
        assert reader.load("r").charges == 0
        with pytest.raises(StoreError, match="reading only"):
            reader.roll_back(new, actor="dana")
    assert execute_sql(store, "SELECT spec FROM statebound_revisions") == [(old.DIGEST,)]


def test_cached_logs_are_not_reused_after_a_round_trip(open_revisions, open_store):
    with_log = "fields: {notes: log}\nevents: {go: {args: {n: int}, append: {notes: args.n}}}"
    (old, old_store), (_, new_store) = open_revisions(
        with_log, "upgrade: {dropped: {fields: notes}}"
    )
    old_store.create(old, "r")
    old_store.send("r", "go", {"n": 1}, by="loop")
    new_store.send("r", "go", by="loop")
    other_store = open_store(old)
    other_store.roll_back(old, actor="dana")
    other_store.send("r", "go", {"n": 2}, by="loop")
    assert old_store.load("r").notes == [2]
