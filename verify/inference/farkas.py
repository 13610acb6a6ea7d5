"""Farkas' lemma, which turns "a template holds on a polyhedron" into constraints on its weights."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..kernel.lemmas import match_bound
from ..smt import terms as t
from ..smt.terms import Term


def encode_implication(
    rows: Sequence[Term], parts: Iterable[tuple[str, Term]], fresh_numbers: Iterator[int]
) -> tuple[str, str]:
    """Declarations, and the claim that `rows >= 0` imply that the sum of `parts` is >= 0.

    Each part is an unknown of sort Real and the term that it multiplies.
    """
    factors = [f"f{next(fresh_numbers)}" for _ in rows]
    sums: dict[Term, list[str]] = defaultdict(list)
    for name, part in (*parts, *((f"(- {f})", r) for f, r in zip(factors, rows, strict=True))):
        weights, offset = t.split_linear(part)
        for atom, weight in (*weights.items(), (t.ONE, offset)):
            sums[atom].append(f"(* {t.format_numeral(weight)} {name})")
    claims = [f"({'>=' if a == t.ONE else '='} (+ 0 {' '.join(s)}) 0)" for a, s in sums.items()]
    declared = "".join(f"(declare-const {f} Real)(assert (>= {f} 0))" for f in factors)
    return declared, f"(and {' '.join(claims)})"


def extract_inequalities(literals: Sequence[Term], others: Sequence[Term]) -> list[Term]:
    """Sums that the literals make at least 0."""
    rows = []
    for literal in literals:
        if bound := match_bound(literal):
            form, sign, limit = bound
            rows.append(t.make_weighted_sum(((form, -sign), (t.ONE, limit))))
        elif literal.op == "=":
            gap = t.sub(literal.args[0], t.num(literal.value))
            rows += [gap, t.sub(t.ZERO, gap)]
    for part in t.walk_subterms(*literals, *others):
        if part.op in ("div", "mod"):
            whole = t.mul(t.num(part.value), t.div(part.args[0], part.value))
            rest = t.sub(part.args[0], whole)
            rows += [rest, t.sub(t.num(part.value - 1), rest)]
            rows += [t.sub(rest, part), t.sub(part, rest)] if part.op == "mod" else []
    return list(dict.fromkeys(rows))
