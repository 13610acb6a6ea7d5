"""Test cases: the params of a run, and the operations that are applied to it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...language.trace import Send

RUN_ID = "test:run"  # the colon exposes code that splits an effect id at the wrong separator
MISSING = sentinel("MISSING")


@dataclass(frozen=True)
class Restore:
    """Save the run, apply `changes` to the stored state, and load it.

    `changes` is by `Var.key`. The key `ticket.ARG` sets that argument of every open ticket.
    """

    changes: dict[str, Any] = field(default_factory=dict)
    adds_effect: bool = False  # as if the last step had emitted one
    migrates: bool = False  # the stored form is that of an earlier revision of the spec

    @property
    def alters_state(self) -> bool:
        return bool(self.changes) or self.adds_effect


@dataclass(frozen=True)
class LoadCorruptState:
    """Load a copy of the stored form that has `value` at `path`. The run is unaffected."""

    path: tuple[str | int, ...]
    value: Any = MISSING
    migrates: bool = False  # the stored form has the digest of an earlier revision


Operation = Send | Restore | LoadCorruptState


class TestCase(NamedTuple):
    params: dict[str, Any]
    operations: tuple[Operation, ...] = ()

    @property
    def alters_state(self) -> bool:
        """Whether it modifies a stored state, so that events alone do not lead to its end."""
        return any(isinstance(item, Restore) and item.alters_state for item in self.operations)

    def add_operations(self, *operations: Operation) -> TestCase:
        return TestCase(self.params, (*self.operations, *operations))


def parse_ticket(effect_id: str) -> tuple[int, int]:
    """The `Send.ticket` that names this effect."""
    _, seq, index = effect_id.rsplit(":", 2)
    return int(seq), int(index)
