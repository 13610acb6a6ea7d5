"""What both machines do with the same call in the same state."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

from ....language import expr as ex
from ....language.core import Action, Machine
from ....language.paths import enumerate_event_paths
from .mapping import StateMapping, make_literal
from .symbolic import (
    CUBE_LOGIC,
    TRUE_CUBE,
    Cube,
    ExpressionPool,
    Memo,
    SymbolicPath,
    SymbolicState,
    bind_expression,
    conjoin_cubes,
    pair_outcomes,
    select_value,
)


class Call(NamedTuple):
    """An event of the old spec, sent in `status` with a ticket of the effect `ticket`."""

    event: str | None  # None creates the run, and "" leaves it as it is
    status: str
    ticket: str | None = None


class Divergence(NamedTuple):
    code: str
    condition: ex.Expr  # over the state before the call, and its inputs
    rule: str | None = None  # the stop rule at fault, if the machines agree until the rules run


class StepComparator:
    """Executes calls symbolically on `mapping.base` and on `mapping.target`, without clocks.

    Conditions read the variables of `base`, and those that only `target` has.
    """

    def __init__(self, mapping: StateMapping) -> None:
        self.mapping, self.pool = mapping, ExpressionPool()
        self.old, self.new = mapping.base.untimed, mapping.target.untimed
        self.loaded_from = {ex.collect_variables(x)[0]: var for var, x in mapping.carried.items()}
        self.compare_call = cache(partial(CallComparison, self))
        self._compare_rules = cache(self._compare_rules_at)
        old_rules, new_rules = ({r.name: r for r in m.spec.stop} for m in (self.old, self.new))
        self._edited_rules = {
            name for name in old_rules | new_rules if old_rules.get(name) != new_rules.get(name)
        }

    def list_calls(self) -> Iterator[Call]:
        """Each call that one of the machines may accept."""
        old, new, mapping = self.old.spec, self.new.spec, self.mapping
        yield Call(None, old.initial)
        for name, event in old.events.items():
            sources, tickets = {*event.sources}, list(event.settles)
            if name in mapping.calls:
                other = new.events[mapping.calls[name][0]]
                new_sources, get_status = (
                    {*other.sources},
                    partial(mapping.get_successor, "statuses"),
                )
                sources.update(s for s in old.statuses if get_status(s) in new_sources)
                tickets += (e for e in other.settles if e in old.ticketed and e not in tickets)
            for status in filter(sources.__contains__, old.statuses):
                yield from [Call(name, status, x) for x in tickets] or [Call(name, status)]

    def create_states(self, call: Call) -> tuple[SymbolicState, SymbolicState | None]:
        """Both states before `call`. The second is None if the new spec has no such status."""
        mapping, pool = self.mapping, self.pool

        def read_input(machine: Machine, var: ex.Var) -> ex.Expr:
            if var.kind == "settled":
                effect, _, argument = var.name.partition(".")
                share = ex.Var("ticket", argument, ex.INT) if argument else ex.Const(1, ex.INT)
                return old.evaluate_expression(share if effect == call.ticket else ex.ZERO)
            if (
                var.kind == "hold"
                and var.name not in machine.spec.effects[call.ticket or ""].reserve
            ):
                return old.evaluate_expression(ex.ZERO)
            return pool.intern_variable(var)

        def read_new(var: ex.Var) -> ex.Expr:
            if var.kind == "args":
                name, passed = mapping.calls[call.event or ""]
                decl = self.new.spec.events[name].args[var.name]
                return old.evaluate_expression(
                    passed.get(var.name) or make_literal(decl.default, decl.type)
                )
            if value := mapping.carried.get(var) or mapping.default_params.get(var):
                return old.evaluate_expression(value)
            return read_input(self.new, var)

        old = SymbolicState(pool, self.old, call.status, partial(read_input, self.old))
        status = mapping.get_successor("statuses", call.status)
        status = self.new.spec.initial if call.event is None else status
        return old, SymbolicState(pool, self.new, status or "", read_new) if status else None

    def _compare_rules_at(self, status: str) -> dict[str, ex.Expr]:
        """By the rule at fault, the states in the old `status` on which the stop rules differ."""
        old, new = self.create_states(Call("", status))
        assert new is not None
        cases = defaultdict(list)
        for a, b in pair_outcomes(old, new):
            if names := [name for name in (b.rule, a.rule) if name]:
                rule = min(names, key=lambda name: name not in self._edited_rules)
                both = conjoin_cubes(a.condition, b.condition)
                cases[rule].append((both, self.build_difference(a.state, b.state)))
        tests = {rule: self.pool.build_disjunction(own) for rule, own in cases.items()}
        return {rule: test for rule, test in tests.items() if test != ex.FALSE}

    def compare_rules(
        self, old: SymbolicState, new: SymbolicState
    ) -> Iterator[tuple[str, ex.Expr]]:
        """`_compare_rules_at` for two states that agree in all that both specs have."""

        def read_variable(var: ex.Var) -> ex.Expr:
            is_added = var in self.new.initial_values and var not in self.old.initial_values
            return (new if is_added else old).evaluate_expression(var)

        memo: Memo = {}
        for rule, test in self._compare_rules(old.status).items():
            yield rule, self.pool.substitute_variables(test, read_variable, memo)

    def build_difference(self, old: SymbolicState, new: SymbolicState) -> ex.Expr:
        """That the states differ in something which both specs have."""
        mapping, carried = self.mapping, self.mapping.carried
        effects = [[(e.effect, e.holds is None) for e in state.emitted] for state in (old, new)]
        if mapping.get_successor("statuses", old.status) != new.status or effects[0] != effects[1]:
            return ex.TRUE
        written = [self.loaded_from[var] for var in old.written if var in self.loaded_from]
        pairs = [
            (old.evaluate_expression(carried[var]), new.evaluate_expression(var))
            for var in dict.fromkeys((*written, *(var for var in new.written if var in carried)))
        ]
        pairs += [(x, new.appended[log]) for log, x in old.appended.items() if log in new.appended]
        for old_emit, new_emit in zip(old.emitted, new.emitted, strict=True):
            for name, value in mapping.effect_arguments[new_emit.effect].items():
                converted = self.pool.intern_expression(bind_expression(value, old_emit.args))
                pairs.append((converted, new_emit.args[name]))
            holds = [emit.holds or frozendict() for emit in (old_emit, new_emit)]
            for budget in mapping.new_names["budgets"].values():
                pairs.append((holds[0].get(budget, ex.ZERO), holds[1].get(budget, ex.ZERO)))
        pairs = [(a, b) for a, b in pairs if a is not b]
        if any(type(a) is type(b) is ex.Const for a, b in pairs):
            return ex.TRUE
        return ex.make_disjunction(*(ex.make_comparison("!=", a, b) for a, b in pairs))


class CallComparison:
    """The paths of both machines for one call."""

    def __init__(self, comparator: StepComparator, call: Call) -> None:
        self._comparator, self._call = comparator, call
        self._build_condition = comparator.pool.build_condition
        mapping, (old, new) = comparator.mapping, comparator.create_states(call)
        self.old_paths, self.new_paths = _list_paths(old, call), list[SymbolicPath]()
        timers = [t.is_earliest for t in mapping.base.timers.values() if t.event == call.event]
        # That the ticket is of `call.ticket`, and that a timer event is the next to be due.
        self.precondition = ex.make_conjunction(
            ex.make_comparison("==", ex.Var("settled", call.ticket, ex.INT), ex.Const(1, ex.INT))
            if call.ticket
            else ex.TRUE,
            old.evaluate_expression(ex.make_disjunction(*timers)) if timers else ex.TRUE,
        )
        # That the new spec has the call and admits its inputs. The declarations cover the rest.
        self.is_comparable: ex.Expr = ex.FALSE
        if new and (call.event is None or call.event in mapping.calls):
            if call.event is None:
                new_name, rejections = (
                    None,
                    [test for var, test in mapping.rejections.items() if var.kind == "param"],
                )
            else:
                new_name, passed = mapping.calls[call.event]
                decls = (
                    mapping.old.spec.events[call.event].args,
                    mapping.new.spec.events[new_name].args,
                )
                rejections = [
                    mapping.build_rejection(x, decls[0][n], decls[1][n]) for n, x in passed.items()
                ]
            is_rejected = ex.make_disjunction(*rejections)
            self.is_comparable = old.evaluate_expression(ex.make_negation(is_rejected))
            self.new_paths = _list_paths(new, call._replace(event=new_name))

    @cached_property
    def divergences(self) -> list[Divergence]:
        """Given `precondition` and `is_comparable`, the machines differ iff one of these holds."""
        if self.is_comparable == ex.FALSE:
            return []
        divergences = [
            *self._list_unmatched("call-refused", self.old_paths, self.new_paths),
            *self._list_unmatched("call-accepted", self.new_paths, self.old_paths),
        ]
        for old in self.old_paths:
            for new in self.new_paths:
                if (both := conjoin_cubes(old.condition, new.condition)) is not None:
                    divergences += self._compare_outcomes(both, old.state, new.state)
        return divergences

    def _list_unmatched(
        self, code: str, paths: list[SymbolicPath], others: list[SymbolicPath]
    ) -> Iterator[Divergence]:
        for path in paths:
            cube = path.condition or frozenset()
            compatible = [
                x.condition for x in others if conjoin_cubes(cube, x.condition) is not None
            ]
            remainders = [(other or frozenset()) - cube for other in compatible]
            if all(remainders):
                unmatched = (ex.make_negation(self._build_condition(x)) for x in remainders)
                yield Divergence(code, ex.make_conjunction(self._build_condition(cube), *unmatched))

    def _compare_outcomes(
        self, given: Cube, old: SymbolicState, new: SymbolicState
    ) -> Iterator[Divergence]:
        """`old` and `new` are the states that the stop rules read."""
        comparator, path = self._comparator, self._build_condition(given)
        early = comparator.build_difference(old, new)
        if early != ex.FALSE:
            # Exactly one pair of outcomes occurs, and its actions may overwrite the difference.
            is_overwritten = comparator.pool.build_disjunction(
                (conjoin_cubes(a.condition, b.condition), _negate_condition(final))
                for a, b in pair_outcomes(old, new)
                if not _implies_evidently(
                    early, final := comparator.build_difference(a.state, b.state)
                )
            )
            if is_overwritten != ex.TRUE:
                condition = ex.make_conjunction(path, early, _negate_condition(is_overwritten))
                yield Divergence("outcome-changed", condition)
        for rule, differs in comparator.compare_rules(old, new) if early != ex.TRUE else ():
            if differs != ex.FALSE:
                condition = ex.make_conjunction(path, _negate_condition(early), differs)
                yield Divergence("outcome-changed", condition, rule)

    def select_new_value(
        self, key: tuple[int, bool], get_value: Callable[[SymbolicState], ex.Expr | None]
    ) -> ex.Expr | None:
        """A value in the new final state, given that it agrees with the old path `key`."""

        def select_outcome(state: SymbolicState) -> ex.Expr | None:
            values = [(o, x) for o in state.outcomes if (x := get_value(o.state))]
            return select_value([(self._build_condition(o.condition), x) for o, x in values])

        matches = self._matching_paths.get(key, ())
        values = [(path, x) for path in matches if (x := select_outcome(path.state))]
        return select_value([(self._build_condition(path.condition), x) for path, x in values])

    @cached_property
    def _matching_paths(self) -> dict[tuple[int, bool], list[SymbolicPath]]:
        build_difference = self._comparator.build_difference
        return {
            old.key: [
                new
                for new in self.new_paths
                if conjoin_cubes(old.condition, new.condition) is not None
                if any(
                    build_difference(a.state, b.state) != ex.TRUE
                    for a, b in pair_outcomes(old.state, new.state)
                )
            ]
            for old in self.old_paths
        }


def _negate_condition(condition: ex.Expr) -> ex.Expr:
    if isinstance(condition, ex.Const):
        return ex.FALSE if condition.value else ex.TRUE
    return ex.make_negation(condition)


def _implies_evidently(left: ex.Expr, right: ex.Expr) -> bool:
    """Whether `right` is true, or has each disjunct of `left`."""
    left_parts, right_parts = (
        x.args if isinstance(x, ex.Op) and x.op == "or" else (x,) for x in (left, right)
    )
    return right == ex.TRUE or all(x in right_parts for x in left_parts)


def _list_paths(state: SymbolicState, call: Call) -> list[SymbolicPath]:
    machine = state.machine
    if call.event is None:
        initial = {
            var: make_literal(value, var.type)
            for var, value in machine.initial_values.items()
            if var.kind != "status" and var.type != ex.LOG
        }
        created = state.apply_action(Action(assign=frozendict(initial)))
        return [SymbolicPath(TRUE_CUBE, created.apply_action(machine.initial_action))]
    if call.ticket and call.ticket not in machine.spec.events[call.event].settles:
        return []
    branches, evaluate = machine.branches[call.event], state.evaluate_condition
    return [
        SymbolicPath(
            path.condition,
            state.apply_action(path.action, call.ticket),
            (path.branch.case_index, path.is_denial),
        )
        for path in enumerate_event_paths(CUBE_LOGIC, branches, state.status, evaluate, TRUE_CUBE)
    ]
