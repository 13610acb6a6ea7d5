"""Symbolic execution of one step, on expressions of the language."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from ....language import expr as ex
from ....language.core import Action, Emit, Machine
from ....language.evaluate import evaluate_expression
from ....language.paths import Logic, RulePath, enumerate_rule_paths
from .mapping import make_literal

# A conjunction of literals, each a signed index of a condition in the pool. None is false.
Cube = frozenset[int] | None
TRUE_CUBE: Cube = frozenset()
_BOOLEANS = (ex.FALSE, ex.TRUE)
Memo = dict[int, tuple[ex.Expr, ex.Expr]]  # by `id`: an expression, kept alive, and its result


def conjoin_cubes(left: Cube, right: Cube) -> Cube:
    if left is None or right is None or any(-literal in left for literal in right):
        return None
    return left | right


def _negate_literal(cube: Cube) -> Cube:
    if not cube:
        return TRUE_CUBE if cube is None else None
    [literal] = cube
    return frozenset((-literal,))


def _merge_cubes(cubes: Iterable[frozenset[int]]) -> list[frozenset[int]]:
    """The same disjunction, with each `x and a` and `x and not a` replaced by `x`."""
    pending, merged = list(cubes), dict[frozenset[int], None]()
    while pending:
        cube = pending.pop()
        if literal := next((n for n in sorted(cube) if cube - {n} | {-n} in merged), None):
            del merged[cube - {literal} | {-literal}]
            pending.append(cube - {literal})
        else:
            merged[cube] = None
    return [*reversed(merged)]


CUBE_LOGIC = Logic[Cube](None, conjoin_cubes, _negate_literal)


class ExpressionPool:
    """Hash-conses expressions and folds constants, so that equal ones are identical."""

    def __init__(self) -> None:
        self._nodes: dict[object, ex.Expr] = {(x.value, "bool"): x for x in _BOOLEANS}
        self._nodes[0, "int"] = ex.ZERO
        self._conditions: list[ex.Expr] = [ex.TRUE]
        self._indexes: dict[int, int] = {}
        self._interned: Memo = {}

    def substitute_variables(
        self, expr: ex.Expr, read: Callable[[ex.Var], ex.Expr], memo: Memo
    ) -> ex.Expr:
        """The pooled form of `expr`. `read` returns the pooled value of a variable."""
        if id(expr) in memo:
            return memo[id(expr)][1]
        if isinstance(expr, ex.Var):
            result = read(expr)
        elif isinstance(expr, ex.Const):
            result = self._nodes.setdefault((expr.value, expr.type.kind), expr)
        else:
            args = [self.substitute_variables(x, read, memo) for x in ex.get_children(expr)]
            if isinstance(expr, ex.Op):
                result = self._make_operation(expr.op, args, expr.type)
            else:
                result = self._make_text(expr, args) if isinstance(expr, ex.Text) else args[0]
        memo[id(expr)] = expr, result
        return result

    def intern_variable(self, var: ex.Var) -> ex.Expr:
        return self._nodes.setdefault((var, var.type), var)

    def intern_expression(self, expr: ex.Expr) -> ex.Expr:
        return self.substitute_variables(expr, self.intern_variable, self._interned)

    def _make_operation(self, op: str, args: list[ex.Expr], type: ex.Type) -> ex.Expr:
        if op == "if" and (isinstance(args[0], ex.Const) or args[1] is args[2]):
            return args[1] if args[0] is ex.TRUE else args[2]
        if op in ("and", "or"):
            absorbing, neutral = _BOOLEANS if op == "and" else _BOOLEANS[::-1]
            args = [arg for arg in args if arg is not neutral] or [neutral]
            if any(arg is absorbing for arg in args):
                return absorbing
            if len(args) == 1:
                return args[0]
        if (key := (op, type.kind, *map(id, args))) not in self._nodes:
            node: ex.Expr = ex.Op(op, tuple(args), type)
            if all(isinstance(arg, ex.Const) for arg in args):
                value = evaluate_expression(node, {})
                node = self._nodes.setdefault((value, type.kind), make_literal(value, type))
            self._nodes[key] = node
        return self._nodes[key]

    def _make_text(self, text: ex.Text, holes: list[ex.Expr]) -> ex.Expr:
        """A text with constant and nested holes inlined, and adjacent literals joined."""
        parts: list[str | ex.Expr] = []
        for part in text.parts:
            hole = ex.make_text(part) if isinstance(part, str) else holes.pop(0)
            if isinstance(hole, ex.Const):
                hole = ex.make_text(evaluate_expression(ex.Text((hole,)), {}))
            for item in hole.parts if isinstance(hole, ex.Text) else (hole,):
                if isinstance(item, str) and parts and isinstance(parts[-1], str):
                    parts[-1] += item
                else:
                    parts.append(item)
        if len(parts) == 1 and not isinstance(parts[0], str) and parts[0].type == ex.TEXT:
            return parts[0]
        key = tuple(part if isinstance(part, str) else id(part) for part in parts)
        return self._nodes.setdefault((ex.Text, key), ex.Text(tuple(parts)))

    def make_literal_cube(self, condition: ex.Expr) -> Cube:
        """The cube that has only the pooled `condition`."""
        if isinstance(condition, ex.Const):
            return TRUE_CUBE if condition.value else None
        if isinstance(condition, ex.Op) and condition.op == "not":
            return _negate_literal(self.make_literal_cube(condition.args[0]))
        if id(condition) not in self._indexes:
            self._indexes[id(condition)] = len(self._conditions)
            self._conditions.append(condition)
        return frozenset((self._indexes[id(condition)],))

    def build_condition(self, cube: Cube) -> ex.Expr:
        if cube is None:
            return ex.FALSE
        conditions = self._conditions
        literals = sorted(cube, key=abs)
        return ex.make_conjunction(
            *(conditions[n] if n > 0 else ex.make_negation(conditions[-n]) for n in literals)
        )

    def build_disjunction(self, cases: Iterable[tuple[Cube, ex.Expr]]) -> ex.Expr:
        """That both parts of one of `cases` hold, with their common literals stated once."""
        groups: list[tuple[ex.Expr, dict[frozenset[int], None]]] = []
        for cube, test in cases:
            if cube is not None and test != ex.FALSE:
                if (cubes := next((own for x, own in groups if x == test), None)) is None:
                    groups.append((test, cubes := {}))
                cubes[cube] = None
        merged = [(cube, test) for test, cubes in groups for cube in _merge_cubes(cubes)]
        if not merged:
            return ex.FALSE
        common = frozenset.intersection(*(cube for cube, _ in merged))
        parts = (ex.make_conjunction(self.build_condition(x - common), test) for x, test in merged)
        return ex.make_conjunction(self.build_condition(common), ex.make_disjunction(*parts))


class SymbolicState:
    """A state of `machine`, as pooled expressions over the state before a step and its inputs."""

    def __init__(
        self,
        pool: ExpressionPool,
        machine: Machine,
        status: str,
        read_unwritten: Callable[[ex.Var], ex.Expr],
    ) -> None:
        self.pool, self.machine, self.status = pool, machine, status
        self._read_unwritten = read_unwritten
        self._memo: Memo = {}
        self.written: dict[ex.Var, ex.Expr] = {}
        self.appended: dict[str, ex.Expr] = {}
        self.emitted: tuple[Emit, ...] = ()

    def _read_variable(self, var: ex.Var) -> ex.Expr:
        if var.kind == "status":
            return self.evaluate_expression(ex.make_symbol(self.status))
        return self.written.get(var) or self._read_unwritten(var)

    def evaluate_expression(self, expr: ex.Expr) -> ex.Expr:
        return self.pool.substitute_variables(expr, self._read_variable, self._memo)

    def evaluate_condition(self, condition: ex.Expr) -> Cube:
        return self.pool.make_literal_cube(self.evaluate_expression(condition))

    def apply_action(self, action: Action | None, settled: str | None = None) -> SymbolicState:
        """The state after `action`, which also closes a ticket of the effect `settled`."""
        if action is None:
            return self
        action = action.map_expressions(self.evaluate_expression)
        counts = Counter(ex.Var("len", log, ex.INT) for log in action.append)
        counts.update(ex.Var("open", e.effect, ex.INT) for e in action.emit if e.holds is not None)
        counts.subtract([ex.Var("open", settled, ex.INT)] if settled else [])
        state = SymbolicState(
            self.pool, self.machine, action.to or self.status, self._read_unwritten
        )
        state.written = self.written | dict(action.assign)
        for var, count in counts.items():
            state.written[var] = self.evaluate_expression(ex.make_sum(var, ex.Const(count, ex.INT)))
        state.appended = self.appended | dict(action.append)
        state.emitted = self.emitted + action.emit
        return state

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """Each result of the stop rules in this state. Exactly one condition holds."""
        watching = (rule for rule in self.machine.rules if self.status in rule.sources)
        rules = ((rule, self.evaluate_condition(rule.when)) for rule in watching)
        paths = enumerate_rule_paths(CUBE_LOGIC, rules, self.status, TRUE_CUBE)
        return [Outcome(self, path) for path in paths]


class Outcome:
    """One path through the stop rules. `rule` is the name of the one that fires."""

    def __init__(self, pre_rule_state: SymbolicState, path: RulePath[Cube]) -> None:
        self._pre_rule_state, self.condition, self.action = (
            pre_rule_state,
            path.condition,
            path.action,
        )
        self.rule = path.rule.name if path.rule and path.action else None

    @cached_property
    def state(self) -> SymbolicState:
        return self._pre_rule_state.apply_action(self.action)


class SymbolicPath(NamedTuple):
    """One way in which a call is accepted, up to the stop rules."""

    condition: Cube
    state: SymbolicState
    key: tuple[int, bool] = (0, False)  # the index of the case, and whether it is denied


def pair_outcomes(old: SymbolicState, new: SymbolicState) -> Iterator[tuple[Outcome, Outcome]]:
    """The outcomes of both states whose conditions have no complementary literals."""
    for old_outcome in old.outcomes:
        negated = {-literal for literal in old_outcome.condition or ()}
        for new_outcome in new.outcomes:
            if negated.isdisjoint(new_outcome.condition or ()):
                yield old_outcome, new_outcome


def bind_expression(expr: ex.Expr, args: Mapping[str, ex.Expr]) -> ex.Expr:
    """`expr`, with each `args.NAME` replaced by the value of `NAME` in `args`."""
    return ex.substitute_variables(expr, lambda var: args[var.name] if var.kind == "args" else var)


def select_value(choices: list[tuple[ex.Expr, ex.Expr]]) -> ex.Expr | None:
    """The value whose condition holds, given that exactly one of the conditions does."""
    if not choices:
        return None
    *others, (_, default) = choices
    result = default
    for condition, value in others:
        if value is not default:
            members = tuple(dict.fromkeys(value.type.values + result.type.values))
            result = ex.Op("if", (condition, value, result), ex.Type(value.type.kind, members))
    return result
