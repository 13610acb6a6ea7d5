"""Test points decide whether any argument satisfies a guard."""

from itertools import product

import pytest

from statebound.language import expr as ex
from statebound.language.model import Decl
from statebound.verify.kernel.quantifiers import encode_unsatisfiable_arguments
from statebound.verify.kernel.translation import SymbolTable
from statebound.verify.smt import terms as t

ARG, LOW, HIGH = map(t.var, ("arg", "low", "high"))
ARGS = {ARG: Decl(name="arg", type=ex.INT)}
TRIPLE = t.mul(t.num(3), ARG)


@pytest.mark.parametrize(
    "guard",
    [
        t.and_(t.lt(LOW, ARG), t.lt(ARG, HIGH)),
        t.and_(t.le(LOW, TRIPLE), t.le(TRIPLE, HIGH)),
        t.and_(t.le(LOW, ARG), t.le(ARG, HIGH), t.not_(t.eq(ARG, t.ZERO))),
        t.eq(TRIPLE, t.add(LOW, HIGH)),
    ],
)
def test_a_linear_guard_is_decided_exactly(guard):
    result = encode_unsatisfiable_arguments(SymbolTable(), ARGS, guard)
    assert result.vars <= {LOW, HIGH} and "forall" not in result
    for low, high in product(range(-4, 5), repeat=2):
        state = {LOW: low, HIGH: high}
        is_enabled = any(t.evaluate_term(guard, state | {ARG: arg}) for arg in range(-6, 7))
        assert bool(t.evaluate_term(result, state)) != is_enabled


def test_an_argument_in_a_remainder_keeps_its_quantifier():
    guard = t.eq(t.mod(ARG, 5), LOW)
    assert "(forall " in encode_unsatisfiable_arguments(SymbolTable(), ARGS, guard)
