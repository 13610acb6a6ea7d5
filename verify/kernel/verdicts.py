"""From checked evidence to the verdict of each check."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ...language import expr as ex
from ...language.core import Machine
from ...language.formatting import format_expression
from ...language.model import BUILT_IN_CHECKS, CHILD_CHECKS, Spec
from ...language.trace import Send, Steps, list_expressions
from ..smt.solver import Solver
from .certificate import build_certificate
from .chains import DEPTH_ID, ChainChecker
from .children import list_spawns, translate_spawn_arguments
from .encoding import Encoding
from .evidence import EvidenceChecker
from .finish_evidence import FINISH_ID, FinishChecker
from .lasso import RecurrentSetGuesser
from .overlaps import build_overlap_queries
from .properties import QueryBuilder
from .queries import Query
from .recurrence import LemmaGuesser, is_encoded_argument, translate_at_each_status
from .results import Assumption, Bound, Check, Overlap, Report
from .scenarios import decide_scenario
from .transition_system import Edge
from .translation import SymbolTable
from .write_once import WriteOnce

TERMINATION_ID = "bounded_epochs"
_MAX_LISTED = 8


class Annotations(NamedTuple):
    """What the strategies add to a result. None of it is checked, and no verdict depends on it."""

    strategies_tried: Sequence[str] = ()
    unranked_edges: Sequence[Edge] = ()
    bound: Bound | None = None
    unranked_machines: Sequence[str] = ()


class SpecObligations(WriteOnce):
    """Every proof obligation of one spec. Strategies submit their evidence to `checker`."""

    def __init__(
        self,
        machine: Machine,
        solver: Solver,
        guess: RecurrentSetGuesser,
        symbols: SymbolTable | None = None,
        guess_lemmas: LemmaGuesser | None = None,
    ) -> None:
        self.spec, encoding = machine.spec, Encoding(machine, symbols)
        builder = QueryBuilder(encoding, solver)
        queries = (*builder.build_safety_queries(), *builder.build_coverage_queries())
        self.measures = tuple(
            term for x in self.spec.measure for term in translate_at_each_status(encoding, x)
        )
        rules = {x for e in encoding.system.edges for x in e.transition.rule_conditions.values()}
        spawns = (translate_spawn_arguments(encoding, spawn) for spawn in list_spawns(encoding))
        observed = (*self.measures, *rules, *(x for args in spawns for x in args.values()))
        cycles = (scenario.trace.cycle for scenario in self.spec.scenarios.values())
        arguments = (x for cycle in cycles for x in list_expressions(cycle))
        observed += tuple(
            term
            for x in arguments
            if is_encoded_argument(encoding, x)
            for term in translate_at_each_status(encoding, x)
        )
        self.checker = EvidenceChecker(encoding, solver, queries, observed)
        self._guess_lemmas = guess_lemmas
        self._chains: ChainChecker | None = None
        self._lassos = self.checker.create_lasso_checker(guess)
        self._by_check = defaultdict(tuple, group_queries(self.checker.queries))
        self.finish_checker = FinishChecker(self.checker, self._by_check)

    @cached_property
    def overlap_queries(self) -> frozendict[tuple[str, str], Query]:
        return frozendict(
            build_overlap_queries(self.checker.encoding.machine, self.checker.invariant)
        )

    def submit_chains(self, chains: ChainChecker) -> None:
        """Take the verdict of `bounded_depth` from `chains`, whose root is this machine."""
        assert chains.root is self.checker.encoding.machine
        self._chains = chains

    def decide_checks(self, annotations: Annotations) -> Iterator[Check]:
        for id in _list_check_ids(self.spec):
            yield _apply_waiver(self.spec, self._decide_check(id, annotations))

    def _decide_check(self, id: str, annotations: Annotations) -> Check:
        if id == TERMINATION_ID:
            return decide_termination(self.checker, annotations)
        if id == FINISH_ID:
            return self.finish_checker.decide_check()
        if id == DEPTH_ID:
            too_large = Check(id, "unknown", "the formulas of its chains of children are too large")
            return (
                self._chains.decide_depth(annotations.unranked_machines)
                if self._chains
                else too_large
            )
        if id.startswith("scenario:"):
            scenario = self.spec.scenarios[id.partition(":")[2]]
            return decide_scenario(self._lassos, scenario, self._guess_lemmas)
        return decide_queries(self.checker, id, self._by_check[id], annotations)

    def build_report(self, annotations: Annotations, with_certificates: bool = False) -> Report:
        checks, witnesses = tuple(self.decide_checks(annotations)), self.checker.witnesses
        overlaps = tuple(
            Overlap(*pair, witnesses[query].build_trace() if query in witnesses else None)
            for pair, query in self.overlap_queries.items()
            if query not in self.checker.unreachable
        )
        certified = filter(_rests_on_invariant, checks) if with_certificates else ()
        certificates = {check.id: self._certify_check(check) for check in certified}
        if with_certificates and (proof := self.checker.find_recurrence_proof()):
            title = f"{self.spec.name}: {TERMINATION_ID} is violated"
            note = (
                "A run is the counterexample's endless part, from its first state. No step fails."
            )
            certificates[TERMINATION_ID] = build_certificate(
                title, proof.invariant, proof.refusals, None, note
            )
        return Report(checks, tuple(_list_assumptions(self.spec)), overlaps, certificates)

    def _certify_check(self, check: Check) -> str:
        checker, title = self.checker, f"{self.spec.name}: {check.id} is {check.verdict}"
        if check.id == FINISH_ID:
            return self.finish_checker.build_certificate(title)
        if check.id == DEPTH_ID and self._chains:
            return self._chains.build_certificate(title)
        queries = (query for query in self._by_check[check.id] if query in checker.unreachable)
        targets = [target for query in queries for target in query.targets]
        ranking = checker.ranking if check.id == TERMINATION_ID else None
        return build_certificate(title, checker.invariant, targets, ranking)


def _rests_on_invariant(check: Check) -> bool:
    if check.id == FINISH_ID:
        return check.verdict != "unknown"
    is_existential = check.id.startswith(("nothing_dead", "possible:", "scenario:"))
    return not check.trace and check.verdict == ("violated" if is_existential else "proved")


def build_unknown_report(spec: Spec, message: str) -> Report:
    checks = (_apply_waiver(spec, Check(id, "unknown", message)) for id in _list_check_ids(spec))
    return Report(tuple(checks), tuple(_list_assumptions(spec)), (), {})


def _apply_waiver(spec: Spec, check: Check) -> Check:
    """Attach the reason. A proved check takes the line of its waiver, which is then obsolete."""
    if (waiver := spec.waivers.get(check.id)) is None:
        return check
    line = waiver.line if check.verdict == "proved" else check.line
    return replace(check, waived=waiver.reason, line=line)


def group_queries(queries: Sequence[Query]) -> dict[str, tuple[Query, ...]]:
    by_check = defaultdict(list)
    for query in queries:
        by_check[query.check_id].append(query)
    return {id: tuple(group) for id, group in by_check.items()}


def decide_queries(
    checker: EvidenceChecker, id: str, queries: Sequence[Query], annotations: Annotations
) -> Check:
    """Violated if a query has the unexpected answer; proved if all have the expected one."""
    witnesses, unreachable = checker.witnesses, checker.unreachable
    for query in queries:
        if query in witnesses and not query.expect_reachable:
            message = _append_hint(query.description, query)
            run = witnesses[query].build_trace()
            suffix = query.build_suffix(witnesses[query].last) if query.build_suffix else ()
            return Check(
                id, "violated", message, query.line, replace(run, steps=run.steps + suffix)
            )
    if dead := [query for query in queries if query.expect_reachable and query in unreachable]:
        message = _append_hint(f"there is no run in which {_join_descriptions(dead)}", dead[0])
        return Check(id, "violated", message, dead[0].line)
    if undecided := [
        q for q in queries if q not in (witnesses if q.expect_reachable else unreachable)
    ]:
        message = (
            f"no run was found in which {_join_descriptions(undecided)}, and no proof that there"
            f" is none. Tried: {', '.join(annotations.strategies_tried)}. Raise --effort, narrow a"
            " param's range, or add an invariant that says why it cannot happen"
        )
        return Check(id, "unknown", message, undecided[0].line)
    trace = witnesses[queries[0]].build_trace() if id.startswith("possible:") else None
    return Check(id, "proved", trace=trace)


def decide_termination(checker: EvidenceChecker, annotations: Annotations) -> Check:
    """Proved by an accepted ranking function, violated by an accepted lasso or policy."""
    spec = checker.encoding.spec
    if checker.ranking is not None:
        return Check(TERMINATION_ID, "proved", bound=annotations.bound)
    if lasso := checker.find_lasso():
        stem, cycle = lasso
        events = list(dict.fromkeys(_list_events(cycle)))
        message = f"{_join_names(events)} can repeat for ever"
        if any(spec.events[name].by == "world" for name in events):
            message += ". If the outside may keep it going on purpose, state `renews_epoch`"
        line = spec.events[events[-1]].line  # the event that closes the cycle
        return Check(TERMINATION_ID, "violated", message, line, stem.build_trace(cycle))
    if run := checker.endless_run:
        events = list(dict.fromkeys(x.event for sends in run.policy.values() for x in sends))
        message = (
            f"{_join_names(events)} can go on for ever in {_join_names(list(run.policy))}, from"
            f" step {run.stem_length + 1} on. No fixed cycle of them was found, so the"
            " counterexample shows only the first steps"
        )
        line = spec.events[events[-1]].line
        return Check(TERMINATION_ID, "violated", message, line, run.execution.build_trace())
    events = list(dict.fromkeys(e.transition.event or "" for e in annotations.unranked_edges))
    statuses = list(dict.fromkeys(edge.source for edge in annotations.unranked_edges))
    message = (
        f"no measure bounds the cycle of {_join_names(events)} in {_join_names(statuses)}, and no"
        " run was found that goes on for ever. Tried: each counter and comparison,"
        " weighted sums, phases, case splits and loop acceleration. Add a counter with a stop rule,"
        " add a `measure` (ranking function) that decreases on each iteration, or state"
        " `renews_epoch` if it is endless on purpose"
    )
    if spec.measure:
        message += ". The given `measure` can increase on some step, or has no lower bound"
    first_line = min((spec.events[name].line for name in events), default=None)
    return Check(TERMINATION_ID, "unknown", message, first_line)


def _list_events(steps: Steps) -> Iterator[str]:
    for step in steps:
        yield from [step.event] if isinstance(step, Send) else _list_events(step.steps)


def _join_names(names: Sequence[str], separator: str = ", ") -> str:
    omitted = len(names) - _MAX_LISTED
    return separator.join(names[:_MAX_LISTED]) + (f" (and {omitted} more)" if omitted > 0 else "")


def _join_descriptions(queries: Sequence[Query]) -> str:
    return _join_names([query.description for query in queries], ", or ")


def _append_hint(message: str, query: Query) -> str:
    return f"{message}. {query.hint}" if query.hint else message


def _list_check_ids(spec: Spec) -> list[str]:
    return [
        *BUILT_IN_CHECKS,
        *(CHILD_CHECKS if spec.children else ()),
        *(f"invariant:{name}" for name in spec.invariants),
        *(f"possible:{name}" for name in spec.possible),
        *(f"scenario:{name}" for name in spec.scenarios),
    ]


def _list_assumptions(spec: Spec) -> Iterator[Assumption]:
    for name, status in spec.statuses.items():
        for kind in ("waits", "endless"):
            if (reason := getattr(status, kind)) is not None:
                is_current = ex.make_comparison("==", spec.status, ex.make_symbol(name))
                yield Assumption(kind, name, reason, format_expression(is_current), status.line)
    for name, event in spec.events.items():
        for case in event.cases:
            if case.renews_epoch is not None:
                start = ex.Op("in", (spec.status, *map(ex.make_symbol, case.sources)), ex.BOOL)
                guard = format_expression(ex.make_conjunction(start, case.when))
                yield Assumption("renews_epoch", name, case.renews_epoch, guard, case.line)
    if spec.timer_alarms:
        reason, line = "timer events are sent when due, earliest first", spec.timer_alarms[0].line
        yield Assumption("timers", "the host", reason, "by == timer", line)
