"""What `decide` and the handlers may declare and return."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any

Event = tuple[str, Mapping[str, object]]


@dataclass(frozen=True)
class Delay:
    """Do not ask `decide` about this run for `seconds`. `result` is the event to send now."""

    seconds: float
    result: Event | None = None

    def __post_init__(self) -> None:
        if not (self.seconds >= 0 and math.isfinite(self.seconds)):
            raise ValueError(f"seconds must be finite and at least 0, not {self.seconds}")


def idempotent(handler: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a handler safe to repeat. It is called as `handler(effect, replay=BOOL)`."""

    @wraps(handler)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return handler(*args, **kwargs)

    vars(wrapper)["idempotent"] = True
    return (
        inspect.markcoroutinefunction(wrapper) if inspect.iscoroutinefunction(handler) else wrapper
    )


def is_idempotent(handler: Callable[..., Any]) -> bool:
    return getattr(handler, "idempotent", None) is True
