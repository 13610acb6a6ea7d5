"""Expressions of the language as terms."""

import re
from collections.abc import Callable, Mapping

from ...language import expr as ex
from ...language.model import Decl
from ..smt import terms as t
from ..smt.terms import Term
from .text import NumberedTexts, encode_text

Reader = Callable[[ex.Var], Term]

_PARENTHESIZED_KINDS = ("len", "hold", "emitted", "sum", "settled", "elapsed", "wait")
_DIGITS_TO_LETTERS = str.maketrans("0123456789", "abcdefghij")
_SPECIAL_CHARACTER = re.compile(r"[^\w.]", re.ASCII)


def is_encodable(type: ex.Type) -> bool:
    """Whether every variable of the type has a term. A text has one only if it is compared."""
    return type.kind in ("int", "bool", "enum")


class SymbolTable:
    """A bijection between strings and ints, for statuses, events, enumeration values and texts.

    It is defined on demand, and an entry never changes. `names` lists the strings of the spec by
    code. A string that only occurs in a run gets a negative code.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.literals: dict[str, None] = {}  # the texts that are compared with texts with holes
        self._codes: dict[str, int] = {}
        self._strings: dict[int, str] = {}
        self._terms: dict[str, Term] = {}
        self._last_negative_code = self._generated_count = 0
        self._numbered = NumberedTexts()

    def _define_code(self, value: str, code: int) -> None:
        self._codes[value], self._strings[code] = code, value

    def _is_used(self, code: int) -> bool:
        return code in self._strings or self._numbered.decode_code(code) is not None

    def _find_code(self, value: str) -> int | None:
        if value not in self._codes and (code := self._numbered.encode_string(value)) is not None:
            self._define_code(value, code)
        return self._codes.get(value)

    def encode_value(self, value: int | str) -> int:
        if not isinstance(value, str):
            return value
        if value not in self._codes and self._find_code(value) is None:
            while self._is_used(len(self.names)):
                self.names.append(self.decode_text(len(self.names)))
            self._define_code(value, len(self.names))
            self.names.append(value)
        return self._codes[value]

    def encode_state_value(self, value: int | str) -> int:
        """Like `encode_value`, but a new string is not added to `names`."""
        if not isinstance(value, str):
            return value
        if self._find_code(value) is None:
            self._last_negative_code -= 1
            while self._is_used(self._last_negative_code):
                self._last_negative_code -= 1
            self._define_code(value, self._last_negative_code)
        return self._codes[value]

    def encode_term(self, value: int | str) -> Term:
        if not isinstance(value, str):
            return t.make_constant(value, isinstance(value, bool))
        if value not in self._terms:
            self._terms[value] = t.num(self.encode_value(value))
        return self._terms[value]

    def decode_value(self, value: int, type: ex.Type) -> int | str:
        if type.kind in ("enum", "text"):
            return self.decode_text(value)
        return bool(value) if type.kind == "bool" else value

    def decode_text(self, code: int) -> str:
        """The string with this code. An undefined code gets a string that no other code has."""
        text = self._numbered.decode_code(code)
        while code not in self._strings:
            if text is not None and text not in self._codes:
                self._define_code(text, code)
            else:
                # It has no digit, so it is not a numbered text.
                text = str(self._generated_count).translate(_DIGITS_TO_LETTERS)
                self._generated_count += 1
        return self._strings[code]

    def evaluate_function(self, name: str, *args: int) -> int:
        """The real value of one of `terms.FUNCTIONS`."""
        text = str(args[0]) if name == "digits" else "".join(map(self.decode_text, args))
        return self.encode_state_value(text)

    def evaluate_term(self, term: Term, valuation: t.Valuation) -> int:
        """Like `terms.evaluate_term`, with the real value of each function application."""
        if applications := t.list_applications(term):
            valuation = dict(valuation)
            for part in sorted(applications, key=len):
                args = [t.evaluate_term(arg, valuation) for arg in part.args]
                valuation[part] = self.evaluate_function(part.op, *args)
        return t.evaluate_term(term, valuation)

    def encode_domain(self, term: Term, decl: Decl) -> Term:
        """That the term is a value which the declaration admits."""
        if decl.type.kind == "enum":
            return t.or_(*(t.eq(term, self.encode_term(value)) for value in decl.type.values))
        return t.and_(
            t.TRUE if decl.min is None else t.le(t.num(decl.min), term),
            t.TRUE if decl.max is None else t.le(term, t.num(decl.max)),
        )

    def translate_expression(
        self, expr: ex.Expr, read_current: Reader, read_old: Reader | None = None
    ) -> Term:
        match expr:
            case ex.Var():
                return read_current(expr)
            case ex.Const(value):
                return self.encode_term(value)
            case ex.Named(_, body):
                return self.translate_expression(body, read_current, read_old)
            case ex.Old(body) if read_old is not None:
                return self.translate_expression(body, read_old)
            case ex.Text():
                holes = [
                    self.translate_expression(hole, read_current, read_old)
                    for hole in ex.get_children(expr)
                ]
                if numbered := self._numbered.encode_template(expr, holes, self._codes):
                    return numbered
                return encode_text(expr, holes, self.literals, self.encode_term)
            case ex.Op("and", args):
                # Most of a long spec's tests of the status fail here, before the rest is built.
                parts = []
                for arg in args:
                    parts.append(self.translate_expression(arg, read_current, read_old))
                    if parts[-1] == t.FALSE:
                        break
                return t.and_(*parts)
        assert isinstance(expr, ex.Op), expr
        return _OPERATIONS[expr.op](
            *[self.translate_expression(arg, read_current, read_old) for arg in expr.args]
        )


def encode_variable(var: ex.Var) -> Term:
    # One dot would make the length of a log `args` the same symbol as an argument `len`.
    name = f"{var.name}..{var.kind}" if var.kind in _PARENTHESIZED_KINDS else var.key
    if var.kind == "elapsed":  # an alarm's name is any printable text
        name = _SPECIAL_CHARACTER.sub(lambda match: f"%{ord(match[0]):x}%", name)
    return t.var(name, var.type == ex.BOOL, var.key)


def _make_balanced_extremum(op: str, args: list[Term]) -> Term:
    half = len(args) // 2
    return (
        t.make_extremum(
            op, _make_balanced_extremum(op, args[:half]), _make_balanced_extremum(op, args[half:])
        )
        if half
        else args[0]
    )


def _encode_backoff(n: Term, base: int, cap: int, low: int, high: int) -> Term:
    """A search tree over the few exponents that give different results."""
    if low == high:
        return t.num(min(cap, base << low))
    middle = (low + high) // 2
    below, above = (
        _encode_backoff(n, base, cap, low, middle),
        _encode_backoff(n, base, cap, middle + 1, high),
    )
    return t.ite(t.le(n, t.num(middle)), below, above)


_OPERATIONS: Mapping[str, Callable[..., Term]] = {
    "+": t.add,
    "-": t.sub,
    "*": t.mul,
    "//": lambda a, b: t.div(a, b.value),
    "%": lambda a, b: t.mod(a, b.value),
    "<": t.lt,
    "<=": t.le,
    ">": lambda a, b: t.lt(b, a),
    ">=": lambda a, b: t.le(b, a),
    "==": t.eq,
    "!=": lambda a, b: t.not_(t.eq(a, b)),
    "neg": lambda a: t.sub(t.ZERO, a),
    "not": t.not_,
    "or": t.or_,
    "if": t.ite,
    "abs": t.make_absolute,
    "in": lambda subject, *options: t.or_(*(t.eq(subject, option) for option in options)),
    "min": lambda *args: _make_balanced_extremum("least", list(args)),
    "max": lambda *args: _make_balanced_extremum("most", list(args)),
    "backoff": lambda n, base, cap: _encode_backoff(
        n, base.value, cap.value, 0, ex.count_doublings(base.value, cap.value)
    ),
}
