"""Loops that need a piecewise or multiphase ranking, a state graph, or a lasso with lemmas."""

import json

import pytest
from support.corpus import get_spec_path
from support.small_specs import collect_errors, make_machine, make_spec_text
from support.solvers import solve_with_cvc5

from statebound.cli.render.traces import format_counterexample
from statebound.language import loads
from statebound.language.replay import replay_trace
from statebound.language.simulation import Simulation
from statebound.language.trace import Send, to_json
from statebound.verify.check import check
from statebound.verify.kernel.encoding import Encoding
from statebound.verify.search import lasso_search
from statebound.verify.search.acceleration import MacroTransition

STATUSES = "initial: run\nstatuses: {run: active, done: terminal}\n"


def make_loop_text(variables, *events):
    """A loop over `variables`, which start with any values. Each event is a flow mapping's body."""
    params = ", ".join(f"first_{name}: {{type: int}}" for name in variables)
    fields = ", ".join(f"{name}: {{type: int, initial: first_{name}}}" for name in variables)
    lines = "".join(f"  step_{index}: {{{body}}}\n" for index, body in enumerate(events))
    return make_spec_text(
        f"{STATUSES}params: {{{params}}}\nfields: {{{fields}}}\n"
        f"events:\n{lines}  finish: {{to: done}}"
    )


def get_checks(text, effort=3):
    return {item.id: item for item in check(loads(text), effort).checks}


TERMINATING = {
    "minimum with a swap": make_loop_text(
        "xy",
        "args: {n: int}, when: 0 < x and x < y, set: {x: args.n, y: x - 1}",
        "args: {n: int}, when: 0 < y and y <= x, set: {x: y - 1, y: args.n}",
    ),
    "three phases": make_loop_text("xyz", "when: x > 0, set: {x: y, y: z, z: z - 1}"),
    "alternating sign": make_loop_text("x", "when: x > 0, set: {x: 14 - 3 * x}"),
    "finite range from any start": make_loop_text(
        "x", "when: 1 < x and x < 150, set: {x: x // 2 if x % 2 == 0 else 3 * x + 1}"
    ),
    "a status for each statement": make_spec_text("""
        params: {first_x: {type: int}}
        fields: {x: {type: int, initial: first_x}}
        initial: test
        statuses: {test: active, negate: active, shrink: active, done: terminal}
        events:
          enter: {from: test, when: x != 0, to: negate}
          finish: {from: test, when: x == 0, to: done}
          flip: {from: negate, set: {x: -x}, to: shrink}
          lower: {from: shrink, when: x > 0, set: {x: x - 1}, to: test}
          lift: {from: shrink, when: x <= 0, set: {x: x + 1}, to: test}
    """),
    "maximum of three": make_loop_text(
        "abc",
        "when: a > 0 and b > 0 and c > 0, set: {a: b - 1, b: c - 1, c: a - 1}",
        "when: a > 0 and b > 0 and c > 0, set: {a: a - 1, b: a - 1, c: a - 1}",
        "when: a > 0 and b > 0 and c > 0, set: {a: c - 1, b: c - 1, c: b - 1}",
    ),
    "different growth factors": make_loop_text(
        "xy", "when: 0 < x and x < y, set: {x: 3 * x, y: 2 * y}"
    ),
    "stride modulo a prime": make_loop_text("x", "when: x % 101 != 0, set: {x: x + 3}"),
    "powers modulo a prime": make_loop_text("x", "when: 1 < x and x < 53, set: {x: x * 5 % 53}"),
    "finite permutation": make_spec_text(
        STATUSES + "fields: {x: {type: int, initial: 3}}\n"
        "events: {step: {when: x != 1, set: {x: x * 2 % 101}}, finish: {to: done}}"
    ),
}
ENDLESS = {
    "backlog outgrows workers": make_loop_text(
        "bwrs", "when: b > w, set: {b: b + r, r: r + 2, w: w + s, s: s + 1}"
    ),
    "argument must double": make_loop_text(
        "x", "args: {n: int}, when: x > 1 and args.n >= 2 * x, set: {x: args.n}"
    ),
    "argument alternates its sign": make_loop_text(
        "x", "args: {n: int}, when: (args.n < -x < 0) or (args.n > -x > 0), set: {x: args.n}"
    ),
    "improving score": get_spec_path("improving_score").read_text(),
    "tickets of two effects": get_spec_path("mixed_backlog").read_text(),
}


@pytest.mark.parametrize("name", TERMINATING)
def test_a_ranking_is_found_and_certified(name):
    report = check(loads(TERMINATING[name]), 3, certificates=True)
    assert report.checks[1].verdict == "proved"
    assert solve_with_cvc5(report.certificates["bounded_epochs"]) == "unsat"


@pytest.mark.parametrize("name", ENDLESS)
def test_a_lasso_is_certified_and_pastes_back_as_a_scenario(name):
    report = check(loads(ENDLESS[name]), 3, certificates=True)
    assert report.checks[1].verdict == "violated"
    assert solve_with_cvc5(report.certificates["bounded_epochs"]) == "unsat"
    lines = format_counterexample("bounded_epochs", report.checks[1].trace)
    checks = get_checks(ENDLESS[name] + "scenarios:\n" + "".join(f"  {x}\n" for x in lines))
    assert checks["scenario:bounded_epochs_counterexample"].verdict == "proved"


