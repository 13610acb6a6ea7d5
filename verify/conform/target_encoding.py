"""Coverage targets as reachability queries, and the last event of a run that reaches one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial

from ...language import expr as ex
from ...language.evaluate import evaluate_expression
from ...language.interpreter import State, Step, read_ticket
from ...language.model import Decl
from ...language.trace import Send
from ..kernel.encoding import Encoding
from ..kernel.invariants import Target
from ..kernel.quantifiers import encode_unsatisfiable_arguments
from ..kernel.queries import Query, drop_false_targets
from ..kernel.transition_system import Edge
from ..kernel.translation import encode_variable
from ..smt import terms as t
from ..smt.solver import Solver
from ..smt.terms import Term
from .coverage_targets import CoverageTarget
from .oracle import Oracle
from .values import choose_base_arguments, select_arguments

_MAX_TICKETS = 8  # of one state, that are tried for one target


def _split_by_inputs(condition: Term, state_variables: frozenset[Term]) -> list[Term]:
    """Conjuncts that share no input, so that the test points of inputs are not multiplied."""
    groups: dict[frozenset[Term], list[Term]] = {frozenset(): []}
    for conjunct in t.list_conjuncts(condition):
        inputs = conjunct.vars - state_variables
        overlapping = [key for key in groups if key & inputs or key == inputs]
        members = [member for key in overlapping for member in groups.pop(key)]
        groups[inputs.union(*overlapping)] = [*members, conjunct]
    return [t.and_(*members) for members in groups.values()]


class TargetEncoder:
    def __init__(self, oracle: Oracle, encoding: Encoding, solver: Solver) -> None:
        self.oracle, self.encoding, self.solver = oracle, encoding, solver
        self._state_variables = frozenset(encoding.system.variables)
        self._edges_by_rule: dict[str | None, list[Edge]] = defaultdict(list)
        for edge in encoding.system.edges:
            self._edges_by_rule[edge.first_rule].append(edge)
        self._list_variables = cache(lambda target: ex.collect_variables(target.condition))
        self._translations: dict[tuple[int, str, int], Term] = {}
        self._apply_updates = cache(lambda term, transition: t.substitute(term, transition.updates))
        self._project = cache(lambda term, arguments: self._eliminate_inputs(term, dict(arguments)))

    def build_query(self, target: CoverageTarget) -> Query:
        conditions = {
            status: self._encode_state_condition(target, status) for status in target.statuses
        }
        goals = [Target(status, condition) for status, condition in conditions.items()]
        if target.rule:
            goals = [
                Target(edge.source, self._apply_updates(conditions[status], edge.transition), edge)
                for edge in self._edges_by_rule[target.rule]
                if (status := edge.transition.status) in conditions
            ]
        is_reached = partial(self._is_reached, target)
        return Query(
            "conform", target.line, target.description, drop_false_targets(goals), is_reached, True
        )

    def _encode_state_condition(self, target: CoverageTarget, status: str) -> Term:
        """A condition that holds in each state from which some call satisfies the target."""
        encoding = self.encoding
        if target.event and self.reads_ticket(target):
            tickets = (
                encoding.tickets[name] for name in encoding.spec.events[target.event].settles
            )
            condition = t.or_(
                *(
                    t.and_(
                        t.le(t.ONE, x.count),
                        x.facts,
                        self.encode_condition(target, status, x.values),
                    )
                    for x in tickets
                )
            )
        else:
            condition = self.encode_condition(target, status, None)
        arguments = tuple(self._select_arguments(target).items())
        parts = _split_by_inputs(condition, self._state_variables)
        return t.and_(
            *(self._project(x, tuple(a for a in arguments if a[0] in x.vars)) for x in parts)
        )

    def _eliminate_inputs(self, condition: Term, arguments: Mapping[Term, Decl]) -> Term:
        """Eliminate arguments, ticket values, and texts that no proof reads, at test points."""
        free = sorted(condition.vars - self._state_variables - arguments.keys())
        if not (free or arguments):
            return condition
        decls = {v: Decl(name="", type=ex.BOOL if v.is_bool else ex.INT) for v in free}
        symbols = self.encoding.symbols
        absent = encode_unsatisfiable_arguments(symbols, {**arguments, **decls}, condition)
        parts = t.list_conjuncts(absent)
        tested = [x for x in parts if all(y.op != "forall" for y in t.walk_subterms(x))]
        if len(tested) == len(parts):
            return t.not_(absent)
        if not free:  # a search evaluates the test points, and the solver may choose any value
            return t.or_(t.not_(t.and_(*tested)), condition)
        if self.solver.is_unsat(condition):
            return t.FALSE
        return t.and_(*(x for x in t.list_conjuncts(condition) if x.vars <= self._state_variables))

    def reads_ticket(self, target: CoverageTarget) -> bool:
        return any(var.kind in ("ticket", "settled") for var in self._list_variables(target))

    def _select_arguments(self, target: CoverageTarget) -> dict[Term, Decl]:
        """The arguments that the target's condition reads."""
        decls = select_arguments(self.encoding.spec.events[target.event]) if target.event else {}
        variables = (var for var in self._list_variables(target) if var.kind == "args")
        return {encode_variable(var): decls[var.name] for var in variables if var.name in decls}

    def encode_condition(
        self, target: CoverageTarget, status: str, ticket_values: Mapping[ex.Var, Term] | None
    ) -> Term:
        """The target's condition, with the ranges of its arguments."""
        symbols = self.encoding.symbols
        ranges = (symbols.encode_domain(*item) for item in self._select_arguments(target).items())
        return t.and_(self._translate_condition(target.condition, status, ticket_values), *ranges)

    def _translate_condition(
        self, condition: ex.Expr, status: str, ticket_values: Mapping[ex.Var, Term] | None
    ) -> Term:
        """Memoized by id, because the targets of one event share most of their conjuncts."""
        key = id(condition), status, id(ticket_values)
        if key not in self._translations:
            if isinstance(condition, ex.Op) and condition.op == "and":
                parts = []
                for part in condition.args:
                    parts.append(self._translate_condition(part, status, ticket_values))
                    if parts[-1] == t.FALSE:  # the rest may read an argument that the ticket lacks
                        break
                term = t.and_(*parts)
            else:
                read = self.encoding.make_reader(status, {}, ticket_values)
                term = self.encoding.symbols.translate_expression(condition, read)
            self._translations[key] = term
        return self._translations[key]

    def _is_reached(self, target: CoverageTarget, step: Step) -> bool:
        return self.find_final_sends(target, step) is not None

    def find_final_sends(self, target: CoverageTarget, step: Step) -> tuple[Send, ...] | None:
        """The events, none or one, that cover the target after `step`. None if there are none."""
        state = step.pre_rule_state if target.rule else step.state
        if state.status not in target.statuses:
            return None
        if target.event:
            return next(
                ((send,) for send in self._generate_sends(target, target.event, state)), None
            )
        if target.rule:
            rules = (rule for rule in self.oracle.machine.rules if state.status in rule.sources)
            holding = (rule.name for rule in rules if evaluate_expression(rule.when, state.values))
            if next(holding, None) != target.rule:
                return None
        return () if evaluate_expression(target.condition, state.values) else None

    def _generate_sends(self, target: CoverageTarget, name: str, state: State) -> Iterator[Send]:
        machine = self.oracle.machine
        event = machine.spec.events[name]
        tickets = [ticket for ticket in state.open if ticket.name in event.settles]
        count = _MAX_TICKETS if self.reads_ticket(target) else 1
        environments = [read_ticket(machine, event.settles, x) for x in tickets[:count]]
        for index, ticket_values in enumerate(environments if event.settles else [{}]):
            values = state.values | ticket_values
            values |= {"args.ticket": tickets[index].id} if tickets else {}
            for args in self._generate_arguments(
                target, state, choose_base_arguments(event), values
            ):
                arguments = {ex.make_key("args", key): value for key, value in args.items()}
                if evaluate_expression(target.condition, values | arguments):
                    yield self.oracle.make_send(state, name, args, index)

    def _generate_arguments(
        self,
        target: CoverageTarget,
        state: State,
        base: dict[str, object],
        values: dict[str, object],
    ) -> Iterator[dict[str, object]]:
        """Candidates, cheapest first. The solver's may be spurious for a text with holes."""
        yield base
        if arguments := self._select_arguments(target):
            model = self.solve_condition(target, state.status, values)
            decode = self.encoding.symbols.decode_value
            base = base | {
                d.name: decode(model[v], d.type) for v, d in arguments.items() if v in model
            }
            yield base
            for decl in (decl for decl in arguments.values() if decl.type == ex.TEXT):
                yield from (base | {decl.name: x} for x in self.oracle.list_compared_texts(state))

    def solve_condition(
        self, target: CoverageTarget, status: str, values: Mapping[str, object]
    ) -> dict[Term, int]:
        """A model of the variables that `values` lacks. It is empty if there is none."""
        known = {
            encode_variable(var): self.encoding.symbols.encode_state_value(value)
            for var in self._list_variables(target)
            if isinstance(value := values.get(var.key), int | str)
        }
        spec, symbols = self.encoding.spec, self.encoding.symbols
        ticket_ranges = [
            symbols.encode_domain(encode_variable(var), spec.effects[effect].args[var.name])
            for var in self._list_variables(target)
            if var.kind == "ticket" and var.key not in values
            for effect in spec.events[target.event or ""].settles
        ]
        condition = t.and_(self.encode_condition(target, status, None), *ticket_ranges)
        return self.solver.find_model(t.substitute(condition, t.to_constants(known))) or {}
