"""A spec as its author wrote it, with names resolved and types checked.

Fields left out of comparison (lines, docs, examples) are not part of the spec's meaning.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from .expr import (
    BOOL,
    INT,
    Expr,
    Named,
    Type,
    Var,
    VarKind,
    make_comparison,
    make_difference,
    make_disjunction,
)
from .trace import Trace

Sender = Literal["loop", "world", "human", "timer", "child"]
StatusKind = Literal["active", "parked", "terminal"]
Reconcile = Literal["exact", "receipt", "release", "measured"]
Shortfall = Literal["deny", "refuse"]

NO_REASON = "none"
MAX_DATA_DEPTH = 100
BUILT_IN_CHECKS = (
    "terminal_is_final",
    "bounded_epochs",
    "parked_needs_human",
    "parked_has_exit",
    "next_action_or_alarm",
    "can_finish",
    "budgets_hold",
    "evidence_kept",
    "values_in_range",
    "nothing_dead",
)
CHILD_CHECKS = ("children_in_budget", "children_finish", "bounded_depth")
BUDGET_PARTS: tuple[VarKind, ...] = ("used", "held", "overrun", "denied")  # what a run stores


@dataclass(frozen=True, kw_only=True)
class Item:
    name: str
    doc: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, kw_only=True)
class Decl(Item):
    """A param, a field or an argument. For a field, `default` is its first value."""

    type: Type
    min: int | None = None
    max: int | None = None
    required: bool = False
    default: Any = None
    evidence: bool = False
    initial: Expr | None = None  # over params; it takes the place of a field's `default`

    def validate_value(self, value: object) -> str | None:
        """The end of an error message if `value` is outside the type or range, else None."""
        kind = self.type.kind
        if kind == "int":
            if not isinstance(value, int) or isinstance(value, bool):
                return "must be an int"
            if self.min is not None and value < self.min:
                return f"must be at least {self.min}"
            if self.max is not None and value > self.max:
                return f"must be at most {self.max}"
        elif kind == "bool" and not isinstance(value, bool):
            return "must be true or false"
        elif kind == "enum" and not (isinstance(value, str) and value in self.type.members):
            return f"must be one of {', '.join(self.type.values)}"
        elif kind == "text" and not isinstance(value, str):
            return "must be text"
        elif kind == "data" and not _is_json(value, MAX_DATA_DEPTH):
            return f"must be JSON, at most {MAX_DATA_DEPTH} levels deep"
        return None


def _is_json(value: object, depth: int) -> bool:
    if isinstance(value, dict | frozendict):
        return depth > 0 and all(
            isinstance(key, str) and _is_json(item, depth - 1) for key, item in value.items()
        )
    if isinstance(value, list):
        return depth > 0 and all(_is_json(item, depth - 1) for item in value)
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, str | int)


@dataclass(frozen=True, kw_only=True)
class StatusAction:
    """The `entry` or `exit` of a status or group."""

    set: frozendict[str, Expr]
    emit: tuple[Emission, ...]
    line: int = field(compare=False)


@dataclass(frozen=True, kw_only=True)
class Status(Item):
    """A leaf status. Its name includes its groups, as in `forward.paying`."""

    kind: StatusKind
    waits: str | None = None
    endless: str | None = None
    parent: str | None = None  # the innermost group that holds it
    entry: StatusAction | None = None
    exit: StatusAction | None = None


@dataclass(frozen=True, kw_only=True)
class Group(Item):
    """A group of statuses. The loader has replaced each use of its name by leaves."""

    leaves: tuple[str, ...] = field(compare=False)  # at any depth
    initial: str | None = field(compare=False)  # a leaf
    parent: str | None = None
    entry: StatusAction | None = None
    exit: StatusAction | None = None


@dataclass(frozen=True, kw_only=True)
class Budget(Item):
    limit: Expr
    unit: str = field(compare=False)
    source: str = field(compare=False)
    reconcile: Reconcile
    clock: str | None = None
    on_shortfall: Shortfall = "deny"

    @cached_property
    def parts(self) -> frozendict[str, Expr]:
        """What an expression can read of this budget, by the name after the dot."""
        used, held = Var("used", self.name, INT), Var("held", self.name, INT)
        limit = Named(f"{self.name}.limit", self.limit, INT)
        exhausted = make_comparison(">", used, limit)
        if self.on_shortfall == "deny":
            exhausted = make_disjunction(Var("denied", self.name, BOOL), exhausted)
        parts: dict[str, Expr] = {
            "limit": limit,
            "used": used,
            "held": held,
            "left": Named(
                f"{self.name}.left", make_difference(make_difference(limit, used), held), INT
            ),
            "overrun": Var("overrun", self.name, INT),
            "exhausted": Named(f"{self.name}.exhausted", exhausted, BOOL),
        }
        return frozendict(parts)


@dataclass(frozen=True)
class Withdrawal:
    """While `when` holds the runtime does not start the effect; `fire` then settles its ticket."""

    when: Expr
    fire: str | None


@dataclass(frozen=True)
class Cancellation:
    """Once `when` holds in the parent, the runtime sends the event `send` to each open child."""

    when: Expr
    send: str


@dataclass(frozen=True, kw_only=True)
class Child:
    """The run that an effect starts. The effect's `args` are its params, within their ranges."""

    machine: str
    path: str = field(compare=False)  # its key in `Machine.family`
    line: int = field(compare=False)
    cancel: Cancellation | None
    delegated: tuple[str, ...]  # the budgets that it draws from the parent
    # The child's limit on each delegated budget, over the effect's `args`.
    limits: frozendict[str, Expr] = field(compare=False)


