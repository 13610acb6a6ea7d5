"""Applies a batch of messages to a ledger through the policy, and returns the change.

A call starts in two stages. A plan without capacity finds the calls that could start, which are
*offered* as activities. A worker *claims* an offer with an Update, and only the plan that follows
starts the call. So a cancellation is either before the start or after it, as in a transaction.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..encoding import decode_json
from ..errors import StoreError, UnreadableRun
from ..machine import Machine
from ..policy import children, effects, requests
from ..policy.messages import (
    CancelDecision,
    CancelEffect,
    Decision,
    EffectResult,
    Inputs,
    Options,
    Outcome,
    Plan,
    RunningEffect,
    StartDecision,
    StartEffect,
)
from ..policy.planner import plan_commands
from ..policy.run import Run
from ..policy.snapshots import Snapshot
from ..records import Record
from . import family
from .ledger import (
    Entry,
    Ledger,
    build_change,
    list_evidence,
    list_new_entries,
    list_records,
    select_entries,
)
from .names import DECIDE
from .payloads import Message

MAX_REPLY_BYTES = 16_000
_MAX_OFFERS = 200
_MAX_PLANS = 8
_OTHER_REVISION_RETRY_SECONDS = 1
_UNREADABLE_RETRY_SECONDS = 60
_OPTIONS_BEFORE_FIRST_CLAIM = Options(
    may_send=(),
    idempotent_effects=(),
    max_failures=1,
    decide_timeout=math.inf,
    effect_timeout=math.inf,
    pause=0,
    poll=0,
)


class _ArchivesNeeded(Exception):
    """The sender has to search the archives that it does not know yet, and send again."""


class _History:
    """The entries that the workflow holds, and those that the sender found in the archives."""

    def __init__(self, ledger: Ledger, run: Run, message: Message) -> None:
        self._ledger, self._run, self._message = ledger, run, message

    def find_record_by_key(self, key: str) -> Record | None:
        return next(iter(list_records(self._select_entries(key, None))), None)

    def find_evidence_by_key(self, key: str) -> dict[str, Any] | None:
        return next((each.detail for each in list_evidence(self._select_entries(key, None))), None)

    def was_emitted(self, effect_id: str) -> bool:
        records = list_records(self._select_entries(None, effect_id))
        return any(effect["id"] == effect_id for record in records for effect in record.effects)

    def _select_entries(self, key: str | None, effect_id: str | None) -> list[Entry]:
        ledger, (incarnation, searched_count, found) = self._ledger, self._message["archived"]
        if incarnation != ledger.incarnation:
            searched_count, found = 0, []
        # A busy run may archive again during each search, so a new key must not need another.
        if searched_count < ledger.archive_count and (
            key is None or ledger.may_have_archived(key, searched_count)
        ):
            raise _ArchivesNeeded
        entries = ledger.segment + list_new_entries(self._run, self._run.now)
        return select_entries(found + entries, key, effect_id)


def compute_change(
    ledger: Ledger,
    messages: list[Message],
    machines: Mapping[str, Machine],
    cached: Snapshot | None,
    now: float,
) -> tuple[Message, Run | None]:
    """The change has a reply for each message. A message with an `id` is applied only once."""
    new, machine = replace(ledger), machines.get(ledger.machine)
    run, failure = None, {"is_deferred": True}
    new.wake_at = now + _OTHER_REVISION_RETRY_SECONDS
    if machine is not None and ledger.revision == machine.DIGEST:
        try:
            run = ledger.load_run(machine, now, cached)
        except UnreadableRun as error:
            failure, new.wake_at = _describe_error(error), now + _UNREADABLE_RETRY_SECONDS
    if run is None:
        new.deferred = ledger.deferred + [each for each in messages if "digests" not in each]
        replies, extras = [failure] * len(messages), dict[str, Any]()
    else:
        transition = _Transition(new, run, machines)
        replies, extras = transition.apply_messages(messages)
        run = transition.run
    for index, message in enumerate(messages):
        if message["type"] == "move":
            replies[index] = {}
            if new.revision == message["from"]:
                new.revision, new.offers, new.is_at_rest = message["to"], [], False
                new.calls = {id_: call for id_, call in new.calls.items() if call["key"] != DECIDE}
    entries = [["child", child["run_id"]] for child in extras.get("children", ())]
    return build_change(ledger, new, run, entries) | extras | {"replies": replies}, run


def _describe_error(error: StoreError) -> Message:
    return {"error": [type(error).__name__, str(error)]}


class _Transition:
    def __init__(self, ledger: Ledger, run: Run, machines: Mapping[str, Machine]) -> None:
        self.ledger, self.run, self._machines = ledger, run, machines
        ledger.calls = dict(ledger.calls)
        self._results: list[EffectResult] = []
        self._decision: Decision | None = None
        self._never_called: set[tuple[str, int]] = set()
        self._claims: dict[str, tuple[Message, Message]] = {}  # by key: the message and its reply
        self._message_ids: list[str] = []

    def apply_messages(self, messages: list[Message]) -> tuple[list[Message], Message]:
        """Return the replies, and the commands for the workflow."""
        ledger = self.ledger
        deferred, ledger.deferred = ledger.deferred, []
        replies = [*map(self._apply_message, deferred + messages)][len(deferred) :]
        self._plan_until_stable()
        run = self.run
        starts, signals, has_more = family.build_commands(run, ledger, self._machines)
        if has_more:
            ledger.wake_at, ledger.is_at_rest = run.now, False
        for reply in replies:
            text = reply.get("text", "")
            if text == run.snapshot.text or len(text) > MAX_REPLY_BYTES:
                reply["text"] = None  # the ledger's
            if "cancellations" in reply:
                reply["cancellations"] = family.list_cancellations(run, ledger)
        return replies, {"children": starts, "signals": signals, "message_ids": self._message_ids}

    def _apply_message(self, message: Message) -> Message:
        ledger, message_id = self.ledger, message.get("id")
        if "digests" in message and ledger.revision not in message["digests"]:
            return {"is_deferred": True}
        if message_id and (message_id in ledger.message_ids or message_id in self._message_ids):
            return {"error": ["Unavailable", "the write was committed, but its reply was lost"]}
        try:
            reply: Message | None = getattr(self, f"_on_{message['type']}")(message)
        except _ArchivesNeeded:
            return {"archives": [ledger.incarnation, ledger.archive_count]}
        except StoreError as error:
            return _describe_error(error)
        except (TypeError, ValueError, RecursionError) as error:
            if message["type"] != "send":
                raise
            # Failing the workflow task would repeat it with this Update, and block the run.
            return _describe_error(StoreError(f"the event is malformed: {type(error).__name__}"))
        if message_id:
            self._message_ids.append(message_id)
        return {} if reply is None else reply

    def _on_send(self, message: Message) -> Message:
        run, request = self.run, requests.Request(*message["request"])
        try:
            state = requests.apply_request(run, request, _History(self.ledger, run, message))
        except run.machine.Refused as refusal:
            return {"refused": [refusal.code, str(refusal)]}
        emitted = [*map(run.machine.effect_to_dict, state.effects)]
        return {"text": run.snapshot.text, "effects": emitted, "cancellations": []}

    def _on_cancel(self, message: Message) -> Message:
        if self.ledger.parent and not self.ledger.is_cancelled:
            self.ledger.is_cancelled = True
            children.cancel_child(self.run, message["event"], self.ledger.parent["run_id"])
        return {"cancellations": []}

    def _on_child_ended(self, message: Message) -> None:
        if link := self.ledger.links.get(message["effect_id"]):
            self.ledger.links = self.ledger.links | {message["effect_id"]: link | message["report"]}

    def _on_retry_decision(self, message: Message) -> None:
        requests.retry_decision(self.run, message["actor"])

    def _on_resolve_effect(self, message: Message) -> None:
        run = self.run
        effect = requests.select_effect_in_doubt(
            run.state.run_id, run.effects.values(), message["effect_id"], message["attempts"]
        )
        resolve = requests.retry_effect if message["is_retried"] else requests.dismiss_effect
        resolve(run, effect, message["actor"])

    def _on_wake(self, message: Message) -> None:
        self.run.decided_seq = -1

    def _on_flush(self, message: Message) -> None:
        """Its reply shows that all earlier Signals have been applied."""

    def _on_move(self, message: Message) -> None:
        """`compute_change` applies it, since it needs no module."""

    def _on_claim(self, message: Message) -> Message:
        if message["claim_id"] in self.ledger.calls:
            return {"is_repeated": True}  # the first reply was lost, so the worker releases it
        reply: Message = {}
        self._claims.setdefault(message["key"], (message, reply))
        self.ledger.options = message["options"]
        return reply

    def _on_renew(self, message: Message) -> None:
        if call := self.ledger.calls.get(message["claim_id"]):
            lease_until = self.run.now + message["lease"]
            self.ledger.calls[message["claim_id"]] = call | {"lease_until": lease_until}

    def _on_release(self, message: Message) -> None:
        """The worker has not called the function."""
        if call := self.ledger.calls.pop(message["claim_id"], None):
            self._never_called.add((call["key"], call["attempt"]))

    def _on_abandon(self, message: Message) -> None:
        """The worker has cancelled the call, because it is stopping."""
        if call := self.ledger.calls.pop(message["claim_id"], None):
            reason = "its worker stopped before the handler returned"
            effects.fail_attempt(self.run, call["key"], call["attempt"], reason)

    def _on_result(self, message: Message) -> None:
        """A handler's result counts even if its call was cancelled or its lease has expired."""
        call, key = self.ledger.calls.pop(message["claim_id"], None), message["key"]
        if message["outcome"] is None:  # it raised after it was cancelled
            return
        if message["incarnation"] != self.ledger.incarnation:
            self.run.warnings += (
                f"the run of {key} was deleted; its result: {message['outcome']}",
            )
            return
        event, *rest = message["outcome"]
        outcome = Outcome(event and tuple(event), *rest)
        if key != DECIDE:
            effect = self.run.effects.get(key)
            parsed = effect and effects.parse_effect(self.run, effect)  # it may have been renamed
            name = parsed.name if parsed else message["name"]
            self._results.append(EffectResult(key, name, message["attempt"], outcome))
        elif call:
            self._decision = Decision(message["seq"], self.run.now - call["started_at"], outcome)

    def _plan_until_stable(self) -> None:
        ledger, now = self.ledger, self.run.now
        ledger.calls = {k: call for k, call in ledger.calls.items() if call["lease_until"] > now}
        options = Options(**ledger.options) if ledger.options else _OPTIONS_BEFORE_FIRST_CLAIM
        for _ in range(_MAX_PLANS):
            if ledger.links:
                family.deliver_results(self.run, ledger)
            seq = self.run.state.seq
            plan = plan_commands(self.run, self._build_inputs(options, False), now)
            self._execute_plan(plan)
            if self._claims:
                self._execute_plan(plan_commands(self.run, self._build_inputs(options, True), now))
                self._claims = {}
                continue
            must_deliver = self.run.state.seq > seq and any(
                "result" in link for link in ledger.links.values()
            )
            if not must_deliver and (self.run.wake_at is None or self.run.wake_at > now):
                break
            self.run.request_wake()
        ledger.offers = self._list_offers(plan, options)
        wake_times = [] if self.run.wake_at is None else [self.run.wake_at]
        for call in ledger.calls.values():
            timeout = options.decide_timeout if call["key"] == DECIDE else options.effect_timeout
            wake_times += [
                at for at in (call["lease_until"], call["started_at"] + timeout) if at > now
            ]
        ledger.wake_at, ledger.is_at_rest = min(wake_times, default=None), plan.is_at_rest

    def _build_inputs(self, options: Options, is_claiming: bool) -> Inputs:
        """With `is_claiming` there is capacity for the claimed calls, and otherwise for none."""
        run, decision, running, overdue_holds = self.run, self._decision, {}, []
        for call in self.ledger.calls.values():
            duration = run.now - call["started_at"]
            if call["key"] == DECIDE:
                decision = Decision(call["seq"], duration)
            elif call.get("is_cancelled"):
                overdue_holds.append(call["holds"])
            else:
                running[call["key"]] = RunningEffect(call["attempt"], duration, call["holds"])
        return Inputs(
            options,
            decision,
            self._results,
            running,
            running_elsewhere=run.effects.keys() - self._claims.keys() if is_claiming else (),
            never_called=self._never_called,
            saturated_effects=() if is_claiming else run.machine.EFFECTS,
            is_decide_saturated=not (is_claiming and DECIDE in self._claims),
            overdue_holds=overdue_holds,
        )

    def _execute_plan(self, plan: Plan) -> None:
        run, calls = plan.run, self.ledger.calls
        self.run, self._results, self._decision, self._never_called = run, [], None, set()
        for command in plan.commands:
            match command:
                case CancelDecision():
                    for claim_id in [k for k, call in calls.items() if call["key"] == DECIDE]:
                        del calls[claim_id]
                case CancelEffect(effect_id):
                    for claim_id, call in calls.items():
                        if call["key"] == effect_id:
                            calls[claim_id] = call | {"is_cancelled": True}
                case StartDecision(state, _):
                    refusal = run.refusal and decode_json(run.refusal)
                    grant = {"text": run.snapshot.text, "refusal": refusal}
                    self._grant_claim(DECIDE, {"seq": state.seq, "attempt": 0}, grant)
                case StartEffect(effect, attempt) if effect.id not in self._claims:
                    # A clock charge has just emitted it, so it has not been offered yet.
                    run.set_effect_phase(run.effects[effect.id], "pending", attempts=attempt - 1)
                case StartEffect(effect, attempt):
                    holds = effects.map_capacity_holds(run).get(effect.id, {})
                    grant = {"effect": run.machine.effect_to_dict(effect), "attempt": attempt}
                    self._grant_claim(effect.id, {"attempt": attempt, "holds": holds}, grant)

    def _grant_claim(self, key: str, call: Message, grant: Message) -> None:
        (message, reply), now = self._claims[key], self.run.now
        times = {"started_at": now, "lease_until": now + message["lease"]}
        self.ledger.calls[message["claim_id"]] = call | times | {"key": key}
        reply |= grant | {"is_granted": True, "incarnation": self.ledger.incarnation}

    def _list_offers(self, plan: Plan, options: Options) -> list[str]:
        if plan.queued_effect is None:
            return [DECIDE] if plan.is_decision_queued else []
        inputs = self._build_inputs(options, False)._replace(saturated_effects=())
        commands = plan_commands(self.run, inputs, self.run.now).commands
        keys = [each.effect.id for each in commands if isinstance(each, StartEffect)]
        return [DECIDE] * plan.is_decision_queued + keys[:_MAX_OFFERS]
