"""Steps, keys, the journal and replay."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random

import pytest
from support.runtime import (
    PAID,
    PAY,
    agent_loop,
    card,
    execute_sql,
    generate_module,
    get_events,
    get_evidence_kinds,
)

from statebound.runtime import KeyReused, RunExists, Store, StoreError, UnknownRun


def test_importing_the_runtime_loads_nothing_heavy():
    code = "import sys, statebound.runtime; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "statebound.runtime.store" in loaded
    assert not {"z3", "jinja2", "psycopg", "yaml", "statebound.language"} & set(loaded)


def test_a_step_is_there_for_the_next_process(store, open_store):
    first = store.create(card, "c", rework_max_rounds=2)
    assert first == card.new("c", rework_max_rounds=2)
    assert store.history("c") == []
    assert store.send("c", "assign", {}, by="loop") == card.assign(first)
    store.send("c", "cancel", {}, by="human", actor="dana", key="k")
    other = open_store()
    assert other.load("c") == card.cancel(card.assign(first))
    assert [(r.seq, r.event, r.by, r.actor, r.key, r.status) for r in other.history("c")] == [
        (1, "assign", "loop", None, None, "todo"),
        (2, "cancel", "human", "dana", "k", "cancelled"),
    ]
    assert [r.seq for r in other.history("c", last=1)] == [2]


def test_a_sender_is_required_and_a_person_is_named(store):
    store.create(card, "c")
    with pytest.raises(TypeError):
        store.send("c", "assign", {})
    for sender in [{"by": "human"}, {"by": "loop"}, {"by": "world", "actor": "dana"}]:
        with pytest.raises(card.Refused) as refusal:
            store.send("c", "cancel", **sender)
        assert refusal.value.code == "not_allowed"
    for actor in ["", " ", 7]:
        with pytest.raises(ValueError, match="actor"):
            store.send("c", "cancel", by="human", actor=actor)
    assert (store.load("c").seq, store.history("c"), store.evidence("c")) == (0, [], [])


def test_creating_twice_or_badly_changes_nothing(store):
    store.create(card, "c")
    with pytest.raises(RunExists):
        store.create(agent_loop, "c")
    with pytest.raises(card.Refused):
        store.create(card, "d", rework_max_rounds=0)
    with pytest.raises(ValueError, match="not opened with"):
        store.create(generate_module(""), "d")
    for bad in ["", "a\0b", "a\nb", "\ud800", "x" * 256, 7]:
        with pytest.raises(ValueError, match="run's id"):
            store.create(card, bad)
        with pytest.raises(UnknownRun):
            store.load(bad)
    assert [(run.run_id, run.machine) for run in store.runs()] == [("c", "card")]


def test_params_may_have_the_names_of_the_stores_own_arguments(open_store):
    machine = generate_module("params: {machine: int, run_id: int, class: int}")
    store = open_store(machine)
    store.create(machine, "r", machine=1, run_id_=2, class_=3)
    assert machine.to_dict(store.replay("r").state)["params"] == {
        "machine": 1,
        "run_id": 2,
        "class": 3,
    }


def test_a_key_is_a_no_op_or_an_error(store, open_store):
    store.create(agent_loop, "r")
    store.create(agent_loop, "other")
    store.send("r", "late_receipt", {"receipt": {"a": 1, "b": 2}}, by="world", key="k")
    state = store.send("r", "cancel", by="human", actor="dana", key="c")
    again = open_store()
    assert (
        again.send("r", "late_receipt", {"receipt": {"b": 2, "a": 1}}, by="world", key="k") == state
    )
    assert again.send("r", "cancel", {}, by="human", actor="dana", key="c") == state
    for receipt in [{"a": True, "b": 2}, {"a": 1}, {1, 2}]:
        with pytest.raises(KeyReused):
            store.send("r", "late_receipt", {"receipt": receipt}, by="world", key="k")
    with pytest.raises(KeyReused):
        store.send("r", "cancel", by="human", actor="lee", key="c")
    assert (len(store.history("r")), store.evidence("r")) == (2, [])
    assert store.send("other", "revoke", by="world", key="k").seq == 1


def test_a_repeated_key_returns_the_effects_of_its_own_step(store, open_store):
    store.create(agent_loop, "r")
    first = store.send("r", *PAY, by="loop", key="a")
    store.send("r", "late_receipt", {"receipt": 1}, by="world", key="b")
    last = store.send("r", *PAY, by="loop")
    other = open_store()
    assert other.send("r", *PAY, by="loop", key="a") == last._replace(effects=first.effects)
    assert other.send("r", "late_receipt", {"receipt": 1}, by="world", key="b").effects == ()
    assert other.load("r") == last


def test_expected_seq_refuses_an_event_for_another_step(store):
    store.create(card, "c")
    approval = {"by": "human", "actor": "dana", "expected_seq": 0}
    assert store.send("c", "block", **approval, key="k").seq == 1
    assert store.send("c", "block", **approval, key="k").seq == 1
    with pytest.raises(card.Refused, match="expected_seq is 0, but the run is at step 1") as error:
        store.send("c", "resume", **approval)
    assert (error.value.code, store.load("c").status) == ("stale", "blocked")
    assert [finding.seq for finding in store.doctor()] == [1, 1]


@pytest.mark.parametrize("by", ["timer", "child"])
def test_a_caller_cannot_send_in_a_role_of_the_runtime(open_store, by):
    machine = generate_module("")
    machine.EVENTS["go"]["by"] = by
    store = open_store(machine)
    store.create(machine, "r")
    with pytest.raises(machine.Refused, match="only the runtime") as error:
        store.send("r", "go", by=by)
    assert error.value.code == "not_allowed"


@pytest.mark.parametrize("value", [-1, 1.5, "1", True])
def test_a_count_must_be_a_natural_number(store, value):
    store.create(card, "c")
    for operation in [
        lambda: store.runs(limit=value),
        lambda: store.history("c", last=value),
        lambda: store.send("c", "assign", by="loop", expected_seq=value),
    ]:
        with pytest.raises(ValueError, match="must be an int of at least 0"):
            operation()


@pytest.mark.parametrize("digit_limit", [4300, 0])
def test_a_value_that_would_not_load_as_it_is_is_refused(open_store, request, digit_limit):
    machine = generate_module("""
        params: {label: {type: data, default: null}}
        fields: {total: int, value: data, joined: text}
        events:
          add: {args: {n: int}, set: {total: total + args.n}}
          put: {args: {value: data}, set: {value: args.value}}
          join: {args: {a: text, b: text}, set: {joined: "{args.a}{args.b}"}}
    """)
    request.addfinalizer(partial(sys.set_int_max_str_digits, sys.get_int_max_str_digits()))
    sys.set_int_max_str_digits(digit_limit)
    store, high, low = open_store(machine), chr(0xD83D), chr(0xDE00)
    store.create(machine, "r")
    state = store.send("r", "add", {"n": 10**4300 - 1}, by="loop")
    for event, args in [
        ("add", {"n": 1}),
        ("put", {"value": {high + low: 1, "😀": 2}}),
        ("join", {"a": high, "b": low}),
    ]:
        with pytest.raises(machine.Refused, match=r"too many digits|surrogate pair"):
            store.send("r", event, args, by="loop")
    with pytest.raises(machine.Refused, match="surrogate pair"):
        store.create(machine, "other", label=high + low)
    assert open_store(machine).load("r") == state


def test_large_params_are_written_once(store, open_store):
    store.create(agent_loop, "r", task="x" * 100_000)
    other = open_store()
    for each in [store, other, store]:
        state = each.send("r", "late_receipt", {"receipt": 1}, by="world")
    assert execute_sql(store, "SELECT length(state) < 2000 FROM statebound_runs") == [(True,)]
    assert (state.task, state.receipts, other.load("r")) == ("x" * 100_000, [1] * 3, state)
    assert store.replay("r").ok


def test_journal_times_never_decrease(store, clock):
    store.create(card, "c")
    for clock.ahead in [100, 0]:
        store.send("c", "comment", by="world")
    first, second = store.history("c")
    assert first.at == second.at


@pytest.mark.parametrize(
    "statement",
    [
        "REPLACE INTO statebound_journal SELECT * FROM statebound_journal WHERE key IS NULL",
        "REPLACE INTO statebound_journal VALUES ('c', 9, 0, '', '', '', '', 'k', '', '', '')",
        "INSERT OR REPLACE INTO statebound_evidence SELECT * FROM statebound_evidence",
        "REPLACE INTO statebound_evidence (rowid, run_id, entry_index, seq, at, kind, detail)"
        " VALUES (1, 'other', 9, 0, 0, '', '')",
    ],
)
def test_sqlite_refuses_to_replace_the_past(tmp_path, statement):
    with Store(tmp_path / "runs.db", [card]) as store:
        store.create(card, "c")
        store.send("c", "assign", by="loop", key="k")
        store.retry("c", actor="dana")
        with pytest.raises(StoreError, match="append-only"):
            execute_sql(store, statement)


def test_a_refusal_does_not_use_up_its_key(store):
    store.create(card, "c")
    with pytest.raises(card.Refused):
        store.send("c", "claim", by="loop", key="k")
    store.send("c", "assign", by="loop")
    assert store.send("c", "claim", by="loop", key="k").status == "in_progress"


def test_a_late_result_is_evidence_and_no_step(store):
    store.create(agent_loop, "r")
    [write] = store.send("r", *PAY, by="loop").effects
    state = store.send("r", "write_lost", {"ticket": write.id}, by="loop")
    result = PAID[1] | {"ticket": write.id}
    for ticket in [write.id, write.id, "r:1:7", "r:99999999999999999999999:0", "x"]:
        with pytest.raises(agent_loop.Refused, match="no open effect"):
            store.send("r", PAID[0], result | {"ticket": ticket}, by="world", key=ticket)
    [late] = store.evidence("r")
    assert (late.kind, late.seq, late.detail["args"]) == ("late", 2, result)
    assert store.load("r") == state
    with pytest.raises(KeyReused):
        store.send("r", "revoke", by="world", key=write.id)

    store.send("r", "cancel", by="human", actor="dana")
    with pytest.raises(agent_loop.Refused):
        store.send("r", "late_receipt", {"receipt": "r9"}, by="world")
    assert get_evidence_kinds(store, "r") == ["late", "late"]
    assert get_events(store, "r") == ["start_write", "write_lost", "cancel"]


def test_any_text_and_any_int_come_back_as_they_went_in(store, open_store):
    run_id = "'; DROP TABLE x; -- %s ? é:1:0"
    receipt = {"\0 %s ?": ["\ud800", "é😀", 10**40, 0.1, None, True]}
    store.create(agent_loop, run_id, objective="\0\ud800", max_steps=10**30)
    state = store.send(run_id, "late_receipt", {"receipt": receipt}, by="world", actor="é", key="%")
    assert open_store().load(run_id) == state
    assert store.history(run_id)[0].args == {"receipt": receipt}
    sys.set_int_max_str_digits(sys.int_info.default_max_str_digits)  # any command lifts it
    with pytest.raises(agent_loop.Refused, match="too many digits"):
        store.send(run_id, "late_receipt", {"receipt": 10**5000}, by="world")
    assert store.send(run_id, "late_receipt", {"receipt": state.receipts}, by="world").seq == 2
    assert store.replay(run_id).ok


def test_a_step_neither_rewrites_nor_rereads_a_log(store, open_store):
    other = open_store()
    store.create(agent_loop, "r")
    for index in range(30):
        state = (store, other)[index % 3 % 2].send(
            "r", "late_receipt", {"receipt": f"receipt {index}"}, by="world"
        )
    assert state.receipts == [f"receipt {index}" for index in range(30)]
    assert open_store().load("r") == state
    assert "receipt 1" not in execute_sql(store, "SELECT state FROM statebound_runs")[0][0]
    execute_sql(store, "UPDATE statebound_logs SET entry = '\"changed\"' WHERE entry_index = 0")
    assert other.send("r", "late_receipt", {"receipt": 0}, by="world").receipts[0] == "receipt 0"
    assert open_store().load("r").receipts[0] == "changed"


def test_two_stores_take_the_same_steps_as_the_module(store, open_store):
    random, stores = Random(5), [store, open_store()]
    values = {"int": lambda: random.randint(1, 90), "bool": lambda: random.random() < 0.3}
    rare = {"cancel", "revoke", "report_violation", "report_obstacle"}
    for run_id in "abc":
        state = store.create(agent_loop, run_id, max_tokens=500)
        for _ in range(150):
            event, about = random.choice([*agent_loop.EVENTS.items()])
            if event in rare and random.random() < 0.9:
                continue
            args = {
                name: values.get(decl["type"], lambda d=decl: d.get("values", "x")[0])()
                for name, decl in about["args"].items()
            }
            if about["settles"] and state.open_tickets:
                args["ticket"] = random.choice(state.open_tickets).effect.id
            sender = {"by": about["by"], "actor": "dana"}
            try:
                state = agent_loop.step(state, event, args, about["by"])
            except agent_loop.Refused:
                with pytest.raises(agent_loop.Refused):
                    random.choice(stores).send(run_id, event, args, **sender)
            else:
                assert random.choice(stores).send(run_id, event, args, **sender) == state
        replay = store.replay(run_id)
        assert (replay.ok, replay.state, replay.replayed) == (True, state, state.seq)


def test_threads_can_share_a_store(store):
    store.create(card, "c")
    with ThreadPoolExecutor(4) as pool:
        states = pool.map(lambda _: store.send("c", "comment", by="world"), range(40))
        assert sorted(state.seq for state in states) == [*range(1, 41)]


@pytest.mark.parametrize("table", ["journal", "evidence"])
def test_the_database_refuses_to_change_the_past(store, table):
    store.create(card, "c")
    store.retry("c", actor="dana")
    for statement in ["UPDATE statebound_%s SET at = 0", "DELETE FROM statebound_%s"]:
        with pytest.raises(StoreError, match="append-only"):
            execute_sql(store, statement % table)


def test_replay_names_what_differs(store):
    store.create(agent_loop, "r")
    store.send("r", "late_receipt", {"receipt": "r1"}, by="world")
    store.send("r", *PAY, by="loop")
    [(text,)] = execute_sql(store, "SELECT state FROM statebound_runs")
    data = json.loads(text)
    data["budgets"]["steps"]["used"] = 0
    execute_sql(store, "UPDATE statebound_runs SET state = ?", json.dumps(data))
    execute_sql(store, "UPDATE statebound_logs SET entry = '\"r2\"'")
    assert store.replay("r").differences == [
        "fields.receipts[0] is stored as 'r2', and replays as 'r1'",
        "budgets.steps.used is stored as 0, and replays as 1",
    ]
    execute_sql(store, "DELETE FROM statebound_logs")
    assert "receipts has 0 rows, not 1" in store.replay("r").differences[0]
    execute_sql(store, "UPDATE statebound_runs SET seq = 3")
    assert "does not count up" in store.replay("r").differences[0]


def test_replay_finds_a_module_that_was_edited(open_store):
    machine = generate_module("")
    store = open_store(machine)
    store.create(machine, "r")
    store.send("r", "go", by="loop")
    machine._HANDLERS["go"] = lambda state: state._replace(seq=1)
    assert store.replay("r").differences[0].startswith("step 1: status is stored as 'doing'")
    machine.EVENTS["go"]["by"] = "human"
    assert store.replay("r").differences[0].startswith("step 1 cannot be replayed")


def test_a_newer_schema_is_refused(store, location):
    execute_sql(store, "UPDATE statebound_schema SET version = 3")
    for mode in ["create", "write", "read"]:
        with pytest.raises(StoreError, match="version 3, which is newer"):
            Store(location, [card], mode=mode)


def test_only_mode_create_creates(location, tmp_path):
    for mode in ["read", "write", "read"]:
        with pytest.raises(StoreError, match=r"no store at|not a statebound store"):
            Store(location, [card], mode=mode)
    assert not [*tmp_path.iterdir()]
    Store(location, [card]).close()
    with Store(location, [card], mode="read") as store, pytest.raises(StoreError, match="reading"):
        store.create(card, "c")


def test_sqlite_is_in_wal_mode_and_fully_synced(tmp_path):
    with Store(tmp_path / "a ?#%41.db", [card]) as store:
        assert execute_sql(store, "PRAGMA journal_mode") == [("wal",)]
        assert execute_sql(store, "PRAGMA synchronous") == [(2,)]
    assert [path.name for path in tmp_path.iterdir()] == ["a ?#%41.db"]


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes\n" * 50)
    with pytest.raises(StoreError, match="not a database"):
        Store(path, [card])
    assert path.read_text() == "my notes\n" * 50


def test_a_first_try_that_goes_wrong_says_how(tmp_path):
    path = tmp_path / "runs.db"
    with pytest.raises(TypeError, match="a list of generated modules"):
        Store(path, card)
    with pytest.raises(TypeError, match="python target, not 'card'"):
        Store(path, ["card"])
    with pytest.raises(StoreError, match="there is no directory"):
        Store(tmp_path / "data/runs.db", [card])
    with pytest.raises(StoreError, match="is a directory"):
        Store(tmp_path, [card])
    with Store(path, [card]) as store:
        with pytest.raises(TypeError, match="python target, not 'card'"):
            store.create("card", "c")
        with pytest.raises(ValueError, match="must be text"):
            store.create(card, 17)


def test_a_module_in_place_of_a_machines_name_is_a_type_error(store):
    for method in (store.runs, store.delete_runs, lambda **k: store.retry_stalled(actor="a", **k)):
        with pytest.raises(TypeError, match="MACHINE"):
            method(machine=card)
