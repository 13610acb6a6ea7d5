"""Spans and metrics, with the real SDK."""

import asyncio
import subprocess
import sys

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.util._once import Once
from support.runtime import (
    PAID,
    PAY,
    ROOT,
    agent_loop,
    card,
    create_parked_card,
    make_agent_loop,
    make_card_loop,
)

from statebound.runtime import AsyncStore, FakeClock, telemetry


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def exporter(monkeypatch):
    # The API lets a process set its provider only once.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER_SET_ONCE", Once())
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return exporter


@pytest.fixture
def read_metrics(monkeypatch, store):
    monkeypatch.setattr(metrics._internal, "_METER_PROVIDER", None)
    monkeypatch.setattr(metrics._internal, "_METER_PROVIDER_SET_ONCE", Once())
    monkeypatch.setattr(
        metrics._internal, "_PROXY_METER_PROVIDER", type(metrics._internal._PROXY_METER_PROVIDER)()
    )
    # Other tests may have left stores open.
    databases = telemetry.list_open_databases
    monkeypatch.setattr(telemetry, "list_open_databases", lambda: {store._db} & {*databases()})
    reader = InMemoryMetricReader()
    metrics.set_meter_provider(MeterProvider([reader], shutdown_on_exit=False))
    return lambda: {
        (metric.name, *point.attributes.values()): point
        for resource in reader.get_metrics_data().resource_metrics
        for scope in resource.scope_metrics
        for metric in scope.metrics
        for point in metric.data.data_points
    }


@pytest.mark.parametrize("is_async", [False, True])
def test_each_step_and_effect_has_a_span_under_the_callers(store, exporter, is_async):
    def write(effect):
        with tracer.start_as_current_span("request"):
            return PAID

    async def write_async(effect):
        return write(effect)

    tracer = trace.get_tracer("application")
    with tracer.start_as_current_span("job") as job:
        store.create(agent_loop, "r")
        store.send("r", *PAY, by="loop")
        make_agent_loop(store, write=write_async if is_async else write).run("r")
    spans = {span.name: span for span in exporter.get_finished_spans()}
    steps = [span for span in exporter.get_finished_spans() if span.name.startswith("step ")]
    assert [(span.name, span.attributes["statebound.seq"]) for span in steps] == [
        (f"step agent_loop.{record.event}", record.seq) for record in store.history("r")
    ]
    effect = spans["effect agent_loop.write"]
    assert effect.attributes["statebound.effect_id"] == "r:1:0"
    assert spans["request"].parent == effect.context
    for span in (*steps, effect, spans["create agent_loop"]):
        assert span.parent == job.get_span_context()


def test_an_async_stores_spans_are_under_the_callers(location, exporter):
    async def create_and_send():
        async with AsyncStore(location, [card]) as store:
            with trace.get_tracer("test").start_as_current_span("request"):
                await store.create(card, "a")
                async with store.transaction() as transaction:
                    await transaction.send("a", "assign", by="loop")

    asyncio.run(create_and_send())
    *spans, request = exporter.get_finished_spans()
    assert [span.parent and span.parent.span_id for span in spans] == [request.context.span_id] * 2


def test_no_span_holds_a_value_or_a_message(store, exporter):
    def write(effect):
        raise KeyError("SECRET")

    store.create(agent_loop, "r", task="SECRET")
    store.send("r", "start_write", {"call": "SECRET"}, by="loop", key="SECRET", actor="SECRET")
    make_agent_loop(store, write=write).run_until_idle()
    spans = exporter.get_finished_spans()
    assert "SECRET" not in "".join(span.to_json() for span in spans)
    assert (spans[-1].status.is_ok, spans[-1].attributes["error.type"]) == (False, "KeyError")


def test_a_step_that_is_rolled_back_has_no_span(store, exporter):
    with pytest.raises(ZeroDivisionError), store.transaction() as transaction:
        transaction.create(card, "c")
        raise ZeroDivisionError
    store.create(card, "d")
    assert [span.attributes["statebound.run_id"] for span in exporter.get_finished_spans()] == ["d"]


def test_metrics(store, clock, read_metrics):
    store.create(agent_loop, "r", max_steps=1)
    for _ in range(2):
        store.send("r", *PAY, by="loop")
    create_parked_card(store, "parked")
    store.create(card, "late")
    clock.advance(1807)
    make_card_loop(store, hold_card=lambda effect: 1 / 0).run_until_idle()
    points = read_metrics()
    assert points["statebound.budget.used", "agent_loop", "writes"].value == 1
    assert points["statebound.budget.exhausted", "agent_loop", "steps"].value == 1
    assert points["statebound.steps", "agent_loop", "start_write"].value == 2
    assert points["statebound.alarm.lateness", "card", "route_window"].sum == 7
    for name in ["statebound.runs.parked", "statebound.effects.in_doubt"]:
        assert (points[name, "card"].value, points[name, "agent_loop"].value) == (1, 0)


def test_nothing_is_imported_without_a_provider(tmp_path):
    program = """
import sys, card
from statebound.runtime import Store
Store(sys.argv[1], [card]).create(card, "c")
assert "opentelemetry" not in sys.modules
"""
    command = [sys.executable, "-c", program, tmp_path / "runs.db"]
    subprocess.run(command, cwd=ROOT / "generated", check=True)
