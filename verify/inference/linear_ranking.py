"""Solve for a measure that is a weighted sum, when no single counter will do.

A trial measure is tested on the real steps. Each failure shows a convex piece of a step, and
Farkas' lemma turns "the measure behaves on all of that piece" into constraints on the weights.
"""

import itertools

from ..kernel.invariants import InductiveInvariant
from ..search.linearization import find_implicant, resolve_branches
from ..smt import terms as t
from ..smt.solver import Session
from ..smt.terms import Term
from .farkas import encode_implication, extract_inequalities
from .refined_graph import Measure, RefinedEdge, RefinedLocation, get_edge_premises

_MAX_FEATURES = 30


def synthesize_linear_measure(
    invariant: InductiveInvariant,
    locations: list[RefinedLocation],
    refined_edges: list[RefinedEdge],
    resource_limit: int,
) -> Measure | None:
    features = select_features(invariant, locations, refined_edges)
    if not any(refined.edge.updates for refined in refined_edges) or len(features) > _MAX_FEATURES:
        return None
    return _LinearSynthesis(invariant, locations, refined_edges, features).find_measure(
        resource_limit
    )


def select_features(
    invariant: InductiveInvariant,
    locations: list[RefinedLocation],
    refined_edges: list[RefinedEdge],
) -> list[Term]:
    """The int terms of which a measure may be a weighted sum."""
    system = invariant.system
    written = {v: None for refined in refined_edges for v in refined.edge.updates}
    lemmas = invariant.select_premises(locations[0][0], *written)
    tested = frozenset[Term]().union(
        *(refined.guard.vars for refined in refined_edges), *(x.vars for x in lemmas)
    )
    features = []
    for variable in written | dict.fromkeys(sorted(tested & system.state_variables)):
        if variable.is_bool or variable in system.enums:
            flags = [t.eq(variable, t.num(code)) for code in system.enums.get(variable, ())]
            if variable in written:
                features += [t.ite(flag, t.ONE, t.ZERO) for flag in flags[1:] or [variable]]
        else:
            features.append(variable)
    return features


class _LinearSynthesis:
    def __init__(
        self,
        invariant: InductiveInvariant,
        locations: list[RefinedLocation],
        refined_edges: list[RefinedEdge],
        features: list[Term],
    ) -> None:
        self.invariant, self.solver = invariant, invariant.solver
        self.edges, self.features = refined_edges, features
        self.weights = [f"w{i}" for i in range(len(features))]
        self.offsets = {location: f"o{i}" for i, location in enumerate(locations)}
        self.strict = {refined: f"s{i}" for i, refined in enumerate(refined_edges)}
        self.session = Session(self.solver.budget)
        self._fresh = itertools.count()
        script = [f"(declare-const {n} Int)" for n in (*self.weights, *self.offsets.values())]
        script += [f"(declare-const {name} Bool)" for name in self.strict.values()]
        self.session.send_commands(
            "".join(script) + f"(assert (or false {' '.join(self.strict.values())}))"
        )

    def find_measure(self, resource_limit: int) -> Measure | None:
        session, budget = self.session, self.solver.budget
        every = f"(assert (and true {' '.join(self.strict.values())}))"
        # Small weights that bound every step give the tightest and plainest answer.
        for preference, size in itertools.product((every, ""), (1, 3, 10, 100, 10**9)):
            small = "".join(f"(assert (<= (abs {weight}) {size}))" for weight in self.weights)
            while budget.is_below(resource_limit):
                answer = session.check_sat(
                    resource_limit - budget.spent, f"(push){preference}{small}"
                )
                if answer == "sat":
                    weights = session.get_values(self.weights)
                    offsets = session.get_values([*self.offsets.values()])
                    strict = session.get_values([*self.strict.values()])
                session.send_commands("(pop)")
                if answer != "sat":
                    break
                term = t.make_weighted_sum(zip(self.features, weights, strict=True))
                location_offsets = dict(zip(self.offsets, offsets, strict=True))
                lowered = list(itertools.compress(self.edges, strict))
                failures = [
                    self._block_counterexample(a, term, location_offsets, a in lowered)
                    for a in self.edges
                ]
                if not any(failures):
                    return self._build_measure(term, location_offsets, lowered)
                session.send_commands("".join(failures))
        return None

    def _build_measure(
        self,
        term: Term,
        location_offsets: dict[RefinedLocation, int],
        refined_edges: list[RefinedEdge],
    ) -> Measure | None:
        minima = (
            self.solver.find_lower_bound(term, *get_edge_premises(self.invariant, a, term))
            for a in refined_edges
        )
        lower_bounds = [lower_bound for lower_bound in minima if lower_bound is not None]
        if len(lower_bounds) < len(refined_edges):
            return None
        return Measure(
            term,
            min(lower_bounds),
            1,
            refined_edges,
            location_offsets if len(set(location_offsets.values())) > 1 else {},
        )

    def _block_counterexample(
        self,
        refined: RefinedEdge,
        term: Term,
        location_offsets: dict[RefinedLocation, int],
        strict: bool,
    ) -> str:
        """Constraints that rule out how the trial measure fails on the edge, if it does."""
        before = t.add(term, t.num(location_offsets[refined.source]))
        after = t.add(refined.edge.apply_updates(term), t.num(location_offsets[refined.target]))
        violation = (
            t.or_(t.le(before, after), t.lt(before, t.ZERO)) if strict else t.lt(before, after)
        )
        premises = get_edge_premises(self.invariant, refined, *self.features)
        model = self.solver.find_model(*premises, violation)
        if model is None:
            return ""
        polyhedron = find_implicant(t.and_(*premises), model)
        old_values = [resolve_branches(feature, model, polyhedron) for feature in self.features]
        new_values = [
            resolve_branches(refined.edge.apply_updates(feature), model, polyhedron)
            for feature in self.features
        ]
        rows = extract_inequalities(polyhedron, [*old_values, *new_values])
        source, target, flag = (
            self.offsets[refined.source],
            self.offsets[refined.target],
            self.strict[refined],
        )
        decreases = [t.sub(a, b) for a, b in zip(old_values, new_values, strict=True)]
        declared, lowers = self._encode_farkas(
            rows, decreases, f"(- {source} {target} (ite {flag} 1 0))"
        )
        more, bounded = self._encode_farkas(rows, old_values, source)
        return f"{declared}{more}(assert {lowers})(assert (=> {flag} {bounded}))"

    def _encode_farkas(self, rows: list[Term], parts: list[Term], constant: str) -> tuple[str, str]:
        """That `rows >= 0` imply that the weighted parts plus the constant are >= 0."""
        named = [(f"(to_real {w})", p) for w, p in zip(self.weights, parts, strict=True)]
        return encode_implication(rows, [(f"(to_real {constant})", t.ONE), *named], self._fresh)
