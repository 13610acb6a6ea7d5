"""`diff` against exhaustive search, on random finite specs and random revisions of them."""

from dataclasses import replace

import pytest
from support.diff import make_spec
from support.pair_oracle import PairOracle, find_disagreements, generate_pair

from statebound.language import loads
from statebound.verify.diff.compare import compare_specs


@pytest.mark.parametrize("seed", range(12))
def test_no_change_is_missed_and_no_example_is_false(seed):
    oracle, _ = generate_pair(seed)
    assert find_disagreements(oracle, compare_specs(oracle.old, oracle.new, effort=0.5)) == []


def test_the_oracle_detects_a_missed_change_and_a_false_one():
    text = make_spec("""
        fields: {n: int}
        events: {count: {when: n < 3, set: {n: n + 1}}, end: {when: n <= %d, to: done}}
    """)
    old, new = loads(text % 3), loads(text % 2)
    oracle, changes = PairOracle(old, new), compare_specs(old, new)
    assert set(oracle.list_missed_changes([])) == {
        "call-refused on end",
        "a stored run breaks next_action_or_alarm",
        "a stored run breaks can_finish",
    }
    assert find_disagreements(oracle, changes) == []
    [refused] = (change for change in changes if change.code == "call-refused")
    assert any(oracle.list_false_changes([replace(refused, code="outcome-changed")]))
