"""Params, fields and arguments."""

from dataclasses import replace
from typing import Any, TypedDict

from ..expr import BOOL, BROKEN, DATA, INT, LOG, TEXT, Type, collect_variables
from ..model import Decl
from . import readers, values
from .document import Document
from .nodes import Node, Scalar, Sequence
from .readers import Keys
from .scope import Scope, SymbolTable

TYPES = {type.kind: type for type in (INT, BOOL, TEXT, DATA, LOG)}
_INITIAL_VALUES: dict[str, Any] = {"int": 0, "bool": False, "text": ""}
_TYPE_SYNONYMS = {"str": "text", "string": "text", "json": "data", "list": "log"}
_TYPE_SYNONYMS |= {"integer": "int", "number": "int", "boolean": "bool", "any": "data"}
_ADVICE = {
    **{word: f"Did you mean `{kind}`?" for word, kind in _TYPE_SYNONYMS.items()},
    **dict.fromkeys(
        ("float", "double", "decimal"),
        "Use `int`, in a unit that makes it whole, such as cents. `data` can carry a fraction.",
    ),
    **dict.fromkeys(
        ("date", "datetime", "timestamp", "duration"),
        "Use `int`, in a unit such as seconds. To act after some time, add an alarm.",
    ),
}


class Heading(TypedDict):
    name: str
    doc: str
    line: int


def read_heading(doc: Document, key: Scalar, keys: Keys) -> Heading:
    return {"name": key.text, "doc": readers.read_text(doc, keys.get("doc")), "line": key.line}


def read_declarations(
    names: SymbolTable, node: Node | None, shape: str = "param"
) -> frozendict[str, Decl]:
    return frozendict(
        {
            key.text: _read_declaration(
                names, key, readers.read_keys(names.doc, value, shape), shape == "field"
            )
            for key, value in readers.read_named_entries(names.doc, node)
        }
    )


def _read_declaration(names: SymbolTable, key: Scalar, keys: Keys, is_field: bool) -> Decl:
    doc = names.doc
    type = _read_type(names, keys.get("type"))
    if type == LOG and not is_field:
        doc.report_error("bad-value", keys["type"], "Only a field can be a `log`. Use `data`.")
        type = BROKEN
    initial = keys.get("initial")
    if type == LOG and isinstance(initial, Sequence) and not initial.items:
        del keys["initial"]
    evidence = readers.read_boolean(doc, keys.get("evidence"))
    allowed = {
        "min": type == INT,
        "max": type == INT,
        "evidence": type in (INT, BOOL) or not evidence,
        "initial": type != LOG,
    }
    for option, fits in allowed.items():
        if option in keys and not fits and type != BROKEN:
            doc.report_error(
                "conflicting-keys", keys.pop(option), f"The type {type} takes no `{option}`."
            )
    decl = Decl(
        **read_heading(doc, key, keys),
        type=type,
        min=readers.read_integer(doc, keys.get("min")),
        max=readers.read_integer(doc, keys.get("max")),
        evidence=evidence,
        default=type.values[0] if type.values else _INITIAL_VALUES.get(type.kind),
    )
    if decl.min is not None and decl.max is not None and decl.min > decl.max:
        doc.report_error("bad-value", keys["max"], f"`max` is below `min`, which is {decl.min}.")
        decl = replace(decl, min=None, max=None)
    given = keys.get("initial" if is_field else "default")
    if given is None:
        return replace(decl, required=not is_field)
    if (
        is_field
        and type in (INT, BOOL)
        and isinstance(given, Scalar)
        and isinstance(given.value, str)
    ):
        names.computed_initials[key.text] = given
        return decl
    before = doc.report_count
    default = values.read_constant(doc, given, decl)
    # A field's range is proved instead, with a trace.
    if not is_field and doc.report_count == before and (error := decl.validate_value(default)):
        doc.report_error("bad-value", given, f"The default of `{key.text}` {error}.")
    return replace(decl, default=default)


def read_computed_initials(names: SymbolTable) -> None:
    """Read each `initial` that is an expression. It may use the defines, so those come first."""
    fields = dict(names.fields)
    for name, node in names.computed_initials.items():
        initial = values.read_expression(Scope(names), node, fields[name].type)
        if others := [var.key for var in collect_variables(initial) if var.kind != "param"]:
            message = f"`initial` may read only params, not `{others[0]}`."
            names.doc.report_error("out-of-scope", node, message)
        fields[name] = replace(fields[name], initial=initial)
    names.fields = frozendict(fields)


def _read_type(names: SymbolTable, node: Node | None) -> Type:
    doc = names.doc
    if isinstance(node, Scalar) and node.text in _ADVICE:
        doc.report_error(
            "unknown-name", node, f"There is no type `{node.text}`. {_ADVICE[node.text]}"
        )
        return BROKEN
    if isinstance(node, Scalar) and node.text == "enum":
        doc.report_error(
            "unknown-name", node, "An enumeration is the list of its values: `[a, b]`."
        )
        return BROKEN
    if not isinstance(node, Sequence):
        kind = readers.read_choice(doc, node, TYPES, "type")
        return TYPES[kind] if kind else BROKEN
    members: dict[str, None] = {}
    before = doc.report_count
    for item in node.items:
        word = readers.read_scalar(doc, item, "A word")
        readers.check_label(doc, word)
        if not isinstance(word.value, str) and not word.broken:
            doc.report_error(
                "bad-value", word, f'An enumeration holds words. Write `"{word.text}"`.'
            )
        elif word.text in members:
            doc.report_error("duplicate-name", word, f"`{word.text}` is in this list twice.")
        members[word.text] = None
    if not members:
        doc.report_error("bad-value", node, "An enumeration needs at least one value.")
        return BROKEN
    names.symbols.update(members)
    type = Type("enum", tuple(members))
    return names.enums.setdefault(type.values, type) if doc.report_count == before else BROKEN
