"""The differential test harness: applies each operation to the oracle and each implementation."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ...language import expr as ex
from ...language import replay, serialization
from ...language.evaluate import evaluate_expression
from ...language.interpreter import State, Step
from ...language.trace import Send
from .adapter import MAX_SAFE_INTEGER, Adapter, TooLarge
from .monitors import ClockMonitor, InvariantMonitor
from .operations import MISSING, RUN_ID, LoadCorruptState, Operation, Restore, TestCase
from .oracle import Oracle, can_evaluate
from .system_under_test import Divergence, SystemUnderTest, copy_json
from .tables import build_expected_tables, select_compared_entries
from .values import walk_machine
from .witnesses import EpochBound

_FULL_COMPARISON_COUNT = 40


def is_state_compared(index: int, length: int) -> bool:
    """Whether the full state is compared after the operation at `index` of `length` operations.

    It is near both ends, but in between only at powers of two: logs grow, so the time would be
    quadratic in the length.
    """
    return min(index, length - index) < _FULL_COMPARISON_COUNT or index.bit_count() == 1


@dataclass(slots=True)
class Run:
    """The progress of one test case."""

    params: dict[str, Any]
    state: State | None  # None if the spec refuses the params
    active_systems: list[SystemUnderTest]  # those that have executed all of it
    clock_monitor: ClockMonitor
    invariant_monitor: InvariantMonitor
    # Each `Send` with the refusal that the spec gives it.
    history: list[Operation] = field(default_factory=list)
    settled_tickets: list[str] = field(default_factory=list)
    ignores_clock: bool = False  # a timer event was sent that the timed machine refuses
    is_reachable: bool = True  # the proofs cover this run

    def __copy__(self) -> Run:
        mutable = ["active_systems", "clock_monitor", "invariant_monitor"]
        mutable += ["history", "settled_tickets"]
        return replace(self, **{name: copy(getattr(self, name)) for name in mutable})


class Checkpoint(NamedTuple):
    run: Run
    saved_runs: list[Any]  # for each of `run.active_systems`


class DifferentialHarness:
    """Holds one run at a time. Each method raises `Divergence` at the first difference."""

    def __init__(
        self, oracle: Oracle, bound: EpochBound | None, adapters: Sequence[Adapter]
    ) -> None:
        self.oracle, self.systems = oracle, [SystemUnderTest(adapter) for adapter in adapters]
        self._has_checkpoints = all(hasattr(adapter, "save_checkpoint") for adapter in adapters)
        self.run_count = self.step_count = 0
        self.refusal_codes: set[str] = set()
        self._invariant_monitor = InvariantMonitor(oracle, bound)
        self._reset_run({}, None)

    def _reset_run(self, params: dict[str, Any], state: State | None) -> None:
        clock_monitor = ClockMonitor(self.oracle, params if state else None)
        self.run = Run(params, state, [*self.systems], clock_monitor, copy(self._invariant_monitor))

    @property
    def all_systems_active(self) -> bool:
        """Whether every implementation has executed the whole of this run."""
        return len(self.run.active_systems) == len(self.systems)

    @property
    def can_save_checkpoint(self) -> bool:
        return self._has_checkpoints and self.run.state is not None

    def get_test_case(self) -> TestCase:
        return TestCase(self.run.params, tuple(self.run.history))

    def save_checkpoint(self) -> Checkpoint:
        return Checkpoint(copy(self.run), [x.save_checkpoint() for x in self.run.active_systems])

    def run_test_case(self, test_case: TestCase, verified_count: int = -1) -> None:
        """The states after 0 to `verified_count` operations are not compared again."""
        for _ in self.iterate_test_case(test_case, verified_count):
            pass

    def iterate_test_case(
        self, test_case: TestCase, verified_count: int, start: Checkpoint | None = None
    ) -> Iterator[int]:
        """Run it, from a checkpoint of its prefix if given. Yield each count of operations."""
        self.run_count += 1
        if start:
            self.run = copy(start.run)
            for system, saved in zip(start.run.active_systems, start.saved_runs, strict=True):
                system.load_checkpoint(saved)
        else:
            self._create_run(test_case.params, verified_count < 0)
            yield 0
        operations = test_case.operations if self.run.state else ()
        for index in range(len(self.run.history), len(operations)):
            is_compared = is_state_compared(index, len(operations))
            self.apply_operation(operations[index], index >= verified_count, is_compared)
            yield index + 1

    def _create_run(self, params: dict[str, Any], is_new: bool) -> None:
        step, refusal = _split_outcome(self.oracle.create_run(params))
        self._reset_run(params, step.state if step else None)

        def create_run(system: SystemUnderTest) -> None:
            system.compare_call("these params", refusal, "create", RUN_ID, copy_json(params))

        self._apply_to_systems(create_run, params, refusal, step)
        if step:
            self._check_step(step, "in a new run, ", is_new)

    def compare_tables(self) -> None:
        self._reset_run({}, None)
        for system in self.systems:
            if tables := getattr(system.adapter, "tables", None):
                expected = build_expected_tables(self.oracle.spec)
                system.require_equal(*select_compared_entries(expected, tables), "")

    def apply_operation(
        self, operation: Operation, is_new: bool = True, compare_state: bool = True
    ) -> None:
        assert self.run.state is not None
        self.step_count += 1
        self.run.history.append(operation)
        if isinstance(operation, Send):
            self._send_event(self.run.state, operation, is_new, compare_state)
        elif isinstance(operation, Restore):
            self._restore_state(self.run.state, operation, is_new)
        else:
            self._load_corrupt_state(self.run.state, operation)

    def _send_event(self, state: State, send: Send, is_new: bool, compare_state: bool) -> None:
        step, refusal = _split_outcome(self.oracle.send_event(state, send))
        if refusal != send.refused or send.expect is not None:
            self.run.history[-1] = replace(send, refused=refusal, expect=None)
        is_early = self.run.is_reachable and self.run.clock_monitor.record_send(send)
        self.run.ignores_clock |= is_early
        self.run.is_reachable &= not (is_early and step)
        event = self.oracle.spec.events.get(send.event)
        args = replay.resolve_arguments(self.oracle.machine, state, send)
        by = send.by or (event.by if event else "loop")

        def send_event(system: SystemUnderTest) -> None:
            if is_early and "not_due" in system.unchecked:
                if step:
                    self.run.active_systems.remove(system)
                return
            arguments = system.run, send.event, copy_json(args), by
            system.compare_call(send.event, refusal, "send", *arguments)
            if refusal:
                self.refusal_codes.add(refusal)
                context = f"{send.event} was refused, but now "
                system.compare_state(
                    system.read_state(), self.oracle.serialize_state(state), context
                )

        self._apply_to_systems(send_event, args, refusal, step)
        if step:
            self.run.state = step.state
            self.run.settled_tickets += [args["ticket"]] if event and event.settles else []
            self._check_step(step, f"after {send.event}, ", is_new, compare_state)

    def _check_step(
        self, step: Step, context: str, is_new: bool, compare_state: bool = True
    ) -> None:
        if is_new and compare_state:
            self._compare_full_state(step.state, context, step)
        if self.run.is_reachable:
            for message in self.run.invariant_monitor.find_violations(step, is_new):
                raise Divergence(None, message)

    def _compare_full_state(self, state: State, context: str, step: Step | None = None) -> None:
        is_observed = any(system.can_observe for system in self.run.active_systems)
        observation = self.oracle.observe_state(state) if is_observed else {}
        expected = self.oracle.serialize_state(state)

        def compare_state(system: SystemUnderTest) -> None:
            system.compare_state(system.read_state(), expected, context)
            if system.can_observe:
                system.compare_observation(observation)

        self._apply_to_systems(compare_state, step=step)

    def _restore_state(self, state: State, restore: Restore, is_new: bool) -> None:
        oracle = self.oracle
        restored = oracle.restore_state(state, restore)
        error = oracle.find_state_error(restored)
        is_waived = "budgets_hold" in oracle.spec.waivers  # a budget's parts may then be negative
        if error and self.run.is_reachable and not restore.alters_state and not is_waived:
            raise Divergence(None, f"the run reaches a state that cannot be loaded: {error}")
        migrates = restore.migrates and not error
        stored = (oracle.serialize_earlier_revision if migrates else oracle.serialize_state)(
            restored
        )

        def restore_state(system: SystemUnderTest) -> None:
            if system.is_complete and system.can_restore:
                system.restore_state(stored, error)
            elif restore.alters_state and not error:
                self.run.active_systems.remove(system)
            elif system.can_restore and not error:
                system.restore_state(system.read_state(), None)
            if migrates and hasattr(system.adapter, "get_values"):
                system.compare_named_values(oracle.compute_named_values(restored))

        if not error:
            self.run.state = restored
            self.run.is_reachable &= not restore.alters_state
        self._apply_to_systems(restore_state, restore.changes, error)
        if is_new and not error:
            self._compare_full_state(restored, "after it was saved and restored, ")

    def _load_corrupt_state(self, state: State, corruption: LoadCorruptState) -> None:
        parent = stored = copy_json(self.oracle.serialize_state(state))
        stored["spec"] = self.oracle.earlier_digest if corruption.migrates else stored["spec"]
        *path, key = corruption.path
        try:
            for part in path:
                parent = parent[part]
            if corruption.value is MISSING:
                del parent[key]
            else:
                parent[key] = corruption.value
        except LookupError:
            return  # a shrunk test case may lack the path
        try:
            serialization.from_dict(self.oracle.machine, stored, self.oracle.digest)
        except ValueError as exception:
            error = str(exception)
            value = None if corruption.value is MISSING else corruption.value
            for system in self.run.active_systems:
                if system.is_complete and system.can_restore and system.accepts_input(value, None):
                    system.restore_state(stored, error)

    def _apply_to_systems(
        self,
        action: Callable[[SystemUnderTest], None],
        inputs: dict[str, Any] | None = None,
        refusal: str | None = None,
        step: Step | None = None,
    ) -> None:
        """An implementation that cannot take an accepted step is inactive until the next run."""
        for system in list(self.run.active_systems):
            try:
                if system.accepts_input(inputs, refusal):
                    action(system)
                    continue
            except TooLarge as error:
                if not self._needs_unsafe_integer(inputs or {}, step):
                    message = f"TooLarge was raised, but every value is within 2**53 - 1: {error}"
                    raise Divergence(system, message) from None
            if refusal is None:
                self.run.active_systems.remove(system)

    def _needs_unsafe_integer(self, inputs: dict[str, Any], step: Step | None) -> bool:
        """Whether any subexpression exceeds `MAX_SAFE_INTEGER` before, during or after the step."""
        args = {ex.make_key("args", name): x for name, x in inputs.items() if isinstance(x, int)}
        environments = [(self.run.state.values if self.run.state else {}) | args]
        if step:
            environments += (
                dict(step.environment or {}),
                step.pre_rule_state.values,
                step.state.values,
            )
        return any(
            abs(evaluate_expression(node, values, values)) > MAX_SAFE_INTEGER
            for node in {node for node in walk_machine(self.oracle.machine) if node.type == ex.INT}
            for values in environments
            if can_evaluate(node, values)
        )


def _split_outcome(outcome: Step | str) -> tuple[Step | None, str | None]:
    return (None, outcome) if isinstance(outcome, str) else (outcome, None)
