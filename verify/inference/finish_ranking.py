"""Synthesizes a proof of `can_finish`: paths, and a ranking that one of them always lowers.

The solver gives a state in which no known path makes progress. A search from that sample finds
more paths, and the candidate measures are ordered so that each sample has a path that lowers them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..kernel.evidence import EvidenceChecker
from ..kernel.finish_problem import Path
from ..kernel.invariants import Ranking, Target
from ..search.compiled_system import Values
from ..search.finish_paths import PathExplorer, list_comparisons
from ..search.graph import build_adjacency, compute_distances, find_components
from ..smt import terms as t
from ..smt.terms import Term, Valuation

_MAX_MEASURES = 160
_MAX_GUARD_DISTANCES = 4
_MAX_INDICATORS = 12  # statuses of a component, for each of which "the run is here" is a measure
_MAX_BLOCKED = 6  # samples with no progress, for one status
_MAX_ORDER_STEPS = 300
_SHORT_EXIT = 2  # moves
_MAX_PATH_LENGTH = 16

Order = tuple[int, ...]  # indexes of measures, the most significant first


class _Effect(NamedTuple):
    """What a path does to the measures, as bit masks."""

    lowered: int
    raised: int

    def is_decrease(self, order: Order) -> bool:
        changed = (index for index in order if (self.lowered | self.raised) >> index & 1)
        return (first := next(changed, None)) is not None and bool(self.lowered >> first & 1)


@dataclass(eq=False)
class _Sample:
    options: dict[_Effect, Path]  # the shortest first
    exit_path: Path | None
    uses_exit: bool

    def select_path(self, order: Order) -> Path | None:
        if self.uses_exit:
            return self.exit_path
        return next((path for e, path in self.options.items() if e.is_decrease(order)), None)


class FinishSynthesizer:
    """One attempt, under the present invariant. `seeds` are reachable states, by status."""

    def __init__(
        self,
        checker: EvidenceChecker,
        explorer: PathExplorer,
        seeds: Mapping[str, Sequence[Values]],
        max_states: int,
        resource_limit: int,
    ) -> None:
        self.checker, self.explorer, self.problem = checker, explorer, explorer.problem
        self.seeds, self.max_states, self.resource_limit = seeds, max_states, resource_limit
        # Of the proved statuses. A rank starts with a number that is lower if proved earlier.
        self.ranking: dict[str, Sequence[Term]] = {}
        self.paths: dict[str, list[Path]] = {}

    def synthesize_proof(self) -> list[Target]:
        """Fill `ranking` and `paths`. Returns the states that remain without progress, if any."""
        problem = self.problem
        pairs = [(e.source, e.target) for e in problem.guards if not problem.is_finishing(e)]
        exits = dict.fromkeys(e.source for e in problem.guards if problem.is_finishing(e))
        distances = compute_distances(exits, build_adjacency((b, a) for a, b in pairs))
        for statuses in find_components(problem.statuses, build_adjacency(pairs)):
            distances_here = {status: distances.get(status, 0) for status in statuses}
            if failures := _ComponentProof(self, distances_here).cover_statuses():
                return failures
        return []


class _ComponentProof:
    """The proof for one strongly connected set of statuses."""

    def __init__(self, parent: FinishSynthesizer, distances: dict[str, int]) -> None:
        self.parent, self.problem, self.explorer = parent, parent.problem, parent.explorer
        self.system, self.solver = self.problem.system, parent.checker.solver
        statuses = sorted(distances, key=distances.__getitem__)
        self.samples: dict[str, list[_Sample]] = {status: [] for status in statuses}
        self.blocked: dict[str, list[Term]] = {status: [] for status in statuses}
        self.order: Order = ()
        self.atoms = self._list_atoms()
        self.measures = self._list_measures(distances)

    def _list_atoms(self) -> list[Term]:
        """The comparisons and flags that the moves read, over the state."""
        terms: dict[Term, None] = {}
        for status in self.samples:
            for edge, choices in self.explorer.list_moves(status):
                terms[t.substitute(self.problem.guards[edge], choices)] = None
            for edge in self.system.outgoing[status]:
                terms |= dict.fromkeys(edge.updates.values())
        flags = (part for part in t.walk_subterms(*terms) if part.op == "var" and part.is_bool)
        return [
            a for a in (*flags, *list_comparisons(terms)) if a.vars <= self.system.state_variables
        ]

    def _list_measures(self, distances: dict[str, int]) -> dict[str, list[Term]]:
        """The candidates at each status. None is ever negative."""
        updates = [
            x for s in self.samples for e in self.system.outgoing[s] for x in e.updates.items()
        ]
        written = {variable for variable, _ in updates}
        moduli = {variable: value.value for variable, value in updates if value.op == "mod"}
        atoms = (atom for atom in self.atoms if not written.isdisjoint(atom.vars))
        single = (x for atom in atoms for x in _derive_measures(atom, moduli))
        shared = list(dict.fromkeys([*self._list_guard_distances(), *single]))
        ranking: Ranking = self.parent.checker.ranking or {}
        width = max(len(ranking.get(status, ())) for status in self.samples)
        indicated = list(self.samples) if 1 < len(self.samples) <= _MAX_INDICATORS else []
        return {
            status: [
                *shared[:_MAX_MEASURES],
                *map(_clamp_measure, [*ranking.get(status, ()), *[t.ZERO] * width][:width]),
                t.num(distances[status]),
                *(t.num(int(status == other)) for other in indicated),
            ]
            for status in self.samples
        }

    def _list_guard_distances(self) -> list[Term]:
        """For each long guard of an exit, how many of its conjuncts are false."""
        edges = (e for s in self.samples for e in self.system.outgoing[s])
        guards = (self.problem.guards.get(e, t.TRUE) for e in edges if e.target not in self.samples)
        return [
            t.add(*(t.ite(part, t.ZERO, t.ONE) for part in guard.args))
            for guard in guards
            if guard.op == "and" and len(guard.args) > 3
            if guard.vars <= self.system.state_variables
        ][:_MAX_GUARD_DISTANCES]

    def cover_statuses(self) -> list[Target]:
        parent, invariant = self.parent, self.parent.checker.invariant
        for status in self.samples:
            for values in parent.seeds.get(status, ()):
                self._add_sample(status, values, {})
        pending, models = list(self.samples), set()
        while pending and self.solver.budget.is_below(parent.resource_limit):
            status, order = pending[0], self.order
            failure, blocked = self._build_failure(status), self.blocked[status]
            premises = invariant.select_premises(status, *self.system.variables)
            model = self.solver.find_model(*premises, failure.condition, *blocked)
            if model is None or len(blocked) >= _MAX_BLOCKED:
                pending.pop(0)
                paths = self._list_paths(status)
                if all(map(self._is_exit, paths)) and invariant.proves_unreachable(failure):
                    self._close_statuses([status], ())
                continue
            values = tuple(model.get(variable, 0) for variable in self.system.variables)
            key = (status, order, frozendict(model))
            if key in models or not self._add_sample(status, values, model):
                literals = (t.not_(a) if t.evaluate_term(a, model) else a for a in self.atoms)
                blocked.append(t.or_(*literals))
            elif self.order != order:
                pending = list(self.samples)
            models.add(key)
        failures = map(self._build_failure, self.samples)
        if remaining := [x for x in failures if not invariant.proves_unreachable(x)]:
            return remaining
        self._close_statuses(list(self.samples), self.order)
        return []

    def _is_exit(self, path: Path) -> bool:
        return self.problem.is_finishing(path[-1].edge) or path[-1].edge.target in self.parent.paths

    def _build_ranking(self, statuses: Iterable[str], order: Order) -> dict[str, Sequence[Term]]:
        stage = t.num(len(self.parent.ranking))
        return {s: (stage, *(self.measures[s][index] for index in order)) for s in statuses}

    def _close_statuses(self, statuses: list[str], order: Order) -> None:
        self.parent.ranking |= self._build_ranking(statuses, order)
        for status in statuses:
            self.parent.paths[status] = self._list_paths(status)
            del self.samples[status]

    def _list_paths(self, status: str) -> list[Path]:
        paths = (sample.select_path(self.order) for sample in self.samples[status])
        variants = (
            variant
            for path in dict.fromkeys(filter(None, paths))
            for variant in self.explorer.list_variants(path)
            if self._is_exit(variant) or not self._is_exit(path)
        )
        return list(dict.fromkeys(variants))

    def _build_failure(self, status: str) -> Target:
        ranking = self.parent.ranking | self._build_ranking(self.samples, self.order)
        return self.problem.build_failure_target(status, self._list_paths(status), ranking)

    def _evaluate_measures(self, status: str, values: Values) -> list[int]:
        compile_term = self.explorer.compiled.compile_term
        self.solver.budget.spent += 2 * len(self.measures[status])
        return [compile_term(measure)(values, {}) for measure in self.measures[status]]

    def _add_sample(self, status: str, values: Values, model: Valuation) -> bool:
        """Keep the sample, if some order gives it and every other one a path with progress."""
        visits, exit_path, is_complete = self.explorer.explore_state(
            status, values, self.parent.max_states, self.parent.paths, model
        )
        if is_complete:
            return False
        exit_path = exit_path if len(exit_path or ()) <= _MAX_PATH_LENGTH else None
        visits = [visit for visit in visits if len(visit.path) <= _MAX_PATH_LENGTH]
        sample = _Sample({}, exit_path, exit_path is not None and len(exit_path) <= _SHORT_EXIT)
        before = self._evaluate_measures(status, values)
        for visit in () if sample.uses_exit else visits[1:]:
            after = self._evaluate_measures(visit.location, visit.values)
            pairs = list(enumerate(zip(before, after, strict=True)))
            if lowered := sum(1 << index for index, (old, new) in pairs if new < old):
                raised = sum(1 << index for index, (old, new) in pairs if new > old)
                sample.options.setdefault(_Effect(lowered, raised), visit.path)
        if not self._fit_order(sample):
            return False
        self.samples[status].append(sample)
        return True

    def _fit_order(self, new: _Sample) -> bool:
        """Keep or find an order for all samples. Failing that, let some use their exit paths.

        A path that repeats an edge unrolls a loop and covers few states, so it is a last resort.
        """
        samples = [new, *(s for each in self.samples.values() for s in each if not s.uses_exit)]
        for is_allowed in (_is_simple, bool):
            if (path := new.select_path(self.order)) and is_allowed(path):
                return True
            for candidates in ([], [new], samples):
                exiting = [s for s in candidates if s.exit_path and is_allowed(s.exit_path)]
                ranked = [
                    [effect for effect, option in sample.options.items() if is_allowed(option)]
                    or ([] if sample is new else list(sample.options))
                    for sample in samples
                    if sample not in exiting
                ]
                steps = iter(range(_MAX_ORDER_STEPS))
                order = _find_order(ranked, steps)
                self.solver.budget.spent += sum(map(len, ranked)) * next(steps, _MAX_ORDER_STEPS)
                if order is not None:
                    self.order = order
                    for sample in exiting:
                        sample.uses_exit = True
                    return True
        return False


def _is_simple(path: Path) -> bool:
    return len({move.edge for move in path}) == len(path)


def _find_order(samples: list[list[_Effect]], steps: Iterator[int]) -> Order | None:
    """An order that one effect of each sample lowers. Backtracks until `steps` runs out."""
    if not samples:
        return ()
    if next(steps, None) is None:
        return None
    lowerable, unavoidable = [], 0
    for effects in samples:
        lowered, raised = 0, -1
        for effect in effects:
            lowered, raised = lowered | effect.lowered, raised & effect.raised
        lowerable.append(lowered)
        unavoidable |= raised
    indexes = (i for i in range(max(lowerable).bit_length()) if not unavoidable >> i & 1)
    counts = {index: sum(mask >> index & 1 for mask in lowerable) for index in indexes}
    for index in sorted(filter(counts.get, counts), key=lambda index: -counts[index]):
        remaining = [
            [effect for effect in effects if not effect.raised >> index & 1]
            for effects, mask in zip(samples, lowerable, strict=True)
            if not mask >> index & 1
        ]
        if (rest := _find_order(remaining, steps)) is not None:
            return (index, *rest)
        if next(steps, None) is None:
            break
    return None


def _derive_measures(atom: Term, moduli: Mapping[Term, int]) -> Iterator[Term]:
    """The distances to the states in which `atom` has the other truth value.

    `moduli` has the variables that wrap around, for which the distance is cyclic too.
    """
    for variable in sorted(atom.vars & moduli.keys()):
        gap = t.sub(t.num(atom.value), atom.args[0])
        yield from (t.mod(x, moduli[variable]) for x in (gap, t.sub(t.ZERO, gap)))
    if atom.op == "<=":
        excess = t.sub(atom.args[0], t.num(atom.value))
        yield from map(_clamp_measure, (t.sub(excess, t.ONE), t.sub(t.ZERO, excess)))
        return
    if atom.op == "=":
        yield t.make_absolute(t.sub(atom.args[0], t.num(atom.value)))
    yield from (t.ite(atom, t.ONE, t.ZERO), t.ite(atom, t.ZERO, t.ONE))


def _clamp_measure(measure: Term) -> Term:
    """A term that is never negative, and falls whenever `measure` falls from 0 or more."""
    return t.make_extremum("most", t.add(measure, t.ONE), t.ZERO)
