"""Sends the spec's events to all levels of a budget, in one transaction."""

import gc
import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

from ..generated import agent_budget
from ..generated.agent_budget import State
from ..runtime import Store, StoreError
from ..runtime.storage.leases import create_worker_id, is_held
from ..runtime.transactions import Transaction
from .errors import BudgetExceeded
from .levels import CHARGED_BUDGETS, UNLIMITED, check_admission, create_time_error, get_window
from .records import Amounts, Charge, Outcome

type Path = tuple[str, ...]
"""The names of a level's ancestors, outermost first, and its own."""
type Sizer = Callable[[list[State]], Amounts]
"""Chooses what to reserve, given the levels' states. It runs inside the transaction."""

_logger = logging.getLogger(__package__)
_ledgers: WeakSet[Ledger] = WeakSet()
_CHARGE_DEFAULTS = Charge._field_defaults
_collecting_thread_id: int | None = None


@dataclass(eq=False, slots=True)
class Hold:
    """One call's open ticket at each level."""

    call_id: str
    path: Path
    amounts: Amounts
    states: list[State]
    """Each level's state after the reservation. Its only effect is the ticket."""
    deadline: float | None
    """The earliest of the levels' deadlines, on this process's monotonic clock."""
    renewed_at: float
    lock: threading.Lock = field(default_factory=threading.Lock)
    charge: Charge | None = None
    """What has been stored."""
    deferred_charge: Charge | None = None
    """What the monitor thread is to store. A finalizer may set it, since that takes no lock."""
    has_failed_commit: bool = False
    idle_since: float | None = None
    """When a stream's consumer stopped reading."""

    def build_full_charge(self, outcome: Outcome = "unreported") -> Charge:
        return Charge(outcome, *self.amounts[:4])

    def create_time_error(self) -> BudgetExceeded:
        state = min(self.states, key=lambda state: state.deadline)
        return create_time_error(state, state.deadline)


