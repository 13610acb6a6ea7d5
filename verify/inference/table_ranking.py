"""Ranks a component by a table, if its guards confine it to few states, whatever the start."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..kernel.invariants import InductiveInvariant
from ..kernel.lemmas import Lemmas
from ..search.graph import find_components
from ..smt import terms as t
from ..smt.terms import Term
from .finite_states import build_decision_tree
from .lemma_source import LemmaSource
from .ranking import Component
from .refined_graph import Ranks, RefinedEdge, RefinedLocation, get_edge_premises

_MAX_START_STATES = 1500
_MAX_STATES = 4000
_MAX_VARIABLES = 5
_MAX_QUOTIENTS = 24

Node = tuple[RefinedLocation, tuple[int, ...]]


def rank_by_table(
    source: LemmaSource, component: Component
) -> tuple[Ranks, list[RefinedEdge]] | None:
    """The most steps that can follow each state that reaches no cycle, and the remaining edges."""
    invariant = source.invariant
    system, edges = invariant.system, tuple(dict.fromkeys(e.edge for e in component.edges))
    needed = replace(system, edges=edges).compute_cone_of_influence(())
    variables = [v for v in system.variables if v in needed]
    values = (x for edge in edges for v, x in edge.updates.items() if v in needed)
    if not 0 < len(variables) <= _MAX_VARIABLES or not all(
        x.vars <= system.state_variables for x in values
    ):
        return None
    options = (_enumerate_states(invariant, component, at, variables) for at in component.locations)
    starts = next(filter(None, options), [])
    successors = _explore_states(invariant, component, starts, variables)
    tables: dict[RefinedLocation, dict[tuple[int, ...], int]] = defaultdict(dict)
    for (location, key), *others in find_components(successors, successors):
        lengths = [tables[at].get(x, -1) for at, x in successors[location, key]]
        if not others and -1 not in lengths:
            tables[location][key] = max(lengths, default=-1) + 1
    longest = max((n for table in tables.values() for n in table.values()), default=0)
    if not longest:
        return None
    source.submit_lemmas(_build_remainder_lemmas(component, successors, variables))
    invariant, ranks, is_ranked = source.invariant, {}, {}
    for at in component.locations:
        rows, default = {key: t.num(n) for key, n in tables[at].items()}, t.num(longest + 1)
        ranks[at] = [build_decision_tree(variables, rows, default) if rows else default]
        is_ranked[at] = t.lt(ranks[at][0], default)
    rest = (replace(e, guard=t.and_(e.guard, t.not_(is_ranked[e.source]))) for e in component.edges)
    return ranks, [
        e for e in rest if not invariant.solver.is_unsat(*get_edge_premises(invariant, e))
    ]


def _build_remainder_lemmas(
    component: Component, nodes: Collection[Node], variables: Sequence[Term]
) -> Lemmas:
    """Tautologies that make each remainder in an update linear, for each quotient in `nodes`.

    Without them, Z3 gives up on a table that is indexed by a remainder.
    """
    lemmas: dict[str, set[Term]] = defaultdict(set)
    for refined in component.edges:
        states = [dict(zip(variables, x, strict=True)) for at, x in nodes if at == refined.source]
        for part in t.walk_subterms(*map(refined.edge.apply_updates, variables)):
            if part.op == "mod":
                [operand], modulus = part.args, part.value
                quotients = {t.evaluate_term(operand, state) // modulus for state in states}
                for quotient in quotients if len(quotients) <= _MAX_QUOTIENTS else ():
                    rest = t.sub(operand, t.num(quotient * modulus))
                    is_outside = t.or_(t.lt(rest, t.ZERO), t.le(t.num(modulus), rest))
                    lemmas[refined.edge.source].add(t.or_(is_outside, t.eq(part, rest)))
    return {location: frozenset(group) for location, group in lemmas.items()}


def _enumerate_states(
    invariant: InductiveInvariant,
    component: Component,
    location: RefinedLocation,
    variables: Sequence[Term],
) -> list[Node]:
    """The states at `location` that enable an edge, or none if there may be too many."""
    enabled = t.or_(*(e.guard for e in component.edges if e.source == location))
    lemmas, solver = invariant.select_premises(location[0], enabled, *variables), invariant.solver
    ranges = []
    for variable in variables:
        low = 0 if variable.is_bool else solver.find_lower_bound(variable, *lemmas, enabled)
        high = 1 if variable.is_bool else solver.find_upper_bound(variable, *lemmas, enabled)
        if low is None or high is None or high - low >= _MAX_START_STATES:
            return []
        ranges.append(range(low, high + 1))
    if math.prod(map(len, ranges)) > 4 * _MAX_START_STATES:
        return []
    condition = _project_condition(t.and_(*lemmas, enabled), variables)
    solver.budget.spent += 20 * math.prod(map(len, ranges))
    return [
        (location, key)
        for key in itertools.product(*ranges)
        if t.evaluate_term(condition, dict(zip(variables, key, strict=True)))
    ]


def _explore_states(
    invariant: InductiveInvariant,
    component: Component,
    starts: list[Node],
    variables: Sequence[Term],
) -> dict[Node, list[Node]]:
    """The successors of each state that `starts` reach, or nothing if there are too many."""
    outgoing = defaultdict(list)
    for refined in component.edges:
        outgoing[refined.source].append((refined, _project_condition(refined.guard, variables)))
    successors: dict[Node, list[Node]] = {}
    pending = list(starts)
    while pending and len(successors) <= _MAX_STATES:
        if (node := pending.pop()) not in successors:
            state = dict(zip(variables, node[1], strict=True))
            invariant.solver.budget.spent += 30 * len(outgoing[node[0]])
            successors[node] = [
                (e.target, tuple(t.evaluate_term(e.edge.apply_updates(v), state) for v in state))
                for e, guard in outgoing[node[0]]
                if t.evaluate_term(guard, state)
            ]
            pending += successors[node]
    return {} if pending else successors


def _project_condition(condition: Term, variables: Sequence[Term]) -> Term:
    """A weaker condition that reads only `variables`."""
    if condition.op in ("and", "or"):
        return t.replace_operands(
            condition, [_project_condition(x, variables) for x in condition.args]
        )
    return condition if condition.vars.issubset(variables) else t.TRUE
