"""Copies of specs and machines with other names or types."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, get_args

from ....language import expr as ex
from ....language.core import Action, Branch, Machine
from ....language.lower import bind_arguments
from ....language.model import Case, Decl, Effect, Emission, Event, Spec, StatusKind

# By section, the replacement of each name. The section `arguments` covers those of all effects.
Renames = Mapping[str, Mapping[str, str]]

_SECTION_BY_KIND = {"param": "params", "field": "fields", "len": "fields", "ticket": "arguments"}
_SECTION_BY_KIND |= dict.fromkeys(("open", "emitted"), "effects")
_SECTION_BY_KIND |= dict.fromkeys(("used", "held", "overrun", "denied"), "budgets")
_SECTION_BY_ATTRIBUTE = {"set": "fields", "append": "fields"}
_SECTION_BY_ATTRIBUTE |= dict.fromkeys(("spend", "reserve", "charge"), "budgets")
_JSON_PREFIX = "\0"  # starts the text that encodes a JSON value other than a string


def transform_tree[T](value: T, transform: Callable[[Any], Any]) -> T:
    """Rebuild `value`, with each dataclass replaced by `transform` of it, innermost first."""
    result: Any = value
    if isinstance(value, ex.Var | ex.Const | ex.Json | ex.Type):
        result = transform(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
        result = transform(type(value)(**transform_tree(parts, transform)))
    elif isinstance(value, dict | frozendict):
        result = frozendict({key: transform_tree(item, transform) for key, item in value.items()})
    elif isinstance(value, tuple):
        result = tuple(transform_tree(item, transform) for item in value)
    typed: T = result
    return typed


def map_actions(branch: Branch, transform: Callable[[Action], Action]) -> Branch:
    """`branch` with `transform` applied to its action and to that of each denial."""
    checks = tuple(
        replace(check, result=transform(check.result)) if type(check.result) is Action else check
        for check in branch.admission_checks
    )
    return replace(branch, admission_checks=checks, action=transform(branch.action))


def is_status_kind(named: ex.Named) -> bool:
    """True for `status.active`, and false for a part of a budget that is called `status`."""
    return named.name in (f"status.{kind}" for kind in get_args(StatusKind))


def rename_variable(var: ex.Var, renames: Renames) -> ex.Var:
    if var.kind == "sum":
        effect, _, argument = var.name.partition(".")
        argument = renames["arguments"].get(argument, argument)
        return ex.make_argument_sum(renames["effects"][effect], argument)
    names = renames.get(_SECTION_BY_KIND.get(var.kind, ""), {})
    return ex.Var(var.kind, names.get(var.name, var.name), var.type)


def rename_items(spec: Spec, renames: Renames) -> Spec:
    """`spec` with other names for its params, fields, budgets, effects and effect arguments."""

    def get_name(section: str, name: str) -> str:
        return renames[section].get(name, name)

    def rename_keys(section: str, items: Mapping[str, Any]) -> Any:
        return frozendict({get_name(section, name): item for name, item in items.items()})

    def rename_declarations(section: str, items: Mapping[str, Any]) -> Any:
        named = {name: replace(item, name=get_name(section, name)) for name, item in items.items()}
        return rename_keys(section, named)

    def rename_node(node: Any) -> Any:
        match node:
            case ex.Var():
                return rename_variable(node, renames)
            case ex.Named(name) if "." in name and not is_status_kind(node):
                budget, _, part = name.partition(".")
                return replace(node, name=f"{get_name('budgets', budget)}.{part}")
            case Emission(effect, args):
                return Emission(get_name("effects", effect), rename_keys("arguments", args))
            case Effect():
                args = frozendict(
                    {
                        name: ex.Var("args", get_name("arguments", name), decl.type)
                        for name, decl in node.args.items()
                    }
                )
                node = replace(
                    node,
                    args=rename_declarations("arguments", node.args),
                    spend=bind_arguments(node.spend, args),
                    reserve=bind_arguments(node.reserve, args),
                )
            case Event():
                node = replace(node, settles=tuple(get_name("effects", e) for e in node.settles))
            case Case():
                node = replace(node, reset=tuple(get_name("budgets", b) for b in node.reset))
        keyed = {
            attribute: rename_keys(section, getattr(node, attribute))
            for attribute, section in _SECTION_BY_ATTRIBUTE.items()
            if hasattr(node, attribute)
        }
        return replace(node, **keyed) if keyed else node

    spec = transform_tree(replace(spec, scenarios=frozendict()), rename_node)
    sections = {s: rename_declarations(s, getattr(spec, s)) for s in renames if s != "arguments"}
    sums = tuple((get_name("effects", e), get_name("arguments", a)) for e, a in spec.sums)
    return replace(spec, sums=sums, **sections)


def encode_json(value: object) -> str:
    """The text that stands for a `data` value. Equal texts stand for equal values."""
    return value if isinstance(value, str) else _JSON_PREFIX + json.dumps(value, sort_keys=True)


def decode_json(text: str) -> object:
    try:
        return json.loads(text[1:]) if text.startswith(_JSON_PREFIX) else text
    except ValueError:
        return text


def convert_to_text(value: ex.Expr) -> ex.Expr:
    """An expression for `encode_json` of `value`, in a machine from `erase_data_type`."""
    if value.type.kind in ("int", "bool", "enum"):
        return ex.Text((value,) if value.type.kind == "enum" else (_JSON_PREFIX, value))
    match value:
        case ex.Json(text):
            return ex.make_text(encode_json(json.loads(text)))
        case ex.Var(kind, name):
            return ex.Var(kind, name, ex.TEXT)
        case ex.Named(_, body):
            return convert_to_text(body)
        case ex.Op(_, (condition, then, otherwise)):
            return ex.Op("if", (condition, *map(convert_to_text, (then, otherwise))), ex.TEXT)
    return value


def erase_data_type(machine: Machine) -> Machine:
    """`machine` with each `data` value and log entry as text, which the prover can compare."""
    spec = machine.spec

    def erase_declarations(decls: Mapping[str, Decl]) -> frozendict[str, Decl]:
        return frozendict(decls) | {
            name: replace(decl, type=ex.TEXT, default=encode_json(decl.default))
            for name, decl in decls.items()
            if decl.type == ex.DATA
        }

    def erase_arguments(items: Mapping[str, Any]) -> Any:
        return frozendict(
            {n: replace(x, args=erase_declarations(x.args)) for n, x in items.items()}
        )

    def erase_variable(var: ex.Var) -> ex.Var:
        return ex.Var(var.kind, var.name, ex.TEXT) if var.type == ex.DATA else var

    def erase_value(value: ex.Expr, target: ex.Type) -> ex.Expr:
        return convert_to_text(value) if target in (ex.DATA, ex.TEXT) else value

    def erase_action(action: Action) -> Action:
        emits = []
        for emit in action.emit:
            decls = spec.effects[emit.effect].args
            args = {name: erase_value(x, decls[name].type) for name, x in emit.args.items()}
            emits.append(replace(emit, args=frozendict(args)))
        assign = {erase_variable(v): erase_value(x, v.type) for v, x in action.assign.items()}
        append = frozendict({log: convert_to_text(x) for log, x in action.append.items()})
        return replace(action, assign=frozendict(assign), append=append, emit=tuple(emits))

    return replace(
        machine,
        spec=replace(
            spec,
            params=erase_declarations(spec.params),
            fields=erase_declarations(spec.fields),
            effects=erase_arguments(spec.effects),
            events=erase_arguments(spec.events),
        ),
        initial_values=frozendict(
            {
                erase_variable(var): encode_json(value) if var.type == ex.DATA else value
                for var, value in machine.initial_values.items()
            }
        ),
        branches=frozendict(
            {
                event: tuple(map_actions(branch, erase_action) for branch in branches)
                for event, branches in machine.branches.items()
            }
        ),
        rules=tuple(replace(rule, action=erase_action(rule.action)) for rule in machine.rules),
        initial_action=erase_action(machine.initial_action),
        without_clock=machine.without_clock and erase_data_type(machine.without_clock),
    )
