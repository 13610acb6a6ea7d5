"""The text of a spec, and the errors found in it so far."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NoReturn

import yaml

from ..diagnostics import Code, Diagnostic, SpecError, find_nearest_name, format_choices
from .limits import MAX_BYTES, MAX_ERRORS, MAX_NAME, Total
from .nodes import Mapping, Node, Scalar, Sequence, is_broken

LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_OPENING = re.compile(r"""(?:[&!]\S*\s*)*["']?""")
_LONGEST_MESSAGE = 500
# Looking for a near name reads every known one, so many errors in a large spec get no hint.
_HINT_EFFORT = 2_000_000


class Document:
    def __init__(self, data: bytes) -> None:
        self.errors: dict[Diagnostic, None] = {}
        self.report_count = 0  # grows with every error, also with one that is not shown again
        self.lines: list[str] = []
        self.totals: Counter[Total] = Counter()
        self.suppressed_names: set[str] = set()
        self._hint_effort = 0
        if len(data) > MAX_BYTES:
            self.report_fatal_error(
                "too-large", Node(1, 1), f"A spec may have at most {MAX_BYTES:,} bytes."
            )
        try:
            self.text = yaml.reader.Reader(data).buffer[:-1].removeprefix("\ufeff")
        except yaml.reader.ReaderError as error:
            self._report_unreadable(data, error)
        self.lines = LINE_BREAK.split(self.text)

    def _report_unreadable(self, data: bytes, error: yaml.reader.ReaderError) -> NoReturn:
        text = data.decode(errors="replace")
        if error.encoding == "unicode":
            before = text[: error.position]
            message = f"YAML does not allow the character U+{error.character:04X}. Remove it."
        else:
            before = data[: error.position].decode(errors="replace")
            message = "This is not UTF-8 text. Save the file as UTF-8."
        self.lines, above = (LINE_BREAK.split(t.removeprefix("\ufeff")) for t in (text, before))
        self.report_fatal_error("unreadable", Node(len(above), len(above[-1]) + 1), message)

    def report_error(self, code: Code, where: Node, message: str) -> None:
        self.report_count += 1
        if is_broken(where):
            return
        if len(self.errors) >= MAX_ERRORS:
            self.report_fatal_error(
                "too-large", where, f"Reading stopped here, after {MAX_ERRORS:,} errors."
            )
        self._add_diagnostic(code, where, message)

    def report_fatal_error(self, code: Code, where: Node, message: str) -> NoReturn:
        """Report an error that nothing can be read past."""
        self._add_diagnostic(code, where, message)
        raise SpecError(self.errors)

    def _add_diagnostic(self, code: Code, where: Node, message: str) -> None:
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[: _LONGEST_MESSAGE // 2]} ... {message[-_LONGEST_MESSAGE // 2 :]}"
        if not message.isprintable():
            message = "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
        source = self.lines[where.line - 1] if where.line <= len(self.lines) else ""
        self.errors[Diagnostic(code, where.line, where.column, message, source)] = None

    def record_reference(self, namespace: str, name: str, node: Scalar, offset: int = 0) -> None:
        """Called for each use of a name, at `offset` in `node`. Only an editor's index keeps it."""

    def add_to_total(self, total: Total, amount: int, where: Node) -> None:
        self.totals[total] = used = self.totals[total] + amount
        if used > total.maximum:
            self.report_fatal_error(
                "too-large",
                where,
                f"A spec may hold at most {total.maximum:,} {total.description}.",
            )

    def suppress_cascading_errors(self, node: Node, levels: int = 2) -> None:
        """This part is reported and left unread, so using a name from it is no second error."""
        if isinstance(node, Scalar):
            self.suppressed_names.update(re.findall(r"\w+", node.text), (node.text,))
        elif isinstance(node, Sequence):
            for item in node.items:
                self.suppress_cascading_errors(item, levels)
        elif isinstance(node, Mapping):
            self.suppressed_names.update(node.entries)
            for _, value in node.entries.values() if levels > 1 else ():
                if not isinstance(value, Scalar):
                    self.suppress_cascading_errors(value, levels - 1)

    def find_nearest_name(self, name: str, *known: Collection[str]) -> str | None:
        length = min(len(name), MAX_NAME) + 5
        self._hint_effort += length * (sum(map(len, known)) + 2 * length)
        if self._hint_effort > _HINT_EFFORT:
            return None
        return find_nearest_name(
            name[:MAX_NAME], [word[:MAX_NAME] for words in known for word in words]
        )

    def suggest_name(self, name: str, known: Collection[str], *others: Collection[str]) -> str:
        """A sentence to end a message with: the nearest name of all, or else those in `known`."""
        if match := self.find_nearest_name(name, known, *others):
            return f" Did you mean `{match}`?"
        return format_choices(known)

    def locate_offset(self, node: Scalar, offset: int) -> Node:
        """Where a character of a scalar stands, past anchors, quotes, escapes and folding."""
        if node.broken or offset > 5_000 or node.line > len(self.lines):
            return node
        row = node.line - 1
        opening = _OPENING.match(self.lines[row], node.column - 1)
        column = opening.end() if opening else 0
        if node.style in ("|", ">"):
            column = len(self.lines[row])
        last = min(len(self.lines), row + 200)
        for expected in "".join(node.text[:offset].split()) + node.text[offset:].lstrip()[:1]:
            while row < last and (index := self.lines[row].find(expected, column)) < 0:
                row, column = row + 1, 0
            if row == last:
                return node
            column = index + 1
        return Node(row + 1, max(column, 1))
