"""Changes that show only in long runs or with large values. Each is decided at a low effort."""

import pytest
from support.diff import find_changes, make_spec

from statebound.language.trace import count_steps, unroll_steps

EFFORT = 1
WORKER = make_spec("""
    params:
      max_steps: {type: int, min: 1}
      max_parallel: {type: int, min: 1}
    budgets:
      steps: {limit: max_steps, unit: step, source: calls, reconcile: exact}
      slots: {limit: max_parallel, unit: slot, source: calls, reconcile: release}
    effects: {call: {reserve: {slots: 1}}, look: {reserve: {slots: 1}}}
    events:
      ask: {spend: {steps: 1}, emit: call}
      peek: {spend: {steps: 1}, emit: look}
      answer: {settles: [call, look]}
    alarms: {late: {when: slots.held > 0, fire: answer}}
    stop:
      spent: {when: slots.held == 0 and (steps.exhausted or slots.exhausted), to: done}
""")


@pytest.mark.parametrize("cap", [100, 700])
def test_a_cap_on_a_limit_is_decided(cap):
    changes = find_changes(WORKER, "max_steps,", f"'min(max_steps, {cap})',", effort=EFFORT)
    assert changes.keys() == {
        "budget-changed: budget steps",
        "stored-run-unsafe: budgets_hold",
        "stored-run-unsafe: next_action_or_alarm",
        "stored-run-unsafe: can_finish",
        "call-refused: event ask",
        "call-refused: event peek",
        "call-accepted: event ask",  # it is denied where it was busy, so `max_parallel` is low
        "call-accepted: event peek",
        "outcome-changed: event ask",
        "outcome-changed: event peek",
        "outcome-changed: stop rule spent",
    }
    assert count_steps(changes["stored-run-unsafe: budgets_hold"].example.trace.steps) > cap


def test_a_new_reserved_budget_is_decided():
    budget = "  calls: {limit: 100, unit: call, source: provider, reconcile: receipt}\n  slots:"
    rule = "\n  called: {when: slots.held == 0 and calls.exhausted, to: done}\nstatuses:"
    edits = (
        "  slots:",
        budget,
        "call: {reserve: {",
        "call: {reserve: {calls: 1, ",
        "\nstatuses:",
        rule,
    )
    # `calls` is denied alone only where the specs diverge, so `peek` and `called` are unaffected.
    assert find_changes(WORKER, *edits, effort=EFFORT).keys() == {
        "call-refused: event ask",
        "call-accepted: event ask",
        "outcome-changed: event ask",
        "name-added: budget calls",
        "name-added: stop rule called",
    }


def test_a_limit_on_open_tickets_is_reached():
    changes = find_changes(WORKER, "ask: {", "ask: {when: call.open < 60, ", effort=EFFORT)
    sends = unroll_steps(changes["call-refused: event ask"].example.trace.steps)
    assert [send.event for send in sends] == ["ask"] * 61


def test_an_example_has_the_fewest_steps_and_the_smallest_values():
    text = make_spec("""
        params: {limit: {type: int, min: 0}, unused: {type: int, min: 3}}
        fields: {is_open: bool}
        events:
          open: {when: not is_open, set: {is_open: true}}
          pay: {args: {cents: int}, when: is_open and args.cents < limit, to: done}
    """)
    changes = find_changes(text, "< limit", "< limit and args.cents < 765432", effort=EFFORT)
    trace = changes["call-refused: event pay"].example.trace
    assert trace.params == {"limit": 765433, "unused": 3}
    assert [(send.event, send.args) for send in trace.steps] == [
        ("open", {}),
        ("pay", {"cents": 765432}),
    ]
