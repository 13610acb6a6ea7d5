"""Static analyses that let a target emit less code."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

from ..language.core import Action, Machine
from ..language.evaluate import Values, evaluate_expression
from ..language.expr import (
    BOOL,
    FALSE,
    INT,
    TRUE,
    Const,
    Expr,
    Named,
    Op,
    Var,
    collect_variables,
    make_conjunction,
    make_disjunction,
    make_negation,
    make_symbol,
)
from ..language.formatting import format_expression
from ..language.model import Event, Shortfall, Spec
from ..language.serialization import select_enforced_invariants
from .printer import negate_condition

StatusGroup = Literal["active", "parked", "terminal", "any"]

_MAX_TRIGGER_LENGTH = 60  # characters of a spec
_SENDER_DESCRIPTIONS = {
    "loop": "the loop",
    "world": "the outside world",
    "human": "a person",
    "timer": "the host, when its alarm is due and no other timer is due earlier",
    "child": "the host, once, when the child run is terminal",
}


class StatusGroups:
    """Names for the sets of statuses that a spec gets without listing them.

    Printing the name and not the list keeps output linear in the size of the spec.
    """

    def __init__(self, spec: Spec) -> None:
        self.members: dict[StatusGroup, tuple[str, ...]] = {
            "any": spec.select_statuses("active", "parked"),
            "active": spec.select_statuses("active"),
            "parked": spec.select_statuses("parked"),
            "terminal": spec.select_statuses("terminal"),
        }
        self._names: dict[frozenset[object], StatusGroup] = {
            frozenset(candidates): name for name, candidates in self.members.items()
        }
        self.spec, self._status = spec, spec.status
        self._tests: dict[tuple[str, ...], Expr] = {(): FALSE, tuple(spec.statuses): TRUE}
        self._tested: dict[
            int, StatusGroup | None
        ] = {}  # by the id of a test, which `_tests` keeps alive

    def get_tested_group(self, test: Op) -> StatusGroup | None:
        """The group, if this `in` tests the status against exactly its members."""
        if id(test) in self._tested:
            return self._tested[id(test)]
        subject, *options = test.args
        values = [option.value if isinstance(option, Const) else None for option in options]
        return self.get_group(values) if subject == self._status else None

    def get_group(self, statuses: Collection[object]) -> StatusGroup | None:
        return self._names.get(frozenset(statuses)) if len(statuses) > 2 else None

    def build_test(self, statuses: tuple[str, ...], known: tuple[str, ...] = ()) -> Expr:
        """The condition that the status is in `statuses`, given that it is in `known`."""
        if known and (statuses == known or set(known) <= set(statuses)):
            return TRUE
        if statuses not in self._tests:
            self._tests[statuses] = Op("in", (self._status, *map(make_symbol, statuses)), BOOL)
            self._tested[id(self._tests[statuses])] = self.get_group(statuses)
        return self._tests[statuses]


class StopRuleAnalysis:
    """Which stop rules an action can trigger.

    A step never leaves a run in an active status while a rule that applies there holds. So from
    there, only an action that changes what a rule reads can trigger it. The exception is a state
    with a pending stop: it was stored under other rules, and a rule already holds on it.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._reads = [collect_variables(rule.when) for rule in machine.rules]
        self._lengths = [len(format_expression(rule.when)) for rule in machine.rules]
        self._readers: dict[Var, list[int]] = defaultdict(list)
        by_sources: dict[tuple[str, ...], int] = defaultdict(int)
        for index, rule in enumerate(machine.rules):
            by_sources[rule.sources] |= 1 << index
            for var in self._reads[index]:
                self._readers[var].append(index)
        self._rules_by_status = dict.fromkeys(machine.spec.statuses, 0)  # a bit for each rule
        for sources, bits in by_sources.items():
            for status in sources:
                self._rules_by_status[status] |= bits
        self._summaries: dict[tuple[str, ...], tuple[int, int, int]] = {}

    def can_apply(self, sources: tuple[str, ...], action: Action) -> bool:
        """Whether any rule applies in a status in which `action` can end."""
        return bool(
            self._rules_by_status[action.to] if action.to else self._summarize_sources(sources)[0]
        )

    def build_trigger(
        self, sources: tuple[str, ...], action: Action, settles: tuple[str, ...]
    ) -> Expr:
        """A short condition on the new state without which no rule fires, unless one was pending.

        It is `true` if there is no short one, so that output stays linear.
        """
        spec, rules = self._machine.spec, self._machine.rules
        some, inactive, failed = self._summarize_sources(sources)
        applicable = self._rules_by_status[action.to] if action.to else some
        if applicable & ~failed if action.to else inactive:
            return TRUE
        known = {var.key: new.value for var, new in action.assign.items() if isinstance(new, Const)}
        known |= {"status": action.to} if action.to else {}
        candidates: set[int] = set()
        for var in list_written_variables(spec, action, settles):
            for index in self._readers.get(var, ()):
                if applicable >> index & 1 and self._may_hold(index, known):
                    candidates.add(index)
                    if sum(self._lengths[each] for each in candidates) > _MAX_TRIGGER_LENGTH:
                        return TRUE
        return make_disjunction(*(rules[index].when for index in sorted(candidates)))

    def _summarize_sources(self, sources: tuple[str, ...]) -> tuple[int, int, int]:
        """Rule bitsets: apply in some source, apply in an inactive source, false in all."""
        if sources not in self._summaries:
            some, inactive, failed = 0, 0, -1
            for source in sources:
                status_rules = self._rules_by_status[source]
                some |= status_rules
                if self._machine.spec.statuses[source].kind == "active":
                    failed &= status_rules
                else:
                    inactive, failed = inactive | status_rules, 0
            self._summaries[sources] = some, inactive, failed
        return self._summaries[sources]

    def _may_hold(self, index: int, known: Values) -> bool:
        decided = all(var.key in known for var in self._reads[index])
        return not decided or evaluate_expression(self._machine.rules[index].when, known)


