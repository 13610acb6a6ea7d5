"""Timers, entries, quotas, groups and many tickets, in generated modules and real stores."""

import pytest
from support.runtime import (
    FAST_OPTIONS,
    agent_loop,
    execute_sql,
    generate_module,
    get_events,
    serve_in_threads,
    wait_until,
)

from statebound.runtime import Loop, Stalled, Store, StoreError

PAGING = """
    fields: {is_urgent: bool}
    statuses: {todo: active, paged: terminal, expired: terminal}
    events:
      warn: {by: timer, set: {is_urgent: true}}
      page: {by: timer, to: paged}
      expire: {by: timer, to: expired}
    alarms:
      warning: {when: not is_urgent, after: 100, fire: warn}
      paging: {after: 200 if is_urgent else 10000, fire: page}
      expiry: {after: 300, fire: expire}
"""
QUOTA = """
    budgets:
      tokens: {limit: 10, unit: token, source: calls, reconcile: exact, on_shortfall: refuse}
    events:
      take: {args: {tokens: {type: int, min: 1}}, spend: {tokens: args.tokens}}
      finish: {to: done}
      refill: {by: timer, reset: [tokens]}
    alarms: {window: {when: tokens.used > 0, after: 1d, fire: refill}}
"""


def make_loop(store, decide=lambda *_: None, may_send=(), **execute):
    return Loop(store, decide=decide, may_send=may_send, execute=execute, **FAST_OPTIONS)


@pytest.fixture
def create_run(open_store):
    def create_store_with_run(body):
        machine = generate_module(body)
        store = open_store(machine)
        store.create(machine, "r")
        return store

    return create_store_with_run


def test_due_times_are_recomputed_after_each_timer_event(create_run, clock):
    store = create_run(PAGING)
    clock.ahead = 10**6
    assert make_loop(store).run("r").status == "paged"
    assert get_events(store, "r") == ["warn", "page"]


def test_no_timer_event_is_sent_while_an_earlier_one_is_refused(create_run, clock):
    store = create_run("""
        fields: {is_ready: bool}
        initial: held
        events:
          first: {by: timer, from: held, when: is_ready, to: done}
          second: {by: timer, from: held, to: todo}
          prepare: {by: world, from: held, set: {is_ready: true}}
        alarms:
          early: {after: 100, fire: first}
          late: {after: 200, fire: second}
    """)
    clock.ahead = 1000
    assert make_loop(store).run("r").seq == 0
    store.send("r", "prepare", by="world")
    make_loop(store).run("r")
    assert get_events(store, "r") == ["prepare", "first"]


def test_only_an_alarm_sends_a_timer_event(create_run):
    store = create_run(PAGING)
    for sender in ("timer", "loop", "world"):
        with pytest.raises(store.machine_of("r").Refused) as caught:
            store.send("r", "expire", by=sender)
        assert caught.value.code == "not_allowed"
    with pytest.raises(ValueError, match="may_send cannot have expire, which is sent by timer"):
        make_loop(store, may_send=["expire"])


def test_the_effects_of_a_new_run_are_executed(create_run):
    store = create_run("""
        statuses: {todo: {kind: active, entry: {emit: {fetch: {}}}}, done: terminal}
        effects: {fetch: {}}
        events: {fetched: {by: world, settles: fetch, to: done}}
    """)
    assert [each.id for each in store.unfinished("r")] == ["r:0:0"]
    assert make_loop(store, fetch=lambda _: ("fetched", {})).run("r").status == "done"
    with pytest.raises(store.machine_of("r").Refused):
        store.send("r", "fetched", {"ticket": "r:0:0"}, by="world")
    assert ([each.kind for each in store.evidence("r")], store.replay("r").ok) == (["late"], True)


def test_decide_may_ask_for_less_after_insufficient(create_run):
    def decide(state, refusal):
        if state.tokens.used:
            return "finish", {}
        return "take", {"tokens": 5 if refusal and refusal.code == "insufficient" else 50}

    assert make_loop(create_run(QUOTA), decide, ["take", "finish"]).run("r").tokens.used == 5


