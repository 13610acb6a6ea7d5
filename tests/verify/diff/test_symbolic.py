"""The simplification of a disjunction of cubes preserves its meaning."""

import itertools
import random

from statebound.language import expr as ex
from statebound.language.evaluate import evaluate_expression
from statebound.verify.kernel.diff.symbolic import ExpressionPool

NAMES = "abcd"


def make_pool():
    """A pool in which the literal `n` is the variable `NAMES[n - 1]`."""
    pool = ExpressionPool()
    for name in NAMES:
        pool.make_literal_cube(pool.intern_variable(ex.Var("field", name, ex.BOOL)))
    return pool


def test_a_disjunction_holds_exactly_where_one_of_its_cases_does():
    rng, pool = random.Random(0), make_pool()
    tests = (ex.TRUE, ex.TRUE, ex.FALSE, ex.Var("field", "e", ex.BOOL))
    for _ in range(300):
        cubes = [
            frozenset(n * sign for n in range(1, 5) if (sign := rng.choice((-1, 1, 0))))
            for _ in range(rng.randrange(8))
        ]
        cases = [(cube, rng.choice(tests)) for cube in (*cubes, None)]
        plain = [ex.make_conjunction(pool.build_condition(cube), test) for cube, test in cases]
        merged = pool.build_disjunction(cases)
        for row in itertools.product((False, True), repeat=5):
            values = dict(zip(NAMES + "e", row, strict=True))
            expected = any(evaluate_expression(case, values) for case in plain)
            assert evaluate_expression(merged, values) == expected


def test_the_cases_of_a_decision_list_merge():
    pool = make_pool()
    cubes = [{1, 2}, {1, -2, 3}, {1, -2, -3, 4}, {1, -2, -3, -4}]
    merged = pool.build_disjunction((frozenset(cube), ex.TRUE) for cube in cubes)
    assert merged == ex.Var("field", "a", ex.BOOL)
