"""Each code of `diff` is explained, and each example does what its entry says."""

import pytest

from statebound.language import loads
from statebound.language.codes import load_table
from statebound.verify.check import check
from statebound.verify.diff.compare import compare_specs
from statebound.verify.kernel.diff.changes import LEVELS

CHANGES = load_table("changes")


def test_every_code_has_an_entry_that_names_its_level():
    assert list(CHANGES.entries) == list(LEVELS)
    for code, entry in CHANGES.entries.items():
        assert LEVELS[code] in entry.meaning[:12].lower()


def test_the_old_spec_of_the_examples_is_proved():
    assert check(loads(CHANGES.base)).verdict == "proved"


@pytest.mark.parametrize("code", CHANGES.entries)
def test_change_examples(code):
    def get_codes(example):
        new = loads(CHANGES.spec(example))
        return [change.code for change in compare_specs(loads(CHANGES.base), new, effort=0.3)]

    assert code in get_codes(CHANGES.entries[code].wrong)
    assert code not in get_codes(CHANGES.entries[code].right)
