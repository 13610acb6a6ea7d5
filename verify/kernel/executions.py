"""Concrete runs. An `Execution` can be obtained only by running the interpreter."""

from typing import Any

from ...language import interpreter, replay
from ...language.core import Machine
from ...language.interpreter import Step
from ...language.trace import Repeat, Send, Steps, Trace, unroll_steps
from ..smt.resource_budget import ResourceBudget
from .write_once import WriteOnce

_MAX_PERIOD = 40


class Executor(WriteOnce):
    """The reference interpreter for one machine."""

    def __init__(self, machine: Machine, budget: ResourceBudget) -> None:
        self.machine, self.budget = machine, budget

    def create_run(self, params: dict[str, Any]) -> Step:
        return interpreter.create_run(self.machine, replay.RUN_ID, params)

    def apply_steps(self, last: Step, steps: Steps) -> Step:
        for send in unroll_steps(steps):
            self.budget.raise_if_cancelled()
            last = replay.replay_step(self.machine, last, send)
        return last


class Execution(WriteOnce):
    """`Execution(executor, params)` creates a run; `Execution(prefix, step)` extends one.

    Raises `TraceMismatch`, `Refused` or `OverflowError` if the interpreter rejects `item`.
    """

    executor: Executor
    last: Step

    def __init__(self, origin: Executor | Execution, item: dict[str, Any] | Send | Repeat) -> None:
        self._origin, self._item = origin, item
        if isinstance(item, dict):
            assert isinstance(origin, Executor)
            self.executor, self.last = origin, origin.create_run(item)
        else:
            assert isinstance(origin, Execution)
            self.executor = origin.executor
            self.last = self.executor.apply_steps(origin.last, (item,))

    def build_plain_trace(self) -> Trace:
        """The steps as they were executed, with no search for repetitions."""
        steps, execution = [], self
        while not isinstance(execution._item, dict):
            assert isinstance(execution._origin, Execution)
            steps.append(execution._item)
            execution = execution._origin
        return Trace(execution._item, tuple(steps[::-1]), ())

    def build_trace(self, cycle: Steps = ()) -> Trace:
        trace = self.build_plain_trace()
        return Trace(trace.params, compress_steps(trace.steps), compress_steps(cycle))


def compress_steps(steps: Steps) -> Steps:
    """The same steps, with each stretch that repeats written as a `Repeat`."""
    while True:
        result: list[Send | Repeat] = []
        start = 0
        while start < len(steps):
            best, times = 1, 1
            for period in range(1, min(_MAX_PERIOD, (len(steps) - start) // 2) + 1):
                loop_body, count = steps[start : start + period], 1
                while steps[start + count * period : start + (count + 1) * period] == loop_body:
                    count += 1
                if count > 2 and count * period > max(times * best, 3):
                    best, times = period, count
            _append_step(
                result, steps[start] if times == 1 else Repeat(times, steps[start : start + best])
            )
            start += best * times
        if len(result) == len(steps):
            return tuple(result)
        steps = tuple(result)


def _append_step(steps: list[Send | Repeat], step: Send | Repeat) -> None:
    """Append, merging an iteration that stands just before or after its own `Repeat`."""
    if isinstance(step, Repeat):
        match compress_steps(step.steps):
            case [Repeat(count, loop_body)]:
                step = Repeat(step.count * count, loop_body)
        size = len(step.steps)
        if steps and isinstance(steps[-1], Repeat) and steps[-1].steps == step.steps:
            step = Repeat(steps[-1].count + step.count, step.steps)
            steps.pop()
        elif tuple(steps[-size:]) == step.steps:
            del steps[-size:]
            step = Repeat(step.count + 1, step.steps)
    steps.append(step)
    for size in range(1, min(_MAX_PERIOD, len(steps) - 1) + 1):
        before = steps[-size - 1]
        if isinstance(before, Repeat) and before.steps == tuple(steps[-size:]):
            steps[-size - 1 :] = [Repeat(before.count + 1, before.steps)]
            break
