"""The loop's start-up checks, and what `decide` can and cannot do."""

import asyncio
import threading
import time

import pytest
from support.runtime import (
    FAST_OPTIONS,
    PAID,
    PAY,
    TIMEOUT_SECONDS,
    agent_loop,
    card,
    generate_module,
    get_events,
    get_findings,
    make_agent_loop,
    make_card_loop,
    pay_once,
    serve_in_threads,
    start_thread,
    wait_until,
)

from statebound.runtime import Delay, Loop, Stalled, Store, cancelled, idempotent

HANDLERS = dict.fromkeys(agent_loop.EFFECTS, lambda effect: None)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"may_send": ["outcome_checked"]}, "outcome_checked, which is sent by world"),
        ({"may_send": ["authorize"]}, "authorize, which is sent by human"),
        ({"may_send": ["timed_out"]}, "timed_out, which settles"),
        ({"may_send": ["thinc"]}, "'thinc', which is no event"),
        ({"execute": {"write": id}}, "no handler for ask_model; .* no handler for ask_human"),
        ({"execute": HANDLERS | {"read": lambda: None}}, r"read must take \(effect\)"),
        ({"execute": HANDLERS | {"read": idempotent(lambda effect: None)}}, "replay="),
        ({"decide": lambda state: None}, "decide must take"),
        ({"machines": [card, agent_loop]}, "card: execute has no handler for hold_card"),
        ({"max_runs": 1.5}, "max_runs must be an int, not 1.5"),
        ({"poll": "1"}, "poll must be a number"),
        ({"poll": float("inf")}, "poll must be at most"),
        ({"pause": float("nan")}, "pause must be at least 0"),
        ({"lease": 0}, "lease must be more than 0"),
    ],
)
def test_it_fails_at_start_up(tmp_path, change, problem):
    good = {"decide": pay_once, "may_send": ["think"], "execute": HANDLERS}
    with Store(tmp_path / "runs.db", [card, agent_loop]) as store:
        Loop(store, **good)
        with pytest.raises(ValueError, match=problem):
            Loop(store, **good | change)


def test_it_leaves_other_machines_alone(store):
    store.create(card, "c")
    with pytest.raises(ValueError, match="does not serve card"):
        make_agent_loop(store).run("c")


def test_a_run_to_its_end(store):
    store.create(agent_loop, "r")
    state = make_agent_loop(store).run("r")
    assert (state.status, state.receipts, state) == ("succeeded", ["r1", "r2"], store.load("r"))
    assert get_events(store, "r") == [
        "start_write",
        "tool_returned",
        "propose_done",
        "outcome_checked",
    ]
    assert (store.doctor(), store.unfinished("r"), store.replay("r").ok) == ([], [], True)
    assert make_agent_loop(store).run("r") == state


def test_async_callables_run_on_the_callers_event_loop_or_on_one_of_ours(store):
    event_loops = []

    async def decide(state, refusal):
        return pay_once(state, refusal)

    async def write(effect):
        event_loops.append(asyncio.get_running_loop())
        return PAID

    async def main():
        states = await asyncio.gather(loop.run_async("a"), loop.run_async("b"))
        assert event_loops == [asyncio.get_running_loop()] * 2
        return states

    for run_id in "abcd":
        store.create(agent_loop, run_id)
    loop = make_agent_loop(store, decide, write=lambda effect: write(effect))
    states = [*asyncio.run(main()), loop.run("c"), loop.run("d")]
    assert {state.status for state in states} == {"succeeded"}
    assert event_loops[2] is event_loops[3]


def test_a_refusal_goes_back_and_nothing_can_be_forged(store):
    forged = [("outcome_checked", {"holds": True}), ("cancel", {}), ("think", {}), ("no\0", {})]
    refusal_codes = []

    def decide(state, refusal):
        refusal_codes.append(refusal and refusal.code)
        return forged.pop(0) if forged else pay_once(state, refusal)

    store.create(agent_loop, "r")
    assert make_agent_loop(store, decide).run("r").receipts == ["r1", "r2"]
    assert refusal_codes[:6] == [
        None,
        "not_allowed",
        "not_allowed",
        "bad_argument",
        "not_allowed",
        None,
    ]


def test_calls_run_together_up_to_capacity_and_busy_waits(store):
    barrier, refusals = threading.Barrier(3, timeout=TIMEOUT_SECONDS), []

    def decide(state, refusal):
        refusals.append(refusal and refusal.code)
        if state.steps.used < 6:
            return "start_read", {"call": None}
        return ("propose_done", {}) if state.quiet else None

    def read(effect):
        barrier.wait()
        time.sleep(0.1)
        return PAID

    store.create(agent_loop, "r", max_parallel=3)
    state = make_agent_loop(store, decide, {"max_failures": 1}, read=read).run("r")
    assert (state.status, state.progress) == ("succeeded", 6)
    assert "busy" in refusals
    assert len(refusals) < 30


