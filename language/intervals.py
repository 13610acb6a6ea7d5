"""Interval analysis: bounds on an expression's value, given bounds on its variables."""

from collections.abc import Hashable, Mapping
from itertools import product
from math import inf
from typing import Any

from .evaluate import evaluate_expression
from .expr import INT, Const, Expr, Named, Op, Var

Interval = tuple[float, float]  # exact ints, or an infinity; false is 0 and true is 1
# By `Var.key`: an `Interval`, or for an enumeration the frozenset of its possible values.
Bounds = Mapping[Hashable, Any]

UNBOUNDED, ANY_BOOL = (-inf, inf), (0, 1)


def compute_interval(expr: Expr, bounds: Bounds) -> Interval:
    """An interval that contains each value of an int or bool expression within `bounds`."""
    default = ANY_BOOL if expr.type.kind == "bool" else UNBOUNDED
    match expr:
        case Const(int(value)):
            return value, value
        case Var() if expr.type.kind in ("int", "bool"):
            interval: Interval = bounds.get(expr.key, default)
            return interval
        case Named():
            return compute_interval(expr.body, bounds)
        case Op("==" | "!=" | "in" as op, (subject, *options)):
            tests = [_compare_equal(subject, option, bounds) for option in options] or [(0, 0)]
            low, high = map(max, zip(*tests, strict=True))
            return (1 - high, 1 - low) if op == "!=" else (low, high)
        case Op("if", args):
            lows, highs = zip(
                *(compute_interval(arm, bounds) for arm in _select_arms(args, bounds)), strict=True
            )
            return min(lows), max(highs)
        case Op(op, args):
            return apply_operator(op, [compute_interval(arg, bounds) for arg in args]) or default
    return default


def compute_enum_values(expr: Expr, bounds: Bounds) -> frozenset[str]:
    """A set that contains each value of an enumeration expression within `bounds`."""
    match expr:
        case Var():
            values: frozenset[str] = bounds.get(expr.key, expr.type.members)
            return values
        case Named():
            return compute_enum_values(expr.body, bounds)
        case Op("if", args):
            arms = _select_arms(args, bounds)
            return frozenset().union(*(compute_enum_values(arm, bounds) for arm in arms))
        case Const(str(value)):
            return frozenset([value])
    return expr.type.members


def apply_operator(op: str, operands: list[Interval]) -> Interval | None:
    """The interval of an operator's result, or None if nothing is known of it."""
    lows, highs = zip(*operands, strict=True)
    match op:
        case "and" | "min":
            return min(lows), min(highs)
        case "or" | "max":
            return max(lows), max(highs)
        case "not":
            return 1 - highs[0], 1 - lows[0]
        case "<":
            return highs[0] < lows[1], lows[0] < highs[1]
        case "<=":
            return highs[0] <= lows[1], lows[0] <= highs[1]
        case ">" | ">=":
            return apply_operator(op.replace(">", "<"), operands[::-1])
        case "neg":
            return -highs[0], -lows[0]
        case "abs":
            return max(0, lows[0], -highs[0]), max(highs[0], -lows[0])
        # An int can be too large for a float, so no arithmetic combines one with an infinity.
        case "+":
            return -inf if -inf in lows else sum(lows), inf if inf in highs else sum(highs)
        case "-":
            return apply_operator("+", [operands[0], (-highs[1], -lows[1])])
        case "*":
            corners = [_multiply_bounds(a, b) for a, b in product(*operands)]
            return min(corners), max(corners)
    if lows != highs:
        return (0, highs[1] - 1) if op == "%" and lows[1] > 0 else None
    value = evaluate_expression(Op(op, tuple(Const(int(low), INT) for low in lows), INT), {})
    return value, value


def _select_arms(args: tuple[Expr, ...], bounds: Bounds) -> tuple[Expr, ...]:
    low, high = compute_interval(args[0], bounds)
    return args[1:2] if low else args[1:] if high else args[2:]


def _compare_equal(left: Expr, right: Expr, bounds: Bounds) -> Interval:
    if left.type.kind == right.type.kind == "enum":
        lefts, rights = compute_enum_values(left, bounds), compute_enum_values(right, bounds)
        return len(lefts) == 1 and lefts == rights, not lefts.isdisjoint(rights)
    (a, b), (c, d) = compute_interval(left, bounds), compute_interval(right, bounds)
    return a == b == c == d, a <= d and c <= b


def _multiply_bounds(a: float, b: float) -> float:
    if a == 0 or b == 0:
        return 0
    return (inf if (a > 0) == (b > 0) else -inf) if inf in (abs(a), abs(b)) else a * b
