"""Where each item of a module's `State` goes in the JSON of the stored form."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from ..encoding import encode_valid_json
from ..machine import Machine

EFFECTS_INDEX, TICKETS_INDEX, FIRST_PARAM_INDEX = 4, 5, 6
"""In a `State`. The fields follow the params, and the budgets follow the fields."""

_HOLE = "\0"
_HEADER_KEYS = ("run_id", "seq", "status", "reason", "effects", "open")


class Slot(NamedTuple):
    state_index: int
    part_index: int
    encode: Callable[[Any], str] | None
    """None for the effects, the tickets and the logs."""
    name: str


class Layout(NamedTuple):
    parts: list[str]
    """The JSON's constant text, with an empty item wherever a value goes."""
    slots: list[Slot | None]
    """By index in the `State`. None for a param: the params are one value, which never changes."""


PARAMS_PART_INDEX, LOG_SIZES_PART_INDEX = -4, -2


@lru_cache(1024)
def get_layout(machine: Machine) -> Layout:
    skeleton = {
        "format": 1,
        "machine": machine.MACHINE,
        "spec": machine.DIGEST,
        **dict.fromkeys(_HEADER_KEYS, _HOLE),
        "fields": dict.fromkeys(machine.FIELDS, _HOLE),
        "budgets": dict.fromkeys(machine.BUDGETS, _HOLE),
        "params": _HOLE,
        "logs": _HOLE,
    }
    texts = encode_valid_json(skeleton).split(encode_valid_json(_HOLE))
    encoders = [
        *zip(
            _HEADER_KEYS,
            (encode_valid_json, str, encode_valid_json, encode_valid_json, None, None),
            strict=True,
        ),
        *((name, None if name in machine.LOGS else encode_valid_json) for name in machine.FIELDS),
        *((name, _encode_budget) for name in machine.BUDGETS),
    ]
    slots: list[Slot | None] = []
    for index, (name, encode) in enumerate(encoders):
        if index == FIRST_PARAM_INDEX:
            slots += [None] * len(machine.PARAMS)
        slots.append(Slot(len(slots), 2 * index + 1, encode, name))
    return Layout([part for text in texts for part in (text, "")][:-1], slots)


def _encode_budget(budget: Any) -> str:
    _, used, held, overrun, denied = budget
    return encode_valid_json({"used": used, "held": held, "overrun": overrun, "denied": denied})
