"""YAML text to a tree of nodes, with advice for common YAML syntax errors."""

import re
from typing import Any, NoReturn

import yaml

from ..diagnostics import SpecError
from .document import Document
from .limits import MAX_DEPTH, VALUES
from .nodes import Mapping, Node, Scalar, Sequence, is_null

_COLON = re.compile(r"\s*:")
_BRACKETS = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}")
_FLOW_VALUE = re.compile(r"[^\[\]{},]*")
_TAGGED = re.compile(r": +!(?!!)")
_TAG_DIRECTIVE = re.compile(r"^%TAG", re.MULTILINE)
# Stands for a stretch that is already reported. YAML allows it and no spec has a use for it.
_BLANK = "\ufdd0"
# After an error is blanked out the text is parsed again, up to this many characters in all.
_MAX_REPARSED_CHARACTERS = 500_000
_TOO_DEEP = f"A spec may nest at most {MAX_DEPTH} levels deep."


def parse_yaml(doc: Document) -> Node:
    if _TAG_DIRECTIVE.search(doc.text):
        doc.report_fatal_error(
            "yaml-tag", Node(1, 1), "A spec has no YAML tags. Remove the `%TAG` line."
        )
    text, lines, reread = doc.text, doc.lines.copy(), 0
    while True:
        try:
            return _TreeBuilder(doc, blanked=bool(reread)).build_root(text)
        except yaml.MarkedYAMLError as error:
            reread += len(text) + 2_000
            if not _recover_from_error(doc, lines, error):
                _report_fatal_error(doc, error)
            if reread > _MAX_REPARSED_CHARACTERS and doc.errors:
                raise SpecError(doc.errors) from None
            if reread > 5 * _MAX_REPARSED_CHARACTERS:
                _report_fatal_error(doc, error)
            text = "\n".join(lines)


