"""Tool calls: write limits, and a person's approval of one call with its arguments."""

import inspect
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from functools import wraps
from typing import Any, cast

from ..generated import agent_budget
from ..runtime import Store, UnknownRun
from ..runtime.errors import UnreadableRun
from ..runtime.storage.leases import create_worker_id, is_held
from .arguments import ToolCall
from .errors import ApprovalRejected, create_error
from .ledger import Hold, Ledger, Path
from .records import Amounts
from .waiting import await_until_deadline, poll_until_result, poll_until_result_async, run_in_thread

# Long, because a renewal is a step, which outdates the `--expected-seq` of the doctor's commands.
_APPROVAL_LEASE_SECONDS = 86_400
_SWEEP_INTERVAL_SECONDS = 60


def list_pending_ids(store: Store) -> list[str]:
    summaries = store.runs(machine=agent_budget.MACHINE, status="awaiting_approval")
    return [summary.run_id for summary in summaries]


def withdraw_abandoned_approvals(store: Store, run_ids: Iterable[str]) -> None:
    """Withdraw each pending approval whose process has died or has let its lease expire."""
    for run_id in run_ids:
        with (
            suppress(UnknownRun, UnreadableRun),
            store.transaction(run_ids=[run_id]) as transaction,
        ):
            state = transaction.load(run_id)
            if state.status == "awaiting_approval" and not any(
                is_held(call_id, expiry / 1000, transaction.now)
                for call_id, expiry in (state.leases or {}).items()
            ):
                transaction.send(run_id, "withdraw", by="world")


def wrap_tool[**P, R](
    ledger: Ledger, path: Path, function: Callable[P, R], writes: int, requires_approval: bool
) -> Callable[P, R]:
    if not callable(function):
        raise TypeError("wrap_tool takes a function; apply the framework's decorator to its result")
    amounts = Amounts(writes=writes)

    def try_spend() -> Hold | None:
        return ledger.try_reserve(path, lambda _: amounts, is_spent=True)

    @wraps(function)
    def call_tool(*args: P.args, **kwargs: P.kwargs) -> R:
        if requires_approval:
            approval = _Approval(ledger, path, amounts, function, args, kwargs)
            try:
                approval.request_decision()
                poll_until_result(approval.read_decision)
            finally:
                approval.withdraw_request()
        poll_until_result(try_spend)
        if requires_approval:
            approval.check_arguments()  # again, since `try_spend` may have waited
        return function(*args, **kwargs)

    async def admit_call(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Hold:
        if requires_approval:
            approval = _Approval(ledger, path, amounts, function, args, kwargs)
            try:
                await run_in_thread(approval.request_decision)
                await poll_until_result_async(approval.read_decision)
            finally:
                approval.withdraw_request()
        hold = await poll_until_result_async(try_spend)
        if requires_approval:
            approval.check_arguments()  # again, since other tasks have run
        return hold

    @wraps(function)
    async def call_async_tool(*args: P.args, **kwargs: P.kwargs) -> Any:
        hold = await admit_call(args, kwargs)
        return await await_until_deadline(hold, cast(Any, function(*args, **kwargs)))

    @wraps(function)
    async def iterate_async_tool(*args: P.args, **kwargs: P.kwargs) -> AsyncIterator[Any]:
        hold, end = await admit_call(args, kwargs), object()
        async with aclosing(cast(Any, function(*args, **kwargs))) as items:
            while (item := await await_until_deadline(hold, anext(items, end))) is not end:
                yield item

    candidates = function, type(function).__call__
    if any(map(inspect.isasyncgenfunction, candidates)):
        return cast(Callable[P, R], iterate_async_tool)
    is_async = any(map(inspect.iscoroutinefunction, candidates))
    return cast(Callable[P, R], call_async_tool) if is_async else call_tool


class _Approval:
    """A run for one call. Only this object knows its id, so a decision admits no other call."""

    def __init__(
        self,
        ledger: Ledger,
        path: Path,
        amounts: Amounts,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
    ) -> None:
        self._ledger, self._store, self._path, self._amounts = ledger, ledger.store, path, amounts
        self._call = ToolCall(function, args, kwargs)
        self._id = f"approval-{uuid.uuid4().hex[:16]}"
        self._call_id = create_worker_id()
        self._is_pending = False

    def request_decision(self) -> None:
        self._ledger.check_request(self._path, self._amounts)
        if time.monotonic() >= self._ledger.next_sweep_at:
            self._ledger.next_sweep_at = time.monotonic() + _SWEEP_INTERVAL_SECONDS
            withdraw_abandoned_approvals(self._store, list_pending_ids(self._store))
        args: dict[str, Any] = {
            "question": f"Approve {self._call.text}?",
            "budget": " / ".join(self._path),
        }
        with self._store.transaction(run_ids=[self._id]) as transaction:
            transaction.create(agent_budget, self._id)
            args["leases"] = self._build_leases(transaction.now)
            transaction.send(self._id, "request_approval", args, by="world", use_outbox=False)
        self._is_pending = True

    def read_decision(self) -> bool | None:
        """True once approved. Raises `ApprovalRejected`, or `BudgetExceeded` while it waits."""
        state = self._store.load(self._id)
        if (status := state.status) == "awaiting_approval":
            now = self._ledger.check_request(self._path, self._amounts)
            if state.leases[self._call_id] / 1000 - now < _APPROVAL_LEASE_SECONDS / 2:
                with suppress(agent_budget.Refused):  # a decision has arrived
                    args = {"leases": self._build_leases(now)}
                    self._store.send(self._id, "renew_leases", args, by="world")
            return None
        self._is_pending = False
        if status != "approved":
            raise self._create_rejection(status)
        self.check_arguments()
        return True

    def check_arguments(self) -> None:
        if self._call.has_changed_arguments():
            raise self._create_rejection("approved")

    def withdraw_request(self) -> None:
        if self._is_pending:
            with self._store.transaction(run_ids=[self._id]) as transaction:
                if transaction.load(self._id).status == "awaiting_approval":
                    transaction.send(self._id, "withdraw", by="world")

    def _build_leases(self, now: float) -> dict[str, int]:
        return {self._call_id: int((now + _APPROVAL_LEASE_SECONDS) * 1000)}

    def _create_rejection(self, status: str) -> ApprovalRejected:
        actor = self._store.history(self._id, last=1)[0].actor
        decision = f"it was {status} by {actor}" if actor else f"it was {status}"
        reason = "its arguments changed" if status == "approved" else decision
        message = f"the call {self._call.text} did not run: {reason}"
        return create_error(ApprovalRejected, message, approval_id=self._id, actor=actor)
