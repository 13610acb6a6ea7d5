"""The corpus: specs whose verdicts are known. The expected verdicts are model-labelled.

A spec saved anywhere under tests/corpus is a test. Its header comment lists the ids of the checks
that are not proved; `violated` is required, and may be empty:

    # violated: bounded_epochs invariant:capped
    # unknown: nothing_dead
    # source: the public report or standard that the spec models
"""

from itertools import takewhile
from pathlib import Path

ROOT = Path(__file__).parents[2]
CORPUS_DIRECTORY = ROOT / "tests" / "corpus"
CORPUS = sorted(CORPUS_DIRECTORY.rglob("*.yaml"))


def read_expected_verdicts(path):
    """The verdict of each check that is not proved, by check id."""
    comments = takewhile(lambda line: line.startswith("#"), path.read_text("utf-8").splitlines())
    header = dict(line.removeprefix("# ").partition(":")[::2] for line in comments)
    violated = dict.fromkeys(header["violated"].split(), "violated")
    return violated | dict.fromkeys(header.get("unknown", "").split(), "unknown")


def get_spec_path(name):
    """The corpus spec whose file name, without `.yaml`, is `name`."""
    [path] = (path for path in CORPUS if path.stem == name)
    return path


# Realistic machines, on which every target is tested too. The others exercise the prover.
LIFECYCLES = [path for path in CORPUS if path.parent.name == "lifecycles"]
PASSING = [path for path in LIFECYCLES if "violated" not in read_expected_verdicts(path).values()]
