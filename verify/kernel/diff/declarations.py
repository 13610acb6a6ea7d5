"""The changes that follow from the declarations alone."""

import json
from collections.abc import Iterable, Iterator, Mapping

from ....language import expr as ex
from ....language.digest import compute_fingerprint
from ....language.model import Alarm, Budget, Child, Decl, Effect, Event, Item, Spec, Status
from ..translation import is_encodable
from .changes import Change
from .mapping import StateMapping, is_convertible, rename_symbols
from .replay import is_same_json

_NOUNS = {
    "params": "param",
    "fields": "field",
    "budgets": "budget",
    "statuses": "status",
    "effects": "effect",
    "events": "event",
}


def list_declared_changes(mapping: StateMapping) -> Iterator[Change]:
    old, new = mapping.old.spec, mapping.new.spec
    if old.name != new.name:
        message = f"the machine {old.name} is now {new.name}, and so is its module"
        yield Change("name-renamed", "machine", message, new.line or 1)
    for section, noun in _NOUNS.items():
        before, after = getattr(old, section), getattr(new, section)
        for name, old_item in before.items():
            new_name, subject = mapping.get_successor(section, name), f"{noun} {name}"
            if new_name is None:
                yield Change(
                    "name-removed", subject, f"the {subject} is gone", old_item.line, "old"
                )
                continue
            if new_name != name:
                message = (
                    f"the {subject} is now {new_name}. Stored runs follow, but code that uses the"
                    " old name breaks"
                )
                yield Change("name-renamed", subject, message, after[new_name].line)
            yield from _compare_items(mapping, section, subject, old_item, after[new_name])
        new_names = {mapping.get_successor(section, name) for name in before}
        for name in (name for name in after if name not in new_names):
            yield _describe_addition(f"{noun} {name}", after[name], is_input=section == "params")
    yield from _compare_defines(mapping)
    yield from _list_new_clocks(mapping)
    yield from _compare_alarms(mapping)
    yield from _compare_claims(mapping)
    yield from _list_loading_failures(mapping)


def _describe_addition(subject: str, item: Item, is_input: bool = False) -> Change:
    if is_input and isinstance(item, Decl) and item.required:
        message = f"the {subject} is new and has no default"
        return Change("input-required", subject, message, item.line)
    return Change("name-added", subject, f"the {subject} is new", item.line)


def _compare_items(
    mapping: StateMapping, section: str, subject: str, old_item: Item, new_item: Item
) -> Iterator[Change]:
    match old_item, new_item:
        case Decl(), Decl():
            yield from _compare_declarations(
                mapping, subject, old_item, new_item, is_input=section == "params"
            )
        case Status(), Status() if old_item.kind != new_item.kind:
            message = f"the {subject} was {old_item.kind} and is now {new_item.kind}"
            yield Change("kind-changed", subject, message, new_item.line)
        case Budget(), Budget():
            clock = old_item.clock and mapping.get_successor("events", old_item.clock)
            parts = {
                "reconcile": (old_item.reconcile, new_item.reconcile),
                "clock": (clock, new_item.clock),
            }
            parts["on_shortfall"] = old_item.on_shortfall, new_item.on_shortfall
            resetting = _list_resetting_events(mapping.old.spec, old_item)
            parts["reset"] = (
                _join_names(mapping.get_successor("events", name) for name in resetting),
                _join_names(_list_resetting_events(mapping.new.spec, new_item)),
            )
            yield from _compare_settings("budget-changed", subject, new_item, parts)
        case Effect(), Effect():
            yield from _compare_arguments(
                mapping, subject, old_item.args, new_item.args, is_input=False
            )
            before, after = (e.withdraw.fire if e.withdraw else None for e in (old_item, new_item))
            parts = {"withdraw.fire": (before and mapping.get_successor("events", before), after)}
            parts |= _compare_children(mapping, old_item.child, new_item.child)
            yield from _compare_settings("effect-changed", subject, new_item, parts)
        case Event(), Event():
            yield from _compare_events(mapping, subject, old_item, new_item)


def _join_names(names: Iterable[str | None]) -> str:
    return ", ".join(sorted(set(filter(None, names))))


def _list_resetting_events(spec: Spec, budget: Budget) -> list[str]:
    return [n for n, e in spec.events.items() if any(budget.name in c.reset for c in e.cases)]


def _compare_children(
    mapping: StateMapping, old: Child | None, new: Child | None
) -> dict[str, tuple[str | None, str | None]]:
    machines = (old.machine if old else None, new.machine if new else None)
    if not (old and new):
        return {"child": machines}
    budgets = (mapping.get_successor("budgets", name) or name for name in old.delegated)
    return {
        "child": machines,
        "child.cancel.send": (
            old.cancel.send if old.cancel else None,
            new.cancel.send if new.cancel else None,
        ),
        "delegated budgets": (_join_names(budgets), _join_names(new.delegated)),
    }


