"""The path enumeration agrees with the interpreter, which shares no code with it."""

import operator
from functools import partial
from itertools import product

import pytest
from support.small_specs import make_machine

from statebound.language.evaluate import evaluate_expression
from statebound.language.interpreter import Refused, apply_event, create_run
from statebound.language.paths import Logic, enumerate_event_paths, enumerate_rule_paths

BOOLEANS = Logic(False, operator.and_, operator.not_)
MACHINE = make_machine("""
    fields: {n: int}
    budgets: {gas: {limit: 3, unit: u, source: s, reconcile: exact}}
    events:
      go:
        from: any
        cases:
          - {from: doing, when: n == 1, to: todo}
          - {when: n < 5, spend: {gas: n}}
          - {when: n < 7, to: held}
    stop:
      pause: {from: any, when: n == 2 or n == 5, to: held}
      end: {from: any, when: n >= 2 and n != 6, to: done}
""")


@pytest.mark.parametrize(("status", "n"), list(product(["todo", "doing", "held"], range(8))))
def test_the_one_path_that_holds_is_the_step_of_the_interpreter(status, n):
    state = create_run(MACHINE, "r", {}).state
    state = state._replace(values=state.values | {"status": status, "n": n})
    translate = partial(evaluate_expression, now=state.values)
    paths = list(enumerate_event_paths(BOOLEANS, MACHINE.branches["go"], status, translate, True))
    if n == 7:
        assert paths == []
        with pytest.raises(Refused):
            apply_event(MACHINE, state, "go", {})
        return
    step = apply_event(MACHINE, state, "go", {})
    assert [(p.branch.case_index, p.is_denial) for p in paths] == [(step.case, step.denied)]

    before_rules = step.pre_rule_state
    rules = [(r, evaluate_expression(r.when, before_rules.values)) for r in MACHINE.rules]
    [outcome] = enumerate_rule_paths(BOOLEANS, rules, before_rules.status, True)
    assert (outcome.action and outcome.rule.name) == step.rule
