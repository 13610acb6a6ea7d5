"""Specs with known answers."""

from functools import cache

import pytest
from support.corpus import CORPUS, ROOT, get_spec_path, read_expected_verdicts
from support.small_specs import make_machine

from statebound.language import load, loads
from statebound.language.model import BUILT_IN_CHECKS
from statebound.language.replay import replay_trace
from statebound.language.trace import Repeat, Trace, count_steps
from statebound.verify.check import check

EXPECTED = {path: read_expected_verdicts(path) for path in CORPUS} | {
    path: {}
    for directory in ("spec", "benchmarks/peers")
    for path in sorted((ROOT / directory).glob("*.yaml"))
}


@cache
def get_checks(name):
    [path] = (path for path in EXPECTED if path.name == f"{name}.yaml")
    return {item.id: item for item in check(load(path)).checks}


@pytest.mark.parametrize("path", EXPECTED, ids=lambda path: path.stem)
def test_verdicts(path):
    expected, machine = EXPECTED[path], load(path)
    report = check(machine, effort=2 if "unknown" in expected.values() else 10)
    assert [item.id for item in report.checks][: len(BUILT_IN_CHECKS)] == list(BUILT_IN_CHECKS)
    found = {item.id: item.verdict for item in report.checks if item.verdict != "proved"}
    assert found == expected
    for item in report.checks:
        by_proof = item.id.startswith(("nothing_dead", "possible:"))
        if item.verdict == "violated" and not by_proof:
            assert bool(item.trace.cycle) == (item.id == "bounded_epochs")
            assert len(item.trace.steps) < 30, "a long run is written with `repeat`"
            laps = Trace(item.trace.params, (*item.trace.steps, Repeat(5, item.trace.cycle)))
            assert sum(1 for _ in replay_trace(machine, laps)) == count_steps(laps.steps) + 1


@pytest.mark.parametrize(
    ("name", "longest"),
    [
        ("card", 99),
        ("three_nested_loops", 120),
        ("rework_loop", 78),
        ("reserve_loop", 600),
        ("deep_overspend", 401),
        # 1,000 requests, the 83 time-outs that the money allows, and the request that parks it.
        ("admit_without_reserve.fixed", 1084),
        ("product_cap", 1200),
        ("token_floor", 2001),
        ("two_budgets", 1001),
        ("shared_total", 100_001),
        ("mixed_costs", 200_001),
        ("flag_off", 1001),
        ("priced_calls", 4001),
        ("batch_cursor", 100_001),
        ("halving_with_notes", 77),
        ("halving_with_amounts", 20),
    ],
)
def test_the_first_epoch_is_at_most_twice_the_longest_run(name, longest):
    assert longest <= get_checks(name)["bounded_epochs"].bound.first_epoch <= 2 * longest


def test_the_bound_names_each_counter_and_its_cycle():
    bound = get_checks("reserve_loop")["bounded_epochs"].bound
    outer = bound.cycles[0]
    assert (outer.measure, outer.times) == ("max_steps - steps", "max_steps")
    assert outer.events == ("reserve_first", "reserve_second")
    assert bound.formula == "6 * max_steps + 6"
    assert all(cycle.statuses for cycle in bound.cycles)
    assert len(set(bound.cycles)) == len(bound.cycles)


def test_an_epoch_that_an_argument_can_lengthen_has_no_number():
    bound = get_checks("free_reset")["bounded_epochs"].bound
    assert bound.first_epoch is None and "peak(todo)" in bound.formula


def test_a_trace_is_short_and_its_values_small():
    trace = get_checks("one_setting")["invariant:within"].trace
    assert trace.params == {"cap": 7919} and count_steps(trace.steps) == 3960
    assert count_steps(get_checks("chase")["bounded_epochs"].trace.cycle) == 2


def test_a_repeated_cycle_is_written_once():
    [laps, *_] = get_checks("late_full_cache")["next_action_or_alarm"].trace.steps
    assert (laps.count, len(laps.steps)) == (6144, 3)


SQUARES = """
format: 1
machine: squares
params: {cap: {type: int, min: 1}}
fields: {x: int, y: int}
initial: run
statuses: {run: active, done: terminal}
events:
  go: {when: x * x - y < cap, set: {x: x + 1, y: y + 2 * x}}
  finish: {to: done}
"""


def test_an_unknown_says_what_is_open_and_what_to_add():
    report = check(load(get_spec_path("hailstone")), effort=0.3)
    [item] = (item for item in report.checks if item.is_failure)
    assert (item.id, report.verdict) == ("bounded_epochs", "unknown")
    assert all(word in item.message for word in ("advance", "running", "Tried", "`measure`"))


def test_a_given_measure_is_used():
    result = check(loads(SQUARES + "measure: cap - x * x + y")).checks[1]
    assert (result.verdict, result.bound.first_epoch) == ("proved", None)


@pytest.mark.parametrize("measure", ["wanted - done_items", "0 - done_items", "wanted", "7"])
def test_a_given_measure_is_never_trusted(measure):
    text = get_spec_path("chase").read_text() + f"measure: {measure}\n"
    assert check(loads(text)).checks[1].verdict == "violated"


def test_each_overlap_of_the_agent_loop_is_shown_or_ruled_out():
    machine = load(ROOT / "spec/agent_loop.yaml")
    traces = {(pair.first, pair.second): pair.trace for pair in check(machine).overlaps}
    assert all(traces.values())
    assert ("write_in_doubt", "time_budget") not in traces
    *_, last = replay_trace(machine, traces["verified_success", "time_budget"])
    values = last.state.values
    assert last.rule == "verified_success" and values["time.used"] > values["max_ms"]


def test_a_stop_rule_behind_a_large_constant_is_shown_to_fire():
    text = (ROOT / "tests/language/released/agent_loop.yaml").read_text()
    for anchor, addition in {
        "  capacity: {limit:": "  asks: {limit: 100, unit: call, source: s, reconcile: receipt}\n",
        "cost: args.cost, capacity: 1}": "asks: 1, ",
        "  effect_budget:": "  ask_budget: {when: checked and asks.exhausted, to: exhausted}\n",
    }.items():
        assert anchor in text
        text = text.replace(anchor, addition + anchor)
    assert {item.verdict for item in check(loads(text), effort=2).checks} == {"proved"}


def test_a_scenario_whose_numbers_outgrow_memory_is_unknown():
    text = get_spec_path("squaring").read_text()
    result = check(
        loads(text + "scenarios: {long: {steps: [{repeat: 50, steps: [retry]}]}}")
    ).checks[-1]
    assert result.verdict == "unknown" and "digits" in result.message


def test_a_cycle_may_pass_an_ordinary_argument_called_ticket():
    events = "events: {triage: {args: {ticket: text}}}"
    cycle = "scenarios: {s: {steps: [], cycle: [{send: triage, args: {ticket: T1}}]}}"
    assert check(make_machine(f"{events}\n{cycle}")).checks[-1].verdict == "proved"


def test_a_spec_past_the_size_limit_is_unknown():
    fields = ", ".join(f"f{n}: int" for n in range(800))
    statuses = ", ".join(f"s{n}: active" for n in range(800))
    report = check(
        make_machine(f"fields: {{{fields}}}\nstatuses: {{todo: active, doing: active, {statuses}}}")
    )
    assert {item.verdict for item in report.checks} == {"unknown"}
    assert "500,000" in report.checks[0].message
