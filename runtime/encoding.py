"""JSON encoding and validation of the values that are stored."""

import json
import re
import sys
from _json import encode_basestring_ascii, make_encoder
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

MAX_NAME_LENGTH = 255
MAX_DIGITS = sys.int_info.default_max_str_digits

_FORBIDDEN_IN_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_SURROGATE_PAIR = re.compile(r"[\ud800-\udbff][\udc00-\udfff]")
_TOO_MANY_DIGITS = f"an int has too many digits; the limit is {MAX_DIGITS}"


def _convert_collection(value: object) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return list(value)  # a machine's log
    raise TypeError(f"a {type(value).__name__} is not JSON")


# ASCII only, so that NUL and lone surrogates survive both databases.
# `JSONEncoder.encode` would build this object again at each call.
_encode_chunks = make_encoder(
    markers=None,
    default=_convert_collection,
    encoder=encode_basestring_ascii,
    indent=None,
    key_separator=":",
    item_separator=",",
    sort_keys=False,
    skipkeys=False,
    allow_nan=True,
)
decode_json = json.JSONDecoder().decode


def encode_json(value: object) -> str:
    """Encode `value`. Raises ValueError unless every process would decode an equal value."""
    try:
        text = "".join(_encode_chunks(value, 0))
    except ValueError:
        raise ValueError(_TOO_MANY_DIGITS) from None
    if "\\ud" in text and _SURROGATE_PAIR.search(
        json.dumps(value, ensure_ascii=False, default=_convert_collection)
    ):
        raise ValueError("a text has a UTF-16 surrogate pair, which would load as one character")
    if len(text) > MAX_DIGITS and sys.get_int_max_str_digits() != MAX_DIGITS:
        json.loads(text, parse_int=_check_digits)  # this process has changed Python's limit
    return text


def encode_valid_json(value: object) -> str:
    """A faster `encode_json` for what a machine has accepted. It would not refuse a set or NaN."""
    try:
        text = msgspec.json.encode(value).decode("ascii")
    except TypeError, ValueError:  # a subclass of a scalar, or text that needs escapes
        return encode_json(value)
    if len(text) > MAX_DIGITS and sys.get_int_max_str_digits() != MAX_DIGITS:
        return encode_json(value)
    return text


def _check_digits(literal: str) -> None:
    if len(literal.lstrip("-")) > MAX_DIGITS:
        raise ValueError(_TOO_MANY_DIGITS)


def is_same_json(left: object, right: object) -> bool:
    """JSON equality: the order of keys is ignored, and `true` differs from 1."""
    left, right = (
        json.dumps(value, sort_keys=True, default=_convert_collection) for value in (left, right)
    )
    return left == right


def is_name(value: object) -> bool:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME_LENGTH or value.isspace():
        return False
    return value.isprintable() or not _FORBIDDEN_IN_NAME.search(value)  # the first test is faster


def check_name(parameter: str, value: object) -> None:
    if not is_name(value):
        raise ValueError(
            f"{parameter} must be text of 1 to {MAX_NAME_LENGTH} characters,"
            " with no control character"
        )


def check_count(parameter: str, value: object) -> None:
    """Raise ValueError unless `value` is None or a non-negative int."""
    if value is not None and (not isinstance(value, int) or isinstance(value, bool) or value < 0):
        raise ValueError(f"{parameter} must be an int of at least 0, not {value!r}")
