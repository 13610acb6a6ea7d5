"""Branch distance: how far a state is from satisfying a condition. It only guides search."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

from ..kernel.lemmas import match_bound
from ..kernel.transition_system import START, Edge
from ..smt import terms as t
from ..smt.terms import Term
from .compiled_system import CompiledSystem, Values

# Of one comparison. Beyond it there is no gradient, so no search counts up to a large param.
MAX_DISTANCE = 20_000
_MAX_SETTERS = 4
_SETTER_WEIGHT = 3  # a flag is set first, even by steps that falsify other parts for a while

Distance = Callable[[Values], int]


class BranchDistances:
    """Compiles distances. An input of a step counts as 0."""

    def __init__(self, compiled: CompiledSystem) -> None:
        self._compiled, self._system = compiled, compiled.system
        self._writers: dict[Term, list[Edge]] = defaultdict(list)
        for edge in self._system.edges:
            for variable in edge.updates if edge.source != START else ():
                self._writers[variable].append(edge)
        self._compile = cache(self._compile_distance)

    def compile_condition(self, condition: Term) -> tuple[Distance, set[Term]]:
        """The distance to `condition`, and the state variables that it reads."""
        distance, variables = self._compile(condition, True)
        return distance, variables & self._system.state_variables

    def _compile_distance(self, condition: Term, follows_flags: bool) -> tuple[Distance, set[Term]]:
        if condition.op in ("and", "or"):
            parts, read = zip(
                *(self._compile(x, follows_flags) for x in condition.args), strict=True
            )
            combine = sum if condition.op == "and" else min
            return lambda values: combine([part(values) for part in parts]), set().union(*read)
        variables = set(condition.vars)
        atom = condition.args[0] if condition.op == "not" else condition
        flag = atom.args[0] if atom.op == "=" else atom
        is_flag = flag in self._system.initial_values and (
            flag.is_bool or flag in self._system.enums
        )
        bound = match_bound(condition)
        if bound or (condition.op == "=" and flag not in self._system.enums):
            form = self._compiled.compile_term(atom.args[0])
            if bound is None:
                return lambda v: min(abs(form(v, {}) - atom.value), MAX_DISTANCE), variables
            _, sign, limit = bound
            return lambda v: min(max(sign * form(v, {}) - limit, 0), MAX_DISTANCE), variables
        holds = self._compiled.compile_term(condition)
        if not (is_flag and follows_flags):
            return lambda values: not holds(values, {}), variables
        # A flag has no gradient of its own, so it takes that of the steps which set it.
        setter, guards = self._compile(self._encode_setters(flag, condition), False)
        return lambda v: 0 if holds(v, {}) else 1 + _SETTER_WEIGHT * setter(v), variables | guards

    def _encode_setters(self, flag: Term, literal: Term) -> Term:
        """That some step makes `literal` true, which reads only `flag`."""
        before = {flag: t.make_constant(literal != flag, True)} if flag.is_bool else {}
        setters = dict.fromkeys(
            t.and_(_get_own_guard(edge, flag), t.substitute(edge.apply_updates(literal), before))
            for edge in self._writers[flag]
        )
        setters.pop(t.FALSE, None)
        return t.or_(*sorted(setters, key=len)[:_MAX_SETTERS])


def _get_own_guard(edge: Edge, flag: Term) -> Term:
    """The guard without the conditions of the stop rules, unless a stop rule writes `flag`."""
    is_by_event = edge.transition.updates.get(flag) == edge.updates[flag]
    return edge.transition.guard if is_by_event else edge.guard
