"""What the search for a ranking function may ask of the strategies that infer lemmas."""

from collections.abc import Sequence
from typing import Protocol

from ..kernel.invariants import InductiveInvariant, Target
from ..kernel.lemmas import Lemmas
from ..search.explicit_search import ExplicitSearch
from ..smt.terms import Term
from .houdini import run_houdini


class LemmaSource(Protocol):
    explicit_search: ExplicitSearch

    @property
    def invariant(self) -> InductiveInvariant: ...

    def submit_lemmas(self, lemmas: Lemmas) -> None: ...

    def exclude_targets(self, targets: Sequence[Target], resource_limit: int) -> None: ...


def is_sampled(source: LemmaSource, target: Target) -> bool:
    search = source.explicit_search
    test = search.compiled.compile_term(target.condition)
    return any(test(node.values, {}) for node in search.samples[target.location])


def submit_candidates(source: LemmaSource, candidates: set[Term], resource_limit: int) -> None:
    """Add those of `candidates` to the invariant that are inductive."""
    nodes = source.explicit_search.samples
    samples = {at: [node.values for node in nodes[at]] for at in nodes if nodes[at]}
    source.submit_lemmas(run_houdini(source.invariant, candidates, {}, samples, resource_limit))
