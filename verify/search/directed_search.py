"""Best-first search on branch distance, for a query behind a constant such as a limit of 100.

It starts with large params. It repeats any steps that lower the distance for as long as they do,
and where no step does, it lowers a param and replays the run.
"""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from ..kernel.queries import Query
from ..kernel.transition_system import Edge
from ..smt import terms as t
from ..smt.terms import Term
from .branch_distance import MAX_DISTANCE, BranchDistances, Distance
from .compiled_system import choose_test_values
from .concrete_runs import ConcreteRunner, TargetIndex, list_steps
from .explicit_search import choose_large_params
from .paths import PathStep, SearchNode
from .query_tracker import QueryTracker

_QUERY_SECONDS, _TOTAL_SECONDS = 0.15, 0.5  # of effort
_QUERY_REPLAYS, _TOTAL_REPLAYS = 5, 15
_MAX_DEPTH = 20_000  # steps
_NEAR_DISTANCE = 6
_MAX_GOALS, _MAX_TARGETS = 4, 12  # for each query
_MAX_BACKTRACKS = 4  # for each goal
_MIN_ITERATIONS = 3
_MAX_TICKETS = 1000  # that a loop leaves open, since each state copies them
_MIN_EXPANSIONS, _MAX_EXPANSIONS = 12, 40  # in the search for one improvement
_MAX_REPLAYS = 3  # of each param, in the search for one improvement
_MAX_MISSES = 5  # for each query, runs that the interpreter does not confirm
_UNITS_PER_STEP = 30


