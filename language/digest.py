"""The digest of a spec: a hash of an explicit serialization of its meaning.

Stored runs and accepted breaks carry these hashes, so every tag and key below is part of a
released format. A new feature adds a key through `_omit_unused`, which keeps the digest of each
spec that does not use the feature.
"""

import hashlib
import json
from typing import Any

from . import expr as ex
from . import model, trace


def compute_digest(spec: model.Spec) -> str:
    """A hash of the spec's meaning. Docs, examples, layout and key order do not affect it."""
    return compute_fingerprint(spec)


def compute_fingerprint(parts: object) -> str:
    """The same hash for any parts of specs, nested in tuples, lists and mappings."""
    return hashlib.sha256(json.dumps(_serialize_node(parts), sort_keys=True).encode()).hexdigest()[
        :16
    ]


def _serialize_node(value: Any) -> Any:
    while isinstance(value, ex.Named):
        value = value.body
    match value:
        case None | str() | int() | float():
            return value
        case ex.Op(op, args):
            first, *others = [_serialize_node(arg) for arg in args]
            return [op, first, *(sorted(others, key=repr) if op == "in" else others)]
        case ex.Old(body):
            return ["old", _serialize_node(body)]
        case ex.Json(text):
            return ["json", json.loads(text)]
        case ex.Type(kind, values):
            return [kind, sorted(values)]
        case dict() | frozendict():
            return {key: _serialize_node(item) for key, item in value.items()}
        case tuple() | list():
            return [_serialize_node(item) for item in value]
    tag, members = _get_members(value)
    if isinstance(value, model.Item):
        members["name"] = value.name
    return [tag, _serialize_node(members)]


def _get_members(node: object) -> tuple[str, dict[str, Any]]:
    """The tag of a node, and each member that has a meaning."""
    match node:
        case ex.Const():
            return "Const", dict(value=node.value, type=node.type)
        case ex.Var():
            return "Var", dict(place=node.kind, name=node.name)
        case ex.Text():
            return "Text", dict(parts=node.parts, type=node.type)
        case model.Decl():
            return "Decl", dict(
                type=node.type,
                min=node.min,
                max=node.max,
                required=node.required,
                default=node.default,
                evidence=node.evidence,
                **_omit_unused(initial=node.initial),
            )
        case model.Status():
            return "Status", dict(
                kind=node.kind,
                waits=node.waits is not None,
                **_omit_unused(
                    endless=node.endless is not None,
                    parent=node.parent,
                    entry=node.entry,
                    exit=node.exit,
                ),
            )
        case model.Group():
            return "Group", dict(parent=node.parent, entry=node.entry, exit=node.exit)
        case model.StatusAction():
            return "StatusAction", dict(set=node.set, emit=node.emit)
        case model.Child():
            return "Child", dict(
                machine=node.machine, cancel=node.cancel, delegated=_serialize_set(node.delegated)
            )
        case model.Cancellation():
            return "Cancellation", dict(when=node.when, send=node.send)
        case model.Waiver():
            return "Waiver", {}
        case model.Budget():
            return "Budget", dict(
                limit=node.limit,
                reconcile=node.reconcile,
                clock=node.clock,
                **_omit_unused(refuses=node.on_shortfall == "refuse"),
            )
        case model.Withdrawal():
            return "Withdrawal", dict(when=node.when, fire=node.fire)
        case model.Effect():
            return "Effect", dict(
                args=node.args,
                spend=node.spend,
                reserve=node.reserve,
                withdraw=node.withdraw,
                **_omit_unused(child=node.child),
            )
        case model.Emission():
            return "Emission", dict(effect=node.effect, args=node.args)
        case model.Case():
            return "Case", dict(
                sources=_serialize_set(node.sources),
                when=node.when,
                to=node.to,
                set=node.set,
                append=node.append,
                spend=node.spend,
                emit=node.emit,
                renews_epoch=node.renews_epoch is not None,
                **_omit_unused(reset=sorted(node.reset)),
            )
        case model.Event():
            return "Event", dict(
                by=node.by,
                args=node.args,
                settles=_serialize_set(node.settles),
                charge=node.charge,
                cases=node.cases,
            )
        case model.StopRule():
            return "StopRule", dict(
                sources=_serialize_set(node.sources),
                when=node.when,
                to=node.to,
                set=node.set,
                emit=node.emit,
            )
        case model.Alarm():
            return "Alarm", dict(
                when=node.when,
                after=node.after,
                fire=node.fire,
                reset_by=_serialize_set(node.reset_by),
            )
        case model.Invariant():
            return "Invariant", dict(when=node.when, then=node.then)
        case model.Spec():
            return "Spec", dict(
                params=node.params,
                fields=node.fields,
                budgets=node.budgets,
                initial=node.initial,
                statuses=node.statuses,
                effects=node.effects,
                events=node.events,
                stop=node.stop,
                alarms=node.alarms,
                invariants=node.invariants,
                **_omit_unused(groups=node.groups, waivers=node.waivers),
            )
        # The remaining nodes are outside the digest. The ids of accepted breaks cover them.
        case model.Formula():
            return "Formula", dict(value=node.value)
        case model.Upgrade():
            return "Upgrade", dict(renamed=node.renamed, dropped=node.dropped)
        case model.Scenario():
            return "Scenario", dict(trace=node.trace)
        case trace.Trace():
            return "Trace", dict(params=node.params, steps=node.steps, cycle=node.cycle)
        case trace.Repeat():
            return "Repeat", dict(count=node.count, steps=node.steps)
        case trace.Send():
            return "Send", dict(
                event=node.event,
                args=node.args,
                ticket=node.ticket,
                by=node.by,
                expect=node.expect,
                refused=node.refused,
                **_omit_unused(wait=node.wait),
            )
    raise TypeError(f"{type(node).__name__} has no serialization for the digest")


def _serialize_set(names: tuple[str, ...]) -> str:
    return json.dumps(sorted(names))


def _omit_unused(**members: Any) -> dict[str, Any]:
    return {key: value for key, value in members.items() if value}
