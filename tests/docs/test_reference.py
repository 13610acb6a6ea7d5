"""docs/language.md keeps up with the loader."""

import re
from pathlib import Path

from statebound.language import loads
from statebound.language.keys import SHAPES
from statebound.language.loader import limits
from statebound.language.replay import replay_trace
from statebound.language.trace import MAX_STEPS
from statebound.verify.check import check

PAGE = (Path(__file__).parents[2] / "docs/language.md").read_text(encoding="utf-8")


def test_its_spec_and_scenario_run():
    spec, *_, scenario = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    machine = loads(spec + scenario)
    *_, last = replay_trace(machine, machine.spec.scenarios["gives_up"].trace)
    assert (last.state.seq, last.state.status) == (32, "stuck")
    assert {result.verdict for result in check(machine).checks} == {"proved"}


def test_it_names_every_key():
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE))))
    documented_elsewhere = ("upgrade", "renamed", "dropped")
    keys = {
        key for name, shape in SHAPES.items() if name not in documented_elsewhere for key in shape
    }
    assert keys - documented == set()


def test_it_states_the_limits():
    rows = [row for row in PAGE.partition("## Limits")[2].split("\n") if row.startswith("|")]
    stated = [n for row in rows for n in re.findall(r"[0-9,]{2,}", row.split("|")[2])]
    assert [int(n.replace(",", "")) for n in stated] == [
        *(limits.MAX_BYTES, limits.MAX_DEPTH, limits.VALUES.maximum, limits.MAX_DIGITS),
        *(limits.MAX_SIZE, limits.MAX_HEIGHT, limits.TOKENS.maximum, limits.PARTS.maximum),
        *(limits.PAIRS.maximum, MAX_STEPS, limits.MAX_ERRORS, limits.MAX_SPECS),
    ]
