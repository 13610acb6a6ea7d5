"""Whether the checks of the new spec also hold for runs that began under the old one.

The product is the old machine, the upgrade, and the new machine. The queries are the usual ones,
restricted to the new machine.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ....language import expr as ex
from ....language import replay
from ....language.core import Machine
from ....language.interpreter import Refused, Step
from ....language.model import Decl
from ....language.trace import Trace, count_steps
from ...smt.solver import Solver
from ..encoding import Encoding
from ..evidence import EvidenceChecker
from ..finish_evidence import FinishChecker
from ..properties import QueryBuilder
from ..queries import Query
from ..results import Check
from ..verdicts import Annotations, decide_queries, decide_termination, group_queries
from ..write_once import WriteOnce
from .changes import Change, Example, make_undecided
from .observations import build_armed_test
from .product import NEW, UPGRADE, ProductBuilder
from .replay import load_state, run_old_spec, split_trace
from .steps import StepComparator


class StoredRunObligations(WriteOnce):
    """The checks `check_ids` for upgraded runs. Strategies submit evidence to the checkers."""

    def __init__(
        self, comparator: StepComparator, check_ids: Collection[str], new_checker: EvidenceChecker
    ) -> None:
        solver, observed_terms = new_checker.solver, new_checker.system.state_variables
        self._mapping, self.check_ids = comparator.mapping, check_ids
        encoding = Encoding(self._build_product(comparator), new_checker.encoding.symbols)
        queries = [*self._build_queries(encoding, solver)]
        self.checker = EvidenceChecker(encoding, solver, queries, observed_terms)
        self._by_check = group_queries(self.checker.queries)
        self.finish_checker = FinishChecker(self.checker, self._by_check)

    def _build_product(self, comparator: StepComparator) -> Machine:
        """An alarm keeps its start across the upgrade. A new one counts from the last step."""
        mapping, builder = self._mapping, ProductBuilder(comparator)
        assign = {v: x for v, x in mapping.carried.items() if v != x and v.kind != "param"}
        args: dict[str, Decl] = {}
        for name in mapping.new.timers:
            if alarm := mapping.base.spec.alarms.get(name):
                elapsed = value = ex.Var("elapsed", name, ex.INT)
                if name not in mapping.old.timers:  # the old machine has no clock for it
                    value = ex.Var("args", f"elapsed{len(args)}", ex.INT)
                    args[value.name] = Decl(name=value.name, type=ex.INT, min=0, default=0)
                is_armed = build_armed_test(mapping.base.spec, alarm)
                assign[elapsed] = ex.make_conditional(is_armed, value, ex.ZERO)
        builder.add_upgrade(NEW, assign, args)
        builder.add_new_phase()
        return builder.build_machine()

    def _build_queries(self, encoding: Encoding, solver: Solver) -> Iterator[Query]:
        target = self._mapping.target
        edges = tuple(e for e in encoding.system.edges if e.source in target.spec.statuses)
        new_phase = encoding.replace_system(replace(encoding.system, edges=edges), target)

        def is_reached(is_reached_in_new_spec: Callable[[Step], bool], last: Step) -> bool:
            last = Step.from_state(last.state) if last.event == UPGRADE else last
            return last.state.status in target.spec.statuses and is_reached_in_new_spec(last)

        for query in QueryBuilder(new_phase, solver).build_safety_queries():
            yield replace(query, is_reached=partial(is_reached, query.is_reached))

    def decide_changes(self) -> Iterator[Change]:
        annotations = Annotations()  # they only explain an `unknown`, which is reworded here
        checks = [
            decide_queries(self.checker, *item, annotations) for item in self._by_check.items()
        ]
        checks.append(decide_termination(self.checker, annotations))
        message = "no sequence of accepted events finishes it"
        checks.append(replace(self.finish_checker.decide_check(), message=message))
        for check in checks:
            if check.id in self.check_ids and check.verdict != "proved":
                yield self._convert_check(check)

    def _convert_check(self, check: Check) -> Change:
        claim = f"a run that is stored under the old spec breaks {check.id}"
        change = Change("stored-run-unsafe", check.id, f"{claim}: {check.message}", check.line or 1)
        with suppress(replay.TraceMismatch, Refused, ValueError, OverflowError):
            if check.trace:
                return replace(change, example=self._replay_trace(check.trace))
        return make_undecided(change, claim)

    def _replay_trace(self, trace: Trace) -> Example:
        """The two parts of `trace`, each replayed on its own spec, with the real migration."""
        mapping, run = self._mapping, split_trace(self._mapping, trace)
        state = load_state(mapping, run_old_spec(mapping, run.params, run.before).state, {})
        # The stored form has no clock: the runtime keeps the start of each alarm beside it.
        product = self.checker.encoding.machine
        steps = replay.replay_trace(product, Trace(trace.params, trace.steps))
        upgraded = next(step.state.values for step in steps if step.event == UPGRADE)
        keys = (ex.make_key("elapsed", name) for name in mapping.new.timers)
        clock = {key: upgraded[key] for key in keys}
        stored = Step.from_state(state._replace(values=state.values | clock))
        replay.replay_steps(mapping.new, stored, run.after + run.cycle)
        return Example(
            Trace(run.params, run.before),
            upgraded_after=count_steps(run.before),
            stored=stored,
            then=Trace({}, run.after, run.cycle),
        )
