"""What is particular to Temporal. tests/runtime/hosts has what all hosts share."""

import asyncio
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from fractions import Fraction
from types import MappingProxyType

import pytest
from support.hosts import PAYMENT, make_loop
from support.runtime import (
    generate_module,
    generate_source,
    get_findings,
    serve_in_threads,
    wait_until,
)
from support.temporal import list_executions
from support.trees import leaf, make_tree_loop, team
from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from statebound.agents import Governor
from statebound.runtime import Delay, NewerRevision, Store, StoreError, Unavailable
from statebound.runtime.policy.run import Run
from statebound.runtime.temporal import ledger, payloads, workflows
from statebound.runtime.temporal.payloads import JsonConverter, check_event, check_step

payment = generate_module(PAYMENT % "1h")


@pytest.fixture
def location(temporal_server):
    return temporal_server.create_namespace()


@pytest.fixture
def store(location):
    with Store(location, [payment]) as store:
        store.create(payment, "r")
        yield store


def list_event_types(histories):
    return {event.WhichOneof("attributes") for each in histories for event in each.events}


def test_a_history_has_updates_activities_timers_and_children_and_replays_with_no_module(location):
    with Store(location, [team, leaf, payment]) as store:
        store.create(team, "root", leaves=1)
        store.create(payment, "r")
        store.send("r", "ask", by="loop")
        with serve_in_threads(
            make_tree_loop(store), make_loop(store, options={"machines": [payment]})
        ):
            wait_until(lambda: store.load("root").status == store.load("r").status == "done")
    histories = list_executions(location, "root") + list_executions(location, "r")
    assert list_event_types(histories) >= {
        "workflow_execution_update_completed_event_attributes",
        "activity_task_completed_event_attributes",
        "timer_started_event_attributes",
        "child_workflow_execution_started_event_attributes",
    }

    async def replay_histories():
        replayer = Replayer(
            workflows=[workflows.RunWorkflow],
            workflow_runner=UnsandboxedWorkflowRunner(),
            data_converter=DataConverter(payload_converter_class=JsonConverter),
            build_id="test",
        )
        for history in histories:
            await replayer.replay_workflow(history)

    asyncio.run(replay_histories())


def test_a_run_that_is_never_idle_continues_as_new(store, location, monkeypatch):
    monkeypatch.setattr(workflows, "_MAX_HISTORY_EVENTS", 60)
    calls = []
    with serve_in_threads(
        make_loop(store, lambda state, refusal: ("announce", {}), notify=calls.append)
    ):
        for _ in range(20):
            store.send("r", "count_up", by="world")
        wait_until(lambda: len(calls) >= 10)
    lengths = [len(history.events) for history in list_executions(location, "r")]
    assert len(lengths) > 3 and max(lengths) < 120
    assert len(calls) == len({effect.id for effect in calls})
    assert store.load("r").total == 20 and store.replay("r").ok


def test_children_are_cancelled_and_report_across_continue_as_new(location, monkeypatch):
    monkeypatch.setattr(workflows, "_MAX_HISTORY_EVENTS", 15)
    with Store(location, [team, leaf]) as store:
        store.create(team, "root", leaves=4)
        for _ in range(4):
            store.send("root", "add_leaf", by="loop")
        store.send("root", "close", by="world")
        assert [child.status for child in store.list_children("root")] == ["cancelled"] * 4
        wait_until(lambda: store.load("root").status == "done")
        assert [*store.load("root").statuses] == ["cancelled"] * 4
    assert len(list_executions(location, "root")) > 2


def test_a_message_that_is_repeated_after_continue_as_new_is_not_applied(store, monkeypatch):
    monkeypatch.setattr(workflows, "_MAX_HISTORY_EVENTS", 1)
    message = {"type": "retry_decision", "actor": "dana", "id": "the same"}
    store._run(store.temporal_repository.execute_update("r", message))
    with pytest.raises(Unavailable, match="was committed"):
        store._run(store.temporal_repository.execute_update("r", message))
    assert len(store.evidence("r")) == 1


def test_a_new_key_needs_no_search_of_recent_archives(store, monkeypatch):
    monkeypatch.setattr(ledger, "_MAX_SEGMENT_BYTES", 1)
    monkeypatch.setattr(ledger, "_MAX_ARCHIVED_KEYS_BYTES", 50)  # four archives with one key each
    repository, searches = store.temporal_repository, []
    read_archives = repository._read_archives
    monkeypatch.setattr(
        repository, "_read_archives", lambda *args: searches.append(args) or read_archives(*args)
    )
    for key in "abc":
        store.send("r", "count_up", by="world", key=key)
    assert not searches
    totals = [store.send("r", "count_up", by="world", key=key).total for key in "cdefghida"]
    assert totals == [3, 4, 5, 6, 7, 8, 9, 9, 9]


