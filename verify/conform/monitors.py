"""Runtime monitors for the properties that hold of every run."""

from collections.abc import Iterator
from typing import Any

from ...language import expr as ex
from ...language import interpreter
from ...language.formatting import format_expression
from ...language.interpreter import Step
from ...language.trace import Send
from .operations import RUN_ID
from .oracle import Oracle, try_send
from .witnesses import EpochBound


class InvariantMonitor:
    """Checks the spec's own properties, except waived ones, along each run of the oracle."""

    def __init__(self, oracle: Oracle, bound: EpochBound | None) -> None:
        self._oracle, self._bound, spec = oracle, bound, oracle.spec
        self._invariants = []
        for name, invariant in spec.invariants.items():
            claim = ex.make_disjunction(ex.make_negation(invariant.when or ex.TRUE), invariant.then)
            if f"invariant:{name}" not in spec.waivers:
                self._invariants.append((invariant, claim, ex.reads_step(claim)))
        self._work_count = 0
        self._max_work: int | None = None

    def find_violations(self, step: Step, check_invariants: bool) -> Iterator[str]:
        """Call this once for each step, starting with the new run."""
        machine = self._oracle.machine
        if step.before is None:
            self._work_count = 0
            self._max_work = (
                self._bound.compute_max_work(step.state.values) if self._bound else None
            )
        elif self._oracle.is_terminal(step.before):
            yield f"{step.event} is accepted in the terminal status {step.before.status}"
        self._work_count += interpreter.is_work(machine, step)
        if self._max_work is not None and self._work_count > self._max_work:
            yield f"the work of this epoch exceeds its derived bound of {self._max_work}"
        if interpreter.starts_epoch(step):
            self._work_count = 0
        for invariant, claim, reads_step in self._invariants if check_invariants else ():
            applies = step.before is not None or not reads_step
            if applies and not interpreter.evaluate_condition(machine, claim, step):
                text = format_expression(invariant.then)
                yield f"the invariant {invariant.name} is violated: {text}"


class ClockMonitor:
    """Follows one run on the timed machine, to find timer events that are sent out of order."""

    def __init__(self, oracle: Oracle, params: dict[str, Any] | None) -> None:
        self._machine, self._state = oracle.timed_machine, None
        if self._machine.timers and params is not None:
            self._state = interpreter.create_run(self._machine, RUN_ID, params).state

    def record_send(self, send: Send) -> bool:
        """Return whether the timed machine refuses `send` with `not_due`."""
        outcome = try_send(self._machine, self._state, send) if self._state else None
        if isinstance(outcome, Step):
            self._state = outcome.state
        elif self._state and send.wait:
            self._state = interpreter.advance_clock(self._machine, self._state, send.wait)
        return outcome == "not_due"