def _compare_settings(
    code: str, subject: str, new_item: Item, parts: Mapping[str, tuple[object, object]]
) -> Iterator[Change]:
    for key, (before, after) in parts.items():
        if before != after:
            message = (
                f"`{key}` of the {subject} was {before or 'not set'} and is {after or 'not set'}"
            )
            yield Change(code, f"{key} of {subject}", message, new_item.line)


def _compare_events(
    mapping: StateMapping, subject: str, old_item: Event, new_item: Event
) -> Iterator[Change]:
    if old_item.by != new_item.by:
        message = f"the {subject} was sent by {old_item.by} and is now sent by {new_item.by}"
        yield Change("sender-changed", subject, message, new_item.line)
    if bool(old_item.settles) != bool(new_item.settles):
        code, verb = (
            ("input-required", "now") if new_item.settles else ("name-removed", "no longer")
        )
        message = f"the {subject} {verb} settles an effect, and so {verb} takes a ticket"
        yield Change(code, f"ticket of {subject}", message, new_item.line)
    before, after = (
        {name: decl for name, decl in e.args.items() if name != "ticket" or not e.settles}
        for e in (old_item, new_item)
    )
    yield from _compare_arguments(mapping, subject, before, after, is_input=True)


def _compare_arguments(
    mapping: StateMapping,
    owner: str,
    before: Mapping[str, Decl],
    after: Mapping[str, Decl],
    is_input: bool,
) -> Iterator[Change]:
    for name in {**before, **after}:
        subject = f"argument {name} of {owner}"
        if name not in after:
            message = f"the {subject} is gone"
            yield Change("name-removed", subject, message, before[name].line, "old")
        elif name in before:
            yield from _compare_declarations(mapping, subject, before[name], after[name], is_input)
        elif is_input:
            yield _describe_addition(subject, after[name], is_input)
        else:
            yield Change("effect-changed", subject, f"the {subject} is new", after[name].line)


def _compare_declarations(
    mapping: StateMapping, subject: str, old_item: Decl, new_item: Decl, is_input: bool
) -> Iterator[Change]:
    """An input is what callers pass: a param, or an argument of an event."""
    renames = mapping.rename_values(old_item.type, new_item.type)
    for before, after in renames.items():
        message = (
            f"the value {before} of the {subject} is now {after}. Stored runs follow, but code that"
            " uses the old name breaks"
        )
        yield Change("name-renamed", f"value {before} of {subject}", message, new_item.line)
    message = f"the {subject} was {_format_type(old_item)} and is {_format_type(new_item)}"
    converted = rename_symbols(ex.Var("args", old_item.name, old_item.type), renames)
    if old_item.type.kind != new_item.type.kind:
        # Callers read a param back from the state, but they only pass an argument.
        only_passed = (
            is_input
            and subject.startswith("argument")
            and is_convertible(old_item.type, new_item.type)
        )
        yield Change(
            "range-changed" if only_passed else "type-changed", subject, message, new_item.line
        )
    elif is_input and mapping.build_rejection(converted, old_item, new_item) != ex.FALSE:
        yield Change("input-narrowed", subject, message, new_item.line)
    elif (converted.type.members, old_item.min, old_item.max) != (
        new_item.type.members,
        new_item.min,
        new_item.max,
    ):
        yield Change("range-changed", subject, message, new_item.line)
    if not is_input or (old_item.required and new_item.required):
        return
    default = renames.get(old_item.default, old_item.default) if renames else old_item.default
    if new_item.required:
        yield Change(
            "input-required", subject, f"the {subject} has lost its default", new_item.line
        )
    elif old_item.required:
        message = f"the {subject} now has a default"
        yield Change("name-added", f"default of {subject}", message, new_item.line)
    elif not is_same_json(default, new_item.default):
        before, after = (json.dumps(d.default, ensure_ascii=False) for d in (old_item, new_item))
        message = f"the default of the {subject} was {before} and is {after}"
        yield Change("default-changed", subject, message, new_item.line)


def _format_type(decl: Decl) -> str:
    limits = {"min": decl.min, "max": decl.max}
    given = ", ".join(f"{key} {limit}" for key, limit in limits.items() if limit is not None)
    return f"{decl.type} ({given})" if given else str(decl.type)


