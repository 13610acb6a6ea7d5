"""The values that a host and `plan_commands` exchange. Durations are in seconds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..handlers import Event
from .run import Run
from .timers import Deadline


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `Loop` that the policy reads. docs/loop.md describes them."""

    may_send: Collection[str]
    idempotent_effects: Collection[str]
    max_failures: int
    decide_timeout: float
    effect_timeout: float
    pause: float
    poll: float


class Outcome(NamedTuple):
    """How a call of `decide` or of a handler ended."""

    event: Event | None = None
    delay: float | None = None
    failure: str | None = None
    """For example "raised KeyError at app.py:7". It is stored, so it quotes no value."""
    has_raised: bool = False


class EffectResult(NamedTuple):
    effect_id: str
    effect_name: str
    attempt: int
    outcome: Outcome

    @property
    def key(self) -> str:
        """The idempotency key of the step or the evidence that stores this result."""
        return f"{self.effect_id}#{self.attempt}"


class RunningEffect(NamedTuple):
    attempt: int
    duration: float
    holds: Mapping[str, int] = frozendict()
    """What it still counts for in `Inputs.overdue_holds`, if the plan cancels it."""


class Decision(NamedTuple):
    """A call of `decide` on the state at step `seq`. `outcome` is None while it runs."""

    seq: int
    duration: float
    outcome: Outcome | None = None


class Inputs(NamedTuple):
    """What the host knows besides the run. Mappings are by effect id."""

    options: Options
    decision: Decision | None = None
    results: Sequence[EffectResult] = ()
    running: Mapping[str, RunningEffect] = frozendict()
    running_elsewhere: Collection[str] = ()
    """Started effects for which another host is still responsible."""
    never_called: Collection[tuple[str, int]] = ()
    """The effect id and attempt of each `StartEffect` that this host did not execute."""
    is_draining: bool = False
    saturated_effects: Collection[str] = ()
    """The names of the effects for whose handlers the host has no capacity."""
    is_decide_saturated: bool = False
    overdue_holds: Sequence[Mapping[str, int]] = ()
    """For each cancelled handler that is still running: its entry of `map_capacity_holds`."""
    can_defer_clock_deadline: bool = False
    """The host honors `Plan.is_clock_deadline_deferred`."""


class StartEffect(NamedTuple):
    effect: Any
    attempt: int


class CancelEffect(NamedTuple):
    effect_id: str


class StartDecision(NamedTuple):
    state: Any
    refusal: Any


class CancelDecision(NamedTuple):
    pass


type Command = StartEffect | CancelEffect | StartDecision | CancelDecision


class Plan(NamedTuple):
    run: Run
    """Store its changes before executing any command. Plan again at its `wake_at`."""
    commands: list[Command]
    has_calls: bool
    """A call is running once the commands have been executed."""
    is_at_rest: bool
    """The run is parked, terminal, stalled or awaits a child, and has no call or work to do."""
    queued_effect: str | None = None
    """The name of the first effect that waits for capacity. `wake_at` does not cover it."""
    is_decision_queued: bool = False
    has_overdue_holds: bool = False
    """Plan again when a cancelled handler ends: until then, effects may have to wait for it."""
    fired_alarms: Sequence[Deadline] = ()
    is_clock_deadline_deferred: bool = False
    """The plan starts `decide`, and `wake_at` ignores the clocks: most calls end before it matters.

    If this one goes on, the host has to ask `clocks.find_clock_deadline`.
    """
