"""Which texts and ticket arguments a machine's behaviour can depend on."""

from collections.abc import Iterator
from functools import cached_property

from ...language import expr as ex
from ...language.core import Action, Branch, Emit, Machine
from ...language.lower import bind_arguments
from ...language.model import Event
from .text import find_compared_texts
from .translation import is_encodable
from .write_once import WriteOnce


class VariableUsage(WriteOnce):
    """`texts` are the text variables that can reach a comparison; `literals` likewise."""

    def __init__(self, machine: Machine) -> None:
        self._machine, spec = machine, machine.spec
        flows = [
            (var, value)
            for _, action in self._actions
            for var, value in _list_assignments(action)
            if value.type == ex.TEXT
        ]
        flows += [
            (ex.Var("field", name, ex.TEXT), ex.make_text(decl.default))
            for name, decl in spec.fields.items()
            if decl.type == ex.TEXT
        ]
        self.texts, self.literals = find_compared_texts(self._list_expressions(), flows)

    @cached_property
    def _actions(self) -> list[tuple[Event | None, Action]]:
        machine = self._machine
        actions: list[tuple[Event | None, Action]] = [(None, machine.initial_action)]
        actions += [(None, rule.action) for rule in machine.rules]
        for name, branches in machine.branches.items():
            for branch in branches:
                results = (branch.action, *(check.result for check in branch.admission_checks))
                actions += [(machine.spec.events[name], x) for x in results if type(x) is Action]
        return actions

    def _list_expressions(self) -> Iterator[ex.Expr]:
        machine, spec = self._machine, self._machine.spec
        for branches in machine.branches.values():
            for branch in branches:
                yield from _list_branch_expressions(branch)
        for action in (machine.initial_action, *(rule.action for rule in machine.rules)):
            yield from action.list_expressions()
        yield from (rule.when for rule in machine.rules)
        yield from (x for alarm in spec.alarms.values() for x in (alarm.when, alarm.after))
        yield from (x for each in spec.invariants.values() for x in (each.when, each.then) if x)
        yield from (claim.value for claim in spec.possible.values())
        yield from (budget.limit for budget in spec.budgets.values())
        for effect, child in spec.children.items():
            for _, emit in self.list_emits(effect):
                yield from bind_arguments(child.limits, emit.args).values()
        yield from spec.measure

    def is_encoded(self, var: ex.Var) -> bool:
        return is_encodable(var.type) or (var.type == ex.TEXT and var in self.texts)

    def list_emits(self, effect: str) -> list[tuple[Event | None, Emit]]:
        return self._emits.get(effect, [])

    @cached_property
    def _emits(self) -> dict[str, list[tuple[Event | None, Emit]]]:
        emits: dict[str, list[tuple[Event | None, Emit]]] = {}
        for event, action in self._actions:
            for emit in action.emit:
                emits.setdefault(emit.effect, []).append((event, emit))
        return emits

    @cached_property
    def _settlement_nodes(self) -> dict[str, list[ex.Expr]]:
        """By effect, every node of each expression of the events that settle it."""
        nodes: dict[str, list[ex.Expr]] = {effect: [] for effect in self._machine.spec.ticketed}
        for name, event in self._machine.spec.events.items():
            for effect in event.settles:
                for branch in self._machine.branches[name]:
                    for expression in _list_branch_expressions(branch):
                        nodes[effect] += ex.walk_expression(expression)
        return nodes

    def list_read_arguments(self, effect: str) -> list[str]:
        """The effect's arguments that are summed, or that a settling event reads."""
        spec, nodes = self._machine.spec, self._settlement_nodes[effect]
        read = {node.name for node in nodes if isinstance(node, ex.Var) and node.kind == "ticket"}
        return [
            name
            for name, decl in spec.effects[effect].args.items()
            if (effect, name) in spec.sums
            or (name in read and self.is_encoded(ex.Var("ticket", name, decl.type)))
        ]

    @cached_property
    def ticket_comparisons(self) -> dict[str, list[ex.Op]]:
        """By effect, the tests on its tickets, and on the tickets that are computed from them."""
        comparisons = {
            effect: list(
                dict.fromkeys(
                    node
                    for node in nodes
                    if isinstance(node, ex.Op) and node.op in ex.COMPARISONS
                    if _collect_ticket_variables(node) and self._declares_arguments(effect, node)
                )
            )
            for effect, nodes in self._settlement_nodes.items()
        }
        pending = [(effect, test) for effect, tests in comparisons.items() for test in tests]
        for effect, test in pending:
            for event, emit in self.list_emits(effect):
                earlier = _substitute_ticket(test, emit)
                read = _collect_ticket_variables(earlier)
                for source in event.settles if event and isinstance(earlier, ex.Op) else ():
                    is_new = not read <= _collect_ticket_variables(*comparisons[source])
                    if is_new and self._declares_arguments(source, earlier):
                        assert isinstance(earlier, ex.Op)
                        comparisons[source].append(earlier)
                        pending.append((source, earlier))
        return comparisons

    def _declares_arguments(self, effect: str, test: ex.Expr) -> bool:
        """Whether `effect` declares each ticket argument that `test` reads, with that type.

        In a product machine, an event that settles several effects has branches for each one.
        """
        decls = self._machine.spec.effects[effect].args
        return all(
            var.name in decls and decls[var.name].type.kind == var.type.kind
            for var in _collect_ticket_variables(test)
        )


def _collect_ticket_variables(*expressions: ex.Expr) -> set[ex.Var]:
    return {var for x in expressions for var in ex.collect_variables(x) if var.kind == "ticket"}


def _substitute_ticket(expression: ex.Expr, emit: Emit) -> ex.Expr:
    """The expression for the ticket that `emit` opens, over what the emitting action reads."""
    return ex.substitute_variables(
        expression, lambda var: emit.args[var.name] if var.kind == "ticket" else var
    )


def _list_assignments(action: Action) -> Iterator[tuple[ex.Var, ex.Expr]]:
    yield from action.assign.items()
    for emit in action.emit:
        yield from ((ex.Var("ticket", name, x.type), x) for name, x in emit.args.items())


def _list_branch_expressions(branch: Branch) -> Iterator[ex.Expr]:
    yield branch.when
    yield from branch.action.list_expressions()
    yield from (amount for _, amount in branch.action.amounts)
    for check in branch.admission_checks:
        yield check.when
        yield from check.result.list_expressions() if isinstance(check.result, Action) else ()