class _TreeBuilder:
    def __init__(self, doc: Document, blanked: bool) -> None:
        self.doc, self.blanked = doc, blanked
        self.anchors: dict[str, tuple[Node, int, int]] = {}
        self.size = self.deepest = 0

    def build_root(self, text: str) -> Node:
        self.events = yaml.parse(text, Loader=yaml.CSafeLoader)
        starts = (e for e in self.events if isinstance(e, yaml.DocumentStartEvent))
        roots = (self.build_node(next(self.events), 0) for _ in starts)
        filled = (root for root in roots if not is_null(root))
        root, extra = next(filled, None), next(filled, None)
        if root is None:
            message = "This file is empty. A spec starts with `format: 1`."
            self.doc.report_fatal_error("no-spec", Node(1, 1), message)
        if extra is not None:
            self.doc.report_error(
                "yaml-syntax", extra, "A file holds one spec. Move this one to its own."
            )
        return root

    def build_node(self, event: Any, depth: int) -> Node:
        mark, size = event.start_mark, self.size
        line, column = mark.line + 1, mark.column + 1
        node: Node
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                known = self.doc.suggest_name(event.anchor or "", self.anchors)
                message = f"No anchor `&{event.anchor}` ends before this.{known}"
                self.doc.report_error("yaml-syntax", Node(line, column), message)
                return Scalar(line, column, "", broken=True)
            node, grows, height = self.anchors[event.anchor or ""]
            self.count_size(Node(line, column), grows, depth + height)
            return node
        outer, self.deepest = self.deepest, 0
        if isinstance(event, yaml.ScalarEvent):
            broken = self.blanked and _BLANK in event.value
            node = Scalar(line, column, event.value, event.style or "", broken)
            # Long text counts for more, or an alias of it could multiply without limit.
            self.count_size(node, 1 + len(event.value) // 32, depth)
        else:
            self.count_size(Node(line, column), 1, depth)
            items = []
            while not isinstance(inner := next(self.events), yaml.CollectionEndEvent):
                items.append(self.build_node(inner, depth + 1))
            if isinstance(event, yaml.SequenceStartEvent):
                node = Sequence(
                    line, column, self.report_split_values(items, 1) if event.flow_style else items
                )
            else:
                node = Mapping(line, column)
                self.fill_mapping(
                    node, self.report_split_values(items, 2) if event.flow_style else items
                )
        if event.tag is not None:
            node = self.handle_tag(node, event.tag)
        if event.anchor is not None:
            self.anchors[event.anchor] = (node, self.size - size, self.deepest - depth)
        self.deepest = max(outer, self.deepest)
        return node

    def count_size(self, where: Node, size: int, depth: int) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            self.doc.report_fatal_error("too-large", where, _TOO_DEEP)
        if self.size > VALUES.maximum:
            self.doc.add_to_total(VALUES, self.size, where)

    def handle_tag(self, node: Node, tag: str) -> Node:
        if tag == "tag:yaml.org,2002:str" and isinstance(node, Scalar):
            return Scalar(node.line, node.column, node.text, '"')
        message = "A spec has no YAML tags. Remove this one."
        if tag.startswith("!") and isinstance(node, Scalar):
            intended = f"{tag[1:]} {node.text}".strip()
            message = f"YAML reads `!` as a tag. Write `not {intended}`."
        self.doc.report_error("yaml-tag", node, message)
        self.doc.suppress_cascading_errors(node)
        return Scalar(node.line, node.column, tag, broken=True)

    def report_split_values(self, items: list[Node], stride: int) -> list[Node]:
        """Report each value that a flow collection cut at a comma, and drop its pieces."""
        kept: list[Node] = []
        index = 0
        while index < len(items):
            kept += items[index : index + stride]
            index += stride
            head = kept[-1]
            if not isinstance(head, Scalar) or head.style or not head.text:
                continue
            pieces, end = [head.text], index
            unclosed = head.text.count("(") - head.text.count(")")
            while end < len(items) and isinstance(piece := items[end], Scalar):
                if stride == 1 and (unclosed <= 0 or len(pieces) > 20):
                    break
                if stride == 2 and not self.lacks_colon(piece, items[end + 1]):
                    break
                pieces.append(piece.text)
                unclosed += piece.text.count("(") - piece.text.count(")")
                end += stride
            if end > index and (stride == 2 or unclosed == 0):
                self.doc.report_error("split-at-comma", head, _format_split_advice(pieces))
                kept[-1], index = (Scalar(head.line, head.column, head.text, broken=True), end)
        return kept

    def lacks_colon(self, key: Scalar, value: Node) -> bool:
        if not (isinstance(value, Scalar) and is_null(value) and not value.text):
            return False
        end = key.column - 1 + len(key.text) + 2 * bool(key.style)
        return ":" not in key.text and not _COLON.match(self.doc.lines[key.line - 1], end)

    def fill_mapping(self, mapping: Mapping, items: list[Node]) -> None:
        doc = self.doc
        own: dict[str, Scalar] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key, Scalar):
                doc.report_error(
                    "yaml-syntax", key, "A key is a plain word. Quote text that has braces."
                )
            elif key.text in own:
                message = f"`{key.text}` is already on line {own[key.text].line}. Keep one."
                doc.report_error("duplicate-key", key, message)
                doc.suppress_cascading_errors(value)
            elif key.text == "<<" and not key.style:
                own[key.text] = key
                for merged in value.items if isinstance(value, Sequence) else [value]:
                    if not isinstance(merged, Mapping):
                        doc.report_error("yaml-syntax", merged, "`<<` merges mappings only.")
                        continue
                    for name, entry in merged.entries.items():
                        mapping.entries.setdefault(name, entry)
            else:
                own[key.text] = key
                value.key = value.key or key
                mapping.entries[key.text] = (key, value)


def _format_split_advice(pieces: list[str]) -> str:
    text = ", ".join(pieces)
    if all(piece.isdigit() for piece in pieces):
        return f"YAML splits this at the comma. Write `{'_'.join(pieces)}`."
    listed = f" For a list, write `[{text}]`." if all(map(str.isidentifier, pieces)) else ""
    return f'YAML splits this at the comma. Quote it: `"{text}"`.{listed}'


