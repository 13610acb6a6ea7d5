"""The `Term` class, and the cost of building one. Only `terms` builds terms with it."""

from contextvars import ContextVar

_MAX_TEXT = 4_000_000
_UNITS_PER_TERM = 25  # odd, so that the low bits of `spent` take every value


class TooLarge(Exception):
    """A term outgrew what a solver could be expected to read."""


class Term(str):
    __slots__ = ("args", "is_bool", "key", "negation", "op", "value", "vars", "weights")
    op: str
    args: tuple[Term, ...]
    vars: frozenset[Term]
    is_bool: bool
    value: int  # a constant's value; the constant part of a sum; a bound; a divisor
    weights: tuple[int, ...]  # of a sum's args
    key: str  # how the spec writes a variable
    negation: Term | None


_NO_VARIABLES = frozenset[Term]()


class TermCounter:
    """Charged for each term built, which measures the work done outside the solver."""

    spent = 0

    def raise_if_cancelled(self) -> None:
        """Called about once in 1,024 terms, so that a subclass can abort a long encoding."""


current_counter: ContextVar[TermCounter | None] = ContextVar("current_counter", default=None)


def make_term(op: str, text: str, args: tuple[Term, ...], is_bool: bool, value: int = 0) -> Term:
    if counter := current_counter.get():
        counter.spent += _UNITS_PER_TERM
        if not counter.spent & 1023:
            counter.raise_if_cancelled()
    if len(text) > _MAX_TEXT:
        raise TooLarge
    term = Term(text)
    term.op, term.args, term.is_bool = op, args, is_bool
    term.value, term.weights, term.key = value, (), ""
    term.negation = None
    if len(args) > 1:
        term.vars = _NO_VARIABLES.union(*[arg.vars for arg in args])
    else:
        term.vars = args[0].vars if args else _NO_VARIABLES
    return term


def apply_operator(op: str, args: tuple[Term, ...], is_bool: bool) -> Term:
    return make_term(op, f"({op} {' '.join(args)})", args, is_bool)
