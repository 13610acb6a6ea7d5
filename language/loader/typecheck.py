"""An untyped tree to a typed expression."""

from dataclasses import replace

from ..evaluate import evaluate_expression
from ..expr import (
    BOOL,
    BROKEN,
    FALSE,
    INT,
    TEXT,
    Const,
    Expr,
    Old,
    Op,
    Type,
    Var,
    make_conjunction,
    make_disjunction,
    make_negation,
    make_symbol,
    make_text,
    walk_expression,
)
from ..formatting import format_expression
from .limits import MAX_DIGITS, MAX_HEIGHT, MAX_SIZE, TOO_LARGE, TOO_MANY_DIGITS
from .resolver import BUILT_IN, INVALID, NameResolver, is_assignable
from .scope import Scope
from .syntax import ExpressionError, SyntaxNode

_ARITY = {"min": None, "max": None, "backoff": 3}
_ARITY |= dict.fromkeys(("abs", "len", "sum", "old", "emitted"), 1)
_OWNERS = ("args", "ticket")


class TypeChecker(NameResolver):
    """Checks one expression and gathers all its errors. `too-large` is raised at once."""

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self.height = 0
        self.work = 0  # parts visited, which a chain of comparisons can multiply

    def check_expression(self, tree: SyntaxNode, expected: Type | None) -> Expr:
        expr = self.check_type(tree, expected) if expected else self.infer_type(tree, None)
        parts, levels = self.names.measure_size(expr)
        if parts > MAX_SIZE or levels > MAX_HEIGHT:
            raise ExpressionError("too-large", tree.offset, TOO_LARGE)
        self.work += parts
        return expr

    def check_type(self, tree: SyntaxNode, expected: Type) -> Expr:
        expr = self.infer_type(tree, expected)
        return (
            expr
            if is_assignable(expr.type, expected)
            else self.report_mismatch(tree, expr, expected)
        )

    def report_mismatch(self, tree: SyntaxNode, expr: Expr, expected: Type) -> Expr:
        shown, kind = format_expression(expr), expr.type.kind
        hint = ""
        if tree.op == "name" and tree.text in expected.members:
            hint = f" For the value of that name, quote it: `'{tree.text}'`."
        elif isinstance(expr, Const) and kind == expected.kind == "enum":
            word = tree._replace(text=str(expr.value))
            return self.report_unknown_name(
                word, f"`{shown}` is not a value here.", expected.values
            )
        elif kind == "log":
            hint = f" Only `len({shown})` can be read."
        elif kind in ("text", "data"):
            hint = " Data is copied, never tested. Text is compared only with `==` and `!=`."
        elif isinstance(expr, Const) and kind == "enum" and tree.op == "name":
            hint = self.doc.suggest_name(tree.text, (), self.names.items)
        elif (kind, expected) == ("int", BOOL):
            hint = f" Write `{format_expression(expr, 6)} != 0`."
            if isinstance(expr, Const):
                hint = " Write `true` or `false`."
        elif (kind, expected) == ("bool", INT):
            hint = f" Write `1 if {format_expression(expr, 2)} else 0`."
        message = f"`{shown}` is {expr.type}, but {expected} is needed.{hint}"
        return self.report_error("type-mismatch", tree, message)

    def infer_type(self, tree: SyntaxNode, hint: Type | None) -> Expr:
        """`hint` is the type that the surroundings want. Its values may be written bare."""
        self.work += 1
        if self.height >= MAX_HEIGHT or self.work > 5 * MAX_SIZE:
            raise ExpressionError("too-large", tree.offset, TOO_LARGE)
        self.height += 1
        expr = self.infer_node(tree, hint)
        self.height -= 1
        return expr

    def infer_node(self, tree: SyntaxNode, hint: Type | None) -> Expr:
        op, args = tree.op, tree.args
        match op:
            case "number":
                return Const(int(tree.text), INT)
            case "quoted":
                return make_text(tree.text) if hint == TEXT else self.resolve_symbol(tree, hint)
            case "name":
                return self.resolve_name(tree, hint)
            case "dot":
                return self.resolve_member(tree, hint)
            case "call":
                return self.check_call(tree)
            case "list":
                return self.report_error("expression-syntax", tree, "A list may only follow `in`.")
            case "pos":
                return self.check_type(args[0], INT)
            case "chain":
                return make_conjunction(*(self.infer_type(link, None) for link in args))
            case "and" | "or" | "not":
                return Op(op, tuple(self.check_type(arg, BOOL) for arg in args), BOOL)
            case "if":
                return self.check_conditional(tree, hint)
            case "==" | "!=":
                return self.check_equality(op, args[0], args[1:])
            case "in" | "not in":
                if args[1].op != "list":
                    return self.report_error("expression-syntax", args[1], "Write `x in [a, b]`.")
                member = self.check_equality("in", args[0], args[1].args)
                return member if op == "in" else make_negation(member)
            case "//" | "%":
                divisor = self.check_constant(
                    args[1], 1, f"`{op}` takes a positive constant on its right."
                )
                return Op(op, (self.check_type(args[0], INT), divisor), INT)
        operands = tuple(self.check_type(arg, INT) for arg in args)
        if op == "neg" and args[0].op == "number":
            return Const(-int(args[0].text), INT)
        return Op(op, operands, INT if op in ("+", "-", "*", "neg") else BOOL)

    def check_constant(self, tree: SyntaxNode, minimum: int, rule: str) -> Expr:
        expr = self.check_expression(tree, INT)
        nodes = list(walk_expression(expr))
        if any(node is INVALID for node in nodes):
            return Const(1, INT)
        if any(isinstance(node, Var) for node in nodes):
            self.report_error("not-constant", tree, f"{rule} A param or field is not one.")
        elif (value := evaluate_expression(expr, {}, {})) < minimum:
            self.report_error("not-constant", tree, rule)
        elif value >= 10**MAX_DIGITS:
            raise ExpressionError("too-large", tree.offset, TOO_MANY_DIGITS)
        else:
            return Const(value, INT)
        return Const(1, INT)

    def check_conditional(self, tree: SyntaxNode, hint: Type | None) -> Expr:
        condition = self.check_type(tree.args[0], BOOL)
        yes, no = self.check_arm(tree.args[1], hint), self.check_arm(tree.args[2], hint)
        if hint is None and TEXT in (yes.type, no.type):
            arms = zip(tree.args[1:], (yes, no), strict=True)
            yes, no = (make_text(arm.text) if arm.op == "quoted" else x for arm, x in arms)
        if yes.type is no.type:
            type = yes.type
        elif yes.type.kind == no.type.kind:
            self.work += (len(yes.type.values) + len(no.type.values)) // 8
            type = Type(yes.type.kind, tuple(dict.fromkeys(yes.type.values + no.type.values)))
        elif BROKEN in (yes.type, no.type):
            return INVALID
        elif hint and is_assignable(yes.type, hint) and is_assignable(no.type, hint):
            type = hint
        else:
            return self.report_mismatch(tree.args[2], no, yes.type)
        return Op("if", (condition, yes, no), type)

    def check_arm(self, tree: SyntaxNode, hint: Type | None) -> Expr:
        """A misspelt value must not hide behind the other arm, which is spelt right."""
        expr = self.infer_type(tree, hint)
        is_word = isinstance(expr, Const) and expr.type.kind == "enum"
        if is_word and hint and hint.kind == "enum" and not is_assignable(expr.type, hint):
            return self.report_mismatch(tree, expr, hint)
        return expr

    def check_equality(self, op: str, first: SyntaxNode, rest: tuple[SyntaxNode, ...]) -> Expr:
        is_name = first.text in self.names.items or first.text in BUILT_IN
        is_word = first.op in ("name", "dot") and not is_name and first.text not in _OWNERS
        if op != "in" and (first.op == "quoted" or is_word):
            first, rest = rest[0], (first,)
        subject = self.infer_type(first, None)
        if subject.type == TEXT:
            return self.check_text_equality(op, subject, rest)
        if subject.type.kind in ("data", "log"):
            shown = format_expression(subject)
            advice = "Test an enumeration or a bool instead."
            if subject.type.kind == "log":
                advice = f"Test `len({shown})`."
            message = f"`{shown}` is {subject.type}, which is copied and never tested. {advice}"
            return self.report_error("type-mismatch", first, message)
        options: list[Expr] = []
        for tree in rest:
            if subject.type is self.names.status.type and (leaves := self.resolve_group(tree)):
                self.work += len(leaves)
                self.resolve_symbol(tree, subject.type)
                options += map(make_symbol, leaves)
                continue
            option = self.infer_type(tree, subject.type)
            shared = not option.type.members.isdisjoint(subject.type.members)
            if not (shared or is_assignable(option.type, subject.type)):
                if first.op == "name" and first.text in option.type.members:
                    return self.report_mismatch(first, subject, option.type)
                option = self.report_mismatch(tree, option, subject.type)
            options.append(option)
        if op != "in" and len(options) > 1:
            member = Op("in", (subject, *options), BOOL)
            return member if op == "==" else make_negation(member)
        return Op(op, (subject, *options), BOOL) if options else FALSE

    def check_text_equality(self, op: str, subject: Expr, rest: tuple[SyntaxNode, ...]) -> Expr:
        tests = []
        for tree in rest:
            if tree.op == "name" and tree.text not in (*self.names.items, *(self.scope.args or ())):
                message = f"Nothing is called `{tree.text}`. For that text, write `'{tree.text}'`."
                return self.report_error("unknown-name", tree, message)
            tests.append(
                Op("==" if op == "in" else op, (subject, self.check_type(tree, TEXT)), BOOL)
            )
        return make_disjunction(*tests)

    def check_call(self, tree: SyntaxNode) -> Expr:
        name, args = tree.text, tree.args
        if name not in _ARITY:
            return self.report_unknown_name(tree, f"There is no function `{name}`.", _ARITY)
        arity = _ARITY[name]
        if len(args) != arity if arity else len(args) < 2:
            message = f"`{name}` takes {arity or 'at least 2'} argument{'s' * (arity != 1)}."
            return self.report_error("expression-syntax", tree, message)
        first = args[0]
        if name == "sum":
            return self.resolve_sum(first)
        if name == "len":
            log = self.infer_type(first, None)
            if isinstance(log, Var) and log.type.kind == "log":
                return Var("len", log.name, INT)
            if isinstance(log, Old) and isinstance(log.body, Var) and log.type.kind == "log":
                return Old(Var("len", log.body.name, INT), INT)
            message = "`len` takes the name of a log."
            return (
                INVALID
                if log.type == BROKEN
                else self.report_error("type-mismatch", first, message)
            )
        if name == "emitted":
            if first.op not in ("name", "quoted") or first.text not in self.names.effects:
                return self.report_unknown_name(
                    first, "`emitted` takes an effect.", self.names.effects
                )
            self.record_name("item", first)
            return self.require_step_scope(tree, Var("emitted", first.text, BOOL))
        if name == "old":
            outer, self.scope = self.scope, replace(self.scope, step=False)
            body = self.infer_type(first, None)
            self.scope = outer
            return self.require_step_scope(
                tree, INVALID if body is INVALID else Old(body, body.type)
            )
        if name == "backoff":
            rule = "The base and cap of `backoff` are constants, and not negative."
            limits = (self.check_constant(arg, 0, rule) for arg in args[1:])
            return Op(name, (self.check_type(first, INT), *limits), INT)
        return Op(name, tuple(self.check_type(arg, INT) for arg in args), INT)
