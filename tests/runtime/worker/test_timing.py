"""Alarms, the budget's clock, and the doctor."""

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
    execute_sql,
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

from statebound.runtime import Loop

TIMED = """
    params: {wait: {type: int, default: 100}}
    fields: {armed: {type: bool, initial: true}}
    effects: {call: {}}
    events:
      ring: {}
      beat: {by: world}
      noise: {by: world}
      flip: {by: world, set: {armed: not armed}}
      dial: {emit: call}
      lost: {settles: call}
    alarms:
      bell: {when: armed, after: wait, fire: ring, reset_by: [beat]}
      deadline: {when: call.open > 0, after: 1h, fire: lost, reset_by: [beat]}
"""


def list_due_alarms(store):
    return [finding.name for finding in get_findings(store, "alarm")]


def test_what_restarts_an_alarm(open_store, clock):
    machine = generate_module(TIMED)
    store = open_store(machine)
    for run_id, sent in {"a": ["noise"], "b": ["beat"], "c": ["ring"], "d": ["flip"] * 2}.items():
        clock.ahead = 0
        store.create(machine, run_id)
        clock.ahead = 60
        for event in sent:
            store.send(run_id, event, by=machine.EVENTS[event]["by"])
    store.create(machine, "never", wait=10**400)
    for clock.ahead, expected in [(90, ""), (110, "a"), (170, "abcd")]:
        assert "".join(finding.run_id for finding in store.doctor()) == expected


@pytest.mark.parametrize("order", [1, -1])
def test_the_order_of_alarms_in_a_spec_decides_no_tie(open_store, order):
    alarms = ["a: {after: 0, fire: first}", "b: {after: 0, fire: second}"][::order]
    events = "events: {first: {to: done}, second: {to: done}}"
    machine = generate_module(f"{events}\nalarms: {{{', '.join(alarms)}}}")
    store = open_store(machine)
    store.create(machine, "r")
    loop = Loop(store, decide=lambda *_: None, may_send=[], execute={}, **FAST_OPTIONS)
    assert loop.run("r").reason == "first"


def test_each_ticket_has_its_own_deadline(open_store, clock):
    machine = generate_module(TIMED)
    store = open_store(machine)
    store.create(machine, "r", wait=10**6)
    for clock.ahead in [0, 1000, 2000]:
        store.send("r", "dial", by="loop")
    loop = Loop(
        store, decide=lambda *_: None, may_send=[], execute={"call": lambda _: None}, **FAST_OPTIONS
    )
    with serve_in_threads(loop):
        for clock.ahead, still_open in [(3601, 2), (4601, 1)]:
            wait_until(lambda n=still_open: store.load("r").open_call <= n)
            time.sleep(0.05)
            assert store.load("r").open_call == still_open
    assert [record.args["ticket"] for record in store.history("r")[3:]] == ["r:1:0", "r:2:0"]
    store.send("r", "beat", by="world")
    for clock.ahead, expected in [(8100, []), (8300, ["deadline"])]:
        assert list_due_alarms(store) == expected


def test_an_alarm_fires_once_across_workers_and_restarts(store, open_store, clock):
    ids = [store.create(card, f"c{index}").run_id for index in range(8)]
    for clock.ahead, fired in [(1700, 0), (1801, 1), (1900, 1), (10**5, 2), (10**6, 3)]:
        with serve_in_threads(*(make_card_loop(open_store()) for _ in range(3))):
            wait_until(lambda n=fired: all(store.load(run_id).seq >= n for run_id in ids))
            time.sleep(0.04)
        assert [get_events(store, run_id) for run_id in ids] == [["route_missed"] * fired] * 8
    assert len(store.runs(status="parked")) == 8


def test_parallel_calls_are_charged_once(store):
    def decide(state, refusal):
        if state.steps.used < 4:
            return "start_read", {"call": None}
        return ("propose_done", {}) if state.quiet else None

    store.create(agent_loop, "r")
    started_at = time.monotonic()
    state = make_agent_loop(store, decide, read=lambda _: time.sleep(0.2) or PAID).run("r")
    assert 199 <= state.time.used <= (time.monotonic() - started_at) * 1000


def test_the_time_of_day_may_jump_while_a_worker_has_the_run(store, clock):
    def write(effect):
        clock.ahead = -5000
        time.sleep(0.05)
        return PAID

    store.create(agent_loop, "r")
    assert 49 <= make_agent_loop(store, write=write).run("r").time.used < TIMEOUT_SECONDS * 1000


