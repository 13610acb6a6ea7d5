"""Trees of runs in the store and the loop."""

import itertools
import os
import signal
from contextlib import contextmanager, suppress

import psycopg
import pytest
from support.runtime import (
    FAST_OPTIONS,
    TIMEOUT_SECONDS,
    AppendOnlyLog,
    get_events,
    get_evidence_kinds,
    get_findings,
    serve_in_threads,
    start_process,
    start_thread,
    wait_for_exit,
    wait_until,
)
from support.trees import SPECS, decide_leaf, generate_modules, leaf, make_tree_loop, team

from statebound.runtime import Loop, NewerRevision, Stalled, Store, StoreError

NEW_LEAF_SPEC = SPECS["leaf"].replace("fields: {", "fields: {added: int, ")


@pytest.fixture
def store(open_store):
    return open_store(team, leaf)


def start_leaf(store, parent_id):
    store.send(parent_id, "add_leaf", by="loop")
    return store.list_children(parent_id)[-1].run_id


def assert_tree_is_complete(store, root_id, run_count):
    """Each run has ended and replays, each result came once, and the root has the tree's use."""
    root, descendants = store.load(root_id), store.list_descendants(root_id)
    assert (root.status, len(descendants) + 1) == ("done", run_count)
    leaves = [each for each in descendants if each.machine == "leaf"]
    assert root.tokens.used == sum(each.used["tokens"] for each in leaves) == 2 * len(leaves)
    for run_id in [root_id, *(each.run_id for each in descendants)]:
        results = [record for record in store.history(run_id) if record.by == "child"]
        assert (len(results), store.replay(run_id).ok) == (len(store.list_children(run_id)), True)


def test_run_drives_the_whole_tree(store):
    store.create(team, "root", depth=2)
    store.create(team, "other")
    state = make_tree_loop(store, options={"max_runs": 2}).run("root")
    assert_tree_is_complete(store, "root", 9)
    children = store.list_children("root")
    assert [(each.machine, each.parent_run_id) for each in children] == [
        ("leaf", "root"),
        ("leaf", "root"),
        ("team", "root"),
    ]
    assert (sorted(state.answers), state.statuses) == (
        sorted(each.run_id for each in children[:2]),
        ["done", "done"],
    )
    assert (store.load("other").seq, store.doctor()) == (0, [])


def test_serve_spreads_a_tree_over_workers(store, open_store):
    store.create(team, "root", leaves=40, depth=1, max_tokens=1000)
    loops = [make_tree_loop(open_store(team, leaf), options={"max_runs": 4}) for _ in range(3)]
    with serve_in_threads(*loops):
        wait_until(lambda: store.load("root").status == "done")
    assert_tree_is_complete(store, "root", 82)


def test_run_returns_while_a_child_asks_a_person(store):
    store.create(team, "root", leaves=1)
    loop = make_tree_loop(store, leaf=lambda s, _: ("ask", {}) if s.seq == 0 else decide_leaf(s, _))
    assert loop.run("root").status == "delegating"
    [finding] = store.doctor()
    assert (finding.kind, finding.machine, finding.root_run_id) == ("parked", "leaf", "root")
    store.send(finding.run_id, "answer", by="human", actor="dana")
    loop.run("root")
    assert_tree_is_complete(store, "root", 2)


def test_a_stalled_child_is_named_and_can_be_retried(store):
    store.create(team, "root")
    with pytest.raises(Stalled, match=r"^leaf-"):
        make_tree_loop(store, leaf=lambda *_: ("close", {})).run("root")
    assert store.retry_stalled(actor="dana", machine="team") == []
    child_ids = sorted(each.run_id for each in store.list_children("root"))
    assert store.retry_stalled(actor="dana") == child_ids
    assert make_tree_loop(store).run("root").status == "done"


def test_a_cancellation_reaches_depth_100_before_it_is_acknowledged(store):
    run_id = store.create(team, "r" * 255, leaves=0, depth=100).run_id
    for _ in range(100):
        store.send(run_id, "add_team", by="loop")
        [run_id] = [each.run_id for each in store.list_children(run_id)]
    store.send("r" * 255, "close", by="world")
    assert store.load(run_id).status == "done"
    assert make_tree_loop(store).run("r" * 255).status == "done"


