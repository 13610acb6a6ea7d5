"""Collects the evidence for a comparison of two specs. Untrusted.

All queries go to one solver in the same names, so it has cached those that a change leaves alone.
"""

from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from functools import cached_property

from ...language.core import Machine
from ..check import CancellationToken, check_members, run_strategies
from ..depth import DepthProver
from ..finishing import solve_can_finish
from ..kernel.diff.behaviour import BehaviourObligations
from ..kernel.diff.changes import Change
from ..kernel.diff.mapping import StateMapping
from ..kernel.diff.product import NEW, OLD, PAIRED
from ..kernel.diff.stored import StoredRunObligations
from ..kernel.diff.verdicts import DiffObligations, decide_added_spec, decide_too_large
from ..kernel.evidence import EvidenceChecker
from ..kernel.finish_evidence import FINISH_ID
from ..kernel.translation import SymbolTable
from ..kernel.verdicts import TERMINATION_ID, SpecObligations
from ..portfolio import FIRST_ROUND_SECONDS, Portfolio
from ..results import DEFAULT_EFFORT, Bound
from ..search.paths import PathReplayer
from ..search.recursion import find_recursive_paths
from ..smt.resource_budget import ResourceBudget
from ..smt.solver import Solver
from ..smt.terms import TooLarge
from ..termination import TerminationProver
from .products import import_lemmas, infer_paired_lemmas, solve_product_queries

_QUICK_SEARCH_SECONDS = 0.02  # of effort, in which most differences show


def compare_specs(
    old: Machine,
    new: Machine,
    effort: float = DEFAULT_EFFORT,
    progress: Callable[[str], None] | None = None,
    cancellation: CancellationToken | None = None,
) -> list[Change]:
    """The changes from `old` to `new`, the most severe first. `effort` applies to each search."""
    mapping = StateMapping(old, new)

    def run_comparison() -> list[Change]:
        solver = Solver(ResourceBudget(effort, progress, cancellation))
        return _Comparison(mapping, solver).decide_changes()

    with suppress(TooLarge, RecursionError):
        return Context().run(run_comparison)
    return decide_too_large(mapping)


def check_added_spec(
    new: Machine, effort: float = DEFAULT_EFFORT, progress: Callable[[str], None] | None = None
) -> list[Change]:
    """The changes of a spec with no earlier revision."""
    reports = check_members(new, [new.path], effort, progress=progress)
    return decide_added_spec(new, reports[new.path].checks)


class _Comparison:
    def __init__(self, mapping: StateMapping, solver: Solver) -> None:
        self.mapping, self.solver, self.budget = mapping, solver, solver.budget
        self.symbols = SymbolTable()
        obligations, self.new = run_strategies(mapping.new, solver, self.symbols)
        annotations = self.new.build_annotations()
        if mapping.new.spec.children:
            self._solve_depth(obligations)
        checks = obligations.decide_checks(annotations)
        self.obligations = DiffObligations(mapping, checks, obligations.checker)

    def _solve_depth(self, obligations: SpecObligations) -> None:
        """`bounded_depth` also reads the descendants that lead to a recursion."""
        new, members = self.mapping.new, {self.mapping.new.path: obligations.checker}
        recursive_paths = find_recursive_paths(new)
        for member in new.list_family()[1:]:
            if member.path in recursive_paths:
                self.budget.restart_effort()
                members[member.path] = run_strategies(member, self.solver, self.symbols)[0].checker
        self.budget.restart_effort()
        depth = DepthProver(members, self.solver, self.symbols)
        obligations.submit_chains(depth.collect_evidence(new))

    def decide_changes(self) -> list[Change]:
        obligations = self.obligations
        if obligations.guarantees.checker:
            self._solve_implications(obligations.guarantees.checker)
        if obligations.behaviour:
            self._solve_behaviour(obligations.behaviour)
        if obligations.needs_stored_runs:
            self._solve_stored_runs(obligations.stored_runs)
        old_bound = self._compute_old_bound() if obligations.needs_old_bound else None
        return obligations.decide_changes(old_bound)

    @cached_property
    def old(self) -> TerminationProver:
        """Proved as far as `check` proves it, or the two bounds would differ for no reason."""
        self.budget.restart_effort()
        _, termination = run_strategies(self.mapping.base, self.solver, self.symbols)
        self.budget.restart_effort()
        return termination

    def _compute_old_bound(self) -> Bound | None:
        self.budget.restart_effort()
        return self.old.compute_bound(self.old.graph) if self.old.graph else None

    def _solve_implications(self, checker: EvidenceChecker) -> None:
        self.budget.restart_effort()
        if not all(map(checker.prove_unreachable, checker.queries)):
            portfolio = Portfolio.from_checker(checker)
            portfolio.discharge_queries()
            portfolio.run_bmc(FIRST_ROUND_SECONDS)
            portfolio.solve_queries()

    def _solve_behaviour(self, obligations: BehaviourObligations) -> None:
        if obligations.checker is None:
            return
        self.budget.restart_effort()
        portfolio = Portfolio.from_checker(obligations.checker)
        portfolio.discharge_queries()
        if portfolio.tracker.open:
            limit = self.budget.get_limit_after(_QUICK_SEARCH_SECONDS)
            portfolio.explicit_search.search_states(limit)
        if portfolio.tracker.open:
            old, new = self.old.portfolio.invariant, self.new.portfolio.invariant
            import_lemmas(portfolio, old, OLD)
            if any(location.startswith(PAIRED) for location in portfolio.system.locations):
                infer_paired_lemmas(portfolio, old, new)
        possible = obligations.list_possible_changes().items()
        breaking = [query for query, change in possible if change.level == "breaking"]
        solve_product_queries(portfolio, breaking)

    def _solve_stored_runs(self, obligations: StoredRunObligations) -> None:
        old, checker, ids = self.old.portfolio.invariant, obligations.checker, obligations.check_ids
        self.budget.restart_effort()
        queries = [query for query in checker.queries if query.check_id in ids]
        portfolio = Portfolio(PathReplayer(checker, checker.observed_terms), queries)
        import_lemmas(portfolio, old, OLD)
        has_all_lemmas = import_lemmas(portfolio, self.new.portfolio.invariant, NEW)
        rankings = filter(None, (self.new.checker.ranking, self.old.checker.ranking))
        is_ranked = TERMINATION_ID not in ids or any(map(checker.submit_ranking, rankings))
        termination = TerminationProver(portfolio, self.new.declared_measures)
        solve_product_queries(portfolio, queries, None if is_ranked else termination.run_round)
        if FINISH_ID in ids and not obligations.finish_checker.is_decided:
            if not has_all_lemmas:
                portfolio.run_initial_pass()
            solve_can_finish(portfolio, obligations.finish_checker)