def test_time_counts_between_workers_but_not_while_parked(store, open_store, clock):
    store.create(agent_loop, "r")
    with serve_in_threads(make_agent_loop(store, lambda *_: time.sleep(0.02))):
        wait_until(lambda: store.load("r").time.used)
    clock.ahead = 50
    question = dict.fromkeys(agent_loop.EVENTS["escalate"]["args"], "?")
    parked = make_agent_loop(open_store(), lambda *_: ("escalate", question)).run("r")
    assert 50_000 < parked.time.used < 80_000
    clock.ahead = 10**6
    store.send("r", "authorize", {"decision": None}, by="human", actor="dana")
    assert parked.time.used <= make_agent_loop(store).run("r").time.used < 110_000


def test_the_time_before_a_send_that_parks_the_run_counts(store, clock):
    store.create(agent_loop, "r")
    make_agent_loop(store, lambda *_: None).run_until_idle()
    clock.ahead = 50
    question = {"question": "?", "evidence": None, "options": None}
    with pytest.raises(agent_loop.Refused):
        store.send("r", "report_legal_question", {}, by="world")
    assert store.load("r").time.used < 40_000
    parked = store.send("r", "report_legal_question", question, by="world")
    assert parked.status == "needs_human" and 50_000 <= parked.time.used < 90_000
    assert store.replay("r").ok


def test_slow_deciding_uses_up_the_time(store):
    def decide(state, refusal):
        time.sleep(0.03)
        return (
            ("propose_done", {})
            if refusal and refusal.code == "exhausted"
            else pay_once(state, None)
        )

    store.create(agent_loop, "r", max_ms=20)
    failing = {"check_outcome": lambda _: ("outcome_checked", {"holds": False, "receipt": None})}
    state = make_agent_loop(store, decide, **failing).run("r")
    assert (state.reason, state.writes.used) == ("time_budget", 0)


def test_the_doctor_lists_due_alarms_and_writes_nothing(store, clock):
    create_parked_card(store, "held")
    make_card_loop(store).run("held")
    store.create(card, "unowned")
    store.create(card, "working")
    for event in ["assign", "claim"]:
        store.send("working", event, by="loop")
    before = execute_sql(store, "SELECT * FROM statebound_runs ORDER BY run_id")
    expected = []
    for minutes, more in [
        (0, ["held"]),
        (31, ["route_window", "turn_bound"]),
        (119, []),
        (121, ["clarification_late"]),
        (1439, []),
        (1441, ["clarification_breached"]),
    ]:
        clock.ahead = minutes * 60
        expected += more
        assert sorted(list_due_alarms(store)) == sorted(expected)
    assert execute_sql(store, "SELECT * FROM statebound_runs ORDER BY run_id") == before


def test_a_parked_run_keeps_its_question_through_later_events(store, clock):
    create_parked_card(store, "c")
    store.send("c", "comment", by="world")
    store.create(agent_loop, "r")
    texts = {name: f"the {name}" for name in agent_loop.EVENTS["escalate"]["args"]}
    [write] = store.send("r", *PAY, by="loop").effects
    store.send("r", PAID[0], PAID[1] | {"ticket": write.id}, by="world")
    store.send("r", "escalate", texts, by="loop")
    held, escalated = get_findings(store, "parked")
    assert held.question.startswith("E2: rejected 1 times")
    assert [command.split()[4] for command in held.commands] == ["resume", "cancel"]
    assert (escalated.question, escalated.context["risk"]) == ("the blocked", "the risk")
    assert [command.split()[4] for command in escalated.commands] == ["authorize", "cancel"]
    clock.ahead = 61
    assert [finding.run_id for finding in get_findings(store, "unserved")] == ["c", "r"]


def test_a_run_that_waits_for_a_time_out_is_not_given_up_on(store, clock):
    store.create(agent_loop, "r")
    decide = lambda state, _: ("propose_done", {}) if state.writes.used else PAY  # noqa: E731
    running = start_thread(make_agent_loop(store, decide, write=lambda _: 1 / 0).run, "r")
    wait_until(lambda: get_findings(store, "stalled") and get_findings(store, "in_doubt"))
    clock.ahead = 601
    assert running.result(TIMEOUT_SECONDS).reason == "write_in_doubt"


def test_a_time_budget_runs_out_during_a_slow_decide(store):
    def decide(state, refusal):
        wait_until(lambda: store.load("r").time.exhausted)
        return "propose_done", {}

    store.create(agent_loop, "r", max_ms=100)
    options = dict.fromkeys(["poll", "lease", "decide_timeout", "effect_timeout"], 1000)
    assert make_agent_loop(store, decide, options | {"max_failures": 1}).run("r").verified
