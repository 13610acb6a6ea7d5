"""Expressions mean what they mean in Python."""

import json
import random

import pytest
from support.small_specs import make_machine

from statebound.language.evaluate import evaluate_expression
from statebound.language.formatting import format_expression

PYTHON = {"true": True, "false": False}
PYTHON["backoff"] = lambda n, base, cap: min(cap, base * 2 ** max(min(n, 999), 0))
# `I` is an int and `B` a bool. Parentheses are mostly left out, so precedence decides.
FORMS = {
    "I": [
        *("I + I", "I - I", "I * I", "- I", "+ I", "I // 3", "I % 4", "I // ( 1 + 1 )", "( I )"),
        *("min( I , I )", "max( I , I , I )", "abs( I )", "backoff( I , 3 , 50 )"),
        *("( I if B else I )", "( I if B else I if B else I )"),
    ],
    "B": [
        *("I < I", "I <= I < I", "I == I", "I != I >= I", "I > I", "( B ) == ( B )"),
        *("B and B", "B or B", "not B", "( B )", "( B if B else B )"),
        *("I in [ I , I ]", "I not in [ I , 2 , ]", "I in ( 1 , )", "I < I in [ 1 , 2 ]"),
    ],
}
LEAVES = {"I": ["x", "y", "0", "1", "7", "1_0", "0x2"], "B": ["p", "q", "true", "false"]}


def random_text(rng, kind, depth):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(LEAVES[kind])
    words = rng.choice(FORMS[kind]).split()
    return " ".join(random_text(rng, w, depth - 1) if w in FORMS else w for w in words)


def parse_expressions(texts):
    defines = json.dumps({f"d{index}": text for index, text in enumerate(texts)})
    spec = make_machine(f"fields: {{x: int, y: int, p: bool, q: bool}}\ndefine: {defines}").spec
    return [define.value.body for define in spec.defines.values()]


def assert_as_in_python(texts, rng):
    exprs = parse_expressions(texts)
    for text, expr, again in zip(
        texts, exprs, parse_expressions(map(format_expression, exprs)), strict=True
    ):
        code = compile(text, "expression", "eval")
        for _ in range(4):
            state = {n: rng.randint(-9, 9) for n in "xy"} | {n: rng.random() < 0.5 for n in "pq"}
            expected = repr(eval(code, PYTHON | state))
            assert repr(evaluate_expression(expr, state)) == expected, (text, state)
            assert repr(evaluate_expression(again, state)) == expected, (
                text,
                format_expression(expr),
                state,
            )


@pytest.mark.parametrize("kind", FORMS)
def test_random_expressions(kind):
    rng = random.Random(1)
    assert_as_in_python([random_text(rng, kind, rng.randint(1, 4)) for _ in range(600)], rng)


@pytest.mark.parametrize("signs", ["+-", "-", "*", "+-*"])
def test_long_sums_and_products(signs):
    rng = random.Random(2)
    texts = [
        "x" + "".join(f" {rng.choice(signs)} {rng.choice('xy37')}" for _ in range(length))
        for length in (15, 16, 17, 64, 129, 500)
    ]
    assert_as_in_python(texts, rng)


@pytest.mark.parametrize(
    ("text", "value"), [("-7 // 2", -4), ("x // 2", -4), ("x % 2", 1), ("-(7 // 2)", -3)]
)
def test_division_rounds_down(text, value):
    assert evaluate_expression(parse_expressions([text])[0], {"x": -7}) == value


def test_backoff():
    limits = [(base, cap) for base in (0, 1, 3, 8, 60) for cap in (0, 1, 8, 9, 64, 3600)]
    exprs = parse_expressions(f"backoff(x, {base}, {cap})" for base, cap in limits)
    for (base, cap), expr in zip(limits, exprs, strict=True):
        for n in range(-2, 15):
            assert evaluate_expression(expr, {"x": n}) == min(cap, base * 2 ** max(n, 0))
        assert evaluate_expression(expr, {"x": 10**30}) == (cap if base else 0)
