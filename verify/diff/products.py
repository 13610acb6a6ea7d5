"""The strategies for the queries about a product machine. Untrusted."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from ..inference.houdini import run_houdini
from ..kernel.diff.product import IS_LOADED, OLD, PAIRED, START
from ..kernel.invariants import InductiveInvariant, Target
from ..kernel.queries import Query
from ..kernel.transition_system import TransitionSystem
from ..kernel.translation import encode_variable
from ..portfolio import FIRST_ROUND_SECONDS, Portfolio
from ..search.directed_search import DirectedSearch
from ..search.paths import PathLoop
from ..search.shrinking import WitnessShrinker
from ..smt import terms as t
from ..smt.terms import Term

_EFFORT_SHARE_AFTER_BREAK = 0.1


def import_lemmas(portfolio: Portfolio, source: InductiveInvariant, prefix: str) -> bool:
    """Submit the lemmas of one spec for its copy, the phase `prefix`. True if all of them hold.

    Unchanged lemmas give the obligations whose answers the solver has cached.
    """
    system = portfolio.system
    taken = {(prefix + e.source, e.condition) for e in source.system.edges if source.is_taken(e)}
    for edge in system.edges:
        if (edge.source, edge.condition) in taken:
            portfolio.invariant.mark_taken(edge)
    has_all_lemmas = portfolio.checker.submit_lemmas(_select_lemmas(system, source, prefix))
    has_added_variables = not system.state_variables <= source.system.state_variables
    if not has_all_lemmas or (prefix == OLD and has_added_variables):
        _infer_lemmas(portfolio, (source,), prefix)
    return has_all_lemmas


def infer_paired_lemmas(
    portfolio: Portfolio, old: InductiveInvariant, new: InductiveInvariant
) -> None:
    """The phase `PAIRED` has the variables of both specs, so it needs lemmas of both."""
    _infer_lemmas(portfolio, (old, new), PAIRED)
    _infer_flag_implications(portfolio, old.system)


def _infer_lemmas(portfolio: Portfolio, sources: Sequence[InductiveInvariant], prefix: str) -> None:
    """Houdini for the phase `prefix`, on the lemmas of `sources` and on what the product adds."""
    system, candidates = portfolio.system, defaultdict[str, set[Term]](set)
    for source in sources:
        for location, lemmas in _select_lemmas(system, source, prefix).items():
            candidates[location] |= lemmas
    hints = set(system.hints).difference(*(source.system.hints for source in sources))
    added = system.initial_values.keys() - sources[0].system.state_variables
    hints.update(t.eq(variable, system.initial_values[variable]) for variable in added)
    is_loaded = encode_variable(IS_LOADED)
    for location in candidates.keys() - {START}:
        own = candidates[location] = candidates[location] | {hint for hint in hints if hint.vars}
        if prefix != OLD and is_loaded in system.state_variables:
            own.update([t.or_(is_loaded, lemma) for lemma in own])
    portfolio.checker.submit_lemmas(run_houdini(portfolio.invariant, set(), candidates, {}))


def _select_lemmas(
    system: TransitionSystem, source: InductiveInvariant, prefix: str
) -> dict[str, set[Term]]:
    """The lemmas of `source` that `system` can state in the phase `prefix`, and `START`'s."""
    initial = {t.eq(variable, value) for variable, value in system.initial_values.items()}
    initial.update(x for x in system.hints if x.vars and x.vars <= system.params.keys())
    return {START: initial} | {
        prefix + status: {lemma for lemma in own if lemma.vars <= system.state_variables}
        for status, own in source.lemmas.items()
        if status and prefix + status in system.outgoing
    }


def _infer_flag_implications(portfolio: Portfolio, old: TransitionSystem) -> None:
    """That a new flag is set only together with an old one, as when two budgets deny a request."""
    invariant, implications = portfolio.invariant, set[Term]()
    flags = {variable for variable in invariant.system.initial_values if variable.is_bool}
    for flag in sorted(flags - old.state_variables):
        companions = set[Term]()
        for edge in (edge for edge in invariant.system.edges if flag in edge.updates):
            for other in sorted(flags & old.state_variables & edge.updates.keys() - companions):
                sets_both = t.and_(edge.updates[flag], edge.updates[other])
                if not invariant.proves_unreachable(Target(edge.source, sets_both, edge)):
                    companions.add(other)
        implications.add(t.or_(t.not_(flag), *sorted(companions)))
    candidates = {at: implications for at in invariant.system.locations if at.startswith(PAIRED)}
    portfolio.checker.submit_lemmas(run_houdini(invariant, set(), candidates, {}))


def solve_product_queries(
    portfolio: Portfolio,
    breaking: Collection[Query],
    extra_strategy: Callable[[float], bool] | None = None,
) -> None:
    """Most queries that imported lemmas leave open are reachable, so search precedes inference."""
    tracker, budget = portfolio.tracker, portfolio.budget
    portfolio.discharge_queries()
    DirectedSearch(tracker).search_queries(list(tracker.open))
    for run_search in (portfolio.run_bmc, portfolio.run_explicit_search):
        if tracker.open:
            run_search(FIRST_ROUND_SECONDS)
    if tracker.open or (extra_strategy and not extra_strategy(FIRST_ROUND_SECONDS)):
        portfolio.run_initial_pass()
        if any(query in tracker.witnesses for query in breaking):
            # The exit status is known. A query that stays open is still reported, as undecided.
            share = budget.get_effort_share(_EFFORT_SHARE_AFTER_BREAK)
            budget.limit = min(budget.limit, budget.spent + share)
        portfolio.solve_queries(extra_strategy or (lambda seconds: True))
    for query in filter(tracker.witnesses.__contains__, portfolio.checker.queries):
        if any(isinstance(x.path_item, PathLoop) for x in tracker.witnesses[query].get_path()):
            portfolio.minimize_counterexample(query)
        else:
            WitnessShrinker(tracker, query).shrink_witness()
    portfolio.remove_waits(list(tracker.witnesses))
