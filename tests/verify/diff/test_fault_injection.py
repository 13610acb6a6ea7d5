"""A corrupted strategy may leave a change undecided, but never hides or invents one."""

import pytest
from support.diff import find_changes, make_spec

from statebound.language.trace import Repeat
from statebound.verify import portfolio
from statebound.verify.diff import compare, products
from statebound.verify.kernel.diff import steps
from statebound.verify.search.concrete_runs import TargetIndex
from statebound.verify.search.paths import PathReplayer
from statebound.verify.search.query_tracker import QueryTracker
from statebound.verify.smt import terms as t
from statebound.verify.smt.solver import Solver

SPEC = make_spec("""
    fields: {n: {type: int, max: 5}}
    events:
      count: {when: n < 5, set: {n: n + 1}}
      end: {when: n < 6, to: done}
    invariants: {natural: n >= 0}
""")
# The guard of `end` and the invariant are reworded. The other two edits are changes.
EDITS = ("n < 5", "n < 3", "n < 6", "n != 7", "n >= 0", "n > -1", ", max: 5", "")
NEW_INVARIANT = ("natural:", "small: n != 4, natural:")
EXPECTED = {
    "call-refused: event count",
    "invariant-lost: range of field n",
    "stored-run-unsafe: invariant:small",
    "name-added: invariant small",
    "range-changed: field n",
}


def claim_unreachable(invariant, *_):
    return {location: frozenset({t.FALSE}) for location in invariant.system.locations[1:]}


def accept_all_candidates(invariant, shared, local, *_):
    return {name: {*shared, *local.get(name, ())} for name in invariant.system.locations[1:]}


submit_witness, convert_to_steps = QueryTracker.submit_witness, PathReplayer.convert_to_steps


def submit_to_every_query(tracker, query, node):
    return [submit_witness(tracker, each, node) for each in (*tracker.open, query)][-1]


def find_empty_model(solver, *_):
    """Each call uses effort, or a search would run until the wall-clock timeout."""
    solver.budget.spent += 1000
    return {}


FAULTS = {
    "seeds claim false": (products, "run_houdini", claim_unreachable),
    "seeds are not refuted": (products, "run_houdini", accept_all_candidates),
    "houdini claims false": (portfolio, "run_houdini", claim_unreachable),
    "a witness is claimed for every query": (QueryTracker, "submit_witness", submit_to_every_query),
    "every step meets a target": (TargetIndex, "find_reached", lambda _, node, among: [*among]),
    "queries are dropped": (QueryTracker, "add_queries", lambda *_: None),
    "implications are skipped": (compare._Comparison, "_solve_implications", lambda *_: None),
    "behaviour is skipped": (compare._Comparison, "_solve_behaviour", lambda *_: None),
    "stored runs are skipped": (
        compare._Comparison,
        "_solve_stored_runs",
        lambda *_: None,
    ),
    "every model is zero": (Solver, "find_model", find_empty_model),
    "steps are doubled": (
        PathReplayer,
        "convert_to_steps",
        lambda replayer, items: tuple(Repeat(2, (x,)) for x in convert_to_steps(replayer, items)),
    ),
}


def test_the_changes_without_a_fault():
    assert find_changes(SPEC, *EDITS, *NEW_INVARIANT).keys() == EXPECTED


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_hides_and_invents_no_change(fault, monkeypatch):
    monkeypatch.setattr(*FAULTS[fault])
    changes = find_changes(SPEC, *EDITS, *NEW_INVARIANT, effort=0.02)
    assert {k for k, c in changes.items() if c.level not in ("unknown", "warning")} <= EXPECTED
    for key in EXPECTED - changes.keys():
        code, _, subject = key.partition(": ")
        assert {f"undecided: {code} {subject}", f"undecided: {subject}"} & changes.keys()


def test_a_divergence_that_the_two_specs_do_not_confirm_is_undecided(monkeypatch):
    monkeypatch.setattr(steps.StepComparator, "build_difference", lambda *_: steps.ex.TRUE)
    changes = find_changes(SPEC, "n < 6", "n != 7", effort=0.1)
    assert {change.code for change in changes.values()} == {"undecided"}
