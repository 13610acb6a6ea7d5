"""The text of an expression to an untyped tree.

The grammar is Python's, but Python's parser would refuse names such as `continue`.
"""

import re
from typing import NamedTuple

from ..diagnostics import Code
from ..expr import COMPARISONS
from ..formatting import PRECEDENCE
from .limits import MAX_DIGITS, MAX_HEIGHT, MAX_SIZE, TOO_LARGE, TOO_MANY_DIGITS
from .scope import SymbolTable

KEYWORDS = frozenset(("and", "or", "not", "if", "else", "in"))

# `\w` leaves out the combining marks that names in many scripts need.
_LETTER = r"[^\s\x00-/:-@\[-^`{-\x7f\u00d7\u2013\u2018\u2019\u201c\u201d\u2212≠≤≥]"
_TOKEN = re.compile(
    rf"""(?P<number>[0-9][\w.]*)|(?P<name>{_LETTER}+)
    |(?P<quoted>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")
    |(?P<sign>&&|\|\||\*\*|//|[=!]==|[<>=!+-]=|=[<>]|<>|\+\+|\S)""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"""\\(['"\\])""")
_SAME_PRECEDENCE = {"+": ("+", "-"), "-": ("+", "-"), "*": ("*",)}
_CORRECTIONS = {
    **dict.fromkeys(("&&", "&", "AND"), "and"),
    **dict.fromkeys(("||", "|", "OR"), "or"),
    **dict.fromkeys(("!", "~", "NOT"), "not "),
    **dict.fromkeys(("=", "===", "is"), "=="),
    **dict.fromkeys(("<>", "!==", "≠"), "!="),
    **dict.fromkeys(("=<", "≤"), "<="),
    **dict.fromkeys(("=>", "≥"), ">="),
    **dict.fromkeys(("\u2212", "\u2013"), "-"),
    "++": " + 1",
    "/": "//",
    "\u00d7": "*",
}
_ADVICE = {
    "**": "There are no powers. For doubling use `backoff(n, base, cap)`.",
    "+=": "There is no `+=`. Give the whole new value, as in `n: n + 1`.",
    "-=": "There is no `-=`. Give the whole new value, as in `n: n - 1`.",
    "?": "A choice is written `x if condition else y`.",
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "Use straight quotes."),
    **dict.fromkeys("'\"", "This quote is never closed."),
}


class SyntaxNode(NamedTuple):
    """`op` is an operator, or `number`, `quoted`, `name`, `call`, `list`, `dot` or `chain`."""

    op: str
    offset: int  # offset in the text
    text: str = ""
    args: tuple[SyntaxNode, ...] = ()

    @property
    def dotted_name(self) -> str:
        """`a.b.c` for a `dot`, and otherwise `text`."""
        return ".".join(node.text for node in (self, *self.args)) if self.op == "dot" else self.text


class ExpressionError(Exception):
    def __init__(self, code: Code, at: int, message: str) -> None:
        super().__init__(message)
        self.code, self.offset = code, at


class Parser:
    def __init__(self, text: str, names: SymbolTable) -> None:
        self.text, self.names = text, names
        self.tokens = (
            SyntaxNode(m.lastgroup or "", m.start(), m[0]) for m in _TOKEN.finditer(text)
        )
        self.end = SyntaxNode("end", max(len(text.rstrip()) - 1, 0))
        self.next = next(self.tokens, self.end)
        self.depth = self.token_count = 0

    def parse(self) -> SyntaxNode:
        """Raises `Problem`."""
        tree = self.parse_expression(0)
        if self.next.op != "end":
            raise self.make_unexpected_error("an operator")
        return tree

    def consume_token(self) -> SyntaxNode:
        self.token_count += 1
        if self.token_count > 2 * MAX_SIZE:
            raise ExpressionError("too-large", 0, TOO_LARGE)
        token, self.next = self.next, next(self.tokens, self.end)
        return token

    def accept_token(self, text: str) -> bool:
        return self.next.text == text and bool(self.consume_token())

    def expect_token(self, text: str) -> None:
        if not self.accept_token(text):
            raise self.make_unexpected_error(f"`{text}`")

    def make_unexpected_error(self, expected: str) -> ExpressionError:
        token = self.next
        mistake = "NOT" if self.text[: token.offset].rstrip().endswith("NOT") else token.text
        if mistake in _CORRECTIONS and not (
            expected == "a value" and mistake in ("&&", "||", "=", "/")
        ):
            text = re.sub(r"\bis not\b", "!=", self.text[:1000])
            fixed = _TOKEN.sub(self.correct_token, text)
            message = f"`{mistake}` is not an operator here. Write `{' '.join(fixed.split())}`."
        elif token.text in _ADVICE:
            message = _ADVICE[token.text]
        else:
            found = f"`{token.text}`" if token.text else "the end"
            message = f"Expected {expected}, but found {found}."
        return ExpressionError("expression-syntax", token.offset, message)

    def correct_token(self, token: re.Match[str]) -> str:
        word = token[0]
        if word not in _CORRECTIONS or self.is_declared(word):
            return word
        return f" {_CORRECTIONS[word]} " if word[0] in "&|" else _CORRECTIONS[word]

    def is_declared(self, word: str) -> bool:
        return word in self.names.items or word in self.names.symbols

    def parse_expression(self, level: int) -> SyntaxNode:
        """Operators that bind tighter than `level`."""
        self.depth += 1
        if self.depth > MAX_HEIGHT:
            raise ExpressionError("too-large", self.next.offset, TOO_LARGE)
        left = self.parse_operand()
        while (op := self.peek_operator()) and (own := PRECEDENCE[op]) > level:
            if own == PRECEDENCE["=="]:
                left = self.parse_comparison_chain(left)
            elif op in ("and", "or"):
                parts = [left]
                while self.accept_token(op):
                    parts.append(self.parse_expression(own))
                left = SyntaxNode(op, left.offset, args=tuple(parts))
            elif op == "if":
                self.consume_token()
                condition = self.parse_expression(own)
                self.expect_token("else")
                left = SyntaxNode(op, left.offset, args=(condition, left, self.parse_expression(0)))
            else:
                operands = [("+", left), (self.consume_token().text, self.parse_expression(own))]
                while self.next.text in _SAME_PRECEDENCE.get(op, ()):
                    operands.append((self.consume_token().text, self.parse_expression(own)))
                left = _group_operands(operands)
        self.depth -= 1
        return left

    def peek_operator(self) -> str | None:
        text = self.next.text
        return "in" if text == "not" else text if text in PRECEDENCE and text != "neg" else None

    def parse_comparison_chain(self, left: SyntaxNode) -> SyntaxNode:
        links = []
        while (op := self.peek_operator()) in (*COMPARISONS, "in"):
            if self.consume_token().text == "not":
                self.expect_token("in")
                op = "not in"
            right = self.parse_expression(PRECEDENCE["=="])
            links.append(SyntaxNode(op or "", left.offset, args=(left, right)))
            left = right
        return (
            SyntaxNode("chain", links[0].offset, args=tuple(links)) if len(links) > 1 else links[0]
        )

    def parse_operand(self) -> SyntaxNode:
        token = self.next
        if token.op == "name":
            return self.parse_name()
        if self.accept_token("-") or self.accept_token("+"):
            return SyntaxNode(
                "neg" if token.text == "-" else "pos",
                token.offset,
                args=(self.parse_expression(PRECEDENCE["neg"]),),
            )
        if self.accept_token("["):
            return SyntaxNode("list", token.offset, args=self.parse_list("]"))
        if self.accept_token("("):
            first = self.parse_expression(0)
            if self.accept_token(","):
                return SyntaxNode("list", token.offset, args=(first, *self.parse_list(")")))
            self.expect_token(")")
            return first
        if token.op == "number":
            return self.parse_number()
        if token.op == "quoted":
            return SyntaxNode(
                "quoted", token.offset, _ESCAPE.sub(r"\1", self.consume_token().text[1:-1])
            )
        raise self.make_unexpected_error("a value")

    def parse_name(self) -> SyntaxNode:
        """Where a value must stand, a declared `in` or `or` can only be a name."""
        token = self.next
        declared = self.is_declared(token.text)
        if token.text in KEYWORDS and token.text != "not" and not declared:
            raise self.make_unexpected_error("a value")
        self.consume_token()
        if token.text == "not":
            after = self.next
            is_value = after.op not in ("sign", "end") or after.text in ("(", "-", "+")
            is_keyword = after.text in KEYWORDS - {"not"} and not self.is_declared(after.text)
            if not declared or (is_value and not is_keyword):
                return SyntaxNode(
                    "not", token.offset, args=(self.parse_expression(PRECEDENCE["and"]),)
                )
        if not self.accept_token("("):
            return self.parse_member(token)
        args = self.parse_list(")")
        if token.text == "old" and len(args) == 1 and args[0].op == "name":
            args = (self.parse_member(args[0]),)  # `old(status).active` is `old(status.active)`
        return SyntaxNode("call", token.offset, token.text, args)

    def parse_member(self, owner: SyntaxNode) -> SyntaxNode:
        members = []
        while self.accept_token("."):
            if self.next.op != "name":
                raise self.make_unexpected_error("a name after the dot")
            members.append(self.consume_token())
        return SyntaxNode("dot", owner.offset, owner.text, tuple(members)) if members else owner

    def parse_list(self, close: str) -> tuple[SyntaxNode, ...]:
        parts = []
        while not self.accept_token(close):
            parts.append(self.parse_expression(0))
            if self.next.text != close and not self.accept_token(","):
                raise self.make_unexpected_error(f"`{close}`")
        return tuple(parts)

    def parse_number(self) -> SyntaxNode:
        token = self.consume_token()
        if len(token.text) > MAX_DIGITS:
            raise ExpressionError("too-large", token.offset, TOO_MANY_DIGITS)
        try:
            value = int(token.text, 0 if token.text[:2].lower() in ("0x", "0o", "0b") else 10)
        except ValueError:
            message = f"`{token.text}` is not a whole number. Count in a unit that makes it one."
            raise ExpressionError("expression-syntax", token.offset, message) from None
        return SyntaxNode("number", token.offset, str(value))


def _group_operands(operands: list[tuple[str, SyntaxNode]]) -> SyntaxNode:
    """A sum or product, from the left. A long one is put in groups, to keep the tree shallow."""
    while len(operands) > 16:
        groups = [operands[at : at + 8] for at in range(0, len(operands), 8)]
        operands = [(group[0][0], _fold_operands(group)) for group in groups]
    return _fold_operands(operands)


def _fold_operands(operands: list[tuple[str, SyntaxNode]]) -> SyntaxNode:
    """The value of a run whose first sign is taken outside: `- a + b` is `-` with `a - b`."""
    sign, tree = operands[0]
    for op, right in operands[1:]:
        tree = SyntaxNode(
            {"+": "-", "-": "+"}[op] if sign == "-" else op, tree.offset, args=(tree, right)
        )
    return tree
