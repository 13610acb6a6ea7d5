"""Types and typed expression trees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

TypeKind = Literal["int", "bool", "enum", "text", "data", "log", "broken"]


@dataclass(frozen=True, slots=True)
class Type:
    kind: TypeKind
    values: tuple[str, ...] = ()
    members: frozenset[str] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "members", frozenset(self.values))

    def __str__(self) -> str:
        return f"[{', '.join(self.values)}]" if self.kind == "enum" else self.kind


INT = Type("int")
BOOL = Type("bool")
TEXT = Type("text")
DATA = Type("data")
LOG = Type("log")
# The type of something already reported as wrong. It fits everywhere, so errors do not cascade.
BROKEN = Type("broken")


@dataclass(frozen=True, slots=True)
class Const:
    """An int, a bool, or the name of an enumeration value."""

    value: int | bool | str
    type: Type


@dataclass(frozen=True, slots=True)
class Json:
    """A literal for a `data` target, held as JSON text so that the tree stays immutable."""

    text: str
    type: Type = DATA


VarKind = Literal[
    "param",
    "field",
    "status",
    "reason",
    "used",  # these four belong to the budget `name`
    "held",
    "overrun",
    "denied",
    "open",  # how many effects `name` await settlement
    "sum",  # `name` is EFFECT.ARG: the total of that argument over the effect's open tickets
    "len",  # the length of the log `name`
    "args",
    "hold",  # what the ticket being settled holds of the budget `name`, or 0
    "ticket",  # the argument `name` of the ticket being settled
    # What the ticket being settled contributes to `open` (`name` is EFFECT, so 1) or to `sum`
    # (`name` is EFFECT.ARG, so that argument). It is 0 for a ticket of another effect.
    "settled",
    "elapsed",  # the seconds since the timer alarm `name` started; see timers.py
    "wait",  # the seconds that pass before the step
    "event",
    "by",
    "emitted",
]


@dataclass(frozen=True, slots=True)
class Var:
    """Something read from the state or the step. `key` is how a spec would write it."""

    kind: VarKind
    name: str
    type: Type = field(compare=False)
    key: str = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", make_key(self.kind, self.name))


@lru_cache(maxsize=4096)
def make_key(kind: VarKind, name: str) -> str:
    if kind in ("used", "held", "overrun", "denied", "open"):
        return f"{name}.{kind}"
    if kind in ("len", "hold", "emitted", "sum", "settled", "elapsed", "wait"):
        return f"{kind}({name})"
    return f"{kind}.{name}" if kind in ("args", "ticket") else name


Evaluator = Callable[[Any, Any], Any]  # takes the values after and before the step


class _EvaluatorCache:
    """A slot that `evaluate.py` fills. It is not a field, so comparing and pickling ignore it."""

    __slots__ = ("evaluator",)
    evaluator: Evaluator


@dataclass(frozen=True, slots=True)
class Op(_EvaluatorCache):
    """An operator and its operands.

    Binary: `+ - * // % < <= > >= == !=`. Unary: `neg not abs`. Any number: `and or min max`.
    `if` is (condition, then, else); `in` is (subject, *options); `backoff` is (n, base, cap).
    `==` and `!=` also compare two texts, and `if` also chooses between them.
    The divisor of `//` and `%`, and the base and cap of `backoff`, are always a `Const`.
    """

    op: str
    args: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, slots=True)
class Named:
    """A define, or a shorthand such as `tokens.left`. It means `body`; the name is for people."""

    name: str
    body: Expr
    type: Type


@dataclass(frozen=True, slots=True)
class Old:
    """`body`, read in the state before the step."""

    body: Expr
    type: Type


@dataclass(frozen=True, slots=True)
class Text:
    """Literal text with holes."""

    parts: tuple[str | Expr, ...]
    type: Type = TEXT


Expr = Const | Json | Var | Op | Named | Old | Text

TRUE = Const(True, BOOL)
FALSE = Const(False, BOOL)
ZERO = Const(0, INT)
WAIT = Var("wait", "seconds", INT)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def make_symbol(name: str) -> Const:
    return Const(name, Type("enum", (name,)))


def make_text(literal: str) -> Text:
    return Text((literal,) if literal else ())


def make_argument_sum(effect: str, argument: str) -> Var:
    return Var("sum", f"{effect}.{argument}", INT)


def make_conditional(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return then if condition == TRUE else Op("if", (condition, then, otherwise), then.type)


def make_comparison(op: str, left: Expr, right: Expr) -> Expr:
    return Op(op, (left, right), BOOL)


def make_sum(left: Expr, right: Expr) -> Expr:
    return right if left == ZERO else Op("+", (left, right), INT)


def make_difference(left: Expr, right: Expr) -> Expr:
    return Op("-", (left, right), INT)


def make_negation(operand: Expr) -> Expr:
    return Op("not", (operand,), BOOL)


def make_conjunction(*parts: Expr) -> Expr:
    return _join_operands("and", TRUE, parts)


def make_disjunction(*parts: Expr) -> Expr:
    return _join_operands("or", FALSE, parts)


def _join_operands(op: str, neutral: Expr, parts: tuple[Expr, ...]) -> Expr:
    kept = tuple(part for part in parts if part != neutral)
    return Op(op, kept, BOOL) if len(kept) > 1 else kept[0] if kept else neutral


def count_doublings(base: int, cap: int) -> int:
    """The n past which `backoff(n, base, cap)` no longer changes."""
    return (-(-cap // base) - 1).bit_length() if 0 < base < cap else 0


def get_children(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Op):
        return expr.args
    if isinstance(expr, Named | Old):
        return (expr.body,)
    if isinstance(expr, Text):
        return tuple(part for part in expr.parts if not isinstance(part, str))
    return ()


def walk_expression(expr: Expr) -> Iterator[Expr]:
    """Every node, parents first, inside defines too."""
    pending = [expr]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(get_children(node)))


def collect_variables(expr: Expr) -> list[Var]:
    return list(dict.fromkeys(node for node in walk_expression(expr) if isinstance(node, Var)))


def reads_step(expr: Expr) -> bool:
    """Whether the expression speaks of a step and not only of a state."""
    return any(
        isinstance(node, Old) or (isinstance(node, Var) and node.kind in ("event", "by", "emitted"))
        for node in walk_expression(expr)
    )


def substitute_variables(expr: Expr, replace: Callable[[Var], Expr]) -> Expr:
    """Replace variables. A `Named` whose body changes loses its name, which no longer fits."""
    match expr:
        case Var():
            return replace(expr)
        case Op(op, args, result_type):
            new = tuple(substitute_variables(arg, replace) for arg in args)
            if op in ("==", "!=", "in") and new != args and all(type(a) is Const for a in new):
                # Type checkers of generated code reject a comparison of different literals.
                return TRUE if (new[0] in new[1:]) != (op == "!=") else FALSE
            return make_disjunction(*new) if op == "or" else Op(op, new, result_type)
        case Named(_, body, _):
            changed = substitute_variables(body, replace)
            return expr if changed == body else changed
        case Old(body, result_type):
            return Old(substitute_variables(body, replace), result_type)
        case Text(parts):
            filled = (p if isinstance(p, str) else substitute_variables(p, replace) for p in parts)
            return Text(tuple(q for p in filled for q in (p.parts if type(p) is Text else (p,))))
    return expr
