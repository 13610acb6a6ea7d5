"""Removes from a witness each `wait` that it does not need."""

from collections.abc import Iterator
from dataclasses import replace

from ...language.interpreter import Refused
from ...language.replay import TraceMismatch
from ...language.trace import Repeat, Steps, count_steps
from ..kernel.evidence import EvidenceChecker
from ..kernel.executions import Execution
from ..kernel.queries import Query

_MAX_REPLAYED_STEPS = 20_000  # for one witness


def remove_needless_waits(checker: EvidenceChecker, query: Query) -> None:
    """Replace the witness of `query` by one with fewer waits, for as long as there is one."""
    trace = checker.witnesses[query].build_trace()
    steps, attempt_count = trace.steps, _MAX_REPLAYED_STEPS // (count_steps(trace.steps) + 1)
    candidates = generate_fewer_waits(steps)
    for _ in range(attempt_count):
        if (candidate := next(candidates, None)) is None:
            return
        try:
            execution = Execution(checker.executor, trace.params)
            for item in candidate:
                execution = Execution(execution, item)
        except TraceMismatch, Refused, OverflowError:
            continue
        if checker.submit_execution(query, execution):
            candidates = generate_fewer_waits(candidate)


def generate_fewer_waits(steps: Steps) -> Iterator[Steps]:
    """`steps` with no wait at all, and then without each single one. Nothing if it has none."""
    if (immediate := _remove_all_waits(steps)) != steps:
        yield immediate
        yield from _remove_each_wait(steps)


def _remove_all_waits(steps: Steps) -> Steps:
    return tuple(
        Repeat(step.count, _remove_all_waits(step.steps))
        if isinstance(step, Repeat)
        else replace(step, wait=0)
        for step in steps
    )


def _remove_each_wait(steps: Steps) -> Iterator[Steps]:
    for index, step in enumerate(steps):
        before, after = steps[:index], steps[index + 1 :]
        if isinstance(step, Repeat):
            for inner in _remove_each_wait(step.steps):
                yield (*before, Repeat(step.count, inner), *after)
        elif step.wait:
            yield (*before, replace(step, wait=0), *after)
