"""Findings as GitHub annotations and as JUnit XML."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal
lazy from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .escape import escape_unprintable
lazy from ..git import find_work_tree

FORMATS = ("text", "json", "github", "junit")

# `error` is a spec that does not load; `failure` is any other finding that fails the command.
Level = Literal["passed", "notice", "warning", "failure", "error"]


@dataclass(frozen=True)
class Finding:
    path: Path
    title: str
    level: Level
    message: str = ""  # one line
    details: tuple[str, ...] = ()  # lines
    line: int | None = None
    column: int | None = None

    @property
    def text(self) -> str:
        return "\n".join(map(escape_unprintable, self.details or (self.message,)))


def format_github(findings: Iterable[Finding]) -> str:
    """Return one workflow command for each finding that has not passed.

    Nothing else may be printed with them: a runner executes any line that looks like a command.
    """
    workspace = os.environ.get("GITHUB_WORKSPACE") or find_work_tree(Path.cwd()) or Path.cwd()
    lines = []
    for item in findings:
        if item.level == "passed":
            continue
        file = Path(os.path.relpath(*map(os.path.realpath, (item.path, workspace)))).as_posix()
        location = {"file": file, "line": item.line, "col": item.column}
        properties = ",".join(
            f"{key}={_escape_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
            for key, value in (location | {"title": item.title}).items()
            if value
        )
        # GitHub keeps ten annotations of a level. The log has all, but shows only their messages.
        heading = f"{':'.join(str(part) for part in location.values() if part)}: {item.title}"
        message = _escape_data(f"{escape_unprintable(heading)}\n{item.text}")
        command = "error" if item.level == "failure" else item.level
        lines.append(f"::{command} {properties}::{message}")
    return "\n".join(lines)


def _escape_data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def format_junit(name: str, findings: Iterable[Finding]) -> str:
    """Return a suite for each file, with a uniquely named test case for each finding."""
    root = Element("testsuites", name=name)
    suites: dict[str, Element] = {}
    used_names: set[tuple[str, str]] = set()
    for item in findings:
        file, title = escape_unprintable(item.path.as_posix()), escape_unprintable(item.title)
        if file not in suites:
            suites[file] = SubElement(root, "testsuite", name=file)
        candidates = (f"{title} ({number})" if number > 1 else title for number in count(1))
        case_name = next(text for text in candidates if (file, text) not in used_names)
        used_names.add((file, case_name))
        case = SubElement(suites[file], "testcase", name=case_name, classname=file, file=file)
        if item.line:
            case.set("line", str(item.line))
        if item.level in ("failure", "error", "warning"):
            tag = "skipped" if item.level == "warning" else item.level
            SubElement(case, tag, message=escape_unprintable(item.message)).text = item.text
        elif item.text:
            SubElement(case, "system-out").text = item.text
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        element.attrib |= {key: str(len(list(element.iter(tag)))) for key, tag in totals.items()}
    indent(root)
    return str(tostring(root, encoding="us-ascii", xml_declaration=True), "ascii")
