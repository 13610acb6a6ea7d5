"""Status groups, `entry` and `exit`."""

import pytest
from support.small_specs import Run, collect_errors, make_spec_text

from statebound.language.interpreter import evaluate_condition


def make_actions(name):
    return ", ".join(
        f'{key}: {{set: {{trail: "{{trail}} {sign}{name}"}}}}'
        for key, sign in (("entry", "+"), ("exit", "-"))
    )


NESTED = f"""
fields: {{trail: text}}
initial: outer
statuses:
  outer:
    initial: inner
    <<: {{{make_actions("outer")}}}
    statuses:
      inner:
        initial: a
        <<: {{{make_actions("inner")}}}
        statuses:
          a: {{kind: active, {make_actions("a")}}}
          b: {{kind: active, {make_actions("b")}}}
      c: {{kind: active, {make_actions("c")}}}
      over: terminal
  held: {{kind: parked, {make_actions("held")}}}
events:
  clear: {{set: {{trail: ""}}}}
  to_a: {{from: any, to: outer}}
  to_b: {{to: outer.inner.b, set: {{trail: own}}}}
  to_c: {{from: outer, to: outer.c}}
  end: {{to: outer.over}}
  trip: {{to: outer.c, set: {{trail: trip}}}}
stop:
  tripped: {{when: trail == 'trip -a -inner +c', to: held}}
possible:
  inner: status == outer.inner
  outer: "'outer' == status"
  outside: status != outer
  listed: status in [outer.inner, held]
  leaf: outer.inner.a == status
"""


def test_a_new_run_enters_its_initial_leaf_outermost_first():
    run = Run(NESTED)
    assert (run["status"], run["trail"]) == ("outer.inner.a", " +outer +inner +a")


@pytest.mark.parametrize(
    ("events", "status", "trail"),
    [
        (["to_a"], "outer.inner.a", ""),
        (["to_b"], "outer.inner.b", "own -a +b"),
        (["to_c"], "outer.c", " -a -inner +c"),
        (["to_b", "to_c"], "outer.c", "own -a +b -b -inner +c"),
        (["to_c", "clear", "to_a"], "outer.inner.a", " -c +inner +a"),
        (["trip"], "held", "trip -a -inner +c -c -outer +held"),
    ],
)
def test_actions_apply_in_order_and_read_each_others_results(events, status, trail):
    run = Run(NESTED).send("clear")
    for event in events:
        run.send(event)
    assert (run["status"], run["trail"]) == (status, trail)


def test_from_a_group_leaves_out_its_terminal_leaves():
    assert Run(NESTED).send("end").refusal("to_c") == "terminal"


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], {"inner", "outer", "listed", "leaf"}),
        (["to_c"], {"outer"}),
        (["end"], {"outer"}),
        (["trip"], {"outside", "listed"}),
    ],
)
def test_a_group_compares_as_any_of_its_leaves(events, expected):
    run = Run(NESTED)
    for event in events:
        run.send(event)
    claims = run.machine.spec.possible.values()
    assert {
        c.name for c in claims if evaluate_condition(run.machine, c.value, run.last)
    } == expected


def test_an_entry_reads_everything_that_the_case_changed():
    run = Run("""
        fields: {notes: log, seen: text}
        budgets: {gas: {limit: 9, unit: u, source: s, reconcile: receipt}}
        effects: {a: {args: {n: int}, reserve: {gas: 2}}, b: {args: {n: int}}}
        statuses:
          todo: active
          held:
            kind: parked
            entry:
              set: {seen: "{status} {reason} {len(notes)} {a.open} {b.open} {sum(b.n)} {gas.left}"}
        events:
          start: {emit: [{a: {n: 1}}, {b: {n: 5}}, {b: {n: 7}}]}
          end: {settles: [a, b], to: held, append: {notes: 1}, emit: {b: {n: 100}}}
    """).send("start")
    start = run.last
    assert run.send("end", ticket="r:1:0")["seen"] == "held end 1 0 3 112 7"
    run.last = start
    assert run.send("end", ticket="r:1:1")["seen"] == "held end 1 1 2 107 7"


def test_a_denied_case_enters_nothing():
    run = Run("""
        fields: {n: int}
        budgets: {gas: {limit: 0, unit: u, source: s, reconcile: exact}}
        statuses: {todo: active, doing: {kind: active, entry: {set: {n: 1}}}}
        events: {go: {to: doing, spend: {gas: 1}}}
    """).send("go")
    assert (run["status"], run["n"]) == ("todo", 0)


def test_a_flat_status_with_a_dot_is_in_no_group():
    run = Run("statuses: {todo: active, todo.x: active}\nevents: {go: {from: todo, to: todo.x}}")
    assert run.send("go").refusal("go") == "wrong_status"


def test_entries_that_multiply_in_size_are_refused():
    status = "active"
    for _ in range(20):
        status = f"{{initial: g, entry: {{set: {{n: n + n + n}}}}, statuses: {{g: {status}}}}}"
    text = make_spec_text(f"fields: {{n: int}}\nstatuses: {{todo: active, doing: {status}}}")
    assert [error.code for error in collect_errors(text)] == ["too-large"]