def _recover_from_error(doc: Document, lines: list[str], error: yaml.MarkedYAMLError) -> bool:
    """Report a recognised error and blank it out in `lines`. Returns whether parsing can resume."""
    context, problem = error.context or "", error.problem_mark
    if problem is None or problem.line >= len(lines):
        return False
    row, start = problem.line, problem.column
    line = lines[row]
    if "\t" in line and line.lstrip()[:1] in ("", "#"):
        # YAML 1.2 allows tabs before a comment and on an empty line. The parser does not.
        for other in range(row, len(lines)):
            if other == row or (lines[other][:1] == "\t" and lines[other].lstrip()[:1] in "#"):
                lines[other] = ""
        return True
    if error.context_mark and error.context_mark.line == row and "flow" not in context:
        start = error.context_mark.column
    if "alias" in context and line[start : start + 1] == "*":
        message = "YAML reads a bare `*` as an alias. For every status write `from: any`."
        doc.report_error("yaml-syntax", Node(row + 1, start + 1), message)
        end = start + 1
    elif tag := _TAGGED.search(line, max(start - 200, 0), problem.column + 1):
        start = tag.end() - 1
        value = _FLOW_VALUE.findall(line[start : start + 200])[0]
        intended = value.replace("!=", "≠").replace("!", "not ").replace("≠", "!=")
        intended = " ".join(intended.replace("&&", " and ").replace("||", " or ").split())
        doc.report_error(
            "yaml-tag", Node(row + 1, start + 1), f"YAML reads `!` as a tag. Write `{intended}`."
        )
        end = start + 1
    elif "flow mapping" in context and (brackets := _BRACKETS.match(line, start)):
        before = re.split(r"[{,]|: ", line[max(start - 200, 0) : start])[-1]
        if not before.strip() or before.rstrip()[-1] in "]}\"'":
            return False
        end = brackets.end()
        value = (before + brackets[0] + _FLOW_VALUE.findall(line[end : end + 200])[0]).strip()
        if _BLANK not in before:
            message = f'Inside `{{...}}`, quote a value that has brackets: `"{value}"`.'
            doc.report_error("yaml-syntax", Node(row + 1, start + 1), message)
    else:
        return False
    lines[row] = line[:start] + _BLANK * (end - start) + line[end:]
    return True


def _report_fatal_error(doc: Document, error: yaml.MarkedYAMLError) -> NoReturn:
    marks = [m for m in (error.problem_mark, error.context_mark) if m is not None]
    context = error.context or ""
    mark = next((m for m in marks if "".join(doc.lines[m.line : m.line + 1]).strip()), None)
    if "expected ':'" in (error.problem or "") or "quoted scalar" in context:
        mark = marks[-1]
    where = Node(mark.line + 1, mark.column + 1) if mark else Node(1, 1)
    if "nesting" in (error.problem or ""):  # the parser reads ahead, so it may see this first
        doc.report_fatal_error("too-large", where, _TOO_DEEP)
    source = doc.lines[where.line - 1]
    if "\t" in source[: len(source) - len(source.lstrip())]:
        message = "YAML does not indent with a tab. Use spaces."
        if others := sum(line.startswith("\t") for line in doc.lines[where.line :]):
            message += f" Later lines that start with one: {others}."
        doc.report_fatal_error("yaml-syntax", Node(where.line, source.index("\t") + 1), message)
    if source.startswith("```"):
        hint = "Remove the Markdown fence around the spec."
    elif any("\xa0" in line for line in doc.lines[max(where.line - 2, 0) : where.line]):
        hint = "This line or the one above has a no-break space (U+00A0). Type a plain one."
    elif "quoted scalar" in context:
        hint = "Close this quote, and write a backslash in double quotes twice."
    elif re.search(r""": +(['"]).*?\1 *$""", source[max(where.column - 200, 0) : where.column - 1]):
        hint = "This value only starts with quotes. Put the whole of it in the other kind."
    elif "flow" in context:
        hint = f"Close the bracket from line {marks[-1].line + 1}, or add a missing comma."
    else:
        hint = "Check the indentation, and quote all of a value that has `: ` or a symbol first."
    doc.report_fatal_error("yaml-syntax", where, f"This is not valid YAML: {error.problem}. {hint}")
