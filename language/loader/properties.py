"""Alarms, invariants, what must be possible, and waivers."""

import re
from collections.abc import Collection

from ..expr import INT, ZERO, Const, Expr
from ..model import (
    BUILT_IN_CHECKS,
    CHILD_CHECKS,
    Alarm,
    Event,
    Formula,
    Invariant,
    Spec,
    Waiver,
)
from . import readers, values
from .declarations import read_heading
from .document import Document
from .nodes import Node, Scalar
from .scope import Scope, SymbolTable

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"([0-9](?:_?[0-9]){0,30}) ?([smhd])")
_LIKE_A_DURATION = re.compile(r"(?!0[xo])(?:[0-9.]++ ?[A-Za-z]++ ?)+|-[0-9]+[smhd]?")


def read_alarm(names: SymbolTable, can_fire: Collection[str], key: Scalar, node: Node) -> Alarm:
    doc = names.doc
    keys = readers.read_keys(doc, node, "alarm")
    fire = readers.read_choice(doc, keys.get("fire"), names.events, "event")
    if fire and fire not in can_fire and fire not in names.faulty_events:
        message = f"To be fired, `{fire}` must be `by: loop` or `by: timer`, and need no argument."
        doc.report_error("wrong-event", keys["fire"], message)
    return Alarm(
        **read_heading(doc, key, keys),
        when=values.read_condition(Scope(names), keys.get("when")),
        after=read_duration(names, keys.get("after")),
        fire=fire,
        reset_by=readers.read_choices(doc, keys.get("reset_by"), names.events, "event"),
    )


def needs_argument(event: Event) -> bool:
    return any(d.required and not (event.settles and n == "ticket") for n, d in event.args.items())


def parse_duration(text: str) -> int | None:
    """The seconds in a duration such as `90s` or `2h`, or None if `text` is not one."""
    match = _DURATION.fullmatch(text)
    return int(match[1]) * _SECONDS[match[2]] if match else None


def read_duration(names: SymbolTable, node: Node | None) -> Expr:
    if node is None:
        return ZERO
    if isinstance(node, Scalar):
        if (seconds := parse_duration(node.text)) is not None:
            return Const(seconds, INT)
        if _LIKE_A_DURATION.fullmatch(node.text) and " if " not in node.text:
            message = "A duration is a whole number and one unit: `90s`, `30m`, `2h` or `7d`."
            names.doc.report_error("bad-value", node, message)
            return ZERO
    return values.read_expression(Scope(names), node, INT)


def read_invariant(names: SymbolTable, key: Scalar, node: Node) -> Invariant:
    keys, scope = readers.read_keys(names.doc, node, "invariant"), Scope(names, step=True)
    when = values.read_condition(scope, keys["when"]) if "when" in keys else None
    then = values.read_condition(scope, keys.get("then"))
    return Invariant(**read_heading(names.doc, key, keys), when=when, then=then)


def read_possible(names: SymbolTable, key: Scalar, node: Node) -> Formula:
    keys = readers.read_keys(names.doc, node, "possible")
    when = values.read_condition(Scope(names), keys.get("when"))
    return Formula(**read_heading(names.doc, key, keys), value=when)


def read_waivers(doc: Document, node: Node | None, spec: Spec) -> frozendict[str, Waiver]:
    claims = {"invariant": spec.invariants, "possible": spec.possible, "scenario": spec.scenarios}
    check_ids = dict.fromkeys(BUILT_IN_CHECKS + (CHILD_CHECKS if spec.children else ()))
    check_ids |= {f"{prefix}:{name}": None for prefix, items in claims.items() for name in items}
    waivers = {}
    for key, value in readers.read_entries(doc, node):
        if key.text in CHILD_CHECKS and doc.errors:
            continue  # a child may have failed to load
        check_id = readers.read_choice(doc, key, check_ids, "check")
        if check_id in ("terminal_is_final", "values_in_range"):
            message = f"`{check_id}` cannot be waived, because generated code relies on it."
            doc.report_error("bad-waiver", key, message)
        elif check_id == "budgets_hold" and any(c.delegated for c in spec.children.values()):
            message = "`budgets_hold` cannot be waived in a spec with a delegated budget."
            doc.report_error("bad-waiver", key, message)
        reason = readers.read_reason(doc, value) or ""
        waivers[key.text] = Waiver(name=key.text, line=key.line, reason=reason)
    return frozendict(waivers)