def test_a_cancelled_descendant_starts_no_effect(store):
    store.create(team, "root", depth=1)
    store.send("root", "add_team", by="loop")
    leaf_id = start_leaf(store, store.list_children("root")[0].run_id)
    store.send(leaf_id, "think", by="loop")
    store.send("root", "close", by="world")
    assert store.load(leaf_id).status == "cancelled"
    calls = []
    assert make_tree_loop(store, calls.append).run("root").tokens.used == 1
    assert calls == []


def test_each_child_gets_the_cancel_event_once(store):
    store.create(team, "root")
    child_id = start_leaf(store, "root")
    store.send(child_id, "ask", by="loop")
    store.send("root", "close", by="world")
    store.send(child_id, "answer", by="human", actor="dana")
    store.send("root", "close", by="world")
    assert get_evidence_kinds(store, child_id) == ["cancel_refused"]
    assert make_tree_loop(store).run("root").statuses == ["done"]


def test_a_cancellation_races_with_children_that_end(store, open_store):
    store.create(team, "root", leaves=20)
    child_ids = [start_leaf(store, "root") for _ in range(20)]

    def finish_children(other_store, run_ids):
        for run_id in run_ids:
            with suppress(leaf.Refused):
                other_store.send(run_id, "finish", {"answer": 1}, by="loop")

    orders = [child_ids, child_ids[::-1]]
    racers = [start_thread(finish_children, open_store(team, leaf), order) for order in orders]
    store.send("root", "close", by="world")
    assert [racer.result(TIMEOUT_SECONDS) for racer in racers] == [None, None]
    statuses = sorted(each.status for each in store.list_children("root"))
    assert sorted(make_tree_loop(store).run("root").statuses) == statuses


def test_callers_cannot_send_a_result(store):
    store.create(team, "root")
    start_leaf(store, "root")
    args = {"ticket": "root:1:0", "status": "done", "tokens": 0, "answer": None}
    for sender in ("child", "world"):
        with pytest.raises(team.Refused) as caught:
            store.send("root", "leaf_ended", args, by=sender)
        assert caught.value.code == "not_allowed"


def test_a_refused_result_is_reported_and_sent_again(store):
    store.create(team, "root", leaves=1)
    child_id = start_leaf(store, "root")
    store.send("root", "pause", by="human", actor="dana")
    for _ in range(2):
        assert make_tree_loop(store).run("root").status == "paused"
    assert [each.name for each in get_findings(store, "refused_result")] == [child_id]
    assert get_evidence_kinds(store, "root") == ["late"]
    store.send("root", "resume", by="human", actor="dana")
    make_tree_loop(store).run("root")
    assert_tree_is_complete(store, "root", 2)


CHAIN_SPEC = """
format: 1
machine: chain
fields: {count: int}
initial: first
statuses:
  first: {kind: active, entry: {emit: {start: {}}}}
  second: active
  third: {kind: parked}
  done: terminal
effects: {start: {child: instant.yaml}}
events:
  ended:
    by: child
    settles: start
    cases:
    - {from: first, to: second, set: {count: 1}, emit: {start: {}}}
    - {from: second, set: {count: 2}}
    - {from: third, to: done}
stop:
  handed_on: {when: count == 2, to: third, emit: {start: {}}}
"""
INSTANT_SPEC = """
format: 1
machine: instant
fields: {count: int}
initial: working
statuses: {working: active, done: terminal}
events: {work: {set: {count: 1}}}
stop: {at_once: {when: count == 0, to: done}}
"""


def test_a_new_run_a_result_and_a_stop_rule_start_children(open_store):
    modules = generate_modules("chain", chain=CHAIN_SPEC, instant=INSTANT_SPEC)
    store = open_store(*modules.values())
    store.create(modules["chain"], "root")
    assert [each.status for each in store.list_children("root")] == ["done"]
    loop = Loop(store, decide=lambda *_: None, may_send=[], **FAST_OPTIONS)
    assert loop.run("root").status == "done"
    assert (get_events(store, "root"), len(store.list_children("root"))) == (["ended"] * 3, 3)


def test_a_store_without_the_childs_module_changes_nothing(open_store):
    store = open_store(team)
    store.create(team, "root")
    with pytest.raises(StoreError, match="machine leaf, whose module"):
        store.send("root", "add_leaf", by="loop")
    with pytest.raises(ValueError, match="not opened with leaf"):
        make_tree_loop(store)
    assert [each.seq for each in store.runs()] == [0]


