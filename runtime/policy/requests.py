"""What callers and operators ask of a run. These functions change the `Run` that they are given."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from ..encoding import check_count, check_name, is_same_json
from ..errors import KeyReused, StoreError
from ..machine import Machine, get_clock_events
from ..records import Record, Unfinished
from .clocks import apply_charged_event
from .run import Run

RUNTIME_SENDERS = ("timer", "child")
"""The roles in which only the runtime itself sends events."""

_MAX_IMPORTED_SEQ = 2**53
_MALFORMED_CODES = ("unknown_event", "not_allowed", "bad_argument")


class Request(NamedTuple):
    event: str
    args: Mapping[str, object]
    by: str
    actor: str | None = None
    key: str | None = None
    expected_seq: int | None = None

    @property
    def content(self) -> dict[str, Any]:
        """What a repetition with the same key must match."""
        return {"event": self.event, "args": self.args, "by": self.by, "actor": self.actor}


class History(Protocol):
    """Read-only access to what the host has stored about one run."""

    def find_record_by_key(self, key: str) -> Record | None: ...
    def find_evidence_by_key(self, key: str) -> dict[str, Any] | None: ...
    def was_emitted(self, effect_id: str) -> bool: ...


def build_request(
    event: str,
    args: Mapping[str, object] | None,
    by: str,
    actor: str | None,
    key: str | None,
    expected_seq: int | None,
) -> Request:
    """Validate the arguments of `send`. Raises ValueError."""
    if actor is not None:
        check_name("actor", actor)
    if key is not None:
        check_name("key", key)
    if expected_seq is not None:
        check_count("expected_seq", expected_seq)
    return tuple.__new__(
        Request, (event, {} if args is None else args, by, actor, key, expected_seq)
    )


def import_run(stored_form: object, machines: Mapping[str, Machine], now: float) -> Run:
    """A run with the state of `stored_form`, whose alarms start at `now`. Raises ValueError.

    The effects of the form's last step are not run: that was the job of its earlier host.
    """
    name = stored_form.get("machine") if isinstance(stored_form, Mapping) else None
    if not isinstance(name, str):
        raise ValueError("a stored form is a mapping with the key `machine`, as `to_dict` returns")
    if name not in machines:
        raise ValueError(f"the store was not opened with the module of {name!r:.100}")
    state = machines[name].from_dict(stored_form)
    check_name("a run's id", state.run_id)
    if state.open_tickets:
        raise ValueError(
            f"the run {state.run_id!r} has the open ticket {state.open_tickets[0].effect.id!r},"
            " which no worker would settle; settle it before the import"
        )
    if state.seq >= _MAX_IMPORTED_SEQ:
        raise ValueError(f"seq must be less than {_MAX_IMPORTED_SEQ:,}")
    state = machines[name].from_dict(machines[name].to_dict(state) | {"effects": []})
    return Run.from_imported_state(machines[name], state, now)


def apply_request(run: Run, request: Request, history: History) -> Any:
    """Apply a caller's event and return the state for the caller.

    Raises `KeyReused` or the machine's `Refused`. After `Refused` the host must still store the
    run, because a refused result is added to its evidence.
    """
    event, args, by, actor, key, expected_seq = request
    refused = run.machine.Refused
    if by in RUNTIME_SENDERS:
        raise refused("not_allowed", f"only the runtime sends events with by={by!r}")
    if by == "human" and actor is None:
        raise refused("not_allowed", "a human event needs a named actor")
    late_result = None
    if key is not None:
        if record := history.find_record_by_key(key):
            _check_repetition(request, vars(record))
            return _restore_effects(run, record)
        if late_result := history.find_evidence_by_key(key):
            _check_repetition(request, late_result)
    try:
        if expected_seq is not None and expected_seq != run.state.seq:
            message = f"expected_seq is {expected_seq}, but the run is at step {run.state.seq}"
            raise refused("stale", message)
        apply_charged_event(run, event, args, by, actor, key)
    except refused as refusal:
        if not late_result and refusal.code != "stale" and _is_result(run, request, history):
            keep_refused_result(run, request, refusal.code)
        raise
    return run.snapshot.state


def keep_refused_result(run: Run, request: Request, code: str) -> None:
    """Add a well-formed request to the evidence. Raises `Refused` if it cannot be encoded."""
    if code not in _MALFORMED_CODES:
        try:
            run.add_evidence("late", request.content | {"refused": code}, request.key)
        except ValueError as error:
            raise run.machine.Refused("bad_argument", str(error)) from None


def retry_decision(run: Run, actor: str) -> None:
    """End a stall or a delay, so that `decide` is called again."""
    if run.kind != "active":
        raise StoreError(f"the run {run.state.run_id!r} is {run.kind}, so `decide` is not called")
    run.decided_seq, run.not_before, run.failure_count, run.stalled = -1, 0, 0, None
    run.add_evidence("retried", {"effect": None, "actor": actor})
    run.request_wake()


def select_effect_in_doubt(
    run_id: str, effects: Iterable[Unfinished], effect_id: str, expected_attempts: int | None
) -> Unfinished:
    for effect in effects:
        if effect.id == effect_id and effect.phase == "in_doubt":
            if expected_attempts not in (None, effect.attempts):
                raise StoreError(
                    f"expected_attempts is {expected_attempts},"
                    f" but the effect {effect_id!r} has had {effect.attempts}"
                )
            return effect
    raise StoreError(f"the run {run_id!r} has no effect {effect_id!r} that is in doubt")


def retry_effect(run: Run, effect: Unfinished, actor: str) -> None:
    run.set_effect_phase(effect, "pending")
    run.add_evidence("retried", {"effect": effect.id, "actor": actor})
    run.request_wake()


def dismiss_effect(run: Run, effect: Unfinished, actor: str) -> None:
    run.finish_effect(effect.id)
    run.add_evidence("dismissed", {"effect": effect.id, "actor": actor})
    run.request_wake()


def _check_repetition(request: Request, original: Mapping[str, Any]) -> None:
    content = request.content
    try:
        is_same = is_same_json({name: original.get(name) for name in content}, content)
    except TypeError, ValueError:  # not JSON, so not what was stored
        is_same = False
    if not is_same:
        raise KeyReused(
            f"the key {request.key!r} was already used with other content ({original.get('event')})"
        )


def _restore_effects(run: Run, record: Record) -> Any:
    """Return the current state, with the effects that the step of `record` emitted."""
    try:
        effects = tuple(run.machine.effect_from_dict(data, record.spec) for data in record.effects)
    except ValueError as error:
        raise StoreError(
            f"the key {record.key!r} was accepted as step {record.seq},"
            f" whose effects this revision cannot load: {error}"
        ) from None
    return run.state._replace(effects=effects)


def _is_result(run: Run, request: Request, history: History) -> bool:
    """Whether `request` settles an effect of this run, or is a world event after its end."""
    event, args = request.event, request.args
    if not (isinstance(event, str) and event in run.machine.EVENTS and isinstance(args, Mapping)):
        return False
    if run.machine.EVENTS[event]["settles"]:
        return isinstance(ticket := args.get("ticket"), str) and history.was_emitted(ticket)
    is_clock = event in get_clock_events(run.machine)
    return request.by == "world" and run.kind == "terminal" and not is_clock
