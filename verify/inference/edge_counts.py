"""Bounds the work of the first epoch by a linear program over edge counts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial

from ..kernel.lemmas import match_bound
from ..kernel.transition_system import START, Edge
from ..search.explicit_search import get_default_params
from ..search.graph import build_adjacency, compute_distances
from ..smt import terms as t
from ..smt.resource_budget import UNITS_PER_SECOND
from ..smt.solver import Session, parse_s_expressions
from ..smt.terms import Term
from .bounds import (
    SizeBounds,
    assume_values,
    compute_work_bound,
    count_steps_per_visit,
    walk_components,
)
from .ranking import Component, ComponentGraph
from .refined_graph import Measure, get_edge_premises, get_term_premises

_MAX_EDGES = 2500  # the optimizer's time grows faster than their number
_MAX_CAPS = 3
_MAX_GEOMETRIC_STEPS = 500


class EdgeCountProgram:
    """A linear program over how often each edge is taken. Every first epoch is a solution."""

    def __init__(self, size_bounds: SizeBounds) -> None:
        self.size_bounds, self.invariant, self.solver = (
            size_bounds,
            size_bounds.invariant,
            size_bounds.solver,
        )
        self.system = system = size_bounds.system
        self._visit_count, self._min_decrease = (
            cache(self._count_per_visit),
            cache(self._find_min_decrease),
        )
        live = [edge for edge in system.edges if not self.invariant.is_dead(edge)]
        within = [edge for edge in live if edge.source == START or not edge.transition.renews]
        is_reached = compute_distances(
            [START], build_adjacency((edge.source, edge.target) for edge in within)
        )
        within = [edge for edge in within if edge.source in is_reached]
        # What no step of the first epoch changes keeps its first value.
        changed = {v for e in within for v, x in e.updates.items() if x != system.initial_values[v]}
        self.constants = {v: x for v, x in system.initial_values.items() if v not in changed}
        self.constants |= t.to_constants(get_default_params(system))
        self._substitute_constants = partial(t.substitute, values=self.constants, memo={})
        last = [e for e in live if e.source in is_reached and e.transition.renews and e.is_work]
        edges = (e for e in (*within, *last) if self._substitute_constants(e.guard) != t.FALSE)
        self.names = {edge: f"e{number}" for number, edge in enumerate(edges)}
        self.incoming: dict[str, list[Edge]] = defaultdict(list)
        self.writers: dict[Term, list[Edge]] = defaultdict(list)
        for edge in filter(self.names.__contains__, within):
            self.incoming[edge.target].append(edge)
            for variable in edge.updates:
                self.writers[variable].append(edge)
        predecessors = build_adjacency((edge.target, edge.source) for edge in within)
        self._find_ancestors = cache(lambda locations: compute_distances(locations, predecessors))

    def compute_max_work(self, graph: ComponentGraph) -> int | None:
        maximum = self._solve_program(graph) if len(self.names) <= _MAX_EDGES else None
        if maximum is None and (maximum := self._evaluate_formula(graph)) is not None:
            maximum += any(edge.is_work and edge.transition.renews for edge in self.names)
        return maximum

    def _solve_program(self, graph: ComponentGraph) -> int | None:
        outgoing = self.system.outgoing
        limits = [f"(<= {self._emit_count(outgoing[START])} 1)"]
        for location in self.system.locations[1:]:
            outflow, inflow = outgoing[location], self.incoming[location]
            limits.append(f"(<= {self._emit_count(outflow)} {self._emit_count(inflow)})")
        for component, _ in walk_components(graph):
            limits += (
                self._constrain_component(component) if len(component.locations[0]) == 1 else ()
            )
        limits += self._constrain_resets(graph)
        session = Session(self.solver.budget)
        session.send_commands(
            "".join(f"(declare-const {n} Real)(assert (>= {n} 0))" for n in self.names.values())
        )
        maximum = self._maximize_work(session, limits)
        more = [*self._constrain_by_guards(maximum)]
        return (self._maximize_work(session, more) or maximum) if more else maximum

    def _maximize_work(self, session: Session, limits: list[str]) -> int | None:
        """`limits` stay asserted in `session`."""
        session.send_commands("".join(f"(assert {limit})" for limit in limits))
        objective = self._emit_count(edge for edge in self.names if edge.is_work)
        session.send_commands("(push)")
        maximum = _maximize_objective(session, objective)
        session.send_commands("(pop)")
        return maximum

    def _evaluate_formula(self, graph: ComponentGraph) -> int | None:
        """Looser: it gives each cycle its whole count on every iteration of those around it."""
        times = {
            m: self._visit_count(component, m)
            for component, _ in walk_components(graph)
            for m in component.measures
        }
        if None in times.values():
            return None
        work = compute_work_bound(graph, lambda measure: t.num(times[measure] or 0))
        return None if work.vars else work.value

    def _emit_weighted_sum(self, weights: dict[Edge, int]) -> str:
        known = (edge for edge in weights if edge in self.names)
        products = (f"(* {t.format_numeral(weights[e])} {self.names[e]})" for e in known)
        return f"(+ 0 0 {' '.join(products)})"

    def _emit_count(self, edges: Iterable[Edge], times: int = 1) -> str:
        return self._emit_weighted_sum(dict.fromkeys(edges, times))

    def _count_per_visit(self, component: Component, measure: Measure) -> int | None:
        peak = self.size_bounds.find_max_excess(t.ZERO, component, measure, self.constants)
        if peak is None:
            return None
        scaled = replace(measure, min_decrease=self._min_decrease(measure))
        count = max(count_steps_per_visit(scaled, t.num(peak)).value, 0)
        return min(count, self._count_geometric_steps(measure, peak) or count)

    def _count_geometric_steps(self, measure: Measure, peak: int) -> int | None:
        """For edges that scale a variable: how often `peak` falls before it is below the bound."""
        term = self._substitute_constants(measure.term)
        steps = {
            e: self._substitute_constants(e.edge.apply_updates(measure.term)) for e in measure.edges
        }
        if measure.offsets or any(
            t.sub(term, x).vars.isdisjoint(term.vars) for x in steps.values()
        ):
            return None
        parts = t.walk_subterms(term, *steps.values(), *(e.guard for e in steps))
        scaling = (x for x in parts if x.op in ("div", "*") or any(abs(w) > 1 for w in x.weights))
        if all(x.vars.isdisjoint(term.vars) for x in scaling):
            return None
        premises = {
            e: assume_values(self.constants, get_edge_premises(self.invariant, e, term, after))
            for e, after in steps.items()
        }
        decreases: list[int] = []
        for count in range(_MAX_GEOMETRIC_STEPS):
            peaks, is_below_peak = [], t.le(term, t.num(peak))
            for refined, after in steps.items():
                facts = [*premises[refined], is_below_peak]
                # The highest value before the step mostly gives the highest value after it.
                model = self.solver.find_model(*facts, t.eq(term, t.num(peak)))
                guess = t.evaluate_term(after, model or {})
                if model and self.solver.is_unsat(*facts, t.lt(t.num(guess), after)):
                    peaks.append(guess)
                elif not self.solver.is_unsat(*facts):
                    if (bound := self.solver.find_upper_bound(after, *facts)) is None:
                        return None
                    peaks.append(bound)
            if not peaks:
                return count
            decreases.append(peak - max(peaks))
            peak = max(peaks)
            if decreases[-3:] == decreases[-1:] * 3:  # the rest is linear
                return count + 1 + max(count_steps_per_visit(measure, t.num(peak)).value, 0)
        return None

    def _find_min_decrease(self, measure: Measure) -> int:
        """With the params known, each step may be sure to take off more than it is in general."""
        decreases = []
        for refined in measure.edges if not measure.offsets else ():
            decrease = self._substitute_constants(
                t.sub(measure.term, refined.edge.apply_updates(measure.term))
            )
            premises = (
                assume_values(self.constants, get_term_premises(self.invariant, refined, decrease))
                if decrease.vars
                else ()
            )
            decreases.append(self.solver.find_lower_bound(decrease, *premises) or 0)
        return max(measure.min_decrease, min(decreases, default=0))

    def _constrain_component(self, component: Component) -> Iterator[str]:
        inside = {refined.edge: None for refined in component.edges}
        entries = [
            e
            for (location,) in component.locations
            for e in self.incoming[location]
            if e not in inside
        ]
        if (
            component.split_predicate
            and component.inner
            and (whole := self._evaluate_formula(component.inner)) is not None
        ):
            work_count = self._emit_count(e for e in inside if e.is_work)
            yield f"(<= {work_count} {self._emit_count(entries, whole)})"
        for measure in component.measures:
            if (maximum := self._visit_count(component, measure)) is not None:
                taken = self._emit_count(refined.edge for refined in measure.edges)
                yield f"(<= {taken} {self._emit_count(entries, maximum)})"

    def _constrain_resets(self, graph: ComponentGraph) -> Iterator[str]:
        """Cycles that use up the same counter share what there is of it."""
        sharing = defaultdict(list)
        for component, _ in walk_components(graph):
            for measure in component.measures if len(component.locations[0]) == 1 else ():
                if not measure.offsets:
                    sharing[measure.term, measure.lower_bound, self._min_decrease(measure)].append(
                        (component, measure)
                    )
        for group in sharing.values():
            times = [maximum for pair in group if (maximum := self._visit_count(*pair)) is not None]
            edges = [refined.edge for _, measure in group for refined in measure.edges]
            capacity = self._bound_resets(
                group[0][1], edges, max(times) if len(times) == len(group) else None
            )
            if capacity is not None:
                yield f"(<= {self._emit_count(edges)} {self._emit_weighted_sum(capacity)})"

    def _list_writers(self, term: Term, later_edges: Iterable[Edge]) -> list[Edge]:
        """The edges that update a variable of `term` and can precede one of `later_edges`."""
        earlier = self._find_ancestors(frozenset(edge.source for edge in later_edges))
        writers = {edge: None for variable in sorted(term.vars) for edge in self.writers[variable]}
        return [edge for edge in writers if edge.target in earlier]

    def _bound_resets(
        self, measure: Measure, edges: list[Edge], times: int | None
    ) -> dict[Edge, int] | None:
        """How many more steps along `edges` each edge can make room for, all epoch long."""
        updating = self._list_writers(measure.term, edges)
        capacity, step = {}, self._min_decrease(measure)
        for edge in dict.fromkeys((*self.system.outgoing[START], *updating)):
            before = t.num(measure.lower_bound - step) if edge.source == START else measure.term
            rise = t.sub(edge.apply_updates(measure.term), before)
            premises = [
                *self.invariant.select_premises(edge.source, edge.condition, rise),
                edge.condition,
            ]
            maximum = self.solver.find_upper_bound(
                self._substitute_constants(rise),
                *assume_values(self.constants, premises),
                floor=0,
            )
            steps = None if maximum is None else -(-maximum // step)
            if not (caps := [cap for cap in (times, steps) if cap is not None]):
                return None
            capacity[edge] = min(caps)
        return capacity

    def _constrain_by_guards(self, current_bound: int | None) -> Iterator[str]:
        """Each sum that guards cap, whether or not the proof needed it, with each edge's stride.

        Think of the lesser of the sum and its cap. After the last edge that adds to it, it is no
        higher than the cap, so what all the edges up to that one add is at most that.
        """
        for form, caps in self._find_guard_caps().items():
            first = t.substitute(form, self.system.initial_values)
            strides = {
                edge: self._find_minimum(edge, self._compute_change(edge, form), False) or 0
                for edge in caps
            }
            for cap in sorted(set(caps.values()))[:_MAX_CAPS]:
                gains = {e: n for e, n in strides.items() if n > 0 and caps[e] <= cap}
                capacity = max(cap - first.value, 0)
                if gains and (
                    current_bound is None or max(gains.values()) * current_bound > capacity
                ):
                    updating = self._list_writers(form, gains)
                    losses = {
                        e: self._bound_decrease(e, form, cap) for e in updating if e not in gains
                    }
                    known = {edge: -loss for edge, loss in losses.items() if loss is not None}
                    if len(known) == len(losses):
                        yield f"(<= {self._emit_weighted_sum(gains | known)} {capacity})"

    def _find_guard_caps(self) -> dict[Term, dict[Edge, int]]:
        """For sums over the state, the most that they can be after an edge, by its guard alone."""
        caps_by_form: dict[Term, dict[Edge, int]] = defaultdict(dict)
        for edge in self.names:
            tests = (
                t.list_conjuncts(self._substitute_constants(edge.guard))
                if not edge.transition.renews
                else ()
            )
            for tested, sign, limit in filter(None, map(match_bound, tests)):
                weights, _ = t.split_linear(tested)
                form = t.make_linear_sum(
                    {v: sign * w for v, w in weights.items() if v in self.system.initial_values}
                )
                after = self._substitute_constants(edge.apply_updates(form))
                gap = t.sub(after, t.mul(t.num(sign), tested))
                if gap.op == "const" and after != form:
                    cap = limit + gap.value
                    caps_by_form[form][edge] = min(cap, caps_by_form[form].get(edge, cap))
        return caps_by_form

    def _compute_change(self, edge: Edge, form: Term) -> Term:
        before = t.substitute(form, self.system.initial_values) if edge.source == START else form
        return t.sub(edge.apply_updates(form), before)

    def _bound_decrease(self, edge: Edge, form: Term, cap: int) -> int | None:
        """The most that the edge can take off the lesser of the sum and the cap."""
        change = self._find_minimum(edge, self._compute_change(edge, form), ceiling=0)
        if change in (0, -1):
            return -change
        after = self._find_minimum(edge, edge.apply_updates(form), ceiling=cap)
        options = [-change] if change is not None else []
        return min(options + ([cap - after] if after is not None else []), default=None)

    def _find_minimum(
        self, edge: Edge, term: Term, with_lemmas: bool = True, ceiling: int | None = None
    ) -> int | None:
        """The stop rules are left out, so that the edges of one transition share the answer."""
        term = self._substitute_constants(term)
        if term.op == "const":
            return self.solver.find_lower_bound(term, ceiling=ceiling)
        transition = edge.transition
        reads_ticket = not (term.vars | transition.guard.vars).isdisjoint(transition.ticket_inputs)
        guard = t.and_(transition.guard, transition.ticket_facts if reads_ticket else t.TRUE)
        lemmas = self.invariant.select_premises(edge.source, guard, term) if with_lemmas else []
        premises = assume_values(self.constants, [*lemmas, guard])
        return self.solver.find_lower_bound(term, *premises, ceiling=ceiling)


def _maximize_objective(session: Session, objective: str) -> int | None:
    if session.check_sat(3 * UNITS_PER_SECOND, f"(maximize {objective})") != "sat":
        return None
    reply = parse_s_expressions(session.send_commands(f"(get-value ({objective}))"))[0][0][1]
    value = Fraction(reply) if isinstance(reply, str) else Fraction(reply[1]) / Fraction(reply[2])
    # The optimizer also stops at a finite value when there is no maximum.
    beyond = f"(pop)(push)(assert (>= {objective} {math.floor(value) + 1}))"
    return math.floor(value) if session.check_sat(3 * UNITS_PER_SECOND, beyond) == "unsat" else None
