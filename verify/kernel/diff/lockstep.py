"""The lockstep product: the old machine, with a probe event for each possible change.

A probe leads to `SINK`, and is accepted exactly where its change shows. While the machines agree
they share their variables. If a probe reads a variable that only the new machine has, the probes
start from the phase `PAIRED`: a copy of the old machine that also updates those variables, and
refuses each step on which the machines diverge.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ....language import expr as ex
from ....language.core import Action, AdmissionCheck, Branch, Emit, Machine, Refusal, Rule
from .product import OLD, PAIRED, PROBE, SINK, START, ProductBuilder
from .rewrite import map_actions
from .steps import Call, CallComparison, StepComparator
from .symbolic import SymbolicState

_DIVERGED = Refusal("guard", "the machines diverge")


class Probe(NamedTuple):
    """An event with the inputs of the old `event`, accepted where one of `guards` holds."""

    event: str | None  # as in each `Call` of `guards`
    ticket: str | None  # likewise
    guards: dict[Call, ex.Expr]
    reads_new_state: bool = True


def build_lockstep_product(comparator: StepComparator, probes: Sequence[Probe]) -> Machine:
    """The event of `probes[n]` is named `PROBE` followed by `n`."""
    builder = ProductBuilder(comparator)
    pairing = _Pairing(comparator, builder)
    is_paired = pairing.is_read_by(guard for probe in probes for guard in probe.guards.values())
    if is_paired:
        pairing.add_phase()
    for number, probe in enumerate(probes):
        prefix = PAIRED if is_paired and probe.reads_new_state else OLD
        branches = [
            Branch(
                0,
                (START if call.event is None else prefix + call.status,),
                guard,
                (),
                Action(SINK),
                True,
            )
            for call, guard in probe.guards.items()
        ]
        settles = (probe.ticket,) if probe.ticket else ()
        builder.add_event(f"{PROBE}{number}", probe.event, branches, settles=settles)
    return builder.build_machine()


class _Pairing:
    """Builds the phase `PAIRED`."""

    def __init__(self, comparator: StepComparator, builder: ProductBuilder) -> None:
        self._comparator, self._builder, self._mapping = comparator, builder, comparator.mapping
        mapping, effects = self._mapping, self._mapping.target.spec.effects
        # By effect, the arguments and holds that its tickets have only in the new machine.
        self._ticket_parts = {
            name: [
                *(
                    ex.Var("ticket", n, d.type)
                    for n, d in effects[name].args.items()
                    if n not in passed
                ),
                *(
                    ex.Var("hold", b, ex.INT)
                    for b in effects[name].reserve
                    if b not in mapping.base.spec.budgets
                ),
            ]
            for name, passed in mapping.effect_arguments.items()
            if name in mapping.base.spec.ticketed
        }
        self._added = {*mapping.added_variables}
        for effect, parts in self._ticket_parts.items():
            self._added.update(parts, (ex.make_argument_sum(effect, part.name) for part in parts))
        # A stop rule's ticket gets each such part from a variable, which the event sets. The value
        # is the effect, the part, and the index of the emission counted from the end of the step.
        self._forwarded: dict[ex.Var, tuple[str, ex.Var, int]] = {}

    def is_read_by(self, guards: Iterable[ex.Expr]) -> bool:
        """Whether one of `guards` reads a variable that only the new machine has."""
        variables = (var for guard in guards for var in ex.collect_variables(guard))
        return bool(self._added) and not self._added.isdisjoint(variables)

    def add_phase(self) -> None:
        rules = [self._extend_rule(rule) for rule in self._mapping.base.rules]
        if self._mapping.can_load:
            self._builder.add_upgrade(PAIRED, {})
        self._builder.add_old_phase(PAIRED, rules, self._extend_branch)

    def _extend_rule(self, rule: Rule) -> Rule:
        emits = list(rule.action.emit)
        for index in range(-len(emits), 0):
            effect = emits[index].effect
            for part in self._ticket_parts.get(effect, ()):
                var = ex.Var("field", f"next{-index}!{effect}!{part.kind}!{part.name}", part.type)
                self._forwarded[var] = effect, part, index
                decl = self._builder.effects[effect].args.get(part.name)
                self._builder.initial_values[var] = (
                    decl.default if decl and part.kind == "ticket" else 0
                )
                emits[index] = _set_part(emits[index], part, var)
        return replace(rule, action=replace(rule.action, emit=tuple(emits)))

    def _extend_branch(self, call: Call, branch: Branch) -> Iterator[Branch]:
        events = self._mapping.base.spec.events
        for ticket in (call.event and events[call.event].settles) or (None,):
            comparison = self._comparator.compare_call(call._replace(ticket=ticket))
            if comparison.is_comparable != ex.FALSE:
                diverges = ex.make_disjunction(
                    *(x.condition for x in comparison.divergences if x.code != "call-accepted")
                )
                checks = (
                    AdmissionCheck(ex.make_negation(comparison.is_comparable), _DIVERGED),
                    AdmissionCheck(diverges, _DIVERGED),
                )
                extended = map_actions(branch, partial(self._extend_action, comparison, branch))
                yield replace(
                    extended,
                    when=ex.make_conjunction(comparison.precondition, branch.when),
                    admission_checks=checks + extended.admission_checks,
                )

    def _extend_action(self, comparison: CallComparison, branch: Branch, action: Action) -> Action:
        select = partial(
            comparison.select_new_value, (branch.case_index, action is not branch.action)
        )
        values = {
            var: select(partial(SymbolicState.evaluate_expression, expr=var))
            for var in self._mapping.added_variables
            if var.type != ex.LOG
        }
        values |= {
            var: select(partial(_get_part, *source)) for var, source in self._forwarded.items()
        }
        emits = list(action.emit)
        for index, emit in enumerate(action.emit):
            for part in self._ticket_parts.get(emit.effect, ()):
                if value := select(partial(_get_part, emit.effect, part, index)):
                    emits[index] = _set_part(emits[index], part, value)
        assign = {var: value for var, value in values.items() if value and value != var}
        return replace(action, assign=action.assign | assign, emit=tuple(emits))


def _get_part(effect: str, part: ex.Var, index: int, state: SymbolicState) -> ex.Expr | None:
    """An argument or hold of the emission at `index`, if that is one of `effect`."""
    emitted = state.emitted
    if not (-len(emitted) <= index < len(emitted) and emitted[index].effect == effect):
        return None
    emit = emitted[index]
    values = emit.args if part.kind == "ticket" else emit.holds
    return values.get(part.name) if values else None


def _set_part(emit: Emit, part: ex.Var, value: ex.Expr) -> Emit:
    if part.kind == "ticket":
        return replace(emit, args=emit.args | {part.name: value})
    return replace(emit, holds=(emit.holds or frozendict()) | {part.name: value})
