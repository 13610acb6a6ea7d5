"""The promises about `decide`, effects, alarms and children."""

import threading
import time

import pytest
from support.hosts import PAID, PAYMENT, make_loop
from support.runtime import (
    TIMEOUT_SECONDS,
    agent_loop,
    generate_module,
    get_events,
    get_evidence_kinds,
    make_agent_loop,
    serve_in_threads,
    start_thread,
    wait_until,
)
from support.trees import leaf, make_tree_loop, team

from statebound.runtime import Stalled, cancelled


def test_two_workers_run_each_effect_once(open_store):
    stores, calls = [open_store(agent_loop), open_store(agent_loop)], []

    def write(effect):
        calls.append(effect.id.split(":")[0])
        return "tool_returned", {"advanced": True, "result": "paid", "receipt": "r1"}

    with serve_in_threads(*(make_agent_loop(store, write=write) for store in stores)):
        run_ids = [stores[index % 2].create(agent_loop, f"r{index}").run_id for index in range(6)]
        wait_until(lambda: all(stores[0].load(each).status == "succeeded" for each in run_ids))
    assert sorted(calls) == run_ids
    assert all(stores[1].replay(run_id).ok for run_id in run_ids)


def test_no_effect_starts_after_an_acknowledged_cancellation(store, payment):
    store.send("r", "ask", by="loop")  # on Temporal, its activity is now scheduled
    store.send("r", "revoke", by="human", actor="dana")
    store.create(payment, "next")
    store.send("next", "ask", by="loop")
    calls = []
    with serve_in_threads(make_loop(store, pay=lambda effect: calls.append(effect.id) or PAID)):
        wait_until(lambda: store.load("next").status == "done" and not store.unfinished("r"))
    assert (calls, get_evidence_kinds(store, "r")) == (["next:1:0"], ["withdrawn"])


def test_an_alarm_cancels_a_handler_whose_late_result_is_kept(open_store):
    store = open_store(machine := generate_module(PAYMENT % "2s"))

    def pay(effect):
        wait_until(cancelled)
        return PAID

    def decide(state, refusal):
        return None if state.seq else ("ask", {})

    with serve_in_threads(make_loop(store, decide, pay=pay)):
        store.create(machine, "r")
        [late] = wait_until(lambda: store.evidence("r"))
    ask, time_out = store.history("r")
    assert time_out.event == "time_out" and time_out.at >= ask.at + 2
    assert (late.kind, late.detail["args"]["receipt"]) == ("late", "r1")


def test_a_handler_outlives_many_events_and_the_end_of_its_run(store):
    """On Temporal the run continues as new while the handler runs."""
    release, calls = threading.Event(), []

    def pay(effect):
        calls.append(effect.id)
        assert release.wait(2 * TIMEOUT_SECONDS)
        return PAID

    def send_events():
        return [store.send("r", "count_up", by="world").total for _ in range(60)]

    store.send("r", "ask", by="loop")
    with serve_in_threads(make_loop(store, pay=pay)):
        wait_until(lambda: calls)
        senders = [start_thread(send_events) for _ in range(4)]
        assert sorted(count for each in senders for count in each.result()) == [*range(1, 241)]
        assert [effect.phase for effect in store.unfinished("r")] == ["started"]
        store.send("r", "revoke", by="human", actor="dana")
        release.set()
        wait_until(lambda: not store.unfinished("r"))
    assert (calls, get_evidence_kinds(store, "r")) == (["r:1:0"], ["late"])


def test_a_failing_decide_stalls_its_run_until_a_retry(store):
    codes = []

    def decide(state, refusal):
        codes.append(refusal and refusal.code)
        return "hold", {}

    with pytest.raises(Stalled, match="failed 2 times"):
        make_loop(store, decide, {"max_failures": 2}).run("r")
    assert codes == [None, "not_allowed"]
    assert [finding.kind for finding in store.doctor()] == ["stalled"]
    assert store.retry_stalled(actor="dana") == ["r"]
    loop = make_loop(store, lambda state, refusal: None if state.seq else ("ask", {}))
    assert [*loop.run("r").receipts] == ["r1"]


@pytest.mark.parametrize(("timeout", "phases"), [(TIMEOUT_SECONDS, []), (0, ["in_doubt"])])
def test_draining_waits_for_handlers_until_its_timeout(store, timeout, phases):
    started, release = threading.Event(), threading.Event()

    def notify(effect):
        started.set()
        wait_until(lambda: release.is_set() or cancelled())
        if cancelled():
            raise InterruptedError

    store.send("r", "announce", by="loop")
    loop = make_loop(store, options={"drain_timeout": timeout}, notify=notify)
    result = start_thread(loop.run, "r")
    assert started.wait(TIMEOUT_SECONDS)
    loop.stop()
    if timeout:
        time.sleep(0.1)
        release.set()
    assert result.result(TIMEOUT_SECONDS).status == "todo"
    assert [effect.phase for effect in store.unfinished("r")] == phases


def test_a_tree_runs_to_its_end(open_store):
    store = open_store(team, leaf)
    store.create(team, "root", depth=1)
    state = make_tree_loop(store).run("root")
    assert (state.status, state.tokens.used) == ("done", 8)
    descendants = store.list_descendants("root")
    assert [each.machine for each in descendants] == ["leaf", "leaf", "team", "leaf", "leaf"]
    assert sorted(state.answers) == sorted(each.run_id for each in descendants[:2])
    assert store.list_children("root") == descendants[:3]
    assert store.delete_runs(run_ids=["root"]) == 6


def test_an_acknowledged_cancellation_has_reached_every_descendant(open_store):
    store = open_store(team, leaf)
    store.create(team, "root", depth=1)
    store.send("root", "add_team", by="loop")
    [child] = store.list_children("root")
    store.send(child.run_id, "add_leaf", by="loop")
    [grandchild] = store.list_children(child.run_id)
    store.send(grandchild.run_id, "think", by="loop")
    store.send("root", "close", by="world")
    assert get_events(store, grandchild.run_id) == ["think", "revoke"]
    calls = []
    assert make_tree_loop(store, calls.append).run("root").status == "done"
    assert calls == []
