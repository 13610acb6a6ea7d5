"""Print expressions with the fewest parentheses. A target supplies the spelling."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from ..language.expr import BOOL, Const, Expr, Json, Named, Old, Op, Text, Var, make_negation

ATOM = 100  # binds tighter than any operator

_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


class PrintedExpression(NamedTuple):
    text: str
    level: int = ATOM  # how tightly its outermost operator binds


class Printer(ABC):
    def format_expression(self, expr: Expr, level: int = 0) -> str:
        """`level` is how tightly the surroundings bind; a looser expression gets parentheses."""
        text, own = self.print_expression(expr)
        return f"({text})" if own < level else text

    def print_expression(self, expr: Expr) -> PrintedExpression:
        match expr:
            case Const():
                return self.print_constant(expr)
            case Json():
                return self.print_json(expr)
            case Var():
                return self.print_variable(expr)
            case Named():
                return self.print_named(expr)
            case Text():
                return self.print_text(expr)
            case Op():
                return self.print_operation(expr)
            case Old():
                raise ValueError("`old` has no value in generated code")

    def print_infix(
        self, word: str, level: int, args: Iterable[Expr], left: bool = True
    ) -> PrintedExpression:
        """If the operator groups to the `left`, its first operand may be its peer."""
        shown = [
            self.format_expression(arg, level + (index > 0 or not left))
            for index, arg in enumerate(args)
        ]
        return PrintedExpression(f" {word} ".join(shown), level)

    def print_call(self, function: str, args: Iterable[Expr]) -> PrintedExpression:
        return PrintedExpression(
            f"{function}({', '.join([self.format_expression(arg) for arg in args])})"
        )

    def print_named(self, expr: Named) -> PrintedExpression:
        return self.print_expression(expr.body)

    @abstractmethod
    def print_constant(self, expr: Const) -> PrintedExpression: ...

    @abstractmethod
    def print_json(self, expr: Json) -> PrintedExpression: ...

    @abstractmethod
    def print_variable(self, expr: Var) -> PrintedExpression: ...

    @abstractmethod
    def print_text(self, expr: Text) -> PrintedExpression: ...

    @abstractmethod
    def print_operation(self, expr: Op) -> PrintedExpression: ...


def negate_condition(expr: Expr) -> Expr:
    """The negation of a condition, as a person would write it."""
    match expr:
        case Const(value):
            return Const(not value, BOOL)
        case Op("not", (operand,)):
            return operand
        case Op(op, args) if op in _NEGATED:
            return Op(_NEGATED[op], args, BOOL)
    return make_negation(expr)


def flatten_operands(op: str, expr: Expr) -> list[Expr]:
    """The parts of nested `and`s or `or`s, in one list."""
    if isinstance(expr, Op) and expr.op == op:
        return [part for arg in expr.args for part in flatten_operands(op, arg)]
    return [expr]
