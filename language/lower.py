"""From a spec to the core: cases, stop rules, `entry` and `exit`, `reason` and sums of tickets."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from . import budgets
from . import expr as ex
from .core import Action, Branch, Emit, Machine, Rule
from .expr import BOOL, FALSE, INT, Expr, Var
from .model import NO_REASON, Case, Emission, Event, Group, Spec, Status, StatusAction, StopRule
from .timers import add_clock

# Called with each action that `entry` or `exit` extends, and the line of that extension.
SizeCheck = Callable[[Action, int], None]


def lower_spec(spec: Spec, check_size: SizeCheck | None = None) -> Machine:
    return add_clock(_Lowering(spec, check_size).build_machine())


def bind_arguments(amounts: Mapping[str, Expr], args: Mapping[str, Expr]) -> frozendict[str, Expr]:
    """An effect's amounts, with each `args.NAME` replaced by what an emission passes."""

    def bind_argument(var: Var) -> Expr:
        return args[var.name] if var.kind == "args" else var

    return frozendict({n: ex.substitute_variables(x, bind_argument) for n, x in amounts.items()})


def clear_denials(expr: Expr) -> Expr:
    """The expression as a human event reads it: with no budget denied."""
    return ex.substitute_variables(expr, lambda var: FALSE if var.kind == "denied" else var)


def _make_increments(kind: ex.VarKind, amounts: list[tuple[str, Expr]]) -> dict[Var, Expr]:
    totals = {Var(kind, name, INT): x for name, x in budgets.sum_by_name(amounts).items()}
    return {var: ex.make_sum(var, total) for var, total in totals.items()}


