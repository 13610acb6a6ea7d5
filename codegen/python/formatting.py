"""Python literals and line breaks, as `ruff format` would write them."""

import textwrap

from ..pretty import WIDTH, Code, Group, RawCode, surround_code

INDENT = "    "


def render_operands(before: str, operator: str, parts: list[str], after: str, depth: int) -> str:
    """A statement around operands, which go in parentheses if the line is too long."""
    margin, text = INDENT * depth, f" {operator} ".join(parts)
    line, operand_count = margin + before + text + after, len(parts)
    if len(line) <= WIDTH:
        return line
    if len(margin + INDENT + text) <= WIDTH:
        parts = [text]
    elif len(parts) == 1:
        return line if after == "," else f"{line}  # fmt: skip"
    inner = f"\n{margin}{INDENT}{operator} ".join(parts)
    # A formatter would also split an operand in parentheses, if it is too long or comes first.
    is_too_long = max(map(len, f"{margin}{INDENT}{inner}".splitlines())) > WIDTH
    is_unstable = after == ":" and (is_too_long or (operand_count == 2 and text.startswith("(")))
    comment = "  # fmt: skip" * is_unstable
    return f"{margin}{before}(\n{margin}{INDENT}{inner}\n{margin}){after}{comment}"


def render_filled(before: str, items: list[str], after: str, depth: int) -> str:
    """A statement around `items`, as many to a line as fit. No item may contain a space."""
    margin, text = INDENT * depth, ", ".join(items)
    if len(line := margin + before + text + after) <= WIDTH:
        return line
    lines = textwrap.wrap(f"{text},", WIDTH - len(margin + INDENT), break_long_words=False)
    inner = "".join(f"{margin}{INDENT}{line}\n" for line in lines)
    return f"{margin}{before}\n{inner}{margin}{after}  # fmt: skip"


def format_literal(value: object) -> Code:
    if isinstance(value, RawCode):
        return value.text
    if isinstance(value, dict | frozendict):
        return Group(
            "{",
            [surround_code(f"{quote_string(k)}: ", format_literal(v)) for k, v in value.items()],
            "}",
        )
    if isinstance(value, list | tuple):
        return Group("[", [format_literal(item) for item in value], "]")
    return quote_string(value) if isinstance(value, str) else repr(value)


def quote_string(text: str) -> str:
    mark = "'" if text.count('"') > text.count("'") else '"'
    return mark + escape_string(text, mark) + mark


def escape_string(text: str, mark: str = '"') -> str:
    if not text.isprintable() or "\\" in text:
        text = "".join(char if char in "'\"" else repr(char)[1:-1] for char in text)
    return text.replace(mark, "\\" + mark)


def format_docstring(text: str, depth: int = 0) -> str:
    margin = INDENT * depth
    lines = [
        # Tools obey a line that looks like a comment, even inside a string.
        r"\x23" + line[1:] if line.startswith("#") else line
        for paragraph in text.strip().splitlines()
        for line in textwrap.wrap(
            escape_string(" ".join(paragraph.split())),
            WIDTH - len(margin) - 6,
            break_long_words=False,
            break_on_hyphens=False,
        )
        or [""]
    ]
    body = lines[0] if len(lines) == 1 else "\n".join(lines) + "\n"
    return textwrap.indent(f'"""{body}"""', margin)