def test_insufficient_waits_for_a_timer_and_stalls_without_one(create_run, clock):
    store, refusals = create_run(QUOTA), []

    def decide(state, refusal):
        refusals.extend([refusal.code] if refusal else [])
        return ("take", {"tokens": 6}) if state.seq < 3 else ("finish", {})

    with pytest.raises(Stalled, match="insufficient"):
        make_loop(store, lambda *_: ("take", {"tokens": 11}), ["take"]).run("r")
    store.retry("r", actor="dana")
    with serve_in_threads(make_loop(store, decide, ["take", "finish"])):
        is_waiting = "SELECT 1 FROM statebound_runs WHERE seq = 1 AND decided_seq = 1"
        wait_until(lambda: execute_sql(store, is_waiting))
        assert (store.doctor(), set(refusals)) == ([], {"insufficient"})
        clock.ahead = 86400
        wait_until(lambda: store.load("r").status == "done")
    assert get_events(store, "r") == ["take", "refill", "take", "finish"]


def test_the_doctor_skips_a_parked_status_that_waits(create_run):
    store = create_run("""
        statuses: {todo: active, paid: {kind: parked, waits: A refund may come.}, held: parked}
        events: {pay: {to: paid}, dispute: {by: world, from: paid, to: held}}
    """)
    store.send("r", "pay", by="loop")
    assert store.doctor() == []
    store.send("r", "dispute", by="world")
    assert [each.kind for each in store.doctor()] == ["parked"]


def test_runs_are_filtered_by_group(create_run):
    store = create_run("""
        initial: a
        statuses:
          a: {initial: b, statuses: {b: {initial: c, statuses: {c: active}}, d: active}}
          ab: terminal
        events: {go: {to: ab}}
    """)
    store.create(store.machine_of("r"), "ended")
    store.send("ended", "go", by="loop")
    for status in ("a", "a.b", "a.b.c"):
        assert [each.status for each in store.runs(status=status)] == ["a.b.c"]
    assert store.runs(status="a.d") == store.runs(status="b") == store.runs(status="_") == []


def test_many_open_tickets_are_written_once_and_load_in_order(open_store):
    machine = generate_module("""
        effects: {call: {args: {amount: int}}}
        events:
          start: {args: {amount: int}, emit: {call: {amount: args.amount}}}
          answer: {by: world, settles: call}
    """)
    stores = [open_store(machine), open_store(machine)]
    expected = stores[0].create(machine, "r")
    # The tickets move to a log, which is begun again, and then back into the state.
    for index, event in enumerate(["start"] * 40 + ["answer", "start"] * 70 + ["answer"] * 12):
        args, sender = {"amount": index}, "loop"
        if event == "answer":
            args, sender = {"ticket": expected.open_tickets[index % 7].effect.id}, "world"
        expected = machine.step(expected, event, args, sender)
        assert stores[index // 9 % 2].send("r", event, args, by=sender) == expected
        if index == 170:
            assert execute_sql(stores[0], "SELECT length(state) < 400 FROM statebound_runs")[0][0]
            assert open_store(machine).load("r") == expected
    assert stores[0].replay("r").ok


def test_a_step_does_not_copy_a_large_param(store, open_store):
    other, constraints = open_store(), {"rows": [*range(2000)]}
    first = store.create(agent_loop, "r", constraints=constraints, objective="x" * 3000)
    other.send("r", "artifact_saved", {"artifact": 1}, by="world")
    state = store.send("r", "artifact_saved", {"artifact": 2}, by="world")
    assert (state.constraints is first.constraints, state.artifacts) == (True, [1, 2])
    assert (open_store().load("r"), store.replay("r").ok) == (state, True)


@pytest.mark.parametrize("length", [600, 1100, 2500])
def test_a_log_entry_does_not_take_a_page_for_each_copy(tmp_path, length):
    entries = [f"{index % 99:{length}}" for index in range(100)]  # the last one is a repetition
    with Store(tmp_path / "runs.db", [agent_loop]) as store:
        store.create(agent_loop, "r")
        [(first_page_count,)] = execute_sql(store, "PRAGMA page_count")
        for entry in entries:
            store.send("r", "artifact_saved", {"artifact": entry}, by="world")
        [(page_count,)] = execute_sql(store, "PRAGMA page_count")
        with pytest.raises(StoreError, match="append-only"):
            execute_sql(store, "UPDATE statebound_texts SET content = '1'")
    assert (page_count - first_page_count) * 2048 / len(entries) < 4.2 * length
    with Store(tmp_path / "runs.db", [agent_loop]) as store:
        assert (store.load("r").artifacts, store.replay("r").ok) == (entries, True)
