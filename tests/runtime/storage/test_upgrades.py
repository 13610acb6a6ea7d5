"""Runs that were stored under an earlier revision of their spec."""

import pytest
from support.runtime import (
    FAST_OPTIONS,
    execute_sql,
    generate_module,
    get_evidence_kinds,
    get_findings,
    serve_in_threads,
    wait_until,
)

from statebound.runtime import Loop, NewerRevision, StoreError

OLD = """
fields: {n: int, notes: log, scratch: log}
effects: {tell: {args: {what: text}}}
events:
  go: {args: {note: text}, set: {n: n + 1}, append: {notes: args.note, scratch: args.note}}
  speak: {emit: {tell: {what: hello}}}
"""
NEW = """
params: {cap: {type: int, default: 9}}
fields: {tries: int, remarks: log, fresh: {type: int, initial: 7}}
effects: {announce: {args: {what: text, loud: {type: bool, default: true}}}}
events:
  go: {args: {note: text}, set: {tries: tries + 2}, append: {remarks: args.note}}
  end: {to: done}
alarms: {late: {after: 1h, fire: end}}
upgrade:
  renamed: {fields: {n: tries, notes: remarks}, effects: {tell: announce}}
  dropped: {fields: scratch}
"""
INCOMPATIBLE = "fields: {n: int, notes: log}\nevents: {go: {}}"


@pytest.fixture
def old(open_store):
    machine = generate_module(OLD)
    store = open_store(machine)
    store.create(machine, "r")
    for note in "ab":
        store.send("r", "go", {"note": note}, by="loop")
    return store


def test_it_loads_and_goes_on_with_its_logs_under_their_new_names(old, open_store):
    new = open_store(generate_module(NEW))
    state = new.load("r")
    assert (state.tries, state.remarks, state.fresh, state.cap) == (2, ["a", "b"], 7, 9)
    assert old.load("r").scratch == ["a", "b"]  # reading changed nothing
    for note in "cd":
        new.send("r", "go", {"note": note}, by="loop")
    state = open_store(generate_module(NEW)).load("r")
    assert (state.tries, state.remarks) == (6, [*"abcd"])
    [evidence] = new.evidence("r")
    assert (evidence.kind, evidence.seq) == ("upgraded", 2)
    assert evidence.detail["state"]["fields"] == {"n": 2, "notes": [*"ab"], "scratch": [*"ab"]}
    with pytest.raises(NewerRevision):
        old.send("r", "go", {"note": "e"}, by="loop")


def test_a_field_that_is_gone_is_refused_and_kept(old, open_store):
    incompatible = open_store(generate_module(INCOMPATIBLE))
    with pytest.raises(StoreError, match="'scratch' is gone, but not renamed or dropped"):
        incompatible.send("r", "go", by="loop")
    assert "'scratch' is gone" in get_findings(incompatible, "unreadable")[0].message
    assert old.replay("r").ok


def test_replay_says_where_it_crosses_and_checks_the_rest(old, open_store):
    old_machine, machine = generate_module(OLD).DIGEST, generate_module(NEW)
    new = open_store(machine)
    replay = new.replay("r")
    assert (replay.ok, replay.state, replay.unchecked, replay.differences) == (False, None, 3, [])
    assert replay.crossings == [
        f"the run is at revision {old_machine}, and the module at {machine.DIGEST}"
    ]
    state = new.send("r", "go", {"note": "c"}, by="loop")
    replay = new.replay("r")
    assert replay.crossings == [f"step 3 crosses from revision {old_machine} to {machine.DIGEST}"]
    assert (replay.ok, replay.state, replay.replayed, replay.differences) == (False, state, 1, [])


def test_a_pending_effect_runs_under_its_new_name(old, open_store, clock):
    old.send("r", "speak", by="loop")
    calls = []
    clock.ahead = 3601  # the new alarm counts from the last step
    new = open_store(generate_module(NEW))
    loop = Loop(
        new, decide=lambda *_: None, may_send=[], execute={"announce": calls.append}, **FAST_OPTIONS
    )
    assert loop.run("r").status == "done"
    assert calls == [("r:3:0", "announce", "hello", True)]


def test_a_pending_effect_that_is_gone_is_shown_and_not_dropped(old, open_store):
    old.send("r", "speak", by="loop")
    old.send("r", "go", {"note": "c"}, by="loop")
    new = open_store(generate_module("fields: {n: int, notes: log, scratch: log}"))
    with serve_in_threads(Loop(new, decide=lambda *_: None, may_send=[], **FAST_OPTIONS)):
        [finding] = wait_until(lambda: get_findings(new, "in_doubt"))
    assert "cannot run it" in finding.message


def test_a_worker_wakes_sleeping_runs_for_a_new_alarm_and_passes_over_bad_ones(
    old, open_store, clock
):
    idle_options = {"decide": lambda *_: None, "may_send": [], **FAST_OPTIONS}
    with serve_in_threads(Loop(old, execute={"tell": id}, **idle_options)):
        wait_until(lambda: execute_sql(old, "SELECT wake_at FROM statebound_runs") == [(None,)])
    unrelated = generate_module("fields: {unknown: int}")
    open_store(unrelated).create(unrelated, "bad")
    clock.ahead = 3601
    new = open_store(generate_module(NEW))
    with serve_in_threads(Loop(new, execute={"announce": id}, **idle_options)):
        wait_until(lambda: new.load("r").status == "done")
    assert get_evidence_kinds(new, "r") == ["upgraded"]
    assert [finding.run_id for finding in get_findings(new, "unreadable")] == ["bad"]


def test_runs_are_listed_under_todays_statuses(open_store):
    spec = "initial: a\nstatuses: {a: active, %s}\nevents: {go: {to: %s}, on: {by: human, to: a}}\n"
    old_machine = generate_module(spec % ("held: parked", "held"))
    store = open_store(old_machine)
    for run_id in "xyz":
        store.create(old_machine, run_id)
        if run_id != "z":
            store.send(run_id, "go", by="loop")
    renamed = "upgrade: {renamed: {statuses: {held: paused}}}"
    new = open_store(generate_module(spec % ("paused: parked", "paused") + renamed))

    def list_statuses(**filters):
        return [(run.run_id, run.status) for run in new.runs(**filters)]

    assert (
        list_statuses(status="paused")
        == list_statuses(status="parked")
        == [("y", "paused"), ("x", "paused")]
    )
    assert list_statuses(status="paused", limit=1) == [("y", "paused")]
    assert list_statuses(limit=2) == [("z", "a"), ("y", "paused")]
    assert list_statuses(status="held") == []
