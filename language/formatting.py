"""Expressions written back in the spec's own syntax."""

from .expr import COMPARISONS, Const, Expr, Json, Named, Old, Op, Text, Var

# How tightly each operator binds. Calls and leaves bind tightest.
PRECEDENCE = {"if": 1, "or": 2, "and": 3, "not": 4, "in": 5, "+": 6, "-": 6, "neg": 8}
PRECEDENCE |= dict.fromkeys(COMPARISONS, 5) | dict.fromkeys(("*", "//", "%"), 7)


def format_expression(expr: Expr, level: int = 0) -> str:
    """`level` is how tightly the surroundings bind; a looser expression gets parentheses."""
    match expr:
        case Const(bool() as value):
            return "true" if value else "false"
        case Const(value):
            return str(value) if isinstance(value, int) or value.isidentifier() else repr(value)
        case Json(text):
            return text
        case Var():
            return expr.key
        case Named(name):
            return name
        case Old(body):
            return f"old({format_expression(body)})"
        case Text(parts):
            return "".join(map(_format_text_part, parts))
    if expr.op not in PRECEDENCE:
        return f"{expr.op}({', '.join(map(format_expression, expr.args))})"
    text = _format_operation(expr)
    return f"({text})" if PRECEDENCE[expr.op] < level else text


def _format_text_part(part: str | Expr) -> str:
    if isinstance(part, str):
        return part.replace("{", "{{").replace("}", "}}")
    return f"{{{format_expression(part)}}}"


def _format_operand(expr: Expr, level: int) -> str:
    """Beside an operator, text needs its quotes."""
    text = format_expression(expr, level)
    return repr(text) if isinstance(expr, Text) else text


def _format_operation(expr: Op) -> str:
    op, args, own = expr.op, expr.args, PRECEDENCE[expr.op]
    if op == "if":
        condition, then, otherwise = map(_format_operand, args, (2, 2, 1), strict=True)
        return f"{then} if {condition} else {otherwise}"
    if op in ("and", "or"):
        return f" {op} ".join(format_expression(arg, own) for arg in args)
    if op in ("not", "neg"):
        return ("not " if op == "not" else "-") + format_expression(args[0], own)
    if op == "in":
        return f"{format_expression(args[0], 6)} in [{', '.join(map(format_expression, args[1:]))}]"
    left, right = map(_format_operand, args, (own + (op in COMPARISONS), own + 1), strict=True)
    return f"{left} {op} {right}"
