"""Loop acceleration: any number of iterations as one macro-transition."""

import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from ...language.trace import MAX_STEPS
from ..kernel.invariants import InductiveInvariant
from ..kernel.transition_system import Edge
from ..smt import terms as t
from ..smt.terms import Term
from .linearization import resolve_branches
from .paths import PathItem, PathLoop, PathStep

_MAX_TEXT = 30_000


class SymbolicPathItem(NamedTuple):
    """An item whose inputs and count are still terms."""

    edge: Edge | None
    inputs: Mapping[Term, Term]
    times: Term = t.ONE
    parts: tuple[SymbolicPathItem, ...] = ()

    def substitute_values(self, values: Mapping[Term, Term]) -> SymbolicPathItem:
        inputs = {name: t.substitute(value, values) for name, value in self.inputs.items()}
        parts = tuple(part.substitute_values(values) for part in self.parts)
        return SymbolicPathItem(self.edge, inputs, t.substitute(self.times, values), parts)

    def instantiate_item(self, model: t.Valuation) -> PathItem:
        if self.edge:
            return PathStep(
                self.edge, {v: t.evaluate_term(x, model) for v, x in self.inputs.items()}
            )
        return PathLoop(
            t.evaluate_term(self.times, model),
            tuple(part.instantiate_item(model) for part in self.parts),
        )


@dataclass(eq=False)
class MacroTransition:
    source: str
    target: str
    guard: Term
    updates: dict[Term, Term]
    inputs: tuple[Term, ...]
    parts: tuple[SymbolicPathItem, ...]
    edges: tuple[Edge, ...]
    length: Term = t.ONE

    @classmethod
    def from_edge(cls, edge: Edge) -> MacroTransition:
        inputs = edge.transition.inputs
        part = SymbolicPathItem(edge, {name: name for name in inputs})
        return cls(
            edge.source, edge.target, edge.condition, dict(edge.updates), inputs, (part,), (edge,)
        )

    def substitute_values(self, values: Mapping[Term, Term]) -> MacroTransition:
        """The macro-transition with some inputs or params replaced."""
        kept = (values.get(name, name) for name in self.inputs)
        return MacroTransition(
            self.source,
            self.target,
            t.substitute(self.guard, values),
            {variable: t.substitute(value, values) for variable, value in self.updates.items()},
            tuple(name for name in kept if name.op == "var"),
            tuple(part.substitute_values(values) for part in self.parts),
            self.edges,
            t.substitute(self.length, values),
        )

    def compose_with(self, other: MacroTransition, same_inputs: bool = False) -> MacroTransition:
        if other.inputs and not same_inputs:
            start = len(self.edges)
            other = other.substitute_values({v: t.add_suffix(v, f"!{start}") for v in other.inputs})
        updates = self.updates | {
            v: t.substitute(x, self.updates) for v, x in other.updates.items()
        }
        if any(len(updates[variable]) > _MAX_TEXT for variable in other.updates):
            raise t.TooLarge
        return MacroTransition(
            self.source,
            other.target,
            t.and_(self.guard, t.substitute(other.guard, self.updates)),
            {variable: value for variable, value in updates.items() if value != variable},
            tuple(dict.fromkeys(self.inputs + other.inputs)),
            self.parts + other.parts,
            self.edges + other.edges,
            t.add(self.length, other.length),
        )

    def repeat_times(self, count: int) -> MacroTransition:
        return reduce(
            lambda done, loop_body: done.compose_with(loop_body, same_inputs=True), [self] * count
        )


def compose_path(items: Sequence[PathItem]) -> MacroTransition | None:
    """Concrete single steps as one macro-transition, which leaves the params open."""
    takes = [item for item in items if isinstance(item, PathStep)]
    if not takes or len(takes) < len(items):
        return None
    macros = [
        MacroTransition.from_edge(take.edge).substitute_values(t.to_constants(take.inputs))
        for take in takes
    ]
    try:
        while len(macros) > 1:
            macros = [
                reduce(MacroTransition.compose_with, macros[i : i + 2])
                for i in range(0, len(macros), 2)
            ]
    except t.TooLarge:
        return None
    return macros[0]


