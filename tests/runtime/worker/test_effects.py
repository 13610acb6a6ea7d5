"""Effects in doubt, replays, timeouts and withdrawal."""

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
    create_parked_card,
    generate_module,
    get_events,
    get_evidence_kinds,
    get_findings,
    make_agent_loop,
    make_card_loop,
    pay_once,
    serve_in_threads,
    start_thread,
    wait_until,
)

from statebound.runtime import Loop, Stalled, StoreError, Unavailable, cancelled, idempotent


def test_an_effect_is_committed_before_it_runs(store, open_store):
    seen = []

    def write(effect):
        other = open_store()
        seen.append(
            (other.load("r").open_tickets[0].effect == effect, other.unfinished("r")[0].phase)
        )
        return PAID

    store.create(agent_loop, "r")
    make_agent_loop(store, write=write).run("r")
    assert seen == [(True, "started")]


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: ("outcome_checked", {"holds": True, "receipt": 1}), "not a result of write"),
        (lambda: ("cancel", {}), "not a result of write"),
        (lambda: (PAID[0], PAID[1] | {"ticket": "r:9:0"}), "only its own effect"),
        (lambda: (PAID[0], PAID[1] | {"receipt": {7}}), "must be JSON"),
        (lambda: "paid", "returned a value of type 'str'"),
    ],
)
def test_a_failed_write_is_in_doubt_until_its_ticket_times_out(store, clock, outcome, message):
    calls = []
    store.create(agent_loop, "r")
    running = start_thread(
        make_agent_loop(store, write=lambda e: calls.append(e.id) or outcome()).run, "r"
    )
    [finding] = wait_until(lambda: get_findings(store, "in_doubt"))
    assert message in finding.message
    clock.ahead = 601
    assert running.result(TIMEOUT_SECONDS).reason == "write_in_doubt"
    assert (calls, get_findings(store, "in_doubt")) == ([finding.name], [])
    assert get_evidence_kinds(store, "r") == ["in_doubt"]


def test_an_effect_with_no_ticket_waits_for_an_operator(store, clock):
    calls = []
    loop = make_card_loop(store, hold_card=lambda effect: calls.append(effect.id) or 1 / 0)
    [effect] = create_parked_card(store, "c").effects
    with pytest.raises(StoreError, match="in doubt"):
        store.dismiss("c", effect.id, actor="dana")
    loop.run("c")
    clock.ahead = 10**6
    store.send("c", "cancel", by="human", actor="dana")
    loop.run("c")
    assert (calls, [f.name for f in store.doctor()]) == ([effect.id], [effect.id])
    store.retry("c", effect.id, actor="dana")
    loop.run("c")
    assert calls == [effect.id] * 2
    store.dismiss("c", effect.id, actor="lee")
    assert store.doctor() == []
    assert get_evidence_kinds(store, "c") == ["in_doubt", "retried", "in_doubt", "dismissed"]
    assert store.evidence("c")[-1].detail == {"effect": effect.id, "actor": "lee"}


def test_an_idempotent_handler_gets_three_replays(store):
    class Notifier:
        def __init__(self):
            self.calls = []

        @idempotent
        async def post_question(self, effect, replay):
            self.calls.append((effect.id, replay))
            raise OSError("the board is down")

    create_parked_card(store, "c")
    notifier = Notifier()
    for _ in range(2):
        make_card_loop(store, hold_card=notifier.post_question).run("c")
    assert notifier.calls == [("c:4:0", False), *[("c:4:0", True)] * 3]
    assert "raised OSError at test_effects.py:" in get_findings(store, "in_doubt")[0].message


def test_a_handler_with_no_ticket_cannot_hang_for_ever(store):
    create_parked_card(store, "c")
    make_card_loop(
        store, options={"effect_timeout": 0.05}, hold_card=lambda _: wait_until(cancelled) / 0
    ).run("c")
    assert "hung for 0.05 s" in get_findings(store, "in_doubt")[0].message


def raise_secret(*_):
    raise RuntimeError("401 for /v1?api_key=SECRET")


@pytest.mark.parametrize(
    "function",
    [
        raise_secret,
        lambda *_: "SECRET",
        lambda *_: ("SECRET", {}),
        lambda *_: ("paid", {"kind": "SECRET"}),
        lambda *_: ("paid", {"kind": RuntimeError("SECRET")}),
    ],
)
def test_messages_and_invalid_results_are_logged_but_not_stored(open_store, caplog, function):
    machine = generate_module("""
        effects: {pay: {}}
        events: {go: {emit: pay}, paid: {by: world, settles: pay, args: {kind: [cash]}}}
    """)
    store = open_store(machine)
    store.create(machine, "r")
    store.send("r", "go", by="loop")
    loop = Loop(store, decide=function, may_send=[], execute={"pay": function}, **FAST_OPTIONS)
    with pytest.raises(Stalled) as error:
        loop.run("r")
    assert {finding.kind for finding in store.doctor()} == {"in_doubt", "stalled"}
    assert "SECRET" not in repr([store.doctor(), store.evidence("r"), error.value])
    assert "the handler of r:1:0" in caplog.text or "the result of r:1:0" in caplog.text
    if function is raise_secret:
        assert "api_key=SECRET" in caplog.text
        assert store.evidence("r")[0].detail["why"].endswith(" in raise_secret")


