"""TypeScript literals, comments and line breaks."""

import json
import textwrap
from collections.abc import Sequence

from .. import pretty
from ..pretty import WIDTH, Code, Group, RawCode, surround_code

INDENT = "  "
MAX_SAFE = 2**53 - 1


def render_indented(code: Code, depth: int = 0) -> str:
    return pretty.render_code(code, depth, INDENT)


def format_object(items: Sequence[Code]) -> Code:
    return Group("{ ", items, " }") if items else "{}"


def format_union(before: str, options: Sequence[str], after: str = "", depth: int = 0) -> str:
    line = render_indented(before + " " + (" | ".join(options) or "never") + after, depth)
    if len(line) <= WIDTH or len(options) < 2:
        return line
    return (
        "\n".join(
            [
                render_indented(before, depth),
                *(render_indented(f"| {o}", depth + 1) for o in options),
            ]
        )
        + after
    )


def format_literal(value: object) -> Code:
    """Raises OverflowError for a number that the module would refuse."""
    if isinstance(value, RawCode):
        return value.text
    if isinstance(value, dict | frozendict):
        return format_object(
            [surround_code(f"{format_key(k)}: ", format_literal(v)) for k, v in value.items()]
        )
    if isinstance(value, list | tuple):
        return Group("[", [format_literal(item) for item in value], "]")
    if isinstance(value, int | float) and abs(value) > MAX_SAFE:
        raise OverflowError(value)
    return quote_string(value) if isinstance(value, str) else json.dumps(value)


def format_key(name: str) -> str:
    if name == "__proto__":  # written any other way, it sets the prototype
        return f"[{quote_string(name)}]"
    return name if name.isascii() and name.isidentifier() else quote_string(name)


def quote_string(text: str) -> str:
    return '"' + escape_string(text).replace('"', '\\"') + '"'


def escape_string(text: str) -> str:
    return _escape_unprintable(text.replace("\\", "\\\\"))


def format_doc_comment(text: str, depth: int = 0) -> str:
    """A doc comment. Tools obey what follows an `@`, so that is escaped too."""
    margin = INDENT * depth
    lines = [
        line
        for paragraph in text.strip().splitlines()
        for line in textwrap.wrap(
            _escape_unprintable(" ".join(paragraph.split()))
            .replace("*/", "*\\/")
            .replace("@", "\\@"),
            WIDTH - len(margin) - 7,
            break_long_words=False,
            break_on_hyphens=False,
        )
        or [""]
    ]
    if len(lines) == 1:
        return f"{margin}/** {lines[0]} */"
    return textwrap.indent("\n".join(["/**", *(f" * {x}".rstrip() for x in lines), " */"]), margin)


def _escape_unprintable(text: str) -> str:
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)
