"""The test suite of one spec: witnesses, the boundary tests that extend them, and random walks."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from ...language import interpreter, replay
from ...language.core import REFUSAL_CODES, Machine
from ...language.trace import count_steps, unroll_steps
from .adapter import Adapter
from .boundary_tests import BoundaryTestGenerator, generate_param_tests
from .coverage_targets import CoverageTarget
from .harness import Checkpoint, DifferentialHarness
from .operations import TestCase
from .oracle import Oracle
from .planning import MAX_STEPS, Position, plan_tests
from .results import CoverageCounts, Result
from .shrinking import shrink_failure
from .system_under_test import Divergence
from .ticket_tests import generate_many_tickets_test
from .witnesses import MAX_WITNESS_STEPS, find_witnesses
lazy from .random_walks import run_random_walks

DEFAULT_EFFORT = 1.0
DEFAULT_RUNS = 20

_MAX_WALK_PREFIX = 300

_TargetedTest = tuple[TestCase, list[CoverageTarget]]


@contextmanager
def _verify_without_checkpoint(
    harness: DifferentialHarness, test_case: TestCase, start: Checkpoint | None
) -> Iterator[None]:
    """Replay `test_case` after a divergence, which a step of an earlier test may have caused."""
    try:
        yield
    except Divergence as error:
        if start is None:
            raise
        harness.run_test_case(test_case)
        message = f"a step changed a state that was kept from before it, so that {error}"
        raise Divergence(error.system, message) from error.__cause__


class Suite:
    """Construction runs the prover, which takes most of the time. Call `run` many times."""

    def __init__(self, machine: Machine, effort: float = DEFAULT_EFFORT) -> None:
        self.machine, self._oracle = machine, Oracle(machine)
        self._witnesses = witnesses = find_witnesses(self._oracle, effort)
        targets_by_witness: dict[int, _TargetedTest] = {}  # by the id of the test case
        for target, test_case in (witnesses.reached | witnesses.synthesized).items():
            targets_by_witness.setdefault(id(test_case), (test_case, []))[1].append(target)
        tests = list(targets_by_witness.values())
        tests += ((x, []) for x in (*self._convert_scenarios(), *witnesses.sum_tests))
        # The first test cases get most boundary tests, and not every adapter can alter a state.
        tests.sort(key=lambda x: (x[0].alters_state, len(x[0].operations)))
        self._tests = plan_tests(self._generate_tests(tests))
        self._walk_prefixes = [x for x, _ in tests if len(x.operations) <= _MAX_WALK_PREFIX]

    def _convert_scenarios(self) -> Iterator[TestCase]:
        """Steps that expect `not_due` are dropped, because generated code has no clock."""
        for scenario in self.machine.spec.scenarios.values():
            steps = scenario.trace.steps + scenario.trace.cycle
            is_valid = not isinstance(self._oracle.create_run(scenario.trace.params), str)
            if is_valid and count_steps(steps) <= MAX_WITNESS_STEPS:
                first = interpreter.create_run(self.machine, replay.RUN_ID, scenario.trace.params)
                try:
                    steps = replay.bind_arguments(self.machine, first, steps)
                except replay.TraceMismatch:
                    steps = scenario.trace.steps  # `check` reports that the scenario is violated
                sends = (send for send in unroll_steps(steps) if send.refused != "not_due")
                yield TestCase(scenario.trace.params, tuple(sends))

    def _generate_tests(self, witnesses: list[_TargetedTest]) -> Iterator[_TargetedTest]:
        """Witnesses precede their extensions, because the total of steps is limited."""
        yield from ((test_case, []) for test_case in generate_param_tests(self.machine.spec))
        yield from witnesses
        generator = BoundaryTestGenerator(self._oracle)
        for witness, _ in witnesses:
            yield from ((test_case, []) for test_case in generator.extend_test_case(witness))
        many_tickets = generate_many_tickets_test(self._oracle, (x for x, _ in witnesses))
        yield from ((test_case, []) for test_case in many_tickets)

    def _run_planned_tests(self, harness: DifferentialHarness) -> Iterator[CoverageTarget]:
        """Yield each target that all implementations have been tested on."""
        checkpoints: dict[Position, Checkpoint] = {}
        executed: set[int] = set()
        for index, test in enumerate(self._tests):
            origin = test.origin if test.origin and test.origin.test_index in executed else None
            start = checkpoints.get(origin) if origin else None
            step_count = len(test.test_case.operations) - (len(start.run.history) if start else 0)
            if harness.step_count + step_count <= MAX_STEPS:
                verified_count = origin.operation_count if origin else -1
                with _verify_without_checkpoint(harness, test.test_case, start):
                    for count in harness.iterate_test_case(test.test_case, verified_count, start):
                        if count in test.checkpoint_counts and harness.can_save_checkpoint:
                            checkpoints[Position(index, count)] = harness.save_checkpoint()
                executed.add(index)
                yield from test.targets if harness.all_systems_active else ()

    def run(
        self, *adapters: Adapter, seed: int = 0, runs: int = DEFAULT_RUNS, shrink: bool = True
    ) -> Result:
        """All adapters execute the same test cases, up to the first failure of any."""
        bound = self._witnesses.bound
        harness = DifferentialHarness(self._oracle, bound, adapters)
        covered: set[CoverageTarget] = set()
        divergence = None
        try:
            covered.update(self._run_planned_tests(harness))
            harness.compare_tables()
            can_alter = all(system.is_complete for system in harness.systems)
            prefixes = [x for x in self._walk_prefixes if can_alter or not x.alters_state]
            if runs:
                run_random_walks(harness, prefixes, seed, runs)
        except Divergence as error:
            divergence = error
        counts = harness.run_count, harness.step_count
        refusals = tuple(code for code in REFUSAL_CODES if code in harness.refusal_codes)
        failure = shrink_failure(harness, divergence, seed, shrink) if divergence else None
        formula = bound.formula if bound else None
        return Result(failure, *counts, self._count_coverage(covered), refusals, formula)

    def _count_coverage(self, covered: set[CoverageTarget]) -> dict[str, CoverageCounts]:
        witnesses, by_kind = self._witnesses, defaultdict(list)
        for target in witnesses.targets:
            by_kind[target.kind].append(target)
        resolved = covered | witnesses.unreachable
        return {
            kind: CoverageCounts(
                len(covered.intersection(targets, witnesses.reached)),
                len(covered.intersection(targets, witnesses.synthesized)),
                len(witnesses.unreachable.intersection(targets)),
                tuple((x.line, x.description) for x in targets if x not in resolved),
            )
            for kind, targets in by_kind.items()
        }