class _Lowering:
    def __init__(self, spec: Spec, check_size: SizeCheck | None) -> None:
        self.spec, self.check_size = spec, check_size
        # Whatever many cases have in common is built once.
        self.ticketed = frozenset(spec.ticketed)
        self.exhaustion = {name: budgets.lower_exhaustion(b) for name, b in spec.budgets.items()}
        self.cleared_denials = {Var("denied", name, BOOL): FALSE for name in spec.budgets}
        owners: list[Status | Group] = [*spec.statuses.values(), *spec.groups.values()]
        self.has_status_actions = any(owner.entry or owner.exit for owner in owners)
        self.summed_arguments: dict[str, list[str]] = {}
        for effect, argument in spec.sums:
            self.summed_arguments.setdefault(effect, []).append(argument)

    def build_machine(self) -> Machine:
        spec = self.spec
        computed = {n: d.initial for n, d in spec.fields.items() if d.initial is not None}
        entries = self.list_status_actions(None, spec.initial)
        creation = self.append_status_actions(
            self.build_action(spec.initial, computed, ()), entries
        )
        return Machine(
            spec,
            frozendict(self.compute_initial_values()),
            frozendict({name: tuple(self.lower_event(e)) for name, e in spec.events.items()}),
            tuple(rule for stop_rule in spec.stop for rule in self.lower_rule(stop_rule)),
            replace(creation, to=None),
        )

    def compute_initial_values(self) -> dict[Var, Any]:
        spec = self.spec
        values: dict[Var, Any] = {spec.status: spec.initial, spec.reason: NO_REASON}
        for name, decl in spec.fields.items():
            values[Var("field", name, decl.type)] = decl.default
            if decl.type.kind == "log":
                values[Var("len", name, INT)] = 0
        for name in spec.budgets:
            values |= {Var("used", name, INT): 0, Var("held", name, INT): 0}
            values |= {Var("overrun", name, INT): 0, Var("denied", name, BOOL): False}
        values |= {Var("open", name, INT): 0 for name in spec.ticketed}
        return values | {ex.make_argument_sum(*pair): 0 for pair in spec.sums}

    def lower_rule(self, rule: StopRule) -> Iterator[Rule]:
        action = self.build_action(rule.to, rule.set, rule.emit)
        reason = {self.spec.reason: ex.make_symbol(rule.name)}
        action = replace(action, assign=action.assign | reason)
        for sources, extended in self.split_by_status_actions(rule.sources, action):
            yield Rule(rule.name, sources, rule.when, extended)

    def lower_event(self, event: Event) -> Iterator[Branch]:
        settlement = budgets.lower_settlement(self.spec, event)
        for index, case in enumerate(event.cases):
            whole = self.lower_case(event, index, settlement)
            parts = self.split_by_status_actions(case.sources, whole.action, event.settles)
            for sources, action in parts:
                branch = replace(whole, sources=sources, action=action)
                yield self.apply_human_rules(branch) if event.by == "human" else branch

    def lower_case(self, event: Event, index: int, settlement: dict[Var, Expr]) -> Branch:
        spec, case = self.spec, event.cases[index]
        action = self.build_action(case.to, case.set, case.emit)
        spent = list(case.spend.items())
        for emit in action.emit:
            spent += bind_arguments(spec.effects[emit.effect].spend, emit.args).items()
        reserved = [hold for emit in action.emit for hold in (emit.holds or {}).items()]

        assign = dict(action.assign) | self.lower_reason(event, case) | settlement
        for effect in event.settles:
            for argument in self.summed_arguments.get(effect, ()):
                total = ex.make_argument_sum(effect, argument)
                share = Var("settled", total.name, INT)
                assign[total] = ex.make_difference(assign.get(total, total), share)
        assign |= _make_increments("used", spent) | _make_increments("held", reserved)
        for name in case.reset:
            assign |= budgets.lower_reset(name)

        request = budgets.sum_by_name(spent + reserved)
        checks = [
            check
            for name, check in (self.exhaustion.items() if request and event.is_loop else ())
            if name in request or spec.budgets[name].on_shortfall == "deny"
        ]
        checks += budgets.lower_admission(spec, request)
        all_amounts = (*spent, *reserved, *event.charge.items())
        action = Action(case.to, frozendict(assign), case.append, action.emit, all_amounts)
        renews = case.renews_epoch is not None
        return Branch(index, case.sources, case.when, tuple(checks), action, renews)

    def build_action(
        self, to: str | None, fields: Mapping[str, Expr], emissions: tuple[Emission, ...]
    ) -> Action:
        """The part that cases, stop rules, `entry` and `exit` have in common."""
        spec, emits, added = self.spec, [], []
        assign = {Var("field", name, spec.fields[name].type): x for name, x in fields.items()}
        for emission in emissions:
            name, args = emission.effect, emission.args
            holds = bind_arguments(spec.effects[name].reserve, args)
            emits.append(Emit(name, args, holds if name in self.ticketed else None))
            for argument in self.summed_arguments.get(name, ()):
                added.append((ex.make_argument_sum(name, argument).name, args[argument]))
        assign |= _make_increments("sum", added)
        return Action(to, frozendict(assign), emit=tuple(emits))

    def lower_reason(self, event: Event, case: Case) -> dict[Var, Expr]:
        spec = self.spec
        if case.to is None or case.sources == (case.to,):
            return {}
        if spec.statuses[case.to].kind == "active":
            resumes = any(spec.statuses[source].kind != "active" for source in case.sources)
            return {spec.reason: ex.make_symbol(NO_REASON)} if resumes else {}
        reason: Expr = ex.make_symbol(event.name)
        if case.to in case.sources:
            # An event that finds the run there already did not bring it there.
            stays = ex.make_comparison("==", spec.status, ex.make_symbol(case.to))
            reason = ex.Op("if", (stays, spec.reason, reason), spec.reason.type)
        return {spec.reason: reason}

    def apply_human_rules(self, branch: Branch) -> Branch:
        """A human event starts an epoch, and clears every denial before the state is read."""
        if not self.cleared_denials:
            return replace(branch, renews=True)

        action = branch.action.map_expressions(clear_denials)
        return replace(
            branch,
            when=clear_denials(branch.when),
            admission_checks=tuple(
                replace(check, when=clear_denials(check.when)) for check in branch.admission_checks
            ),
            action=replace(action, assign=action.assign | self.cleared_denials),
            renews=True,
        )

    def split_by_status_actions(
        self, sources: tuple[str, ...], action: Action, settles: tuple[str, ...] = ()
    ) -> Iterator[tuple[tuple[str, ...], Action]]:
        """Partition `sources` by the `exit` and `entry` actions that follow `action` from there."""
        if action.to is None or not self.has_status_actions or not sources:
            yield sources, action
            return
        partition: dict[tuple[int, ...], tuple[list[str], list[StatusAction]]] = {}
        for source in sources:
            following = self.list_status_actions(source, action.to)
            partition.setdefault(tuple(map(id, following)), ([], following))[0].append(source)
        for members, following in partition.values():
            yield tuple(members), self.append_status_actions(action, following, settles)

    def list_status_actions(self, source: str | None, target: str) -> list[StatusAction]:
        """The exits from `source`, innermost first, then the entries, outermost first."""
        old = self.spec.list_ancestry(source) if source else []
        new = self.spec.list_ancestry(target)
        shared = {owner.name for owner in old} & {owner.name for owner in new}
        exits = [owner.exit for owner in reversed(old) if owner.exit and owner.name not in shared]
        return exits + [owner.entry for owner in new if owner.entry and owner.name not in shared]

    def append_status_actions(
        self, action: Action, following: list[StatusAction], settles: tuple[str, ...] = ()
    ) -> Action:
        for item in following:
            action = self.compose_actions(
                action, self.build_action(None, item.set, item.emit), settles
            )
            if self.check_size:
                self.check_size(action, item.line)
        return action

    def compose_actions(self, first: Action, second: Action, settles: tuple[str, ...]) -> Action:
        """One action that applies `first`, and then `second` to the state that `first` produced."""
        opened = Counter(emit.effect for emit in first.emit)

        def read_after_first(var: Var) -> Expr:
            if var.kind == "status" and first.to:
                return ex.make_symbol(first.to)
            if var.kind == "len" and var.name in first.append:
                return ex.make_sum(var, ex.Const(1, INT))
            if var.kind != "open":
                return first.assign.get(var, var)
            count: Expr = var
            if opened[var.name]:
                count = ex.make_sum(count, ex.Const(opened[var.name], INT))
            if var.name in settles:
                count = ex.make_difference(count, Var("settled", var.name, INT))
            return count

        second = second.map_expressions(lambda x: ex.substitute_variables(x, read_after_first))
        return replace(first, assign=first.assign | second.assign, emit=first.emit + second.emit)
