"""`children_in_budget` reads amounts and limits as the emitting step does."""

import pytest
from support.families import load_family

from statebound.verify.check import check

WORKER = """\
params: {tier: {type: text, default: pro}}
budgets:
  tokens: {limit: "5 if tier == 'pro' else 2", unit: u, source: s, reconcile: exact}
initial: working
statuses: {working: active, done: terminal}
events: {think: {spend: {tokens: 1}}}
stop: {out_of_tokens: {when: tokens.exhausted, to: done}}
"""
BUDGETS = """\
budgets:
  tokens: {limit: 9, unit: u, source: s, reconcile: receipt, on_shortfall: refuse}
  calls: {limit: 0, unit: u, source: s, reconcile: exact}
initial: ready
statuses: {ready: active, held: parked, waiting: active, done: terminal}
stop: {out_of_calls: {when: calls.exhausted, to: held}}
"""


def decide_budget_check(body):
    report = check(load_family(parent=BUDGETS + body, worker=WORKER), effort=2)
    return next(item.verdict for item in report.checks if item.id == "children_in_budget")


@pytest.mark.parametrize(
    ("amount", "expected"),
    [("5 if calls.exhausted else 0", "violated"), ("0 if calls.exhausted else 5", "proved")],
)
def test_a_human_event_reserves_after_it_clears_denials(amount, expected):
    body = f"""\
effects: {{work: {{reserve: {{tokens: {amount}}}, child: worker.yaml}}}}
events:
  call: {{from: ready, spend: {{calls: 1}}}}
  delegate: {{by: human, from: held, to: waiting, emit: work}}
  ended: {{by: child, settles: work, to: done}}
"""
    assert decide_budget_check(body) == expected


@pytest.mark.parametrize(("tier", "expected"), [("free", "proved"), ("pro", "violated")])
def test_a_text_field_selects_the_limit_of_the_child(tier, expected):
    body = f"""\
fields: {{plan: {{type: text, initial: {tier}}}}}
effects: {{work: {{args: {{tier: text}}, reserve: {{tokens: 2}}, child: worker.yaml}}}}
events:
  delegate: {{from: ready, to: waiting, emit: {{work: {{tier: plan}}}}}}
  ended: {{by: child, settles: work, to: done}}
"""
    assert decide_budget_check(body) == expected


def test_a_text_argument_of_a_ticket_selects_the_limit_of_the_child():
    body = """\
effects: {work: {args: {tier: text}, child: worker.yaml}, ask: {args: {plan: text}}}
events:
  start: {from: ready, to: waiting, emit: {ask: {plan: pro}}}
  answer: {settles: ask, emit: {work: {tier: ticket.plan}}}
  ended: {by: child, settles: work, to: done}
"""
    assert decide_budget_check(body) == "violated"


def test_a_bound_shows_the_text_that_a_limit_compares():
    checks = check(load_family(worker=WORKER), effort=2).checks
    [bound] = (item.bound for item in checks if item.id == "bounded_epochs")
    assert "5 if tier == 'pro' else 2" in bound.formula
