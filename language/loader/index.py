"""The declarations of a spec's text and the uses of their names, for editors.

The uses are those that the loader itself resolves. Positions are offsets in characters.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..diagnostics import Diagnostic, SpecError
from ..keys import SHAPES
from . import read_file
from .document import LINE_BREAK, Document
from .family import load_family
from .nodes import Mapping, Node, Scalar
from .yaml_parser import parse_yaml

_SECTIONS = {"params": "param", "fields": "field", "define": "define", "budgets": "budget"}
_SECTIONS |= {"effects": "effect", "events": "event", "stop": "stop rule"}
_NAMESPACES = dict.fromkeys(("param", "field", "define", "budget", "effect"), "item")
_NAMESPACES["stop rule"] = "event"
_PROBE = "qqcursorqq"  # a name that no spec declares, so the loader looks for what was meant
_MAX_SKIPPED_LINES = 5


class Declaration(NamedTuple):
    kind: str
    name: str
    start: int
    key: str  # the name as written there, which for a status omits its groups
    doc: str = ""
    parent: Declaration | None = None


class Occurrence(NamedTuple):
    start: int
    declaration: Declaration

    @property
    def end(self) -> int:
        return self.start + len(self.declaration.key)


class _RecordingDocument(Document):
    def __init__(self, text: str) -> None:
        super().__init__(text.encode(errors="surrogatepass"))
        self.references: list[tuple[str, str, Scalar, int]] = []
        self.candidates: dict[str, None] = {}

    def record_reference(self, namespace: str, name: str, node: Scalar, offset: int = 0) -> None:
        self.references.append((namespace, name, node, offset))

    def find_nearest_name(self, name: str, *known: Collection[str]) -> str | None:
        if name.endswith(_PROBE):
            prefix = name.removesuffix(_PROBE)
            words = (word for words in known for word in words if word.startswith(prefix))
            self.candidates |= dict.fromkeys(word.removeprefix(prefix) for word in words)
        return None


def list_line_starts(text: str) -> list[int]:
    """The offset of each line, as a `Diagnostic` counts lines and columns."""
    return [int(text.startswith("\ufeff")), *(match.end() for match in LINE_BREAK.finditer(text))]


class SpecIndex:
    """A line that stops the YAML parser is left out, and listed in `skipped_lines`."""

    def __init__(self, text: str, path: str) -> None:
        self.text, self._line_starts = text, list_line_starts(text)
        self.errors: list[Diagnostic] = []
        self.declarations: dict[tuple[str, str], Declaration] = {}
        self.occurrences: list[Occurrence] = []
        self.candidates: list[str] = []
        self.skipped_lines: list[str] = []
        readable, root = self._skip_broken_lines()
        if root is None:
            return
        doc = _RecordingDocument(readable)
        try:
            load_family(doc, path, read_file)
        except SpecError as error:
            self.errors = error.diagnostics
        self.candidates = list(doc.candidates)
        self._declare_sections(root)
        found = [Occurrence(d.start, d) for d in self.declarations.values()]
        for namespace, name, node, offset in doc.references:
            found += self._resolve_reference(namespace, name, doc.locate_offset(node, offset))
        self.occurrences = [
            o for o in dict.fromkeys(found) if text[o.start : o.end] == o.declaration.key
        ]

    def find_occurrence(self, offset: int) -> Occurrence | None:
        return next((o for o in self.occurrences if o.start <= offset <= o.end), None)

    def _get_offset(self, node: Node) -> int:
        return self._line_starts[node.line - 1] + node.column - 1

    def _skip_broken_lines(self) -> tuple[str, Node | None]:
        """The text with blanks for the lines that stop the YAML parser, and its tree."""
        text, starts = self.text, [*self._line_starts, len(self.text)]
        for _ in range(_MAX_SKIPPED_LINES + 1):
            try:
                return text, parse_yaml(_RecordingDocument(text))
            except SpecError as error:
                last = error.diagnostics[-1]
                opening = re.search(r"bracket from line (\d+)", last.message)
                line = min(int(opening[1]) if opening else last.line, len(starts) - 1)
                start, end = starts[line - 1 : line + 1]
                self.skipped_lines.append(text[start:end])
                text = text[:start] + re.sub(r"[^\r\n]", " ", text[start:end]) + text[end:]
        return text, None

    def _declare_sections(self, root: Node) -> None:
        for section, kind in _SECTIONS.items():
            for key, value in _list_entries(root, section):
                self._declare_name(_NAMESPACES.get(kind, kind), kind, key, value)
                for argument, options in _list_entries(value, "args"):
                    self._declare_name(
                        f"argument at {argument.line}", "argument", argument, options
                    )
        pending: list[tuple[Node, Declaration | None]] = [(root, None)]
        for node, parent in pending:
            for key, value in _list_entries(node, "statuses"):
                pending.append((value, self._declare_name("status", "status", key, value, parent)))

    def _declare_name(
        self, namespace: str, kind: str, key: Scalar, value: Node, parent: Declaration | None = None
    ) -> Declaration:
        name = f"{parent.name}.{key.text}" if parent else key.text
        doc = value.entries.get("doc", (key, value))[1] if isinstance(value, Mapping) else None
        start, text = self._get_offset(key) + bool(key.style), getattr(doc, "text", "")
        declaration = Declaration(kind, name, start, key.text, text, parent)
        return self.declarations.setdefault((namespace, name), declaration)

    def _resolve_reference(self, namespace: str, name: str, where: Node) -> Iterator[Occurrence]:
        start = self._get_offset(where)
        if shape := namespace.partition("key of ")[2]:
            yield Occurrence(start, Declaration("key", name, start, name, SHAPES[shape][name].doc))
            return
        full_name = name
        if group := re.fullmatch(r"member of (.*) called", namespace):
            namespace = "status"
            is_relative = (namespace, f"{group[1]}.{name}") in self.declarations
            full_name = f"{group[1]}.{name}" if is_relative else name
        declaration = self.declarations.get((_NAMESPACES.get(namespace, namespace), full_name))
        end = start + len(name)
        while declaration and end > start:  # each segment of a dotted status, from the right
            yield Occurrence(end - len(declaration.key), declaration)
            end, declaration = end - len(declaration.key) - 1, declaration.parent


def _list_entries(node: Node, section: str) -> list[tuple[Scalar, Node]]:
    _, value = (
        node.entries.get(section, (None, None)) if isinstance(node, Mapping) else (None, None)
    )
    return list(value.entries.values()) if isinstance(value, Mapping) else []


def list_completions(text: str, path: str, offset: int) -> list[str]:
    """The names and keys that the loader accepts in place of the word at `offset`."""
    line_start = max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset)) + 1
    before = re.sub(r"\w+$", "", text[line_start:offset][-1000:])
    head = text[: offset - len(text[line_start:offset][-1000:])] + before + _PROBE
    tail = re.sub(r"^\w*", "", text[offset:])
    rest_of_line = re.split(r"[\r\n]", tail, maxsplit=1)[0]
    # The line may be unfinished: a key with no colon yet, a call or a flow collection still open.
    line = before + rest_of_line
    closers = "".join(c * (line.count(o) - line.count(c)) for o, c in ("()", "[]", "{}"))
    for ending in ("", ": x", " else 0"):
        completed = head + ending + rest_of_line + closers + tail[len(rest_of_line) :]
        if candidates := SpecIndex(completed, path).candidates:
            return candidates
    return []
