"""Lemmas by location, and the relevance filter that selects the premises of a formula."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import filterfalse

from ..smt import terms as t
from ..smt.terms import Term

Lemmas = Mapping[str, frozenset[Term]]
UNREACHABLE = frozenset((t.FALSE,))


def match_bound(literal: Term) -> tuple[Term, int, int] | None:
    """(form, sign, limit), if the literal says `sign * form <= limit`."""
    if literal.op == "<=":
        return literal.args[0], 1, literal.value
    if literal.op == "not" and literal.args[0].op == "<=":
        return literal.args[0].args[0], -1, -literal.args[0].value - 1
    return None


def drop_implied_lemmas(candidates: Iterable[Term]) -> list[Term]:
    """A sorted subset of `candidates` that implies the others.

    An equality implies two bounds, bounds on operands imply one on their sum, and a disjunct
    implies its disjunction. Each rule rests on earlier rules or shorter terms, so none is circular.
    """
    lemmas, limits = set(candidates), dict[tuple[Term, int], int]()
    bounds = {lemma: bound for lemma in lemmas if (bound := match_bound(lemma))}
    exact = {(x.args[0], s, s * x.value) for x in lemmas if x.op == "=" for s in (1, -1)}
    for form, sign, limit in (*bounds.values(), *exact):
        limits[form, sign] = min(limit, limits.get((form, sign), limit))

    def is_stated(form: Term, sign: int, limit: int) -> bool:
        return (form, sign) in limits and limits[form, sign] <= limit

    def follows_from_operands(form: Term, sign: int, limit: int) -> bool:
        if form.op != "+":
            return False
        total = sign * form.value
        for atom, weight in zip(form.args, form.weights, strict=True):
            if (maximum := limits.get((atom, sign if weight > 0 else -sign))) is None:
                return False
            total += abs(weight) * maximum
        return total <= limit

    def is_implied(term: Term) -> bool:
        if term in lemmas:
            return True
        if bound := match_bound(term):
            return is_stated(*bound) or follows_from_operands(*bound)
        if term.op == "not" and (atom := term.args[0]).op == "=":
            return any(is_stated(atom.args[0], s, s * atom.value - 1) for s in (1, -1))
        return term.op == "and" and all(map(is_implied, term.args))

    def is_redundant(lemma: Term) -> bool:
        if bound := bounds.get(lemma):
            return limits[bound[:2]] < bound[2] or bound in exact or follows_from_operands(*bound)
        return lemma.op == "or" and any(map(is_implied, lemma.args))

    return sorted(filterfalse(is_redundant, lemmas))


def _encode_failure(obligations: frozenset[Term]) -> Term:
    return t.not_(t.and_(*drop_implied_lemmas(obligations)))


class LemmaIndex:
    """Finds lemmas by their variables, but by a high-degree param only if they read no other."""

    def __init__(self, lemmas: Iterable[Term], high_degree_params: frozenset[Term]) -> None:
        self._high_degree_params = high_degree_params
        self._by_variable: dict[Term, set[Term]] = defaultdict(set)
        for lemma in lemmas:
            for variable in lemma.vars - high_degree_params or lemma.vars:
                self._by_variable[variable].add(lemma)
        self._groups: dict[frozenset[Term], dict[Term, Term]] = defaultdict(dict)
        self.encode_failure = cache(_encode_failure)  # the edges of a transition share most

    def find_lemmas_reading(
        self, variables: Iterable[Term], available: frozenset[Term]
    ) -> set[Term]:
        lemmas_found: set[Term] = set()
        for variable in variables:
            lemmas_found |= self._by_variable[variable] & available
        return lemmas_found

    def select_premises(self, available: frozenset[Term], formulas: Collection[Term]) -> list[Term]:
        """The lemmas that share variables with the question, directly or through each other.

        Leaving premises out can only make a proof fail, so no proof rests on this choice.
        """
        if t.FALSE in available:
            return [t.FALSE]
        groups, lemmas_found = self._groups[available], set()
        for variable in frozenset[Term]().union(*[term.vars for term in formulas]):
            if variable not in groups:
                groups |= self._group_lemmas(variable, available)
            lemmas_found.add(groups[variable])
        return sorted(lemmas_found - {t.TRUE})

    def _group_lemmas(self, variable: Term, available: frozenset[Term]) -> dict[Term, Term]:
        """The lemmas that are tied to the variable, as one term, for each of their variables."""
        seen = fresh = variable.vars
        lemmas_found: set[Term] = set()
        while fresh:
            new = self.find_lemmas_reading(fresh, available) - lemmas_found
            lemmas_found |= new
            fresh = frozenset[Term]().union(*[lemma.vars for lemma in new]) - seen
            seen |= fresh
        return dict.fromkeys(
            seen - self._high_degree_params | variable.vars,
            t.and_(*drop_implied_lemmas(lemmas_found)),
        )
