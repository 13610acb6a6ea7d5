"""The control flow of event functions and stop rules. A target supplies the syntax."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import groupby

from ..language.core import Action, Branch, Machine, Refusal, Rule
from ..language.expr import FALSE, TRUE, Expr, make_conjunction
from ..language.formatting import format_expression
from ..language.model import Event
from .analysis import StatusGroups
from .printer import negate_condition

Lines = Iterator[str]


class FunctionEmitter(ABC):
    """Emits the body of one function, in source order."""

    def __init__(self, machine: Machine, groups: StatusGroups) -> None:
        self.machine, self.spec, self.groups = machine, machine.spec, groups

    def emit_event(self, event: Event) -> Lines:
        yield from self.emit_argument_checks(event)
        yield from self._emit_precondition(self.groups.build_test(event.sources), event, None)
        if not event.sources:
            return
        if event.settles:
            yield self.format_ticket_lookup(event)
        branches = [branch for branch in self.machine.branches[event.name] if branch.sources]
        for branch in branches:
            test = make_conjunction(
                self.groups.build_test(branch.sources, event.sources), branch.when
            )
            if test == TRUE or branch is branches[-1]:
                refusal = Refusal("guard", _format_guard_refusal(event, branches))
                yield from self._emit_precondition(test, event, refusal)
                yield from self._emit_branch(event, branch, 1)
                return
            yield from self.emit_if(test, self._emit_branch(event, branch, 2), 1)

    def emit_rules(self) -> Lines:
        live = (rule for rule in self.machine.rules if rule.sources)
        for sources, group in groupby(live, lambda rule: rule.sources):
            rules, test = list(group), self.groups.build_test(sources)
            if len(rules) > 1 and test != TRUE:
                yield from self.emit_if(test, self._emit_rule_group(rules, TRUE, 2), 1)
            else:
                yield from self._emit_rule_group(rules, test, 1)
        yield from self.emit_unchanged_return(1)

    def _emit_rule_group(self, rules: list[Rule], test: Expr, depth: int) -> Lines:
        for rule in rules:
            yield from self.emit_if(
                make_conjunction(test, rule.when), self._emit_rule(rule, depth + 1), depth
            )

    def _emit_rule(self, rule: Rule, depth: int) -> Lines:
        if rule.action.to is not None and rule.action.to in rule.sources:
            there = self.groups.build_test((rule.action.to,))
            yield from self.emit_if(there, self.emit_unchanged_return(depth + 1), depth)
        yield from self.emit_standalone_action(rule.action, depth)

    def _emit_precondition(self, test: Expr, event: Event, refusal: Refusal | None) -> Lines:
        if test == FALSE:
            yield from self.emit_refusal(event, refusal, 1)
        elif test != TRUE:
            yield from self.emit_if(negate_condition(test), self.emit_refusal(event, refusal, 2), 1)

    def _emit_branch(self, event: Event, branch: Branch, depth: int) -> Lines:
        for check in branch.admission_checks:
            if isinstance(check.result, Refusal):
                refusal = Refusal(check.result.code, f"{event.name}: {check.result.message}")
                body = self.emit_refusal(event, refusal, depth + 1)
            else:
                body = self._emit_denial(event, branch, check.result, depth + 1)
            yield from self.emit_if(check.when, body, depth)
        yield from self.emit_step(event, branch, branch.action, depth)

    def _emit_denial(self, event: Event, branch: Branch, action: Action, depth: int) -> Lines:
        yield self.format_comment(
            "Denied: the event is accepted, but its case is not applied.", depth
        )
        yield from self.emit_step(event, branch, action, depth)

    @abstractmethod
    def emit_if(self, test: Expr, body: Lines, depth: int) -> Lines:
        """An `if` around a body, which is one level deeper."""

    @abstractmethod
    def format_comment(self, text: str, depth: int) -> str: ...

    @abstractmethod
    def emit_argument_checks(self, event: Event) -> Lines:
        """Check the arguments."""

    @abstractmethod
    def format_ticket_lookup(self, event: Event) -> str: ...

    @abstractmethod
    def emit_refusal(self, event: Event, refusal: Refusal | None, depth: int) -> Lines:
        """Raise `refusal`, or if it is None, `terminal` or `wrong_status`."""

    @abstractmethod
    def emit_step(self, event: Event, branch: Branch, action: Action, depth: int) -> Lines:
        """Count the step, close its ticket, apply the action, run the stop rules and return."""

    @abstractmethod
    def emit_standalone_action(self, action: Action, depth: int) -> Lines:
        """Apply the action of a stop rule or of a new run, and return."""

    @abstractmethod
    def emit_unchanged_return(self, depth: int) -> Lines:
        """Return the state as it is."""


def _format_guard_refusal(event: Event, branches: list[Branch]) -> str:
    """The message of a `guard` refusal. A guard that is just `true` cannot be what failed."""
    guards = dict.fromkeys(
        format_expression(branch.when, 2) for branch in branches if branch.when != TRUE
    )
    return f"{event.name} needs {' or '.join(guards) or 'another status'}"
