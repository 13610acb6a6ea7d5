"""The solver's answers do not depend on the premises that earlier queries left asserted."""

from itertools import combinations

import pytest

from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver

X, Y = t.var("x"), t.var("y")


def make_long_premise(variable, maximum):
    padding = (t.le(t.var(f"{variable[1:]}_padding_{index}"), t.ZERO) for index in range(60))
    return t.and_(t.le(variable, t.num(maximum)), *padding)


def test_a_premise_of_an_earlier_query_is_retracted():
    solver, total = Solver(ResourceBudget(1)), t.add(X, Y)
    for x_maximum, y_maximum in [(1, 1), (1, 5), (7, 5), (7, 1), (1, 2)]:
        premises = make_long_premise(X, x_maximum), make_long_premise(Y, y_maximum)
        assert solver.find_upper_bound(total, *premises) == x_maximum + y_maximum
        assert not solver.is_unsat(premises[0], t.lt(t.num(100), total))
        assert not solver.is_unsat(t.lt(t.num(x_maximum), X))


def test_a_linear_query_that_exceeds_the_quick_attempt_is_still_decided():
    pigeons, solver = [t.var(f"pigeon{index}") for index in range(8)], Solver(ResourceBudget(1000))
    holes = (t.or_(*(t.eq(x, t.num(hole)) for hole in range(7))) for x in pigeons)
    assert solver.is_unsat(*holes, *(t.not_(t.eq(a, b)) for a, b in combinations(pigeons, 2)))
    assert solver.budget.spent > 2 * 100_000


@pytest.mark.parametrize(("floor", "expected"), [(None, 9), (-4, 9), (8, 9), (9, 9), (20, 20)])
def test_a_bound_is_the_greater_of_the_maximum_and_the_floor(floor, expected):
    solver, premise = Solver(ResourceBudget(1)), t.le(X, t.num(9))
    assert solver.find_upper_bound(X, premise, floor=floor) == expected
    assert solver.find_upper_bound(t.num(9), floor=floor) == expected
    assert solver.find_upper_bound(Y, premise, floor=floor) is None
    ceiling = None if floor is None else -floor
    assert solver.find_lower_bound(t.sub(t.ZERO, X), premise, ceiling=ceiling) == -expected
