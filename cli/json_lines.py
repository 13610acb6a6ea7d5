"""Streams the records of a JSON Lines file, for `adopt` and `audit`."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NoReturn

import click

from ..language.model import Decl

MAX_LINE_LENGTH = 10_000_000  # characters

type Record = dict[str, Any]

path_type = click.Path(exists=True, dir_okay=False, allow_dash=True)


class DamagedLine(ValueError):
    """A line that is not a record of the expected form."""


def read_records(path: str) -> Iterator[tuple[int, Record | DamagedLine]]:
    """Yield each line that is not blank, with its number. The path `-` is standard input."""
    with click.open_file(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                yield number, DamagedLine(f"a line has at most {MAX_LINE_LENGTH:,} characters")
                return
            try:
                # Concatenated files keep their byte order marks.
                if text := line.strip().removeprefix("\ufeff"):
                    yield number, _parse_record(text)
            except DamagedLine as error:
                yield number, error


def _parse_record(text: str) -> Record:
    try:
        text.encode()
        record = _DECODER.decode(text)
    except UnicodeEncodeError:
        raise DamagedLine("this is not UTF-8 text. Save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        message = f"this is not JSON: {error.msg} at column {error.colno}. Write one object a line"
        raise DamagedLine(message) from None
    except (ValueError, RecursionError) as error:
        raise DamagedLine(str(error)) from None
    if not isinstance(record, dict):
        raise DamagedLine("this is not a JSON object. Write one object a line")
    return record


def _build_object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("an object has the same key twice")
    return record


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(object_pairs_hook=_build_object, parse_constant=_reject_constant)


def get_name(record: Record, key: str) -> str:
    """A required id or name. A whole number stands for its digits. Raises `DamagedLine`."""
    value = record.get(key)
    if type(value) is int:
        return str(value)
    if not isinstance(value, str) or not value:
        raise DamagedLine(
            f"`{key}` is missing"
            if value is None
            else f"`{key}` must be a string that is not empty"
        )
    return value


def get_values(record: Record, key: str, decls: Mapping[str, Decl]) -> Record:
    """An optional object of values. Exporters write the int 3 as `3.0`, which is read as 3."""
    values = record.get(key)
    if values is None:
        return {}
    if not isinstance(values, dict):
        raise DamagedLine(f"`{key}` must be an object")
    for name, value in values.items():
        is_whole = type(value) is float and value.is_integer() and abs(value) < 2**53
        if is_whole and name in decls and decls[name].type.kind == "int":
            values[name] = int(value)
    return values