def test_a_late_result_is_held_until_the_store_is_available(store, clock, monkeypatch, caplog):
    release = threading.Event()

    def write(effect):
        clock.ahead = 601
        release.wait(TIMEOUT_SECONDS)
        return PAID

    def fail_to_begin(*_):
        raise Unavailable("the server is restarting")

    store.create(agent_loop, "r")
    assert make_agent_loop(store, write=write).run("r").reason == "write_in_doubt"
    with monkeypatch.context() as patch:
        patch.setattr(store._db, "_begin_transaction", fail_to_begin)
        release.set()
        wait_until(lambda: "is held until" in caplog.text)
    [late] = wait_until(lambda: store.evidence("r"))
    assert late.detail["args"]["receipt"] == "r1"


def test_the_time_budget_cancels_a_model_call(store):
    async def ask_model(effect):
        await asyncio.sleep(TIMEOUT_SECONDS)

    def decide(state, refusal):
        return ("propose_done", {}) if state.quiet else None

    store.create(agent_loop, "r", max_ms=200)
    store.send("r", "think", {"tokens": 50, "cost": 5}, by="loop")
    failure = ("outcome_checked", {"holds": False, "receipt": None})
    options = {"poll": TIMEOUT_SECONDS}
    loop = make_agent_loop(
        store, decide, options, ask_model=ask_model, check_outcome=lambda _: failure
    )
    state = loop.run("r")
    assert (state.reason, state.tokens.used) == ("time_budget", 50)
    assert get_events(store, "r") == ["think", "call_aborted", "propose_done", "outcome_checked"]


def test_a_result_may_come_from_outside(store):
    store.create(agent_loop, "r")
    started = []
    running = start_thread(make_agent_loop(store, write=started.append).run, "r")
    wait_until(lambda: started and not store.unfinished("r"))
    store.send("r", PAID[0], PAID[1] | {"ticket": started[0].id}, by="world")
    assert running.result(TIMEOUT_SECONDS).status == "succeeded"


def test_a_settled_ticket_is_never_started(store):
    store.create(agent_loop, "r")
    [write] = store.send("r", *PAY, by="loop").effects
    store.send("r", PAID[0], PAID[1] | {"ticket": write.id}, by="world")
    calls = []
    assert (make_agent_loop(store, write=calls.append).run("r").status, calls) == ("succeeded", [])


@pytest.mark.parametrize("style", ["sync", "async"])
def test_a_time_out_cancels_the_handler_and_its_result_is_evidence(store, clock, style):
    def sync_write(effect):
        clock.ahead = 601
        wait_until(cancelled)
        return PAID

    async def async_write(effect):
        clock.ahead = 601
        with pytest.raises(asyncio.CancelledError):
            await asyncio.sleep(TIMEOUT_SECONDS)
        return PAID

    store.create(agent_loop, "r")
    state = make_agent_loop(store, write=sync_write if style == "sync" else async_write).run("r")
    assert (state.reason, state.receipts) == ("write_in_doubt", [])
    [late] = wait_until(lambda: store.evidence("r"))
    assert (late.kind, late.detail["args"]["receipt"]) == ("late", "r1")
    assert get_events(store, "r") == ["start_write", "write_lost"]


def test_no_payment_starts_after_a_cancel(store, open_store):
    store.create(agent_loop, "r")
    store.send("r", *PAY, by="loop")
    store.send("r", "think", {"tokens": 500, "cost": 5}, by="loop")
    open_store().send("r", "cancel", by="human", actor="dana")
    calls = []
    state = make_agent_loop(store, write=calls.append, ask_model=calls.append).run("r")
    assert (state.status, state.tokens.used, calls) == ("cancelled", 0, [])
    assert get_events(store, "r")[-2:] == ["call_withdrawn"] * 2
    assert get_evidence_kinds(store, "r") == ["withdrawn"] * 2


def test_a_cancel_while_deciding_starts_nothing(store, open_store):
    other, calls = open_store(), []

    def decide(state, refusal):
        other.send("r", "cancel", by="human", actor="dana")
        return PAY

    store.create(agent_loop, "r")
    state = make_agent_loop(store, decide, write=calls.append).run("r")
    assert (state.status, calls) == ("cancelled", [])


def test_a_cancel_keeps_the_receipt_of_a_payment_under_way(store):
    def write(effect):
        store.send("r", "cancel", by="human", actor="dana")
        time.sleep(0.05)
        return PAID

    store.create(agent_loop, "r")
    state = make_agent_loop(store, write=write).run("r")
    assert (state.status, state.receipts) == ("cancelled", ["r1"])


