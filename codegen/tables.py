"""A spec as plain data, for generated code to export and to read stored states by."""

from typing import Any

from ..language.formatting import format_expression
from ..language.model import Decl, Spec

Row = dict[str, Any]


def tabulate_declarations(decls: frozendict[str, Decl]) -> dict[str, Row]:
    """A row has `default` unless the value is required or has a computed `initial`."""
    rows: dict[str, Row] = {}
    for name, decl in decls.items():
        limits = {"values": list(decl.type.values) or None, "min": decl.min, "max": decl.max}
        rows[name] = {"type": decl.type.kind} | {k: v for k, v in limits.items() if v is not None}
        if decl.initial is not None:
            rows[name]["initial"] = format_expression(decl.initial)
        elif not decl.required:
            rows[name]["default"] = [] if decl.type.kind == "log" else decl.default
    return rows


def tabulate_events(spec: Spec) -> dict[str, Row]:
    return {
        name: {
            "by": event.by,
            "args": tabulate_declarations(event.args),
            "settles": list(event.settles),
        }
        for name, event in spec.events.items()
    }


def tabulate_effects(spec: Spec) -> dict[str, Row]:
    ticketed = set(spec.ticketed)
    return {
        name: {
            "args": tabulate_declarations(effect.args),
            "ticketed": name in ticketed,
            "reserves": list(effect.reserve),
            "withdrawn_by": effect.withdraw.fire if effect.withdraw else None,
        }
        for name, effect in spec.effects.items()
    }


def tabulate_child_effects(spec: Spec) -> dict[str, Row]:
    result_events = {effect: event for event in spec.events.values() for effect in event.settles}
    rows = {}
    for name, child in spec.children.items():
        receipts = (b for b in child.delegated if spec.budgets[b].reconcile == "receipt")
        sources = dict.fromkeys(receipts, "used") | {"ticket": "ticket", "status": "status"}
        rows[name] = {
            "machine": child.machine,
            "cancel": child.cancel.send if child.cancel else None,
            "delegated": list(child.delegated),
            "result_event": result_events[name].name,
            "result_args": {arg: sources.get(arg, "value") for arg in result_events[name].args},
        }
    return rows


def tabulate_parked_waits(spec: Spec) -> dict[str, str]:
    parked = (status for status in spec.statuses.values() if status.kind == "parked")
    return {status.name: status.waits for status in parked if status.waits is not None}


def tabulate_budgets(spec: Spec) -> dict[str, Row]:
    return {
        name: {
            "limit": format_expression(budget.limit),
            "unit": budget.unit,
            "source": budget.source,
            "reconcile": budget.reconcile,
            "on_shortfall": budget.on_shortfall,
            "clock": budget.clock,
            "clock_arg": next(iter(spec.events[budget.clock].args)) if budget.clock else None,
        }
        for name, budget in spec.budgets.items()
    }


def tabulate_alarms(spec: Spec) -> dict[str, Row]:
    return {
        name: {
            "when": format_expression(alarm.when),
            "fire": alarm.fire,
            "reset_by": list(alarm.reset_by),
        }
        for name, alarm in spec.alarms.items()
    }


def tabulate_transitions(spec: Spec) -> list[Row]:
    """A row for each case. `to` is None where the status stays."""
    return [
        {
            "event": name,
            "by": event.by,
            "from": case.sources,
            "when": format_expression(case.when),
            "to": case.to,
        }
        for name, event in spec.events.items()
        for case in event.cases
    ]


def tabulate_stop_rules(spec: Spec) -> list[Row]:
    return [
        {
            "name": rule.name,
            "from": rule.sources,
            "when": format_expression(rule.when),
            "to": rule.to,
        }
        for rule in spec.stop
    ]


def tabulate_renames(spec: Spec) -> dict[str, dict[str, str]]:
    """The renames by section. Events and stop rules are stored only as `reasons`."""
    sections = {section: dict(names) for section, names in spec.upgrade.renamed.items()}
    reasons = sections.pop("events", {}) | sections.pop("stop", {})
    return sections | ({"reasons": reasons} if reasons else {})
