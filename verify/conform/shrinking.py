"""Shrinks a failing test case by a bounded greedy search."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...language.trace import Send
from .harness import DifferentialHarness
from .operations import Operation, Restore, TestCase
from .results import Failure
from .system_under_test import Divergence

_MAX_STEPS = 60_000
_TICKETS_PER_STEP = 20  # this many open tickets make a step take about twice as long
_MAX_SIMPLIFIED_LENGTH = 200  # operations; those of a longer test case are only deleted


def shrink_failure(
    harness: DifferentialHarness, divergence: Divergence, seed: int, is_enabled: bool = True
) -> Failure:
    """`divergence` must be what the harness raised in its current run."""
    step_cost = 1 + len(harness.run.state.open if harness.run.state else ()) // _TICKETS_PER_STEP
    system, step_limit = divergence.system, harness.step_count + _MAX_STEPS // step_cost
    best, ignores_clock = harness.get_test_case(), harness.run.ignores_clock

    def try_candidate(params: dict[str, Any], *operations: Operation) -> bool:
        nonlocal best, divergence, ignores_clock
        if harness.step_count > step_limit:
            return False
        try:
            harness.run_test_case(TestCase(params, operations))
        except Divergence as error:
            if error.system is system:
                best, divergence = harness.get_test_case(), error
                ignores_clock = harness.run.ignores_clock
                return True
        return False

    previous = None
    while is_enabled and best is not previous and harness.step_count <= step_limit:
        previous, prefix = best, best.operations[:-1]
        accepted = [item for item in prefix if isinstance(item, Send) and not item.refused]
        if len(accepted) < len(prefix):
            try_candidate(best.params, *accepted, best.operations[-1])
        size = len(best.operations) // 2
        while size:
            start = 0
            while start + size < len(best.operations) and harness.step_count <= step_limit:
                remaining = best.operations[:start] + best.operations[start + size :]
                if not try_candidate(best.params, *remaining):
                    start += size if size > 4 else 1
            size = size // 2 if size > 8 else size - 1
        any(try_candidate(params, *best.operations) for params in _simplify_values(best.params))
        for index in range(len(best.operations) * (len(best.operations) < _MAX_SIMPLIFIED_LENGTH)):
            prefix, suffix = best.operations[:index], best.operations[index:]
            candidates = _simplify_operation(suffix[0]) if suffix else ()
            any(try_candidate(best.params, *prefix, item, *suffix[1:]) for item in candidates)
    adapter = system.adapter if system else None
    return Failure(adapter, str(divergence), best, seed, divergence.__cause__, ignores_clock)


def _simplify_operation(operation: Operation) -> Iterator[Operation]:
    if isinstance(operation, Send):
        if operation.ticket:
            yield replace(operation, ticket=None)
        if operation.by:
            yield replace(operation, by=None)
        yield from (replace(operation, args=args) for args in _simplify_values(operation.args))
    elif isinstance(operation, Restore):
        for key in operation.changes:
            changes = {other: x for other, x in operation.changes.items() if other != key}
            yield replace(operation, changes=changes)


def _simplify_values(values: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each result is strictly smaller than `values`, so that shrinking terminates."""
    for name, value in values.items():
        yield {other: x for other, x in values.items() if other != name}
        if type(value) is int:
            smaller = (0, 1, 2, 3, value // 2, value - 1 if value > 0 else value + 1)
            yield from (values | {name: n} for n in dict.fromkeys(smaller) if abs(n) < abs(value))
        elif isinstance(value, str | list | dict) and value:
            yield values | {name: type(value)()}
