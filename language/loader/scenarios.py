"""The `scenarios` section."""

from typing import Any, get_args

from ..core import REFUSAL_CODES
from ..expr import BOOL, INT, Const
from ..model import Decl, Event, Scenario, Sender
from ..trace import MAX_STEPS, Repeat, Send, Steps, Trace, count_steps
from . import readers, values
from .declarations import read_heading
from .nodes import Node, Scalar, is_null
from .properties import read_duration
from .readers import Keys
from .scope import Scope, SymbolTable


def read_scenario(
    names: SymbolTable, events: dict[str, Event], key: Scalar, node: Node
) -> Scenario:
    doc = names.doc
    before = doc.report_count
    keys = readers.read_keys(doc, node, "scenario")
    if "steps" not in keys and "cycle" not in keys and doc.report_count == before:
        doc.report_error("missing-key", key, "A scenario needs `steps`.")
    params = _read_given_values(names, keys.get("params"), names.params, "param", in_range=True)
    for name in names.required_params if doc.report_count == before else ():
        if name not in params:
            message = f"This scenario needs a param: `params: {{{name}: ...}}`."
            doc.report_error("missing-key", key, message)
    steps, cycle = (_read_steps(names, events, keys.get(part), part) for part in ("steps", "cycle"))
    if count_steps(steps + cycle) > MAX_STEPS:
        doc.report_error("too-large", key, f"A scenario may have at most {MAX_STEPS:,} steps.")
    return Scenario(**read_heading(doc, key, keys), trace=Trace(params, steps, cycle))


def _read_given_values(
    names: SymbolTable,
    node: Node | None,
    decls: frozendict[str, Decl],
    what: str,
    in_range: bool = False,
    allows_expressions: bool = False,
) -> dict[str, Any]:
    doc, given = names.doc, {}
    for key, value in readers.read_entries(doc, node):
        if name := readers.read_choice(doc, key, decls, what):
            is_string = isinstance(value, Scalar) and isinstance(value.value, str)
            if allows_expressions and is_string and decls[name].type in (INT, BOOL):
                given[name] = values.read_expression(Scope(names), value, decls[name].type)
                continue
            before = doc.report_count
            given[name] = values.read_constant(doc, value, decls[name])
            if (
                in_range
                and doc.report_count == before
                and (error := decls[name].validate_value(given[name]))
            ):
                doc.report_error("bad-value", value, f"`{name}` {error}.")
    return given


def _read_steps(
    names: SymbolTable, events: dict[str, Event], node: Node | None, part: str
) -> Steps:
    doc = names.doc
    steps: list[Send | Repeat] = []
    for item in readers.read_items(doc, node):
        before = doc.report_count
        keys = readers.read_keys(doc, item, "step")
        if part == "cycle" and "ticket" in keys:
            message = "A cycle names no ticket, since each iteration has new ones. Remove `ticket`."
            doc.report_error("conflicting-keys", keys["ticket"], message)
        if keys.keys() - {"doc"} == {"repeat", "steps"}:
            count = readers.read_integer(doc, keys["repeat"]) or 0
            if count < 0:
                doc.report_error("bad-value", keys["repeat"], "`repeat` may not be negative.")
            steps.append(Repeat(max(count, 0), _read_steps(names, events, keys["steps"], part)))
        elif "send" in keys and not keys.keys() & {"repeat", "steps"}:
            steps.append(_read_send(names, events, keys, item.line, part == "cycle"))
        elif doc.report_count == before:
            message = "A step is `{send: EVENT, ...}` or `{repeat: N, steps: [...]}`."
            if "wait" in keys:
                message = "`wait` belongs to the step that follows it: `{send: EVENT, wait: 5m}`."
            doc.report_error("conflicting-keys" if "send" in keys else "missing-key", item, message)
    return tuple(steps)


def _read_send(
    names: SymbolTable, events: dict[str, Event], keys: Keys, line: int, in_cycle: bool
) -> Send:
    doc = names.doc
    refused = readers.read_choice(doc, keys.get("refused"), REFUSAL_CODES, "refusal code")
    name = readers.read_scalar(doc, keys["send"], "The name of an event").text
    if refused in ("unknown_event", "not_allowed", "bad_argument") or (
        "refused" in keys and refused is None
    ):
        # The step is wrong on purpose.
        if refused != "unknown_event" and refused is not None:
            readers.read_choice(doc, keys["send"], events, "event")
        args = {
            k.text: readers.read_json(doc, v)
            for k, v in readers.read_entries(doc, keys.get("args"))
        }
    elif readers.read_choice(doc, keys["send"], events, "event"):
        args = _read_given_values(
            names,
            keys.get("args"),
            events[name].args,
            f"argument of {name} called",
            allows_expressions=in_cycle,
        )
    else:
        args = {}
    ticket = None
    if "ticket" in keys and not is_null(keys["ticket"]):
        parts = readers.read_one_or_many(keys["ticket"])
        if len(parts) == 2:
            ticket = (
                readers.read_integer(doc, parts[0]) or 0,
                readers.read_integer(doc, parts[1]) or 0,
            )
        else:
            doc.report_error("bad-value", keys["ticket"], "A ticket is written `[SEQ, INDEX]`.")
    expect = values.read_condition(Scope(names), keys["expect"]) if "expect" in keys else None
    by = readers.read_choice(doc, keys.get("by"), get_args(Sender), "sender")
    return Send(name, args, ticket, by, expect, refused, line, _read_wait(names, keys.get("wait")))


def _read_wait(names: SymbolTable, node: Node | None) -> int:
    duration = read_duration(names, node)
    if isinstance(duration, Const) and isinstance(duration.value, int) and duration.value >= 0:
        return duration.value
    assert node is not None
    message = "`wait` is a constant duration: `90`, `90s`, `30m`, `2h` or `7d`."
    names.doc.report_error("not-constant", node, message)
    return 0
