"""What is reported about a bad spec."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal
lazy import difflib

Code = Literal[
    "no-spec",
    "unreadable",
    "too-large",
    "yaml-syntax",
    "yaml-tag",
    "split-at-comma",
    "duplicate-key",
    "unknown-key",
    "missing-key",
    "conflicting-keys",
    "bad-value",
    "bad-format",
    "bad-name",
    "duplicate-name",
    "unknown-name",
    "expression-syntax",
    "type-mismatch",
    "not-constant",
    "out-of-scope",
    "circular-define",
    "budget-misuse",
    "never-settled",
    "wrong-status-kind",
    "wrong-event",
    "bad-child",
    "bad-waiver",
]


@dataclass(frozen=True)
class Diagnostic:
    code: Code
    line: int  # from 1
    column: int  # from 1
    message: str  # ends with the corrected form or the nearest name, where there is one
    source: str = ""  # the line itself


class SpecError(Exception):
    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = sorted(dict.fromkeys(diagnostics), key=lambda d: (d.line, d.column))
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(f"{d.line}:{d.column}: {d.code}: {d.message}" for d in self.diagnostics)


def find_nearest_name(name: str, known: Iterable[str]) -> str | None:
    name = name.lower()
    by_lower = {candidate.lower(): candidate for candidate in known}
    words = list(by_lower)
    if len(words) > 30:
        # difflib is slow, so it only sees the words that share most pairs of letters.
        pairs = {name[at : at + 2] for at in range(len(name) - 1)}
        words.sort(key=lambda w: abs(len(w) - len(name)) - 2 * sum(map(w.__contains__, pairs)))
        del words[10:]
    matches = difflib.get_close_matches(name, words, n=1)
    return by_lower[matches[0]] if matches else None


def format_choices(known: Collection[str]) -> str:
    listed = ", ".join(islice(known, 16))
    return f" Choose from: {listed}{', ...' if len(known) > 16 else '.'}" if known else ""
