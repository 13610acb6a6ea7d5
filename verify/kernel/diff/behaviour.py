"""The changes that need a run of the old spec as evidence, or a proof that there is none."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ....language import expr as ex
from ....language import replay
from ....language.evaluate import evaluate_expression
from ....language.interpreter import Refused, Step
from ....language.trace import Send, Trace, count_steps
from ...smt import terms as t
from ..encoding import Encoding
from ..evidence import EvidenceChecker
from ..executions import Execution
from ..invariants import Target
from ..queries import Query
from ..write_once import WriteOnce
from .changes import Change, Example, OutcomeRow, make_undecided
from .children import list_open_child_changes
from .lockstep import Probe, build_lockstep_product
from .observations import Observation, list_observations
from .product import OLD, PAIRED, PROBE
from .replay import (
    LockstepInterpreter,
    PairedStep,
    ProductRun,
    describe_results,
    is_rejected,
    load_state,
    run_old_spec,
    split_trace,
    try_event,
)
from .rewrite import rename_variable
from .steps import Call, Divergence, StepComparator
from .symbolic import bind_expression

_MESSAGES = {
    "call-refused": "{} is refused in a state where it was accepted",
    "call-accepted": "{} is accepted in a state where it was refused",
    "outcome-changed": "{} has another outcome",
}
_CALLER_CODES = (
    "name-removed",
    "name-renamed",
    "input-required",
    "input-narrowed",
    "sender-changed",
)
_RENAME_HINT = "If it has a new name, say so under `upgrade`"


class _Candidate(NamedTuple):
    """A change that occurs if a run reaches one of `guards`, and `confirm` gives an example."""

    change: Change
    guards: dict[Call, ex.Expr]
    confirm: Callable[[ProductRun], Example | None]
    reads_new_state: bool = True
    is_declared: bool = False  # if so, the change stands without an example


class BehaviourObligations(WriteOnce):
    """One query for each possible change. Strategies submit their evidence to `checker`."""

    def __init__(
        self,
        comparator: StepComparator,
        declared: list[Change],
        new_checker: EvidenceChecker,
    ) -> None:
        self._comparator, self._mapping = comparator, comparator.mapping
        self._interpreter, self._calls = (
            LockstepInterpreter(self._mapping),
            [*comparator.list_calls()],
        )
        candidates = [
            *self._list_step_candidates(),
            *map(self._build_observation_candidate, list_observations(self._mapping)),
            *self._list_loading_candidates(),
            *self._list_child_candidates(),
            *self._list_caller_candidates(declared),
        ]
        probes, owners = list[Probe](), list[int]()
        for index, candidate in enumerate(candidates):
            # A guard may read an argument that only the effect of its own ticket declares.
            groups: dict[tuple[str | None, str | None], dict[Call, ex.Expr]] = defaultdict(dict)
            for call, guard in candidate.guards.items():
                if (guard := comparator.pool.intern_expression(guard)) != ex.FALSE:
                    groups[call.event, call.ticket][call] = guard
            probes += (Probe(*key, own, candidate.reads_new_state) for key, own in groups.items())
            owners += [index] * len(groups)
        self._probes = {f"{PROBE}{number}": probe for number, probe in enumerate(probes)}
        self.checker: EvidenceChecker | None
        self._candidates: dict[Query, _Candidate] = {}
        self.checker = self._build_checker(candidates, owners, new_checker) if probes else None

    def _build_checker(
        self, candidates: list[_Candidate], owners: list[int], new_checker: EvidenceChecker
    ) -> EvidenceChecker:
        product = build_lockstep_product(self._comparator, [*self._probes.values()])
        encoding = Encoding(product, new_checker.encoding.symbols)
        owner_by_event = dict(zip(self._probes, owners, strict=True))
        targets = defaultdict(list)
        for edge in encoding.system.edges:
            if edge.transition.event in owner_by_event:
                targets[owner_by_event[edge.transition.event]].append(
                    Target(edge.source, t.TRUE, edge)
                )

        def is_reached(owner: int, last: Step) -> bool:
            return owner_by_event.get(last.event or "") == owner

        queries = [
            Query(str(owner), 0, "", tuple(own), partial(is_reached, owner))
            for owner, own in targets.items()
        ]
        observed = new_checker.system.state_variables  # so that the specs' lemmas apply as they are
        checker = EvidenceChecker(encoding, new_checker.solver, queries, observed)
        self._candidates.update({q: candidates[int(q.check_id)] for q in checker.queries})
        return checker

    def list_possible_changes(self) -> dict[Query, Change]:
        """The changes that are not ruled out, apart from the declared ones."""
        return {
            query: candidate.change
            for query, candidate in self._candidates.items()
            if self.checker and query not in self.checker.unreachable and not candidate.is_declared
        }

    def decide_changes(self) -> Iterator[Change]:
        """Each change that a replay confirms, and `undecided` for each other possible one."""
        possible = self.list_possible_changes()
        for query, (change, _, confirm, *_) in self._candidates.items():
            example = None
            if self.checker and (witness := self.checker.witnesses.get(query)):
                with suppress(replay.TraceMismatch, ValueError, OverflowError):
                    example = confirm(self._convert_witness(witness))
            if example:
                yield replace(change, example=example)
            elif query in possible:
                yield make_undecided(change, change.message.partition(". ")[0])

    def _convert_witness(self, witness: Execution) -> ProductRun:
        """The run of `witness`, in which the probe is replaced by its call, if it has one."""
        trace, last = witness.build_trace(), witness.last
        *steps, send = trace.steps
        assert isinstance(send, Send) and last.before and last.environment
        event = self._probes[send.event].event
        if event is None:
            return split_trace(self._mapping, replace(trace, steps=(Send(PAIRED),)))
        if event and (settles := self._mapping.base.spec.events[event].settles):
            ticket_id = last.environment["args.ticket"]
            oldest = next((x.id for x in last.before.open if x.name in settles), None)
            seq, index = map(int, ticket_id.split(":")[1:])
            send = replace(send, ticket=None if ticket_id == oldest else (seq, index))
        steps += [replace(send, event=OLD + event)] if event else []
        run = split_trace(self._mapping, replace(trace, steps=tuple(steps)))
        if last.before.status.startswith(OLD) and event:  # the state before the call is loaded
            return run._replace(before=run.before[:-1], after=run.before[-1:])
        return run

    def _confirm_in_lockstep(
        self, get_outcome: Callable[[PairedStep], tuple[OutcomeRow, ...]], run: ProductRun
    ) -> Example | None:
        """Prefers an example in which the new spec has run from the start."""
        for is_upgraded in (False, True):
            last = self._interpreter.replay_run(run, is_upgraded)
            if last and (outcome := get_outcome(last)):
                steps = run.before + run.after
                if isinstance(last.old, Refused) and isinstance(steps[-1], Send):
                    steps = (*steps[:-1], replace(steps[-1], refused=last.old.code))
                outcome += tuple(
                    OutcomeRow(f"param {n}", None, x) for n, x in run.required_params.items()
                )
                upgraded_after = count_steps(run.before) if is_upgraded else None
                return Example(
                    Trace(run.params, steps), outcome=outcome, upgraded_after=upgraded_after
                )
        return None

    def _list_step_candidates(self) -> Iterator[_Candidate]:
        guards: dict[Change, dict[Call, ex.Expr]] = defaultdict(dict)
        for call in self._calls:
            comparison, tests = self._comparator.compare_call(call), defaultdict(list)
            for divergence in comparison.divergences:
                tests[self._attribute_divergence(call, divergence)].append(divergence.condition)
            is_state = self._mapping.is_representable if call.event else ex.TRUE
            given = comparison.precondition, comparison.is_comparable, is_state
            for change, conditions in tests.items():
                guards[change][call] = ex.make_conjunction(*given, ex.make_disjunction(*conditions))

        def get_outcome(code: str, last: PairedStep) -> tuple[OutcomeRow, ...]:
            return last.outcome if last.code == code else ()

        for change, own in guards.items():
            confirm = partial(self._confirm_in_lockstep, partial(get_outcome, change.code))
            yield _Candidate(change, own, confirm)

    def _attribute_divergence(self, call: Call, divergence: Divergence) -> Change:
        """One edit to a stop rule shows on many events, and is still one change."""
        code, old, new = divergence.code, self._mapping.base.spec, self._mapping.target.spec
        if name := divergence.rule:
            old_rules, new_rules = ({rule.name: rule for rule in spec.stop} for spec in (old, new))
            if name in new_rules:
                message = f"the stop rule {name} gives a step another outcome"
                return Change(code, f"stop rule {name}", message, new_rules[name].line)
            message = f"without the stop rule {name}, a step has another outcome"
            return Change(code, f"stop rule {name}", message, old_rules[name].line, "old")
        if call.event:
            line = new.events[self._mapping.calls[call.event][0]].line
            return Change(code, f"event {call.event}", _MESSAGES[code].format(call.event), line)
        lines = (
            decl.line
            for name, decl in new.fields.items()
            if (other := old.fields.get(name))
            if (decl.default, decl.initial) != (other.default, other.initial)
        )
        line = next(lines, new.statuses[new.initial].line)
        return Change(code, "new run", "a new run starts in another state", line)

    def _build_observation_candidate(self, observation: Observation) -> _Candidate:
        mapping, guards = self._mapping, {}
        rename = partial(rename_variable, renames=mapping.base_names)
        parts = [(ex.substitute_variables(x, rename), y) for x, y in observation.parts.values()]
        for call in (Call("", status) for status in mapping.base.spec.statuses):
            old, new = self._comparator.create_states(call)
            values = [
                (old.evaluate_expression(x), new.evaluate_expression(y)) for x, y in parts if new
            ]
            if tests := [ex.make_comparison("!=", x, y) for x, y in values if x is not y]:
                guards[call] = ex.make_conjunction(
                    mapping.is_representable, ex.make_disjunction(*tests)
                )

        def get_outcome(last: PairedStep) -> tuple[OutcomeRow, ...]:
            if isinstance(last.old, Refused) or last.new is None:
                return ()
            old, new = last.old.state.values, last.new.values
            rows = (
                OutcomeRow(name, evaluate_expression(x, old), evaluate_expression(y, new))
                for name, (x, y) in observation.parts.items()
            )
            return tuple(row for row in rows if row.old != row.new)[:1]

        return _Candidate(
            observation.change, guards, partial(self._confirm_in_lockstep, get_outcome)
        )

    def _list_loading_candidates(self) -> Iterator[_Candidate]:
        """The states of the old spec that `from_dict` of the new one rejects for their shape."""
        mapping, old, new = self._mapping, self._mapping.base.spec, self._mapping.new.spec

        def replay_example(run: ProductRun) -> Example | None:
            trace = Trace(run.params, run.before + run.after)
            last = run_old_spec(mapping, trace.params, trace.steps)
            outcome = (OutcomeRow("(from_dict)", "loads", "ValueError"),)
            return Example(trace, outcome=outcome) if is_rejected(mapping, last.state) else None

        def make_candidate(
            subject: str, message: str, line: int, when: ex.Expr, statuses: Iterable[str]
        ) -> _Candidate:
            change = Change("stored-run-refused", subject, message, line, "old")
            return _Candidate(change, {Call("", s): when for s in statuses}, replay_example, False)

        for name, status in old.statuses.items():
            if mapping.get_successor("statuses", name) is None:
                message = f"a run that is stored in the status {name} does not load. {_RENAME_HINT}"
                yield make_candidate(f"status {name}", message, status.line, ex.TRUE, [name])
        for var, when in mapping.rejections.items():
            if var != new.reason:
                subject, line = f"{var.kind} {var.name}", (new.params | new.fields)[var.name].line
                message = (
                    f"a stored run does not load if its {subject} has a value that is now refused"
                )
                candidate = make_candidate(subject, message, line, when, old.statuses)
                yield candidate._replace(change=replace(candidate.change, side="new"))
        reasons = mapping.rename_names("reasons", old.reason)
        for item in (*old.events.values(), *old.stop):
            if reasons.get(item.name, item.name) not in new.reason.type.members:
                message = f"a stored run whose reason is {item.name} does not load. {_RENAME_HINT}"
                when = ex.make_comparison("==", old.reason, ex.make_symbol(item.name))
                yield make_candidate(f"reason {item.name}", message, item.line, when, old.statuses)
        for old_name, name in mapping.base_names["effects"].items():
            for part, cause, when in mapping.list_effect_rejections(old_name):
                message = f"a stored run that holds the effect {name} does not load: {cause}"
                subject, line = f"{part}effect {name}", old.effects[name].line
                change = Change("stored-run-refused", subject, message, line, "old")
                if when != ex.FALSE:
                    yield _Candidate(
                        change, self._find_emissions(name, when), replay_example, False
                    )

    def _find_emissions(self, effect: str, when: ex.Expr) -> dict[Call, ex.Expr]:
        """Where a call emits `effect` with `args` for which `when` holds."""
        guards, build_condition = {}, self._comparator.pool.build_condition
        for call in self._calls:
            comparison = self._comparator.compare_call(call)
            tests = [
                ex.make_conjunction(
                    build_condition(path.condition),
                    build_condition(outcome.condition),
                    bind_expression(when, emit.args),
                )
                for path in comparison.old_paths
                for outcome in path.state.outcomes
                for emit in outcome.state.emitted
                if emit.effect == effect
            ]
            guards[call] = ex.make_conjunction(comparison.precondition, ex.make_disjunction(*tests))
        return guards

    def _list_child_candidates(self) -> Iterator[_Candidate]:
        mapping = self._mapping

        def replay_example(run: ProductRun) -> Example:
            run_old_spec(mapping, run.params, run.before + run.after)
            return Example(Trace(run.params, run.before + run.after))

        for change, effect, when in list_open_child_changes(mapping):
            if when != ex.FALSE:
                yield _Candidate(change, self._find_emissions(effect, when), replay_example, False)

    def _list_caller_candidates(self, declared: list[Change]) -> Iterator[_Candidate]:
        """For an example of each declared change: a call that worked, and is now refused."""
        mapping, inputs = self._mapping, dict[str, tuple[str, str | None]]()
        for name, event in mapping.old.spec.events.items():
            inputs[f"event {name}"] = inputs[f"ticket of event {name}"] = name, None
            args = event.args | mapping.new.spec.events.get(name, event).args
            inputs |= {f"argument {arg} of event {name}": (name, arg) for arg in args}
        for change in declared:
            if change.code in _CALLER_CODES and change.subject in inputs:
                yield self._build_caller_candidate(change, *inputs[change.subject])

    def _build_caller_candidate(self, change: Change, name: str, arg: str | None) -> _Candidate:
        mapping, event, guards = self._mapping, self._mapping.old.spec.events[name], {}
        is_refused: ex.Expr = ex.TRUE
        if change.code == "input-narrowed" and arg and name in mapping.new.spec.events:
            old_decl, new_decl = event.args[arg], mapping.new.spec.events[name].args[arg]
            is_refused = mapping.build_rejection(
                ex.Var("args", arg, old_decl.type), old_decl, new_decl
            )
        for call in self._calls:
            if call.event == name and mapping.get_successor("statuses", call.status):
                comparison = self._comparator.compare_call(call)
                paths = (
                    self._comparator.pool.build_condition(p.condition) for p in comparison.old_paths
                )
                given = comparison.precondition, mapping.is_representable, is_refused
                guards[call] = ex.make_conjunction(*given, ex.make_disjunction(*paths))

        def replay_example(run: ProductRun) -> Example | None:
            [send] = run.after
            assert isinstance(send, Send)
            if change.code == "name-removed" and arg:
                send = replace(send, args={arg: event.args[arg].default} | send.args)
            old = run_old_spec(mapping, run.params, run.before).state
            new = load_state(mapping, old, run.required_params)
            args = replay.resolve_arguments(mapping.old, old, send)
            old_result = try_event(mapping.old, old, send, args)
            new_result = try_event(mapping.new.untimed, new, Send(name, by=event.by), args)
            if isinstance(old_result, Refused) or not isinstance(new_result, Refused):
                return None
            return Example(
                Trace(run.params, (*run.before, send)),
                outcome=describe_results(old, old_result, new, new_result),
                upgraded_after=count_steps(run.before) or None,
            )

        return _Candidate(change, guards, replay_example, False, True)
