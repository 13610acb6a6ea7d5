"""The JSON Schema of a spec, for editors. It knows shapes, but not names and types."""

from typing import Any, get_args

from .core import REFUSAL_CODES
from .keys import CASE_BODY, SHAPES, SHORTHAND
from .loader.declarations import TYPES
from .loader.spec import FORMAT
from .model import Reconcile, Sender, Shortfall, StatusKind

Schema = dict[str, Any]

# The loader takes the text of a scalar, so a status may be `404` and a guard may be `true`.
_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_SCALARS: Schema = {"type": ["string", "number", "boolean", "array", "null"], "items": _SCALAR}
_EMISSION: Schema = {
    "type": ["string", "object", "null"],
    "additionalProperties": {"type": ["object", "null"]},
}
_ENUMERATION: Schema = {
    "type": "array",
    "items": {"type": "string"},
    "minItems": 1,
    "uniqueItems": True,
}
_FORMS: dict[str, Schema] = {
    "text": {"type": ["string", "number", "boolean", "null"]},
    "name": _SCALAR,
    "expression": _SCALAR,
    "names": _SCALARS,
    "expressions": _SCALARS,
    "value": {},
    # To an editor, which reads YAML 1.2 strictly, `200_000` is a string.
    "int": {"type": ["integer", "string"], "pattern": "^[-+]?[0-9]+(_[0-9]+)+$"},
    "bool": {"type": "boolean"},
    "format": {"const": FORMAT},
    "type": {"anyOf": [{"enum": list(TYPES)}, _ENUMERATION]},
    "emit": {"anyOf": [_EMISSION, {"type": "array", "items": _EMISSION}]},
    "kind": {"enum": list(get_args(StatusKind))},
    "sender": {"enum": list(get_args(Sender))},
    "reconcile": {"enum": list(get_args(Reconcile))},
    "shortfall": {"enum": list(get_args(Shortfall))},
    "status_or_group": {"anyOf": [{"$ref": f"#/definitions/{s}"} for s in ("status", "group")]},
    "refusal": {"enum": list(REFUSAL_CODES)},
}
_EXTRA_CONSTRAINTS: dict[str, Schema] = {
    "event": {"dependencies": {key: {"not": {"required": ["cases"]}} for key in CASE_BODY}},
    "step": {"anyOf": [{"required": ["send"]}, {"required": ["repeat", "steps"]}]},
}


def build_schema() -> Schema:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"A statebound spec, format {FORMAT}",
        **_build_shape_schema("spec"),
        "definitions": {name: _build_shape_schema(name) for name in SHAPES if name != "spec"},
    }


def _build_shape_schema(name: str) -> Schema:
    keys = SHAPES[name]
    required = [key for key, about in keys.items() if about.required]
    mapping = {
        "type": "object" if required or name in SHORTHAND else ["object", "null"],
        "properties": {
            key: {"description": about.doc, **_build_form_schema(about.form)}
            for key, about in keys.items()
        },
        "additionalProperties": False,
        **({"required": required} if required else {}),
        **_EXTRA_CONSTRAINTS.get(name, {}),
    }
    return (
        {"anyOf": [_build_form_schema(keys[SHORTHAND[name]].form), mapping]}
        if name in SHORTHAND
        else mapping
    )


def _build_form_schema(form: str) -> Schema:
    if form.startswith("{"):
        return {"type": ["object", "null"], "additionalProperties": _build_form_schema(form[1:-1])}
    if form.startswith("["):
        return {"type": ["array", "null"], "items": _build_form_schema(form[1:-1])}
    # Draft 7 ignores whatever stands beside `$ref`, a description too.
    return {"allOf": [{"$ref": f"#/definitions/{form}"}]} if form in SHAPES else _FORMS[form]
