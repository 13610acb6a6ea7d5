"""Traces and scenarios of specs with timers, ticket arguments and texts."""

import json

import pytest
from support.corpus import get_spec_path
from support.small_specs import make_machine

from statebound.language import load, loads
from statebound.language.trace import to_json, unroll_steps
from statebound.verify.check import check


def get_check(machine, check_id, effort=10):
    return next(item for item in check(machine, effort).checks if item.id == check_id)


@pytest.mark.parametrize(
    ("name", "check_id", "wait_count"),
    [
        ("late_reminders", "invariant:reminded_twice", 1),
        ("poll_until_deadline.bug", "bounded_epochs", 0),
        ("retry_after_zero", "bounded_epochs", 0),
        ("retries_forgotten_by_delay", "bounded_epochs", 0),
        ("approver_checked_once", "invariant:distinct", 0),
    ],
)
def test_a_trace_has_no_needless_wait_and_pastes_back(name, check_id, wait_count):
    path = get_spec_path(name)
    trace = get_check(load(path), check_id).trace
    assert sum(send.wait > 0 for send in unroll_steps(trace.steps + trace.cycle)) == wait_count
    text = f"{path.read_text()}scenarios: {{pasted: {json.dumps(to_json(trace))}}}"
    assert get_check(loads(text), "scenario:pasted").verdict == "proved"


def test_a_deadline_bounds_polling_with_a_number():
    machine = load(get_spec_path("poll_until_deadline.fixed"))
    assert 242 <= get_check(machine, "bounded_epochs").bound.first_epoch <= 484


FINITE_CYCLES = {
    "a timer becomes due": """
        events: {tick: {by: timer}, expire: {by: timer, to: done}}
        alarms: {tick: {after: 1s, fire: tick}, expiry: {after: 30d, fire: expire}}
        scenarios: {s: {steps: [], cycle: [tick]}}
    """,
    "a ticket's argument grows": """
        effects: {work: {args: {n: int}}}
        events:
          go: {from: todo, to: doing, emit: {work: {n: 0}}}
          tick: {settles: work, when: ticket.n < 1000000, emit: {work: {n: ticket.n + 1}}}
        scenarios: {s: {steps: [go], cycle: [tick]}}
    """,
    "a text reaches a literal": """
        fields: {n: int, label: text}
        events: {tick: {when: label != 'try 1000000', set: {n: n + 1, label: "try {n}"}}}
        scenarios: {s: {steps: [], cycle: [tick]}}
    """,
}


@pytest.mark.parametrize("body", FINITE_CYCLES.values(), ids=FINITE_CYCLES)
def test_a_cycle_that_ends_late_is_not_endless(body, monkeypatch):
    monkeypatch.setattr("statebound.verify.kernel.scenarios._MAX_CYCLE_STEPS", 50)
    machine = make_machine(body)
    verdicts = {item.id: item.verdict for item in check(machine, effort=0.2).checks}
    assert verdicts["scenario:s"] == "unknown"
    assert verdicts["bounded_epochs"] != "violated"


def test_a_cycle_is_endless_while_an_overdue_timer_is_not_sent():
    machine = make_machine("""
        statuses: {todo: active, done: terminal}
        events: {work: {}, warn: {by: timer, to: done}, expire: {by: timer, to: done}}
        alarms: {warning: {after: 1s, fire: warn}, expiry: {after: 1s, fire: expire}}
        scenarios: {s: {steps: [], cycle: [{send: work, wait: 5s}]}}
    """)
    assert get_check(machine, "scenario:s").verdict == "proved"
