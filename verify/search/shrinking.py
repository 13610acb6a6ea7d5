"""Shrinks a witness by replaying edits of it, which needs no solver."""

import sys
from bisect import bisect_left
from collections.abc import Callable
from functools import partial

from ...language.model import Decl
from ..kernel.queries import Query
from ..smt.terms import Term
from .compiled_system import Values, choose_test_values
from .concrete_runs import ConcreteRunner, TargetIndex, list_steps
from .paths import PathStep
from .query_tracker import QueryTracker

_MAX_DEPTH = 40  # steps
_MAX_REMOVED_STEPS = 4  # at a time
_UNITS_PER_WITNESS = 300_000


class WitnessShrinker:
    def __init__(self, tracker: QueryTracker, query: Query) -> None:
        self._tracker, self._query, replayer = tracker, query, tracker.replayer
        self._system, self._budget = replayer.system, replayer.budget
        self._runner, self._targets = (
            ConcreteRunner(replayer),
            TargetIndex(replayer.compiled, [query]),
        )
        self._best = tracker.witnesses[query]
        self._limit = self._budget.spent + _UNITS_PER_WITNESS

    def shrink_witness(self) -> None:
        """Submit a run with fewer steps and smaller values, if the witness is short enough."""
        previous = None
        while self._best is not previous and self._best.depth <= _MAX_DEPTH:
            previous = self._best
            for index, decl in enumerate(self._system.params.values()):
                self._shrink_value(decl, self._best.values[index], partial(self._try_param, index))
            for size in range(_MAX_REMOVED_STEPS, 0, -1):
                for start in range(self._best.depth - size + 1, 0, -1):
                    if start + size <= len(steps := list_steps(self._best)):
                        self._try_run(self._best.values, steps[:start] + steps[start + size :])
            for index, (edge, inputs) in enumerate(list_steps(self._best)):
                for arg, decl in edge.transition.args.items():
                    self._shrink_value(decl, inputs[arg], partial(self._try_argument, index, arg))
        self._tracker.submit_witness(self._query, self._best)

    def _shrink_value(self, decl: Decl, value: int, try_value: Callable[[int], bool]) -> None:
        """Try the test values that precede `value`, and bisect an int that none can replace."""
        options, is_int = choose_test_values(self._system, decl)[0], decl.type.kind == "int"
        if is_int:
            options = sorted((option for option in options if abs(option) < abs(value)), key=abs)
        elif value in options:
            options = options[: options.index(value)]
        if any(map(try_value, options[:1] if is_int else options)) or not is_int:
            return
        sign = 1 if value > 0 else -1
        if abs(value) < sys.maxsize:
            bisect_left(range(abs(value)), True, key=lambda size: try_value(sign * size))

    def _try_param(self, index: int, value: int) -> bool:
        values = self._best.values
        return self._try_run((*values[:index], value, *values[index + 1 :]), list_steps(self._best))

    def _try_argument(self, index: int, arg: Term, value: int) -> bool:
        steps = list_steps(self._best)
        steps[index : index + 1] = [
            PathStep(edge, {**inputs, arg: value}) for edge, inputs in steps[index : index + 1]
        ]
        return index < len(steps) and self._try_run(self._best.values, steps)

    def _try_run(self, params: Values, steps: list[PathStep]) -> bool:
        """Keep the shortest prefix of the run that meets a target, if there is one."""
        if self._budget.is_below(self._limit):
            for node in self._runner.generate_nodes(self._runner.create_root(params), steps):
                if any(self._targets.find_reached(node, [self._query])):
                    self._best = node
                    return True
        return False
