"""A best-first search that tells states apart only by what some conditions can see of them."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from ..kernel.queries import Query
from ..kernel.transition_system import Edge
from ..smt import terms as t
from ..smt.terms import Term
from .compiled_system import Function, Values, choose_test_values
from .paths import PathStep, SearchNode
from .query_tracker import QueryTracker

_MAX_STATES = 300
_RADIX = 64


class PredicateGuidedSearch:
    """Each step is taken once, and is tested against every open query. Targets must be edges."""

    def __init__(self, tracker: QueryTracker) -> None:
        self.tracker, self.replayer = tracker, tracker.replayer
        self.system, self.compiled = tracker.replayer.system, tracker.replayer.compiled
        self._roots: dict[Values, SearchNode] = {}
        self._successors: dict[SearchNode, list[SearchNode]] = {}  # those that are not final
        self._tests: dict[Edge | None, list[tuple[Query, Term]]] = defaultdict(list)
        for query in tracker.open:
            for _, condition, edge in query.targets:
                self._tests[edge].append((query, condition))
        self._compile_abstraction = cache(self._compile_flags)

    def search_query(
        self, query: Query, conditions: Sequence[Term], all_params_small: bool
    ) -> None:
        """Search for `query` through the states in which most conjuncts of two conditions hold."""
        system, budget, order = self.system, self.replayer.budget, itertools.count(1)
        first, second = map(self._compile_abstraction, conditions)
        root = self._get_root(
            system.state_variables if all_params_small else t.and_(*conditions).vars
        )
        queue, seen = [(0, 0, root)], set[object]()
        while queue and query in self.tracker.open:
            if len(seen) >= _MAX_STATES or not budget.is_below(budget.limit):
                return
            for child in self._expand_node(heapq.heappop(queue)[2]):
                budget.spent += 3
                a, b = first(child.values, {}), second(child.values, {})
                if (key := (child.location, a, b)) not in seen:
                    seen.add(key)
                    misses = a % _RADIX + b % _RADIX
                    heapq.heappush(queue, (child.depth + misses, next(order), child))

    def list_visited_nodes(self) -> list[SearchNode]:
        return [node for node in self._successors if node.parent]

    def _compile_flags(self, condition: Term) -> Function:
        """A function of the state: `_RADIX` times a bit for each atom, plus the false conjuncts."""
        initial = self.system.initial_values
        flags = [part for part in t.walk_subterms(condition) if part.op in ("<=", "=")]
        flags += [t.eq(v, initial[v]) for v in sorted(condition.vars) if v in initial]
        bits = [(t.ite(x, t.ONE, t.ZERO), _RADIX << index) for index, x in enumerate(flags)]
        misses = [(t.ite(x, t.ZERO, t.ONE), 1) for x in t.list_conjuncts(condition)]
        return self.compiled.compile_term(t.make_weighted_sum(bits + misses[: _RADIX - 1]))

    def _get_root(self, small: frozenset[Term]) -> SearchNode:
        """Other params get some room, so that their limits do not end the run first."""
        params = {}
        for param, decl in self.system.params.items():
            values, _ = choose_test_values(self.system, decl)
            use_larger_value = param not in small and decl.type.kind == "int"
            params[param] = (
                max(v for v in values if v < values[0] + 6) if use_larger_value else values[0]
            )
        root = self.replayer.create_root(params)
        return self._roots.setdefault(root.values, root)

    def _expand_node(self, node: SearchNode) -> list[SearchNode]:
        if node not in self._successors:
            tracker, compile_term = self.tracker, self.compiled.compile_term
            distinct: dict[object, SearchNode] = {}
            steps = self.compiled.generate_successors(node.location, node.values, node.tickets)
            for edge, inputs, values, tickets in steps:
                self.replayer.budget.spent += 15
                if values == node.values and edge.target == node.location and not edge.first_rule:
                    continue
                step = PathStep(edge, inputs)
                child = SearchNode(node, step, edge.target, values, tickets, node.depth + 1)
                for query, condition in self._tests.get(edge, ()):
                    if query in tracker.open and compile_term(condition)(node.values, inputs):
                        tracker.submit_witness(query, child)
                if self.system.outgoing[edge.target]:
                    distinct.setdefault((edge.target, values, tickets), child)
            self._successors[node] = list(distinct.values())
        return self._successors[node]
