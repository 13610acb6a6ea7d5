"""Explicit-state search with small params. It cheaply decides most coverage queries."""

import heapq
import itertools
import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterator

from ..kernel.queries import Query
from ..kernel.transition_system import Edge, TransitionSystem
from ..smt import terms as t
from ..smt.terms import Term
from .compiled_system import Function, Inputs, Values, choose_test_values
from .paths import PathStep, SearchNode
from .query_tracker import QueryTracker

_MAX_CELLS = 4_000_000  # of all remembered states together
_MAX_MISSES = 20
_MIN_STALL_STEPS = 20_000
_MAX_SAMPLES = 400
_LARGE_PARAM = 100_000
_SHALLOW_DEPTH = 100  # steps

# What was new about a run or its nearest new ancestor: a variable's place and its value.
Novelty = tuple[int, int]


def choose_small_params(system: TransitionSystem) -> list[dict[Term, int]]:
    """Small values first, since they give the shortest runs."""
    options = {}
    for param, decl in system.params.items():
        values, whole = choose_test_values(system, decl)
        options[param] = (
            values
            if whole or decl.type.kind == "text"
            else [v for v in range(values[0], values[0] + 4) if not decl.validate_value(v)]
        )
    assignments = [{p: values[k % len(values)] for p, values in options.items()} for k in range(3)]
    pick = random.Random(0).choice
    assignments += [{p: pick(values) for p, values in options.items()} for _ in range(3)]
    assignments.append(assignments[0] | get_default_params(system))
    return list({tuple(setting.values()): setting for setting in assignments}.values())


def choose_large_params(system: TransitionSystem) -> dict[Term, int]:
    """Limits so high that a run can go on for a long time."""
    params = choose_small_params(system)[0]
    for param, decl in system.params.items():
        if decl.type.kind == "int":
            large_value = max(params[param], _LARGE_PARAM)
            params[param] = large_value if decl.max is None else min(large_value, decl.max)
    return params


def get_default_params(system: TransitionSystem) -> dict[Term, int]:
    code = system.symbols.encode_value
    return {p: code(decl.default) for p, decl in system.params.items() if not decl.required}


class _PendingQueries:
    """The open queries at one location or edge."""

    def __init__(self) -> None:
        self.expected: list[tuple[Query, Term]] = []
        self.forbidden: list[tuple[Query, Term]] = []
        # Compiled on first use, and again after a query is removed.
        self.expected_tests: list[tuple[Query, Function]] | None = None
        self.any_forbidden: Function | None = None  # whether any forbidden condition holds
        self.open_count = -1  # `len(tracker.open)` when decided queries were last removed


