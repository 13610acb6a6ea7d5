"""Completion, hover, go to definition and rename."""

import re

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from ...language.loader.index import SpecIndex, list_completions
from .positions import Buffer

_SYNTAX_CODES = ("yaml-syntax", "yaml-tag", "split-at-comma", "expression-syntax")


def complete_word(buffer: Buffer, offset: int) -> list[types.CompletionItem]:
    return [
        types.CompletionItem(word) for word in list_completions(buffer.text, buffer.path, offset)
    ]


def describe_name(buffer: Buffer, offset: int) -> types.Hover | None:
    """Plain text, so that a spec's `doc` is never read as markup."""
    if not (occurrence := SpecIndex(buffer.text, buffer.path).find_occurrence(offset)):
        return None
    declaration = occurrence.declaration
    source = "" if declaration.kind == "key" else buffer.get_rest_of_line(declaration.start)
    parts = (f"{declaration.kind} {declaration.name}", source[:300], declaration.doc)
    contents = types.MarkupContent(types.MarkupKind.PlainText, "\n\n".join(filter(None, parts)))
    return types.Hover(contents, buffer.make_range(occurrence.start, occurrence.end))


def find_definition(buffer: Buffer, offset: int) -> types.Location | None:
    occurrence = SpecIndex(buffer.text, buffer.path).find_occurrence(offset)
    if occurrence is None or occurrence.declaration.kind == "key":
        return None
    start, key = occurrence.declaration.start, occurrence.declaration.key
    return types.Location(buffer.uri, buffer.make_range(start, start + len(key)))


def rename_symbol(buffer: Buffer, offset: int, new_name: str) -> types.WorkspaceEdit:
    """Raises `JsonRpcException` if the rename would add an error to the file."""
    index = SpecIndex(buffer.text, buffer.path)
    target = index.find_occurrence(offset)
    if target is None or target.declaration.kind == "key":
        raise _make_rejection("There is no declared name at the cursor.")
    spans = sorted(
        {(o.start, o.end) for o in index.occurrences if o.declaration == target.declaration}
    )
    # The loader cannot say what a word means on a line that it could not parse.
    unparsed_lines = index.skipped_lines + [
        e.source for e in index.errors if e.code in _SYNTAX_CODES
    ]
    if any(re.search(rf"\b{re.escape(target.declaration.key)}\b", line) for line in unparsed_lines):
        raise _make_rejection("The name occurs on a line with a syntax error. Correct that first.")
    text = buffer.text
    for start, end in reversed(spans):
        text = text[:start] + new_name + text[end:]
    renamed = SpecIndex(text, buffer.path)
    if len(renamed.skipped_lines) > len(index.skipped_lines) or len(renamed.errors) > len(
        index.errors
    ):
        known = {(error.line, error.code) for error in index.errors}
        causes = (
            error.message for error in renamed.errors if (error.line, error.code) not in known
        )
        raise _make_rejection(f"`{new_name}` would break the spec. {next(causes, '')}")
    edits = [types.TextEdit(buffer.make_range(start, end), new_name) for start, end in spans]
    return types.WorkspaceEdit(changes={buffer.uri: edits})


def _make_rejection(message: str) -> JsonRpcException:
    return JsonRpcException(message, types.LSPErrorCodes.RequestFailed)