def test_decide_must_cover_each_machine(store):
    with pytest.raises(ValueError, match="leaf: decide has no function"):
        Loop(store, decide={"team": lambda *_: None}, may_send=[], execute={"call": print})


def test_the_result_of_a_newer_child_waits_for_a_newer_worker(store, open_store):
    store.create(team, "root")
    new_id = start_leaf(store, "root")
    new_store = open_store(team, generate_modules("leaf", leaf=NEW_LEAF_SPEC)["leaf"])
    new_store.send(new_id, "finish", {"answer": "new"}, by="loop")
    with serve_in_threads(make_tree_loop(store)):
        wait_until(lambda: store.load("root").answers)
    assert [each.name for each in get_findings(store, "newer_revision")] == [new_id]
    assert make_tree_loop(new_store).run("root").answers[1:] == ["new"]


def test_a_cancellation_that_cannot_reach_a_newer_child(store, open_store):
    store.create(team, "root")
    child_id = start_leaf(store, "root")
    new_store = open_store(team, generate_modules("leaf", leaf=NEW_LEAF_SPEC)["leaf"])
    new_store.send(child_id, "think", by="loop")
    with pytest.raises(NewerRevision, match="cannot cancel its child"):
        store.send("root", "close", by="world")
    assert not store.load("root").is_closing

    # A worker acknowledges nothing, so it leaves the cancellation to a newer one.
    loop = make_tree_loop(store, team=lambda s, _: None if s.is_closing else ("give_up", {}))
    with serve_in_threads(loop):
        wait_until(lambda: store.load("root").is_closing)
    with serve_in_threads(make_tree_loop(new_store, leaf=lambda *_: None)):
        wait_until(lambda: store.load("root").statuses == ["cancelled"])


def test_an_older_worker_ends_the_child_of_a_newer_parent(store, open_store):
    new_spec = SPECS["team"].replace("fields: {", "fields: {added: int, ")
    new_team = generate_modules(team=new_spec)["team"]
    new_store = open_store(new_team, leaf)
    new_store.create(new_team, "root", leaves=1)
    assert make_tree_loop(store).run(start_leaf(new_store, "root")).status == "done"
    make_tree_loop(new_store).run("root")
    assert_tree_is_complete(new_store, "root", 2)


def test_a_child_ends_while_its_parent_is_locked(postgres_url):
    with Store(postgres_url, [team, leaf]) as store:
        store.create(team, "root", leaves=1)
        child_id = start_leaf(store, "root")
        with serve_in_threads(make_tree_loop(store, leaf=lambda *_: None)):
            with psycopg.connect(postgres_url) as connection:
                is_idle = "run_id = 'root' AND wake_at IS NULL AND worker IS NULL"
                query = f"SELECT 1 FROM statebound_runs WHERE {is_idle} FOR UPDATE"
                wait_until(lambda: connection.execute(query).fetchone())
                store.send(child_id, "finish", {"answer": 1}, by="loop")
            wait_until(lambda: store.load("root").answers == [1])


def run_until_killed(location, kill_index, call_log):
    """SIGKILL just before or just after the commit of the write transaction at `kill_index`."""
    store, points = Store(location, [team, leaf]), itertools.count()
    begin_transaction = store._db.transaction

    def pass_point(write):
        if write and next(points) == kill_index:
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def begin_fatal_transaction(write, *args, **kwargs):
        with begin_transaction(write, *args, **kwargs) as now:
            yield now
            pass_point(write)
        pass_point(write)

    store._db.transaction = begin_fatal_transaction
    make_tree_loop(store, lambda effect: call_log.add(effect.id)).run(f"root-{kill_index}")


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_no_child_is_lost_or_repeated_by_a_kill_at_any_commit(store, location, tmp_path):
    call_log = AppendOnlyLog(tmp_path / "calls")
    for kill_index in itertools.count():
        root_id = store.create(team, f"root-{kill_index}", leaves=1, depth=1).run_id
        exit_code = wait_for_exit(start_process(run_until_killed, location, kill_index, call_log))
        make_tree_loop(store, lambda effect: call_log.add(effect.id)).run(root_id)
        assert_tree_is_complete(store, root_id, 4)
        if exit_code != -signal.SIGKILL:
            break
    assert (exit_code, kill_index > 10, len(store.runs())) == (0, True, 4 * (kill_index + 1))
    assert len(call_log.lines) == len(set(call_log.lines))
