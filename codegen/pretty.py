"""Source text that breaks over lines when it is too long."""

from collections.abc import Sequence
from typing import NamedTuple

WIDTH = 100


class Group(NamedTuple):
    """Items between brackets: on one line if they fit, else one to a line."""

    head: str
    items: Sequence[Code]
    tail: str


class RawCode(NamedTuple):
    """Source text to stand in a literal."""

    text: str


Code = str | Group


def surround_code(before: str, code: Code, after: str = "") -> Code:
    if isinstance(code, str):
        return before + code + after
    return Group(before + code.head, code.items, code.tail + after)


def render_inline(code: Code) -> str:
    if isinstance(code, str):
        return code
    return code.head + ", ".join(map(render_inline, code.items)) + code.tail


def render_code(code: Code, depth: int = 0, indent: str = "    ") -> str:
    margin = indent * depth
    line = margin + render_inline(code)
    if isinstance(code, str) or len(line) <= WIDTH or not code.items:
        return line
    items = [render_code(surround_code("", item, ","), depth + 1, indent) for item in code.items]
    return "\n".join([margin + code.head.rstrip(), *items, margin + code.tail.lstrip()])
