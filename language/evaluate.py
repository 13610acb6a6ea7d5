"""The value of an expression. An operation is compiled to a Python function on its first use."""

import json
from collections.abc import Mapping
from typing import Any

from .expr import Const, Expr, Json, Named, Old, Op, Text, Var, count_doublings

Values = Mapping[str, Any]

# A value that is squared or doubled in each step would soon outgrow any memory.
_MAX_BITS = 2**20
_MAX_TEXT = 10_000_000


def _multiply_bounded(left: int, right: int) -> int:
    if left.bit_length() + right.bit_length() > _MAX_BITS:
        raise OverflowError("a product has more than a million binary digits")
    return left * right


def _join_text(*parts: object) -> str:
    text = "".join(str(p).lower() if isinstance(p, bool) else str(p) for p in parts)
    if len(text) > _MAX_TEXT:
        raise OverflowError(f"a text has more than {_MAX_TEXT:,} characters")
    return text


_FUNCTIONS: dict[str, Any] = {
    "multiply": _multiply_bounded,
    "join_text": _join_text,
    "parse_json": json.loads,
    "backoff": lambda n, base, cap: min(cap, base << min(max(n, 0), count_doublings(base, cap))),
}
# Every other operator is written between its operands, as in Python.
_FORMATS = {
    "*": "multiply({all})",
    "neg": "(-{0})",
    "not": "(not {0})",
    "if": "({1} if {0} else {2})",
    "in": "({0} in [{rest}])",
    "abs": "abs({0})",
    "min": "min([{all}])",
    "max": "max([{all}])",
    "backoff": "backoff({all})",
}


def evaluate_expression(expr: Expr, now: Values, old: Values | None = None) -> Any:
    """`now` and `old` map each `Var.key` to its value."""
    if type(expr) is Op:
        try:
            function = expr.evaluator
        except AttributeError:
            function = eval(f"lambda now, old: {_build_source(expr, 'now')}", _FUNCTIONS)
            object.__setattr__(expr, "evaluator", function)
        return function(now, old)
    if type(expr) is Var:
        return now[expr.key]
    if type(expr) is Const:
        return expr.value
    if type(expr) is Named:
        return evaluate_expression(expr.body, now, old)
    if type(expr) is Json:
        return json.loads(expr.text)
    if type(expr) is Old:
        assert old is not None
        return evaluate_expression(expr.body, old)
    assert type(expr) is Text
    return _join_text(
        *(p if isinstance(p, str) else evaluate_expression(p, now, old) for p in expr.parts)
    )


def _build_source(expr: Expr | str, state: str) -> str:
    """Python source that reads the mapping `state`. A spec's text enters only through `repr`."""
    match expr:
        case str():
            return repr(expr)
        case Var():
            return f"{state}[{expr.key!r}]"
        case Const(value):
            return repr(value)
        case Json(text):
            return f"parse_json({text!r})"
        case Named(_, body):
            return _build_source(body, state)
        case Old(body):
            return _build_source(body, "old")
        case Text(parts):
            return f"join_text({', '.join([_build_source(part, state) for part in parts])})"
    operands = [_build_source(operand, state) for operand in expr.args]
    if expr.op not in _FORMATS:
        return f"({f' {expr.op} '.join(operands)})"
    return _FORMATS[expr.op].format(
        *operands, all=", ".join(operands), rest=", ".join(operands[1:])
    )
