"""Helpers for the tests of `diff`."""

from textwrap import dedent

from statebound.language import loads
from statebound.language.replay import replay_trace
from statebound.verify.diff.compare import compare_specs
from support.small_specs import make_spec_text


def make_spec(body):
    """The text of a spec. By default its statuses are `todo` and `done`."""
    statuses = "" if "statuses:" in body else "\nstatuses: {todo: active, done: terminal}"
    return make_spec_text(dedent(body).strip("\n") + statuses)


def apply_edits(text, *edits):
    """`edits` alternate between a substring and its replacement."""
    for before, after in zip(edits[::2], edits[1::2], strict=True):
        assert before in text
        text = text.replace(before, after)
    return text


def find_changes(text, *edits, more="", effort=5):
    """By code and subject. The bound is omitted, since it follows from the other changes."""
    old = loads(text)
    changes = compare_specs(old, loads(apply_edits(text, *edits) + more), effort)
    for change in changes:
        if change.example and change.example.under == "old":
            list(replay_trace(old, change.example.trace))
    return {f"{c.code}: {c.subject}": c for c in changes if c.code != "bound-changed"}


def get_outcome(change):
    return {row.name: (row.old, row.new) for row in change.example.outcome}
