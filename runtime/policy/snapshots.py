"""A state in serialized form: one text that each step replaces, and log entries written once."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import compress, count, repeat
from operator import is_not
from typing import Any, NamedTuple

from ..encoding import decode_json, encode_valid_json
from ..machine import Machine
from .layout import (
    EFFECTS_INDEX,
    FIRST_PARAM_INDEX,
    LOG_SIZES_PART_INDEX,
    PARAMS_PART_INDEX,
    TICKETS_INDEX,
    get_layout,
)

# No field's name starts with `_`.
_PARAMS_LOG = "_params"
"""Its only entry is the params, if they are large."""
_TICKETS_LOG = "_open"
"""While many tickets are open: an entry is a ticket that was opened, or the id of a settled one."""
_MAX_INLINE_LENGTH = 2048
_MAX_INLINE_TICKETS = 32

type LogEntry = tuple[str, int, str]  # the log's name, the entry's index and its JSON


class TicketLog(NamedTuple):
    first_index: int
    """The entries from here on give the open tickets."""
    tickets: Sequence[Any] = ()


class Snapshot(NamedTuple):
    state: Any
    text: str
    """The stored form without the contents of logs, and with `log_sizes` under the key `logs`."""
    spec: str
    """The digest of the revision that wrote `text`."""
    log_sizes: Mapping[str, int]
    log_bytes: int = 0
    """The length of the log entries that `state` holds."""
    ticket_log: TicketLog | None = None
    incarnation: int = 0
    """Set by the host, to tell a run from a deleted one with the same id."""
    values: Sequence[Any] = ()
    """The items of the state that this process last serialized, if any."""
    parts: Sequence[str] = ()
    """The text of that state, divided as `Layout.parts` is."""


def serialize_state(
    machine: Machine, state: Any, effects: str, previous: Snapshot
) -> tuple[Snapshot, tuple[LogEntry, ...]]:
    """Return the snapshot of `state`, and the log entries that `previous` does not have.

    After a change of revision that is every entry, since logs may have been renamed.
    `effects` is the JSON of `state.effects`. Raises ValueError if `state` cannot be encoded.
    """
    _, _, spec, sizes, log_bytes, ticket_log, incarnation, old_values, parts = previous
    if spec != machine.DIGEST:
        sizes, log_bytes, ticket_log, old_values = {}, 0, None, ()
    empty_parts, slots = get_layout(machine)
    entries: tuple[LogEntry, ...] = ()
    old_sizes, values = sizes, [*iter(state)]
    if not old_values:
        parts, changed_slots, sizes = empty_parts.copy(), iter(slots), dict(sizes)
        params = "null" if _PARAMS_LOG in sizes else _encode_params(machine, values)
        if len(params) > _MAX_INLINE_LENGTH:
            sizes[_PARAMS_LOG], log_bytes = 1, log_bytes + len(params)
            params, entries = "null", ((_PARAMS_LOG, 0, params),)
        parts[PARAMS_PART_INDEX] = params
    else:  # values are immutable, so one that is the same object has the same JSON
        parts = [*parts]
        changed_slots = compress(slots, map(is_not, values, old_values, strict=True))
    for state_index, part_index, encode, name in filter(None, changed_slots):
        value = values[state_index]
        if encode:
            parts[part_index] = encode(value)
        elif state_index == EFFECTS_INDEX:
            parts[part_index] = effects
        elif state_index != TICKETS_INDEX:
            parts[part_index], start = "[]", sizes.get(name, 0)
            texts = [*map(encode_valid_json, value[start:])]
            entries += tuple(zip(repeat(name), count(start), texts))
            sizes, log_bytes = {**sizes, name: start + len(texts)}, log_bytes + sum(map(len, texts))
        elif len(tickets := [*value]) <= _MAX_INLINE_TICKETS:
            text = encode_valid_json(_convert_tickets(machine, tickets)) if tickets else "[]"
            parts[part_index], ticket_log = text, None
        else:
            start = sizes.get(_TICKETS_LOG, 0)
            ticket_log, opened, settled_ids = _compare_tickets(tickets, ticket_log, start)
            changes = [*settled_ids, *_convert_tickets(machine, opened)]
            texts = [*map(encode_valid_json, changes)]
            entries += tuple(zip(repeat(_TICKETS_LOG), count(start), texts))
            parts[part_index] = str(ticket_log.first_index)
            sizes = {**sizes, _TICKETS_LOG: start + len(changes)}
    if sizes is not old_sizes:
        parts[LOG_SIZES_PART_INDEX] = encode_valid_json(sizes)
    head = (state, "".join(parts), machine.DIGEST, sizes, log_bytes, ticket_log, incarnation)
    return tuple.__new__(Snapshot, (*head, values, parts)), entries


def _encode_params(machine: Machine, values: list[Any]) -> str:
    return encode_valid_json(dict(zip(machine.PARAMS, values[FIRST_PARAM_INDEX:], strict=False)))


def _convert_tickets(machine: Machine, tickets: list[Any]) -> list[dict[str, Any]]:
    return [machine.effect_to_dict(effect) | {"holds": dict(holds)} for effect, holds in tickets]


def restore_stored_form(
    text: str, read_log: Callable[[str, int, int], str], earlier: Snapshot | None = None
) -> tuple[dict[str, Any], Snapshot]:
    """Return the stored form for a snapshot's `text`, and that snapshot without its state.

    `read_log(name, start, stop)` returns those entries as a JSON array. The log entries and
    large params that `earlier` holds are left out.
    """
    data = decode_json(text)
    sizes, log_bytes, ticket_log = data.pop("logs", {}), earlier.log_bytes if earlier else 0, None
    for name, size in sizes.items():
        start = earlier.log_sizes.get(name, 0) if earlier else 0
        if name != _TICKETS_LOG and start < size:
            log_bytes += len(entries := read_log(name, start, size))
            if name == _PARAMS_LOG:
                [data["params"]] = decode_json(entries)
            else:
                data["fields"][name] = decode_json(entries)
    if isinstance(first_index := data["open"], int):
        tickets: dict[str, Any] = {}
        for entry in decode_json(read_log(_TICKETS_LOG, first_index, sizes[_TICKETS_LOG])):
            if isinstance(entry, str):
                del tickets[entry]
            else:
                tickets[entry["id"]] = entry
        data["open"], ticket_log = [*tickets.values()], TicketLog(first_index)
    return data, Snapshot(None, text, data["spec"], sizes, log_bytes, ticket_log)


def load_snapshot(
    machine: Machine, text: str, read_log: Callable[[str, int, int], str], earlier: Snapshot | None
) -> Snapshot:
    """The inverse of `serialize_state`. `earlier` is of the same run and revision, or None."""
    data, snapshot = restore_stored_form(text, read_log, earlier)
    if earlier is None or _PARAMS_LOG not in earlier.log_sizes:
        state = machine.from_dict(data, earlier and earlier.state)
    else:
        state = _load_with_earlier_params(machine, data, earlier)
    ticket_log = snapshot.ticket_log and snapshot.ticket_log._replace(tickets=state.open_tickets)
    return snapshot._replace(state=state, ticket_log=ticket_log)


def _load_with_earlier_params(machine: Machine, data: dict[str, Any], earlier: Snapshot) -> Any:
    # No check reads a `data` param, so those are put in afterwards, without a copy.
    indexes = _list_data_param_indexes(machine)
    visible = _replace_values(earlier.state, dict.fromkeys(indexes) | {TICKETS_INDEX: ()})
    data["params"] = machine.to_dict(visible, earlier.log_sizes)["params"]
    state = machine.from_dict(data, earlier.state)
    return _replace_values(state, {index: earlier.state[index] for index in indexes})


def _compare_tickets(
    tickets: list[Any], log: TicketLog | None, size: int
) -> tuple[TicketLog, list[Any], list[str]]:
    """The successor of `log` of `size` entries, the tickets to add and the ids to remove."""
    if log is None or size - log.first_index > 4 * len(tickets):  # most of it is obsolete
        return TicketLog(size, tickets), tickets, []
    kept, settled_ids = [*log.tickets], []

    def differs_at(index: int) -> bool:
        return index >= len(tickets) or kept[index].effect.id != tickets[index].effect.id

    # Both lists are in the order of opening, so they differ from the first settled ticket on.
    while (index := bisect_left(range(len(kept)), True, key=differs_at)) < len(kept):
        settled_ids.append(kept.pop(index).effect.id)
    return TicketLog(log.first_index, tickets), tickets[len(kept) :], settled_ids


@lru_cache(1024)
def _list_data_param_indexes(machine: Machine) -> list[int]:
    params = enumerate(machine.PARAMS.values(), FIRST_PARAM_INDEX)
    return [index for index, declaration in params if declaration["type"] == "data"]


def _replace_values(state: Any, values: Mapping[int, Any]) -> Any:
    """By index, because a module escapes the names that Python reserves."""
    items = [*state]
    for index, value in values.items():
        items[index] = value
    return state._make(items)