class LoopAccelerator:
    """Finds repeatable cycles, and summarizes each for any number of iterations."""

    def __init__(self, invariant: InductiveInvariant, edges: Sequence[Edge]) -> None:
        self.invariant, self.solver = invariant, invariant.solver
        self.steps = [MacroTransition.from_edge(edge) for edge in edges]
        self.repeatable: list[MacroTransition] = []  # one iteration of each
        self.accelerated: list[MacroTransition] = []
        self._pending = self._enumerate_loops()

    def find_loops(self, resource_limit: int) -> None:
        while self.solver.budget.is_below(resource_limit) and next(self._pending, False):
            self.solver.budget.spent += 1000

    def get_premises(self, macro: MacroTransition) -> list[Term]:
        return [*self.invariant.select_premises(macro.source, macro.guard), macro.guard]

    def _enumerate_loops(self) -> Iterator[bool]:
        """Short cycles first. A summed cycle is itself a step, which gives nested loops."""
        outgoing: dict[str, list[MacroTransition]] = {}
        for step in self.steps:
            outgoing.setdefault(step.source, []).append(step)
        paths: deque[tuple[MacroTransition, tuple[MacroTransition, ...]]] = deque(
            (step, (step,)) for step in self.steps
        )
        tried: set[frozenset[MacroTransition]] = set()
        long_cycles = self._find_shortest_cycles(outgoing)
        for attempt in itertools.count():
            route = next(long_cycles, None) if attempt % 2 or not paths else None
            if route is None and not paths:
                return
            yield True
            try:
                path, used = (
                    (reduce(MacroTransition.compose_with, route), route)
                    if route
                    else paths.popleft()
                )
                if path.guard == t.FALSE:
                    continue
                if path.source == path.target:
                    if frozenset(used) in tried:
                        continue
                    if self.solver.is_unsat(*self.get_premises(path)):
                        continue
                    if self.solver.find_model(*self.get_premises(path.repeat_times(3))) is not None:
                        tried.add(frozenset(used))
                        self.repeatable.append(path)
                        for accelerated in self._accelerate_branches(path):
                            self.accelerated.append(accelerated)
                            outgoing[accelerated.source].append(accelerated)
                            for step in self._select_extensions(
                                accelerated, (accelerated,), outgoing
                            ):
                                paths.append((accelerated.compose_with(step), (accelerated, step)))
                        continue
                if len(used) < 8 and len(paths) < 3000 and not route:
                    paths += [
                        (path.compose_with(s), (*used, s))
                        for s in self._select_extensions(path, used, outgoing)
                    ]
            except t.TooLarge:
                continue

    def _select_extensions(
        self,
        path: MacroTransition,
        used: tuple[MacroTransition, ...],
        outgoing: Mapping[str, list[MacroTransition]],
    ) -> Iterator[MacroTransition]:
        accelerated = any(step.length != t.ONE for step in used)
        is_cycle = path.source == path.target
        touched = path.guard.vars & path.updates.keys()
        for step in outgoing.get(path.target, ()):
            if step in used or (accelerated and step.length != t.ONE):
                continue
            # A closed path that cannot repeat is only helped by a step that renews what it used.
            if not is_cycle or step.target != step.source or touched & step.updates.keys():
                yield step

    def _find_shortest_cycles(
        self, outgoing: Mapping[str, list[MacroTransition]]
    ) -> Iterator[tuple[MacroTransition, ...]]:
        """For each step, the shortest way round through it, however long."""
        for first in self.steps:
            routes: dict[str, tuple[MacroTransition, ...]] = {first.target: (first,)}
            queue = deque([first.target])
            while queue and first.source not in routes:
                location = queue.popleft()
                for step in outgoing.get(location, ()):
                    if step.target not in routes:
                        routes[step.target] = (*routes[location], step)
                        queue.append(step.target)
            if len(routes.get(first.source, ())) > 2:
                yield routes[first.source]

    def _accelerate_branches(self, loop_body: MacroTransition) -> Iterator[MacroTransition]:
        """One for each way that the iteration's conditional updates can go."""
        others: list[Term] = []
        premises = self.get_premises(loop_body.repeat_times(3))
        # The way that it goes in the long run matters most, so ask for that one first.
        strides = {v: t.sub(x, v) for v, x in loop_body.updates.items() if not v.is_bool}
        late = [t.le(t.num(1000), t.mul(v, x)) for v, x in strides.items() if x.op == "const"]
        choices = any(part.op == "ite" for part in t.walk_subterms(*loop_body.updates.values()))
        for branch_number in range(3):
            model = (
                self.solver.find_model(*premises, *late) if choices and not branch_number else None
            )
            model = model or self.solver.find_model(*premises, *others)
            if model is None:
                return
            conditions: list[Term] = []
            resolved = {
                v: resolve_branches(x, model, conditions) for v, x in loop_body.updates.items()
            }
            updates = {v: _unwrap_modulo(v, x, model, conditions) for v, x in resolved.items()}
            guard = t.and_(loop_body.guard, *conditions)
            changed = {v: x for v, x in updates.items() if x != v}
            branch = MacroTransition(
                loop_body.source,
                loop_body.target,
                guard,
                changed,
                loop_body.inputs,
                loop_body.parts,
                loop_body.edges,
            )
            branch.length = loop_body.length
            for pinned in self._fix_inputs(branch):
                accelerated = _accelerate_loop(pinned)
                if (
                    accelerated
                    and self.solver.find_model(*self.get_premises(accelerated)) is not None
                ):
                    yield accelerated
            if not conditions:
                return
            others.append(t.not_(t.and_(*conditions)))

    def _fix_inputs(self, loop_body: MacroTransition) -> Iterator[MacroTransition]:
        """Inputs that the count would multiply are set to their extremes, to stay linear."""
        read = frozenset[Term]().union(
            loop_body.length.vars, *(x.vars for x in loop_body.updates.values())
        )
        inputs = [name for name in loop_body.inputs if name in read]
        assignments: list[dict[Term, Term]] = []
        for extreme in (self.solver.find_upper_bound, self.solver.find_lower_bound):
            premises, values = self.get_premises(loop_body.repeat_times(3)), {}
            for name in inputs:
                if not self.solver.budget.is_below(self.solver.budget.limit):
                    return
                if name.is_bool:
                    is_possible = self.solver.find_model(*premises, name) is not None
                    values[name] = t.make_constant(is_possible and not assignments, True)
                    premises.append(t.eq(name, values[name]))
                    continue
                value = extreme(name, *premises)
                if value is None:
                    value = self.solver.find_lower_bound(name, *premises, t.le(t.ONE, name)) or 0
                values[name] = t.num(value)
                premises.append(t.eq(name, values[name]))
            if values not in assignments:
                assignments.append(values)
                yield loop_body.substitute_values(values)


