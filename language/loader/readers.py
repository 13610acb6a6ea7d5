"""Read plain values out of the YAML tree, reporting what has the wrong shape."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any, cast

from ..diagnostics import format_choices
from ..keys import SHAPES, SHORTHAND
from ..model import Decl
from .document import Document
from .limits import MAX_DIGITS, MAX_NAME, TOO_MANY_DIGITS
from .nodes import Mapping, Node, Scalar, Sequence, is_null

Keys = dict[str, Node]
Section = list[tuple[Scalar, Keys]]

# Words from other tools that spelling alone would not lead back to ours.
_SYNONYMS = {
    "guard": "when",
    "if": "when",
    "condition": "when",
    "target": "to",
    "dest": "to",
    "source": "from",
    "states": "statuses",
    "on_entry": "entry",
    "on_enter": "entry",
    "on_exit": "exit",
    "transitions": "events",
    "variables": "fields",
    "vars": "fields",
    "version": "format",
    "expr": "value",
    "name": "machine",
    "description": "doc",
    "default": "initial",
    "initial": "default",
}


def read_keys(doc: Document, node: Node, shape: str) -> Keys:
    """The keys of a mapping of this shape. A misspelt key is reported, then read as meant."""
    known = SHAPES[shape]
    if shape in SHORTHAND and not isinstance(node, Mapping):
        return {SHORTHAND[shape]: node}
    own_key = node.key.text if isinstance(node.key, Scalar) else None
    if own_key in known and not (isinstance(node, Mapping) or is_null(node)):
        message = f"A mapping belongs here. If `{own_key}` is part of the {shape} above, indent it."
        doc.report_error("bad-value", node, message)
        return {}
    given = list(read_entries(doc, node))
    values: Keys = {key.text: value for key, value in given if key.text in known}
    missing = [name for name, about in known.items() if about.required and name not in values]
    for key, value in given:
        if key.text in known:
            doc.record_reference(f"key of {shape}", key.text, key)
            continue
        intended = _SYNONYMS.get(key.text)
        if shape == "case" and key.text in SHAPES["event"]:
            intended, hint = None, " It belongs on the event."
        elif ":" in key.text:
            intended, hint = key.text.split(":")[0], " Put a plain space after the colon."
        else:
            intended = intended if intended in known else doc.find_nearest_name(key.text, known)
            hint = f" Did you mean `{intended}`?" if intended else format_choices(known)
        doc.report_error("unknown-key", key, f"`{key.text}` is not a key of this {shape}.{hint}")
        if intended in known and intended not in values:
            unread = Scalar(key.line, key.column, "", broken=True)
            values[intended] = unread if is_null(value) else value
        else:
            # It may be an item that is indented too little, or the missing key by another name.
            doc.suppressed_names.add(key.text)
            doc.suppress_cascading_errors(value)
            missing = missing if shape == "spec" else []
    if isinstance(node, Mapping) or is_null(node):
        for name in missing:
            if name not in values:
                message = f"This {shape} needs `{name}`. {known[name].doc}"
                doc.report_error("missing-key", node.key or node, message)
    return values


def read_entries(doc: Document, node: Node | None) -> Iterator[tuple[Scalar, Node]]:
    if isinstance(node, Mapping):
        yield from node.entries.values()
    elif node is not None and not is_null(node):
        doc.report_error("bad-value", node, "A mapping belongs here, written `name: value`.")
        doc.suppress_cascading_errors(node)


def read_named_entries(doc: Document, node: Node | None) -> Iterator[tuple[Scalar, Node]]:
    """The entries of a section whose names also appear in generated code."""
    for key, value in read_entries(doc, node):
        check_identifier(doc, key)
        yield key, value


def check_identifier(doc: Document, node: Scalar) -> None:
    name = node.text
    usable = name.isidentifier() and name[0] != "_" and unicodedata.is_normalized("NFKC", name)
    if not usable or len(name) > MAX_NAME:
        fixed = re.sub(r"\W", "_", unicodedata.normalize("NFKC", name[:MAX_NAME])).strip("_")
        hint = f" Write `{fixed}`." if fixed.isidentifier() and fixed != name else ""
        if ":" in name:
            hint = " Put a space after the colon."
        rule = f"A name is a letter, then letters, digits and `_`, at most {MAX_NAME} in all."
        doc.report_error("bad-name", node, rule + hint)
        doc.suppress_cascading_errors(node)
        doc.suppressed_names.add(fixed)


def check_label(doc: Document, node: Scalar, label: str | None = None) -> None:
    """A status or an enumeration value is only ever data, so it may be any short text."""
    label = node.text if label is None else label
    if not 0 < len(label) <= MAX_NAME or not label.isprintable():
        doc.report_error("bad-name", node, f"This must be one line of 1 to {MAX_NAME} characters.")


def read_items(doc: Document, node: Node | None) -> list[Node]:
    if node is not None and not isinstance(node, Sequence) and not is_null(node):
        doc.report_error(
            "bad-value", node, "A list belongs here, written `[a, b]` or `- a` on each line."
        )
    return node.items if isinstance(node, Sequence) else []


def read_one_or_many(node: Node | None) -> list[Node]:
    if isinstance(node, Sequence):
        return node.items
    return [] if node is None or is_null(node) else [node]


def read_scalar(doc: Document, node: Node, what: str) -> Scalar:
    if isinstance(node, Scalar) and (node.text or node.style or node.broken):
        return node
    hint = "" if isinstance(node, Scalar) else " Quote it if it starts with `{` or `[`."
    doc.report_error("bad-value", node, f"{what} belongs here.{hint}")
    return Scalar(node.line, node.column, "", broken=True)


def read_text(doc: Document, node: Node | None) -> str:
    return "" if node is None or is_null(node) else read_scalar(doc, node, "Text").text.strip()


def read_reason(doc: Document, node: Node | None) -> str | None:
    """The reason given for an assumption. `false` must not be taken for one."""
    if node is None:
        return None
    given = read_scalar(doc, node, "The reason for this assumption")
    if not isinstance(given.value, str) or given.text.strip().lower() in ("", "no", "off"):
        message = "This key states an assumption. Give its reason in words, or remove the key."
        doc.report_error("bad-value", given, message)
    return given.text.strip()


def read_integer(doc: Document, node: Node | None) -> int | None:
    if node is None:
        return None
    if isinstance(node, Scalar) and type(value := node.value) is int:
        return value
    if isinstance(node, Scalar) and len(node.text) > MAX_DIGITS and node.text[1:].isdigit():
        doc.report_fatal_error("too-large", node, TOO_MANY_DIGITS)
    message = "A whole number belongs here, such as `200` or `200_000`."
    if isinstance(node, Scalar) and node.style and node.text.lstrip("-").isdigit():
        message = f"Quotes make this text. Write `{node.text}`."
    doc.report_error("bad-value", node, message)
    return None


def read_boolean(doc: Document, node: Node | None) -> bool:
    if isinstance(node, Scalar) and isinstance(node.value, bool):
        return node.value
    if node is not None:
        doc.report_error("bad-value", node, "Write `true` or `false`.")
    return False


def read_choice[Word: str](
    doc: Document, node: Node | None, known: Collection[Word], what: str
) -> Word | None:
    if node is None:
        return None
    given = read_scalar(doc, node, f"The name of one {what}")
    if given.text in known:
        item = known[given.text] if isinstance(known, frozendict) else None
        if isinstance(item, Decl) and what.startswith("argument"):
            what = get_argument_namespace(item)
        doc.record_reference(what, given.text, given)
        return cast(Word, given.text)
    if given.broken or given.text in doc.suppressed_names:
        doc.report_count += 1
        return None
    hint = doc.suggest_name(given.text, known)
    if leaf := next((name for name in known if name.endswith(f".{given.text}")), None):
        hint = f" Did you mean `{leaf}`?"
    if "," in given.text and given.text.split(",")[0] in known:
        hint = f" A list is written `[{given.text}]`."
    doc.report_error("unknown-name", given, f"There is no {what} `{given.text}`.{hint}")
    return None


def get_argument_namespace(decl: Decl) -> str:
    """Arguments of several events and effects may share a name, but not a line."""
    return f"argument at {decl.line}"


def read_choices(
    doc: Document, node: Node | None, known: Collection[str], what: str
) -> tuple[str, ...]:
    values = (read_choice(doc, item, known, what) for item in read_one_or_many(node))
    return tuple(dict.fromkeys(name for name in values if name is not None))


def read_json(doc: Document, node: Node) -> Any:
    if isinstance(node, Mapping):
        return {name: read_json(doc, value) for name, (_, value) in node.entries.items()}
    if isinstance(node, Sequence):
        return [read_json(doc, item) for item in node.items]
    assert isinstance(node, Scalar)
    value = node.value
    if isinstance(value, float) and not math.isfinite(value):
        doc.report_error(
            "too-large",
            node,
            f"A number is finite, and has at most {MAX_DIGITS} digits. Quote this if it is text.",
        )
        return None
    return value
