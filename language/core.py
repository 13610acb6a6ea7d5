"""The small core that a spec is lowered to.

The interpreter, the prover and every template only evaluate or print this. None of them knows
what a budget is: admission and settlement are already ordinary conditions and assignments.

One step, once the event, its sender, its arguments, the status and the ticket have been checked:

1. Take the event's first branch whose `sources` and `when` hold, else refuse with `guard`.
2. Its first admission check whose `when` holds gives the result; with none, its `action` does.
3. Apply the action, close the ticket, and add one to `seq`.
4. In the new state, take the first rule whose `sources` and `when` hold. Apply its action unless
   its `to` is the status already.

A new run takes `initial_values`, applies `initial_action`, and continues at 4.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .expr import Expr, Var
from .model import Spec

REFUSAL_CODES = (
    "unknown_event",
    "not_allowed",
    "bad_argument",
    "terminal",
    "not_due",
    "wrong_status",
    "unknown_ticket",
    "guard",
    "exhausted",
    "insufficient",
    "busy",
)
# Generated code has no clock, so it never gives `not_due`.
UNTIMED_REFUSAL_CODES = tuple(code for code in REFUSAL_CODES if code != "not_due")


@dataclass(frozen=True)
class Emit:
    effect: str
    args: frozendict[str, Expr]
    holds: frozendict[str, Expr] | None  # by budget; None if the effect opens no ticket


@dataclass(frozen=True)
class Action:
    """Every expression here reads the state before the action."""

    to: str | None = None
    assign: frozendict[Var, Expr] = frozendict()  # fields, `reason` and budget parts
    append: frozendict[str, Expr] = frozendict()
    emit: tuple[Emit, ...] = ()
    # Each amount spent, reserved or charged, with its budget. Only proofs read these.
    amounts: tuple[tuple[str, Expr], ...] = ()

    def list_expressions(self) -> Iterator[Expr]:
        yield from (*self.assign.values(), *self.append.values())
        for emit in self.emit:
            yield from (*emit.args.values(), *(emit.holds or {}).values())

    def map_expressions(self, transform: Callable[[Expr], Expr]) -> Action:
        def map_values[Key](values: frozendict[Key, Expr]) -> frozendict[Key, Expr]:
            return frozendict({key: transform(value) for key, value in values.items()})

        return Action(
            self.to,
            map_values(self.assign),
            map_values(self.append),
            tuple(
                Emit(emit.effect, map_values(emit.args), emit.holds and map_values(emit.holds))
                for emit in self.emit
            ),
            tuple((name, transform(amount)) for name, amount in self.amounts),
        )


NO_ACTION = Action()


@dataclass(frozen=True)
class Refusal:
    code: str
    message: str


@dataclass(frozen=True)
class AdmissionCheck:
    """Ends a branch early. An action here is a denial: the event is accepted, its case is not."""

    when: Expr
    result: Refusal | Action


@dataclass(frozen=True)
class Branch:
    """The lowered form of a case. Several branches of one case have disjoint `sources`."""

    case_index: int
    sources: tuple[str, ...]
    when: Expr
    admission_checks: tuple[AdmissionCheck, ...]
    action: Action
    renews: bool  # whether applying `action` starts a new epoch


@dataclass(frozen=True)
class Rule:
    """The lowered form of a stop rule. Several of one name have disjoint `sources`."""

    name: str
    sources: tuple[str, ...]
    when: Expr
    action: Action


@dataclass(frozen=True)
class Timer:
    """An alarm that fires a `by: timer` event. The expressions read a non-terminal state."""

    event: str
    remaining: Expr  # the seconds until it is due; negative if it is overdue
    is_earliest: Expr  # it is armed, and no other timer is due earlier
    fires_next: Expr  # the same, with ties broken by alarm name, as the runtime does


@dataclass(frozen=True)
class Machine:
    spec: Spec
    initial_values: frozendict[
        Var, Any
    ]  # every state variable but the params, before stop rules run
    branches: frozendict[str, tuple[Branch, ...]]  # by event
    rules: tuple[Rule, ...]
    initial_action: Action = NO_ACTION  # `initial` expressions, and `entry` of the initial status
    timers: frozendict[str, Timer] = frozendict()  # by alarm
    without_clock: Machine | None = None  # set if there are timers
    path: str = field(default="", compare=False)  # of the spec's file, if it has one
    # Every spec that the loader read with this one, by `path`. Empty if no effect has a child.
    family: frozendict[str, Machine] = frozendict()

    @property
    def untimed(self) -> Machine:
        """The machine that generated code implements: it accepts a timer event at any time."""
        if self.without_clock is None:
            return self
        return replace(self.without_clock, path=self.path, family=self.family)

    def get_child(self, effect: str) -> Machine:
        """The machine that the effect starts."""
        return replace(self.family[self.spec.children[effect].path], family=self.family)

    def list_family(self) -> list[Machine]:
        """This machine and then each of its descendants, once each."""
        members, paths = [self], {self.path}
        for member in members:
            for effect, child in member.spec.children.items():
                if child.path not in paths:
                    paths.add(child.path)
                    members.append(member.get_child(effect))
        return members