def _compare_defines(mapping: StateMapping) -> Iterator[Change]:
    """Callers read them from the state. Their values are compared in `observations`."""
    for name, old_item in mapping.base.spec.defines.items():
        subject, new_item = f"define {name}", mapping.new.spec.defines.get(name)
        if stored := mapping.new.spec.fields.get(name) or mapping.new.spec.params.get(name):
            same = stored.type.kind == old_item.value.type.kind
            message = f"the {subject} is now a stored {stored.type}, and no longer computed"
            yield Change(
                "outcome-changed" if same else "type-changed", subject, message, stored.line
            )
        elif new_item is None:
            message = f"the {subject} is gone, and code that reads it from a state breaks"
            yield Change("name-removed", subject, message, old_item.line, "old")
        elif old_item.value.type.kind != new_item.value.type.kind:
            message = f"the {subject} was {old_item.value.type} and is {new_item.value.type}"
            yield Change("type-changed", subject, message, new_item.line)
        elif not is_encodable(new_item.value.type) and compute_fingerprint(
            old_item
        ) != compute_fingerprint(new_item):
            message = f"the {subject} is written differently, and may copy other text or data"
            yield Change("outcome-changed", subject, message, new_item.line)


def _list_new_clocks(mapping: StateMapping) -> Iterator[Change]:
    """Unlike other additions, a clock needs no caller."""
    for name, budget in mapping.new.spec.budgets.items():
        if budget.clock and name not in mapping.new_names["budgets"].values():
            message = (
                f"the loop now sends {budget.clock} by itself, to charge the new budget {name}"
            )
            yield Change("budget-changed", f"budget {name}", message, budget.line)


def _compare_alarms(mapping: StateMapping) -> Iterator[Change]:
    """`when` and `after` are compared in `observations`."""
    before, after = mapping.old.spec.alarms, mapping.new.spec.alarms
    for name, new_item in after.items():
        if name not in before:
            yield _describe_addition(f"alarm {name}", new_item)
        else:
            yield from _compare_alarm_settings(mapping, before[name], new_item)
    for name in (name for name in before if name not in after):
        subject = f"alarm {name}"
        yield Change("alarm-changed", subject, f"the {subject} is gone", before[name].line, "old")


def _compare_alarm_settings(
    mapping: StateMapping, old_item: Alarm, new_item: Alarm
) -> Iterator[Change]:
    new_names = {event: mapping.get_successor("events", event) for event in mapping.old.spec.events}
    # An event that only one of the specs has is a change of its own.
    resets = {new_names[event] for event in old_item.reset_by}, set(new_item.reset_by)
    before, after = (
        ", ".join(sorted({e for e in new_names.values() if e and e in events})) for events in resets
    )
    parts = {"fire": (old_item.fire and (new_names[old_item.fire] or old_item.fire), new_item.fire)}
    parts |= {"reset_by": (before, after)}
    yield from _compare_settings("alarm-changed", f"alarm {new_item.name}", new_item, parts)


def _compare_claims(mapping: StateMapping) -> Iterator[Change]:
    old, new = mapping.old.spec, mapping.new.spec
    nouns = {"invariants": "invariant", "possible": "possibility", "scenarios": "scenario"}
    for section, noun in nouns.items():
        before, after = getattr(old, section), getattr(new, section)
        for name in (name for name in after if name not in before):
            yield _describe_addition(f"{noun} {name}", after[name])
        for name in (name for name in before if name not in after and section != "invariants"):
            message = f"the {noun} {name} is no longer checked"
            yield Change("claim-changed", f"{noun} {name}", message, before[name].line, "old")
    reasons = mapping.rename_names("reasons", old.reason)
    rules = {reasons.get(rule.name, rule.name) for rule in old.stop}
    yield from (
        _describe_addition(f"stop rule {r.name}", r) for r in new.stop if r.name not in rules
    )
    for rule in (rule for rule in old.stop if rule.name in reasons):
        subject, new_name = f"stop rule {rule.name}", reasons[rule.name]
        line = next((new_item.line for new_item in new.stop if new_item.name == new_name), 1)
        message = (
            f"the {subject} is now {new_name}, and so is the `reason` of the runs that it stops"
        )
        yield Change("outcome-changed", f"name of {subject}", message, line)


def _list_loading_failures(mapping: StateMapping) -> Iterator[Change]:
    """The causes for which `from_dict` rejects every stored run."""
    old, new, code = mapping.old.spec, mapping.new.spec, "stored-run-refused"
    if old.name != new.name:
        yield Change(code, "machine", f"no stored run loads: it is of {old.name}", new.line or 1)
    for section, name in mapping.list_lost_items():
        subject, new_name = f"{_NOUNS[section]} {name}", mapping.get_successor(section, name)
        cause = f": the {subject} is gone. Under `upgrade`, say that it is renamed or dropped"
        if new_name in mapping.new_names[section].values():
            cause = f": the {subject} would become {new_name}, which has a stored value too"
        elif new_name:
            cause = f", unless its value fits the new type of the {subject}. Give it a new name"
        line = getattr(old, section)[name].line
        yield Change(code, subject, f"no stored run loads{cause}", line, "old")
    for name, decl in mapping.required_params.items():
        if name not in old.params:
            message = f"no stored run loads: the new param {name} has no default"
            yield Change(code, f"param {name}", message, decl.line)
