"""Bounded model checking: the solver picks the params, macro-transitions and their inputs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..kernel.invariants import InductiveInvariant
from ..kernel.queries import Query
from ..kernel.transition_system import START
from ..smt import terms as t
from ..smt.solver import Session
from ..smt.terms import Term
from .acceleration import MacroTransition
from .graph import build_adjacency, compute_distances
from .paths import SearchNode
from .query_tracker import QueryTracker

_VARIABLE = re.compile(r"\$[^\s()]+")
_MAX_MISSES = 12  # runs that turn out not to be real, at one depth

ModelPath = tuple[dict[Term, int], list[tuple[MacroTransition, dict[Term, int]]]]


class BoundedModelChecker:
    def __init__(
        self,
        tracker: QueryTracker,
        invariant: InductiveInvariant,
        macros: Sequence[MacroTransition],
        queries: Iterable[Query],
    ) -> None:
        self.tracker, self.replayer, self.system = (
            tracker,
            tracker.replayer,
            tracker.replayer.system,
        )
        self.budget = self.replayer.budget
        self.targets = {
            query: [target for target in query.targets if not invariant.proves_unreachable(target)]
            for query in queries
        }
        self.location_codes = {
            location: number for number, location in enumerate(self.system.locations)
        }
        targets = [target for listed in self.targets.values() for target in listed]
        self.last_edges = {target.edge for target in targets}
        back = build_adjacency((macro.target, macro.source) for macro in macros)
        self.distance = compute_distances((target.location for target in targets), back)
        self.macros = [
            macro
            for macro in macros
            if macro.target in self.distance or self._is_target_edge(macro)
        ]
        self.number = {macro: number for number, macro in enumerate(self.macros)}
        self.by_edge = {
            macro.edges[0]: macro for macro in self.macros if self._is_target_edge(macro)
        }
        # Z3 counts its work on remainders at a fraction of the time that it takes.
        slow = any("(mod " in macro.guard or "(div " in macro.guard for macro in self.macros)
        self.session = Session(self.budget, weight=3 if slow else 1)
        self.session.declare_variables(self.system.params)
        self.session.send_commands("(declare-const at0 Int)(assert (= at0 0))")
        self.layers: list[list[MacroTransition]] = []
        self._reached = {START}
        self._templates: dict[Term, str] = {}
        self._misses = 0

    def _is_target_edge(self, macro: MacroTransition) -> bool:
        return len(macro.edges) == 1 and macro.length == t.ONE and macro.edges[0] in self.last_edges

    def find_witnesses(
        self, max_depth: int, resource_limit: int, minimize_values: bool
    ) -> Iterator[tuple[Query, SearchNode]]:
        """Replayed witnesses of the queries, by increasing depth up to `max_depth`."""
        for depth in range(max_depth + 1):
            if (
                not self.targets
                or not self.budget.is_below(resource_limit)
                or not self._add_layer(max_depth - depth)
            ):
                return
            self._misses = 0
            while self.budget.is_below(resource_limit) and (targets := self._encode_targets(depth)):
                target = f"(push)(assert (or false {' '.join(targets.values())}))"
                answer = self.session.check_sat(resource_limit - self.budget.spent, target)
                found = (
                    list(self._extract_witnesses(targets, minimize_values))
                    if answer == "sat"
                    else []
                )
                self.session.send_commands("(pop)")
                yield from found
                if answer != "sat" or self._misses > _MAX_MISSES:
                    break

    def _index_term(self, term: Term, depth: int) -> str:
        if term not in self._templates:
            params = self.system.params
            self._templates[term] = _VARIABLE.sub(
                lambda m: m[0] if m[0] in params else f"{m[0]}@#", term
            )
        return self._templates[term].replace("#", str(depth))

    def _declare_at_depth(self, variables: Collection[Term], depth: int) -> None:
        self.session.declare_variables(self._index_variable(v, depth) for v in variables)

    def _index_variable(self, variable: Term, depth: int) -> Term:
        copy = Term(self._index_term(variable, depth))
        copy.is_bool = variable.is_bool
        return copy

    def _add_layer(self, remaining: int) -> bool:
        depth = len(self.layers)
        layer = [
            macro
            for macro in self.macros
            if macro.source in self._reached
            and (
                self.distance.get(macro.target, remaining + 1) <= remaining
                or self._is_target_edge(macro)
            )
        ]
        if not layer:
            return False
        self.layers.append(layer)
        self._reached = {macro.target for macro in layer}
        self._declare_at_depth(
            [*self.system.initial_values, *(v for macro in layer for v in macro.inputs)], depth
        )
        self._declare_at_depth(self.system.initial_values, depth + 1)
        lines = [f"(declare-const at{depth + 1} Int)"]
        writers: dict[Term, dict[Term, list[str]]] = defaultdict(lambda: defaultdict(list))
        for macro in layer:
            chosen = self._get_selector(macro, depth)
            source, target = self.location_codes[macro.source], self.location_codes[macro.target]
            transitions = f"(= at{depth} {source}) (= at{depth + 1} {target})"
            lines.append(f"(declare-const {chosen} Bool)")
            lines.append(
                f"(assert (=> {chosen} (and {transitions} {self._index_term(macro.guard, depth)})))"
            )
            for variable, value in macro.updates.items():
                writers[variable][value].append(chosen)
        names = " ".join(self._get_selector(macro, depth) for macro in layer)
        lines.append(f"(assert (or false {names}))(assert ((_ at-most 1) {names}))")
        for variable in self.system.initial_values:
            after, writing = self._index_term(variable, depth + 1), []
            for value, choices in writers[variable].items():
                same = f"(= {after} {self._index_term(value, depth)})"
                lines.append(f"(assert (=> (or false {' '.join(choices)}) {same}))")
                writing += choices
            lines.append(
                f"(assert (or {' '.join(writing)} (= {after} {self._index_term(variable, depth)})))"
            )
        self.session.send_commands("".join(lines))
        return True

    def _get_selector(self, macro: MacroTransition, depth: int) -> str:
        return f"leap{self.number[macro]}at{depth}"

    def _encode_targets(self, depth: int) -> dict[Query, str]:
        """For each query, that the macro-transition at this depth gets there."""
        layer, targets = set(self.layers[depth]), {}
        for query, query_targets in self.targets.items():
            disjuncts = []
            for location, condition, edge in query_targets:
                step_index = depth if edge else depth + 1
                if edge and self.by_edge.get(edge) in layer:
                    selector = self._get_selector(self.by_edge[edge], depth)
                elif not edge and location in self._reached:
                    selector = f"(= at{step_index} {self.location_codes[location]})"
                else:
                    continue
                self._declare_at_depth(condition.vars, step_index)
                disjuncts.append(f"(and {selector} {self._index_term(condition, step_index)})")
            if disjuncts:
                targets[query] = f"(or false {' '.join(disjuncts)})"
        return targets

    def _extract_witnesses(
        self, targets: dict[Query, str], minimize_values: bool
    ) -> Iterator[tuple[Query, SearchNode]]:
        params, path = self._minimize_model(minimize_values)
        node: SearchNode | None = self.replayer.create_root(params)
        for macro, inputs in path:
            for part in macro.parts:
                node = node and self.replayer.extend_node(
                    node, part.instantiate_item(params | inputs)
                )
        hit = [query for query in targets if node and node.last and query.is_reached(node.last)]
        for query in hit:
            assert node is not None
            del self.targets[query]
            yield query, node
        if not hit:
            # The run was not real. Ask for another way, a few times.
            taken = " ".join(
                self._get_selector(macro, step_index) for step_index, (macro, _) in enumerate(path)
            )
            self.session.send_commands(f"(pop)(assert (not (and true {taken})))(push)")
            self._misses += 1

    def _read_model(self) -> ModelPath:
        def read_values(names: Sequence[Term], step_index: int) -> dict[Term, int]:
            values = self.session.get_values([self._index_term(name, step_index) for name in names])
            return dict(zip(names, values, strict=True))

        path = []
        for step_index, layer in enumerate(self.layers):
            flags = self.session.get_values(
                [self._get_selector(macro, step_index) for macro in layer]
            )
            macro = layer[flags.index(True)]
            path.append((macro, read_values(macro.inputs, step_index)))
        return read_values([*self.system.params], 0), path

    def _encode_size(self, variable: Term, depth: int) -> str:
        """Small negative codes are neutral texts, whereas 0 is a name from the spec."""
        size = t.add(variable, t.num(2)) if variable in self.system.texts else variable
        return f"(abs {self._index_term(size, depth)})"

    def _minimize_model(self, minimize_values: bool) -> ModelPath:
        """The current model, or one with fewer iterations and then smaller values."""
        session, best = self.session, self._read_model()
        layers = list(enumerate(self.layers))
        lengths = [
            f"(ite {self._get_selector(macro, step_index)}"
            f" {self._index_term(macro.length, step_index)} 0)"
            for step_index, layer in layers
            for macro in layer
            if macro.length != t.ONE
        ]
        sizes = [self._encode_size(v, 0) for v in self.system.params if not v.is_bool]
        for step_index, layer in layers:
            args = {v: None for macro in layer for v in macro.inputs if v.key and not v.is_bool}
            sizes += [self._encode_size(name, step_index) for name in args]
        costs = [
            f"(+ 0 {' '.join(parts)})" for parts in (lengths, sizes * minimize_values) if parts
        ]
        current = session.get_values(costs)
        for index, cost in enumerate(costs):
            low = -1
            # Far too large a first answer is common, so try small ones before halving.
            for attempt in range(40 if minimize_values else 12):
                if current[index] - low <= 1:
                    break
                middle = min((low + current[index]) // 2, low + 4 ** (attempt + 1))
                if session.check_sat(100_000, f"(push)(assert (<= {cost} {middle}))") == "sat":
                    best, current = self._read_model(), session.get_values(costs)
                else:
                    low = middle
                session.send_commands("(pop)")
            session.send_commands(f"(assert (<= {cost} {current[index]}))")
        return best
