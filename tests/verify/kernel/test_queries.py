"""Each query's targets and its test on the interpreter, without any strategy."""

import pytest
from support.small_specs import Run

from statebound.verify.kernel.encoding import Encoding
from statebound.verify.kernel.properties import QueryBuilder
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver


def build_queries(run, check_id):
    """The queries of the check that have a satisfiable target."""
    solver = Solver(ResourceBudget(1))
    builder = QueryBuilder(Encoding(run.machine), solver)
    return [
        query
        for query in (*builder.build_safety_queries(), *builder.build_coverage_queries())
        if query.check_id == check_id
        and any(not solver.is_unsat(target.condition) for target in query.targets)
    ]


def list_reached(run, check_id):
    return [q.description for q in build_queries(run, check_id) if q.is_reached(run.last)]


TIMERS = """
statuses: {todo: active, done: terminal}
fields: {is_blocked: bool}
events:
  block: {by: world, set: {is_blocked: true}}
  early: {by: timer, to: done}
  late: {by: timer, when: not is_blocked, to: done}
alarms:
  first: {after: 1s, fire: early}
  second: {after: 9s, fire: late}
"""


def test_an_armed_timer_must_be_accepted_apart_from_not_due():
    run = Run(TIMERS)
    assert run.refusal("late") == "not_due"
    assert list_reached(run, "next_action_or_alarm") == []
    assert list_reached(run.send("block"), "next_action_or_alarm") == [
        "the alarm second is armed in todo, but late is refused"
    ]


def test_a_timer_event_is_not_the_accepted_loop_event():
    run = Run("""
        statuses: {todo: active, done: terminal}
        fields: {is_armed: bool}
        events: {expire: {by: timer, to: done}, arm: {by: world, set: {is_armed: true}}}
        alarms: {expiry: {when: is_armed, after: 1s, fire: expire}}
    """)
    [description] = list_reached(run, "next_action_or_alarm")
    assert description.startswith("the run is stuck in todo")
    assert list_reached(run.send("arm"), "next_action_or_alarm") == []


@pytest.mark.parametrize(
    ("status", "count"), [("parked", 1), ("{kind: parked, waits: Rarely.}", 0)]
)
def test_a_parked_status_that_waits_needs_no_exit(status, count):
    run = Run(f"statuses: {{todo: active, doing: {status}}}").send("go")
    assert len(list_reached(run, "parked_has_exit")) == count


def test_some_text_argument_differs_from_any_stored_texts():
    run = Run("""
        statuses: {todo: parked, done: terminal}
        fields: {a: text, b: text}
        events:
          go: {by: human, args: {name: text}, when: args.name != a and args.name != b, to: done}
    """)
    assert build_queries(run, "parked_has_exit") == []


def test_an_exit_is_tested_with_each_open_ticket():
    run = Run("""
        statuses: {todo: parked, done: terminal}
        effects: {ask: {args: {level: int}}}
        events:
          open: {by: world, from: todo, args: {level: int}, emit: {ask: {level: args.level}}}
          answer: {by: human, settles: ask, when: ticket.level > 1, to: done}
    """).send("open", level=1)
    assert len(list_reached(run, "parked_has_exit")) == 1
    assert list_reached(run.send("open", level=2), "parked_has_exit") == []


@pytest.mark.parametrize(("on_shortfall", "count"), [("deny", 1), ("refuse", 0)])
def test_only_a_budget_that_denies_needs_a_stop_rule(on_shortfall, count):
    run = Run(f"""
        budgets:
          calls:
            {{limit: 1, unit: call, source: test, reconcile: exact, on_shortfall: {on_shortfall}}}
        events: {{go: {{spend: {{calls: 1}}}}}}
    """)
    queries = build_queries(run, "budgets_hold")
    assert sum("no stop rule" in query.description for query in queries) == count


@pytest.mark.parametrize(("size", "count"), [(0, 1), (1, 0)])
def test_the_initial_entry_emits_arguments_in_range(size, count):
    body = """
        params: {size: int}
        fields: {n: int}
        statuses:
          todo: {kind: active, entry: {emit: {work: {size: size + n}}, set: {n: 5}}}
          doing: active
        effects: {work: {args: {size: {type: int, min: 1}}}}
    """
    assert len(list_reached(Run(body, size=size), "values_in_range")) == count


def test_a_case_that_exits_split_has_one_coverage_query():
    run = Run("""
        statuses: {todo: active, doing: {kind: active, exit: {emit: clean_up}}, done: terminal}
        effects: {clean_up: }
        events: {go: {from: todo, to: doing}, end: {to: done}}
        invariants: {cleaned: {when: event == end, then: emitted(clean_up)}}
    """)
    assert len(run.machine.branches["end"]) == 2
    descriptions = [query.description for query in build_queries(run, "nothing_dead")]
    assert descriptions.count("end is applied") == 1
    [query] = build_queries(run, "invariant:cleaned")
    assert [target.location for target in query.targets] == ["todo"]
