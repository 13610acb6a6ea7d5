"""The `statuses` section: leaves, and the groups that hold them."""

from typing import get_args

from ..model import Group, Status, StatusKind
from . import readers
from .declarations import read_heading
from .limits import PAIRS
from .nodes import Mapping, Node
from .readers import Keys
from .scope import SymbolTable


def read_statuses(
    names: SymbolTable, node: Node | None, parent: str | None = None
) -> dict[str, Keys]:
    """Fill in `names.statuses` and `names.groups`, and return the keys of each by its full name."""
    doc, all_keys = names.doc, {}
    for key, value in readers.read_entries(doc, node):
        name = f"{parent}.{key.text}" if parent is not None and key.text else key.text
        readers.check_label(doc, key, name)
        if name == "any":
            doc.report_error("bad-name", key, "`any` has a meaning in `from`. Choose another name.")
        if name in names.statuses or name in names.groups:
            doc.report_error("duplicate-name", key, f"There is a status or group `{name}` already.")
            continue
        is_group = _is_group(value)
        keys = all_keys[name] = readers.read_keys(doc, value, "group" if is_group else "status")
        heading = read_heading(doc, key, keys) | {"name": name}
        if is_group:
            members = read_statuses(names, keys.get("statuses"), name)
            leaves = tuple(member for member in members if member in names.statuses)
            if not members and "statuses" in keys:
                doc.report_error(
                    "bad-value", keys["statuses"], "A group needs at least one status."
                )
            initial = _read_initial_leaf(names, name, keys.get("initial"), members)
            names.groups[name] = Group(**heading, leaves=leaves, initial=initial, parent=parent)
            all_keys |= members
            continue
        kind = readers.read_choice(doc, keys.get("kind"), get_args(StatusKind), "status kind")
        waits = readers.read_reason(doc, keys.get("waits"))
        endless = readers.read_reason(doc, keys.get("endless"))
        if waits is not None and kind == "terminal":
            message = "Only an active or parked status `waits`."
            doc.report_error("wrong-status-kind", keys["waits"], message)
        if endless is not None and kind not in ("active", None):
            message = "Only an active status is `endless`."
            doc.report_error("wrong-status-kind", keys["endless"], message)
        names.statuses[name] = Status(
            **heading, kind=kind or "parked", waits=waits, endless=endless, parent=parent
        )
        names.symbols.add(name)
    return all_keys


def _is_group(node: Node) -> bool:
    keys = node.entries if isinstance(node, Mapping) else {}
    return "statuses" in keys or ("initial" in keys and "kind" not in keys)


def _read_initial_leaf(
    names: SymbolTable, group: str, node: Node | None, members: dict[str, Keys]
) -> str | None:
    """A member may be named with or without the group's prefix."""
    spellings = {member.removeprefix(f"{group}."): member for member in members}
    if getattr(node, "text", None) in members.keys() - spellings.keys():
        spellings = {member: member for member in members}
    chosen = readers.read_choice(names.doc, node, spellings, f"member of {group} called")
    if node is not None and chosen is None:
        return next((member for member in members if member in names.statuses), None)
    return None if node is None or chosen is None else _resolve_leaf(names, spellings[chosen], node)


def read_target(names: SymbolTable, node: Node | None) -> str | None:
    """The leaf that a `to` or the spec's `initial` leads to."""
    name = readers.read_choice(names.doc, node, names.statuses_and_groups, "status")
    return None if node is None or name is None else _resolve_leaf(names, name, node)


def _resolve_leaf(names: SymbolTable, name: str, where: Node) -> str | None:
    group = names.groups.get(name)
    if group is None:
        return name
    if group.initial is None and group.leaves:
        example = group.leaves[0].removeprefix(f"{name}.")
        message = (
            f"The group `{name}` needs `initial`, such as `initial: {example}`, to be entered."
        )
        names.doc.report_error("missing-key", where, message)
    return group.initial


def read_sources(
    names: SymbolTable, node: Node | None, default: tuple[str, ...]
) -> tuple[str, ...]:
    """The leaves that a `from` stands for."""
    if node is None:
        return default
    doc, items = names.doc, readers.read_one_or_many(node)
    if not items:
        doc.report_error("bad-value", node, "`from` needs at least one status.")
    sources: list[str] = []
    has_any = False
    for item in items:
        word = getattr(item, "text", None)
        if word == "any":
            has_any = True
        elif word in ("*", "all") and word not in names.statuses_and_groups:
            doc.report_error("unknown-name", item, f"There is no status `{word}`. Write `any`.")
        elif word in names.groups:
            leaves = names.groups[word].leaves
            live = [leaf for leaf in leaves if names.statuses[leaf].kind != "terminal"]
            if leaves and not live:
                message = f"Every status of the group `{word}` is terminal."
                doc.report_error("wrong-status-kind", item, message)
            readers.read_choice(doc, item, names.groups, "status")
            doc.add_to_total(PAIRS, len(leaves), item)
            sources += live
        elif status := readers.read_choice(doc, item, names.statuses_and_groups, "status"):
            sources.append(status)
    if has_any and not sources:
        return names.not_terminal
    return tuple(dict.fromkeys((*(names.not_terminal if has_any else ()), *sources)))
