"""Opens budgets, and takes an operator's decisions."""

import os
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

from ..generated import agent_budget
from ..runtime import Finding, RunExists, Store, UnknownRun
from ..runtime.encoding import check_name
from ..runtime.storage.database import Mode
from .budget import Budget, convert_limits
from .ledger import Ledger
from .levels import UNLIMITED
from .records import Price
from .tools import list_pending_ids, withdraw_abandoned_approvals

if TYPE_CHECKING:
    from .calls import CallContext


class Governor:
    """The budgets in a SQLite file or in PostgreSQL. Threads and forked processes may share it.

    `prices` take precedence over genai-prices, by exact model name. Another host charges this
    process's holds once it has not renewed them for `lease_seconds`. `mode` and `clock` are
    those of `Store`.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        *,
        prices: Mapping[str, Price] | None = None,
        price_version: str | None = None,
        lease_seconds: float = 30,
        mode: Mode = "create",
        clock: Callable[[], float] | None = None,
    ) -> None:
        if not 0 < lease_seconds <= 86_400:
            raise ValueError(f"lease_seconds must be above 0 and at most 86400: {lease_seconds!r}")
        if price_version is not None:
            check_name("price_version", price_version)
        self._prices, self._price_version = dict(prices or {}), price_version
        for model, price in self._prices.items():
            if not isinstance(price, Price):
                raise TypeError(f"prices[{model!r}] must be a statebound.agents.Price")
        self.store = Store(location, [agent_budget], mode=mode, clock=clock)
        self._ledger, self._mode = Ledger(self.store, lease_seconds), mode

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._ledger.store_deferred_charges()
        self.store.close()

    def open_budget(
        self,
        name: str,
        *,
        parent: Budget | None = None,
        max_tokens: int | None = None,
        max_cost: int | None = None,
        max_calls: int | None = None,
        max_writes: int | None = None,
        max_parallel: int | None = None,
        timeout: float | None = None,
        window: Literal["minute", "day", "month"] | None = None,
    ) -> Budget:
        """Open the level `name`, or create it. `max_cost` is in micro-dollars.

        Raises ValueError if the level exists and an argument differs from what is stored.
        """
        check_name("name", name)
        if window not in (None, "minute", "day", "month"):
            raise ValueError(f"window must be 'minute', 'day' or 'month', not {window!r}")
        if parent is not None and not isinstance(parent, Budget):
            raise TypeError(f"parent must be a Budget, not {parent!r}")
        if parent and self.get_budget(parent.name).path != parent.path:
            raise ValueError(f"the parent {parent.name!r} belongs to another store")
        limits = {
            "max_tokens": max_tokens,
            "max_cost": max_cost,
            "max_calls": max_calls,
            "max_writes": max_writes,
            "max_parallel": max_parallel,
            "timeout": timeout,
        }
        stored_limits = convert_limits(limits)
        params = {"parent": parent and parent.name, "window": window}
        params = {key: value for key, value in params.items() if value}
        with suppress(RunExists), self.store.transaction(run_ids=[name]) as transaction:
            transaction.create(agent_budget, name, **params)
            args = stored_limits | {"now": int(transaction.now * 1000)}
            transaction.send(name, "initialize", args, by="world")
        budget, state = self.get_budget(name), self.store.load(name)
        for key, value in (params | stored_limits).items():
            if value != UNLIMITED and (stored := getattr(state, key)) != value:
                stored = stored / 1000 if key == "timeout" and stored != UNLIMITED else stored
                stored = None if stored in (UNLIMITED, "", "never") else stored
                remedy = "change it with set_limits" if key in limits else "use another name"
                raise ValueError(
                    f"the budget {name!r} exists with {key}={stored!r},"
                    f" not {limits.get(key, value)!r}; {remedy}"
                )
        return budget

    def get_budget(self, name: str) -> Budget:
        """Open an existing level. Raises `statebound.runtime.UnknownRun`."""
        path: tuple[str, ...] = ()
        while name or not path:
            try:
                state = self.store.load(name)
            except UnknownRun:
                state = None
            if not isinstance(state, agent_budget.State) or state.status != "open":
                raise UnknownRun(f"there is no budget {name!r}")
            path, name = (name, *path), state.parent
        return Budget(self, path)

    def list_budgets(self) -> list[Budget]:
        """All levels in order of name, each followed by those inside it."""
        summaries = self.store.runs(machine=agent_budget.MACHINE, status="open")
        return sorted((self.get_budget(s.run_id) for s in summaries), key=lambda b: b.path)

    def list_approvals(self) -> list[Finding]:
        """The doctor's finding for each tool call that awaits approval. `run_id` identifies it."""
        if not (approval_ids := list_pending_ids(self.store)):
            return []  # the doctor would load every level
        if self._mode != "read":
            withdraw_abandoned_approvals(self.store, approval_ids)
        findings = self.store.doctor(options=shlex.join(["--store", self.store.location]))
        return [f for f in findings if (f.machine, f.kind) == (agent_budget.MACHINE, "parked")]

    def approve_call(self, approval_id: str, *, actor: str) -> None:
        self._send_decision(approval_id, "approve", actor)

    def reject_call(self, approval_id: str, *, actor: str) -> None:
        self._send_decision(approval_id, "reject", actor)

    def _send_decision(self, approval_id: str, event: str, actor: str) -> None:
        check_name("actor", actor)
        check_name("approval_id", approval_id)
        withdraw_abandoned_approvals(self.store, [approval_id])
        try:
            self.store.send(approval_id, event, by="human", actor=actor)
        except agent_budget.Refused:
            status = self.store.load(approval_id).status
            raise ValueError(f"{approval_id!r} does not await approval: it is {status}") from None

    @cached_property
    def _call_context(self) -> CallContext:
        from .calls import CallContext  # needs the extra `agents`

        return CallContext(self._ledger, self._prices, self._price_version)
