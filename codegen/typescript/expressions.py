"""Expressions and types in TypeScript.

Every int in a state is safe, so a sum or a product is either exact or itself unsafe. Each goes
through `_requireSafe`, which refuses it then.
"""

import json

from ...language.expr import BOOL, Const, Expr, Json, Named, Op, Text, Type, Var, count_doublings
from ...language.model import Decl, Spec
from ..analysis import StatusGroups
from ..pretty import WIDTH, Code, Group, render_inline
from ..printer import ATOM, PrintedExpression, Printer, flatten_operands, negate_condition
from .formatting import (
    INDENT,
    MAX_SAFE,
    escape_string,
    format_literal,
    quote_string,
    render_indented,
)
from .names import Names

_CHOICE, _OR, _AND, _EQUALITY, _ORDER, _SUM, _PRODUCT, _PREFIX = range(1, 9)
_JOINERS = {"or": ("||", _OR), "and": ("&&", _AND)}
_TYPES = {"int": "number", "bool": "boolean", "text": "string", "data": "Json", "log": "Log"}


class TypeScriptPrinter(Printer):
    """Prints the expressions of one function, in the order in which they stand there."""

    def __init__(self, names: Names, groups: StatusGroups, state: str = "state") -> None:
        self.names, self.groups, self.state = names, groups, state
        self.spec, self.reads_args = groups.spec, False
        self._tested: set[str] = set()  # what the compiler may have narrowed by now

    def print_constant(self, expr: Const) -> PrintedExpression:
        text = render_inline(format_literal(expr.value))
        return PrintedExpression(text, _PREFIX if text[0] == "-" else ATOM)

    def print_json(self, expr: Json) -> PrintedExpression:
        return PrintedExpression(render_inline(format_data_constant(json.loads(expr.text))))

    def print_variable(self, expr: Var) -> PrintedExpression:
        match expr.kind:
            case "args":
                self.reads_args = True
                return PrintedExpression(f"args.{expr.name}")
            case "hold":
                return PrintedExpression(f"_getHold(settled, {quote_string(expr.name)})")
            case "ticket":
                type = " | ".join(format_type(self.spec, expr.type))
                value = f"_getEffectArgument(settled.effect, {quote_string(expr.name)})"
                return PrintedExpression(f"({value} as {type})")
            case "settled":
                names = ", ".join(map(quote_string, expr.name.split(".")))
                return PrintedExpression(f"_getShare(settled, {names})")
            case "sum":
                return PrintedExpression(f"{self.state}.{self.names.sums[expr.name]}")
            case "status" | "reason":
                return PrintedExpression(f"{self.state}.{expr.kind}")
            case "open":
                return PrintedExpression(f"{self.state}.{self.names.open_counts[expr.name]}")
            case "len":
                return PrintedExpression(f"{self.format_member(expr.name)}.length")
            case "param" | "field":
                return PrintedExpression(self.format_member(expr.name))
        return PrintedExpression(f"{self.format_member(expr.name)}.{expr.kind}")

    def format_member(self, name: str) -> str:
        return f"{self.state}.{self.names.members[name]}"

    def print_named(self, expr: Named) -> PrintedExpression:
        owner, _, part = expr.name.partition(".")
        if not part:
            # A define may be a number that only a comparison can take.
            return (
                self.print_expression(expr.body)
                if get_unsafe_constant(expr)
                else PrintedExpression(self.format_member(owner))
            )
        if part in ("left", "exhausted"):
            return PrintedExpression(f"{self.format_member(owner)}.{part}")
        return self.print_expression(expr.body)

    def print_text(self, expr: Text) -> PrintedExpression:
        if all(isinstance(part, str) for part in expr.parts):
            return PrintedExpression(quote_string("".join(map(str, expr.parts))))
        pieces = [
            escape_string(part).replace("`", "\\`").replace("$", "\\$")
            if isinstance(part, str)
            else f"${{{self.format_expression(part)}}}"
            for part in expr.parts
        ]
        return PrintedExpression(f"`{''.join(pieces)}`")

    def print_operation(self, expr: Op) -> PrintedExpression:
        op, args = expr.op, expr.args
        match op:
            case "+" | "-" | "*":
                result = self.print_infix(op, _PRODUCT if op == "*" else _SUM, args)
                return PrintedExpression(f"_requireSafe({result.text})")
            case "neg":
                return PrintedExpression(f"_requireSafe(-{self.format_expression(args[0], ATOM)})")
            case "//":
                return PrintedExpression(
                    f"Math.floor({self.print_infix('/', _PRODUCT, args).text})"
                )
            case "%":
                return self.print_call("_floorMod", args)
            case "abs" | "min" | "max":
                return self.print_call(f"Math.{op}", args)
            case "backoff":
                return self._print_backoff(expr)
            case "if":
                test, then, otherwise = (self.format_expression(arg, _OR) for arg in args)
                return PrintedExpression(f"{test} ? {then} : {otherwise}", _CHOICE)
            case "and" | "or":
                word, level = _JOINERS[op]
                return PrintedExpression(f" {word} ".join(self._format_operands(expr)), level)
            case "not":
                return self._print_negation(args[0])
            case "in" | "==" | "!=":
                return self._print_membership(expr, op != "!=")
        left, right = self._format_comparands(args)
        return PrintedExpression(f"{left} {op} {right}", _ORDER)

    def format_statement(self, before: str, expr: Expr, after: str, depth: int) -> str:
        """A statement around one expression, which is broken over lines if it is too long."""
        word, parts = "", []
        if isinstance(expr, Op) and expr.op in _JOINERS:
            word, parts = _JOINERS[expr.op][0], self._format_operands(expr)
        line = render_indented(
            before + (f" {word} ".join(parts) or self.format_expression(expr)) + after, depth
        )
        if len(line) <= WIDTH or not parts:
            return line
        inner = render_indented(f" {word}\n{INDENT * (depth + 1)}".join(parts), depth + 1)
        before, after = (before, after) if before.endswith("(") else (f"{before}(", f"){after}")
        return "\n".join([render_indented(before, depth), inner, render_indented(after, depth)])

    def _format_operands(self, expr: Op) -> list[str]:
        return [self.format_expression(arg, _EQUALITY) for arg in flatten_operands(expr.op, expr)]

    def _print_backoff(self, expr: Op) -> PrintedExpression:
        match expr.args:
            case (n, Const(int(base)) as first, Const(int(cap))):
                exponent = self.format_expression(n)
                power = f"Math.min(Math.max({exponent}, 0), {count_doublings(base, cap)})"
                return PrintedExpression(
                    f"_requireSafe(Math.min({cap}, {self.format_expression(first)} * 2 ** {power}))"
                )
        raise ValueError("the base and the cap of `backoff` are constants")

    def _print_negation(self, operand: Expr) -> PrintedExpression:
        if isinstance(operand, Named) and operand.name.startswith("status."):
            operand = operand.body
        if isinstance(operand, Op) and operand.op == "in":
            return self._print_membership(operand, False)
        simpler = negate_condition(operand)
        if not (isinstance(simpler, Op) and simpler.op == "not"):
            return self.print_expression(simpler)
        return PrintedExpression("!" + self.format_expression(simpler.args[0], ATOM), _PREFIX)

    def _print_membership(self, expr: Op, expected: bool) -> PrintedExpression:
        """That the first operand equals one of the others, or if not `wanted`, none."""
        if expr.op == "in" and (group := self.groups.get_tested_group(expr)):
            kind, equal = ("terminal", not expected) if group == "any" else (group, expected)
            test = f'{"===" if equal else "!=="} "{kind}"'
            return PrintedExpression(f"STATUSES[{self.state}.status] {test}", _EQUALITY)
        subject, *options = expr.args
        if not options:
            return self.print_constant(Const(not expected, BOOL))
        left, *rights = self._format_comparands(expr.args)
        plain = _is_reference(subject) and all(
            _is_comparable(option, subject.type) for option in options
        )
        # The compiler rejects a comparison whose result it can tell from the types or from an
        # earlier test. A spec may make one, so there the type is widened again.
        if not plain or left in self._tested:
            left = f"({left} as {_TYPES.get(subject.type.kind, 'string')})"
        self._tested.update([left, *rights])
        rights = list(dict.fromkeys(rights))
        if len(rights) == 1:
            return PrintedExpression(
                f"{left} {'===' if expected else '!=='} {rights[0]}", _EQUALITY
            )
        if not _is_reference(subject):  # written once, however many options there are
            test = f"[{', '.join(rights)}].some((option) => option === {left})"
            return PrintedExpression(test) if expected else PrintedExpression(f"!{test}", _PREFIX)
        if expected:
            return PrintedExpression(" || ".join(f"{left} === {right}" for right in rights), _OR)
        return PrintedExpression(" && ".join(f"{left} !== {right}" for right in rights), _AND)

    def _format_comparands(self, args: tuple[Expr, ...]) -> list[str]:
        """A number that is rounded still compares rightly with any safe one."""
        return [
            str(huge)
            if (huge := get_unsafe_constant(arg)) and not get_unsafe_constant(args[index == 0])
            else self.format_expression(arg, _SUM)
            for index, arg in enumerate(args)
        ]


