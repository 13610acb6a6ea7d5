"""Counterexample-guided synthesis of multiphase ranking functions, with weights for each location.

The template is a nested ranking function (f1, ..., fd). A strict edge lowers f1, lets each later
part rise by less than the part before it, and starts with fd >= 0. No other edge raises any part.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from ..kernel.invariants import InductiveInvariant
from ..search.linearization import find_implicant, resolve_branches
from ..smt import terms as t
from ..smt.solver import Session, parse_s_expressions
from ..smt.terms import Term
from .farkas import encode_implication, extract_inequalities
from .refined_graph import Ranks, RefinedEdge, RefinedLocation, get_edge_premises

_MAX_WEIGHTS = 300  # of one phase; above it, the locations differ only in their offsets


class MultiphaseSynthesizer:
    """Solves one template at a time, in one solver context."""

    def __init__(self, invariant: InductiveInvariant) -> None:
        self._session = Session(invariant.solver.budget)
        self._fresh_numbers = itertools.count()

    def synthesize_ranks(
        self,
        invariant: InductiveInvariant,
        edges: Sequence[RefinedEdge],
        features: Sequence[Term],
        phase_count: int,
        resource_limit: int,
    ) -> tuple[Ranks, list[RefinedEdge]] | None:
        """Weighted sums of `features`, and the nonempty list of the edges that they rank."""
        template = _Template(invariant, edges, (*features, t.ONE), phase_count, self._fresh_numbers)
        self._session.send_commands(f"(push){template.declare_unknowns()}")
        try:
            return self._solve_template(template, resource_limit)
        finally:
            self._session.send_commands("(pop)")

    def _solve_template(
        self, template: _Template, resource_limit: int
    ) -> tuple[Ranks, list[RefinedEdge]] | None:
        session, budget, flags = self._session, self._session.budget, template.flags
        while budget.is_below(resource_limit):
            if session.check_sat(resource_limit - budget.spent) != "sat":
                return None
            strict = list(itertools.compress(flags, session.get_values([*flags.values()])))
            [reply] = parse_s_expressions(
                session.send_commands(f"(get-value ({' '.join(template.unknowns)}))")
            )
            ranks = template.build_ranks({name: _parse_rational(value) for name, value in reply})
            constraints = [template.block_counterexample(e, ranks, e in strict) for e in flags]
            if not any(constraints):
                return ranks, strict
            session.send_commands("".join(constraints))
        return None


class _Template:
    def __init__(
        self,
        invariant: InductiveInvariant,
        edges: Sequence[RefinedEdge],
        features: Sequence[Term],
        phase_count: int,
        fresh_numbers: Iterator[int],
    ) -> None:
        self.invariant, self.features, self.fresh_numbers = invariant, features, fresh_numbers
        self.flags = {edge: f"s{index}" for index, edge in enumerate(edges)}
        locations = dict.fromkeys(edge.source for edge in edges)
        is_shared = len(locations) * len(features) > _MAX_WEIGHTS
        self.weights: dict[RefinedLocation, list[list[str]]] = {
            location: [
                [
                    f"w{0 if is_shared and feature != t.ONE else number}_{phase}_{index}"
                    for index, feature in enumerate(features)
                ]
                for phase in range(phase_count)
            ]
            for number, location in enumerate(locations)
        }
        rows = (row for phases in self.weights.values() for row in phases)
        self.unknowns = list(dict.fromkeys(name for row in rows for name in row))

    def declare_unknowns(self) -> str:
        script = [f"(declare-const {name} Real)" for name in self.unknowns]
        script += [f"(declare-const {name} Bool)" for name in self.flags.values()]
        return f"{''.join(script)}(assert (or false {' '.join(self.flags.values())}))"

    def build_ranks(self, values: Mapping[str, Fraction]) -> Ranks:
        scale = math.lcm(*(value.denominator for value in values.values()))
        return {
            location: [
                t.make_weighted_sum(
                    (feature, int(values[name] * scale))
                    for feature, name in zip(self.features, row, strict=True)
                )
                for row in phases
            ]
            for location, phases in self.weights.items()
        }

    def block_counterexample(self, refined: RefinedEdge, ranks: Ranks, is_strict: bool) -> str:
        """Constraints for a convex piece of `refined` on which `ranks` fail, or "" if none."""
        edge, before = refined.edge, ranks[refined.source]
        after = [edge.apply_updates(part) for part in ranks[refined.target]]
        slacks = [t.sub(x, t.ONE) if is_strict else t.ZERO for x in (t.ZERO, *before[:-1])]
        claims = [t.le(a, t.add(b, s)) for a, b, s in zip(after, before, slacks, strict=True)]
        claims += [t.le(t.ZERO, before[-1])] if is_strict else []
        premises = get_edge_premises(self.invariant, refined, *self.features)
        model = self.invariant.solver.find_model(*premises, t.not_(t.and_(*claims)))
        if model is None:
            return ""
        polyhedron = find_implicant(t.and_(*premises), model)
        old = [resolve_branches(x, model, polyhedron) for x in self.features]
        new = [resolve_branches(edge.apply_updates(x), model, polyhedron) for x in self.features]
        rows, flag = extract_inequalities(polyhedron, [*old, *new]), self.flags[refined]
        sources = [list(zip(row, old, strict=True)) for row in self.weights[refined.source]]
        obligations = [(flag, sources[-1])]
        for phase, row in enumerate(self.weights[refined.target]):
            decrease = sources[phase] + [(f"(- {w})", x) for w, x in zip(row, new, strict=True)]
            slack = sources[phase - 1] if phase else []
            obligations.append((flag, [*decrease, *slack, ("(- 1)", t.ONE)]))
            obligations.append((f"(not {flag})" if phase else "true", decrease))
        script = []
        for condition, parts in obligations:
            declared, claim = encode_implication(rows, parts, self.fresh_numbers)
            script.append(f"{declared}(assert (=> {condition} {claim}))")
        return "".join(script)


def _parse_rational(item: Any) -> Fraction:
    if isinstance(item, str):
        return Fraction(item)
    operands = [_parse_rational(operand) for operand in item[1:]]
    return -operands[0] if item[0] == "-" else operands[0] / operands[1]
