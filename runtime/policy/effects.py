"""The life cycle of an effect: pending, started, and then finished or in doubt."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ..errors import redact_passwords
from ..machine import get_child_effects, list_budgets, list_capacity_budgets
from ..records import Unfinished
from .clocks import apply_charged_event
from .messages import EffectResult, Options
from .requests import RUNTIME_SENDERS, Request, keep_refused_result
from .run import Run

MAX_REPLAYS = 3
WORKER_LOST = "its worker died or lost its lease"

_QUOTED_VALUE = re.compile(r"""['"].*['"]""", re.DOTALL)


def describe_refusal(refusal: Any) -> str:
    """One line of ASCII for storage. Quoted values are removed, since they may be secrets."""
    message = redact_passwords(_QUOTED_VALUE.sub("(omitted)", str(refusal)[:2000]))
    return f"{refusal.code}: {ascii(message)[1:-1]:.500}"


def parse_effect(run: Run, effect: Unfinished) -> Any:
    """Return the handler's argument for `effect`, or None if this revision cannot load it.

    In that case a pending effect is marked as in doubt.
    """
    try:
        data = {"id": effect.id, "name": effect.name, "args": effect.args}
        parsed = run.machine.effect_from_dict(data, effect.spec)
        if parsed.name in get_child_effects(run.machine):
            raise ValueError(f"{parsed.name} was emitted for a handler, and now starts a child")
        return parsed
    except ValueError as error:
        if effect.phase == "pending":
            run.mark_in_doubt(effect, f"this revision of the spec cannot run it: {str(error)!a}")
        return None


def is_withdrawn(run: Run, effect: Unfinished, name: str) -> bool:
    """Whether the spec withdraws `effect`, or the run has ended and cannot take its result."""
    has_ended = run.kind == "terminal" and effect.seq < run.state.seq
    return run.machine.is_withdrawn(run.state, name) or (
        has_ended and effect.id in run.timers.tickets
    )


def withdraw_effects(run: Run) -> None:
    """Close each pending effect that must not start."""
    for effect in run.effects.values():
        if effect.phase != "pending":
            continue
        current = effect if effect.spec == run.machine.DIGEST else parse_effect(run, effect)
        if current is None or not is_withdrawn(run, effect, current.name):
            continue
        if effect.attempts:
            # An earlier attempt may have succeeded, so it cannot be reported as never started.
            run.mark_in_doubt(effect, "the run withdrew it before it could be retried")
            continue
        run.finish_effect(effect.id)
        run.add_evidence("withdrawn", {"effect": effect.id})
        if event := run.machine.EFFECTS[current.name]["withdrawn_by"]:
            with suppress(run.machine.Refused):  # then its ticket times out
                sender = run.machine.EVENTS[event]["by"]
                apply_charged_event(run, event, {"ticket": effect.id}, sender)


def get_start_time(run: Run, effect: Unfinished, name: str, options: Options) -> float | None:
    """When the next attempt at `effect` may start, or None if it is to have none."""
    if effect.phase == "pending":
        return run.now
    is_replayable = name in options.idempotent_effects and effect.attempts <= MAX_REPLAYS
    if effect.phase == "in_doubt" and is_replayable:
        return effect.since + options.pause * (1 << max(effect.attempts - 1, 0))
    return None


def map_capacity_holds(run: Run) -> dict[str, dict[str, int]]:
    """By effect id: what each open ticket holds of the budgets with `reconcile: release`."""
    names = list_capacity_budgets(run.machine)
    return {
        effect.id: {name: holds[name] for name in names if holds.get(name)}
        for effect, holds in (run.state.open_tickets if names else ())
    }


def select_within_capacity(
    run: Run, effect_ids: list[str], overdue_holds: Iterable[Mapping[str, int]]
) -> set[str]:
    """The effects that can start although cancelled handlers still use what their tickets held."""
    budgets = zip(run.machine.BUDGETS, list_budgets(run.state), strict=True)
    available = {name: budget.left for name, budget in budgets}
    holds, selected = map_capacity_holds(run), set()
    for amounts in overdue_holds:
        for name, amount in amounts.items():
            available[name] -= amount
    for effect_id in effect_ids:
        for name, amount in holds.get(effect_id, {}).items():
            available[name] += amount
    for effect_id in effect_ids:
        amounts = holds.get(effect_id, {})
        if all(amount <= available[name] for name, amount in amounts.items()):
            selected.add(effect_id)
            for name, amount in amounts.items():
                available[name] -= amount
    return selected


def fail_attempt(run: Run, effect_id: str, attempt: int, reason: str) -> None:
    """Mark the effect as in doubt, unless it is finished or has had a later attempt."""
    effect = run.effects.get(effect_id)
    if effect and effect.attempts == attempt and effect.phase in ("started", "returned"):
        run.mark_in_doubt(effect, reason)


def record_result(run: Run, result: EffectResult) -> None:
    """Apply what a handler returned or raised. The host omits a result whose key is stored."""
    effect_id, _, attempt, outcome = result
    run.request_wake()
    if outcome.failure:
        fail_attempt(run, effect_id, attempt, f"its handler {outcome.failure}")
        return
    if outcome.delay is not None:
        run.delay_decision(outcome.delay)
    try:
        if outcome.event:
            _settle_effect(run, result, *outcome.event)
    except run.machine.Refused as refusal:
        if refusal.code not in ("terminal", "unknown_ticket"):
            run.warnings += (f"the result of {effect_id} was refused: {refusal}",)
            reason = f"its handler's result was refused: {describe_refusal(refusal)}"
            fail_attempt(run, effect_id, attempt, reason)
            return
    run.finish_effect(effect_id)


def _settle_effect(run: Run, result: EffectResult, event: str, args: Any) -> None:
    refused, declaration = run.machine.Refused, run.machine.EVENTS.get(event)
    if (
        declaration is None
        or result.effect_name not in declaration["settles"]
        or declaration["by"] in ("human", *RUNTIME_SENDERS)
    ):
        name = event if declaration else repr(event[:100])
        raise refused("not_allowed", f"{name} is not a result of {result.effect_name}")
    if args.get("ticket", result.effect_id) != result.effect_id:
        raise refused("not_allowed", "a handler can settle only its own effect")
    request = Request(
        event, {**args, "ticket": result.effect_id}, declaration["by"], key=result.key
    )
    try:
        apply_charged_event(run, event, request.args, request.by, None, request.key)
    except refused as refusal:
        keep_refused_result(run, request, refusal.code)
        raise
