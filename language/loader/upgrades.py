"""The `upgrade` section: names that earlier revisions of the spec stored."""

from collections.abc import Collection

from ..model import Upgrade
from . import readers
from .nodes import Node, Scalar
from .scope import SymbolTable

_ITEM_NAMES = {"statuses": "status", "stop": "stop rule"}
_REASONS = ("events", "stop")  # a run's `reason` is a name from one of these sections


def read_upgrade(names: SymbolTable, node: Node | None) -> Upgrade:
    doc = names.doc
    current: dict[str, Collection[str]] = {
        "params": names.params,
        "fields": names.fields,
        "budgets": names.budgets,
        "statuses": names.statuses,
        "effects": names.effects,
        "events": names.events,
        "stop": names.rules,
        "values": dict.fromkeys(sorted(names.symbols)),
    }
    keys = readers.read_keys(doc, node, "upgrade") if node else {}
    renamed: dict[str, frozendict[str, str]] = {}
    dropped: dict[str, tuple[str, ...]] = {}

    def read_old_name(section: str, node: Node) -> str:
        old = readers.read_scalar(doc, node, "A name")
        # The same word may live on as a value of another enumeration.
        if section != "values" and old.text in current[section]:
            doc.report_error("duplicate-name", old, f"`{old.text}` is still among the {section}.")
        elif section in _REASONS and any(old.text in current[each] for each in _REASONS):
            message = f"`{old.text}` is still a `reason`, so a stored one could mean either."
            doc.report_error("duplicate-name", old, message)
        elif old.text in renamed.get(section, ()):
            doc.report_error("conflicting-keys", old, f"`{old.text}` is both renamed and dropped.")
        return old.text

    def read_sections(part: str) -> dict[str, Node]:
        return readers.read_keys(doc, keys[part], part) if part in keys else {}

    def read_rename(section: str, old: Scalar, new: Node) -> tuple[str, str]:
        declared = current[section]
        if (
            old.text in declared
            and isinstance(new, Scalar)
            and new.text
            and new.text not in declared
        ):
            message = f"`{old.text}` is today's name. The old one comes first:"
            doc.report_error("duplicate-name", old, f"{message} `{new.text}: {old.text}`.")
            return new.text, old.text
        item_name = _ITEM_NAMES.get(section, section.removesuffix("s"))
        return read_old_name(section, old), readers.read_choice(doc, new, declared, item_name) or ""

    for section, pairs in read_sections("renamed").items():
        renamed[section] = frozendict(
            read_rename(section, old, new) for old, new in readers.read_entries(doc, pairs)
        )
    for section, listed in read_sections("dropped").items():
        dropped[section] = tuple(
            read_old_name(section, n) for n in readers.read_one_or_many(listed)
        )
    return Upgrade(frozendict(renamed), frozendict(dropped))
