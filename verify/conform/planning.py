"""Finds the prefixes that test cases share, so that each is executed and compared only once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .coverage_targets import CoverageTarget
from .harness import is_state_compared
from .operations import Operation, TestCase

MAX_STEPS = 150_000  # of all test cases together


class Position(NamedTuple):
    """The point after `operation_count` operations of a planned test."""

    test_index: int
    operation_count: int


@dataclass
class PlannedTest:
    test_case: TestCase
    targets: Sequence[CoverageTarget]
    origin: Position | None  # the end of the longest prefix that an earlier test has verified
    # The `operation_count` of each origin of a later test that lies in this one.
    checkpoint_counts: set[int] = field(default_factory=set)


@dataclass(slots=True)
class _PrefixNode:
    test_index: int | None = None  # of the last test that executes this operation
    is_compared: bool = False
    children: dict[str, _PrefixNode] = field(default_factory=dict)


def plan_tests(tests: Iterable[tuple[TestCase, Sequence[CoverageTarget]]]) -> list[PlannedTest]:
    """Keep the order of `tests`, and drop each that might exceed `MAX_STEPS`."""
    planned: list[PlannedTest] = []
    roots: dict[str, _PrefixNode] = {}
    keys: dict[int, str] = {}  # by the id of an operation, which `planned` keeps alive
    remaining_steps = MAX_STEPS

    def get_key(operation: Operation) -> str:
        return keys.get(id(operation)) or keys.setdefault(id(operation), repr(operation))

    for test_case, targets in tests:
        index, length = len(planned), len(test_case.operations)
        if length > remaining_steps:
            continue
        node = roots.setdefault(repr(test_case.params), _PrefixNode(index))
        origin_index = None if node.test_index == index else node.test_index
        shared_count, is_shared = 0, origin_index is not None
        for count, key in enumerate(map(get_key, test_case.operations), 1):
            node = node.children.get(key) or node.children.setdefault(key, _PrefixNode())
            is_due = not node.is_compared and is_state_compared(count - 1, length)
            if is_shared := is_shared and node.test_index is not None and not is_due:
                origin_index, shared_count = node.test_index, count
            else:
                node.test_index, node.is_compared = index, node.is_compared or is_due
        origin = None if origin_index is None else Position(origin_index, shared_count)
        if origin:
            planned[origin.test_index].checkpoint_counts.add(shared_count)
        remaining_steps -= length - shared_count
        planned.append(PlannedTest(test_case, targets, origin))
    return planned
