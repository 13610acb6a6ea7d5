"""Terms that may rank a component and that a linear template cannot express, and their lemmas."""

import itertools
import math
from collections.abc import Iterator, Sequence

from ..kernel.lemmas import match_bound
from ..kernel.transition_system import Edge
from ..smt import terms as t
from ..smt.terms import Term

_MAX_OPERANDS = 4
_MAX_MODULI = 3
_MAX_RESIDUES = 8


def list_guard_slacks(edges: Sequence[Edge], written: Sequence[Term]) -> list[Term]:
    """For each bound in a guard on a `written` variable, a term that is >= 0 while it holds."""
    slacks, pending = [], [edge.guard for edge in edges]
    for condition in pending:
        if condition.op in ("and", "or"):
            pending += condition.args
        elif (bound := match_bound(condition)) and not condition.vars.isdisjoint(written):
            form, sign, limit = bound
            slacks.append(t.make_weighted_sum(((form, -sign), (t.ONE, limit))))
    return list(dict.fromkeys(slacks))


def generate_extrema(operands: Sequence[Term]) -> Iterator[Term]:
    """The maximum and the minimum of each subset of the first `operands`, largest first."""
    operands = operands[:_MAX_OPERANDS]
    for size in range(len(operands), 1, -1):
        for (extremum, *rest), op in itertools.product(
            itertools.combinations(operands, size), ("most", "least")
        ):
            for operand in rest:
                extremum = t.make_extremum(op, extremum, operand)
            yield extremum


def generate_modular_distances(
    edges: Sequence[Edge], comparisons: Sequence[tuple[Term, int]]
) -> Iterator[Term]:
    """How far a compared form that wraps, with a constant stride, is from its value."""
    terms = (x for edge in edges for x in (edge.guard, *edge.updates.values()))
    moduli = dict.fromkeys(part.value for part in t.walk_subterms(*terms) if part.op == "mod")
    for modulus, (form, value), edge in itertools.product(
        list(moduli)[:_MAX_MODULI], comparisons, edges
    ):
        base = _strip_remainders(form, modulus)
        stride = t.mod(t.sub(_strip_remainders(edge.apply_updates(base), modulus), base), modulus)
        if stride.op == "const" and stride.value:
            sign = 1 if 2 * stride.value <= modulus else -1
            residue = t.mod(t.mul(t.num(sign), t.sub(base, t.num(value))), modulus)
            yield _compute_distance(residue, sign * stride.value % modulus, modulus)


def _compute_distance(residue: Term, stride: int, modulus: int) -> Term:
    """The sum of the strides until `residue` is 0.

    It counts wraps modulo `stride`, because Z3 gives up on an inverse modulo a large `modulus`.
    """
    divisor = math.gcd(stride, modulus)
    period = stride // divisor
    inverse = t.num(pow(modulus // divisor, -1, period))
    wraps = t.add(t.mod(t.sub(t.mul(inverse, t.div(residue, divisor)), t.ONE), period), t.ONE)
    return t.ite(t.eq(residue, t.ZERO), t.ZERO, t.sub(t.mul(t.num(modulus), wraps), residue))


def _strip_remainders(term: Term, modulus: int) -> Term:
    """A term that is congruent to `term`."""
    if term.op == "mod" and term.value == modulus:
        return _strip_remainders(term.args[0], modulus)
    if term.op == "+":
        return t.replace_operands(term, [_strip_remainders(x, modulus) for x in term.args])
    return term


def generate_stride_lemmas(
    edges: Sequence[Edge], comparisons: Sequence[tuple[Term, int]]
) -> set[Term]:
    """That a compared form with constant strides has not passed its value, and cannot skip it."""
    lemmas = set()
    for form, value in comparisons:
        changes = (t.sub(edge.apply_updates(form), form) for edge in edges)
        strides = {abs(change.value) for change in changes if change.op == "const"} - {0}
        for modulus in sorted({math.gcd(*strides), *strides} - {0, 1})[:_MAX_MODULI]:
            residues = range(modulus) if modulus <= _MAX_RESIDUES else (value % modulus,)
            lemmas |= {t.eq(t.mod(form, modulus), t.num(residue)) for residue in residues}
            for limit in map(t.num, (value - modulus, value, value + modulus)):
                lemmas |= {t.le(form, limit), t.le(limit, form)}
    return lemmas
