"""The expressions, texts and constants that a spec gives as YAML values."""

import json
import re
from contextlib import suppress
from typing import Any

from ..expr import (
    BOOL,
    BROKEN,
    DATA,
    TEXT,
    TRUE,
    Const,
    Expr,
    Json,
    Op,
    Text,
    Type,
    make_symbol,
    make_text,
)
from ..formatting import format_expression
from ..model import Decl
from . import readers
from .document import Document
from .limits import PARTS, TOKENS
from .nodes import Mapping, Node, Scalar, Sequence, is_null
from .resolver import INVALID
from .scope import Scope
from .syntax import ExpressionError, Parser, SyntaxNode
from .typecheck import TypeChecker

_PIECE = re.compile(r"\{\{|\}\}|\{(?P<hole>[^{}]*)\}|[^{}]+|\}|\{", re.DOTALL)


def read_expression(scope: Scope, node: Node | None, expected: Type | None) -> Expr:
    if node is None:
        return INVALID
    given = readers.read_scalar(scope.names.doc, node, "An expression")
    return _compile_or_report(scope, given, given.text, 0, expected)


def read_condition(scope: Scope, node: Node | None) -> Expr:
    return TRUE if node is None else read_expression(scope, node, BOOL)


def read_value(scope: Scope, node: Node, target: Type) -> Expr:
    """What `set`, `append` or `emit` writes to something of this type."""
    doc = scope.names.doc
    if target.kind == "text":
        return _read_text_value(scope, readers.read_scalar(doc, node, "Text"))
    if target.kind == "data":
        if not isinstance(node, Scalar) or node.value is None or isinstance(node.value, float):
            _check_literal(scope, node)
            return Json(json.dumps(readers.read_json(doc, node)))
        if node.style and not _is_expression(scope, node):
            return _read_template(scope, node)
    elif isinstance(node, Scalar) and node.text in target.members:
        # YAML's quotes are enough to say that the value is meant, unless the item fits too.
        is_item = node.text in scope.names.items
        if not is_item or (node.style and _try_compile(scope, node, node.text, target)[1]):
            return make_symbol(node.text)
    return INVALID if target == BROKEN else read_expression(scope, node, target)


def read_constant(doc: Document, node: Node, decl: Decl) -> Any:
    """A default or a first value. The caller checks its range."""
    is_word = decl.type.kind in ("text", "enum") and isinstance(node, Scalar) and not is_null(node)
    before = doc.report_count
    value = node.text if isinstance(node, Scalar) and is_word else readers.read_json(doc, node)
    if doc.report_count == before and (
        error := Decl(name=decl.name, type=decl.type).validate_value(value)
    ):
        match = doc.find_nearest_name(value, decl.type.values) if isinstance(value, str) else None
        hint = f" Did you mean `{match}`?" if match else ""
        doc.report_error(
            "type-mismatch", node, f"`{decl.name}` {error}, given as a constant.{hint}"
        )
    return value


def make_default_expression(decl: Decl) -> Expr:
    """A declaration's default, as an expression."""
    if decl.type.kind == "data":
        return Json(json.dumps(decl.default))
    if decl.type.kind == "text":
        return make_text(decl.default)
    return make_symbol(decl.default) if decl.type.kind == "enum" else Const(decl.default, decl.type)


def _try_compile(
    scope: Scope,
    where: Scalar,
    text: str | SyntaxNode,
    expected: Type | None,
    offset: int | None = None,
) -> tuple[Expr, list[ExpressionError]]:
    """With `offset`, the position of `text` in `where`, its names are recorded as references."""
    parser, checker = Parser(text if isinstance(text, str) else "", scope.names), TypeChecker(scope)
    try:
        tree = parser.parse() if isinstance(text, str) else text
        expr, errors = checker.check_expression(tree, expected), checker.errors
    except ExpressionError as error:
        expr, errors = INVALID, [*checker.errors, error]
    scope.names.doc.add_to_total(TOKENS, parser.token_count, where)
    scope.names.doc.add_to_total(PARTS, checker.work, where)
    for namespace, name, start in checker.references if offset is not None else ():
        scope.names.doc.record_reference(namespace, name, where, (offset or 0) + start)
    return expr, errors


def _compile_or_report(
    scope: Scope, node: Scalar, text: str | SyntaxNode, offset: int, expected: Type | None
) -> Expr:
    if node.broken:
        return INVALID
    expr, errors = _try_compile(scope, node, text, expected, offset)
    doc = scope.names.doc
    for error in errors:
        report = doc.report_fatal_error if error.code == "too-large" else doc.report_error
        report(error.code, doc.locate_offset(node, offset + error.offset), str(error))
    return INVALID if errors else expr


def _is_expression(scope: Scope, node: Scalar) -> bool:
    """Whether a quoted value for `data` is an expression, right or wrong. If not, it is text."""
    text = node.text
    expr, errors = _try_compile(scope, node, text, None)
    if errors and errors[-1].code != "expression-syntax":
        # Two arms of different types fit together only as data.
        expr, errors = _try_compile(scope, node, text, DATA)
    if not errors:
        return not isinstance(expr, Const | Json) or text[0] in "'\""
    if errors[-1].code == "expression-syntax":
        return text.startswith("args.") and "{" not in text
    words = re.findall(r"\w+", text)
    if scope.settles and "ticket." in text:
        return True
    if "else" in words and ("status" in words or "reason" in words):
        return True
    return "args." in text or (len(words) > 1 and any(word in scope.names.items for word in words))


