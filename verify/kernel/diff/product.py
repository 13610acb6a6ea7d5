"""Builds product machines: core machines in which a run of the old spec can be upgraded.

A product has phases. Each is a copy of a machine, with a prefix on its statuses, events and stop
rules. Every run starts in `START`, and a creation event takes it to a phase. The phase `OLD` is the
old machine. The event `UPGRADE` leads from there to a second phase.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ....language import expr as ex
from ....language.core import Action, Branch, Emit, Machine, Rule
from ....language.model import Case, Decl, Effect, Event, Status
from .mapping import make_literal, make_no_ticket_test
from .rewrite import map_actions
from .steps import Call, StepComparator
from .symbolic import bind_expression, conjoin_cubes

# A name in a spec may hold a plain space, but not a no-break space.
OLD, PAIRED, PROBE, START, SINK, UPGRADE = (
    f"{name}\N{NO-BREAK SPACE}" for name in ("old", "paired", "probe", "start", "sink", "upgrade")
)
NEW = ""  # the prefix of the phase that is the new machine
# Stop rules do not run when a state is loaded. This suspends those that may hold, for that step.
IS_LOADED = ex.Var("field", "is!loaded", ex.BOOL)

_EXEMPT = "`can_finish` applies only after the upgrade"
_NO_EVENT = Event(name="", by="human", args=frozendict(), settles=(), charge=frozendict(), cases=())

# Returns the branches that replace one whose only source is the status of the call.
BranchExtension = Callable[[Call, Branch], Iterable[Branch]]


class ProductBuilder:
    """Starts with the phase `OLD`. Its tickets have the arguments and holds of both specs."""

    def __init__(self, comparator: StepComparator) -> None:
        self._comparator, self._mapping = comparator, comparator.mapping
        base, target = self._mapping.base, self._mapping.target
        self.effects = _merge_effects(base.spec.effects, target.spec.effects)
        self._sums = tuple(dict.fromkeys(base.spec.sums + target.spec.sums))
        self.params = self._declare_params()
        self.initial_values = _merge_variables(target.initial_values, base.initial_values)
        self._statuses = {START: Status(name=START, kind="active", endless=_EXEMPT)}
        self._statuses[SINK] = Status(name=SINK, kind="terminal")
        self._events: dict[str, Event] = {}
        self._branches: dict[str, tuple[Branch, ...]] = {}
        self._rules: list[Rule] = []
        self._overdue: set[tuple[str, str]] = set()  # each suspended stop rule, with a status
        self._suspending: set[str] = set()  # those statuses
        self.add_old_phase(OLD, base.rules, lambda _, branch: [branch])

    def _declare_params(self) -> dict[str, Decl]:
        base, target = self._mapping.base.spec, self._mapping.target.spec
        return _require_changed_defaults(base.params | self._mapping.required_params, target.params)

    def add_event(
        self, name: str, old_name: str | None, branches: Iterable[Branch], **changes: Any
    ) -> None:
        """Add an event with the inputs of the old event `old_name`. It never counts as work."""
        event = self._mapping.base.spec.events[old_name] if old_name else _NO_EVENT
        if call := self._mapping.calls.get(old_name or ""):
            new_args = self._mapping.target.spec.events[call[0]].args
            event = replace(event, args=frozendict(_require_changed_defaults(event.args, new_args)))
        self._branches[name] = tuple(replace(b, case_index=0, renews=True) for b in branches)
        case = Case(
            sources=tuple(dict.fromkeys(s for b in self._branches[name] for s in b.sources)),
            when=ex.TRUE,
            to=None,
            set=frozendict(),
            append=frozendict(),
            spend=frozendict(),
            emit=(),
            renews_epoch=None,
            line=event.line,
        )
        self._events[name] = replace(event, name=name, by="human", cases=(case,), **changes)

    def add_old_phase(self, prefix: str, rules: Iterable[Rule], extend: BranchExtension) -> None:
        """Add a copy of the old machine with `rules`, and its creation event, named `prefix`."""
        base = self._mapping.base
        for name, declaration in base.spec.statuses.items():
            self._statuses[prefix + name] = replace(declaration, endless=_EXEMPT)
        for rule in rules:
            for status in rule.sources:
                action = self._complete_action(_relocate_action(rule.action, prefix, status))
                when = _bind_status(rule.when, status)
                self._add_rule(Rule(prefix + rule.name, (prefix + status,), when, action))
        initial = base.spec.initial
        creation = Branch(
            0, (initial,), ex.TRUE, (), replace(base.initial_action, to=initial), True
        )
        for name, branches in (base.branches | {"": (creation,)}).items():
            settles = base.spec.events[name].settles if name else ()
            copies = [
                self._complete_branch(_relocate_branch(extended, prefix, status), settles)
                for branch in branches
                for status in branch.sources
                for extended in extend(
                    Call(name or None, status), replace(branch, sources=(status,))
                )
            ]
            copies = copies if name else [replace(copy, sources=(START,)) for copy in copies]
            self.add_event(prefix + name, name or None, copies)

    def add_new_phase(self) -> None:
        """Add the new machine under its own names. Its params become params of the product."""
        mapping, target = self._mapping, self._mapping.target
        self._statuses |= target.spec.statuses
        self._events |= target.spec.events
        for rule in target.rules:
            action = self._complete_action(rule.action, is_old=False)
            for status in rule.sources:
                self._add_rule(Rule(rule.name, (status,), rule.when, action))
        for name, branches in target.branches.items():
            settles = target.spec.events[name].settles
            self._branches[name] = tuple(self._complete_branch(b, settles, False) for b in branches)
        equations = []
        for var, value in (mapping.carried | mapping.default_params).items():
            if var.kind == "param" and var != value:
                decl = replace(target.spec.params[var.name], type=value.type, required=False)
                if isinstance(value, ex.Const) and type(value.value) is int:
                    decl = replace(decl, min=value.value, max=value.value)
                elif value.type.kind == "enum":
                    decl = replace(decl, default=value.type.values[0])
                self.params[var.name] = decl
                if mapping.new.spec.params[var.name].type != ex.DATA:  # which no condition reads
                    equations.append(ex.make_comparison("==", var, value))
        [creation] = self._branches[OLD]
        self._branches[OLD] = (replace(creation, when=ex.make_conjunction(*equations)),)

    def add_upgrade(
        self, prefix: str, assign: Mapping[ex.Var, ex.Expr], args: Mapping[str, Decl] = frozendict()
    ) -> None:
        """Add `UPGRADE` to the phase `prefix`, which is added next. It applies `assign`."""
        mapping, branches = self._mapping, []
        unloadable = [
            make_no_ticket_test(mapping.base_names["effects"][name])
            for name in mapping.old.spec.ticketed
            if any(when == ex.TRUE for _, _, when in mapping.list_effect_rejections(name))
        ]
        guard = ex.make_conjunction(mapping.is_representable, *unloadable)
        params = mapping.carried | mapping.default_params
        computed = {
            var: ex.substitute_variables(initial, params.__getitem__)
            for var in mapping.added_variables
            if var.kind == "field" and (initial := mapping.target.spec.fields[var.name].initial)
        }
        for status in mapping.base.spec.statuses:
            if new_status := mapping.get_successor("statuses", status):
                to = new_status if prefix == NEW else prefix + status
                overdue = {(prefix + name, to) for name in self._list_overdue_rules(prefix, status)}
                self._overdue |= overdue
                flag = {IS_LOADED: ex.TRUE} if overdue else {}
                bound = {var: _bind_status(value, status) for var, value in assign.items()}
                action = Action(to, frozendict({**computed, **bound, **flag}))
                branches.append(Branch(0, (OLD + status,), guard, (), action, True))
        self._suspending = {status for _, status in self._overdue}
        self.initial_values |= {IS_LOADED: False} if self._overdue else {}
        self.add_event(UPGRADE, None, branches, args=frozendict(args))

    def _list_overdue_rules(self, prefix: str, status: str) -> Iterator[str]:
        """The stop rules of the phase `prefix` that may hold in a run stored in `status`."""
        old, new = self._comparator.create_states(Call("", status))
        loaded = new if new and prefix == NEW else old
        # The rules do not run again after one has fired, so any may hold in its target.
        is_rule_target = any(rule.action.to == status for rule in old.machine.rules)
        at_rest = [outcome.condition for outcome in old.outcomes if outcome.action is None]
        for rule in loaded.machine.rules:
            if loaded.status in rule.sources and rule.action.to != loaded.status:
                holds = loaded.evaluate_condition(rule.when)
                if is_rule_target or any(conjoin_cubes(x, holds) is not None for x in at_rest):
                    yield rule.name

    def _add_rule(self, rule: Rule) -> None:
        if (rule.name, rule.sources[0]) in self._overdue:
            rule = replace(rule, when=ex.make_conjunction(ex.make_negation(IS_LOADED), rule.when))
        previous = self._rules[-1] if self._rules else None
        if previous and (previous.name, previous.when, previous.action) == (
            rule.name,
            rule.when,
            rule.action,
        ):
            rule = replace(rule, sources=self._rules.pop().sources + rule.sources)
        self._rules.append(rule)

    def _complete_branch(
        self, branch: Branch, settles: tuple[str, ...], is_old: bool = True
    ) -> Branch:
        flag = {} if self._suspending.isdisjoint(branch.sources) else {IS_LOADED: ex.FALSE}

        def complete_action(action: Action) -> Action:
            action = self._complete_action(action, settles, is_old)
            return replace(action, assign=action.assign | flag)

        return map_actions(branch, complete_action)

    def _complete_action(
        self, action: Action, settles: tuple[str, ...] = (), is_old: bool = True
    ) -> Action:
        """`action`, with every argument and hold on its tickets, and an update of every sum."""
        emits = []
        for emit in action.emit:
            effect = self.effects[emit.effect]
            args = {name: make_literal(d.default, d.type) for name, d in effect.args.items()}
            converted = self._mapping.effect_arguments.get(emit.effect, {}) if is_old else {}
            args |= {name: bind_expression(x, emit.args) for name, x in converted.items()}
            zeros = frozendict.fromkeys(effect.reserve, ex.ZERO)
            holds = None if emit.holds is None else zeros | emit.holds
            emits.append(Emit(emit.effect, frozendict(args) | emit.args, holds))
        assign = {var: value for var, value in action.assign.items() if var.kind != "sum"}
        for effect_name, argument in self._sums:
            total: ex.Expr = (var := ex.make_argument_sum(effect_name, argument))
            for emit in emits:
                if emit.effect == effect_name and emit.holds is not None:
                    total = ex.make_sum(total, emit.args[argument])
            if effect_name in settles:
                total = ex.make_difference(total, ex.Var("settled", var.name, ex.INT))
            assign |= {} if total is var else {var: total}
        return replace(action, assign=frozendict(assign), emit=tuple(emits))

    def build_machine(self) -> Machine:
        base, target = self._mapping.base, self._mapping.target
        has_new_phase = target.spec.initial in self._statuses
        spec = replace(
            target.spec,
            params=frozendict(self.params),
            fields=base.spec.fields | target.spec.fields,
            budgets=base.spec.budgets | target.spec.budgets,
            initial=START,
            statuses=frozendict(self._statuses),
            effects=frozendict(self.effects),
            events=frozendict(self._events),
            alarms=target.spec.alarms if has_new_phase else frozendict(),
            sums=self._sums,
        )
        # An old timer event is an ordinary event here, which tests the clock in its guard.
        timers = {name: replace(timer, event="") for name, timer in base.timers.items()}
        return Machine(
            spec,
            frozendict(self.initial_values) | {spec.status: START},
            frozendict(self._branches),
            tuple(self._rules),
            timers=frozendict(timers) | (target.timers if has_new_phase else {}),
        )


def _merge_types(left: ex.Type, right: ex.Type) -> ex.Type:
    return ex.Type(left.kind, tuple(dict.fromkeys(left.values + right.values)))


def _merge_variables(*machines: Mapping[ex.Var, Any]) -> dict[ex.Var, Any]:
    """The last initial value of each variable, with a type that has all its values."""
    merged: dict[ex.Var, tuple[ex.Type, Any]] = {}
    for var, value in (item for initial_values in machines for item in initial_values.items()):
        merged[var] = _merge_types(var.type, merged.get(var, (var.type,))[0]), value
    return {ex.Var(var.kind, var.name, type): value for var, (type, value) in merged.items()}


def _merge_effects(old: Mapping[str, Effect], new: Mapping[str, Effect]) -> dict[str, Effect]:
    effects = {**old, **new}
    for name in filter(new.__contains__, old):
        args = dict(old[name].args | new[name].args)
        for arg, decl in old[name].args.items():
            args[arg] = replace(args[arg], type=_merge_types(decl.type, args[arg].type))
        for arg, decl in new[name].args.items():  # it may be converted from one that was renamed
            if source := old[name].args.get(f"was!{arg}"):
                is_enum = source.type.kind == decl.type.kind == "enum"
                args[arg] = (
                    replace(decl, type=_merge_types(decl.type, source.type)) if is_enum else decl
                )
        reserve = old[name].reserve | new[name].reserve
        effects[name] = replace(new[name], args=frozendict(args), reserve=reserve)
    return effects


def _require_changed_defaults(old: Mapping[str, Decl], new: Mapping[str, Decl]) -> dict[str, Decl]:
    """`old`, in which a trace must give each value whose default is not that of `new`."""
    return dict(old) | {
        name: replace(decl, required=True)
        for name, decl in old.items()
        if name in new and (new[name].required or new[name].default != decl.default)
    }


def _bind_status(expr: ex.Expr, status: str) -> ex.Expr:
    if not any(var.kind == "status" for var in ex.collect_variables(expr)):
        return expr
    symbol = ex.make_symbol(status)
    return ex.substitute_variables(expr, lambda var: symbol if var.kind == "status" else var)


def _relocate_action(action: Action, prefix: str, status: str) -> Action:
    bound = action.map_expressions(lambda expr: _bind_status(expr, status))
    return replace(bound, to=action.to and prefix + action.to)


def _relocate_branch(branch: Branch, prefix: str, status: str) -> Branch:
    """A branch from `status` in the phase `prefix`, where `status` keeps its unprefixed value."""
    checks = tuple(replace(c, when=_bind_status(c.when, status)) for c in branch.admission_checks)
    when, sources = _bind_status(branch.when, status), (prefix + status,)
    branch = replace(branch, sources=sources, when=when, admission_checks=checks)
    return map_actions(branch, lambda action: _relocate_action(action, prefix, status))
