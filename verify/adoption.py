"""Decides whether every proved check keeps holding from a state that no run has produced."""

from ..language.core import Machine
from ..language.interpreter import State
from .check import run_strategies
from .finishing import solve_can_finish
from .inference.houdini import run_houdini
from .kernel.adoption import (
    TOO_LARGE,
    ProofCoverage,
    check_depth_waivers,
    check_stop_rules,
    decide_run_checks,
    start_machine_at,
)
from .kernel.results import Check
from .kernel.verdicts import SpecObligations
from .portfolio import Portfolio
from .search.nontermination import guess_recurrent_set
from .search.paths import PathReplayer
from .smt.resource_budget import ResourceBudget
from .smt.solver import Solver
from .smt.terms import Term, TooLarge
from .termination import TerminationProver


class Adopter:
    """Tries the spec's own proof, then that proof without the lemmas that a state falsifies, and
    only then a proof for that state alone. Use it in the thread that created it."""

    def __init__(self, machine: Machine, effort: float) -> None:
        self._machine, self._solver = machine, Solver(ResourceBudget(effort))
        self._proof, _ = run_strategies(machine, self._solver)
        checks = decide_run_checks(self._proof).values()
        # A check that is not proved now must have a waiver, or be only a warning.
        self._check_ids = frozenset(c.id for c in checks if c.verdict == "proved" or c.is_failure)
        self._coverage = ProofCoverage(self._proof, self._check_ids)
        self._depth_failure = check_depth_waivers(machine)
        self._weaker_proofs: dict[tuple[str, frozenset[Term]], ProofCoverage] = {}
        self._failures: dict[tuple[str, frozendict[Term, int]], Check | None] = {}

    def find_failure(self, state: State) -> Check | None:
        """A check that is violated or unknown from `state` on, or None if all keep holding.

        `state` has valid values and no open ticket.
        """
        if failure := check_stop_rules(self._machine, state):
            return failure
        if self._coverage.covers_state(state):
            return None
        if self._depth_failure and self._coverage.list_false_lemmas(state):
            return self._depth_failure
        try:
            lemmas = state.status, self._coverage.list_false_lemmas(state)
            if lemmas not in self._weaker_proofs:
                self._weaker_proofs[lemmas] = self._prove_without_lemmas(*lemmas)
            if self._weaker_proofs[lemmas].covers_state(state):
                return None
            values = state.status, frozendict(self._proof.checker.encoding.encode_state(state))
            if values not in self._failures:
                self._failures[values] = self._prove_from_state(state)
            return self._failures[values]
        except TooLarge, RecursionError:
            return TOO_LARGE

    def _prove_without_lemmas(self, status: str, excluded: frozenset[Term]) -> ProofCoverage:
        budget, original = self._solver.budget, self._proof.checker
        budget.restart_effort()
        obligations = SpecObligations(
            self._machine, self._solver, guess_recurrent_set, original.encoding.symbols
        )
        checker = obligations.checker
        candidates = {
            location: set(lemmas) for location, lemmas in original.invariant.lemmas.items()
        }
        candidates[status] -= excluded
        # Houdini drops what the remaining lemmas cannot keep inductive.
        checker.submit_lemmas(run_houdini(checker.invariant, set(), candidates, {}, budget.limit))
        for query in checker.queries:
            if not query.expect_reachable:
                checker.prove_unreachable(query)
        if original.ranking is not None and checker.submit_ranking(original.ranking):
            solve_can_finish(Portfolio(PathReplayer(checker, ()), ()), obligations.finish_checker)
        return ProofCoverage(obligations, self._check_ids)

    def _prove_from_state(self, state: State) -> Check | None:
        self._solver.budget.restart_effort()
        machine = start_machine_at(self._machine, state)
        obligations = SpecObligations(machine, self._solver, guess_recurrent_set)
        checker = obligations.checker
        queries = [query for query in checker.queries if query.check_id in self._check_ids]
        portfolio = Portfolio(PathReplayer(checker, checker.observed_terms), queries)
        portfolio.run_initial_pass()
        if not checker.witnesses:
            portfolio.solve_queries(TerminationProver(portfolio, obligations.measures).run_round)
            solve_can_finish(portfolio, obligations.finish_checker)
        checks = decide_run_checks(obligations).values()
        failures = [c for c in checks if c.id in self._check_ids and c.verdict != "proved"]
        return min(failures, key=lambda check: check.verdict != "violated", default=None)
