"""Searches for a lasso whose recurrent set needs lemmas, after the cheaper searches have failed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..language import replay
from ..language.interpreter import Refused
from ..language.trace import Send, Trace, count_steps, unroll_steps
from .inference.recurrent_set import infer_recurrent_lemmas
from .kernel.executions import Execution
from .kernel.invariants import Target
from .kernel.queries import Query
from .kernel.transition_system import START, Edge
from .kernel.verdicts import TERMINATION_ID
from .portfolio import Portfolio
from .search.acceleration import MacroTransition
from .search.bmc import BoundedModelChecker
from .search.lasso_search import LassoSearch
from .search.nontermination import guess_recurrent_set
from .search.paths import SearchNode
from .search.policy_walks import Cycle, PolicyCandidate, PolicyWalker
from .smt import terms as t

_MAX_ITERATIONS = 200  # that are replayed before a proof is tried
_MAX_REPLAYED_STEPS = 1200
_MAX_SCENARIO_STEPS = 20_000
_MAX_OPEN_TICKETS = 300
_MAX_VALUE = 10**60
_MAX_ATTEMPTS = 3  # failed proofs for one cycle, in one turn of one search
_MAX_DELEGATED = 4
_REPLAY_ERRORS = (replay.TraceMismatch, Refused, OverflowError)


class NonterminationProver:
    def __init__(self, portfolio: Portfolio, is_spec_machine: bool) -> None:
        """With `is_spec_machine`, a cycle may compute its arguments, or a policy replace it."""
        self.portfolio, self.checker, self.budget = portfolio, portfolio.checker, portfolio.budget
        self._is_spec_machine = is_spec_machine
        self._walks: Iterator[tuple[SearchNode, Cycle] | None] | None = None
        self._walker: PolicyWalker | None = None
        self._conditions: Iterator[tuple[Target, Cycle] | None] = iter(())
        self._attempts: Counter[str] = Counter()
        self._delegated_count = 0

    def prove_scenario(self, trace: Trace) -> bool:
        """Whether the cycle of a scenario is accepted as a lasso, at the iterations that its own
        check tries."""
        if not 0 < count_steps(trace.cycle) <= _MAX_SCENARIO_STEPS:
            return False
        sends = (send for send in unroll_steps(trace.cycle) if not send.refused)
        cycle = tuple(Send(send.event, send.args, wait=send.wait) for send in sends)
        try:
            execution = Execution(self.checker.executor, trace.params)
            for step in trace.steps:
                execution = Execution(execution, step)
            for iteration in range(2 + _MAX_SCENARIO_STEPS // max(len(cycle), 1)):
                if iteration & (iteration - 1) == 0 and any(
                    self._submit_lasso(execution, cycle * count, iteration in (0, 8, 128))
                    for count in (1, 2)
                ):
                    return True
                if len(execution.last.state.open) > _MAX_OPEN_TICKETS:
                    break
                execution = self._replay_cycle(execution, cycle)
        except _REPLAY_ERRORS:
            pass
        return False

    def search_lassos(self, edges: Sequence[Edge], seconds: float) -> None:
        """Spend `seconds` on cycles of `edges`: half with the solver, half on random walks."""
        if self._walks is None:
            search = LassoSearch(
                self.portfolio.replayer, self.portfolio.invariant, edges, self._is_spec_machine
            )
            self._walks, self._conditions = (
                search.walker.generate_lassos(),
                search.generate_conditions(),
            )
            self._walker = search.walker
        self._attempts.clear()
        limit = self.budget.get_limit_after(seconds / 2)
        while self.budget.is_below(limit) and (item := next(self._conditions, False)) is not False:
            if isinstance(item, tuple) and self._reach_condition(*item, limit):
                return
        self._attempts.clear()
        limit = self.budget.get_limit_after(seconds / 2)
        while self.budget.is_below(limit):
            self.budget.spent += 300
            if (walk := next(self._walks, None)) and self.prove_cycle(*walk, limit):
                return

    def search_policies(self, seconds: float) -> None:
        """Continue the walks of `search_lassos` that had no short cycle, and prove one endless."""
        limit = self.budget.get_limit_after(1.5 * seconds)
        self._attempts.clear()
        candidates = self._walker.continue_walks() if self._walker else iter(())
        while self.budget.is_below(limit) and (item := next(candidates, False)) is not False:
            if isinstance(item, PolicyCandidate):
                is_proved = self._is_spec_machine and self._prove_policy(item, limit)
            else:
                is_proved = isinstance(item, tuple) and self.prove_cycle(*item, limit)
            if is_proved:
                return

    def _prove_policy(self, candidate: PolicyCandidate, resource_limit: int) -> bool:
        self._attempts[key := repr(candidate.policy)] += 1
        for node in candidate.starts if self._attempts[key] <= _MAX_ATTEMPTS else ():
            if self.budget.is_below(resource_limit) and self.portfolio.replayer.replay_node(node):
                assert node.execution is not None
                if self.checker.submit_policy(
                    node.execution, candidate.policy, infer_recurrent_lemmas
                ):
                    self.portfolio.tracker.drop_check(TERMINATION_ID)
                    return True
        return False

    def _reach_condition(self, target: Target, cycle: Cycle, resource_limit: int) -> bool:
        portfolio, edges = self.portfolio, self.portfolio.list_live_edges()
        query = Query(TERMINATION_ID, 0, "a cycle may start", (target,), lambda _: True)
        macros = list(map(MacroTransition.from_edge, edges))
        bmc = BoundedModelChecker(portfolio.tracker, portfolio.invariant, macros, [query])
        depth = min(len(portfolio.system.locations) + 3, 24)
        for _, node in bmc.find_witnesses(depth, self.budget.get_limit_after(0.05), True):
            return self.prove_cycle(node, cycle, resource_limit)
        if self._delegated_count < _MAX_DELEGATED:
            # The searches for deep states may reach it.
            self._delegated_count += 1
            portfolio.tracker.add_queries([self._create_query(cycle, target, True)])
        return False

    def prove_cycle(self, node: SearchNode, cycle: Cycle, resource_limit: int) -> bool:
        """Whether `cycle` is accepted as a lasso, at `node` or some iterations later.

        The first attempt at lemmas is made even past `resource_limit`.
        """
        key = repr(cycle)
        if self._attempts[key] >= _MAX_ATTEMPTS or not self.portfolio.replayer.replay_node(node):
            return False
        assert node.execution is not None
        executions, seen = [node.execution], dict[object, int]()
        try:
            for index in range(min(_MAX_ITERATIONS, _MAX_REPLAYED_STEPS // len(cycle) + 2)):
                state = executions[-1].last.state
                values = self.checker.encoding.encode_state(state)
                projected = tuple(values[variable] for variable in self.checker.system.variables)
                first = seen.setdefault((state.status, projected), index)
                if first < index and self._submit_lasso(
                    executions[first], cycle * (index - first), False
                ):
                    return True
                if first < index or max(map(abs, projected), default=0) > _MAX_VALUE:
                    break
                executions.append(self._replay_cycle(executions[-1], cycle))
        except _REPLAY_ERRORS:
            return False
        self._attempts[key] += 1
        late = len(executions) // 4
        attempts = ((0, 1, self.budget.limit), (late, 1, resource_limit), (late, 2, resource_limit))
        return any(
            self.budget.is_below(limit)
            and self._submit_lasso(executions[index], cycle * count, True)
            for index, count, limit in attempts
        )

    def _replay_cycle(self, execution: Execution, cycle: Cycle) -> Execution:
        for send in cycle:
            self.budget.spent += 60 + len(execution.last.state.open) // 20
            args = replay.evaluate_arguments(execution.last.state, send)
            execution = Execution(execution, replace(send, args=args))
        return execution

    def _create_query(self, cycle: Cycle, start: Target, infers_lemmas: bool) -> Query:
        guess_lemmas = infer_recurrent_lemmas if infers_lemmas else None
        return self.checker.create_lasso_query(cycle, start, guess_recurrent_set, guess_lemmas)

    def _submit_lasso(self, execution: Execution, cycle: Cycle, infers_lemmas: bool) -> bool:
        query = self._create_query(cycle, Target(START, t.TRUE), infers_lemmas)
        if is_accepted := self.checker.submit_execution(query, execution):
            self.portfolio.tracker.drop_check(TERMINATION_ID)
        return is_accepted
