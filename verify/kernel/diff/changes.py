"""The result of comparing two specs. Plain data."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ....language.core import Machine
from ....language.digest import compute_fingerprint
from ....language.interpreter import Step
from ....language.trace import Trace

# A `warning` is an unknown `nothing_dead` or `can_finish`, which fails no command.
Level = Literal["breaking", "unknown", "behaviour", "compatible", "warning"]

# In the order of a report.
LEVELS: dict[str, Level] = {
    "name-removed": "breaking",
    "name-renamed": "breaking",
    "input-required": "breaking",
    "input-narrowed": "breaking",
    "type-changed": "breaking",
    "sender-changed": "breaking",
    "kind-changed": "breaking",
    "call-refused": "breaking",
    "check-failed": "breaking",
    "invariant-lost": "breaking",
    "assumption-added": "breaking",
    "stored-run-refused": "breaking",
    "stored-run-unsafe": "breaking",
    "undecided": "unknown",
    "outcome-changed": "behaviour",
    "call-accepted": "behaviour",
    "default-changed": "behaviour",
    "budget-changed": "behaviour",
    "effect-changed": "behaviour",
    "alarm-changed": "behaviour",
    "bound-changed": "behaviour",
    "name-added": "compatible",
    "range-changed": "compatible",
    "claim-changed": "compatible",
    "perhaps-dead": "warning",
}


class OutcomeRow(NamedTuple):
    """One part of the outcome under each spec. The values are JSON.

    The name is a variable's, or else stands in parentheses: `(call)`, `(effects)`.
    """

    name: str
    old: Any
    new: Any


@dataclass(frozen=True)
class Example:
    """A run that the interpreter has replayed."""

    trace: Trace
    under: Literal["old", "new"] = "old"  # the spec of which `trace` is a scenario
    outcome: tuple[OutcomeRow, ...] = ()  # after the last step
    # The new spec takes the run over after this many steps. None: it ran them all too.
    upgraded_after: int | None = None
    stored: Step | None = None  # where `trace` ends, as the new spec loads it
    then: Trace | None = None  # what follows from there, under the new spec


@dataclass(frozen=True)
class Change:
    code: str
    subject: str  # such as `event claim`; with the code, it tells the changes of one spec apart
    message: str
    line: int
    side: Literal["old", "new"] = "new"  # the spec that `line` is in
    example: Example | None = None

    @property
    def level(self) -> Level:
        return LEVELS[self.code]


def compute_revision_id(machine: Machine) -> str:
    """A fingerprint of all that a comparison reads, in the spec and in its descendants.

    Unlike the digest, it covers the claims. The ids of accepted changes derive from it.
    """
    own, *descendants = (
        compute_fingerprint((s, s.defines, s.possible, s.scenarios, s.measure, s.upgrade))
        for s in (member.spec for member in machine.list_family())
    )
    return compute_fingerprint((own, sorted(descendants))) if descendants else own


def make_undecided(change: Change, question: str) -> Change:
    """The report for a `change` that was neither shown nor ruled out."""
    message = (
        f"it is not decided whether {question}. Raise --effort, narrow a param's range, or add an"
        " invariant that says why it cannot happen"
    )
    return Change("undecided", f"{change.code} {change.subject}", message, change.line, change.side)
