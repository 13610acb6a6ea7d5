"""A policy is accepted only if it works for ever within one epoch."""

import pytest
from support.small_specs import make_spec_text

from statebound.language import loads
from statebound.language.trace import Send
from statebound.verify.inference.recurrent_set import infer_recurrent_lemmas
from statebound.verify.kernel.encoding import Encoding
from statebound.verify.kernel.evidence import EvidenceChecker
from statebound.verify.kernel.executions import Execution
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver

RESTART = "when: n >= size, set: {size: size + 1, n: 0}"


def submit_policy(restart, policy=("count", "restart"), guess=infer_recurrent_lemmas, extra=""):
    text = make_spec_text(f"""
        initial: run
        statuses: {{run: active, done: terminal}}
        fields: {{size: int, n: int}}
        effects: {{job: {{args: {{size: int}}}}}}
        events:
          count: {{when: n < size, set: {{n: n + 1}}}}
          restart: {{{restart}}}
          {extra}
    """)
    checker = EvidenceChecker(Encoding(loads(text)), Solver(ResourceBudget(1)), ())
    stem = Execution(checker.executor, {})
    is_accepted = checker.submit_policy(stem, {"run": [*map(Send, policy)]}, guess)
    assert is_accepted == (checker.endless_run is not None)
    return is_accepted


def test_rounds_that_grow_for_ever_are_accepted():
    assert submit_policy(RESTART)


LATE = "cases: [{when: size < 900 and n >= size, set: {size: size + 1, n: 0}}, {%s}]"


@pytest.mark.parametrize(
    "guess",
    [infer_recurrent_lemmas, lambda *_: {}, lambda *_: {"run": {t.FALSE}}],
    ids=["inferred", "empty", "false"],
)
@pytest.mark.parametrize(
    "restart",
    [
        LATE % "when: false",
        LATE % "to: done",
        LATE % "renews_epoch: a new day, set: {n: 0}",
        f"by: world, {RESTART}",
        f"args: {{note: text}}, {RESTART}",
    ],
    ids=["refused", "ends", "renews", "no work", "missing argument"],
)
def test_a_policy_that_stops_working_is_rejected(restart, guess):
    assert not submit_policy(restart, guess=guess)


def test_a_send_is_taken_only_if_no_earlier_one_applies():
    restart = "cases: [{when: n < size, set: {size: -1}}, {when: size >= 0, set: {size: size + 1}}]"
    assert submit_policy(restart)


@pytest.mark.parametrize(("guard", "expected"), [(">= 0", True), ("< 900", False)])
def test_a_settling_send_must_apply_to_any_open_ticket(guard, expected):
    restart = f"{RESTART}, emit: {{job: {{size: size}}}}".replace("n >=", "job.open == 0 and n >=")
    extra = f"settle: {{settles: job, when: ticket.size {guard}}}"
    assert submit_policy(restart, ("count", "settle", "restart"), extra=extra) == expected
