"""Spans and metrics, through OpenTelemetry's API package. See docs/observability.md.

Nothing is imported or recorded until the application has set a tracer or a meter provider.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from typing import Any

lazy from opentelemetry import context, metrics, trace

from .errors import StoreError
from .machine import list_budgets
from .policy.run import Run
from .policy.timers import Deadline
from .storage.database import Database, list_open_databases

_SCOPE = "statebound"
_LATENESS_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
_MAX_AMOUNT = 2**63 - 1  # a spec's ints are unbounded
_COUNT_PARKED = (
    "SELECT machine, count(*) FROM statebound_runs"
    " WHERE kind != 'terminal' AND kind = 'parked' GROUP BY machine"
)
_COUNT_IN_DOUBT = (
    "SELECT machine, count(*) FROM statebound_runs"
    " JOIN (SELECT run_id FROM statebound_effects WHERE phase = 'in_doubt') AS effects"
    " USING (run_id) GROUP BY machine"
)


class _Instruments:
    def __init__(self, provider: Any) -> None:
        meter = provider.get_meter(_SCOPE)
        self.steps = meter.create_counter("statebound.steps", "{step}", "Committed steps")
        self.budget_used = meter.create_counter(
            "statebound.budget.used", "", "What runs have used of a budget, in its own unit"
        )
        self.budget_exhausted = meter.create_counter(
            "statebound.budget.exhausted", "{run}", "Runs that have exhausted a budget"
        )
        self.alarm_lateness = meter.create_histogram(
            "statebound.alarm.lateness",
            "s",
            "The time from an alarm's deadline to its step",
            explicit_bucket_boundaries_advisory=_LATENESS_BUCKETS,
        )
        for name, unit, description, query in [
            ("statebound.runs.parked", "{run}", "Parked runs", _COUNT_PARKED),
            ("statebound.effects.in_doubt", "{effect}", "Effects in doubt", _COUNT_IN_DOUBT),
        ]:
            meter.create_observable_gauge(name, [partial(_count_rows, query)], unit, description)


_create_instruments = cache(_Instruments)


@cache
def _create_tracer(provider: Any) -> Any:
    return provider.get_tracer(_SCOPE)


def _get_tracer() -> Any:
    # The API's getter would read the environment at each call, for as long as no provider is set.
    provider = getattr(sys.modules.get("opentelemetry.trace"), "_TRACER_PROVIDER", None)
    return provider and _create_tracer(provider)


def get_instruments() -> _Instruments | None:
    """The first call after a meter provider has been set registers the gauges."""
    provider = getattr(sys.modules.get("opentelemetry.metrics._internal"), "_METER_PROVIDER", None)
    return _create_instruments(provider) if provider else None


def record_steps(db: Database, run: Run, old_state: Any) -> None:
    """Report `run.new_steps` once the current transaction commits. A new run has no `old_state`."""
    if "opentelemetry" not in sys.modules or not run.new_steps:
        return
    if tracer := _get_tracer():
        parent = context.get_current()
        db.call_after_commit(partial(_emit_step_spans, tracer, run, parent, time.time_ns()))
    if instruments := get_instruments():
        db.call_after_commit(partial(_count_steps, instruments, run, old_state))


def record_alarms(run: Run, deadlines: Iterable[Deadline]) -> None:
    if instruments := get_instruments():
        for deadline in deadlines:
            attributes = {"statebound.machine": run.machine.MACHINE}
            attributes["statebound.alarm"] = deadline.alarm
            instruments.alarm_lateness.record(max(0, run.now - deadline.at), attributes)


def start_effect_span(
    machine_name: str, run_id: str, effect: Any, attempt: int
) -> Callable[[BaseException | None], None] | None:
    """Make a new span current in this context, and return the function that ends it."""
    if not (tracer := _get_tracer()):
        return None
    attributes = {
        "statebound.machine": machine_name,
        "statebound.run_id": run_id,
        "statebound.effect": effect.name,
        "statebound.effect_id": effect.id,
        "statebound.attempt": attempt,
    }
    span = tracer.start_span(f"effect {machine_name}.{effect.name}", attributes=attributes)
    context.attach(trace.set_span_in_context(span))

    def end_span(error: BaseException | None) -> None:
        if error is not None:  # its message may hold a secret
            span.set_attribute("error.type", type(error).__qualname__)
            span.set_status(trace.StatusCode.ERROR)
        span.end()

    return end_span


def _emit_step_spans(tracer: Any, run: Run, parent: Any, start_time: int) -> None:
    name = run.machine.MACHINE
    for step in run.new_steps:
        attributes = {
            "statebound.machine": name,
            "statebound.revision": run.machine.DIGEST,
            "statebound.run_id": run.state.run_id,
            "statebound.seq": step.seq,
            "statebound.status": step.status,
        }
        if step.event:
            attributes |= {"statebound.event": step.event, "statebound.by": step.by}
        span_name = f"step {name}.{step.event}" if step.event else f"create {name}"
        tracer.start_span(span_name, parent, attributes=attributes, start_time=start_time).end()


def _count_steps(instruments: _Instruments, run: Run, old_state: Any) -> None:
    machine_attribute = {"statebound.machine": run.machine.MACHINE}
    for step in run.new_steps:
        if step.event:
            instruments.steps.add(1, machine_attribute | {"statebound.event": step.event})
    old_budgets = list_budgets(old_state) if old_state else None
    budgets = zip(run.machine.BUDGETS, list_budgets(run.state), strict=True)
    for index, (name, budget) in enumerate(budgets):
        old_budget = old_budgets[index] if old_budgets else type(budget)()
        attributes = machine_attribute | {"statebound.budget": name}
        if (amount := budget.used - old_budget.used) > 0:
            instruments.budget_used.add(min(amount, _MAX_AMOUNT), attributes)
        if budget.exhausted and not old_budget.exhausted:
            instruments.budget_exhausted.add(1, attributes)


def _count_rows(query: str, options: object) -> list[Any]:
    """Add up the stores that are open in this process. One that is unavailable is omitted."""
    counts: Counter[str] = Counter()
    for db in {db.name: db for db in list_open_databases()}.values():
        with suppress(StoreError), db.transaction(write=False):
            machine_names = db.execute("SELECT DISTINCT machine FROM statebound_revisions", ())
            counts.update({name: 0 for (name,) in machine_names})
            counts.update(dict(db.execute(query, ()).fetchall()))
    return [
        metrics.Observation(count, {"statebound.machine": name}) for name, count in counts.items()
    ]
