"""How much work an epoch can hold, as a formula in the params."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from ..kernel.invariants import InductiveInvariant
from ..results import Cycle
from ..smt import terms as t
from ..smt.terms import Term
from .candidates import find_comparisons
from .formatting import format_term
from .ranking import Component, ComponentGraph
from .refined_graph import Measure, get_term_premises

_MAX_PARAMS = 8


def compute_bound_formula(
    size_bounds: SizeBounds, graph: ComponentGraph
) -> tuple[Term, tuple[Cycle, ...]]:
    """The bound, and the counters that give it."""
    system = size_bounds.system
    times = {
        m: _count_steps_per_epoch(size_bounds, component, m)
        for component, _ in walk_components(graph)
        for m in component.measures
    }
    cycles = tuple(
        Cycle(
            format_term(system, _get_remaining_count(measure)),
            tuple(dict.fromkeys(refined.edge.transition.event or "" for refined in measure.edges)),
            format_term(system, times[measure]),
            depth,
            tuple(dict.fromkeys(refined.edge.source for refined in measure.edges)),
        )
        for component, depth in walk_components(graph)
        for measure in component.measures
    )
    # Work that starts a new epoch is counted as the last of the old one.
    last = any(edge.is_work and edge.transition.renews for edge in system.edges)
    return t.add(compute_work_bound(graph, times.__getitem__), t.num(last)), tuple(
        dict.fromkeys(cycles)
    )


def walk_components(graph: ComponentGraph, depth: int = 0) -> Iterator[tuple[Component, int]]:
    for component in reversed(graph.components):
        if component.inner:
            yield component, depth
            yield from walk_components(component.inner, depth + bool(component.measures))


def compute_work_bound(graph: ComponentGraph, times: Callable[[Measure], Term]) -> Term:
    """At most the longest way through the parts, plus a whole stay in each."""
    owner = {
        location: component for component in graph.components for location in component.locations
    }
    outgoing = defaultdict(list)
    for refined in graph.edges:
        outgoing[owner[refined.source]].append(refined)
    longest: dict[Component, int] = {}
    visits = []
    for component in graph.components:
        exits = (
            refined for refined in outgoing[component] if owner[refined.target] is not component
        )
        longest[component] = max(
            (a.edge.is_work + longest[owner[a.target]] for a in exits), default=0
        )
        if component.ranks:
            visits.append(_make_work_variable(component))
        elif component.inner:
            rounds = t.add(t.ONE, *map(times, component.measures))
            visits.append(
                t.sub(
                    t.mul(rounds, t.add(compute_work_bound(component.inner, times), t.ONE)), t.ONE
                )
            )
    return t.add(t.num(max(longest.values(), default=0)), *visits)


def _make_work_variable(component: Component) -> Term:
    """Stands for the finite work of one stay in a component that no counter bounds."""
    statuses = ", ".join(dict.fromkeys(location[0] for location in component.locations))
    return t.var(f"work.{statuses.encode().hex()}", key=f"work({statuses})")


def count_steps_per_visit(measure: Measure, peak: Term) -> Term:
    """How often the measure's edges can be taken in one stay, if it is never above the peak."""
    span = t.sub(peak, t.num(measure.lower_bound))
    if measure.offsets and measure.scale == 1:
        return t.add(span, t.num(1 + _get_offset_range(measure)))
    each = t.add(t.div(span, measure.min_decrease), t.ONE)
    return t.mul(each, t.num(len(measure.edges) if measure.offsets else 1))


def _get_offset_range(measure: Measure) -> int:
    """By how much the term can rise above the value with which a stay began."""
    lifts = list(measure.offsets.values()) if measure.scale == 1 else []
    return max(lifts, default=0) - min(lifts, default=0)


def _get_remaining_count(measure: Measure) -> Term:
    return t.sub(measure.term, t.num(measure.lower_bound - 1))


