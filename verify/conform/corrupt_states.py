"""Corruptions of a stored form, which `from_dict` must reject."""

from collections.abc import Iterator
from typing import Any

from ...language.model import Spec
from ...language.serialization import STATE_FORMAT
from .operations import LoadCorruptState
from .values import list_invalid_values, make_unknown_name


def generate_corruptions(spec: Spec, stored: dict[str, Any]) -> Iterator[LoadCorruptState]:
    yield from (LoadCorruptState(("format",), n) for n in (0, STATE_FORMAT + 1))
    yield LoadCorruptState(("machine",), make_unknown_name([spec.name]))
    yield LoadCorruptState(("seq",), -1)
    yield LoadCorruptState(("status",), make_unknown_name(spec.statuses))
    yield LoadCorruptState(("reason",), make_unknown_name(spec.reason.type.values))
    for section in ("params", "fields", "budgets"):
        yield LoadCorruptState((section, make_unknown_name(stored[section])), 0, migrates=True)
    data_paths = set()
    for section, decls in (("params", spec.params), ("fields", spec.fields)):
        for name, decl in decls.items():
            if decl.type.kind == "data":
                data_paths.add((section, name))
            for value in [[b"1"]] if decl.type.kind == "log" else list_invalid_values(decl):
                if value in ("1", b"1", [b"1"]):
                    yield LoadCorruptState((section, name), value)
    yield from _corrupt_structure((), stored, data_paths)
    for name, parts in stored["budgets"].items():
        yield LoadCorruptState(("budgets", name, "held"), parts["held"] + 1)
    run_id, seq, tickets = stored["run_id"], stored["seq"], stored["open"]
    for section in ("open", "effects"):
        for effect in stored[section][:1]:
            for effect_id in (f"{run_id}:{seq + 1}:0", f"{run_id}:{seq}:x", "other:0:0", ""):
                yield LoadCorruptState((section, 0, "id"), effect_id)
            for name, decl in spec.effects[effect["name"]].args.items():
                for value in list_invalid_values(decl)[-2:]:
                    yield LoadCorruptState((section, 0, "args", name), value)
    if tickets and not tickets[0]["holds"]:
        yield LoadCorruptState(("open",), [*tickets, tickets[0]])
    elif stored["effects"] and not tickets:
        yield LoadCorruptState(("open",), [stored["effects"][0] | {"holds": {}}])


def _corrupt_structure(
    path: tuple[str | int, ...], value: Any, data_paths: set[tuple[str, str]]
) -> Iterator[LoadCorruptState]:
    """Delete each key, add an unknown key, and change each type, except in `data_paths`."""
    if path in data_paths or (len(path) == 4 and path[2] == "args"):
        return
    if path:
        yield LoadCorruptState(path, 1.5)
    if isinstance(value, dict):
        yield LoadCorruptState((*path, make_unknown_name(value)), 0)
        for key, item in value.items():
            yield LoadCorruptState((*path, key))
            yield from _corrupt_structure((*path, key), item, data_paths)
    elif path in (("open",), ("effects",)) and value:
        yield from _corrupt_structure((*path, 0), value[0], data_paths)
