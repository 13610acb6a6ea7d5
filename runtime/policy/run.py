"""A run in memory, with a list of the changes that its host has yet to store."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, NamedTuple, cast

from ..encoding import encode_json, encode_valid_json
from ..machine import Machine, get_child_effects, get_clock_events
from ..records import Unfinished
from .snapshots import LogEntry, Snapshot, serialize_state
from .timers import Deadline, Timers


class Step(NamedTuple):
    """A journal record. `args` and `effects` are JSON."""

    seq: int
    event: str
    args: str
    by: str
    actor: str | None
    key: str | None
    status: str
    effects: str


class NewEvidence(NamedTuple):
    seq: int
    kind: str
    key: str | None
    detail: str


@dataclass(slots=True)
class Run:
    """Methods replace the values of attributes and never mutate them, so `copy` can be shallow."""

    machine: Machine
    snapshot: Snapshot
    timers: Timers
    now: float
    wake_at: float | None
    """When the run must next be planned, if no event comes first."""
    entered_seq: int = 0
    """The step that entered the current status, or that asked the current question."""
    last_relevant_seq: int = 0
    """The last step after which `decide` is to be called. Most clock charges are not relevant."""
    last_invalidating_seq: int = 0
    """A proposal that was based on a state before this step is stale."""
    decided_seq: int = -1
    """The step at which `decide` last chose to wait."""
    not_before: float = 0
    """The earliest time for the next call of `decide`."""
    failure_count: int = 0
    refusal: str | None = None
    """The code and message for the next call of `decide`, as JSON."""
    stalled: str | None = None
    """Why `decide` is no longer called."""
    effects: Mapping[str, Unfinished] = frozendict()
    """The unfinished effects by id, oldest first. `apply_request` does not need them loaded."""

    new_steps: tuple[Step, ...] = ()
    new_log_entries: tuple[LogEntry, ...] = ()
    new_evidence: tuple[NewEvidence, ...] = ()
    changed_effect_ids: frozenset[str] = frozenset()
    """Store each of these that is in `effects`, and delete the others."""
    new_children: tuple[tuple[int, Mapping[str, Any]], ...] = ()
    """The step and the stored form of each child effect. These are not in `effects`."""
    cancel_seqs: Mapping[str, int] = frozendict()
    """By child effect: cancel, once, each open child that was emitted at or before this step."""
    warnings: tuple[str, ...] = ()
    """For the host's logger only: they may quote values that must not be stored."""
    check_step: Callable[[Run, Snapshot, Step], None] | None = None
    """A host's limits. It raises ValueError to refuse the step that leads to the snapshot."""

    @classmethod
    def from_initial_state(cls, machine: Machine, state: Any, now: float) -> Run:
        """Raises the machine's `Refused` if `state` cannot be encoded."""
        run = cls(machine, Snapshot(state, "", "", {}), Timers({}, {}, {}), now, wake_at=now)
        run._record_step(None, state, "", machine.to_dict(state)["params"], "", None, None, False)
        return run

    @classmethod
    def from_imported_state(cls, machine: Machine, state: Any, now: float) -> Run:
        """The journal begins at the step of `state`, which is kept as evidence for a replay."""
        run = cls(machine, Snapshot(state, "", "", {}), Timers({}, {}, {}), now, wake_at=now)
        run.entered_seq = run.last_relevant_seq = run.last_invalidating_seq = state.seq
        run._record_step(None, state, "", {}, "", None, None, False)
        run.add_evidence("imported", {"state": machine.to_dict(state)})
        return run

    @property
    def state(self) -> Any:
        return self.snapshot.state

    @property
    def kind(self) -> str:
        return self.machine.STATUSES[self.snapshot.state.status]

    def copy(self) -> Run:
        return Run(*_get_attributes(self))

    def apply_event(
        self,
        event: str,
        args: Mapping[str, object],
        by: str,
        actor: str | None = None,
        key: str | None = None,
        defer_serialization: bool = False,
        result: Any = None,
    ) -> None:
        """Take one step. Raises the machine's `Refused`, and then nothing has changed.

        After `defer_serialization`, call `serialize_deferred_state` before storing the run.
        `result` is what the machine's `step` returns for these arguments, if the caller has it.
        """
        machine, old_state = self.machine, self.snapshot.state
        try:
            state = result or machine.step(old_state, event, args, by)
        except machine.Refused:
            raise
        except ValueError:  # only Python's limit on formatting an int raises this
            raise machine.Refused("bad_argument", "an int has too many digits") from None
        self._record_step(old_state, state, event, args, by, actor, key, defer_serialization)
        if (settles := machine.EVENTS[event]["settles"]) and by != "child":
            self.finish_effect(str(args["ticket"]))
        has_moved = state.status != old_state.status
        if has_moved or (by == "human" and state.effects):
            self.entered_seq = state.seq
        if has_moved or by != "world" or event not in get_clock_events(machine):
            self.last_relevant_seq, self.failure_count, self.stalled = state.seq, 0, None
            # Other world events may arrive without end, and the guards still see their changes.
            if has_moved or by != "world" or settles or state.effects:
                self.last_invalidating_seq = state.seq
        self.request_wake()

    def serialize_deferred_state(self) -> None:
        if not self.snapshot.text:
            self._serialize_state(self.state, self.new_steps[-1])

    def request_wake(self) -> None:
        if self.wake_at is None or self.wake_at > self.now:
            self.wake_at = self.now

    def delay_decision(self, seconds: float) -> None:
        self.not_before = max(self.not_before, self.now + seconds)

    def set_clock(self, event: str, charged_at: float) -> None:
        alarms, tickets, clocks = self.timers
        self.timers = Timers(alarms, tickets, {**clocks, event: charged_at})

    def list_deadlines(self) -> list[Deadline]:
        return self.timers.list_deadlines(self.machine, self.snapshot.state)

    def set_effect_phase(
        self, effect: Unfinished, phase: Any, attempts: int | None = None, note: str | None = None
    ) -> None:
        attempts = effect.attempts if attempts is None else attempts
        request = (effect.id, effect.name, effect.args, effect.spec, effect.seq)
        self._put_effect(Unfinished(*request, phase, attempts, self.now, note))

    def mark_in_doubt(self, effect: Unfinished, reason: str) -> None:
        self.set_effect_phase(effect, "in_doubt", note=reason)
        detail = {"effect": effect.id, "attempt": effect.attempts, "why": reason}
        self.add_evidence("in_doubt", detail)

    def finish_effect(self, effect_id: str) -> None:
        self.effects = effects = dict(self.effects)
        effects.pop(effect_id, None)
        self.changed_effect_ids |= {effect_id}

    def add_evidence(self, kind: str, detail: Mapping[str, Any], key: str | None = None) -> None:
        self.new_evidence += (NewEvidence(self.state.seq, kind, key, encode_json(detail)),)

    def _serialize_state(self, state: Any, step: Step) -> None:
        snapshot, log_entries = serialize_state(self.machine, state, step.effects, self.snapshot)
        if self.check_step:
            self.check_step(self, snapshot, step)
        self.snapshot = snapshot
        self.new_log_entries += log_entries

    def _put_effect(self, effect: Unfinished) -> None:
        self.effects = {**self.effects, effect.id: effect}
        self.changed_effect_ids |= {effect.id}

    def _record_step(
        self,
        old_state: Any,
        state: Any,
        event: str,
        args: object,
        by: str,
        actor: str | None,
        key: str | None,
        defer_serialization: bool,
    ) -> None:
        machine = self.machine
        effects = [*map(machine.effect_to_dict, state.effects)] if state.effects else ()
        try:
            args_json = encode_valid_json(args) if args else "{}"
            effects_json = encode_valid_json(effects) if effects else "[]"
            values = (state.seq, event, args_json, by, actor, key, state.status, effects_json)
            step = tuple.__new__(Step, values)  # faster than the constructor
            if defer_serialization and not self.check_step:
                self.snapshot = tuple.__new__(Snapshot, (state, "", *self.snapshot[2:]))
            else:
                self._serialize_state(state, step)
        except ValueError as error:
            raise machine.Refused("bad_argument", str(error)) from None
        self.new_steps += (step,)
        self.timers = self.timers.apply_step(machine, old_state, state, event, self.now)
        child_effects = get_child_effects(machine)
        for name in child_effects:
            if cast(Any, machine).should_cancel_children(state, name):
                self.cancel_seqs = {**self.cancel_seqs, name: state.seq}
        for effect in effects:
            if effect["name"] in child_effects:
                self.new_children += ((state.seq, effect),)
                continue
            request = (effect["id"], effect["name"], effect["args"], machine.DIGEST, state.seq)
            self._put_effect(Unfinished(*request, "pending", 0, self.now, None))


_get_attributes = attrgetter(*(field.name for field in fields(Run)))
