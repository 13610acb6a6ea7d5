"""Plain values. Cost is in micro-dollars, and times are Unix timestamps."""

from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Literal, NamedTuple

type Outcome = Literal["reported", "not_billed", "unreported", "expired"]


class Amounts(NamedTuple):
    tokens: int = 0
    cost: int = 0
    calls: int = 0
    writes: int = 0
    parallel: int = 0


class Charge(NamedTuple):
    """The arguments of the spec's `settle` event, without the ticket."""

    outcome: Outcome
    tokens: int = 0
    cost: int = 0
    calls: int = 0
    writes: int = 0
    model: str = ""
    price_version: str = ""
    detail: dict[str, int] | None = None


@dataclass(frozen=True)
class Meter:
    """One budget of one level, in the current window. `limit` includes top-ups."""

    limit: int | None
    used: int
    held: int
    overrun: int

    @property
    def left(self) -> int | None:
        return None if self.limit is None else self.limit - self.used - self.held


@dataclass(frozen=True)
class Usage:
    """One level's usage, which includes that of the levels inside it."""

    name: str
    parent: str | None
    tokens: Meter
    cost: Meter
    calls: Meter
    writes: Meter
    parallel: Meter
    total_tokens: int
    """The usage of all windows."""
    total_cost: int
    window: str | None
    resets_at: float | None
    deadline: float | None


@dataclass(frozen=True)
class Receipt:
    """One charge. That of a `corrected` outcome is a difference, and may be negative."""

    at: float
    outcome: Outcome | Literal["corrected"]
    tokens: int
    cost: int
    calls: int
    writes: int
    model: str
    price_version: str
    """Empty if no price is known."""
    detail: dict[str, int]


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens. A cache price that is left out is that of `input`."""

    input: float | Decimal
    output: float | Decimal
    cache_read: float | Decimal | None = None
    cache_write: float | Decimal | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None and name.startswith("cache_"):
                continue
            try:
                is_valid = 0 <= Decimal(str(value)) < 10**6
            except InvalidOperation:
                is_valid = False
            if not is_valid:
                raise ValueError(f"{name} must be a number from 0 to below 10**6, not {value!r}")
