"""Events, reads and the command line."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from support.cli import invoke_cli
from support.hosts import PAID, PAYMENT, make_loop
from support.runtime import generate_source, get_events, get_evidence_kinds, wait_until

from statebound.runtime import AsyncStore, KeyReused, RunExists, StoreError, UnknownRun


def test_refusals_keep_their_codes_and_change_nothing(store, payment):
    for code, event, args, options in [
        ("unknown_event", "jump", {}, {}),
        ("unknown_event", ["ask"], {}, {}),
        ("bad_argument", "note", [1], {"key": "k"}),
        ("not_allowed", "ask", {}, {}),
        ("not_allowed", "revoke", {}, {"by": "human"}),
        ("not_allowed", "count_up", {}, {"by": "timer"}),
        ("stale", "count_up", {}, {"expected_seq": 1}),
        ("unknown_ticket", "paid", {"ticket": "r:9:0", "receipt": ""}, {}),
        ("bad_argument", "note", {}, {}),
        ("bad_argument", "note", {"value": b"bytes"}, {}),
        ("bad_argument", "note", {"value": {1: 2}}, {}),
        ("bad_argument", "note", {"value": float("nan")}, {}),
    ]:
        with pytest.raises(payment.Refused) as refusal:
            store.send("r", event, args, **{"by": "world"} | options)
        assert refusal.value.code == code
    assert (store.load("r").seq, store.history("r"), store.evidence("r")) == (0, [], [])
    with pytest.raises(RunExists):
        store.create(payment, "r")
    with pytest.raises(UnknownRun):
        store.send("other", "count_up", by="world")


def test_another_store_reads_what_was_sent(store, open_store, payment):
    value = {"z": ["\0é\ud800", 10**30], "a": None}
    store.send("r", "note", {"value": value}, by="world", actor="dana", key="k")
    state = store.send("r", "ask", by="loop")
    other = open_store(payment)
    assert other.load("r") == state and [*state.notes[0]] == ["z", "a"]
    first, second = other.history("r")
    assert (first.args, first.actor, first.key) == ({"value": value}, "dana", "k")
    assert other.history("r", last=1) == [second]
    assert [(e.id, e.phase) for e in other.unfinished("r")] == [("r:2:0", "pending")]
    assert [(e.run_id, e.seq) for e in other.runs(status="active")] == [("r", 2)]
    assert other.replay("r").ok


def test_keys_and_expected_seq_hold_in_a_long_run(store, open_store, payment):
    """On Temporal the run continues as new, and the first records move to an archive."""
    first = store.send("r", "ask", by="loop", key="first")
    for _ in range(16):
        store.send("r", "comment", {"value": "x" * 50_000}, by="world")
    for seq in range(17, 177):
        store.send("r", "count_up", by="world", key=f"k{seq}", expected_seq=seq)
    other = open_store(payment)
    repeated = other.send("r", "ask", by="loop", key="first", expected_seq=0)
    assert (repeated.seq, repeated.effects) == (177, first.effects)
    assert other.send("r", "count_up", by="world", key="k20").total == 160
    with pytest.raises(KeyReused):
        other.send("r", "count_up", by="world", key="first")
    with pytest.raises(payment.Refused, match="at step 177"):
        other.send("r", "count_up", by="world", expected_seq=20)
    other.send("r", "revoke", by="human", actor="dana")
    for _ in range(2):
        with pytest.raises(payment.Refused):
            other.send("r", "paid", {"ticket": "r:1:0", "receipt": "r1"}, by="world", key="late")
    assert get_evidence_kinds(other, "r").count("late") == 1
    assert [record.seq for record in other.history("r")] == [*range(1, 179)]
    assert other.replay("r").ok


def test_a_run_is_imported_and_deleted(store, payment):
    state = payment.step(payment.new("old"), "count_up", {}, "world")
    store.import_run(payment.to_dict(state))
    assert store.send("old", "revoke", by="human", actor="dana", key="k").total == 1
    assert store.replay("old").ok
    with pytest.raises(StoreError):
        store.delete_runs(run_ids=["r"])
    assert store.delete_runs(ended_before=datetime.now(UTC) + timedelta(hours=1)) == 1
    assert [each.run_id for each in store.runs()] == ["r"]
    store.create(payment, "old")
    assert store.send("old", "count_up", by="world", key="k").seq == 1


def test_the_async_interface_runs_handlers_on_the_callers_event_loop(location, payment):
    async def drive_run():
        async def pay(effect):
            assert asyncio.get_running_loop() is event_loop
            return PAID

        event_loop = asyncio.get_running_loop()
        async with AsyncStore(location, [payment]) as store:
            await store.create(payment, "r")
            await store.send("r", "ask", by="loop")
            return await make_loop(store, pay=pay).run_async("r")

    assert asyncio.run(drive_run()).status == "done"


def test_the_commands_operate_a_store(store, location, tmp_path):
    (tmp_path / "m.py").write_text(generate_source(PAYMENT % "1h"))

    def invoke_runs(*args, exit_code=0):
        options = ["--store", location, "--modules", tmp_path, "--format", "json"]
        result = invoke_cli("runs", *args, *options)
        assert result.exit_code == exit_code, result.output
        return json.loads(result.stdout)

    assert invoke_runs("send", "r", "announce", "--by", "loop")["state"]["seq"] == 1
    assert (
        invoke_runs("send", "r", "ask", "--by", "world", exit_code=1)["refused"]["code"]
        == "not_allowed"
    )
    store.send("r", "hold", by="world")
    loop = make_loop(store, notify=lambda effect: 1 / 0)
    loop.run("r")
    assert [run["status"] for run in wait_until(lambda: invoke_runs("list")["runs"])] == ["held"]
    assert [f["kind"] for f in invoke_runs("doctor")["findings"]] == ["parked", "in_doubt"]
    invoke_runs("retry", "r", "r:1:0", "--actor", "dana", "--expected-attempts", 1)
    loop.run("r")
    assert [e["attempts"] for e in invoke_runs("show", "r")["unfinished"]] == [2]
    invoke_runs("dismiss", "r", "r:1:0", "--actor", "dana")
    assert (store.unfinished("r"), get_events(store, "r")) == ([], ["announce", "hold"])
    assert get_evidence_kinds(store, "r") == ["in_doubt", "retried", "in_doubt", "dismissed"]
