"""The codes of texts are a bijection, and a template's term has the code of its real string."""

import itertools

import pytest

from statebound.language import expr as ex
from statebound.verify.kernel.text import CODE_STRIDE
from statebound.verify.kernel.translation import SymbolTable, encode_variable
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver

N, M = ex.Var("field", "n", ex.INT), ex.Var("field", "m", ex.INT)
NAME, FLAG = ex.Var("field", "name", ex.TEXT), ex.Var("field", "flag", ex.BOOL)
LITERALS = ("", "a1", "a-1", "a01", "a11", "1", "atrue", "ab", "a\n")
TEMPLATES = [
    ("a", N),
    ("a-", N),
    ("a1", N),
    ("a", N, "1"),
    (N,),
    ("a", N, M),
    ("a", NAME),
    (NAME,),
    (NAME, N),
    ("a", FLAG),
]


def make_symbols(encodes_literals_first):
    symbols = SymbolTable()
    symbols.literals.update(dict.fromkeys(LITERALS))
    for literal in LITERALS if encodes_literals_first else ():
        symbols.encode_value(literal)
    return symbols


def translate_template(symbols, *parts):
    return symbols.translate_expression(ex.Text(parts), encode_variable)


@pytest.mark.parametrize("encodes_literals_first", [True, False])
@pytest.mark.parametrize("templates", [TEMPLATES, TEMPLATES[::-1]])
def test_a_template_evaluates_to_the_code_of_its_string(templates, encodes_literals_first):
    symbols = make_symbols(encodes_literals_first)
    terms = {parts: translate_template(symbols, *parts) for parts in templates}
    for row in itertools.product((-1, 0, 1, 11), (1, -1), ("", "1", "b", "\n"), (False, True)):
        values = dict(zip((N, M, NAME, FLAG), row, strict=True))
        valuation = {encode_variable(v): symbols.encode_state_value(x) for v, x in values.items()}
        for parts, term in terms.items():
            expected = "".join(str(values.get(part, part)).lower() for part in parts)
            code = symbols.evaluate_term(term, valuation)
            assert (symbols.decode_text(code), code) == (expected, symbols.encode_value(expected))


def test_each_code_has_its_own_string():
    symbols = make_symbols(True)
    translate_template(symbols, "a", N)
    codes = [*range(-30, 30), *(CODE_STRIDE * n + CODE_STRIDE // 2 for n in range(-2, 3))]
    strings = [symbols.decode_text(code) for code in codes]
    assert [symbols.encode_value(string) for string in strings] == codes
    assert symbols.encode_value("a new name") not in codes


def test_the_solver_knows_which_literals_a_template_can_equal():
    symbols, solver = make_symbols(True), Solver(ResourceBudget(1))

    def can_equal(literal, *parts):
        term = translate_template(symbols, *parts)
        return not solver.is_unsat(t.eq(term, symbols.encode_term(literal)))

    assert can_equal("a1", "a", N) and can_equal("ab", "a", NAME) and can_equal("a11", "a", N, M)
    assert not (can_equal("a01", "a", N) or can_equal("", "a", NAME) or can_equal("ab", "a", N, M))
