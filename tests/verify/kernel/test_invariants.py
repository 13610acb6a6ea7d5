"""The checker refuses bad arguments, and a second solver confirms the good ones."""

import re
from functools import cache
from pathlib import Path

import pytest
from support.solvers import solve_with_cvc5

from statebound.language import load, loads
from statebound.verify.check import check
from statebound.verify.kernel.encoding import Encoding
from statebound.verify.kernel.invariants import InductiveInvariant, Target
from statebound.verify.kernel.transition_system import START
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver

ROOT = Path(__file__).parents[3]
COUNTER = """
format: 1
machine: counter
fields: {n: int}
initial: run
statuses: {run: active, done: terminal}
events:
  go: {when: n < 5, set: {n: n + 1}}
  finish: {to: done}
"""
N = t.var("n")


def make_empty_invariant(text=COUNTER):
    return InductiveInvariant(Encoding(loads(text)).system, Solver(ResourceBudget(1)))


def make_upper_bound(limit):
    return t.le(N, t.num(limit))


def test_only_inductive_lemmas_are_taken():
    known = make_empty_invariant()
    assert not known.proves_unreachable(Target("run", t.not_(make_upper_bound(5))))
    assert known.try_add_lemmas({"run": {make_upper_bound(5)}}).proves_unreachable(
        Target("run", t.not_(make_upper_bound(5)))
    )
    for wrong in (
        {"run": {make_upper_bound(4)}},  # a step breaks it
        {"run": {t.not_(make_upper_bound(0))}},  # a new run breaks it
        {"done": {make_upper_bound(5)}},  # true, but nothing is known of the status before
        {"done": {t.FALSE}},
        {START: {t.FALSE}, "run": {t.FALSE}, "done": {t.FALSE}},
        {"run": {t.le(N, t.var("args.x"))}},
    ):
        assert known.try_add_lemmas(wrong) is None


def test_only_a_falling_ranking_with_a_floor_is_taken():
    known, left = make_empty_invariant(), t.sub(t.num(5), N)

    def is_ranking(*run, done=(t.ZERO,)):
        return known.check_ranking_function({START: (), "run": run, "done": done})

    assert is_ranking(t.ONE, left)
    assert not is_ranking(t.ONE, N)
    assert not is_ranking(t.ONE, t.sub(t.ZERO, N)), "it falls, but from below 0"
    assert not is_ranking(t.ONE, left, done=(t.num(2),))
    assert not is_ranking(t.ONE)
    endless = make_empty_invariant(COUNTER + "  undo: {by: world, from: run, set: {n: 0}}")
    assert not endless.check_ranking_function({START: (), "run": (t.ONE, left), "done": (t.ZERO,)})


@cache
def get_report(path):
    return check(load(ROOT / path), certificates=True)


@pytest.mark.parametrize(
    "path",
    [
        "spec/card.yaml",
        "spec/agent_loop.yaml",
        "tests/corpus/lifecycles/traded_credits.yaml",
        "tests/corpus/prover/two_speeds.yaml",
        "tests/corpus/language/poll_until_deadline.fixed.yaml",
        "tests/corpus/language/three_approvers.yaml",
        "tests/corpus/language/retry_each_item.fixed.yaml",
        "tests/corpus/language/partial_refunds.fixed.yaml",
        "tests/corpus/language/fenced_results.yaml",
    ],
)
def test_cvc5_confirms_every_proof(path):
    report = get_report(path)
    by_run = ("nothing_dead", "possible:", "scenario:")
    assert list(report.certificates) == [c.id for c in report.checks if not c.id.startswith(by_run)]
    for id, text in report.certificates.items():
        assert solve_with_cvc5(text) == "unsat", id


def test_that_a_rule_is_dead_has_a_certificate():
    assert (
        solve_with_cvc5(
            get_report("tests/corpus/lifecycles/shadowed_success.yaml").certificates["nothing_dead"]
        )
        == "unsat"
    )


@pytest.mark.parametrize(
    ("id", "pattern", "damage"),
    [
        ("invariant:rework_is_bounded", r"(define-fun in\.\d+ .*\) Bool) .*", r"\1 true)"),
        ("invariant:rework_is_bounded", r"(define-fun in\.2 .*\) Bool) .*", r"\1 false)"),
        ("invariant:rework_is_bounded", r"(define-fun step\.\d+ \(\) Bool) .*", r"\1 true)"),
        ("bounded_epochs", r"(define-fun step\.\d+ \(\) Bool) .*", r"\1 true)"),
    ],
)
def test_a_damaged_certificate_fails(id, pattern, damage):
    assert (
        solve_with_cvc5(re.sub(pattern, damage, get_report("spec/card.yaml").certificates[id]))
        == "sat"
    )