def _check_literal(scope: Scope, node: Node) -> None:
    """`{who: args.who}` would store the words `args.who`, which nobody means."""
    names = scope.names
    if isinstance(node, Mapping | Sequence):
        inner = node.items if isinstance(node, Sequence) else [v for _, v in node.entries.values()]
        for item in inner:
            _check_literal(scope, item)
    elif isinstance(node, Scalar) and not node.style:
        words = re.findall(r"\w+", node.text)
        reads_ticket = bool(scope.settles) and "ticket." in node.text
        if (
            "args." in node.text
            or reads_ticket
            or any(word in names.items or word == "status" for word in words)
        ):
            message = (
                f"Nothing inside a list or mapping is evaluated, so `{node.text}` would be stored"
                " as words. Pass the whole value as one `data` argument, or quote the words."
            )
            names.doc.report_error("not-constant", node, message)


def _read_text_value(scope: Scope, node: Scalar) -> Expr:
    """A copy of a text, a choice between texts, or else words with holes."""
    names, parser = scope.names, Parser(node.text, scope.names)
    try:
        tree = parser.parse()
    except ExpressionError:
        return _read_template(scope, node)
    names.doc.add_to_total(TOKENS, parser.token_count, node)
    if _is_text_name(scope, tree) and tree.dotted_name == node.text:
        return _read_text_arm(scope, node, tree)
    if tree.op == "if" and _is_meant_as_choice(scope, node, tree):
        return _read_text_arm(scope, node, tree)
    if _reads_argument(scope, tree):
        message = (
            f'This would be stored as words. Put the expression in a hole: `"{{{node.text}}}"`.'
        )
        names.doc.report_error("type-mismatch", node, message)
    return _read_template(scope, node)


def _is_text_name(scope: Scope, tree: SyntaxNode) -> bool:
    """Whether `tree` is an argument of any type, or a text param or field."""
    names = scope.names
    if tree.op == "dot":
        is_ticket = tree.text == "ticket" and not (
            "ticket" in names.budgets or "ticket" in names.effects
        )
        return len(tree.args) == 1 and (tree.text == "args" or is_ticket)
    decl = names.params.get(tree.text) or names.fields.get(tree.text)
    return tree.op == "name" and decl is not None and decl.type == TEXT


def _reads_argument(scope: Scope, tree: SyntaxNode) -> bool:
    pending = [tree]
    for node in pending:
        if node.op == "dot" and _is_text_name(scope, node._replace(args=node.args[:1])):
            return True
        pending += node.args
    return False


def _is_meant_as_choice(scope: Scope, node: Scalar, tree: SyntaxNode) -> bool:
    """Prose such as `retry if possible else stop` also parses as a conditional."""
    condition, *arms = tree.args
    if any(arm.op == "quoted" or _is_text_name(scope, arm) for arm in arms):
        return True
    checker = TypeChecker(scope)
    with suppress(ExpressionError):
        checker.check_expression(condition, BOOL)
        return not (node.style or checker.errors)
    return False


def _read_text_arm(scope: Scope, node: Scalar, tree: SyntaxNode) -> Expr:
    doc = scope.names.doc
    if tree.op == "if":
        condition = _compile_or_report(scope, node, tree.args[0], 0, BOOL)
        arms = [_read_text_arm(scope, node, arm) for arm in tree.args[1:]]
        return Op("if", (condition, *arms), TEXT)
    where = doc.locate_offset(node, tree.offset)
    if tree.op == "quoted":
        return _read_template(scope, Scalar(where.line, where.column, tree.text, "'"))
    is_text_define = tree.op == "name" and scope.names.defines.get(tree.text, TRUE).type == TEXT
    if not (_is_text_name(scope, tree) or is_text_define):
        example = tree.text if tree.op == "name" else "words"
        message = (
            f"Each arm of a conditional text is a text name or a quoted literal: `'{example}'`."
        )
        doc.report_error("type-mismatch", where, message)
        return INVALID
    copied = _compile_or_report(scope, node, tree, 0, None)
    if copied.type.kind == "enum":
        return Text((copied,))
    if copied.type.kind not in ("text", "broken"):
        hint = "" if copied.type.kind == "data" else f' Write `"{{{tree.dotted_name}}}"`.'
        message = f"`{tree.dotted_name}` is {copied.type}, but text is needed.{hint}"
        doc.report_error("type-mismatch", where if tree.offset else node, message)
    return copied


def _read_template(scope: Scope, node: Scalar) -> Expr:
    doc = scope.names.doc
    parts: list[str | Expr] = []
    literal_pieces: list[str] = []
    for piece in _PIECE.finditer(node.text):
        if piece["hole"] is not None and not piece["hole"].strip():
            message = "This hole is empty. For the characters themselves write `{{}}`."
            doc.report_error("expression-syntax", doc.locate_offset(node, piece.start()), message)
        elif piece["hole"] is not None:
            hole = _compile_or_report(scope, node, piece["hole"], piece.start() + 1, None)
            if hole.type.kind in ("data", "log"):
                message = f"`{format_expression(hole)}` is {hole.type}, which cannot stand in text."
                doc.report_error("type-mismatch", doc.locate_offset(node, piece.start()), message)
            parts += ["".join(literal_pieces), hole]
            literal_pieces = []
        elif piece[0] == "{":
            message = "This `{` is never closed. For the character itself write `{{`."
            doc.report_error("expression-syntax", doc.locate_offset(node, piece.start()), message)
            break
        else:
            literal_pieces.append(piece[0][0] if piece[0] in ("{{", "}}") else piece[0])
    return Text(tuple(part for part in (*parts, "".join(literal_pieces)) if part != ""))
