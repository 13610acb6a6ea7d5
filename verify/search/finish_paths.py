"""Breadth-first search for paths that finish, from states that need not be reachable."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from ..kernel.finish_problem import FinishProblem, Move, Path
from ..kernel.transition_system import WAIT, Edge
from ..smt import terms as t
from ..smt.terms import Term, Valuation
from .compiled_system import Values, choose_test_values
from .paths import PathReplayer

_MAX_MOVES = 32  # for one edge
_MAX_LOOKAHEAD = 3  # values of an argument that come from the guards of later steps
_MAX_VALUE = 10**60
_UNITS_PER_MOVE = 4


class Visit(NamedTuple):
    location: str
    values: Values
    path: Path


class Exploration(NamedTuple):
    visits: list[Visit]  # by depth, so the origin is first
    exit_path: Path | None
    is_complete: bool  # whether the moves reach no other state


class PathExplorer:
    def __init__(self, problem: FinishProblem, replayer: PathReplayer) -> None:
        self.problem, self.system, self.compiled = problem, problem.system, replayer.compiled
        self._solver = replayer.checker.solver
        self.list_moves = cache(self._list_moves)
        self._complete_ticket = cache(self._solve_ticket)
        self._atoms = list_comparisons(problem.guards.values())

    def explore_state(
        self,
        location: str,
        values: Values,
        max_states: int,
        proved: Container[str] = (),
        model: Valuation = frozendict(),
    ) -> Exploration:
        """Search until a path finishes or enters a `proved` status.

        `model` gives the inputs that are not chosen, by the names of `rename_free_inputs`.
        """
        visits, seen = [Visit(location, values, ())], {(location, values)}
        compile_term, indexes = self.compiled.compile_term, self.compiled.indexes
        for visit in visits:
            moves = self.list_moves(visit.location)
            self._solver.budget.spent += _UNITS_PER_MOVE * (len(moves) + 10)
            for move in moves:
                edge, inputs = move.edge, self._select_free_inputs(visit, move, model)
                inputs |= {
                    v: compile_term(x)(visit.values, inputs) for v, x in move.choices.items()
                }
                if not compile_term(self.problem.guards[edge])(visit.values, inputs):
                    continue
                if self.problem.is_finishing(edge) or edge.target in proved:
                    return Exploration(visits, (*visit.path, move), False)
                after = list(visit.values)
                for variable, value in edge.updates.items():
                    after[indexes[variable]] = compile_term(value)(visit.values, inputs)
                if (key := (edge.target, tuple(after))) not in seen:
                    if len(visits) >= max_states or max(map(abs, after), default=0) > _MAX_VALUE:
                        return Exploration(visits, None, False)
                    seen.add(key)
                    visits.append(Visit(*key, (*visit.path, move)))
        return Exploration(visits, None, True)

    def list_variants(self, path: Path) -> list[Path]:
        """`path`, with each case and stop rule that the call of its last move can take."""
        edge, choices = path[-1]
        call = edge.transition.event, edge.transition.ticket
        return [
            (*path[:-1], move)
            for move in self.list_moves(edge.source)
            if (move.edge.transition.event, move.edge.transition.ticket) == call
            and move.choices.items() <= choices.items()
        ]

    def _select_free_inputs(self, visit: Visit, move: Move, model: Valuation) -> dict[Term, int]:
        inputs, facts = self.problem.classify_inputs(move.edge), move.edge.transition.ticket_facts
        if not (inputs.ticket or inputs.opaque):
            return {}
        names = self.problem.rename_free_inputs(visit.path, move) if model else {}
        values = {variable: model[name] for variable, name in names.items() if name in model}
        if not self.compiled.compile_term(facts)(visit.values, values):
            indexes = self.compiled.indexes
            state = frozendict({v: visit.values[indexes[v]] for v in facts.vars if v in indexes})
            values |= self._complete_ticket(facts, state)
        return values

    def _solve_ticket(self, facts: Term, state: Valuation) -> dict[Term, int]:
        return self._solver.find_model(t.substitute(facts, t.to_constants(state))) or {}

    def _list_moves(self, location: str) -> list[Move]:
        problem = self.problem
        edges = [edge for edge in self.system.outgoing[location] if edge in problem.guards]
        return [
            Move(edge, choices)
            for edge in sorted(edges, key=lambda edge: not problem.is_finishing(edge))
            for choices in islice(
                self._generate_choices(
                    edge, sorted(problem.classify_inputs(edge).chosen), problem.guards[edge]
                ),
                _MAX_MOVES,
            )
        ]

    def _generate_choices(
        self, edge: Edge, variables: Sequence[Term], guard: Term
    ) -> Iterator[frozendict[Term, Term]]:
        """Terms for `variables` that do not make `guard` false, nearly evenly for each variable."""
        if guard == t.FALSE:
            return
        if not variables:
            yield frozendict()
            return
        variable, *others = variables
        branches = [
            (value, self._generate_choices(edge, others, t.substitute(guard, {variable: value})))
            for value in self._list_values(edge, variable, guard)[:_MAX_MOVES]
        ]
        # The limit keeps the time linear if most combinations make the guard false.
        while branches and self._solver.budget.is_below(self._solver.budget.limit):
            for branch in list(branches):
                if (choices := next(branch[1], None)) is None:
                    branches.remove(branch)
                else:
                    yield choices | {variable: branch[0]}

    def _list_values(self, edge: Edge, variable: Term, guard: Term) -> list[Term]:
        """Small constants, and the values at which a comparison changes."""
        decl = edge.transition.args[variable]
        numbers, is_complete = choose_test_values(self.system, decl)
        numbers = [0] if variable == WAIT else numbers
        constants = [t.make_constant(number, variable.is_bool) for number in numbers]
        if is_complete:
            return constants
        known = self.system.state_variables | self.problem.classify_inputs(edge).ticket
        written = {v for v, value in edge.updates.items() if variable in value.vars}
        later = [
            edge.apply_updates(a) for a in self._atoms if variable != WAIT and a.vars & written
        ]
        own, lookahead = (
            [x for x in dict.fromkeys(_generate_boundaries(variable, terms)) if x.vars <= known]
            for terms in ([guard], later)
        )
        return list(
            dict.fromkeys([constants[0], *own, *constants, *lookahead[: 2 * _MAX_LOOKAHEAD]])
        )


def list_comparisons(terms: Iterable[Term]) -> list[Term]:
    return [part for part in t.walk_subterms(*terms) if part.op in ("<=", "=")]


def _generate_boundaries(variable: Term, terms: Iterable[Term]) -> Iterator[Term]:
    """Where `variable` is inside a term, such as a remainder, that term stands in for it."""
    for comparison in list_comparisons(terms):
        weights, _ = t.split_linear(comparison.args[0])
        if weight := next((weights.pop(x) for x in list(weights) if variable in x.vars), 0):
            rest = t.sub(t.num(comparison.value), t.make_linear_sum(weights))
            boundary = t.div(rest if weight > 0 else t.sub(t.ZERO, rest), abs(weight))
            yield from (boundary, t.add(boundary, t.ONE))
