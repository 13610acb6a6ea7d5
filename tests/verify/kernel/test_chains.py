"""`ChainChecker` accepts only true evidence about chains of descendants."""

import pytest
from support.families import load_family, make_recursive_spec

from statebound.language.trace import Send
from statebound.verify.kernel.chains import ChainChecker, Link, Recurrence
from statebound.verify.kernel.translation import SymbolTable
from statebound.verify.kernel.verdicts import SpecObligations
from statebound.verify.search.nontermination import guess_recurrent_set
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver

DEPTH = t.var("depth")
SPLIT = Link((Send("split"),), 0)


def create_checker(depth, when, has_member=True):
    machine = load_family(a=make_recursive_spec("a", f"depth: {depth}", when, "depth: int"))
    solver, symbols = Solver(ResourceBudget(1)), SymbolTable()
    member = SpecObligations(machine, solver, guess_recurrent_set, symbols).checker
    return ChainChecker(machine, {machine.path: member} if has_member else {}, solver, symbols)


@pytest.mark.parametrize(
    ("depth", "when", "rank", "is_accepted"),
    [
        ("depth - 1", "depth > 0", DEPTH, True),
        ("depth", "depth > 0", DEPTH, False),
        ("depth - 1", "true", DEPTH, False),
        ("depth - 1", "depth > 0", t.sub(t.ZERO, DEPTH), False),
        ("depth - 1", "depth > 0", t.add(DEPTH, t.var("undeclared")), False),
    ],
)
def test_a_ranking_must_decrease_and_have_a_lower_bound(depth, when, rank, is_accepted):
    checker = create_checker(depth, when)
    assert checker.submit_ranking({"a": (rank,)}) == is_accepted
    assert checker.decide_depth().verdict == ("proved" if is_accepted else "unknown")


def test_a_spec_without_a_proof_state_may_start_any_child():
    checker = create_checker("depth - 1", "depth > 0", has_member=False)
    assert not checker.submit_ranking({"a": (DEPTH,)})


def test_a_lemma_that_a_root_can_break_is_ignored():
    checker = create_checker("depth - 1", "depth != 0")
    checker.submit_lemmas({"a": {t.le(t.ZERO, DEPTH)}})
    assert not checker.submit_ranking({"a": (DEPTH,)})


@pytest.mark.parametrize(
    ("depth", "when", "states", "is_accepted"),
    [
        ("depth + 1", "depth > 0", t.le(t.ONE, DEPTH), True),
        ("depth + 1", "depth > 0", t.le(t.num(6), DEPTH), False),  # omits the first run
        ("depth + 1", "depth > 0", t.TRUE, False),  # admits a run that refuses the event
        ("depth + 1", "depth < 99", t.lt(DEPTH, t.num(99)), False),  # is not closed
        ("depth - 1", "depth > 0", t.le(t.ONE, DEPTH), False),
        ("depth", "depth > 5", t.le(t.num(6), DEPTH), False),  # does not replay
    ],
)
def test_a_chain_must_replay_and_stay_in_its_recurrent_set(depth, when, states, is_accepted):
    checker = create_checker(depth, when)
    assert checker.submit_chain({"depth": 5}, [SPLIT], 0, Recurrence(states)) == is_accepted
    assert checker.decide_depth().verdict == ("violated" if is_accepted else "unknown")
