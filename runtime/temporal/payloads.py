"""The encoding of everything that is sent to Temporal, and the limits that keep it within 2 MB."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from ..encoding import decode_json, encode_json
from ..policy.run import Run, Step
from ..policy.snapshots import Snapshot

type Message = dict[str, Any]

MAX_STATE_BYTES = 900_000
"""For the JSON of a state with its logs, and the arguments of its unfinished effects."""
MAX_EVENT_BYTES = 250_000
"""For the JSON of an event's arguments, and separately for that of the effects that it emits."""

_MAX_DEPTH = 100  # the generated modules' limit for `data`
_LOG_CLASS_NAME = "Log"  # each generated module defines its own class
_SMALL_ARGS_BYTES = 4_000
# JSON inside JSON can double in length, and compression undoes that.
_MAX_UNCOMPRESSED_BYTES = 100_000


class JsonConverter(PayloadConverter):
    """Unlike Temporal's default converter, it keeps the order of keys."""

    def to_payloads(self, values: Sequence[Any]) -> list[Payload]:
        return [*map(encode_payload, values)]

    def from_payloads(
        self, payloads: Sequence[Payload], type_hints: list[type] | None = None
    ) -> list[Any]:
        return [*map(decode_payload, payloads)]


def encode_payload(value: object) -> Payload:
    data = encode_json(value).encode()
    if len(data) > _MAX_UNCOMPRESSED_BYTES:
        return Payload(metadata={"encoding": b"json/zlib"}, data=zlib.compress(data, 1))
    return Payload(metadata={"encoding": b"json/plain"}, data=data)


def decode_payload(payload: Payload) -> Any:
    is_compressed = payload.metadata["encoding"] == b"json/zlib"
    data = zlib.decompress(payload.data) if is_compressed else payload.data
    return decode_json(data.decode()) if data else None


def check_event(event: object, args: object) -> None:
    """Raise ValueError unless the workflow would receive `event` and `args` unchanged."""
    try:
        size = len(encode_json([event, args]))
    except (TypeError, RecursionError) as error:
        raise ValueError(f"the arguments are not JSON: {error}") from None
    _check_size("the event", size, MAX_EVENT_BYTES)
    values = [(value, 1) for value in args.values()] if isinstance(args, Mapping) else []
    _check_keys(args if isinstance(args, Mapping) else ())
    for value, depth in values:  # the list grows during the iteration
        if value is None or isinstance(value, str | int | float):
            continue
        if depth > _MAX_DEPTH:
            raise ValueError(f"an argument is more than {_MAX_DEPTH} levels deep")
        if isinstance(value, dict | frozendict):
            _check_keys(value)
            value = value.values()
        elif not (isinstance(value, list) or type(value).__name__ == _LOG_CLASS_NAME):
            # Encoding would convert it to a list or a dict, which the module then accepts.
            raise ValueError(f"the arguments are not JSON: a {type(value).__name__} is not JSON")
        values += [(item, depth + 1) for item in value]


def check_step(run: Run, snapshot: Snapshot, step: Step) -> None:
    """Raise ValueError if `step`, which leads from `run` to `snapshot`, exceeds a limit.

    Space above `MAX_STATE_BYTES` is reserved for small steps, so a full run can be cancelled.
    """
    _check_size("the event", len(step.args), MAX_EVENT_BYTES)
    _check_size("the effects", len(step.effects), MAX_EVENT_BYTES)
    # An effect also takes space for its id, its phase and its call.
    size = sum(len(encode_json(each.args)) + len(each.id) + 150 for each in run.effects.values())
    size += (
        len(snapshot.text)
        + snapshot.log_bytes
        + sum(snapshot.log_sizes.get(name, 0) for name in run.machine.LOGS)
    )
    size += len(step.effects) + len(snapshot.state.effects) * (len(snapshot.state.run_id) + 200)
    if size > MAX_STATE_BYTES and size > MAX_STATE_BYTES + _get_reserved_bytes(run, snapshot, step):
        _check_size("the state", size, MAX_STATE_BYTES)


def _get_reserved_bytes(run: Run, snapshot: Snapshot, step: Step) -> int:
    """Each class of steps has a higher limit than those that could otherwise use up its space."""
    if len(step.args) > _SMALL_ARGS_BYTES:
        return 0
    if run.machine.STATUSES[step.status] == "terminal":
        return 64_000
    if snapshot.log_bytes > run.snapshot.log_bytes:
        return 48_000 if step.by == "human" else 0
    settles_ticket = step.event and run.machine.EVENTS[step.event]["settles"]
    return 56_000 if step.by == "human" or settles_ticket else 32_000


def _check_keys(keys: Iterable[object]) -> None:
    if not all(isinstance(key, str) for key in keys):
        raise ValueError("the arguments are not JSON: a mapping has a key that is not text")


def _check_size(description: str, size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(
            f"{description} would take {size:,} bytes as JSON, and the limit on Temporal is"
            f" {limit:,}; store large values elsewhere and pass a reference"
        )