def test_a_full_run_refuses_values_and_can_be_cancelled(store, location, monkeypatch):
    with pytest.raises(payment.Refused, match="limit on Temporal is 250,000") as refusal:
        store.send("r", "note", {"value": "x" * 2_500_000}, by="world")
    assert refusal.value.code == "bad_argument"
    for size in (120_000, 20_000, 1_500, 100):
        with pytest.raises(payment.Refused, match="limit on Temporal is 900,000"):
            for _ in range(20):  # quotes double in length when JSON is nested
                store.send(
                    "r",
                    "note",
                    {"value": '"' * (size // 2) + os.urandom(size // 2).hex()},
                    by="world",
                )
    monkeypatch.setattr(workflows, "_MAX_HISTORY_EVENTS", 1)
    store.send("r", "count_up", by="world")
    assert store.send("r", "revoke", by="human", actor="dana").status == "done"
    assert len(list_executions(location, "r")) > 1 and store.replay("r").ok


def test_a_result_that_is_too_large_leaves_its_effect_in_doubt(store):
    store.send("r", "ask", by="loop")
    with serve_in_threads(
        make_loop(store, pay=lambda effect: ("paid", {"receipt": "x" * 3_000_000}))
    ):
        [finding] = wait_until(lambda: get_findings(store, "in_doubt"))
    assert "limit on Temporal" in finding.message


def test_a_result_with_a_delay_that_is_not_a_float_is_stored(store):
    store.send("r", "ask", by="loop")
    loop = make_loop(store, pay=lambda effect: Delay(Fraction(1, 100), ("paid", {"receipt": "a"})))
    with serve_in_threads(loop):
        wait_until(lambda: store.load("r").status == "done")


def build_nested_list(depth):
    return [build_nested_list(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    "value",
    [(1, 2), [{"a": bytearray(b"x")}], range(2), MappingProxyType({}), build_nested_list(101)],
)
def test_data_that_the_module_refuses_is_not_converted(value):
    with pytest.raises(payment.Refused):
        payment.step(payment.new("r"), "note", {"value": value}, "world")
    with pytest.raises(ValueError, match=r"not JSON|levels deep"):
        check_event("note", {"value": value})


def test_data_that_the_module_accepts_can_be_sent(store):
    notes = store.send("r", "note", {"value": {"a": [1]}}, by="world").notes
    for value in (notes, notes[0], frozendict(a=1), build_nested_list(100)):
        store.send("r", "comment", MappingProxyType({"value": value}), by="world")
    with pytest.raises(payment.Refused):
        store.send("r", "count_up", by=object())
    assert store.load("r").seq == 5


def test_a_run_that_a_person_has_filled_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(payloads, "MAX_STATE_BYTES", 2_000)
    machine = generate_module("""
fields: {notes: log, reason_text: text}
effects: {pay: {}}
events:
  ask: {emit: pay}
  note: {by: human, args: {value: text}, append: {notes: args.value}}
  revoke: {by: human, args: {value: text}, set: {reason_text: args.value}}
  time_out: {settles: pay}
  close: {to: done}
""")
    run = Run.from_initial_state(machine, machine.new("r"), 0)
    run.check_step = check_step
    run.apply_event("ask", {}, "loop")
    for size in (3_000, 100, 1):
        with pytest.raises(machine.Refused, match="limit on Temporal"):
            for _ in range(100):
                run.apply_event("note", {"value": "x" * size}, "human")
    run.apply_event("revoke", {"value": "x" * 3_000}, "human")
    run.apply_event("time_out", {"ticket": "r:1:0"}, "loop")
    run.apply_event("close", {}, "loop")
    assert run.kind == "terminal"


def test_run_limits_the_handlers_of_children_to_max_runs(location):
    running_ids, call_counts = set(), []

    def handle_call(effect):
        running_ids.add(effect.id)
        time.sleep(0.3)
        call_counts.append(len(running_ids))
        running_ids.remove(effect.id)

    with Store(location, [team, leaf]) as store:
        store.create(team, "root", leaves=2)
        for _ in range(2):
            store.send("root", "add_leaf", by="loop")
        make_tree_loop(store, handle_call, {"max_runs": 1}).run("root")
    assert call_counts == [1] * 4


def test_a_handler_keeps_its_slot_across_continue_as_new(store, monkeypatch):
    monkeypatch.setattr(workflows, "_MAX_HISTORY_EVENTS", 30)
    monkeypatch.setattr("statebound.runtime.temporal.loop.HEARTBEAT_TIMEOUT", timedelta(seconds=1))
    monkeypatch.setattr(workflows, "HEARTBEAT_TIMEOUT", timedelta(seconds=1))
    calls, may_return = [], threading.Event()

    def notify(effect):
        calls.append(effect.id)
        may_return.wait()

    store.send("r", "announce", by="loop")
    with serve_in_threads(make_loop(store, options={"max_runs": 1}, notify=notify)):
        wait_until(lambda: calls)
        store.create(payment, "s")
        store.send("s", "announce", by="loop")
        for _ in range(6):
            store.send("r", "count_up", by="world")
        time.sleep(2)  # a heartbeat reports that the activity is gone
        call_count = len(calls)
        may_return.set()
        wait_until(lambda: len(calls) == 2)
    assert call_count == 1


def test_closing_the_store_ends_its_loop_and_logs_a_later_result(store, caplog):
    has_started, may_return = threading.Event(), threading.Event()

    def pay(effect):
        has_started.set()
        may_return.wait()
        return "paid", {"receipt": "receipt-17"}

    store.send("r", "ask", by="loop")
    with ThreadPoolExecutor() as executor:
        future = executor.submit(make_loop(store, pay=pay).run, "r")
        wait_until(has_started.is_set)
        store.close()
        with pytest.raises(Unavailable, match="closed"):
            future.result()
    may_return.set()
    wait_until(lambda: "receipt-17" in caplog.text)


def test_run_lets_its_handler_finish_when_a_newer_revision_takes_the_run(store, location):
    has_started, may_return = threading.Event(), threading.Event()

    async def pay(effect):
        has_started.set()
        await asyncio.to_thread(may_return.wait)
        return "paid", {"receipt": "r1"}

    store.send("r", "ask", by="loop")
    with ThreadPoolExecutor() as executor:
        future = executor.submit(make_loop(store, pay=pay).run, "r")
        wait_until(has_started.is_set)
        with Store(location, [generate_module(PAYMENT % "2h")]) as new_store:
            new_store.send("r", "count_up", by="world")
            time.sleep(0.5)  # the old loop reads the new revision
            may_return.set()
            with pytest.raises(NewerRevision):
                future.result()
            wait_until(lambda: new_store.load("r").status == "done")
            assert [each.kind for each in new_store.evidence("r")] == ["upgraded"]


def test_a_process_exits_without_closing_its_store(store, location, tmp_path):
    (tmp_path / "payment.py").write_text(generate_source(PAYMENT % "1h"))
    program = (
        "import payment; from statebound.runtime import Store\n"
        f"Store({location!r}, [payment]).send('r', 'count_up', by='world')"
    )
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert (result.returncode, b"Traceback" in result.stderr) == (0, False)
    assert store.send("r", "count_up", by="world").total == 2


def test_what_is_not_supported_raises(store, location):
    for operation, message in [
        (store.transaction, "`transaction` is not supported"),
        (make_loop(store).run_until_idle, "`run_until_idle` is not supported"),
        (lambda: Store(location, [payment], clock=float), "`clock` is not supported"),
        (lambda: Governor(location).open_budget("b"), "`transaction` is not supported"),
        (lambda: Store(location, [team]), "add leaf"),
        (lambda: Store(f"{location}-missing", [payment]), "not found"),
        (lambda: Store(location.replace("//", "//:secret@"), []), "^a Temporal location is [^@]*$"),
        (lambda: Store(location.rpartition("/")[0], []), "HOST:PORT/NAMESPACE"),
    ]:
        with pytest.raises(StoreError, match=message):
            operation()
    with (
        Store(location, [payment], mode="read") as reader,
        pytest.raises(StoreError, match="reading"),
    ):
        reader.send("r", "count_up", by="world")


def test_the_api_key_and_tls_come_from_temporals_configuration(location, tmp_path, monkeypatch):
    configs, connect = [], Client.connect
    monkeypatch.setattr(
        Client, "connect", lambda **config: configs.append(config) or connect(**config)
    )
    (tmp_path / "temporal.toml").write_text('[profile.default]\napi_key = "from-file"\n')
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "temporal.toml"))
    with pytest.raises(Unavailable) as error:  # a key turns TLS on, which this server lacks
        Store(location, [payment])
    assert "from-file" not in str(error.value)
    monkeypatch.setenv("TEMPORAL_API_KEY", "from-environment")
    monkeypatch.setenv("TEMPORAL_TLS", "false")
    Store(location, [payment]).close()
    assert [(each["api_key"], bool(each["tls"])) for each in configs] == [
        ("from-file", True),
        ("from-environment", False),
    ]
