"""A certificate has nonlinear lemmas only if its proof needs them."""

import pytest
from support.small_specs import make_machine
from support.solvers import solve_with_cvc5

from statebound.verify.kernel.certificate import build_certificate
from statebound.verify.kernel.encoding import Encoding
from statebound.verify.kernel.invariants import InductiveInvariant, Target
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver

COUNT, TOTAL, PRICE = map(t.var, ("count", "total", "price"))
LINEAR, NONLINEAR = t.le(t.ZERO, COUNT), t.eq(TOTAL, t.mul(COUNT, PRICE))


@pytest.mark.parametrize(("claim", "has_product"), [(LINEAR, False), (NONLINEAR, True)])
def test_a_product_is_kept_only_if_a_target_needs_it(claim, has_product):
    machine = make_machine("""
        params: {price: int}
        fields: {count: int, total: int}
        statuses: {todo: active}
        events: {buy: {set: {count: count + 1, total: total + price}}}
    """)
    empty = InductiveInvariant(Encoding(machine).system, Solver(ResourceBudget(1)))
    invariant = empty.try_add_lemmas({"todo": {LINEAR, NONLINEAR}})
    text = build_certificate("m", invariant, [Target("todo", t.not_(claim))], None)
    assert (NONLINEAR in text) == has_product
    assert solve_with_cvc5(text) == "unsat"
