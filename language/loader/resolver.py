"""What a name in an expression stands for."""

from collections.abc import Collection
from typing import get_args

from ..diagnostics import Code
from ..expr import (
    BOOL,
    BROKEN,
    FALSE,
    INT,
    TRUE,
    ZERO,
    Const,
    Expr,
    Json,
    Named,
    Type,
    Var,
    make_argument_sum,
    make_symbol,
)
from ..model import Sender
from .readers import get_argument_namespace
from .scope import Scope
from .syntax import ExpressionError, SyntaxNode

INVALID = Const(0, BROKEN)
LITERALS: dict[str, Expr] = {"true": TRUE, "True": TRUE, "TRUE": TRUE, "null": Json("null")}
LITERALS |= {"false": FALSE, "False": FALSE, "FALSE": FALSE}
_BY = Var("by", "by", Type("enum", get_args(Sender)))
BUILT_IN = ("status", "reason", "event", "by")
_MAX_ERRORS = 20


def is_assignable(given: Type, expected: Type) -> bool:
    if given is expected or "broken" in (given.kind, expected.kind):
        return True
    if expected.kind == "data":
        return given.kind != "log"
    return given.kind == expected.kind and given.members <= expected.members


class NameResolver:
    """Resolves the names of one expression, and gathers the errors."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.names, self.doc = scope, scope.names, scope.names.doc
        self.errors: list[ExpressionError] = []
        self.references: list[tuple[str, str, int]] = []  # namespace, name and offset

    def record_name(self, namespace: str, tree: SyntaxNode) -> None:
        self.references.append((namespace, tree.text, tree.offset + (tree.op == "quoted")))

    def resolve_symbol(self, tree: SyntaxNode, hint: Type | None) -> Expr:
        """A status, event or stop rule, or a value of an enumeration."""
        names, word = self.names, tree._replace(text=tree.dotted_name)
        if hint is names.status.type:
            self.record_name("status", word)
        elif hint is names.reason.type or hint is names.event.type:
            self.record_name("event", word)
        return make_symbol(word.text)

    def report_error(self, code: Code, tree: SyntaxNode, message: str) -> Expr:
        self.errors.append(ExpressionError(code, tree.offset, message))
        if len(self.errors) >= _MAX_ERRORS:
            raise self.errors.pop()
        return INVALID

    def report_unknown_name(self, tree: SyntaxNode, message: str, *known: Collection[str]) -> Expr:
        if tree.text in self.doc.suppressed_names:
            return INVALID
        return self.report_error(
            "unknown-name", tree, message + self.doc.suggest_name(tree.text, *known)
        )

    def resolve_name(self, tree: SyntaxNode, hint: Type | None) -> Expr:
        name, names = tree.text, self.names
        is_value = hint is not None and name in hint.members
        if name in names.items:
            self.record_name("item", tree)
        if name in names.params:
            return Var("param", name, names.params[name].type)
        if name in names.fields:
            return Var("field", name, names.fields[name].type)
        if name in names.defines:
            return names.defines[name]
        if name in names.items and (is_value or name not in BUILT_IN):
            part = "left" if name in names.budgets else "open"
            advice = f"quote it: `'{name}'`" if is_value else f"write `{name}.{part}`"
            if name in (self.scope.args or ()):
                advice = f"for the argument, write `args.{name}`"
            what = "a budget" if name in names.budgets else "an effect"
            return self.report_error(
                "type-mismatch", tree, f"`{name}` is {what}, not a value; {advice}."
            )
        if is_value:
            return self.resolve_symbol(tree, hint)
        if name in LITERALS:
            return LITERALS[name]
        if name in ("status", "reason"):
            return names.status if name == "status" else names.reason
        if name in ("event", "by"):
            return self.require_step_scope(tree, names.event if name == "event" else _BY)
        if hint == BROKEN:
            return INVALID
        if name in (self.scope.args or ()):
            return self.report_error(
                "unknown-name", tree, f"For the argument, write `args.{name}`."
            )
        if name in names.symbols:
            return make_symbol(name)
        if hint and (leaf := next((v for v in hint.values if v.endswith(f".{name}")), None)):
            return self.report_error("unknown-name", tree, f"Name its group too: `{leaf}`.")
        message = f"Nothing is called `{name}`."
        if hint == BOOL and name.lower() in ("yes", "no", "on", "off"):
            return self.report_error("unknown-name", tree, f"{message} Write `true` or `false`.")
        if hint and hint.kind == "data":
            message += " Quote it if it is text."
        others = (
            "status",
            "reason",
            "true",
            "false",
            *(f"args.{n}" for n in self.scope.args or ()),
        )
        if hint and hint.values:
            return self.report_unknown_name(tree, message, hint.values, names.items, others)
        return self.report_unknown_name(tree, message, names.items, others)

    def require_step_scope(self, tree: SyntaxNode, expr: Expr) -> Expr:
        if self.scope.step:
            return expr
        message = f"`{tree.text}` may only be used in an invariant, and not inside `old`."
        return self.report_error("out-of-scope", tree, message)

    def resolve_group(self, tree: SyntaxNode) -> tuple[str, ...]:
        """The leaves of the status group that `tree` names, if it names one."""
        group = self.names.groups.get(tree.dotted_name)
        is_item = tree.op == "name" and tree.text in self.names.items
        return (
            group.leaves if group and tree.op in ("name", "quoted", "dot") and not is_item else ()
        )

    def resolve_member(self, tree: SyntaxNode, hint: Type | None) -> Expr:
        """`OWNER.PART`, or else the name of a status in a group."""
        owner, part, names = tree.text, tree.args[0], self.names
        parts = self.get_members(owner)
        if len(tree.args) > 1 or part.text not in parts:
            name = tree.dotted_name
            is_argument = owner in ("args", "ticket") and not (hint and name in hint.members)
            if name in names.symbols and not is_argument:
                return self.resolve_symbol(tree, hint)
            if hint == BROKEN and not is_argument:
                return INVALID
            if owner in names.groups or len(tree.args) > 1:
                message = f"There is no status `{name}`."
                return self.report_unknown_name(tree._replace(text=name), message, names.statuses)
        if owner == "ticket" and not parts:
            return self.resolve_ticket_argument(tree)
        if owner == "args":
            args = self.scope.args
            if args is None:
                message = "`args` may only be used inside an event, or in an effect's amounts."
                return self.report_error("out-of-scope", tree, message)
            if part.text not in args:
                return self.report_unknown_name(part, f"There is no argument `{part.text}`.", args)
            self.record_name(get_argument_namespace(args[part.text]), part)
            return Var("args", part.text, args[part.text].type)
        if not parts:
            message = f"`{owner}` is no budget or effect."
            if part.text in names.items and owner in ("params", "fields", "state", "self"):
                return self.report_error(
                    "unknown-name", tree, f"{message} Write just `{part.text}`."
                )
            return self.report_unknown_name(
                tree, message, names.budgets, names.effects, ("args", "status")
            )
        if part.text in names.effects.get(owner, ()) and part.text not in parts:
            forms = f"`ticket.{part.text}` or `sum({tree.dotted_name})`"
            return self.report_error(
                "unknown-name", part, f"Each ticket has its own. Write {forms}."
            )
        if part.text not in parts:
            return self.report_unknown_name(part, f"`{owner}` has no `{part.text}`.", parts)
        self.record_name("item", tree)
        return parts[part.text]

    def get_members(self, owner: str) -> dict[str, Expr]:
        names = self.names
        parts = dict(names.kinds) if owner == "status" else {}
        if owner in names.budgets:
            parts |= names.budgets[owner].parts
        elif owner in names.ticketed:
            parts["open"] = Var("open", owner, INT)
        elif owner in names.effects:
            parts["open"] = Named(f"{owner}.open", ZERO, INT)
        return parts

    def resolve_ticket_argument(self, tree: SyntaxNode) -> Expr:
        part, types = tree.args[0], []
        if not self.scope.settles:
            message = f"`{tree.dotted_name}` may only be used inside an event that `settles`."
            if self.names.settles_unknown:
                return INVALID
            return self.report_error("out-of-scope", tree, message)
        for effect in self.scope.settles:
            args = self.names.effects[effect]
            if part.text not in args:
                message = f"The effect `{effect}` has no argument `{part.text}`."
                return self.report_unknown_name(part, message, args)
            self.record_name(get_argument_namespace(args[part.text]), part)
            types.append(args[part.text].type)
        if not all(is_assignable(t, types[0]) and is_assignable(types[0], t) for t in types):
            message = f"Each effect that this event settles must give `{part.text}` the same type."
            return self.report_error("type-mismatch", part, message)
        return Var("ticket", part.text, types[0])

    def resolve_sum(self, tree: SyntaxNode) -> Expr:
        names = self.names
        if tree.op != "dot" or len(tree.args) > 1:
            return self.report_error("expression-syntax", tree, "Write `sum(EFFECT.ARGUMENT)`.")
        effect, part = tree.text, tree.args[0]
        if effect not in names.effects:
            return self.report_unknown_name(tree, f"There is no effect `{effect}`.", names.effects)
        decl = names.effects[effect].get(part.text)
        if decl is None:
            message = f"The effect `{effect}` has no argument `{part.text}`."
            return self.report_unknown_name(part, message, names.effects[effect])
        if not is_assignable(decl.type, INT):
            message = f"`sum` takes an int argument, but `{part.text}` is {decl.type}."
            return self.report_error("type-mismatch", part, message)
        self.record_name("item", tree)
        self.record_name(get_argument_namespace(decl), part)
        total = make_argument_sum(effect, part.text)
        if effect not in names.ticketed:
            return Named(total.key, ZERO, INT)
        names.sums[effect, part.text] = None
        return total
