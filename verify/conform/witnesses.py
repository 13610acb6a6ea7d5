"""Finds a witness, a test case that covers it, for each coverage target."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from ...language import expr as ex
from ...language.evaluate import Values
from ...language.interpreter import State, Step
from ...language.trace import count_steps, unroll_steps
from ..inference.bounds import SizeBounds, compute_bound_formula
from ..inference.formatting import format_term
from ..kernel.encoding import Encoding
from ..kernel.evidence import EvidenceChecker
from ..kernel.executions import Execution
from ..kernel.properties import QueryBuilder
from ..kernel.queries import Query
from ..kernel.transition_system import START
from ..kernel.verdicts import TERMINATION_ID
from ..portfolio import Portfolio
from ..search.paths import PathItem, PathReplayer, SearchNode
from ..search.predicate_search import PredicateGuidedSearch
from ..smt import terms as t
from ..smt.resource_budget import UNITS_PER_SECOND, ResourceBudget
from ..smt.solver import Solver
from ..termination import TerminationProver
from .coverage_targets import CoverageTarget, build_coverage_targets
from .operations import Restore, TestCase
from .oracle import Oracle
from .state_synthesis import StateSynthesizer
from .target_encoding import TargetEncoder

MAX_WITNESS_STEPS = 25_000
_MINOR_KINDS = ("boundaries", "assignments")


class EpochBound(NamedTuple):
    formula: str
    compute_max_work: Callable[[Values], int]  # in one epoch, given the params


@dataclass
class Witnesses:
    targets: list[CoverageTarget]
    reached: dict[CoverageTarget, TestCase] = field(default_factory=dict)  # by events alone
    synthesized: dict[CoverageTarget, TestCase] = field(default_factory=dict)
    unreachable: set[CoverageTarget] = field(default_factory=set)
    sum_tests: list[TestCase] = field(default_factory=list)
    bound: EpochBound | None = None


def find_witnesses(oracle: Oracle, effort: float) -> Witnesses:
    """If a formula is too large for the prover, the result has what was found up to then."""
    witnesses = Witnesses(build_coverage_targets(oracle.machine))
    with suppress(t.TooLarge, RecursionError):
        _add_witnesses(witnesses, oracle, Solver(ResourceBudget(effort)))
    return witnesses


class _BoundedReplayer(PathReplayer):
    """Rejects runs over `MAX_WITNESS_STEPS`. An accelerated loop can give millions of steps."""

    def extend_node(self, node: SearchNode, item: PathItem) -> SearchNode | None:
        seq = node.last.state.seq + count_steps(self.convert_to_steps([item])) if node.last else 0
        return super().extend_node(node, item) if seq <= MAX_WITNESS_STEPS else None


def _create_portfolio(encoding: Encoding, solver: Solver, queries: Iterable[Query]) -> Portfolio:
    """Its checker's queries are the spec's invariants, whose lemmas refute many of `queries`."""
    safety_queries = QueryBuilder(encoding, solver).build_safety_queries()
    invariants = [query for query in safety_queries if query.check_id.startswith("invariant:")]
    conditions = {goal.condition for query in queries for goal in query.targets}
    checker = EvidenceChecker(encoding, solver, invariants, conditions)
    return Portfolio(_BoundedReplayer(checker, conditions), ())


def _select_open_queries(portfolio: Portfolio, queries: Iterable[Query]) -> None:
    """Make the undecided ones of `queries` all that the strategies work on."""
    checker = portfolio.checker
    portfolio.tracker.open.clear()
    portfolio.tracker.add_queries(
        x for x in queries if x not in checker.witnesses and x not in checker.unreachable
    )


def _infer_invariant(portfolio: Portfolio) -> Portfolio:
    _select_open_queries(portfolio, portfolio.checker.queries)
    portfolio.run_initial_pass()
    return portfolio


def _add_witnesses(witnesses: Witnesses, oracle: Oracle, solver: Solver) -> None:
    encoder, budget = TargetEncoder(oracle, Encoding(oracle.machine), solver), solver.budget
    queries = {target: encoder.build_query(target) for target in witnesses.targets}
    portfolio = _create_portfolio(encoder.encoding, solver, queries.values())
    queries = {target: portfolio.checker.restate_query(query) for target, query in queries.items()}
    # The search comes first, because each state that it visits saves solver calls later.
    _search_states(portfolio, queries)
    spent = budget.spent
    _infer_invariant(portfolio)
    initial_cost = budget.spent - spent
    if TERMINATION_ID not in oracle.spec.waivers:
        timed = oracle.timed_machine
        witnesses.bound = _derive_bound(
            _infer_invariant(_create_portfolio(Encoding(timed), solver, ()))
            if timed.timers
            else portfolio
        )
    _solve_queries(portfolio, queries, initial_cost)

    reachable: dict[Execution, tuple[TestCase, State]] = {}
    test_cases: dict[tuple[Execution, str], TestCase] = {}  # so that targets share equal ones
    for target, query in queries.items():
        if execution := portfolio.checker.witnesses.get(query):
            if execution not in reachable:
                trace = execution.build_plain_trace()
                prefix = TestCase(trace.params, tuple(unroll_steps(trace.steps)))
                reachable[execution] = prefix, execution.last.state
            final_sends = encoder.find_final_sends(target, execution.last) or ()
            witnesses.reached[target] = test_cases.setdefault(
                (execution, repr(final_sends)), reachable[execution][0].add_operations(*final_sends)
            )
        elif query in portfolio.checker.unreachable:
            witnesses.unreachable.add(target)
    witnesses.sum_tests += _generate_sum_tests(encoder, witnesses)

    synthesizer = StateSynthesizer(encoder, portfolio.invariant, [*reachable.values()])
    budget.limit = budget.spent + 5 * budget.effort
    for target, query in queries.items():
        is_open = target not in witnesses.reached and target not in witnesses.unreachable
        is_eligible = is_open and not target.is_initial and budget.is_below(budget.limit)
        if is_eligible and (test_case := synthesizer.synthesize_test_case(target, query.targets)):
            witnesses.synthesized[target] = test_case


def _search_states(portfolio: Portfolio, queries: dict[CoverageTarget, Query]) -> None:
    """Explicit-state search finds most witnesses cheaply."""
    budget = portfolio.budget
    budget.restart_effort()
    _select_open_queries(portfolio, queries.values())
    portfolio.explicit_search.search_states(budget.get_effort_share(0.04))


def _search_stop_rules(portfolio: Portfolio, queries: dict[CoverageTarget, Query]) -> None:
    """A search that is guided by the conditions of the stop rule and of the target."""
    budget, encoding = portfolio.budget, portfolio.checker.encoding
    budget.limit = budget.spent + budget.get_effort_share(0.1)
    queries = {target: query for target, query in queries.items() if target.rule}
    _select_open_queries(portfolio, queries.values())
    search = PredicateGuidedSearch(portfolio.tracker)
    rules = {rule.name: rule.when for rule in encoding.machine.rules}
    for all_params_small, (target, query) in product((False, True), queries.items()):
        if target.rule and query in portfolio.tracker.open:
            parts = rules[target.rule], target.condition
            conditions = [encoding.translate_at(START, part) for part in parts]
            search.search_query(query, conditions, all_params_small)


def _solve_queries(
    portfolio: Portfolio, queries: dict[CoverageTarget, Query], initial_cost: int
) -> None:
    """All strategies get the queries that are left. Those of `_MINOR_KINDS` get little effort."""
    budget = portfolio.budget
    # A round of the strategies costs about as much as the initial pass. Part of one finds nothing.
    can_afford_round = initial_cost <= budget.get_effort_share(0.25)
    budget.restart_effort()  # a slow initial pass must not use up the time limit of the search
    _select_open_queries(portfolio, queries.values())
    portfolio.discharge_queries()
    _search_stop_rules(portfolio, queries)
    major = [query for target, query in queries.items() if target.kind not in _MINOR_KINDS]
    _select_open_queries(portfolio, queries.values() if can_afford_round else major)
    if portfolio.tracker.open:
        portfolio.explicit_search.search_states(budget.spent + budget.get_effort_share(0.14))
    for selected, share in ((major, 3), (queries.values(), 0.35 * can_afford_round)):
        _select_open_queries(portfolio, selected)
        budget.limit = budget.spent + budget.get_effort_share(share)
        portfolio.solve_queries()


def _derive_bound(portfolio: Portfolio) -> EpochBound | None:
    encoding = portfolio.checker.encoding
    measures = [encoding.translate_at(START, measure) for measure in encoding.spec.measure]
    termination = TerminationProver(portfolio, measures)
    termination.run_round(portfolio.budget.effort / UNITS_PER_SECOND / 4)
    if termination.graph is None:
        return None
    work, _ = compute_bound_formula(SizeBounds(portfolio.invariant), termination.graph)
    if not work.vars <= portfolio.system.params.keys():
        return None  # it reads the peak of a counter that no param bounds
    encode = encoding.symbols.encode_value
    return EpochBound(
        format_term(portfolio.system, work),
        lambda values: t.evaluate_term(work, {v: encode(values[v.key]) for v in work.vars}),
    )


def _generate_sum_tests(encoder: TargetEncoder, witnesses: Witnesses) -> Iterator[TestCase]:
    """A sum is not stored, so a wrong one shows only in a step that reads it.

    After each step that changes a sum, test each such target, with and without a restore.
    """
    oracle, reached = encoder.oracle, witnesses.reached
    writers = [test_case for target, test_case in reached.items() if target.changes_sum]
    readers = [
        target
        for target in (reached if writers else ())
        if target.event and any(var.kind == "sum" for var in ex.collect_variables(target.condition))
    ]
    for test_case in writers:
        step = Step.from_state(oracle.list_states(test_case)[-1])
        for sends in filter(None, (encoder.find_final_sends(target, step) for target in readers)):
            yield test_case.add_operations(*sends)
            yield test_case.add_operations(Restore(), *sends)
