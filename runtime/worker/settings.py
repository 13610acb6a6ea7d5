"""A loop's callables and limits, validated against its machines before anything runs."""

import inspect
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from ..handlers import is_idempotent
from ..machine import Machine, get_child_effects
from ..policy.messages import Options

_COUNTS = ("max_failures", "max_runs")
_DURATIONS = ("decide_timeout", "effect_timeout", "drain_timeout", "pause", "lease", "poll")
_MAY_BE_ZERO = ("drain_timeout", "pause")
_MAY_BE_INFINITE = ("max_failures", "decide_timeout", "effect_timeout", "drain_timeout")
_MAX_VALUE = 10**9


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    machines: Mapping[str, Machine]
    decide: Mapping[str, Callable[[Any, Any], Any]]
    """By machine name."""
    execute: Mapping[str, Callable[..., Any]]
    charges: Collection[str]
    max_runs: int | None
    drain_timeout: float
    lease: float

    def __post_init__(self) -> None:
        if problems := [*self._check_numbers(), *self._check_callables()]:
            raise ValueError("the loop cannot start: " + "; ".join(problems))

    @cached_property
    def async_deciders(self) -> set[str]:
        """The machines whose `decide` needs no thread."""
        return {name for name, function in self.decide.items() if _is_async(function)}

    @cached_property
    def async_effects(self) -> set[str]:
        return {name for name, function in self.execute.items() if _is_async(function)}

    @cached_property
    def check_interval(self) -> float:
        """How often a run with calls has its lease renewed and its calls' durations checked."""
        return min(self.lease / 3, self.decide_timeout / 4, self.effect_timeout / 4)

    def _check_numbers(self) -> Iterator[str]:
        for name in (*_COUNTS, *_DURATIONS):
            value = getattr(self, name)
            if (value == math.inf and name in _MAY_BE_INFINITE) or (name, value) == (
                "max_runs",
                None,
            ):
                continue
            types = int if name in _COUNTS else int | float
            if not isinstance(value, types) or isinstance(value, bool):
                yield f"{name} must be {'an int' if name in _COUNTS else 'a number'}, not {value!r}"
            elif not (value >= 0 if name in _MAY_BE_ZERO else value > 0):
                bound = "at least" if name in _MAY_BE_ZERO else "more than"
                yield f"{name} must be {bound} 0, not {value}"
            elif value > _MAX_VALUE and name not in _MAY_BE_INFINITE:
                yield f"{name} must be at most {_MAX_VALUE:,}, not {value}"

    def _check_callables(self) -> Iterator[str]:
        if not self.machines:
            yield "it has no machine to serve"
        if not all(_accepts_arguments(each, None, None) for each in self.decide.values()):
            yield "decide must take (state, refusal)"
        for event in self.may_send:
            if not any(event in machine.EVENTS for machine in self.machines.values()):
                yield f"may_send has {event!r}, which is no event of {' or '.join(self.machines)}"
        for machine in self.machines.values():
            yield from (f"{machine.MACHINE}: {problem}" for problem in self._check_machine(machine))

    def _check_machine(self, machine: Machine) -> Iterator[str]:
        if machine.MACHINE not in self.decide:
            yield "decide has no function for this machine"
        for event, declaration in machine.EVENTS.items():
            if event in self.may_send and declaration["by"] != "loop":
                # Another machine may have a loop event of this name. This one still refuses it.
                if all(m.EVENTS.get(event, {}).get("by") != "loop" for m in self.machines.values()):
                    yield f"may_send cannot have {event}, which is sent by {declaration['by']}"
            elif event in self.may_send and declaration["settles"]:
                yield f"may_send cannot have {event}, which settles an effect"
        for effect in machine.EFFECTS:
            handler = self.execute.get(effect)
            if effect in get_child_effects(machine):
                continue
            if handler is None:
                yield f"execute has no handler for {effect}"
            elif is_idempotent(handler):
                if not _accepts_arguments(handler, None, replay=False):
                    yield f"the handler for {effect} must take (effect, replay=...)"
            elif not _accepts_arguments(handler, None):
                yield f"the handler for {effect} must take (effect)"
        for name, budget in machine.BUDGETS.items():
            if budget["reconcile"] == "measured" and not (budget["clock"] or name in self.charges):
                yield f"the budget {name} has no clock; if you charge it, pass charges=[{name!r}]"


def _is_async(function: Any) -> bool:
    """Another decorator may block before it returns a coroutine, so it is not unwrapped."""
    if isinstance(function, partial):
        return _is_async(function.func)
    if inspect.iscoroutinefunction(function):
        return True
    return inspect.iscoroutinefunction(type(function).__call__)


def _accepts_arguments(function: Callable[..., Any], *args: object, **kwargs: object) -> bool:
    # Another decorator may supply arguments, so only `idempotent` is unwrapped.
    try:
        signature = inspect.signature(function, follow_wrapped=is_idempotent(function))
        signature.bind(*args, **kwargs)
    except ValueError:  # a builtin with no signature
        return True
    except TypeError:
        return False
    return True
