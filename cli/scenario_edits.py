"""Where a new scenario goes in the text of a spec."""

import re
from typing import Any, NamedTuple

import yaml

from ..language.trace import Trace
from .render.traces import format_scenario


class Insertion(NamedTuple):
    offset: int  # in characters
    text: str


def plan_scenario_insertion(source: str, name: str, trace: Trace) -> Insertion:
    """Add `trace` as the first scenario, in the file's own indentation and line breaks.

    `source` is a spec that loads. Raises `ValueError` if its `scenarios` are not in block style.
    """
    start = len(source) - len(body := source.removeprefix("\ufeff"))
    root: Any = yaml.compose(re.sub(r"(?m)^\t[ \t]*(?=#|\r?$)", lambda m: " " * len(m[0]), body))
    entries = {key.value: (key, value) for key, value in root.value}
    key, value = entries.get("scenarios", (None, None))
    if root.flow_style or (value and value.value != "" and getattr(value, "flow_style", True)):
        raise ValueError("`scenarios` is written in flow style. Paste the scenario by hand")
    newline, margin = "\r\n" if "\r\n" in source else "\n", " " * root.value[0][0].start_mark.column
    indent = " " * value.value[0][0].start_mark.column if value and value.value else margin + "  "
    lines = [indent + line for line in format_scenario(name, trace)]
    if key is None:
        offset, lines = start + root.end_mark.index, [f"{margin}scenarios:", *lines]
    else:
        line_end = source.find("\n", start + key.end_mark.index)
        offset = len(source) if line_end < 0 else line_end + 1
    separator = "" if source[:offset].endswith("\n") else newline
    return Insertion(offset, separator + "".join(line + newline for line in lines))
