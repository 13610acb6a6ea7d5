"""Searches for a ranking function or a lasso, the evidence for `bounded_epochs`."""

from collections.abc import Callable, Sequence
from itertools import islice

from ..language.trace import Steps, unroll_steps
from .inference.bounds import SizeBounds, compute_bound_formula, walk_components
from .inference.finite_states import StateGraph
from .inference.first_epoch import estimate_first_epoch
from .inference.formatting import format_term
from .inference.piecewise_ranking import PiecewiseRanker
from .inference.ranking import Component, ComponentGraph, RankingSynthesizer
from .kernel.invariants import Target
from .kernel.queries import Query
from .kernel.transition_system import Edge
from .kernel.verdicts import TERMINATION_ID, Annotations
from .nontermination import NonterminationProver
from .portfolio import FIRST_ROUND_SECONDS, Portfolio
from .results import Bound
from .search.acceleration import LoopAccelerator, MacroTransition
from .search.nontermination import (
    find_lasso_candidates,
    guess_recurrence_condition,
    guess_recurrent_set,
)
from .search.paths import SearchNode
from .search.waits import generate_fewer_waits
from .smt import terms as t
from .smt.terms import Term

_SMALL_COMPONENT_EDGES = 30


class TerminationProver:
    def __init__(
        self, portfolio: Portfolio, declared_measures: Sequence[Term], is_spec_machine: bool = False
    ) -> None:
        """With `is_spec_machine`, a lasso may come from a scenario or compute its arguments, and a
        policy may take its place."""
        self.portfolio, self.declared_measures = portfolio, declared_measures
        self.budget, self.tracker = portfolio.budget, portfolio.tracker
        self.replayer, self.checker = portfolio.replayer, portfolio.checker
        self.graph: ComponentGraph | None = None  # of the ranking function, once accepted
        self._unranked: list[Component] = []
        self._proposal_count = 0
        self._accelerator: LoopAccelerator | None = None
        self._simulation_count = self._proposed_loop_count = self._round_count = 0
        self._partial_graph = ComponentGraph([], [])  # of the last search for measures
        self._piecewise = PiecewiseRanker(portfolio, declared_measures)
        self._nontermination = NonterminationProver(portfolio, is_spec_machine)
        self._scenarios = self.replayer.machine.spec.scenarios if is_spec_machine else {}
        self._unproved_lassos: list[tuple[SearchNode, Steps]] = []

    def run_round(self, seconds: float) -> bool:
        """Take one turn, and say whether the check is decided."""
        self._round_count += 1
        methods: list[Callable[[float], None]] = [self._find_ranking, self._simulate_lassos]
        if self._round_count > 1:
            methods += [self._visit_all_states] if self._round_count == 2 else []
            methods += [self._search_lassos, self._rank_piecewise]
            methods += [self._nontermination.search_policies]
        methods += [self._prove_scenarios] if self._round_count == 1 else []
        methods += [self._strengthen_invariant, self._synthesize_ranking, self._propose_lassos]
        for method in methods:
            if self._is_decided():
                return True
            method(seconds)
        return self._is_decided()

    def _is_decided(self) -> bool:
        return bool(self.graph or self.checker.find_lasso() or self.checker.endless_run)

    def _find_ranking(self, seconds: float, resource_limit: int | None = None) -> None:
        self.budget.report_progress("looking for measures")
        invariant = self.portfolio.invariant
        graph = RankingSynthesizer(
            invariant, self.declared_measures, resource_limit
        ).synthesize_ranking()
        self._submit_graph(graph)

    def _submit_graph(self, graph: ComponentGraph) -> None:
        self._partial_graph = graph
        if unranked := graph.find_unranked_components():
            self._unranked = unranked
            return
        ranking = {location[0]: rank for location, rank in graph.build_ranking().items()}
        if self.checker.submit_ranking(ranking):
            self.graph, self._unranked = graph, []
            self.tracker.drop_check(TERMINATION_ID)

    def _rank_piecewise(self, seconds: float) -> None:
        self.budget.report_progress("looking for a piecewise ranking function")
        resource_limit = self.budget.get_limit_after(2.5 * seconds)
        for component in self._unranked:
            component.ranks = self._piecewise.rank_component(component, resource_limit)
            if not component.ranks:
                break
        self._submit_graph(self._partial_graph)

    def _visit_all_states(self, seconds: float) -> None:
        states = StateGraph(self.replayer, (), self.budget.get_limit_after(seconds))
        lassos = list(islice(states.find_lassos(), 8))
        for node, path in lassos:
            if query := self._find_lasso_query(node, self.replayer.convert_to_steps(path)):
                self.tracker.submit_witness(query, node)
                return
        if states.is_complete and not lassos and self.checker.submit_lemmas(states.build_lemmas()):
            self.portfolio.discharge_queries()
            ranking = states.build_ranking()
            for component in self._unranked:
                component.ranks = {at: [ranking.get(at[0], t.ZERO)] for at in component.locations}
            self._submit_graph(self._partial_graph)

    def _prove_scenarios(self, seconds: float) -> None:
        for scenario in self._scenarios.values():
            if self._nontermination.prove_scenario(scenario.trace):
                return

    def _search_lassos(self, seconds: float) -> None:
        self.budget.report_progress("looking for an endless cycle")
        resource_limit = self.budget.get_limit_after(seconds / 2)
        while self._unproved_lassos and self.budget.is_below(resource_limit):
            node, cycle = self._unproved_lassos.pop(0)
            if self._nontermination.prove_cycle(node, tuple(unroll_steps(cycle)), resource_limit):
                return
        self._nontermination.search_lassos(self._list_unranked_edges(), seconds)

    def _strengthen_invariant(self, seconds: float) -> None:
        before = self.portfolio.invariant
        self.portfolio.infer_relational_lemmas(seconds)
        if self.portfolio.invariant is not before:
            self._find_ranking(seconds)

    def _synthesize_ranking(self, seconds: float) -> None:
        # After the first round, `_rank_piecewise` covers a small component with more templates.
        sizes = (len(component.edges) for component in self._unranked)
        if self._round_count == 1 or max(sizes, default=0) > _SMALL_COMPONENT_EDGES:
            self._find_ranking(seconds, self.budget.get_limit_after(2 * seconds))

    def _list_unranked_edges(self) -> list[Edge]:
        return [arc.edge for part in self._unranked for arc in part.edges]

    def _create_query(self, location: str, condition: Term, cycle: Steps) -> Query:
        start = Target(location, condition)
        return self.checker.create_lasso_query(cycle, start, guess_recurrent_set)

    def _find_lasso_query(self, node: SearchNode, cycle: Steps) -> Query | None:
        """A query that `node` reaches, for `cycle` without the waits that it does not need."""
        query, last = (
            self._create_query(node.location, t.TRUE, cycle),
            self.replayer.replay_node(node),
        )
        if not (last and query.is_reached(last)):
            return None
        shorter = (self._find_lasso_query(node, x) for x in islice(generate_fewer_waits(cycle), 12))
        return next(filter(None, shorter), query)

    def _simulate_lassos(self, seconds: float) -> None:
        self.budget.report_progress("looking for an endless cycle")
        edges, resource_limit = (
            set(self._list_unranked_edges()),
            self.budget.get_limit_after(seconds / 2),
        )
        locations = dict.fromkeys(edge.source for edge in self._list_unranked_edges())
        samples = self.portfolio.explicit_search.samples
        starts = sorted(
            (node for location in locations for node in samples[location]),
            key=lambda node: node.depth,
        )
        best: tuple[int, Query, SearchNode] | None = None
        enough = self._simulation_count + int(200 * seconds)
        while starts and self.budget.is_below(resource_limit) and self._simulation_count < enough:
            self._simulation_count += 1
            near = self._simulation_count % 3 or best is not None
            start = starts[
                self._simulation_count * 7919 % (min(len(starts), 8) if near else len(starts))
            ]
            steps = (24, 24, 24, 6 * len(edges) + 60, int(5000 * seconds))[
                self._simulation_count % 5
            ]
            for node, loop_body in find_lasso_candidates(
                self.replayer, start, edges, self._simulation_count, steps
            ):
                if best and node.depth + len(loop_body) >= best[0]:
                    break
                cycle = self.replayer.convert_to_steps(loop_body)
                if query := self._find_lasso_query(node, cycle):
                    best = node.depth + len(loop_body), query, node
                    break
                if all(cycle != known for _, known in self._unproved_lassos):
                    self._unproved_lassos.append((node, cycle))

        if best:
            self.tracker.add_queries([best[1]])
            self.tracker.submit_witness(*best[1:])

    def _propose_lassos(self, seconds: float) -> None:
        """Leave it to the other searches to reach a state from which some cycle never ends."""
        if self._accelerator is None:
            self._accelerator = LoopAccelerator(
                self.portfolio.invariant, self._list_unranked_edges()
            )
        self._accelerator.find_loops(self.budget.get_limit_after(seconds / 2))
        loop_bodies, self._proposed_loop_count = (
            self._accelerator.repeatable[self._proposed_loop_count :],
            len(self._accelerator.repeatable),
        )
        for loop_body in loop_bodies:
            if any(edge.is_work for edge in loop_body.edges) and self._proposal_count < 60:
                self._propose_lasso(self._accelerator, loop_body)

    def _propose_lasso(self, accelerator: LoopAccelerator, loop_body: MacroTransition) -> None:
        solver = self.portfolio.solver
        try:
            condition = guess_recurrence_condition(loop_body)
        except t.TooLarge:
            return
        premises = [*accelerator.get_premises(loop_body), condition]
        if (model := solver.find_model(*premises)) is None:
            return
        for name in loop_body.inputs:
            if not name.is_bool:
                size = solver.find_lower_bound(t.make_absolute(name), *premises) or 0
                premises.append(t.eq(t.make_absolute(name), t.num(size)))
                model = solver.find_model(*premises) or model
        inputs = {name: model.get(name, 0) for name in loop_body.inputs}
        self._proposal_count += 1
        items = [part.instantiate_item(model) for part in loop_body.parts]
        self.tracker.add_queries(
            [
                self._create_query(
                    loop_body.source,
                    t.substitute(condition, t.to_constants(inputs)),
                    self.replayer.convert_to_steps(items),
                )
            ]
        )

    def compute_bound(self, graph: ComponentGraph) -> Bound:
        self.budget.report_progress("working out the bound")
        portfolio, params = self.portfolio, self.portfolio.system.params
        work, cycles = compute_bound_formula(SizeBounds(portfolio.invariant), graph)
        if not work.vars <= params.keys():
            # Some counter has no cap so far. A sum that it is part of may give it one.
            portfolio.infer_relational_lemmas(
                FIRST_ROUND_SECONDS / 2,
                related_terms=[m.term for p, _ in walk_components(graph) for m in p.measures],
            )
            work, cycles = compute_bound_formula(SizeBounds(portfolio.invariant), graph)
        required = any(params[name].required for name in work.vars & params.keys())
        first = (
            None
            if required
            else estimate_first_epoch(SizeBounds(portfolio.invariant), graph, self.replayer)
        )
        return Bound(format_term(portfolio.system, work), first, cycles)

    def build_annotations(self) -> Annotations:
        """Minimize the counterexamples, and derive the bound from the ranking function."""
        bound = self.compute_bound(self.graph) if self.graph else None
        for query in self.checker.queries:
            if query in self.tracker.witnesses and not query.expect_reachable:
                self.portfolio.minimize_counterexample(query)
        self.portfolio.remove_waits(
            [q for q in self.checker.witnesses if q.check_id != "nothing_dead"]
        )
        return Annotations(
            tuple(self.portfolio.strategies_tried), self._list_unranked_edges(), bound
        )
