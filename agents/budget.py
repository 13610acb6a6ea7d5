"""One level of a nested budget, and what is done under it."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from ..generated import agent_budget
from ..runtime.encoding import check_count, check_name
from .ledger import Hold, Ledger, Path
from .levels import CHARGED_BUDGETS, UNLIMITED, build_usage
from .records import Amounts, Charge, Receipt, Usage
from .tools import wrap_tool
from .waiting import reserve_hold, reserve_hold_async, run_in_thread

if TYPE_CHECKING:
    from .clients import AsyncClient, Client
    from .governor import Governor

_LIMIT_NAMES = (*(f"max_{name}" for name in Amounts._fields), "timeout")


class Budget:
    """What is reserved here is also reserved at each enclosing level. Threads may share it."""

    def __init__(self, governor: Governor, path: Path) -> None:
        self._governor, self._ledger = governor, governor._ledger
        self.path, self.name = path, path[-1]

    def __repr__(self) -> str:
        return f"<Budget {' / '.join(self.path)}>"

    def create_http_client(self, **options: Any) -> Client:
        """An `httpx2.Client` for an SDK's `http_client`. docs/agents.md lists the `options`."""
        from .clients import Client  # needs the extra `agents`

        return Client(self._governor._call_context, self.path, **options)

    def create_async_http_client(self, **options: Any) -> AsyncClient:
        """As `create_http_client`, for asyncio."""
        from .clients import AsyncClient

        return AsyncClient(self._governor._call_context, self.path, **options)

    def wrap_tool[**P, R](
        self, function: Callable[P, R], *, writes: int = 0, requires_approval: bool = False
    ) -> Callable[P, R]:
        """Return `function` with the same signature. Each call first spends `writes`."""
        _check_amounts({"writes": writes})
        return wrap_tool(self._ledger, self.path, function, writes, requires_approval)

    def reserve(
        self, *, tokens: int = 0, cost: int = 0, calls: int = 1, writes: int = 0
    ) -> Reservation:
        """A context manager that holds these amounts and one of `max_parallel`."""
        _check_amounts({"tokens": tokens, "cost": cost, "calls": calls, "writes": writes})
        return Reservation(self._ledger, self.path, Amounts(tokens, cost, calls, writes, 1))

    def get_usage(self) -> Usage:
        return build_usage(self._ledger.read_level(self.name))

    def list_receipts(self) -> list[Receipt]:
        """The charges of this level and of those inside it, oldest first."""
        receipts = []
        for record in self._ledger.store.history(self.name):
            if record.event in ("settle", "correct"):
                args = record.args
                amounts = {
                    n: args.get(n, 0) - args.get(f"refunded_{n}", 0) for n in CHARGED_BUDGETS
                }
                receipts.append(
                    Receipt(
                        record.at,
                        args.get("outcome", "corrected"),
                        model=args.get("model", ""),
                        price_version=args.get("price_version", ""),
                        detail=args.get("detail", {}),
                        **amounts,
                    )
                )
        return receipts

    def top_up(
        self,
        *,
        actor: str,
        tokens: int = 0,
        cost: int = 0,
        calls: int = 0,
        writes: int = 0,
        seconds: float = 0,
    ) -> None:
        """Add to this level's limits until its window ends. `seconds` moves its deadline."""
        check_name("actor", actor)
        args = {"tokens": tokens, "cost": cost, "calls": calls, "writes": writes}
        _check_amounts(args)
        args["time"] = _convert_seconds("seconds", seconds)
        with self._ledger.store.transaction(run_ids=[self.name]) as transaction:
            state = self._ledger.load_level(transaction, self.name)
            for name, amount in args.items():
                limit_name = "timeout" if name == "time" else f"max_{name}"
                if amount and getattr(state, limit_name) == UNLIMITED:
                    raise ValueError(f"the budget {self.name!r} has no {limit_name} to top up")
            transaction.send(self.name, "top_up", args, by="human", actor=actor)

    def set_limits(self, *, actor: str, **limits: float | None) -> None:
        """Replace the given limits of `open_budget`. None removes one. Usage is kept."""
        check_name("actor", actor)
        stored_limits = convert_limits(limits)
        with self._ledger.store.transaction(run_ids=[self.name]) as transaction:
            state = self._ledger.load_level(transaction, self.name)
            args = {name: getattr(state, name) for name in _LIMIT_NAMES} | stored_limits
            try:
                transaction.send(self.name, "set_limits", args, by="human", actor=actor)
            except agent_budget.Refused:
                raise ValueError(
                    f"max_parallel cannot be below the {state.parallel.held} calls in progress"
                ) from None


