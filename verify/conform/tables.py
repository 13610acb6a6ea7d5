"""The expected tables of a generated module, on which the runtime acts."""

from typing import Any

from ...language.expr import LOG
from ...language.model import Decl, Spec

# What the runtime assumes where a module has no such table or column.
_DEFAULTS = {"CHILD_EFFECTS": {}, "PARKED_WAITS": {}, "on_shortfall": "deny"}


def build_expected_tables(spec: Spec) -> dict[str, Any]:
    """Only what the digest covers, so not the text of expressions. A set matches in any order."""
    events, effects = spec.events.values(), spec.effects.values()
    return {
        "MACHINE": spec.name,
        "STATUSES": {name: status.kind for name, status in spec.statuses.items()},
        "TRANSITIONS": [
            {"event": e.name, "by": e.by, "from": {*c.sources}, "to": c.to}
            for e in events
            for c in e.cases
        ],
        "STOP_RULES": [
            {"name": rule.name, "from": {*rule.sources}, "to": rule.to} for rule in spec.stop
        ],
        "PARAMS": _tabulate_declarations(spec.params),
        "FIELDS": _tabulate_declarations(spec.fields),
        "EVENTS": {
            e.name: {"by": e.by, "args": _tabulate_declarations(e.args), "settles": {*e.settles}}
            for e in events
        },
        "EFFECTS": {
            e.name: {
                "args": _tabulate_declarations(e.args),
                "ticketed": e.name in spec.ticketed,
                "reserves": {*e.reserve},
                "withdrawn_by": e.withdraw.fire if e.withdraw else None,
            }
            for e in effects
        },
        "BUDGETS": {
            n: {"reconcile": b.reconcile, "clock": b.clock, "on_shortfall": b.on_shortfall}
            for n, b in spec.budgets.items()
        },
        "ALARMS": {n: {"fire": a.fire, "reset_by": {*a.reset_by}} for n, a in spec.alarms.items()},
        "PARKED_WAITS": {n for n in spec.select_statuses("parked") if spec.statuses[n].waits},
        "CHILD_EFFECTS": {name: _tabulate_child(spec, name) for name in spec.children},
    }


def select_compared_entries(expected: Any, actual: Any) -> tuple[Any, Any]:
    """Both values as JSON to compare: only the expected keys, and sets as sorted lists."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        pairs = {
            key: select_compared_entries(value, actual.get(key, _DEFAULTS.get(key)))
            for key, value in expected.items()
        }
        return {key: x for key, (x, _) in pairs.items()}, {key: x for key, (_, x) in pairs.items()}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        items = list(map(select_compared_entries, expected, actual, strict=True))
        return [x for x, _ in items], [x for _, x in items]
    if isinstance(expected, set) and isinstance(actual, list | dict):
        return sorted(expected), sorted(actual, key=str)
    return expected, actual


def _tabulate_child(spec: Spec, effect: str) -> dict[str, Any]:
    child = spec.children[effect]
    [event] = (event for event in spec.events.values() if effect in event.settles)
    sources = {
        name: "used" for name in child.delegated if spec.budgets[name].reconcile == "receipt"
    }
    sources |= {"ticket": "ticket", "status": "status"}
    return {
        "machine": child.machine,
        "cancel": child.cancel.send if child.cancel else None,
        "delegated": {*child.delegated},
        "result_event": event.name,
        "result_args": {name: sources.get(name, "value") for name in event.args},
    }


def _tabulate_declarations(decls: frozendict[str, Decl]) -> dict[str, Any]:
    return {
        name: {
            "type": decl.type.kind,
            "min": decl.min,
            "max": decl.max,
            "values": {*decl.type.values} or None,
            "default": []
            if decl.type == LOG
            else None
            if decl.required or decl.initial
            else decl.default,
        }
        for name, decl in decls.items()
    }
