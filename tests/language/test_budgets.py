"""`on_shortfall: refuse`, `reset` and late charges."""

import pytest
from support.small_specs import Run

QUOTA = """
budgets:
  quota: {limit: 10, unit: u, source: s, reconcile: receipt, on_shortfall: refuse}
  steps: {limit: 2, unit: u, source: s, reconcile: exact}
effects: {call: {args: {n: int}, reserve: {quota: args.n}}}
events:
  ask:
    args: {n: int, steps: {type: int, default: 0}}
    spend: {steps: args.steps}
    emit: {call: {n: args.n}}
  work: {args: {steps: int}, spend: {steps: args.steps}}
  request: {by: world, args: {n: int}, emit: {call: {n: args.n}}}
  order: {by: human, args: {n: int}, emit: {call: {n: args.n}}}
  settle: {by: world, settles: call}
  late: {by: world, args: {n: int}, charge: {quota: args.n}}
  refill: {by: world, reset: [quota, steps]}
"""


@pytest.mark.parametrize("event", ["ask", "request", "order"])
def test_a_request_that_does_not_fit_is_refused_and_blocks_no_smaller_one(event):
    run = Run(QUOTA)
    assert run.refusal(event, n=11) == "insufficient"
    assert run.send(event, n=10).refusal(event, n=1) == "busy"


def test_insufficient_comes_after_exhausted_and_before_a_denial():
    run = Run(QUOTA)
    assert run.refusal("ask", n=11, steps=3) == "insufficient"
    assert run.send("work", steps=3).refusal("ask", n=11) == "exhausted"
    assert run.send("request", n=1)["quota.held"] == 1


def test_a_late_charge_is_all_overrun_and_blocks_only_its_own_budget():
    run = Run(QUOTA).send("late", n=11)
    assert (run["quota.used"], run["quota.overrun"]) == (11, 11)
    assert run.send("work", steps=1)["steps.used"] == 1
    assert (run.refusal("ask", n=0), run.refusal("request", n=0)) == ("exhausted", "insufficient")


def test_a_reset_keeps_the_holds():
    run = Run(QUOTA).send("ask", n=4).send("late", n=3).send("work", steps=3).send("refill")
    parts = ("quota.used", "quota.overrun", "quota.held", "steps.denied")
    assert [run[part] for part in parts] == [0, 0, 4, False]
    assert run.send("settle", ticket="r:1:0")["quota.used"] == 4
