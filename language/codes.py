"""What each code means. `statebound explain` and docs/codes.md are both made from these tables.

To add a table, write `codes_NAME.yaml` beside this file, in the form of the others, and add NAME
to `TABLES`. Then write the page again: `statebound explain --markdown > docs/codes.md`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import yaml

TABLES = ("errors", "checks", "refusals", "runtime", "changes")


@dataclass(frozen=True)
class Entry:
    meaning: str
    wrong: str = ""  # empty if no spec can show it
    right: str = ""
    whole: bool = False  # whether the examples are whole files, which need no base


@dataclass(frozen=True)
class Table:
    title: str
    about: str
    entries: dict[str, Entry]
    base: str = ""  # the spec that the examples add their sections to
    labels: Sequence[str] = ("Wrong", "Right")  # what to call the two examples

    def spec(self, example: str) -> str:
        """The example, with each section of the base that it does not give itself."""
        own = set(re.findall(r"^(\w+):", example, re.MULTILINE))
        sections = re.split(r"^(?=\w)", self.base, flags=re.MULTILINE)
        return "".join(s for s in sections if s.partition(":")[0] not in own) + example


def load_table(name: str) -> Table:
    data = yaml.load((files(__package__) / f"codes_{name}.yaml").read_bytes(), yaml.CSafeLoader)
    entries = {code: Entry(**entry) for code, entry in data.pop("entries").items()}
    return Table(**data, entries=entries)
