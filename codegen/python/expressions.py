"""Expressions and types in Python."""

import json
from itertools import pairwise

from ...language.expr import (
    COMPARISONS,
    Const,
    Expr,
    Json,
    Named,
    Op,
    Text,
    Type,
    Var,
    count_doublings,
)
from ...language.formatting import PRECEDENCE
from ...language.model import Decl, Spec
from ..analysis import StatusGroups
from ..pretty import Code, Group, render_inline
from ..printer import ATOM, PrintedExpression, Printer, flatten_operands, negate_condition
from .formatting import escape_string, format_literal, quote_string, render_operands
from .names import Names

_ANNOTATIONS = {"int": "int", "bool": "bool", "text": "str", "data": "Any", "log": "Log"}
_ORDERS = ("<", "<=", ">", ">=")


class PythonPrinter(Printer):
    """Prints what the variable `state` holds, and inside an event, its arguments."""

    def __init__(
        self, names: Names, groups: StatusGroups, event: str | None = None, state: str = "state"
    ) -> None:
        self.names, self.groups, self.state = names, groups, state
        self.arguments = names.arguments[event] if event else {}
        self.settled = names.make_local("settled", event)

    def print_constant(self, expr: Const) -> PrintedExpression:
        text = render_inline(format_literal(expr.value))
        return PrintedExpression(text, PRECEDENCE["neg"] if text[0] == "-" else ATOM)

    def print_json(self, expr: Json) -> PrintedExpression:
        return PrintedExpression(render_inline(format_data_constant(json.loads(expr.text))))

    def print_variable(self, expr: Var) -> PrintedExpression:
        match expr.kind:
            case "args":
                return PrintedExpression(self.arguments[expr.name])
            case "hold":
                return PrintedExpression(f"{self.settled}.holds.get({quote_string(expr.name)}, 0)")
            case "ticket":
                return PrintedExpression(self._format_ticket_argument(expr.name))
            case "settled":
                effect, _, argument = expr.name.partition(".")
                share = self._format_ticket_argument(argument) if argument else "1"
                test = f"{self.settled}.effect.name == {quote_string(effect)}"
                return PrintedExpression(f"{share} if {test} else 0", PRECEDENCE["if"])
            case "sum":
                return PrintedExpression(self.format_slot(self.names.sums[expr.name]))
            case "status" | "reason":
                return PrintedExpression(self.format_slot(expr.kind))
            case "open":
                return PrintedExpression(self.format_slot(self.names.open_counts[expr.name]))
            case "len":
                return PrintedExpression(f"len({self.format_member(expr.name)})")
            case "param" | "field":
                return PrintedExpression(self.format_member(expr.name))
        return PrintedExpression(f"{self.format_member(expr.name)}.{expr.kind}")

    def _format_ticket_argument(self, name: str) -> str:
        return f"_get_argument({self.settled}.effect, {quote_string(name)})"

    def format_member(self, name: str) -> str:
        return self.format_slot(self.names.plain_attributes[name])

    def format_slot(self, attribute: str) -> str:
        """The slot behind `attribute`, or the property if it is a define."""
        return f"{self.state}.{self.names.slots.get(attribute, attribute)}"

    def print_named(self, expr: Named) -> PrintedExpression:
        owner, _, part = expr.name.partition(".")
        if not part:
            return PrintedExpression(self.format_member(owner))
        if part in ("left", "exhausted"):
            return PrintedExpression(f"{self.format_member(owner)}.{part}")
        return self.print_expression(expr.body)

    def print_text(self, expr: Text) -> PrintedExpression:
        if all(isinstance(part, str) for part in expr.parts):
            return PrintedExpression(quote_string("".join(map(str, expr.parts))))
        pieces, holes = [], []
        for part in expr.parts:
            if isinstance(part, str):
                pieces.append(escape_string(part).replace("{", "{{").replace("}", "}}"))
            else:
                code = self.format_expression(part)
                holes.append(f"str({code}).lower()" if part.type.kind == "bool" else code)
                pieces.append(f"{{{holes[-1]}}}")
        if not any(char in hole for hole in holes for char in "\"'\\{}"):
            return PrintedExpression(f'f"{"".join(pieces)}"')
        # `resolve_builtins` finds the code in an f-string only if it has none of these characters.
        form = (p if isinstance(q, str) else "{}" for p, q in zip(pieces, expr.parts, strict=True))
        return PrintedExpression(f'"{"".join(form)}".format({", ".join(holes)})')

    def print_operation(self, expr: Op) -> PrintedExpression:
        op, args = expr.op, expr.args
        match expr:
            case Op("backoff", (n, Const(int(base)), Const(int(cap)))):
                # The power is capped first, so that a huge n costs nothing.
                power = f"min(max({self.format_expression(n)}, 0), {count_doublings(base, cap)})"
                return PrintedExpression(f"min({cap}, {base} << {power})")
            case _ if op not in PRECEDENCE:
                return self.print_call(op, args)
        level = PRECEDENCE[op]
        if op == "if":
            test, then, otherwise = (self.format_expression(arg, level + 1) for arg in args)
            return PrintedExpression(f"{then} if {test} else {otherwise}", level)
        if op in ("and", "or"):
            return PrintedExpression(f" {op} ".join(self._format_operands(expr)), level)
        if op == "in":
            return self._print_membership(expr, True)
        if op == "not":
            return self._print_negation(args[0])
        if op == "neg":
            return PrintedExpression("-" + self.format_expression(args[0], ATOM), level)
        return self.print_infix(op, level, args, left=op not in COMPARISONS)

    def format_statement(self, before: str, expr: Expr, after: str, depth: int) -> str:
        """A statement around one expression, which is broken over lines if it is too long."""
        if isinstance(expr, Op) and expr.op in ("and", "or"):
            return render_operands(before, expr.op, self._format_operands(expr), after, depth)
        return render_operands(before, "", [self.format_expression(expr)], after, depth)

    def _format_operands(self, expr: Op) -> list[str]:
        args = flatten_operands(expr.op, expr)
        parts = [self.format_expression(args[0], PRECEDENCE["not"])]
        for previous, arg in pairwise(args):
            match expr.op, previous, arg:
                case "and", Op(one, (_, a)), Op(two, (b, c)) if a == b and {one, two} <= {*_ORDERS}:
                    parts[-1] += f" {two} {self.format_expression(c, PRECEDENCE['+'])}"
                case _:
                    parts.append(self.format_expression(arg, PRECEDENCE["not"]))
        return parts

    def _print_negation(self, operand: Expr) -> PrintedExpression:
        if isinstance(operand, Named) and operand.name.startswith("status."):
            operand = operand.body
        if isinstance(operand, Op) and operand.op == "in":
            return self._print_membership(operand, False)
        simpler = negate_condition(operand)
        if not (isinstance(simpler, Op) and simpler.op == "not"):
            return self.print_expression(simpler)
        return PrintedExpression(
            "not " + self.format_expression(simpler.args[0], PRECEDENCE["+"]), PRECEDENCE["not"]
        )

    def _print_membership(self, expr: Op, expected: bool) -> PrintedExpression:
        level, (subject, *options) = PRECEDENCE["in"], expr.args
        left = self.format_expression(subject, level + 1)
        if group := self.groups.get_tested_group(expr):
            kind, equal = ("terminal", not expected) if group == "any" else (group, expected)
            return PrintedExpression(f'STATUSES[{left}] {"==" if equal else "!="} "{kind}"', level)
        if len(options) == 1:
            return self.print_infix("==" if expected else "!=", level, expr.args, left=False)
        listed = ", ".join(dict.fromkeys(self.format_expression(option) for option in options))
        return PrintedExpression(f"{left} {'in' if expected else 'not in'} {{{listed}}}", level)


def format_data_constant(value: object) -> Code:
    """A constant of type `data`."""
    code = format_literal(value)
    return code if isinstance(code, str) else Group("_freeze_json(", [code], ")")


def format_type(spec: Spec, type: Type) -> Code:
    if type.kind != "enum":
        return _ANNOTATIONS[type.kind]
    if type == spec.status.type:
        return "Status"
    return "Reason" if type == spec.reason.type else format_literal_type(type.values)


def format_literal_type(values: tuple[str, ...]) -> Code:
    return Group("Literal[", [quote_string(value) for value in values], "]") if values else "Never"


def format_validation(decl: Decl, variable: str) -> Code:
    """The variable's value once it has been checked against its declaration."""
    items: list[Code] = [quote_string(decl.name), variable]
    if decl.type.values:
        items.append(format_literal(decl.type.values))
    bounds = {"minimum": decl.min, "maximum": decl.max}
    items += [f"{word}={bound}" for word, bound in bounds.items() if bound is not None]
    return Group(f"_as_{decl.type.kind}(", items, ")")