@dataclass(frozen=True, kw_only=True)
class Effect(Item):
    args: frozendict[str, Decl]
    spend: frozendict[str, Expr]
    reserve: frozendict[str, Expr]
    withdraw: Withdrawal | None = None
    child: Child | None = None


@dataclass(frozen=True)
class Emission:
    effect: str
    args: frozendict[str, Expr]  # every argument, in the effect's order, with defaults filled in


@dataclass(frozen=True, kw_only=True)
class Case:
    sources: tuple[str, ...]
    when: Expr
    to: str | None
    set: frozendict[str, Expr]
    append: frozendict[str, Expr]
    spend: frozendict[str, Expr]
    emit: tuple[Emission, ...]
    renews_epoch: str | None
    reset: tuple[str, ...] = ()
    line: int = field(compare=False)


@dataclass(frozen=True, kw_only=True)
class Event(Item):
    by: Sender
    args: frozendict[str, Decl]  # with `ticket`, last, if the event settles
    settles: tuple[str, ...]
    charge: frozendict[str, Expr]
    cases: tuple[Case, ...]

    @property
    def is_loop(self) -> bool:
        """Whether the rules of loop events apply, as they do to a timer event."""
        return self.by in ("loop", "timer")

    @cached_property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(status for case in self.cases for status in case.sources))


@dataclass(frozen=True, kw_only=True)
class StopRule(Item):
    sources: tuple[str, ...]
    when: Expr
    to: str
    set: frozendict[str, Expr]
    emit: tuple[Emission, ...]


@dataclass(frozen=True, kw_only=True)
class Alarm(Item):
    when: Expr
    after: Expr  # seconds
    fire: str | None
    reset_by: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Invariant(Item):
    when: Expr | None
    then: Expr


@dataclass(frozen=True, kw_only=True)
class Formula(Item):
    """A define, or something that must be possible."""

    value: Expr


@dataclass(frozen=True, kw_only=True)
class Scenario(Item):
    trace: Trace


@dataclass(frozen=True, kw_only=True)
class Waiver(Item):
    """The name is the id of the waived check."""

    reason: str = field(compare=False)


@dataclass(frozen=True)
class Upgrade:
    """How names in a state stored under an earlier revision map to this one, by section."""

    renamed: frozendict[str, frozendict[str, str]] = frozendict()  # old name to new name
    dropped: frozendict[str, tuple[str, ...]] = frozendict()


@dataclass(frozen=True, kw_only=True)
class Spec(Item):
    params: frozendict[str, Decl]
    fields: frozendict[str, Decl]
    budgets: frozendict[str, Budget]
    defines: frozendict[str, Formula] = field(compare=False)
    initial: str
    statuses: frozendict[str, Status]
    effects: frozendict[str, Effect]
    events: frozendict[str, Event]
    stop: tuple[StopRule, ...]
    alarms: frozendict[str, Alarm]
    invariants: frozendict[str, Invariant]
    possible: frozendict[str, Formula] = field(compare=False)
    scenarios: frozendict[str, Scenario] = field(compare=False)
    measure: tuple[Expr, ...] = field(compare=False)
    upgrade: Upgrade = field(compare=False)
    groups: frozendict[str, Group] = frozendict()
    waivers: frozendict[str, Waiver] = frozendict()
    # Each effect and argument that some expression reads as `sum(EFFECT.ARG)`.
    sums: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    @cached_property
    def status(self) -> Var:
        return Var("status", "status", Type("enum", tuple(self.statuses)))

    @cached_property
    def reason(self) -> Var:
        reasons = (NO_REASON, *self.events, *(rule.name for rule in self.stop))
        return Var("reason", "reason", Type("enum", reasons))

    @cached_property
    def ticketed(self) -> tuple[str, ...]:
        """The effects that some event settles. Only these are ever open."""
        settled = {effect for event in self.events.values() for effect in event.settles}
        return tuple(name for name in self.effects if name in settled)

    @cached_property
    def children(self) -> frozendict[str, Child]:
        """By effect."""
        return frozendict({name: e.child for name, e in self.effects.items() if e.child})

    @cached_property
    def timer_alarms(self) -> tuple[Alarm, ...]:
        """The alarms that fire a `by: timer` event. Proofs know the time of these only."""
        return tuple(
            a for a in self.alarms.values() if a.fire and self.events[a.fire].by == "timer"
        )

    def list_ancestry(self, status: str) -> list[Status | Group]:
        """The groups that hold a status, outermost first, and then the status itself."""
        ancestry: list[Status | Group] = [self.statuses[status]]
        while (parent := ancestry[0].parent) is not None:
            ancestry.insert(0, self.groups[parent])
        return ancestry

    def select_statuses(self, *kinds: StatusKind) -> tuple[str, ...]:
        return tuple(name for name, status in self.statuses.items() if status.kind in kinds)
