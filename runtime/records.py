"""The values that a store returns, besides states. Times are Unix timestamps."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Summary:
    run_id: str
    machine: str
    status: str
    kind: str
    seq: int
    updated_at: float
    reason: str = "none"
    """The event or stop rule that parked or ended the run."""
    used: dict[str, int] = field(default_factory=dict, hash=False)
    """What the run has used of each budget."""
    parent_run_id: str | None = None


@dataclass(frozen=True)
class Record:
    """One accepted event, with the resulting status and the effects that it emitted."""

    seq: int
    at: float
    event: str
    args: dict[str, Any]
    by: str
    actor: str | None
    key: str | None
    spec: str
    status: str
    effects: list[dict[str, Any]]


@dataclass(frozen=True)
class Evidence:
    """An audit record: something other than a step that happened to a run after step `seq`."""

    seq: int
    at: float
    kind: Literal[
        "late",
        "in_doubt",
        "withdrawn",
        "handed_over",
        "retried",
        "dismissed",
        "upgraded",
        "cancel_refused",
        "imported",
    ]
    detail: dict[str, Any]


@dataclass(frozen=True)
class Unfinished:
    """An outbox entry: an effect that was emitted at step `seq` and is not complete."""

    id: str
    name: str
    args: dict[str, Any]
    spec: str
    seq: int
    phase: Literal["pending", "started", "returned", "in_doubt"]
    attempts: int
    since: float
    note: str | None


@dataclass(frozen=True)
class Finding:
    """One line of the doctor's report. `name` is the alarm, the reason or the effect's id."""

    kind: Literal[
        "alarm",
        "parked",
        "in_doubt",
        "unserved",
        "overdue",
        "stalled",
        "newer_revision",
        "unreadable",
        "refused_result",
    ]
    run_id: str
    machine: str
    name: str
    since: float
    message: str
    question: str | None = None
    context: dict[str, str] = field(default_factory=dict)
    """The other texts that came with the question."""
    commands: tuple[str, ...] = ()
    """Shell commands that deal with it. For a parked run, those that resume it come first."""
    seq: int | None = None
    """The step that the run was at. Pass it to `send` as `expected_seq`."""
    root_run_id: str | None = None
    """For a child, the run at the top of its tree."""


@dataclass(frozen=True)
class Replay:
    state: Any
    """The rebuilt state, or None if nothing could be rebuilt."""
    replayed: int
    unchecked: int
    """How many records, the run's creation included, precede the last change of revision."""
    crossings: list[str]
    differences: list[str]

    @property
    def ok(self) -> bool:
        """The whole journal was replayed and gave the stored run."""
        return not self.differences and not self.unchecked