def test_an_endless_run_with_no_cycle_is_certified_and_replays():
    machine = loads(
        make_spec_text("""
        fields: {size: int, finished: int}
        initial: working
        statuses: {working: active, abandoned: terminal}
        events:
          finish_task: {when: finished < size, set: {finished: finished + 1}}
          start_round: {when: finished >= size, set: {size: size + 1, finished: 0}}
          abandon: {to: abandoned}
    """)
    )
    report = check(machine, 3, certificates=True)
    result = report.checks[1]
    assert (result.verdict, result.trace.cycle) == ("violated", ())
    assert "can go on for ever in working" in result.message
    assert list(replay_trace(machine, result.trace))[-1].state.values["size"] > 3
    assert solve_with_cvc5(report.certificates["bounded_epochs"]) == "unsat"


def test_unrolling_a_square_keeps_the_degree_low():
    text = make_loop_text("xy", "when: 1 < x and x * x < y, set: {x: x * x, y: y + 1}")
    [edge] = (e for e in Encoding(loads(text)).system.edges if e.transition.event == "step_0")
    conditions = lasso_search._generate_recurrence_conditions(MacroTransition.from_edge(edge))
    assert max(map(lasso_search._compute_degree, conditions)) <= 16


def test_a_proved_scenario_decides_bounded_epochs():
    text = make_loop_text("x", "args: {n: int}, when: args.n % 97 == x * x % 97, set: {x: x + 1}")
    cycle = "[{send: step_0, args: {n: x * x}}]"
    checks = get_checks(text + f"scenarios: {{s: {{params: {{first_x: 0}}, cycle: {cycle}}}}}", 0.5)
    assert (checks["scenario:s"].verdict, checks["bounded_epochs"].verdict) == (
        "proved",
        "violated",
    )
    assert to_json(checks["bounded_epochs"].trace)["cycle"][0]["args"] == {"n": "x * x"}


@pytest.mark.parametrize(
    ("event", "argument"),
    [
        ("when: args.n < 50000, set: {count: count + 1}", "count"),  # no guard reads `count`
        ("when: args.n < 50000, set: {count: count + 1}", "count if status == run else 0"),
        ("when: args.n < 50000, set: {count: count + 1}", "count if status.active else 0"),
        ("when: args.n > count and count < 50000, set: {count: args.n}", "count + 1"),
    ],
)
def test_a_cycle_with_an_expression_that_fails_late_is_not_proved(event, argument):
    text = make_spec_text(
        f"{STATUSES}fields: {{count: int}}\nevents: {{go: {{args: {{n: int}}, {event}}}}}\n"
        f"scenarios: {{s: {{cycle: [{{send: go, args: {{n: {argument}}}}}]}}}}"
    )
    assert get_checks(text, 0.1)["scenario:s"].verdict == "unknown"


def test_a_cycle_that_later_only_renews_the_epoch_is_not_a_lasso():
    cases = "[{when: n < 500, set: {n: n + 1}}, {renews_epoch: a new day, set: {n: n + 1}}]"
    text = make_spec_text(
        f"{STATUSES}fields: {{n: int}}\nevents: {{go: {{cases: {cases}}}, finish: {{to: done}}}}\n"
        "scenarios: {s: {cycle: [go]}}"
    )
    checks = get_checks(text)
    assert (checks["scenario:s"].verdict, checks["bounded_epochs"].verdict) == ("proved", "proved")


SCORES = """
fields: {best: int}
events:
  go: {args: {n: int, note: {type: text, default: ""}}, when: args.n < 3, set: {best: args.n}}
"""


def test_a_failing_cycle_is_shown_with_literal_arguments():
    scenario = "scenarios: {s: {cycle: [{send: go, args: {n: best + 1}}]}}"
    trace = check(make_machine(SCORES + scenario), 0.1).checks[-1].trace
    assert [(x.args["n"], x.refused) for x in trace.steps] == [(1, None), (2, None), (3, "guard")]
    assert json.dumps(to_json(trace))


def test_only_an_int_or_bool_in_a_cycle_is_an_expression():
    machine = make_machine(
        SCORES + "scenarios: {s: {cycle: [{send: go, args: {n: best + 2, note: best + 1}}]}}"
    )
    trace = Simulation(machine, machine.spec.scenarios["s"].trace).build_trace()
    assert trace.steps == (Send("go", {"n": 2, "note": "best + 1"}),)
    for part, value, code in (
        ("steps", "best", "type-mismatch"),
        ("cycle", "bset", "unknown-name"),
    ):
        scenario = f"scenarios: {{s: {{{part}: [{{send: go, args: {{n: {value}}}}}]}}}}"
        assert [error.code for error in collect_errors(make_spec_text(SCORES + scenario))] == [code]


def test_a_low_effort_leaves_bounded_model_checking_a_turn():
    text = make_spec_text("""
        params: {size: {type: int, min: 1, default: 5}}
        fields: {paid: int}
        initial: open
        statuses: {open: active, late: active, done: terminal}
        effects: {charge: {args: {cents: int}}}
        events:
          pay:
            args: {cents: int}
            when: args.cents == size * 10
            emit: {charge: {cents: args.cents}}
          charged: {by: world, settles: charge, set: {paid: paid + ticket.cents}}
          remind: {by: timer, from: open, to: late}
          expire: {by: timer, to: done}
          undo: {by: human, from: late, to: open}
        alarms:
          reminder: {when: status == open, after: 1h, fire: remind}
          expiry: {after: 1d, fire: expire}
        invariants: {unpaid: paid == 0}
    """)
    assert get_checks(text, 0.2)["invariant:unpaid"].verdict == "violated"
