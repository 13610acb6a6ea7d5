"""Every verdict, bound and overlap of random finite specs, against a visit to each state."""

import json

import pytest
from hypothesis import HealthCheck, given, seed, settings
from support.exhaustive import ExplicitStateOracle, find_disagreements
from support.random_specs import make_spec_strategy

from statebound.language import loads
from statebound.verify.check import check
from statebound.verify.inference import first_epoch


@pytest.mark.parametrize("exact_epochs", [True, False])
def test_no_verdict_is_wrong(exact_epochs, monkeypatch):
    if not exact_epochs:
        monkeypatch.setattr(first_epoch, "_MAX_EXACT_CELLS", 0)
    verdicts = []

    @seed(exact_epochs)
    @settings(max_examples=50, deadline=None, database=None, suppress_health_check=HealthCheck)
    @given(make_spec_strategy())
    def compare(spec):
        machine = loads(json.dumps(spec))
        report = check(machine, effort=2)
        assert not list(find_disagreements(ExplicitStateOracle(machine, limit=400), report))
        verdicts.extend(item.verdict for item in report.checks)

    compare()
    assert verdicts.count("unknown") < len(verdicts) / 100 < verdicts.count("violated")
