"""Subsumption of lemmas, and the selection of premises."""

import random

from statebound.verify.kernel.lemmas import LemmaIndex, drop_implied_lemmas, match_bound
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver

A, B, C, CAP = map(t.var, ("a", "b", "c", "cap"))
FIVE = t.num(5)


def test_a_bound_has_a_form_a_sign_and_a_limit():
    assert match_bound(t.le(A, FIVE)) == (A, 1, 5)
    assert match_bound(t.le(FIVE, A)) == (A, -1, -5)
    assert match_bound(t.eq(A, FIVE)) is None


def test_the_tightest_bound_on_each_side_is_kept():
    kept = [t.le(A, FIVE), t.le(t.ONE, A), t.eq(A, B)]
    assert drop_implied_lemmas([t.le(A, t.num(9)), *kept, t.le(t.ZERO, A)]) == sorted(kept)


def test_equalities_operands_and_disjuncts_imply_other_lemmas():
    kept = [t.eq(A, FIVE), t.le(t.ZERO, B), t.le(t.add(A, B), CAP)]
    implied = [
        t.le(A, FIVE),
        t.le(FIVE, t.add(A, B)),
        t.or_(t.not_(t.eq(B, t.num(-1))), t.le(C, CAP)),
        t.or_(t.and_(t.le(t.ONE, A), kept[2]), t.le(C, CAP)),
    ]
    assert drop_implied_lemmas(kept + implied) == sorted(kept)


def generate_lemma(rng, depth=2):
    if depth and rng.random() < 0.4:
        return rng.choice((t.or_, t.or_, t.and_))(*(generate_lemma(rng, depth - 1) for _ in "ab"))
    form = t.make_weighted_sum((v, rng.choice((-2, -1, 0, 0, 0, 1, 3))) for v in (A, B))
    atom = rng.choice((t.le, t.le, t.le, t.eq))(form, t.num(rng.randint(-2, 2)))
    return t.not_(atom) if rng.random() < 0.5 else atom


def test_the_kept_lemmas_imply_the_dropped_ones():
    rng, solver, dropped_count = random.Random(0), Solver(ResourceBudget(10)), 0
    for _ in range(3000):
        lemmas = {generate_lemma(rng) for _ in range(4)} - {t.FALSE}
        kept = drop_implied_lemmas(lemmas)
        for lemma in lemmas.difference(kept):
            assert solver.is_unsat(*kept, t.not_(lemma)), (kept, lemma)
            dropped_count += 1
    assert dropped_count > 500


def test_premises_are_connected_to_the_formula_but_not_through_a_high_degree_param():
    connected = [t.le(A, B), t.le(B, CAP)]
    lemmas = frozenset([*connected, t.le(C, CAP)])
    index = LemmaIndex(lemmas, frozenset([CAP]))
    [premise] = index.select_premises(lemmas, [t.le(A, FIVE)])
    assert set(t.list_conjuncts(premise)) == set(connected)
    assert index.select_premises(lemmas | {t.FALSE}, [t.le(A, FIVE)]) == [t.FALSE]
