"""A YAML tree that keeps positions, with YAML 1.2 scalars."""

import re
from dataclasses import dataclass, field
from typing import Any

from .limits import MAX_DIGITS

_INT = re.compile(r"[-+]?(?:[0-9]+(?:_[0-9]+)*)|0x[0-9a-fA-F]+|0o[0-7]+")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_WORDS: dict[str, Any] = dict.fromkeys(("", "~", "null", "Null", "NULL"))
_WORDS |= dict.fromkeys(("true", "True", "TRUE"), True)
_WORDS |= dict.fromkeys(("false", "False", "FALSE"), False)


@dataclass(eq=False, slots=True)
class Node:
    line: int
    column: int
    key: Node | None = field(default=None, kw_only=True)  # the key whose value this is


@dataclass(eq=False, slots=True)
class Scalar(Node):
    text: str
    style: str = ""  # a quote or block mark; empty if plain
    broken: bool = False  # already reported

    @property
    def value(self) -> Any:
        """A number that is too long to use is infinite, which nothing accepts."""
        text = self.text
        if self.style:
            return text
        if text in _WORDS:
            return _WORDS[text]
        if _INT.fullmatch(text):
            base = 0 if text[:2] in ("0x", "0o") else 10
            return int(text, base) if len(text.lstrip("+-")) <= MAX_DIGITS else float("inf")
        if _NOT_FINITE.fullmatch(text):
            return float("inf")
        return float(text) if _FLOAT.fullmatch(text) else text


@dataclass(eq=False, slots=True)
class Sequence(Node):
    items: list[Node] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Mapping(Node):
    entries: dict[str, tuple[Scalar, Node]] = field(default_factory=dict)


def is_null(node: Node | None) -> bool:
    return (
        isinstance(node, Scalar)
        and not (node.style or node.broken)
        and _WORDS.get(node.text, "") is None
    )


def is_broken(node: Node) -> bool:
    return isinstance(node, Scalar) and node.broken
