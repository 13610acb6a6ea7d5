"""Converts between offsets in a text and the positions of the protocol."""

import re
from bisect import bisect_right

from lsprotocol import types
from pygls.workspace import TextDocument

from ...language.loader.index import list_line_starts


class Buffer:
    """One version of an open file. The protocol ends lines only at CR and LF, unlike YAML."""

    def __init__(self, document: TextDocument) -> None:
        self.uri, self.path, self.version = document.uri, document.path, document.version
        self.text, self._count_units = document.source, document.position_codec.client_num_units
        self._starts = [0, *(match.end() for match in re.finditer(r"\r\n|[\r\n]", self.text))]
        self._yaml_starts = list_line_starts(self.text)

    def get_offset(self, position: types.Position) -> int:
        if position.line >= len(self._starts):
            return len(self.text)
        start = self._starts[position.line]
        line = self.get_rest_of_line(start)
        prefixes = range(1, len(line) + 1)
        return start + bisect_right(
            prefixes, position.character, key=lambda n: self._count_units(line[:n])
        )

    def get_yaml_offset(self, line: int, column: int) -> int:
        """`line` and `column` count from 1, as in a `Diagnostic`."""
        return min(
            self._yaml_starts[min(line, len(self._yaml_starts)) - 1] + column - 1, len(self.text)
        )

    def get_rest_of_line(self, offset: int) -> str:
        return re.split(r"[\r\n]", self.text[offset : offset + 10_000], maxsplit=1)[0]

    def make_range(self, start: int, end: int) -> types.Range:
        return types.Range(self._make_position(start), self._make_position(end))

    def _make_position(self, offset: int) -> types.Position:
        line = bisect_right(self._starts, offset) - 1
        return types.Position(line, self._count_units(self.text[self._starts[line] : offset]))