def _unwrap_modulo(variable: Term, value: Term, model: t.Valuation, conditions: list[Term]) -> Term:
    """A counter that wraps round is a plain one until it does. Adds that as a condition."""
    if value.op != "mod" or variable not in value.vars:
        return value
    wrap_count = t.evaluate_term(value.args[0], model) // value.value
    rest = t.sub(value.args[0], t.num(wrap_count * value.value))
    conditions += [t.le(t.ZERO, rest), t.lt(rest, t.num(value.value))]
    return rest


def _accelerate_loop(loop_body: MacroTransition) -> MacroTransition | None:
    """Three or more iterations, if each variable has a constant stride or derives from such."""
    updates, written = loop_body.updates, loop_body.updates.keys()
    resets = {v: x for v, x in updates.items() if written.isdisjoint(x.vars)}
    steps = {v: t.sub(t.substitute(x, resets), v) for v, x in updates.items() if v not in resets}
    steps = {v: step for v, step in steps.items() if written.isdisjoint(step.vars)}
    followers = {v: t.substitute(x, resets) for v, x in updates.items() if v not in resets | steps}
    if not steps or any(not followers.keys().isdisjoint(x.vars) for x in followers.values()):
        return None
    extra_iterations = t.var(f"laps!{len(loop_body.edges)}!{len(loop_body.inputs)}")

    def get_state_after(iteration_count: Term) -> dict[Term, Term]:
        """The state after this many iterations, at least two, counted from the end of the first."""
        counted, earlier = (
            {v: t.add(v, t.mul(n, step)) for v, step in steps.items()}
            for n in (iteration_count, t.sub(iteration_count, t.ONE))
        )
        return resets | counted | {v: t.substitute(x, earlier) for v, x in followers.items()}

    guard = t.and_(
        t.le(t.num(2), extra_iterations),
        t.le(extra_iterations, t.num(MAX_STEPS)),
        loop_body.guard,
        _encode_holds_between(
            loop_body.guard, get_state_after(t.ONE), get_state_after(t.sub(extra_iterations, t.ONE))
        ),
    )
    rest = MacroTransition(
        loop_body.source,
        loop_body.target,
        guard,
        get_state_after(extra_iterations),
        (*loop_body.inputs, extra_iterations),
        (),
        (),
    )
    whole = loop_body.compose_with(rest, same_inputs=True)
    whole.parts = (SymbolicPathItem(None, {}, t.add(extra_iterations, t.ONE), loop_body.parts),)
    whole.length = t.mul(t.add(extra_iterations, t.ONE), loop_body.length)
    return whole


def _encode_holds_between(condition: Term, first: dict[Term, Term], last: dict[Term, Term]) -> Term:
    """That the condition holds from one state to another, along a straight line."""
    if condition.op in ("and", "or"):
        parts = (_encode_holds_between(part, first, last) for part in condition.args)
        return t.and_(*parts) if condition.op == "and" else t.or_(*parts)
    if condition.op == "not" and condition.args[0].op == "=":
        form, value = condition.args[0].args[0], t.num(condition.args[0].value)
        return _encode_holds_between(t.or_(t.lt(form, value), t.lt(value, form)), first, last)
    unwrapped = [
        t.eq(
            t.div(t.substitute(part.args[0], first), part.value),
            t.div(t.substitute(part.args[0], last), part.value),
        )
        for part in t.walk_subterms(condition)
        if part.op == "mod" and t.substitute(part, first) != t.substitute(part, last)
    ]
    return t.and_(t.substitute(condition, first), t.substitute(condition, last), *unwrapped)
