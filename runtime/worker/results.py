"""Converts finished calls to outcomes, and stores the results of cancelled handlers."""

import logging
import threading
import time
import traceback
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from ..errors import StoreError, UnknownRun, UnreadableRun
from ..handlers import Delay
from ..policy.effects import record_result
from ..policy.messages import EffectResult, Outcome
from ..storage.handover import check_incarnation, hand_over_effects
from ..storage.repository import RunRepository
from .calls import Call

logger = logging.getLogger("statebound.runtime")

_RETRY_SECONDS = 0.2


@dataclass(slots=True)
class EffectCall:
    """One attempt at an effect."""

    effect: Any
    attempt: int
    call: Call
    holds: Mapping[str, int]
    """What its ticket holds of each budget with `reconcile: release`."""
    incarnation: int
    """Of its run. A new run with a deleted one's id has the same effect ids."""
    _result: EffectResult | None = None

    @property
    def result(self) -> EffectResult:
        if self._result is None:
            outcome = read_outcome(self.call, f"the handler of {self.effect.id}")
            self._result = EffectResult(self.effect.id, self.effect.name, self.attempt, outcome)
        return self._result


def read_outcome(call: Call, description: str) -> Outcome:
    """Convert a finished call. Exception messages and invalid values go only to the logger."""
    if (error := call.error) is not None:
        if call.cancelled_at is None:
            logger.warning("%s raised", description, exc_info=error)
        return Outcome(failure=f"raised {describe_exception(error)}", has_raised=True)
    value, delay = call.value, None
    if isinstance(value, Delay):
        delay, value = float(value.seconds), value.result
    match value:
        case None:
            return Outcome(None, delay)
        case (str(event), Mapping() | None as args):
            return Outcome((str.__str__(event), args or {}), delay)
    expected = "expected (event, args), a Delay or None"
    logger.warning("%s returned %.500r; %s", description, value, expected)
    return Outcome(failure=f"returned a value of type {type(value).__name__!a}; {expected}")


def describe_exception(error: BaseException) -> str:
    """The type of `error` and where it was raised, in ASCII. Its message may hold a secret."""
    description = type(error).__qualname__
    if frames := [*traceback.walk_tb(error.__traceback__)]:
        frame, line_number = frames[-1]
        file_name = PurePath(frame.f_code.co_filename).name
        description += f" at {file_name}:{line_number} in {frame.f_code.co_name}"
    return ascii(description)[1:-1]


def list_unfinished_calls(calls: Iterable[Call]) -> list[Call]:
    return [call for call in calls if call.is_storing_result or not call.is_done]


def store_result_when_done(
    repository: RunRepository, run_id: str, effect_call: EffectCall, exit_timeout: float
) -> None:
    """Store a cancelled handler's result in a thread, which blocks no worker or event loop."""

    def store_result() -> None:
        try:
            _store_late_result(repository, run_id, effect_call, exit_timeout)
        finally:
            effect_call.call.is_storing_result = False

    def start_storing(call: Call) -> None:
        if call.error is None:
            with suppress(RuntimeError):  # the process is exiting, or has reached its thread limit
                threading.Thread(target=store_result, daemon=True).start()
                return
        store_result()

    effect_call.call.is_storing_result = True
    effect_call.call.add_done_callback(start_storing)


def _store_late_result(
    repository: RunRepository, run_id: str, effect_call: EffectCall, exit_timeout: float
) -> None:
    """Store what a cancelled handler returned. This may run after its worker has stopped.

    While the database fails, a thread keeps trying. That thread delays the exit of the process by
    at most `exit_timeout` seconds.
    """
    if effect_call.call.error is not None:
        return
    result = effect_call.result
    if _try_store_result(repository, run_id, effect_call):
        return
    logger.warning("the result of %s is held until the store is available", result.effect_id)

    def retry_until_stored() -> None:
        exit_deadline = None
        while not _try_store_result(repository, run_id, effect_call):
            if exit_deadline is None and not threading.main_thread().is_alive():
                exit_deadline = time.monotonic() + exit_timeout
                message = "the process is exiting, and the result of %s is not stored yet: %r"
                logger.error(message, result.effect_id, result.outcome.event)
            if exit_deadline is not None and time.monotonic() >= exit_deadline:
                return
            time.sleep(_RETRY_SECONDS)

    threading.Thread(target=retry_until_stored, daemon=False).start()


def _try_store_result(repository: RunRepository, run_id: str, effect_call: EffectCall) -> bool:
    """Return False if the database failed. Repeating the call stores nothing twice."""
    result, incarnation = effect_call.result, effect_call.incarnation
    try:
        try:
            with repository.open_run(run_id) as transaction:
                check_incarnation(run_id, transaction.row, incarnation)
                if not transaction.tables.is_key_stored(result.key):
                    transaction.load_effects()
                    record_result(transaction.run, result)
            for warning in transaction.run.warnings:
                logger.warning("%s", warning)
        except UnreadableRun:
            hand_over_effects(repository, run_id, incarnation, None, [result])
    except UnknownRun:
        logger.error(
            "the run of %s is gone; its result: %r", result.effect_id, result.outcome.event
        )
    except StoreError:
        return False
    return True
