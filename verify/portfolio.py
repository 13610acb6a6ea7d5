"""Schedules the strategies until each query is decided or the effort is spent. Untrusted."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from .inference import affine_equalities, candidates, spacer
from .inference.finite_states import StateGraph, enumerate_params
from .inference.houdini import run_houdini
from .kernel.evidence import EvidenceChecker
from .kernel.invariants import InductiveInvariant, Target
from .kernel.lemmas import Lemmas
from .kernel.queries import Query
from .kernel.transition_system import START, Edge
from .search.acceleration import LoopAccelerator, MacroTransition
from .search.bmc import BoundedModelChecker
from .search.directed_search import DirectedSearch
from .search.explicit_search import ExplicitSearch, choose_large_params
from .search.graph import build_adjacency, find_components
from .search.known_prefixes import build_known_prefixes
from .search.paths import PathReplayer, SearchNode
from .search.predicate_search import PredicateGuidedSearch
from .search.query_tracker import QueryTracker
from .search.waits import remove_needless_waits
from .smt.resource_budget import UNITS_PER_SECOND
from .smt.terms import Term, has_product

FIRST_ROUND_SECONDS = 0.2  # seconds of effort for each method; every round doubles it
_DEEP_SAMPLE_DEPTH = 50  # steps


class Portfolio:
    def __init__(self, replayer: PathReplayer, queries: Iterable[Query]) -> None:
        self.replayer, self.system = replayer, replayer.system
        self.solver, self.budget = replayer.checker.solver, replayer.budget
        self.checker = replayer.checker
        self.tracker = QueryTracker(replayer)
        self.tracker.add_queries(queries)
        self.explicit_search = ExplicitSearch(self.tracker)

        self.strategies_tried: dict[str, None] = {}
        self._atomic_candidates: set[Term] = set()
        self._accelerator: LoopAccelerator | None = None
        self._reachable: set[Query] = set()
        self._tried_large_params = self._visited_all_states = False
        self._relational_depth = -1  # of the samples, when relational inference last finished
        self._attempted: dict[object, set[Query]] = defaultdict(set)  # by method

    @classmethod
    def from_checker(cls, checker: EvidenceChecker) -> Portfolio:
        return cls(PathReplayer(checker, checker.observed_terms), checker.queries)

    @property
    def invariant(self) -> InductiveInvariant:
        return self.checker.invariant

    def solve_overlaps(self, queries: Mapping[tuple[str, str], Query]) -> None:
        """Drop the open queries, and spend a tenth of the effort on pairs of stop rules."""
        tracker, budget, encoding = self.tracker, self.budget, self.checker.encoding
        budget.limit = budget.spent + budget.get_effort_share(0.1)
        budget.report_progress("comparing stop rules")
        tracker.open.clear()
        tracker.add_queries(queries.values())
        search = PredicateGuidedSearch(tracker)
        rules = {r.name: encoding.translate_at(START, r.when) for r in encoding.machine.rules}
        for all_params_small in (False, True):
            for pair, query in queries.items():
                if query in tracker.open:
                    search.search_query(query, [rules[name] for name in pair], all_params_small)
            self.discharge_queries()
        for node in search.list_visited_nodes():
            self.explicit_search.samples[node.location].append(node)
        self.solve_queries()
        self.remove_waits(queries.values())

    def remove_waits(self, queries: Iterable[Query]) -> None:
        """Remove the needless waits from the witness of each of `queries` that has one."""
        for query in queries if self.system.timers else ():
            if query in self.checker.witnesses:
                remove_needless_waits(self.checker, query)

    def run_initial_pass(self) -> None:
        """Explicit-state search, then Houdini, with a limit that grows with the edge count."""
        budget, size = self.budget, len(self.system.edges)
        self._report_strategy("explicit-state search")
        cost = 12 + len(self.system.variables) // 8
        width = max(map(len, self.system.outgoing.values()), default=0)
        units = cost * (20_000 + 30 * size * (1 + width // 20))
        self.explicit_search.search_states(
            budget.spent + units, min_units=budget.spent + cost * (300 + 6 * size)
        )
        self._report_strategy("Houdini")
        targets = [
            target
            for query in self.tracker.open
            if not query.expect_reachable
            for target in query.targets
        ]
        conditions = list({target.condition: None for target in targets})
        local = candidates.generate_blocking_candidates(self.system, targets)
        self._atomic_candidates = candidates.generate_atomic_candidates(self.system, conditions)
        for query in self.tracker.open:
            if query.check_id.startswith("invariant:"):
                self._atomic_candidates.update(
                    *candidates.generate_blocking_candidates(
                        self.system, query.targets[:12]
                    ).values()
                )
        resource_limit = budget.spent + max(budget.effort, 5 * UNITS_PER_SECOND) + 30_000 * size
        self.submit_lemmas(
            run_houdini(
                self.invariant, self._atomic_candidates, local, self.get_samples(), resource_limit
            )
        )
        budget.limit += budget.spent

    def solve_queries(self, extra_strategy: Callable[[float], bool] = lambda seconds: True) -> None:
        """Run rounds of doubling effort. `extra_strategy` returns whether it is finished."""
        for seconds in (FIRST_ROUND_SECONDS * 2**round for round in itertools.count()):
            spent = self.budget.spent
            # At a low effort, the methods before bounded model checking must leave it a turn.
            reserve = self._compute_bmc_reserve() if seconds == FIRST_ROUND_SECONDS else 0
            self.budget.limit -= reserve
            settled = extra_strategy(seconds)
            self._run_methods(
                seconds,
                self.infer_state_lemmas,
                partial(self.infer_mutex_lemmas, is_narrow=True),
                self.run_directed_search,
                partial(self.infer_mutex_lemmas, is_narrow=False),
            )
            if reserve:
                self.budget.limit = max(self.budget.limit, self.budget.spent) + reserve
            self._run_methods(
                seconds,
                self.run_bmc,
                self.infer_relational_lemmas,
                self.run_accelerated_bmc,
                self.run_spacer,
                self.run_explicit_search,
            )
            if (settled and not self.tracker.open) or not self.budget.is_below(self.budget.limit):
                return
            if self.budget.spent == spent or seconds > 1e6:
                return

    def _compute_bmc_reserve(self) -> int:
        remaining = max(self.budget.limit - self.budget.spent, 0) if self.tracker.open else 0
        return min(int(FIRST_ROUND_SECONDS * UNITS_PER_SECOND), remaining // 3)

    def _run_methods(self, seconds: float, *methods: Callable[[float], None]) -> None:
        for method in methods:
            if self.tracker.open and self.budget.is_below(self.budget.limit):
                method(seconds)

    def _report_strategy(self, method: str) -> None:
        self.strategies_tried[method] = None
        self.budget.report_progress(method)

    def get_samples(self) -> candidates.Samples:
        return {
            n: [node.values for node in nodes]
            for n, nodes in self.explicit_search.samples.items()
            if nodes
        }

    def submit_lemmas(self, lemmas: Lemmas) -> None:
        if lemmas:
            self.checker.submit_lemmas(lemmas)
        self.discharge_queries()

    def discharge_queries(self) -> None:
        for query in list(self.tracker.open):
            if self.checker.prove_unreachable(query):
                del self.tracker.open[query]

    def _select_open_targets(self, queries: Iterable[Query]) -> list[Target]:
        return [
            s
            for query in queries
            for s in query.targets
            if not self.invariant.proves_unreachable(s)
        ]

    def _select_variables(self, targets: Sequence[Target]) -> list[Term]:
        """The variables that bear on the targets, nearest first."""
        direct = frozenset[Term]().union(*(target.condition.vars for target in targets))
        needed = self.system.compute_cone_of_influence(target.condition for target in targets)
        return sorted(
            (v for v in self.system.variables if v in needed), key=lambda v: v not in direct
        )

    def run_explicit_search(self, seconds: float) -> None:
        self._report_strategy("explicit-state search")
        if not self._tried_large_params:
            self._tried_large_params = True
            self.explicit_search.add_start_node(
                self.replayer.create_root(choose_large_params(self.system))
            )
        self.explicit_search.search_states(self.budget.get_limit_after(seconds))

    def run_directed_search(self, seconds: float) -> None:
        """One attempt at each query that is expected to be reachable."""
        attempted = self._attempted[DirectedSearch]
        if queries := [q for q in self.tracker.open if q.expect_reachable and q not in attempted]:
            self._report_strategy("directed search")
            attempted.update(queries)
            # The queries may be unreachable, so the methods that prove that keep most effort.
            reserve = (self.budget.limit - self.budget.spent) * 2 // 3
            self.budget.limit -= reserve
            before = list(self.tracker.open)
            DirectedSearch(self.tracker).search_queries(queries)
            self.budget.limit += reserve
            for query in filter(self.tracker.witnesses.__contains__, before):
                self._search_beyond(self.tracker.witnesses[query])

    def infer_state_lemmas(self, seconds: float) -> None:
        """After the first round, the set of all reachable states as a lemma, if it is small."""
        if seconds <= FIRST_ROUND_SECONDS or self._visited_all_states:
            return
        self._visited_all_states = True
        variables = self._select_variables(self._select_open_targets(self.tracker.open))
        if enumerate_params(self.system, variables):
            graph = StateGraph(self.replayer, variables, self.budget.get_limit_after(seconds))
            self.submit_lemmas(graph.build_lemmas() if graph.is_complete else {})

    def exclude_targets(self, targets: Sequence[Target], resource_limit: int) -> None:
        """Try to strengthen the invariant so that it excludes the `targets` that no sample hits."""
        unsampled = []
        for target in targets:
            test = self.replayer.compiled.compile_term(target.condition)
            if not any(test(x.values, {}) for x in self.explicit_search.samples[target.location]):
                unsampled.append(target)
        if not self._run_spacer_on_targets(unsampled, resource_limit) and len(unsampled) > 1:
            for target in unsampled:
                self._run_spacer_on_targets([target], resource_limit)

    def infer_mutex_lemmas(self, seconds: float, is_narrow: bool) -> None:
        """Lemmas that two flags never hold together. With `is_narrow`, one target reads both."""
        attempted = self._attempted["mutex", is_narrow]
        if attempted.issuperset(self.tracker.open):
            return
        self._report_strategy("mutual-exclusion lemmas")
        targets = [target for query in self.tracker.open for target in query.targets]
        samples = self.get_samples()
        local = candidates.generate_mutex_candidates(
            self.invariant, self._select_variables(targets), targets, samples, is_narrow
        )
        resource_limit = self.budget.get_limit_after(3 * seconds)
        self.submit_lemmas(run_houdini(self.invariant, set(), local, samples, resource_limit))
        attempted.update(self.tracker.open if self.budget.is_below(resource_limit) else ())

    def infer_relational_lemmas(self, seconds: float, related_terms: Sequence[Term] = ()) -> None:
        """Lemmas that relate variables to each other."""
        seen = self.explicit_search.samples.values()
        depth = max((node.depth for nodes in seen for node in nodes), default=0)
        if depth <= 2 * self._relational_depth:
            return
        self._report_strategy("relational lemmas")
        targets, samples = self._select_open_targets(self.tracker.open), self.get_samples()
        variables = self._select_variables(
            [*targets, *(Target(START, term) for term in related_terms)]
        )
        local = affine_equalities.infer_affine_equalities(
            self.invariant, variables, samples, self.budget.get_limit_after(2 * seconds)
        )
        for location, lemmas in candidates.generate_blocking_candidates(
            self.system, targets
        ).items():
            local.setdefault(location, set()).update(lemmas)
        shared = self._atomic_candidates | candidates.generate_relational_candidates(
            self.system, variables, samples
        )
        ratios = candidates.generate_ratio_candidates(self.invariant, variables)
        products = set(filter(has_product, ratios))
        shared |= ratios - products
        resource_limit = self.budget.get_limit_after(3 * seconds)
        self.submit_lemmas(run_houdini(self.invariant, shared, local, samples, resource_limit))
        # Products make each query many times slower, so they get a run with few other candidates.
        if products:
            nonlinear = self._atomic_candidates | products
            self.submit_lemmas(
                run_houdini(self.invariant, nonlinear, local, samples, resource_limit)
            )
        if self.tracker.open or not (targets or related_terms):
            shared |= candidates.generate_conditional_candidates(
                self.system, variables, self._atomic_candidates, samples
            )
            self.submit_lemmas(run_houdini(self.invariant, shared, local, samples, resource_limit))
        if self.budget.is_below(resource_limit):
            self._relational_depth = max(depth, _DEEP_SAMPLE_DEPTH)

    def run_spacer(self, seconds: float) -> None:
        self._report_strategy("Spacer")
        resource_limit = self.budget.get_limit_after(2 * seconds)
        queries = [query for query in self.tracker.open if query not in self._reachable]
        for query in sorted(queries, key=lambda query: query.expect_reachable):
            if query in self.tracker.open and not self._run_spacer_on_targets(
                query.targets, resource_limit, len(queries)
            ):
                self._reachable.add(query)

    def _run_spacer_on_targets(
        self, targets: Sequence[Target], resource_limit: int, share: int = 1
    ) -> bool:
        """Try to exclude the targets. False if one of them looks reachable."""
        for guided in (True, False):
            targets = [
                target for target in targets if not self.invariant.proves_unreachable(target)
            ]
            if not targets or not self.budget.is_below(resource_limit):
                break
            units = (resource_limit - self.budget.spent) // (2 * min(share, 3))
            variables = self._select_variables(targets)
            results = spacer.infer_blocking_lemmas(
                self.invariant, targets, variables, units, guided
            )
            if results is None:
                return False
            if results:
                self.submit_lemmas(run_houdini(self.invariant, set(), results, self.get_samples()))
        return True

    def list_live_edges(self) -> list[Edge]:
        return [edge for edge in self.system.edges if not self.invariant.is_dead(edge)]

    def run_bmc(self, seconds: float) -> None:
        self._report_strategy("bounded model checking")
        self._search_by_bmc([], seconds, 8 if seconds <= FIRST_ROUND_SECONDS else 40)

    def run_accelerated_bmc(self, seconds: float) -> None:
        self._report_strategy("loop acceleration")
        if self._accelerator is None:
            self._accelerator = LoopAccelerator(
                self.invariant, select_cyclic_edges(self.list_live_edges())
            )
        self._accelerator.find_loops(self.budget.get_limit_after(seconds / 2))
        if self._accelerator.accelerated:
            self._search_by_bmc(
                self._accelerator.accelerated[: int(200 * seconds)], 2 * seconds, 12
            )

    def _search_by_bmc(self, extra: list[MacroTransition], seconds: float, depth: int) -> None:
        queries = list(self.tracker.open)
        edges, targets = self.list_live_edges(), self._select_open_targets(queries)
        prefixes = build_known_prefixes(edges, targets, self.explicit_search.samples)
        macros = [*map(MacroTransition.from_edge, edges), *extra, *prefixes]
        bmc = BoundedModelChecker(self.tracker, self.invariant, macros, queries)
        for query, node in bmc.find_witnesses(
            depth, self.budget.get_limit_after(seconds), minimize_values=False
        ):
            self.tracker.submit_witness(query, node)
            self._search_beyond(node)
            for settled in [g for g in bmc.targets if g not in self.tracker.open]:
                del bmc.targets[settled]

    def _search_beyond(self, node: SearchNode) -> None:
        """What lies just beyond a hard run is cheap now, and its states are rare samples."""
        for earlier in node.get_path()[-3:]:
            self.explicit_search.add_start_node(earlier)
        self.explicit_search.search_states(self.budget.spent + 20_000)

    def minimize_counterexample(self, query: Query) -> SearchNode:
        """The query's run, or a shorter one with smaller values if that can be found cheaply."""
        node = self.tracker.witnesses[query]
        macros = [*map(MacroTransition.from_edge, self.list_live_edges())]
        self.budget.limit += 600_000
        attempts: list[list[MacroTransition]] = [[]]
        if self._accelerator and node.depth > 12:
            attempts.append(self._accelerator.accelerated[:40])
        for extra in attempts:
            bmc = BoundedModelChecker(self.tracker, self.invariant, macros + extra, [query])
            depth = min(len(node.get_path()) - 1, 12)
            for _, other in bmc.find_witnesses(
                depth, self.budget.get_limit_after(0.1), minimize_values=True
            ):
                if other.depth <= node.depth:
                    self.tracker.submit_witness(query, other)
                return self.tracker.witnesses[query]
        return node


def select_cyclic_edges(edges: Sequence[Edge]) -> list[Edge]:
    """The edges that lie on a cycle."""
    links = build_adjacency((edge.source, edge.target) for edge in edges)
    group = {
        location: n
        for n, locations in enumerate(find_components(links, links))
        for location in locations
    }
    return [edge for edge in edges if group[edge.source] == group[edge.target]]
