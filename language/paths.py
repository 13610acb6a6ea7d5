"""The paths through one step, as mutually exclusive conditions.

The encoder, `diff`, the SQL target and diagrams all get the order of cases, admission checks and
stop rules from here, each in its own representation of conditions. The interpreter does not use
this module, so that it stays an independent check of it.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from .core import Action, Branch, Rule
from .expr import Expr


class Logic[Condition](NamedTuple):
    """A representation of conditions. A path whose condition equals `false` is left out."""

    false: Condition
    conjoin: Callable[[Condition, Condition], Condition]
    negate: Callable[[Condition], Condition]


class EventPath[Condition](NamedTuple):
    condition: Condition
    branch: Branch
    action: Action  # the branch's own, or that of a denial

    @property
    def is_denial(self) -> bool:
        return self.action is not self.branch.action


class RulePath[Condition](NamedTuple):
    condition: Condition
    rule: Rule | None  # the first rule that holds, if any
    action: Action | None  # None if no rule holds, or the run is in the rule's `to` already


def enumerate_event_paths[Condition](
    logic: Logic[Condition],
    branches: Iterable[Branch],
    status: str,
    translate: Callable[[Expr], Condition],
    precondition: Condition,
) -> Iterator[EventPath[Condition]]:
    """Each way in which an event is accepted in `status`, before the stop rules.

    `translate` reads an expression in the state before the step. Where `precondition` holds and
    no path's condition does, the event is refused.
    """
    unmatched = precondition
    for branch in branches:
        if status not in branch.sources:
            continue
        guard = translate(branch.when)
        admitted = logic.conjoin(unmatched, guard)
        unmatched = logic.conjoin(unmatched, logic.negate(guard))
        if admitted == logic.false:
            continue  # its checks may read arguments that the settled ticket does not have
        denials = []
        for check in branch.admission_checks:
            fails = translate(check.when)
            if isinstance(check.result, Action):
                denials.append(EventPath(logic.conjoin(admitted, fails), branch, check.result))
            admitted = logic.conjoin(admitted, logic.negate(fails))
        paths = (EventPath(admitted, branch, branch.action), *denials)
        yield from (path for path in paths if path.condition != logic.false)


def enumerate_rule_paths[Condition](
    logic: Logic[Condition],
    rules: Iterable[tuple[Rule, Condition]],
    status: str,
    precondition: Condition,
) -> Iterator[RulePath[Condition]]:
    """Each outcome of the stop rules in `status`. Together they cover `precondition`.

    `rules` are those whose `sources` hold `status`, in order, each with its condition in the state
    that the event produced. The caller may leave out a rule whose condition is false.
    """
    unmatched = precondition
    for rule, holds in rules:
        if (condition := logic.conjoin(unmatched, holds)) != logic.false:
            yield RulePath(condition, rule, None if rule.action.to == status else rule.action)
        unmatched = logic.conjoin(unmatched, logic.negate(holds))
    if unmatched != logic.false:
        yield RulePath(unmatched, None, None)
