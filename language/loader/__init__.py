"""From the bytes of a YAML file to a lowered machine, or to all of its errors."""

import gc
from pathlib import Path
from typing import Any

from ..core import Machine
from ..diagnostics import Diagnostic, SpecError
from .document import Document
from .family import FileReader, load_family
from .limits import MAX_BYTES
from .readers import read_json
from .yaml_parser import parse_yaml

__all__ = ["load", "loads", "parse_value", "read_file", "split_source_lines"]


def load(path: str | Path) -> Machine:
    """Raises `SpecError`."""
    return loads(read_file(path), path)


def read_file(path: str | Path) -> bytes:
    """The file, up to the first byte past the size limit. Raises `SpecError`."""
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        message = f"This file cannot be read: {error.strerror}."
        raise SpecError([Diagnostic("unreadable", 1, 1, message)]) from None


def split_source_lines(data: bytes) -> list[str]:
    """The lines of a spec that loads, as its line numbers count them."""
    return Document(data).lines


def parse_value(text: str) -> Any:
    """The JSON value of one line of YAML, read as a spec's literals are. Raises `SpecError`."""
    doc = Document(f"- {text}".encode(errors="surrogatepass"))
    value = read_json(doc, parse_yaml(doc))
    if doc.errors:
        raise SpecError(doc.errors)
    return value[0]


def loads(data: bytes | str, path: str | Path = "", read_child: FileReader = read_file) -> Machine:
    """Load the spec in `data`, and its descendants. Raises `SpecError`.

    The specs of children are found relative to `path`. `read_child` returns the bytes at such a
    path, or raises `SpecError`.
    """
    encoded = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    # All that is built here stays alive, so collecting would only double the time of a large spec.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return load_family(Document(encoded), str(path), read_child)
    finally:
        if was_collecting:
            gc.enable()