class Reservation:
    """Entering waits while other holds are in the way, and raises `BudgetExceeded`."""

    def __init__(self, ledger: Ledger, path: Path, amounts: Amounts) -> None:
        self._ledger, self._path, self._amounts = ledger, path, amounts
        self._charge = Charge("unreported", *amounts[:4])
        self._hold: Hold | None = None
        self._was_entered = self._has_exited = False

    def record_usage(
        self,
        *,
        tokens: int | None = None,
        cost: int | None = None,
        calls: int | None = None,
        writes: int | None = None,
        price_version: str | None = None,
    ) -> None:
        """Set the totals to charge. An amount that is never given is charged as reserved.

        After the block has ended, this corrects the charge.
        """
        if self._hold is None:
            raise RuntimeError("record_usage needs `with budget.reserve(...) as reservation`")
        given = {"tokens": tokens, "cost": cost, "calls": calls, "writes": writes}
        changes: dict[str, Any] = {name: n for name, n in given.items() if n is not None}
        _check_amounts(changes)
        if price_version is not None:
            check_name("price_version", price_version)
            changes["price_version"] = price_version
        self._charge = self._charge._replace(outcome="reported", **changes)
        if self._has_exited:
            self._store_charge()

    def __enter__(self) -> Self:
        self._mark_entered()
        self._hold = reserve_hold(self._ledger, self._path, lambda _: self._amounts)
        return self

    def __exit__(self, *_: object) -> None:
        self._store_charge()

    async def __aenter__(self) -> Self:
        self._mark_entered()
        self._hold = await reserve_hold_async(self._ledger, self._path, lambda _: self._amounts)
        return self

    async def __aexit__(self, error_class: object, *_: object) -> None:
        if error_class is None:
            await run_in_thread(self._store_charge)
        else:  # it may be GeneratorExit, after which nothing can be awaited
            self._store_charge()

    def _mark_entered(self) -> None:
        if self._was_entered:
            raise RuntimeError("a reservation can be entered once; call budget.reserve again")
        self._was_entered = True

    def _store_charge(self) -> None:
        assert self._hold is not None
        self._has_exited = True
        self._ledger.settle(self._hold, self._charge)


def convert_limits(limits: Mapping[str, Any]) -> dict[str, int]:
    """Validate limits, and return them as the spec's arguments."""
    converted = {}
    for name, value in limits.items():
        if name not in _LIMIT_NAMES:
            raise TypeError(f"{name} is not a limit; the limits are {', '.join(_LIMIT_NAMES)}")
        if value is None:
            value = UNLIMITED
        elif name == "timeout":
            value = _convert_seconds(name, value)
        else:
            _check_amounts({name: value})
        converted[name] = value
    return converted


def _check_amounts(amounts: Mapping[str, Any]) -> None:
    for name, value in amounts.items():
        check_count(name, value)
        if value is None or value >= UNLIMITED:
            raise ValueError(f"{name} must be an int below 10**15, not {value!r}")


def _convert_seconds(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 10**9:
        raise ValueError(f"{name} must be a number of seconds from 0 to below 10**9, not {value!r}")
    return math.ceil(value * 1000)