class DirectedSearch:
    """Submits a witness for each open query that a run meets, whichever query it aims at."""

    def __init__(self, tracker: QueryTracker) -> None:
        self._tracker, replayer = tracker, tracker.replayer
        self._compiled, self._system = replayer.compiled, replayer.system
        self._budget, self._runner = replayer.budget, ConcreteRunner(replayer)
        self._distances = BranchDistances(self._compiled)
        # The root, and the last iterations of each loop that has been repeated.
        self._starts = [replayer.create_root(params := choose_large_params(self._system))]
        # The easiest goals need no other param, no flag, and the simplest arguments.
        initial, constants = self._system.initial_values, t.to_constants(params)
        has_large_params = t.and_(*(t.eq(param, value) for param, value in constants.items()))
        flags = (v for v in initial if v.is_bool or v in self._system.enums)
        has_no_flag = t.and_(*(t.eq(flag, initial[flag]) for flag in flags))
        self._assumptions = [[has_large_params, has_no_flag], [has_no_flag], [has_large_params]]
        self._targets, self._misses = TargetIndex(self._compiled, tracker.open), Counter[Query]()
        self._query_limit = self._max_depth = 0

    def search_queries(self, queries: Sequence[Query]) -> None:
        """Aim at each of `queries` that is still open, for a fixed effort."""
        total_limit = self._budget.get_limit_after(_TOTAL_SECONDS)
        for query in queries:
            self._query_limit = self._budget.get_limit_after(_QUERY_SECONDS)
            if self._is_pending(query) and self._has_effort(total_limit, _TOTAL_REPLAYS):
                self._search_query(query)

    def _is_pending(self, query: Query) -> bool:
        return query in self._tracker.open and self._has_effort(self._query_limit, _QUERY_REPLAYS)

    def _has_effort(self, resource_limit: int, replay_count: int) -> bool:
        """`resource_limit` is extended by `replay_count` replays of the longest run so far."""
        extension = replay_count * self._max_depth * _UNITS_PER_STEP
        return self._budget.is_below(min(resource_limit + extension, self._budget.limit))

    def _search_query(self, query: Query) -> None:
        for goal in itertools.islice(self._generate_goals(query), _MAX_GOALS):
            distance, variables = self._distances.compile_condition(goal)
            indexes = sorted(self._compiled.indexes[variable] for variable in variables)
            starts = sorted(self._starts, key=lambda node: distance(node.values))
            stack, backtrack_count = [iter(starts)], 0
            while stack and backtrack_count < _MAX_BACKTRACKS and self._is_pending(query):
                if node := next(stack[-1], None):
                    stack.append(self._generate_improvements(query, node, distance, indexes))
                else:
                    stack.pop()
                    backtrack_count += 1

    def _generate_improvements(
        self, query: Query, node: SearchNode, distance: Distance, indexes: Sequence[int]
    ) -> Iterator[SearchNode]:
        """Far from the goal a loop comes first, since a lower param could prevent it."""
        lowered = self._lower_params(node, distance, indexes)
        yield from lowered if _is_near(distance(node.values)) else ()
        further = self._find_improvement(query, node, distance)
        if further and further not in self._starts and distance(further.values) >= MAX_DISTANCE:
            yield from lowered  # single steps help little while a param is out of reach
        yield from [further] if further else ()
        yield from lowered

    def _generate_goals(self, query: Query) -> Iterator[Term]:
        """Satisfiable cases of the targets. An unsatisfiable disjunct would hide the gradient."""
        invariant, excluded = self._tracker.checker.invariant, list[Term]()
        targets = sorted(
            query.targets, key=lambda x: len(x.condition) + len(x.edge.guard if x.edge else "")
        )
        live = (x for x in targets if not (x.edge and invariant.is_dead(x.edge)))
        targets = list(itertools.islice(live, _MAX_TARGETS))
        for assumptions in (*self._assumptions, *[[]] * _MAX_GOALS):
            for location, condition, edge in targets:
                if not self._is_pending(query):
                    return
                condition = t.and_(condition, edge.guard if edge else t.TRUE)
                args = edge.transition.args if edge else frozendict()
                if assumptions:
                    simplest = {v: choose_test_values(self._system, args[v])[0][0] for v in args}
                    condition = t.substitute(condition, t.to_constants(simplest))
                facts = (*invariant.select_premises(location, condition), *excluded, *assumptions)
                if (model := invariant.solver.find_model(*facts, condition)) is not None:
                    yield (goal := _select_disjuncts(condition, model))
                    excluded.append(t.not_(goal))
                    break

    def _find_improvement(
        self, query: Query, start: SearchNode, distance: Distance
    ) -> SearchNode | None:
        """Takes each edge once for each distance that it leads to.

        Far from the goal it is breadth-first, to find a loop before a flag disables that.
        """
        best, initial = start, distance(start.values)
        lowest, order, seen = initial, itertools.count(1), set[object]()
        frontier, is_near = [(0, 0, start)], _is_near(initial)
        for count in range(_MAX_EXPANSIONS):
            is_settled = is_near and best is not start and count >= _MIN_EXPANSIONS
            if is_settled or not (frontier and self._is_pending(query)):
                break
            for edge, node in self._list_successors(heapq.heappop(frontier)[-1]):
                if (edge, current := distance(node.values)) not in seen:
                    seen.add((edge, current))
                    if current < initial and (end := self._repeat_loop(start, node, distance, 0)):
                        return end
                    if current < lowest:
                        best, lowest = node, current
                    heapq.heappush(frontier, (current * is_near, next(order), node))
        if best is start:
            return None
        return self._repeat_loop(start, best, distance, _MAX_TICKETS) or best

    def _list_successors(self, parent: SearchNode) -> Iterator[tuple[Edge, SearchNode]]:
        """Those from which the run can go on. Every successor is tested against the queries."""
        for edge, inputs, values, tickets in self._compiled.generate_successors(
            parent.location, parent.values, parent.tickets
        ):
            self._budget.spent += _UNITS_PER_STEP
            step = PathStep(edge, inputs)
            node = SearchNode(parent, step, edge.target, values, tickets, parent.depth + 1)
            for query in self._targets.find_reached(node, self._tracker.open):
                if self._misses[query] < _MAX_MISSES:
                    self._misses[query] += not self._tracker.submit_witness(query, node)
            if self._system.outgoing[edge.target]:
                yield edge, node

    def _repeat_loop(
        self, start: SearchNode, end: SearchNode, distance: Distance, max_tickets: int
    ) -> SearchNode | None:
        """The run after repeating the last steps to `end`, if that keeps lowering the distance.

        An iteration may leave more tickets open than before only up to `max_tickets`.
        """
        steps, max_tickets = list_steps(end, start), max(max_tickets, len(end.tickets))
        for body in (steps[index:] for index in range(len(steps))):
            ends, current = [end], distance(end.values)
            while (node := self._runner.apply_steps(ends[-1], body)) and node.depth < _MAX_DEPTH:
                if (lower := distance(node.values)) >= current or len(node.tickets) > max_tickets:
                    break
                ends.append(node)
                current = lower
            if len(ends) > _MIN_ITERATIONS:
                self._starts += ends[-_MIN_ITERATIONS:]
                self._max_depth = max(self._max_depth, ends[-1].depth)
                return ends[-1]
        return None

    def _lower_params(
        self, node: SearchNode, distance: Distance, indexes: Sequence[int]
    ) -> Iterator[SearchNode]:
        """For each param, the same steps with a value of it that lowers the distance, if any."""
        values, current, steps = node.values, distance(node.values), list_steps(node)
        near = {abs(values[index]) + offset for index in indexes for offset in (-1, 0, 1)}
        options = []
        for index, param in enumerate(self._system.params):
            if index in indexes:
                # For each distance, the value that is nearest to the present one.
                tried = self._runner.list_param_values(param, near)
                by_distance = {
                    distance((*values[:index], value, *values[index + 1 :])): value
                    for value in sorted(tried, key=lambda value: -abs(value - values[index]))
                }
                lowest = sorted(by_distance)[:_MAX_REPLAYS]
                options += [(d, index, by_distance[d]) for d in lowest if d < current]
        lowered_indexes = set[int]()
        for _, index, value in sorted(options):
            root = self._runner.create_root((*values[:index], value, *values[index + 1 :]))
            other = None if index in lowered_indexes else self._runner.apply_steps(root, steps)
            if other and distance(other.values) < current:
                lowered_indexes.add(index)
                yield other


def _is_near(distance: int) -> bool:
    """Whether few steps remain, apart from comparisons that only another param can satisfy."""
    return distance % MAX_DISTANCE <= _NEAR_DISTANCE


def _select_disjuncts(condition: Term, model: t.Valuation) -> Term:
    """`condition` without the disjuncts that are false in `model`."""
    if condition.op not in ("and", "or"):
        return condition
    parts = (x for x in condition.args if condition.op == "and" or t.evaluate_term(x, model))
    return t.replace_operands(condition, [_select_disjuncts(part, model) for part in parts])