def get_unsafe_constant(expr: Expr) -> int:
    """The value of a constant that is not a safe integer, else 0."""
    match expr:
        case Named():
            return get_unsafe_constant(expr.body)
        case Op("neg", (operand,)):
            return -get_unsafe_constant(operand)
        case Const(int(value)) if abs(value) > MAX_SAFE:
            return value
    return 0


def _is_reference(expr: Expr) -> bool:
    return isinstance(expr, Var) or (isinstance(expr, Named) and "." not in expr.name)


def _is_comparable(option: Expr, type: Type) -> bool:
    """Whether the compiler takes this comparison with any variable of the type. A bool is
    narrowed by every use as a condition, so it never counts."""
    return isinstance(option, Const) and (type.kind == "int" or option.value in type.members)


def format_data_constant(value: object) -> Code:
    """A constant of type `data`."""
    code = format_literal(value)
    return Group("_asData(", ['"data"', code], ")") if isinstance(value, dict | list) else code


def format_type(spec: Spec, type: Type) -> list[str]:
    """The members of the type's union."""
    if type.kind != "enum":
        return [_TYPES[type.kind]]
    if type == spec.status.type:
        return ["Status"]
    return (
        ["Reason"] if type == spec.reason.type else [quote_string(value) for value in type.values]
    )


def format_validation(decl: Decl) -> Code:
    """The value that `given` has for a declaration, once it has been checked."""
    name = quote_string(decl.name)
    default = [] if decl.required else [format_literal(decl.default)]
    items: list[Code] = [name, Group("_getArgument(", ["given", name, *default], ")")]
    if decl.type.values:
        items.append(format_literal(decl.type.values))
    if decl.min is not None or decl.max is not None:
        items.append("undefined" if decl.min is None else str(decl.min))
        items += [] if decl.max is None else [str(decl.max)]
    return Group(f"_as{decl.type.kind.title()}(", items, ")")