def list_written_variables(
    spec: Spec, action: Action, settles: tuple[str, ...] = ()
) -> Iterator[Var]:
    """Every variable that the action can change."""
    yield from action.assign
    if action.to is not None:
        yield spec.status
    yield from (Var("len", name, INT) for name in action.append)
    yield from (Var("open", name, INT) for name in (*settles, *(e.effect for e in action.emit)))


def find_limit_dependencies(spec: Spec) -> set[Var]:
    """The variables that some budget's limit reads."""
    return {var for budget in spec.budgets.values() for var in collect_variables(budget.limit)}


def get_exhaustion(spec: Spec, on_shortfall: Shortfall) -> Expr:
    """The definition of `exhausted` for any budget with this `on_shortfall`."""
    budget = replace(next(iter(spec.budgets.values())), on_shortfall=on_shortfall)
    return get_definition(budget.parts["exhausted"])


def get_definition(expr: Expr) -> Expr:
    return expr.body if isinstance(expr, Named) else expr


def build_enabling_condition(machine: Machine, groups: StatusGroups, event: Event) -> Expr:
    """The condition that the status and the guards allow `event` for some arguments."""
    conditions = [
        make_conjunction(
            groups.build_test(branch.sources, event.sources), eliminate_arguments(branch.when)
        )
        for branch in machine.branches[event.name]
    ]
    return make_conjunction(
        groups.build_test(event.sources),
        TRUE if TRUE in conditions else make_disjunction(*conditions),
    )


def eliminate_arguments(guard: Expr, unknown: Expr = TRUE) -> Expr:
    """A condition on the state alone that holds if the guard does for any arguments or ticket."""
    if not any(var.kind in ("args", "ticket") for var in collect_variables(guard)):
        return guard
    match guard:
        case Op("and", args):
            parts = [eliminate_arguments(arg, unknown) for arg in args]
            return FALSE if FALSE in parts else make_conjunction(*parts)
        case Op("or", args):
            parts = [eliminate_arguments(arg, unknown) for arg in args]
            return TRUE if TRUE in parts else make_disjunction(*parts)
        case Op("not", (operand,)):
            inner = eliminate_arguments(operand, FALSE if unknown == TRUE else TRUE)
            return (
                Const(not inner.value, BOOL) if isinstance(inner, Const) else make_negation(inner)
            )
    return unknown


def list_invariant_checks(spec: Spec) -> Iterator[tuple[Expr, str]]:
    """For each invariant that `from_dict` enforces, its negation and the error message."""
    for invariant in select_enforced_invariants(spec):
        where = f" when {format_expression(invariant.when)}" if invariant.when else ""
        message = (
            f"the invariant {invariant.name} is broken: {format_expression(invariant.then)}{where}"
        )
        yield make_conjunction(invariant.when or TRUE, negate_condition(invariant.then)), message


def format_event_doc(event: Event) -> str:
    summary = f"Sent by {_SENDER_DESCRIPTIONS[event.by]}."
    if event.settles:
        summary += f" It settles {', '.join(event.settles)}."
    notes = [event.doc] if event.doc else []
    notes += [f"{decl.name}: {decl.doc}" for decl in event.args.values() if decl.doc]
    return "\n\n".join([summary, *notes])
