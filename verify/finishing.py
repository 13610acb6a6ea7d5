"""Searches for the evidence of `can_finish`, in rounds of growing effort. Untrusted."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from ..language.interpreter import Step
from .inference.finish_ranking import FinishSynthesizer
from .inference.finish_refutation import infer_closed_set
from .inference.houdini import run_houdini
from .inference.sum_candidates import generate_sum_candidates
from .kernel.finish_evidence import FINISH_ID, FinishChecker
from .kernel.invariants import Target
from .kernel.queries import Query
from .portfolio import FIRST_ROUND_SECONDS, Portfolio
from .search.compiled_system import Values
from .search.finish_paths import PathExplorer
from .search.paths import SearchNode
from .smt import terms as t
from .smt.terms import Term

_EFFORT_SHARE = 0.3
_MAX_ROUNDS = 12
_STATES_PER_SECOND = 600  # of one search for a path, for each second of the round's effort
_MAX_STATES = 2000
_MAX_SCANNED = 40  # reachable states that are tested for a path that finishes


def solve_can_finish(portfolio: Portfolio, checker: FinishChecker) -> None:
    """Spend a further share of the effort, unless the other checks have decided this one."""
    if checker.is_decided:
        return
    budget, tracker = portfolio.budget, portfolio.tracker
    remaining, undecided = budget.limit - budget.spent, dict(tracker.open)
    budget.limit = budget.spent + budget.get_effort_share(_EFFORT_SHARE)
    tracker.open.clear()
    with suppress(t.TooLarge, RecursionError):  # the other checks keep their verdicts
        _FinishProver(portfolio, checker).run_rounds()
    tracker.open.clear()
    budget.limit = budget.spent + remaining
    tracker.add_queries(undecided)
    portfolio.discharge_queries()


class _FinishProver:
    def __init__(self, portfolio: Portfolio, checker: FinishChecker) -> None:
        self.portfolio, self.checker, self.budget = portfolio, checker, portfolio.budget
        self.explorer = PathExplorer(checker.problem, portfolio.replayer)
        self.seeds: dict[str, list[Values]] = defaultdict(list)
        self.seconds = FIRST_ROUND_SECONDS
        self._attempted: set[SearchNode] = set()
        self._has_tried_sums = False

    @property
    def max_states(self) -> int:
        return min(int(_STATES_PER_SECOND * self.seconds), _MAX_STATES)

    def _submit_epoch_ranking(self) -> None:
        """The ranking of `bounded_epochs` is a proof if work within an epoch is always possible."""
        problem, list_moves = self.checker.problem, self.explorer.list_moves
        if (ranking := self.portfolio.checker.ranking) is not None:
            paths = {
                status: [
                    (move,)
                    for move in list_moves(status)
                    if problem.is_finishing(edge := move.edge)
                    or (edge.is_work and not edge.transition.renews)
                ]
                for status in problem.statuses
            }
            self.checker.submit_proof(ranking, paths)

    def run_rounds(self) -> None:
        self._submit_epoch_ranking()
        for _ in range(_MAX_ROUNDS):
            if self.checker.is_decided or not self.budget.is_below(self.budget.limit):
                return
            self.budget.report_progress("looking for ways to finish")
            synthesizer = FinishSynthesizer(
                self.portfolio.checker,
                self.explorer,
                self.seeds,
                self.max_states,
                self.budget.get_limit_after(4 * self.seconds),
            )
            if not (failures := synthesizer.synthesize_proof()):
                self.checker.submit_proof(synthesizer.ranking, synthesizer.paths)
                return
            # A run that violates another check, as the stem of a lasso does, often cannot finish.
            witnesses = self.portfolio.tracker.witnesses.items()
            violations = [node for query, node in witnesses if not query.expect_reachable]
            if not any(map(self._refute_any, (self._list_shallow_nodes(failures), violations))):
                self._solve_failures(failures)
            self.seconds *= 1.5

    def _list_shallow_nodes(self, failures: Sequence[Target]) -> list[SearchNode]:
        samples = self.portfolio.explicit_search.samples
        nodes = (node for failure in failures for node in samples[failure.location])
        return sorted(nodes, key=lambda node: node.depth)[:_MAX_SCANNED]

    def _solve_failures(self, failures: Sequence[Target]) -> None:
        """Exclude the states without progress by new lemmas, or learn from a run to one."""
        portfolio, tracker, budget = self.portfolio, self.portfolio.tracker, self.budget
        is_state = portfolio.system.state_variables.issuperset
        conditions = {
            status: t.and_(*(part for part in t.list_conjuncts(condition) if is_state(part.vars)))
            for status, condition, _ in failures
        }

        def is_reached(last: Step) -> bool:
            values = portfolio.checker.encoding.encode_state(last.state)
            return bool(
                portfolio.system.symbols.evaluate_term(
                    conditions.get(last.state.status, t.FALSE), values
                )
            )

        query = Query(FINISH_ID, 0, "no path makes progress", tuple(failures), is_reached)
        tracker.add_queries([query])
        limit, budget.limit = budget.limit, budget.get_limit_after(5 * self.seconds)
        portfolio.explicit_search.search_states(budget.get_limit_after(self.seconds / 10))
        if tracker.open and not self._has_tried_sums:
            self._infer_sum_lemmas(list(conditions.values()))
        portfolio.solve_queries()
        tracker.open.clear()
        node = portfolio.minimize_counterexample(query) if query in tracker.witnesses else None
        budget.limit = limit
        if node and not (
            self._refute_any(node.get_path()[-_MAX_SCANNED:]) or self._refute_node(node)
        ):
            self.seeds[node.location].append(node.values)

    def _infer_sum_lemmas(self, conditions: Sequence[Term]) -> None:
        portfolio, self._has_tried_sums = self.portfolio, True
        samples = portfolio.get_samples()
        local = generate_sum_candidates(portfolio.system, conditions, samples)
        limit = self.budget.get_limit_after(2 * self.seconds)
        portfolio.submit_lemmas(run_houdini(portfolio.invariant, set(), local, samples, limit))

    def _refute_any(self, nodes: Sequence[SearchNode]) -> bool:
        """Try new ones of `nodes` in order, for the effort of one round."""
        limit = self.budget.get_limit_after(self.seconds / 2)
        for node in nodes:
            if node not in self._attempted and self.budget.is_below(limit):
                self._attempted.add(node)
                if self._refute_node(node):
                    return True
        return False

    def _refute_node(self, node: SearchNode) -> bool:
        """Try to prove that the run cannot finish, unless a search shows that it can."""
        problem, portfolio = self.checker.problem, self.portfolio
        if node.location not in problem.statuses:
            return False
        exploration = self.explorer.explore_state(node.location, node.values, self.max_states)
        if exploration.exit_path or not (portfolio.replayer.replay_node(node) and node.execution):
            return False
        state, limit = node.execution.last.state, self.budget.get_limit_after(self.seconds)
        # An exploration that was cut off mostly starts far from an exit, where Spacer is futile.
        use_spacer = exploration.is_complete or self.seconds > 2 * FIRST_ROUND_SECONDS
        lemmas = infer_closed_set(
            problem, portfolio.invariant, state, exploration, limit, use_spacer
        )
        return lemmas is not None and self.checker.submit_refutation(node.execution, lemmas)
