"""The open tickets of one effect: the inputs that describe one, and the aggregates of all."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from ...language import expr as ex
from ...language.core import Emit, Machine
from ...language.formatting import format_expression
from ...language.interpreter import Emitted
from ...language.lower import bind_arguments
from ...language.model import Decl, Event
from ..smt import terms as t
from ..smt.terms import Term
from .reservations import Aggregate, BoundedAggregate, NonNegativeAggregate
from .translation import Reader, SymbolTable, encode_variable
from .write_once import WriteOnce

_MAX_COMPARISONS = 4
_MAX_INDICATORS = 12


class TicketAbstraction(WriteOnce):
    """`values` has a term for each `hold`, `ticket` and `settled` variable of a settled ticket.

    A term reads params and `inputs`, the variables that differ from one ticket to the next.
    """

    def __init__(
        self,
        machine: Machine,
        effect: str,
        symbols: SymbolTable,
        emits: Sequence[tuple[Event | None, Emit]],
        arguments: Sequence[str],
        comparisons: Sequence[ex.Op],
    ) -> None:
        """`emits` open every ticket of `effect`. `arguments` are those that are read.

        `comparisons` are the tests on a settled ticket. They only select aggregates.
        """
        self.effect, self._symbols, self._emits = effect, symbols, emits
        self.count = encode_variable(ex.Var("open", effect, ex.INT))
        self._declaration = declaration = machine.spec.effects[effect]
        self._values: dict[ex.Var, Term] = {ex.Var("settled", effect, ex.INT): t.ONE}
        self._inputs: dict[Term, ex.Var] = {}
        self._aggregates: dict[Term, Aggregate] = {}
        self._hints: list[Term] = []
        self._limit_facts: list[Term] = []
        # An argument that is tested against the state identifies a ticket, as a fencing token does.
        self._identifiers = {
            side
            for comparison in comparisons
            if any(var.kind == "field" for var in ex.collect_variables(comparison))
            for side in comparison.args
        }
        for name in arguments:
            self._add_argument(declaration.args[name], (effect, name) in machine.spec.sums)
        self.holds = frozendict({budget: self._add_hold(budget) for budget in declaration.reserve})
        for comparison in comparisons:
            self._add_comparison(comparison)
        self.values, self.inputs = frozendict(self._values), frozendict(self._inputs)
        self.aggregates = tuple(self._aggregates.values())

    def _read_variable(self, var: ex.Var) -> Term:
        return self._values.get(var) or encode_variable(var)

    def _add_value(self, var: ex.Var, name: str) -> Term:
        """One term over the params if every emit passes it, and otherwise a new input."""
        passed = [_get_emitted_value(emit, var) for _, emit in self._emits]
        if not passed and var.kind == "hold":
            passed = [ex.ZERO]
        is_constant = all(v.kind == "param" for x in passed for v in ex.collect_variables(x))
        translate = self._symbols.translate_expression
        terms = {translate(x, encode_variable) for x in passed} if is_constant else set()
        if len(terms) == 1:
            self._values[var] = terms.pop()
        else:
            self._values[var] = t.var(name, var.type == ex.BOOL)
            self._inputs[self._values[var]] = var
        return self._values[var]

    def _add_bounded(
        self, var: ex.Var, name: str, limits: Sequence[int | None] = ()
    ) -> BoundedAggregate:
        value = self._values[var]
        if isinstance(existing := self._aggregates.get(value), BoundedAggregate):
            return existing
        numbers = {n for n in limits if n is not None and n > 1}
        for event, emit in self._emits:
            numbers.update(_find_sizes(event, _get_emitted_value(emit, var)))
        is_uniform = value.vars.isdisjoint(self._inputs)
        sizes = () if is_uniform or not numbers else sorted({min(numbers), max(numbers)})
        is_identifier = var in self._identifiers and not is_uniform
        aggregate = BoundedAggregate(
            name, self.count, value, is_uniform, tuple(sizes), is_identifier
        )
        self._aggregates[t.var(name) if is_uniform or existing else value] = aggregate
        return aggregate

    def _add_argument(self, decl: Decl, is_summed: bool) -> None:
        var, name = ex.Var("ticket", decl.name, decl.type), f"{self.effect}.arg.{decl.name}"
        value, label = self._add_value(var, name), f"{self.effect}.{decl.name}"
        if is_summed:
            self._values[ex.Var("settled", label, ex.INT)] = value
        elif value not in self._inputs:
            return
        if decl.type == ex.BOOL:
            self._add_indicator(value, label)
        elif decl.type.kind == "enum" and len(decl.type.values) <= _MAX_INDICATORS:
            sums = [
                self._add_indicator(t.eq(value, self._symbols.encode_term(x)), f"{label} == {x}")
                for x in decl.type.values
            ]
            self._hints.append(t.eq(self.count, t.add(*sums)))
        else:
            aggregate = self._add_bounded(var, name, (decl.min, decl.max))
            if is_summed:
                total = encode_variable(ex.make_argument_sum(self.effect, decl.name))
                self._hints.append(t.eq(total, aggregate.sum))
            limits = [t.num(n) for n in (0, decl.min, decl.max) if n is not None]
            for _, emit in self._emits:
                limits += _list_state_terms(emit.args[decl.name], decl.type)
            self._suggest_bounds(aggregate, limits)

    def _add_hold(self, budget: str) -> BoundedAggregate:
        """A hold that is computed from arguments that are read is a term over them."""
        var, name = ex.Var("hold", budget, ex.INT), f"{self.effect}.of.{budget}"
        reserve = self._declaration.reserve
        args = {n: ex.Var("ticket", n, d.type) for n, d in self._declaration.args.items()}
        amount = bind_arguments(reserve, args)[budget]
        read = [v for v in ex.collect_variables(amount) if v.kind != "param"]
        is_derived = (
            read
            and all(v in self._values for v in read)
            and all(
                _get_emitted_value(emit, var) == bind_arguments(reserve, emit.args)[budget]
                for _, emit in self._emits
            )
        )
        if is_derived:
            self._values[var] = self._symbols.translate_expression(amount, self._read_variable)
        else:
            self._add_value(var, f"{name}.hold")
        return self._add_bounded(var, name)

    def _add_indicator(self, condition: Term, label: str) -> Term:
        return self._add_sum(t.ite(condition, t.ONE, t.ZERO), f"count({label})", True)

    def _add_sum(self, value: Term, label: str, is_indicator: bool) -> Term:
        total = t.var(f"{self.effect}.sum.{len(self._aggregates)}", key=label)
        aggregate = NonNegativeAggregate(total, self.count, value, is_indicator)
        return self._aggregates.setdefault(value, aggregate).sum

    def _add_comparison(self, comparison: ex.Op) -> None:
        """The distance of each ticket from the comparison's limit, on either side of it.

        One of the two sums ranks per-ticket retries. The other is 0 while no ticket is beyond.
        """
        read = ex.collect_variables(comparison)
        if not all(v in self._values for v in read if v.kind == "ticket"):
            return
        left, right = comparison.args
        if not all(v.kind in ("ticket", "param") for v in read):
            for side, other in ((left, right), (right, left)):
                value = self._values.get(side) if isinstance(side, ex.Var) else None
                if isinstance(found := self._aggregates.get(value or t.ZERO), BoundedAggregate):
                    self._suggest_bounds(found, list(_list_state_terms(other, side.type)))
                    if isinstance(side, ex.Var) and self._is_incremented(side):
                        self._add_state_limit(found, other)
            return
        translate = self._symbols.translate_expression
        condition = translate(comparison, self._read_variable)
        added = sum(isinstance(a, NonNegativeAggregate) for a in self._aggregates.values())
        if condition.vars.isdisjoint(self._inputs) or added >= _MAX_INDICATORS + _MAX_COMPARISONS:
            return
        if left.type == ex.TEXT:
            atom = condition.args[0] if condition.op == "not" else condition
            self._add_indicator(atom, format_expression(ex.make_comparison("==", left, right)))
        elif left.type == ex.INT:
            one = ex.Const(1, ex.INT)
            right = ex.make_sum(right, one) if comparison.op in ("<=", ">") else right
            for gap in (ex.make_difference(right, left), ex.make_difference(left, right)):
                distance = ex.Op("max", (gap, ex.ZERO), ex.INT)
                label = f"sum({format_expression(distance)} for {self.effect})"
                self._add_sum(translate(distance, self._read_variable), label, False)

    def _is_incremented(self, var: ex.Var) -> bool:
        """Whether some emit computes the argument from that of a settled ticket."""
        emitted = (_get_emitted_value(emit, var) for _, emit in self._emits)
        return var.type == ex.INT and any(
            x != var and var in ex.collect_variables(x) for x in emitted
        )

    def _add_state_limit(self, aggregate: BoundedAggregate, limit: ex.Expr) -> None:
        """Retries up to a limit in a field are ranked by `limit * count - sum`."""
        if not all(var.kind in ("field", "param") for var in ex.collect_variables(limit)):
            return
        term, high = self._symbols.translate_expression(limit, encode_variable), aggregate.bounds[1]
        empty, rest = t.le(self.count, t.ZERO), t.sub(aggregate.sum, aggregate.value)
        product = t.mul(self.count, term)
        for cap, total in ((term, product), (t.add(term, t.ONE), t.add(product, self.count))):
            self._limit_facts.append(t.or_(empty, t.lt(cap, high), t.le(rest, t.sub(total, cap))))
            self._hints += [t.or_(empty, t.le(high, cap)), t.le(aggregate.sum, total)]

    def _suggest_bounds(self, aggregate: BoundedAggregate, limits: Sequence[Term]) -> None:
        (low, high), empty = aggregate.bounds, t.le(self.count, t.ZERO)
        for limit in limits:
            tests = (t.le(limit, low), t.le(high, limit), t.lt(high, limit), t.lt(limit, low))
            self._hints += [t.or_(empty, test) for test in tests]

    def suggest_lemmas(self) -> list[Term]:
        return [
            x for aggregate in self.aggregates for x in aggregate.suggest_lemmas()
        ] + self._hints

    @cached_property
    def facts(self) -> Term:
        """What is true of the inputs of any open ticket."""
        enums = (
            t.or_(*(t.eq(term, self._symbols.encode_term(x)) for x in var.type.values))
            for term, var in self.inputs.items()
            if var.type.kind == "enum"
        )
        aggregates = (aggregate.constrain_value() for aggregate in self.aggregates)
        return t.and_(*enums, *aggregates, *self._limit_facts)

    def encode_ticket(self, ticket: Emitted) -> dict[Term, int]:
        """The inputs' values for a ticket of the interpreter."""
        return {
            term: self._symbols.encode_state_value(
                ticket.holds[var.name] if var.kind == "hold" else ticket.args[var.name]
            )
            for term, var in self.inputs.items()
        }

    def encode_aggregates(
        self, tickets: Sequence[Emitted], state: Mapping[Term, int]
    ) -> dict[Term, int]:
        """The aggregates' variables, when exactly `tickets` are open. `state` has the params."""
        params = {v: state[v] for each in self.aggregates for v in each.value.vars if v in state}
        rows = [{**params, **self.encode_ticket(ticket)} for ticket in tickets]
        values: dict[Term, int] = {}
        for aggregate in self.aggregates:
            column = [self._symbols.evaluate_term(aggregate.value, row) for row in rows]
            values |= aggregate.encode_values(column)
        return values

    def close_ticket(self, updates: dict[Term, Term]) -> None:
        updates[self.count] = t.sub(updates.get(self.count, self.count), t.ONE)
        for aggregate in self.aggregates:
            aggregate.close_ticket(updates)

    def open_ticket(
        self, updates: dict[Term, Term], emit: Emit, read_variable: Reader
    ) -> frozendict[Term, Term]:
        """Write the new ticket into `updates`, and return its inputs."""
        translate = self._symbols.translate_expression
        inputs = {
            term: translate(_get_emitted_value(emit, var), read_variable)
            for term, var in self.inputs.items()
        }
        for aggregate in self.aggregates:
            aggregate.open_ticket(updates, t.substitute(aggregate.value, inputs))
        updates[self.count] = t.add(updates.get(self.count, self.count), t.ONE)
        return frozendict(inputs)


def _get_emitted_value(emit: Emit, var: ex.Var) -> ex.Expr:
    if var.kind == "hold":
        return emit.holds.get(var.name, ex.ZERO) if emit.holds else ex.ZERO
    return emit.args[var.name]


def _list_state_terms(expr: ex.Expr, type: ex.Type) -> Iterator[Term]:
    for var in ex.collect_variables(expr):
        if var.kind in ("field", "param") and var.type == type:
            yield encode_variable(var)


def _find_sizes(event: Event | None, amount: ex.Expr) -> Iterator[int]:
    """The numbers above 1 in an amount, and in the ranges of the arguments that it reads."""
    for part in ex.walk_expression(amount):
        numbers: tuple[object, ...] = (part.value,) if isinstance(part, ex.Const) else ()
        if event and isinstance(part, ex.Var) and part.kind == "args":
            numbers = (event.args[part.name].min, event.args[part.name].max)
        yield from (number for number in numbers if isinstance(number, int) and number > 1)