class ExplicitSearch:
    """Takes turns between four queues, so that no one shape of machine starves the search.

    One follows runs that give a variable a value it never had, which counts each counter up in
    linear time. One carries such a value along edges it has not been over yet. One takes the
    shortest runs first, and one takes all runs in the order in which they were found.
    """

    def __init__(self, tracker: QueryTracker) -> None:
        self.tracker, self.replayer = tracker, tracker.replayer
        self.compiled, self.system = tracker.replayer.compiled, tracker.replayer.system
        self.samples: dict[str, list[SearchNode]] = defaultdict(list)
        self._sampled_values: dict[str, set[tuple[int, int]]] = defaultdict(set)
        self._taken: set[Edge] = set()
        self._seen: set[object] = set()
        self._novelty: set[object] = set()
        self._levels: Counter[object] = Counter()
        self._fifo: deque[tuple[SearchNode, int, Novelty, int]] = deque()
        self._heaps: tuple[list[tuple[int, int, SearchNode, int, Novelty, int]], ...] = ([], [], [])
        self._order = itertools.count()
        self._pending: dict[str | Edge, _PendingQueries] = {}
        self._misses: Counter[Query] = Counter()
        self._reader_counts: Counter[int] = Counter()
        self._read_indexes: dict[Query, set[int]] = {}
        self._writes = {
            edge: [self.compiled.indexes[v] for v in edge.updates] for edge in self.system.edges
        }
        self._capacity = _MAX_CELLS // (len(self.system.variables) + 20)
        for setting in choose_small_params(self.system):
            self.add_start_node(self.replayer.create_root(setting))

    def add_start_node(self, node: SearchNode) -> None:
        """Search on from a run, as if nothing had been seen of its kind."""
        self._fifo.appendleft((node, next(self._order), (-1, 0), 0))
        heapq.heappush(self._heaps[0], (0, next(self._order), *self._fifo[0]))
        if node.parent:
            self.samples[node.location].append(node)

    def search_states(self, resource_limit: int, min_units: int = 0) -> None:
        """Search until `resource_limit`, or past `min_units` once no query is pending.

        With `min_units`, only queries that are expected to be reachable count as pending, and the
        search also stops once it has spent more since its last witness than before it.
        """
        budget, tracker = self.replayer.budget, self.tracker
        self._index_queries(only_expected=min_units > 0)
        for node in [node for nodes in self.samples.values() for node in nodes]:
            self._test_queries(node.location, node, node.values, {})
        cost = 12 + len(self.system.variables) // 8
        start, open_count, stall_limit = budget.spent, -1, resource_limit
        for entry in self._schedule_nodes():
            if min_units and open_count != len(tracker.open):
                open_count = len(tracker.open)
                margin = max(budget.spent - start, cost * _MIN_STALL_STEPS)
                stall_limit = min(max(budget.spent + margin, min_units), resource_limit)
            budget.spent += cost * (1 + self._expand_node(*entry))
            if not budget.is_below(stall_limit) or len(self._seen) > 3 * self._capacity:
                return
            if not tracker.open or (not self._read_indexes and budget.spent >= min_units):
                return

    def _schedule_nodes(self) -> Iterator[tuple[SearchNode, int, Novelty, int]]:
        while self._fifo or any(self._heaps):
            for heap in self._heaps:
                while heap:
                    rank, _, node, root, novelty, hops = heapq.heappop(heap)
                    if (
                        heap is self._heaps[1]
                        and rank < 1000
                        and not self._reader_counts[novelty[0]]
                    ):
                        # No open query reads this variable, so carrying it around can wait.
                        heapq.heappush(
                            heap, (rank + 1000, next(self._order), node, root, novelty, hops)
                        )
                        continue
                    yield node, root, novelty, hops
                    break
            if self._fifo:
                yield self._fifo.popleft()

    def _expand_node(self, node: SearchNode, root: int, novelty: Novelty, hops: int) -> int:
        seen, known, pending_by_site = self._seen, self._novelty, self._pending
        if (root, node) in seen:
            return 0
        seen.add((root, node))
        count, taken = 0, self._taken
        for edge, inputs, values, tickets in self.compiled.generate_successors(
            node.location, node.values, node.tickets
        ):
            count += 1
            if edge not in taken:
                taken.add(edge)
                self.tracker.checker.invariant.mark_taken(edge)
            location = edge.target
            child = SearchNode(
                node, PathStep(edge, inputs), location, values, tickets, node.depth + 1
            )
            if edge in pending_by_site:
                self._test_queries(edge, child, node.values, inputs)
            key = (location, values, tickets)
            if key in seen:
                continue
            if location in pending_by_site:
                self._test_queries(location, child, values, {})
            fresh = [p for p in self._writes[edge] if (root, p, values[p]) not in known]
            carried = (root, edge, novelty) not in known
            if not (fresh or carried or len(seen) < self._capacity):
                continue
            seen.add(key)
            samples = self.samples[location]
            if len(samples) < (_MAX_SAMPLES if fresh else _MAX_SAMPLES // 4):
                samples.append(child)
            elif len(samples) < _MAX_SAMPLES:
                if self._record_values(location, values):
                    samples.append(child)
            elif child.depth > samples[-1].depth:
                samples[-1] = child  # the deepest state shows how far the counters go
            if not self.system.outgoing[location]:
                continue
            child_novelty, steps = novelty, hops + 1
            if fresh or (root, edge) not in known:
                known.update([(root, edge)], ((root, p, values[p]) for p in fresh))
                self._levels.update((root, p) for p in fresh)
                index = min(fresh, key=lambda p: not self._reader_counts[p], default=-1)
                child_novelty, steps = (index, values[index]) if fresh else novelty, 0
                rank = min((self._levels[root, p] for p in fresh), default=0)
                heapq.heappush(
                    self._heaps[0], (rank, next(self._order), child, root, child_novelty, 0)
                )
            elif carried:
                rank = min(steps, 999)
                heapq.heappush(
                    self._heaps[1], (rank, next(self._order), child, root, child_novelty, steps)
                )
            known.add((root, edge, novelty))
            self._fifo.append((child, root, child_novelty, steps))
            if child.depth <= _SHALLOW_DEPTH:
                heapq.heappush(self._heaps[2], (child.depth, next(self._order), *self._fifo[-1]))
        return count

    def _record_values(self, location: str, values: Values) -> bool:
        """Whether some variable has a value that no earlier call gave it at `location`."""
        known = self._sampled_values[location]
        count = len(known)
        known.update(enumerate(values))
        return len(known) > count

    def _index_queries(self, only_expected: bool) -> None:
        pending_by_site: dict[str | Edge, _PendingQueries] = defaultdict(_PendingQueries)
        self._read_indexes.clear()
        self._reader_counts.clear()
        self._misses.clear()
        index = self.compiled.indexes
        for query in self.tracker.open:
            for location, condition, edge in query.targets:
                pending = pending_by_site[edge or location]
                (pending.expected if query.expect_reachable else pending.forbidden).append(
                    (query, condition)
                )
            if query.expect_reachable or not only_expected:
                terms = {target.condition for target in query.targets}
                for _, _, edge in query.targets:
                    if edge:
                        terms |= {edge.transition.guard, edge.rule_condition}
                self._read_indexes[query] = {
                    index[v] for term in terms for v in term.vars if v in index
                }
                self._reader_counts.update(self._read_indexes[query])
        self._pending = dict(pending_by_site)

    def _test_queries(
        self, where: str | Edge, node: SearchNode, values: Values, inputs: Inputs
    ) -> None:
        pending, function = self._pending.get(where), self.compiled.compile_term
        if pending is None:
            return
        if pending.open_count != len(self.tracker.open):
            self._remove_unwatched(pending)
        if pending.expected_tests is None:
            pending.expected_tests = [(query, function(x)) for query, x in pending.expected]
        if pending.any_forbidden is None:
            pending.any_forbidden = function(t.or_(*(x for _, x in pending.forbidden)))
        hits = [query for query, test in pending.expected_tests if test(values, inputs)]
        if pending.any_forbidden(values, inputs):
            hits += [query for query, x in pending.forbidden if function(x)(values, inputs)]
        if hits:
            for query in filter(self._is_watched, hits):
                self._misses[query] += not self.tracker.submit_witness(query, node)
            self._remove_unwatched(pending)

    def _remove_unwatched(self, pending: _PendingQueries) -> None:
        pending.open_count = len(self.tracker.open)
        for entries in (pending.expected, pending.forbidden):
            if removed := {query for query, _ in entries if not self._is_watched(query)}:
                entries[:] = [entry for entry in entries if entry[0] not in removed]
                for query in removed:
                    self._reader_counts.subtract(self._read_indexes.pop(query, ()))
                if entries is pending.forbidden:
                    pending.any_forbidden = None
                else:
                    pending.expected_tests = None

    def _is_watched(self, query: Query) -> bool:
        return query in self.tracker.open and self._misses.get(query, 0) < _MAX_MISSES
