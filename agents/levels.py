"""Pure functions of one level's state, which is a run of spec/agent_budget.yaml."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import attrgetter

from ..generated.agent_budget import State
from .errors import BudgetExceeded, UnboundedRequest, create_error
from .records import Amounts, Meter, Usage

UNLIMITED = 10**15
"""The stored value of a limit that is not set."""
CHARGED_BUDGETS = ("tokens", "cost", "calls", "writes")

_WINDOW_MILLISECONDS = {"minute": 60_000, "day": 86_400_000}
_get_budgets = attrgetter(*Amounts._fields)
_get_allowances = attrgetter(*(f"allowed_{name}" for name in CHARGED_BUDGETS), "max_parallel")


def get_window(window: str, now: int) -> tuple[int, int]:
    """The start and end of the UTC calendar window that contains `now`, all in milliseconds."""
    if window == "never":
        return 0, UNLIMITED
    if length := _WINDOW_MILLISECONDS.get(window):
        return now - now % length, now - now % length + length
    return _get_month(now // _WINDOW_MILLISECONDS["day"])


@lru_cache(16)
def _get_month(day: int) -> tuple[int, int]:
    today = datetime.fromtimestamp(day * 86_400, UTC)
    start = datetime(today.year, today.month, 1, tzinfo=UTC)
    end = (start + timedelta(days=32)).replace(day=1)
    return int(start.timestamp()) * 1000, int(end.timestamp()) * 1000


def get_remaining(states: list[State], budget: str) -> int | None:
    """What all levels would admit if nothing were held, or None if none has a limit."""
    amounts = [
        getattr(state, f"allowed_{budget}") - getattr(state, budget).used
        for state in states
        if getattr(state, f"max_{budget}") < UNLIMITED
    ]
    return min(amounts, default=None)


def check_admission(states: list[State], amounts: Amounts, now: int) -> bool:
    """Return whether `amounts` fits now. Raises `BudgetExceeded` if waiting cannot help.

    The machine's `reserve` event makes the same test. This one finds the level and the amounts.
    """
    is_free = True
    for state in states:
        if now >= state.deadline:
            raise create_time_error(state, now)
        for name, amount, budget, allowance in zip(
            Amounts._fields, amounts, _get_budgets(state), _get_allowances(state), strict=True
        ):
            if amount > (allowance if amount else budget.limit) - budget.used:
                raise _create_limit_error(BudgetExceeded, state, name, amount, f"{amount:,}")
            is_free = is_free and amount <= budget.left
    return is_free


def create_time_error(state: State, now: int) -> BudgetExceeded:
    limit, used = (state.deadline - state.started_at) / 1000, (now - state.started_at) / 1000
    message = f"the time budget of {state.run_id!r} is exceeded: limit {limit:g} s, used {used:g} s"
    amounts = {"limit": limit, "used": used, "held": 0, "requested": None, "resets_at": None}
    return create_error(BudgetExceeded, message, budget="time", level=state.run_id, **amounts)


def create_unbounded_error(states: list[State], budget: str, reason: str) -> BudgetExceeded:
    state = next(state for state in states if getattr(state, f"max_{budget}") < UNLIMITED)
    return _create_limit_error(UnboundedRequest, state, budget, None, f"unknown, since {reason}")


def build_usage(state: State) -> Usage:
    tokens, cost, calls, writes, parallel = (_build_meter(state, name) for name in Amounts._fields)
    return Usage(
        state.run_id,
        state.parent or None,
        tokens,
        cost,
        calls,
        writes,
        parallel,
        total_tokens=state.past_tokens + tokens.used,
        total_cost=state.past_cost + cost.used,
        window=None if state.window == "never" else state.window,
        resets_at=_get_reset_time(state),
        deadline=state.deadline / 1000 if state.timeout < UNLIMITED else None,
    )


def _build_meter(state: State, name: str) -> Meter:
    budget, limit = getattr(state, name), getattr(state, f"max_{name}")
    return Meter(
        limit + getattr(state, f"extra_{name}", 0) if limit < UNLIMITED else None,
        budget.used - getattr(state, f"refunded_{name}", 0),
        budget.held,
        budget.overrun,
    )


def _get_reset_time(state: State) -> float | None:
    if state.window == "never":
        return None
    return get_window(state.window, state.window_start)[1] / 1000


def _create_limit_error(
    error_class: type[BudgetExceeded], state: State, name: str, amount: int | None, request: str
) -> BudgetExceeded:
    meter = _build_meter(state, name)
    limit = UNLIMITED if meter.limit is None else meter.limit
    unit = " micro-dollars" if name == "cost" else ""
    return create_error(
        error_class,
        f"the {name} budget of {state.run_id!r} cannot cover the request: limit {limit:,}{unit},"
        f" used {meter.used:,}, held {meter.held:,}, requested {request}",
        budget=name,
        level=state.run_id,
        limit=limit,
        used=meter.used,
        held=meter.held,
        requested=amount,
        resets_at=_get_reset_time(state),
    )
