"""The moves (changes of status) that one step can make, for the SQL targets and diagrams.

A move is left out only if no state that loads can make it. Such a state need not be reachable:
it may have been stored under an earlier revision.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

from .constraints import Constraints, add_condition
from .core import Branch, Machine, Rule
from .expr import Expr, collect_variables, make_key, make_negation
from .intervals import compute_enum_values, compute_interval
from .model import Decl
from .paths import Logic, enumerate_event_paths, enumerate_rule_paths

Facts = dict[Hashable, Any]  # `intervals.Bounds`

# A path's condition is `Constraints`, or None once refuted. What is added to it is an `Expr`.
_LOGIC = Logic[Any](
    None, lambda path, expr: None if path is None else add_condition(path, expr), make_negation
)
_NON_NEGATIVE_KINDS = ("used", "held", "overrun", "open", "len")

# The target of each stop rule that can fire, by name. It has the key None if the run can stay.
RuleOutcomes = frozendict[str | None, str | None]


class Move(NamedTuple):
    source: str | None  # None for a new run
    to: str
    via: str | None  # the stop rule that ends the step, else its event; None if neither


class EventMove(NamedTuple):
    """What an event does before the stop rules run."""

    event: str
    source: str
    to: str | None  # None if the case has no `to`, and for a denial
    is_denial: bool


def list_moves(machine: Machine) -> list[Move]:
    """Each move of a whole step or of a new run, in the order of the statuses."""
    spec, outcomes = machine.spec, find_rule_outcomes(machine)
    moves = [
        Move(None, to or spec.initial, name) for name, to in _find_initial_outcomes(machine).items()
    ]
    # Many statuses have the same outcomes, so each such set is expanded once for a source.
    outcome_sets: dict[str, dict[RuleOutcomes, None]] = defaultdict(dict)
    for event, source, to, _ in enumerate_event_moves(machine):
        outcome_sets[source][outcomes[to or source]] = None
        if None in outcomes[to or source]:
            moves.append(Move(source, to or source, event))
    for source, sets in outcome_sets.items():
        moves += [Move(source, to, name) for each in sets for name, to in each.items() if to]
    order = {status: index for index, status in enumerate([None, *spec.statuses])}
    changes = dict.fromkeys(move for move in moves if move.source != move.to)
    return sorted(changes, key=lambda move: (order[move.source], order[move.to]))


def enumerate_event_moves(machine: Machine) -> Iterator[EventMove]:
    """Each way in which an event can be accepted in each status. An item may repeat."""
    machine = machine.untimed  # a stored state has no clock
    spec, state_bounds = machine.spec, _get_state_bounds(machine)
    for name, branches in machine.branches.items():
        bounds = state_bounds | _get_declared_bounds(spec.events[name].args, "args.")
        checks = (check for branch in branches for check in branch.admission_checks)
        conditions = [*(branch.when for branch in branches), *(check.when for check in checks)]
        read_keys = _collect_keys(conditions)
        facts: Facts = {key: bounds[key] for key in read_keys if key in bounds}
        cache: dict[Hashable, list[tuple[str | None, bool]]] = {}
        for status, indexes in _index_by_source(branches).items():
            if spec.statuses[status].kind == "terminal":
                continue
            cache_key = indexes, "status" in read_keys and status
            if cache_key not in cache:
                start: Any = Constraints(facts | {"status": frozenset([status])})
                selected = [branches[index] for index in indexes]
                paths = enumerate_event_paths(_LOGIC, selected, status, lambda expr: expr, start)
                cache[cache_key] = [(path.action.to, path.is_denial) for path in paths]
            yield from (EventMove(name, status, *result) for result in cache[cache_key])


def find_rule_outcomes(machine: Machine) -> dict[str, RuleOutcomes]:
    """For each status, what the stop rules can do after an event that ends there."""
    facts = _get_post_event_bounds(machine.untimed)
    status_readers = {
        index for index, rule in enumerate(machine.rules) if "status" in _collect_keys([rule.when])
    }
    targets = {rule.action.to for rule in machine.rules}
    indexes_by_status = _index_by_source(machine.rules)
    cache: dict[Hashable, RuleOutcomes] = {}
    outcomes = {}
    for status in machine.spec.statuses:
        indexes = indexes_by_status.get(status, ())
        depends_on_status = status in targets or not status_readers.isdisjoint(indexes)
        cache_key = indexes, depends_on_status and status
        if cache_key not in cache:
            rules = [machine.rules[index] for index in indexes]
            cache[cache_key] = _find_outcomes(rules, status, facts)
        outcomes[status] = cache[cache_key]
    return outcomes


def _find_outcomes(rules: list[Rule], status: str, bounds: Facts) -> RuleOutcomes:
    read_keys = _collect_keys(rule.when for rule in rules)
    facts: Facts = {key: bounds[key] for key in read_keys if key in bounds}
    start = Constraints(facts | {"status": frozenset([status])})
    paths = enumerate_rule_paths(_LOGIC, [(rule, rule.when) for rule in rules], status, start)
    return frozendict(
        (rule.name, action.to) if rule and action else (None, None) for _, rule, action in paths
    )


def _find_initial_outcomes(machine: Machine) -> RuleOutcomes:
    initial, facts = machine.spec.initial, _get_declared_bounds(machine.spec.params)
    for var, value in machine.initial_values.items():
        if var.type.kind in ("int", "bool", "enum"):
            facts[var.key] = frozenset([value]) if isinstance(value, str) else (value, value)
    action = machine.initial_action
    facts |= {
        var.key: (compute_enum_values if var.type.kind == "enum" else compute_interval)(x, facts)
        for var, x in action.assign.items()
        if var.key in facts
    }
    for effect, count in Counter(emit.effect for emit in action.emit).items():
        facts[make_key("open", effect)] = count, count
    return _find_outcomes([r for r in machine.rules if initial in r.sources], initial, facts)


def _get_declared_bounds(decls: Mapping[str, Decl], prefix: str = "") -> Facts:
    return {
        prefix + name: (-inf if d.min is None else d.min, inf if d.max is None else d.max)
        for name, d in decls.items()
        if d.type.kind == "int"
    }


def _get_state_bounds(machine: Machine) -> Facts:
    """The ranges that every state that loads is within."""
    counters = (v for v in machine.initial_values if v.kind in _NON_NEGATIVE_KINDS)
    holds = (make_key("hold", name) for name in machine.spec.budgets)
    bounds = _get_declared_bounds(machine.spec.params | machine.spec.fields)
    return bounds | dict.fromkeys([*(var.key for var in counters), *holds], (0, inf))


def _get_post_event_bounds(machine: Machine) -> Facts:
    """Those ranges that no event can leave, even from a state that is not reachable."""
    before, after = _get_state_bounds(machine), _get_state_bounds(machine)
    for name, branches in machine.branches.items():
        bounds = before | _get_declared_bounds(machine.spec.events[name].args, "args.")
        for var, value in (item for branch in branches for item in branch.action.assign.items()):
            if var.key in after:
                low, high = compute_interval(value, bounds)
                after[var.key] = (
                    after[var.key][0] if low >= after[var.key][0] else -inf,
                    after[var.key][1] if high <= after[var.key][1] else inf,
                )
    return after


def _index_by_source(items: Iterable[Branch | Rule]) -> dict[str, tuple[int, ...]]:
    indexes = defaultdict(list)
    for index, item in enumerate(items):
        for status in item.sources:
            indexes[status].append(index)
    return {status: tuple(each) for status, each in indexes.items()}


def _collect_keys(conditions: Iterable[Expr]) -> set[str]:
    return {var.key for condition in conditions for var in collect_variables(condition)}
