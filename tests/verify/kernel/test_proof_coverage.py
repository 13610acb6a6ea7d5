"""A proof covers an adopted state only if each of its lemmas holds there."""

from support.small_specs import make_machine

from statebound.language.interpreter import create_run
from statebound.verify.kernel.adoption import ProofCoverage
from statebound.verify.kernel.verdicts import SpecObligations
from statebound.verify.search.nontermination import guess_recurrent_set
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver


def test_a_quantified_lemma_is_decided_by_the_solver():
    machine = make_machine("""
        fields: {n: int}
        statuses: {todo: active}
        events: {go: {when: n == 0}}
    """)
    n, bound = t.var("n"), t.var("bound")
    lemma = t.forall([bound], t.or_(t.le(bound, t.ZERO), t.le(n, bound)))
    obligations = SpecObligations(machine, Solver(ResourceBudget(1)), guess_recurrent_set)
    assert obligations.checker.submit_lemmas({"todo": {lemma}})
    coverage, start = ProofCoverage(obligations, frozenset()), create_run(machine, "r", {}).state
    states = (start._replace(values=start.values | {"n": value}) for value in (1, 2))
    assert [coverage.covers_state(state) for state in states] == [True, False]