class SizeBounds:
    """The highest value that a measure can have before one of its steps."""

    def __init__(self, invariant: InductiveInvariant) -> None:
        self.invariant, self.system, self.solver = invariant, invariant.system, invariant.solver
        self._incoming = defaultdict(list)
        for edge in self.system.edges:
            self._incoming[edge.target].append(edge)

    def find_max_excess(
        self, base: Term, component: Component, measure: Measure, known_values: dict[Term, Term]
    ) -> int | None:
        """By how much it can exceed `base`, a term in the params."""
        term, invariant = t.sub(measure.term, base), self.invariant
        peak = self._find_maximum(
            [(term, get_term_premises(invariant, a, term)) for a in measure.edges], known_values
        )
        if peak is not None or len(component.locations[0]) > 1:
            return peak
        # No lemma caps it, but it does not rise during a stay: see what a stay can begin with.
        inside = {refined.edge for refined in component.edges}
        entries = (
            e
            for (location,) in component.locations
            for e in self._incoming[location]
            if e not in inside
        )
        values = [
            (
                value,
                [*invariant.select_premises(edge.source, edge.condition, value), edge.condition],
            )
            for edge in entries
            if not (known_values and edge.transition.renews and edge.transition.event)
            for value in [edge.apply_updates(term)]
        ]
        peak = self._find_maximum(values, known_values)
        return None if peak is None else peak + _get_offset_range(measure)

    def _find_maximum(
        self, values: list[tuple[Term, list[Term]]], known_values: dict[Term, Term]
    ) -> int | None:
        peak = None
        for term, premises in values:
            premises = assume_values(known_values, premises)
            # `find_upper_bound` needs that model too, and the solver caches it.
            if (
                peak is not None
                or self.solver.find_model(*premises)
                or not self.solver.is_unsat(*premises)
            ):
                value = t.substitute(term, known_values)
                if value.op == "const" and self.solver.is_unsat(*premises):
                    continue
                if (peak := self.solver.find_upper_bound(value, *premises, floor=peak)) is None:
                    return None
        return _UNREACHABLE_PEAK if peak is None else peak


_UNREACHABLE_PEAK = -(10**30)  # the peak before steps that cannot be taken


def assume_values(values: dict[Term, Term], premises: list[Term]) -> list[Term]:
    read = frozenset[Term]().union(*(fact.vars for fact in premises))
    return [*premises, *(t.eq(name, values[name]) for name in sorted(read & values.keys()))]


def _count_steps_per_epoch(size_bounds: SizeBounds, component: Component, measure: Measure) -> Term:
    system, params = size_bounds.system, size_bounds.system.params
    weights, _ = t.split_linear(measure.term)
    param_part = t.make_linear_sum(
        {atom: w for atom, w in weights.items() if atom.vars <= params.keys()}
    )
    sizes = sorted({1, *map(abs, weights.values()), sum(map(abs, weights.values()))})
    # The params that a lemma or guard compares with the measure are the likely caps.
    premises = get_term_premises(size_bounds.invariant, measure.edges[0], measure.term)
    forms = (form.vars for form, _ in find_comparisons(system, premises))
    compared = frozenset[Term]().union(*(x for x in forms if x & measure.term.vars))
    ints = (p for p in params if not p.is_bool and p not in system.enums)
    others = sorted(ints, key=lambda p: p not in compared)[:_MAX_PARAMS]
    for base in (
        param_part,
        *(t.add(param_part, t.mul(t.num(size), p)) for size in sizes for p in others),
    ):
        excess = size_bounds.find_max_excess(base, component, measure, {})
        if excess == _UNREACHABLE_PEAK:
            return t.ZERO
        if excess is not None:
            times = count_steps_per_visit(measure, t.add(base, t.num(excess)))
            ranges = (system.symbols.encode_domain(p, params[p]) for p in sorted(times.vars))
            never_negative = size_bounds.solver.is_unsat(*ranges, t.lt(times, t.ZERO))
            return times if never_negative else t.make_extremum("most", times, t.ZERO)
    peak = t.var(f"peak.{measure.term.encode().hex()}.{measure.lower_bound}")
    peak.key = f"peak({format_term(system, _get_remaining_count(measure))})"
    return count_steps_per_visit(measure, t.add(peak, t.num(measure.lower_bound - 1)))