def test_after_a_cancel_a_doubtful_payment_is_not_replayed_nor_called_withdrawn(store, clock):
    calls = []

    @idempotent
    def write(effect, replay):
        calls.append(replay)
        store.send("r", "cancel", by="human", actor="dana")
        raise TimeoutError

    store.create(agent_loop, "r")
    running = start_thread(make_agent_loop(store, write=write).run, "r")
    [finding] = wait_until(lambda: get_findings(store, "in_doubt"))
    store.retry("r", finding.name, actor="dana")
    wait_until(lambda: get_findings(store, "in_doubt"))
    clock.ahead = 601
    assert (running.result(TIMEOUT_SECONDS).status, calls) == ("cancelled", [False])
    assert get_events(store, "r")[-1] == "write_lost"


def test_what_is_withdrawn_and_what_still_runs_once_a_run_has_ended(open_store):
    machine = generate_module("""
        fields: {off: bool}
        effects: {pay: {}, remind: {withdraw: {when: off}}, audit: {}, goodbye: {}}
        events:
          go: {emit: {pay: {}, remind: {}, audit: {}}}
          paid: {by: world, settles: pay}
          cancel: {by: human, to: done, set: {off: true}, emit: goodbye}
    """)
    store, calls = open_store(machine), []
    store.create(machine, "r")
    store.send("r", "go", by="loop")
    store.send("r", "cancel", by="human", actor="dana")
    execute = dict.fromkeys(machine.EFFECTS, lambda effect: calls.append(effect.name))
    Loop(store, decide=pay_once, may_send=[], execute=execute, **FAST_OPTIONS).run("r")
    assert (sorted(calls), get_evidence_kinds(store, "r")) == (
        ["audit", "goodbye"],
        ["withdrawn"] * 2,
    )


def test_a_new_run_can_emit(open_store):
    machine = generate_module(
        "effects: {hello: {}}\nstop: {at_once: {when: true, to: held, emit: hello}}"
    )
    store, calls = open_store(machine), []
    store.create(machine, "r")
    Loop(store, decide=pay_once, may_send=[], execute={"hello": calls.append}).run("r")
    assert (calls, store.replay("r").ok) == ([("r:0:0", "hello")], True)


def test_a_slow_handler_keeps_its_lease(store, open_store):
    calls = []

    @idempotent
    def write(effect, replay):
        calls.append(replay)
        time.sleep(1.3)
        return PAID

    store.create(agent_loop, "r")
    with serve_in_threads(
        *(make_agent_loop(open_store(), options={"lease": 1}, write=write) for _ in range(2))
    ):
        wait_until(lambda: store.load("r").status == "succeeded")
    assert (calls, store.evidence("r")) == ([False], [])


def test_a_worker_that_lost_its_lease_still_hands_in_its_result(store, open_store, clock):
    calls, release = [], threading.Event()

    def write(effect):
        calls.append(effect.id)
        release.wait(TIMEOUT_SECONDS)
        return PAID

    store.create(agent_loop, "r")
    # It looks at the store so seldom that it is as good as frozen.
    frozen = start_thread(make_agent_loop(store, options={"poll": 60}, write=write).run, "r")
    wait_until(lambda: calls)
    time.sleep(0.1)
    assert get_findings(store, "in_doubt") == []
    clock.ahead = 31
    with serve_in_threads(make_agent_loop(open_store(), write=write)):
        wait_until(lambda: get_evidence_kinds(store, "r") == ["in_doubt"])
    release.set()
    assert (frozen.result(TIMEOUT_SECONDS).status, len(calls)) == ("succeeded", 1)


def test_a_worker_serves_many_runs_and_a_slow_one_holds_up_no_other(store):
    release = threading.Event()

    def hold_card(effect):
        if effect.id.startswith("slow"):
            release.wait(TIMEOUT_SECONDS)

    def decide(state, refusal):
        step = {"todo": "claim" if state.owned else "assign", "in_progress": "submit"}
        return step.get(state.status, "approve"), {}

    create_parked_card(store, "slow")
    with serve_in_threads(make_card_loop(store, decide, {"max_runs": 4}, hold_card=hold_card)):
        for index in range(20):
            store.create(card, f"c{index}")
        wait_until(lambda: len(store.runs(status="done")) == 20)
        assert store.unfinished("slow")[0].phase == "started"
        release.set()
    assert store.unfinished("slow") == []


def test_a_backlog_does_not_wait_for_the_next_poll(store):
    for index in range(9):
        store.create(agent_loop, f"r{index}")
    with serve_in_threads(
        make_agent_loop(store, options={"max_runs": 2, "poll": 10 * TIMEOUT_SECONDS})
    ):
        wait_until(lambda: len(store.runs(status="succeeded")) == 9)
