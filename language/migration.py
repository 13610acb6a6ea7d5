"""The reference for migrating a stored state from an earlier revision of its spec."""

from collections.abc import Collection, Mapping
from typing import Any

from .evaluate import evaluate_expression
from .expr import LOG, Type, collect_variables
from .model import BUDGET_PARTS, Decl, Spec


def migrate_stored_state(spec: Spec, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Apply the spec's renames and drops, and give each new item its initial value.

    Raises `ValueError` if stored data would be lost. The caller validates the result.
    """
    unused_budget = {part: False if part == "denied" else 0 for part in BUDGET_PARTS}
    params = migrate_names(spec, "params", stored["params"], spec.params)
    params = _migrate_values(spec, spec.params, params)
    fields = migrate_names(spec, "fields", stored["fields"], spec.fields)
    for name, decl in spec.fields.items():
        if decl.initial is not None and name not in fields:
            for var in collect_variables(decl.initial):
                if error := spec.params[var.name].validate_value(params[var.name]):
                    raise ValueError(f"{var.name} {error}")
            fields[name] = evaluate_expression(decl.initial, params)
    budgets = migrate_names(spec, "budgets", stored["budgets"], spec.budgets)
    return {
        **stored,
        "status": get_new_name(spec, "statuses", stored["status"]),
        "reason": get_new_name(spec, "reasons", stored["reason"]),
        "params": params,
        "fields": _migrate_values(spec, spec.fields, fields),
        "budgets": dict.fromkeys(spec.budgets, unused_budget) | budgets,
        "open": _migrate_effects(spec, stored["open"]),
        "effects": _migrate_effects(spec, stored["effects"]),
    }


def get_new_name[Name](spec: Spec, section: str, old_name: Name) -> Name | str:
    """The name in `spec` of a stored name. The section `reasons` covers events and stop rules."""
    for key in ("stop", "events") if section == "reasons" else (section,):
        if isinstance(old_name, str) and old_name in spec.upgrade.renamed.get(key, ()):
            return spec.upgrade.renamed[key][old_name]
    return old_name


def migrate_value[Value](spec: Spec, new_type: Type, value: Value) -> Value | str:
    """A stored value, renamed if `new_type` is an enumeration that no longer has it."""
    is_removed = new_type.kind == "enum" and value not in new_type.values
    return get_new_name(spec, "values", value) if is_removed else value


def _migrate_effects(spec: Spec, items: object) -> object:
    return [_migrate_effect(spec, item) for item in items] if isinstance(items, list) else items


def _migrate_effect(spec: Spec, data: object) -> dict[str, Any]:
    stored = _require_mapping("an effect", data)
    name = get_new_name(spec, "effects", stored.get("name"))
    if not isinstance(name, str) or name not in spec.effects:
        raise ValueError(f"the effect {name!r} was removed, and is not declared as renamed")
    effect = spec.effects[name]
    args = _migrate_values(spec, effect.args, _require_mapping(f"{name}.args", stored.get("args")))
    if "holds" in stored:
        holds = migrate_names(spec, "budgets", stored["holds"], spec.budgets)
        stored["holds"] = dict.fromkeys(effect.reserve, 0) | holds
    return stored | {"name": name, "args": args}


def migrate_names(
    spec: Spec, section: str, data: object, declared: Collection[str]
) -> dict[str, Any]:
    """`data` under the new names, without dropped items. Raises `ValueError` if one is lost."""
    values = {}
    for old_name, value in _require_mapping(section, data).items():
        if old_name in spec.upgrade.dropped.get(section, ()):
            continue
        name = get_new_name(spec, section, old_name)
        if name not in declared:
            raise ValueError(f"{section}: {old_name!r} was removed, but not renamed or dropped")
        if name in values:
            raise ValueError(f"{section}: two stored values would both become {name}")
        values[name] = value
    return values


def _migrate_values(
    spec: Spec, decls: Mapping[str, Decl], stored: Mapping[str, Any]
) -> dict[str, Any]:
    values = dict(stored)
    for name, decl in decls.items():
        if name not in values:
            if decl.required:
                raise ValueError(f"{name} is new and has no default")
            values[name] = [] if decl.type == LOG else decl.default
        else:
            values[name] = migrate_value(spec, decl.type, values[name])
    return values


def _require_mapping(path: str, data: object) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        raise ValueError(f"{path} must be a mapping")
    return dict(data)
