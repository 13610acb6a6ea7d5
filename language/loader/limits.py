"""How large a spec may be. Loading stops at the first limit that is passed."""

from typing import NamedTuple

MAX_BYTES = 2_000_000
MAX_DEPTH = 50  # of YAML
MAX_DIGITS = 100
MAX_NAME = 100
MAX_ERRORS = 1_000
MAX_SPECS = 200  # a spec and its descendants

# Both hold with defines written out, since everything downstream works on that form. Comparing,
# hashing or pickling a tree takes up to five frames a level, of the 1,000 that Python allows.
MAX_SIZE = 20_000
MAX_HEIGHT = 100
TOO_LARGE = (
    f"With defines written out, an expression may have at most {MAX_SIZE:,} parts"
    f" and {MAX_HEIGHT} levels."
)
TOO_MANY_DIGITS = f"A number has at most {MAX_DIGITS} digits."


class Total(NamedTuple):
    """A limit on something that is added up over the whole spec."""

    maximum: int
    description: str


VALUES = Total(200_000, "YAML values, with its aliases expanded")
TOKENS = Total(200_000, "names, numbers and operators in its expressions")
PARTS = Total(1_000_000, "expression parts, with its defines and effects written out")
PAIRS = Total(2_000_000, "pairs of a case or stop rule with a status or budget")
