"""Passes a worker's running effects to the workers of a newer revision.

A run can be upgraded while an old worker has a handler running for it. That worker may no longer
step the run. It exchanges the run's lease for a lease on each running effect, so that it delays
nothing, and stores each outcome as evidence, which a worker of the run's revision then applies.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..encoding import encode_json
from ..errors import UnknownRun
from ..policy.effects import parse_effect
from ..policy.messages import EffectResult, Outcome
from ..policy.run import NewEvidence
from .repository import RunRepository
from .tables import RunTables
from .transaction import Row, RunTransaction

_KIND = "handed_over"
_RESPONSE_TIMEOUT_SECONDS = 10


def check_incarnation(run_id: str, row: Row, incarnation: int) -> None:
    if row.incarnation != incarnation:
        raise UnknownRun(f"the run {run_id!r} was deleted, and a new run has its id")


def hand_over_effects(
    repository: RunRepository,
    run_id: str,
    incarnation: int,
    worker_id: str | None,
    results: Iterable[EffectResult],
    running_attempts: Mapping[str, int] = frozendict(),
    lease_seconds: float = 0,
) -> set[str]:
    """Store `results`, lease the running effects, and return the ids of those still needed."""
    db, tables = repository.db, RunTables(repository.db, run_id)
    with db.transaction(write=True, timeout=_RESPONSE_TIMEOUT_SECONDS) as now:
        row, now = repository.lock_row(run_id, now)
        check_incarnation(run_id, row, incarnation)
        effects, effect_leases = tables.read_effects(now)
        must_release = worker_id is not None and row.worker == worker_id
        must_wake, has_leased = must_release, False
        for result in results:
            if tables.is_key_stored(result.key) or tables.find_evidence_by_key(result.key, _KIND):
                continue
            evidence = NewEvidence(row.seq, _KIND, result.key, _encode_result(result))
            tables.append_evidence(evidence, now)
            if (effect := effects.get(result.effect_id)) and effect.attempts == result.attempt:
                tables.update_effect(replace(effect, phase="returned", since=now, note=None))
                must_wake = True
        needed_ids = running_attempts.keys() & effects.keys()
        for effect in (effects[effect_id] for effect_id in needed_ids):
            is_ours = (effect.phase, effect.attempts) == ("started", running_attempts[effect.id])
            if is_ours and effect_leases.get(effect.id, 0) < now + lease_seconds * 3 / 4:
                tables.update_effect(effect, lease_until=now + lease_seconds)
                has_leased = True
        if must_wake or has_leased:
            db.execute(
                "UPDATE statebound_runs SET worker = ?, wake_at = ?, version = 0 WHERE run_id = ?",
                (None if must_release else row.worker, now if must_wake else row.wake_at, run_id),
            )
    return needed_ids


def read_handed_over_results(transaction: RunTransaction) -> list[EffectResult]:
    """The results that old workers have stored and that no worker has applied."""
    results = []
    for effect in transaction.run.effects.values():
        if effect.phase == "returned":
            name = (parse_effect(transaction.run, effect) or effect).name
            result = EffectResult(effect.id, name, effect.attempts, Outcome())
            detail = transaction.tables.find_evidence_by_key(result.key, _KIND)
            outcome = Outcome(**detail["outcome"]) if detail else Outcome(failure="left no result")
            results.append(result._replace(outcome=outcome))
    return results


def _encode_result(result: EffectResult) -> str:
    detail = {"effect": result.effect_id, "attempt": result.attempt}
    try:
        return encode_json(detail | {"outcome": result.outcome._asdict()})
    except TypeError, ValueError, RecursionError:
        return encode_json(detail | {"outcome": {"failure": "returned a value that is not JSON"}})