class Ledger:
    def __init__(self, store: Store, lease_seconds: float) -> None:
        self.store, self._lease_seconds = store, lease_seconds
        self.next_sweep_at = 0.0
        """The monotonic time from which a new approval first withdraws the abandoned ones."""
        self._reset_process_state()
        _ledgers.add(self)

    def _reset_process_state(self) -> None:
        self._lock = threading.Lock()
        self._holds: set[Hold] = set()
        self._monitor: threading.Thread | None = None

    def load_level(self, transaction: Transaction, name: str) -> State:
        """Lock a level, charge the holds of lost processes, and start a window that is due."""
        state: State = transaction.load(name)
        for ticket in state.open_tickets:
            call: Any = ticket.effect
            leases: Any = state.leases or {}
            expiry = leases.get(call.call_id, call.expires_at) / 1000
            if not is_held(call.call_id, expiry, transaction.now):
                args = {name: getattr(call, name) for name in CHARGED_BUDGETS}
                args |= {"ticket": call.id, "outcome": "expired"}
                state = transaction.send(name, "settle", args, by="world")
        start, _ = get_window(state.window, int(transaction.now * 1000))
        if start > state.window_start:
            state = transaction.send(name, "start_window", {"start": start}, by="world")
        return state

    def read_level(self, name: str) -> State:
        self.store_deferred_charges()
        with self.store.transaction(run_ids=[name]) as transaction:
            return self.load_level(transaction, name)

    def check_request(self, path: Path, amounts: Amounts) -> float:
        """Raise `BudgetExceeded` if `amounts` cannot fit, or else return the store's time."""
        with self.store.transaction(run_ids=path) as transaction:
            states = [self.load_level(transaction, name) for name in path]
            check_admission(states, amounts, int(transaction.now * 1000))
            return transaction.now

    def try_reserve(self, path: Path, size: Sizer, is_spent: bool = False) -> Hold | None:
        """Reserve at every level, or return None if other holds are in the way.

        With `is_spent`, the same transaction charges the hold. Raises `BudgetExceeded`.
        """
        hold = refusal = None
        with self.store.transaction(run_ids=path) as transaction:
            states = [self.load_level(transaction, name) for name in path]
            try:
                amounts = size(states)
                is_free = check_admission(states, amounts, int(transaction.now * 1000))
            except BudgetExceeded as error:
                refusal, is_free = error, False  # raised after the commit of `load_level`
            if is_free:
                hold = self._send_reservation(transaction, path, amounts)
                if is_spent:
                    self._send_charge(transaction, hold, hold.build_full_charge("reported"))
        if refusal:
            raise refusal
        if hold is None:
            self.store_deferred_charges()
        elif not is_spent:
            self._add_hold(hold)
        return hold

    def settle(self, hold: Hold, charge: Charge) -> None:
        """Close the hold, or correct its charge with a later report.

        If the store fails, the monitor thread repeats the attempt, so the caller keeps its answer.
        """
        if _collecting_thread_id == threading.get_ident():
            # The garbage collector closes a stream, and may have interrupted a transaction.
            hold.deferred_charge = charge
            return
        with hold.lock:
            if hold.charge is None or (charge.outcome == "reported" and charge != hold.charge):
                try:
                    with self.store.transaction(run_ids=hold.path) as transaction:
                        self._send_charge(transaction, hold, charge)
                    hold.charge = charge
                except BaseException as error:
                    hold.deferred_charge, hold.has_failed_commit = charge, True
                    self._add_hold(hold)
                    if not isinstance(error, StoreError):
                        raise
                    _logger.warning("The charge of %r will be retried: %s", hold.path[-1], error)
                    return
            hold.deferred_charge = None
            self._holds.discard(hold)

    def store_deferred_charges(self) -> None:
        for hold in self._holds.copy():
            if charge := hold.deferred_charge:
                self.settle(hold, charge)

    def _send_reservation(self, transaction: Transaction, path: Path, amounts: Amounts) -> Hold:
        now, call_id, monotonic_now = transaction.now, create_worker_id(), time.monotonic()
        args: dict[str, object] = {name: n for name, n in amounts._asdict().items() if n}
        expires_at = int((now + self._lease_seconds) * 1000)
        args |= {"call_id": call_id, "expires_at": expires_at, "now": int(now * 1000)}
        states = [
            transaction.send(name, "reserve", args, by="world", use_outbox=False) for name in path
        ]
        deadlines = [state.deadline / 1000 for state in states if state.timeout < UNLIMITED]
        deadline = monotonic_now + min(deadlines) - now if deadlines else None
        return Hold(call_id, path, amounts, states, deadline, monotonic_now)

    def _send_charge(self, transaction: Transaction, hold: Hold, charge: Charge) -> None:
        args = {k: v for k, v in charge._asdict().items() if v != _CHARGE_DEFAULTS.get(k)}
        for name, reserved in zip(hold.path, hold.states, strict=True):
            if transaction.now * 1000 >= get_window(reserved.window, reserved.window_start)[1]:
                self.load_level(transaction, name)
            if hold.charge is None:
                try:
                    ticket = {"ticket": reserved.effects[0].id}
                    transaction.send(name, "settle", args | ticket, by="world", use_outbox=False)
                    continue
                except agent_budget.Refused as refusal:
                    if refusal.code != "unknown_ticket":  # otherwise its lease has expired
                        raise
            # After a failed commit the ticket may have been settled by that very commit.
            may_refund = not hold.has_failed_commit
            may_refund &= self.load_level(transaction, name).window_start == reserved.window_start
            previous = hold.charge or hold.build_full_charge()
            if correction := _subtract_charges(charge, previous, may_refund):
                correction |= {k: args[k] for k in args.keys() - {"outcome", *CHARGED_BUDGETS}}
                transaction.send(name, "correct", correction, by="world")

    def _add_hold(self, hold: Hold) -> None:
        with self._lock:
            self._holds.add(hold)
            if self._monitor is None:
                self._monitor = threading.Thread(
                    target=self._monitor_holds, name="statebound-leases", daemon=True
                )
                self._monitor.start()

    def _monitor_holds(self) -> None:
        """Renew leases and store deferred charges, for as long as this process has a hold."""
        while True:
            time.sleep(min(1, self._lease_seconds / 6))
            with self._lock:
                if not self._holds:
                    self._monitor = None
                    return
            self.store_deferred_charges()
            for hold in self._holds.copy():
                now, idle_since = time.monotonic(), hold.idle_since
                if hold.deferred_charge:
                    continue
                if idle_since is not None and now - idle_since > self._lease_seconds:
                    self.settle(hold, hold.build_full_charge())
                elif now - hold.renewed_at > self._lease_seconds / 3:
                    try:
                        self._renew_leases(hold.path)
                    except StoreError as error:
                        _logger.warning("A lease of %r was not renewed: %s", hold.path[-1], error)

    def _renew_leases(self, path: Path) -> None:
        holds = [hold for hold in self._holds.copy() if hold.path == path]
        renewed_at = time.monotonic()
        with self.store.transaction(run_ids=path) as transaction:
            for name in path:
                state = transaction.load(name)
                expiry = int((transaction.now + self._lease_seconds) * 1000)
                leases = dict(state.leases or {}) | {hold.call_id: expiry for hold in holds}
                open_ids = {ticket.effect.call_id for ticket in state.open_tickets}
                args = {"leases": {key: at for key, at in leases.items() if key in open_ids}}
                transaction.send(name, "renew_leases", args, by="world")
        for hold in holds:
            hold.renewed_at = renewed_at


def _subtract_charges(charge: Charge, previous: Charge, may_refund: bool) -> dict[str, Any]:
    args = {}
    for name in CHARGED_BUDGETS:
        difference = getattr(charge, name) - getattr(previous, name)
        if difference > 0:
            args[name] = difference
        elif difference < 0 and may_refund:
            args[f"refunded_{name}"] = -difference
    return args


def _reset_after_fork() -> None:
    """The parent keeps its holds, and its monitor thread does not exist in the child."""
    for ledger in _ledgers:
        ledger._reset_process_state()


def _track_collection(phase: str, _: object) -> None:
    global _collecting_thread_id
    _collecting_thread_id = threading.get_ident() if phase == "start" else None


gc.callbacks.append(_track_collection)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