def test_a_proposal_that_was_busy_is_not_sent_later(store):
    def decide(state, refusal):
        if state.progress == 0:
            return PAY
        return ("propose_done", {}) if state.quiet else None

    for index in range(5):
        store.create(agent_loop, f"r{index}", max_parallel=1)
        assert make_agent_loop(store, decide).run(f"r{index}").writes.used == 1


def test_a_proposal_is_dropped_if_the_run_has_moved_but_not_for_a_comment(store):
    refusal_codes = []

    def decide(state, refusal):
        refusal_codes.append(refusal and refusal.code)
        store.send("c", "comment", by="world")
        if len(refusal_codes) == 1:
            with store.transaction() as transaction:
                transaction.send("c", "block", by="human", actor="dana")
                transaction.send("c", "resume", by="human", actor="dana")
        step = {"todo": "claim" if state.owned else "assign", "in_progress": "submit"}
        return step.get(state.status, "approve"), {}

    store.create(card, "c")
    assert make_card_loop(store, decide, {"poll": 10}).run("c").status == "done"
    assert refusal_codes == [None, "stale", None, None, None]


def block_until_cancelled(state, refusal):
    wait_until(cancelled)
    return PAY


async def block_async(state, refusal):
    await asyncio.sleep(TIMEOUT_SECONDS)


@pytest.mark.parametrize(
    ("decide", "message"),
    [
        (lambda *_: ("think", {}), "was refused: bad_argument"),
        (lambda *_: 1 / 0, "raised ZeroDivisionError"),
        (lambda *_: "think", r"expected \(event, args\)"),
        (block_until_cancelled, "hung for"),
        (block_async, "hung for"),
    ],
)
def test_a_failing_decide_is_bounded_across_restarts(store, open_store, decide, message):
    calls = []
    options = {
        "max_failures": 3,
        "decide_timeout": 0.1 if message == "hung for" else TIMEOUT_SECONDS,
    }
    store.create(agent_loop, "r")
    for each in [store, open_store()]:
        with pytest.raises(Stalled, match=f"3 times in a row.*{message}"):
            make_agent_loop(each, lambda *args: calls.append(1) or decide(*args), options).run("r")
    assert (len(calls), get_events(store, "r")) == (3, [])
    [finding] = get_findings(store, "stalled")
    assert finding.commands[0].startswith("statebound runs retry r ")
    store.retry("r", actor="dana")
    assert make_agent_loop(store).run("r").status == "succeeded"
    assert store.doctor() == []


def test_none_waits_for_the_next_event_and_ticks_are_not_relevant(store):
    call_times = []

    def decide(state, refusal):
        call_times.append(state.seq)
        time.sleep(0.003)
        return pay_once(state, refusal) if state.artifacts else None

    store.create(agent_loop, "r")
    running = start_thread(make_agent_loop(store, decide).run, "r")
    wait_until(lambda: call_times)
    time.sleep(0.15)
    assert len(call_times) == 1
    store.send("r", "artifact_saved", {"artifact": 1}, by="world")
    assert running.result(TIMEOUT_SECONDS).status == "succeeded"


def test_decide_can_return_a_delay(store):
    call_times = []

    def decide(state, refusal):
        call_times.append(time.time())
        return Delay(0.05) if len(call_times) == 1 else pay_once(state, refusal)

    store.create(agent_loop, "r")
    assert make_agent_loop(store, decide).run("r").status == "succeeded"
    assert call_times[1] - call_times[0] >= 0.05


def test_back_off_holds_across_workers(store, open_store, clock):
    def decide(state, refusal):
        return "admission_failed" if state.owned else "assign", {}

    def retry_admission(effect):
        time.sleep(0.03)  # `decide` must not slip in before the delay is known
        return Delay(effect.after_seconds)

    store.create(card, "c")
    for ahead, failures in [(0, 3), (30, 3), (31, 4), (90, 4), (31, 5)]:
        clock.ahead += ahead
        with serve_in_threads(
            make_card_loop(open_store(), decide, retry_admission=retry_admission)
        ):
            wait_until(lambda n=failures: store.load("c").admission_failures >= n)
            wait_until(lambda: not store.unfinished("c"))
            time.sleep(0.05)
        assert store.load("c").admission_failures == failures
    assert store.load("c").reason == "admission_loop"


def test_a_measured_budget_needs_a_clock_or_a_promise(open_store):
    machine = generate_module("""
        budgets: {disk: {limit: 9, unit: MB, source: du, reconcile: measured}}
        events: {grew: {by: world, charge: {disk: 1}}, go: {to: done}}
    """)
    store = open_store(machine)
    options = {"decide": lambda *_: ("go", {}), "may_send": ["go"], **FAST_OPTIONS}
    with pytest.raises(ValueError, match="disk has no clock"):
        Loop(store, **options)
    store.create(machine, "r")
    assert Loop(store, charges=["disk"], **options).run("r").status == "done"
