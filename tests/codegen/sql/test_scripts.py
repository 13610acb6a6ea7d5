"""The text of the generated scripts."""

import pytest
from support.corpus import ROOT
from support.target_specs import SHIPPED, large, spec

from statebound.codegen import GenerateError, generate
from statebound.language import load


@pytest.mark.parametrize("target", ["postgres", "sqlite"])
def test_checked_in_scripts_are_current(target):
    for name, text in generate(map(load, SHIPPED), [target]).items():
        assert (ROOT / "generated" / name).read_text(encoding="utf-8") == text


@pytest.mark.parametrize("target", ["postgres", "sqlite"])
def test_output_grows_as_the_moves_do(target):
    def measure_size(n):
        statuses = {f"s{i:04}": "active" for i in range(n + 1)}
        events = {f"e{i:04}": {"from": f"s{i:04}", "to": f"s{i + 1:04}"} for i in range(n)}
        [text] = generate(
            [spec(initial="s0000", statuses=statuses, events=events)], [target]
        ).values()
        return len(text)

    assert measure_size(1000) < 10 * measure_size(100)


@pytest.mark.parametrize("table", ["", "app.", "a\nb", "a\0", "\udcff"])
def test_a_name_that_cannot_be_one_is_an_error(table):
    with pytest.raises(GenerateError, match="printable"):
        generate([large(2)], ["sqlite"], {"table": table})
