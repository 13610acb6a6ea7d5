"""Follows one run of the interpreter with terms in place of its params and arguments."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ...language import expr as ex
from ...language.core import Action, Machine
from ...language.evaluate import Values, evaluate_expression
from ...language.interpreter import Step
from ...language.model import Decl
from ..smt import terms as t
from ..smt.terms import Term
from .translation import SymbolTable, is_encodable

Terms = dict[str, Term]  # by `Var.key`, or by the name of an argument or budget

# The term for an argument, given the index of its step, its declaration and its value in the run.
ArgumentChooser = Callable[[int, Decl, Term], Term]


class SymbolicReplay:
    """Wherever `guard` holds, the same events take the same cases and stop rules as `steps`.

    `steps[0]` is the new run. Every ticket is tracked by id, so nothing is abstracted, except that
    text comparisons keep their outcome in `steps`. `compares_text` says if there was one.
    """

    def __init__(
        self,
        machine: Machine,
        symbols: SymbolTable,
        params: Mapping[str, Term],
        steps: Sequence[Step],
        choose_argument: ArgumentChooser,
    ) -> None:
        self._machine, self._symbols, self._choose_argument = machine, symbols, choose_argument
        self._state = dict(params) | {
            var.key: symbols.encode_term(value)
            for var, value in machine.initial_values.items()
            if is_encodable(var.type)
        }
        self._conditions = [
            symbols.encode_domain(x, machine.spec.params[n]) for n, x in params.items()
        ]
        self._tickets: dict[str, tuple[Terms, Terms]] = {}  # the arguments and holds, by id
        self.compares_text = False
        self.emitted_arguments: list[Terms] = []  # of each effect of the last step
        for index, step in enumerate(steps):
            self._follow_step(index, step)
        self.guard = t.and_(*self._conditions)

    def _follow_step(self, index: int, step: Step) -> None:
        machine, self.emitted_arguments = self._machine, []
        values: Values
        if step.before is None or step.environment is None:
            values = step.state.values | {v.key: x for v, x in machine.initial_values.items()}
            self._apply_action(machine.initial_action, dict(self._state), values, step)
        else:
            read, values = self._state | self._read_inputs(index, step), step.environment
            branch = next(
                branch
                for branch in machine.branches[step.event or ""]
                if step.before.status in branch.sources
                and self._assume_condition(branch.when, read, values)
            )
            failed = (
                c.result
                for c in branch.admission_checks
                if self._assume_condition(c.when, read, values)
            )
            action = next(failed, branch.action)
            assert isinstance(action, Action)
            self._apply_action(action, read, values, step)
        read, values, status = (
            dict(self._state),
            step.pre_rule_state.values,
            step.pre_rule_state.status,
        )
        for rule in machine.rules:
            if status in rule.sources and self._assume_condition(rule.when, read, values):
                if rule.action.to != status:
                    self._apply_action(rule.action, read, values, step)
                break

    def _read_inputs(self, index: int, step: Step) -> Terms:
        """The event's arguments and the variables of the ticket that it settles, and close that."""
        assert step.before is not None and step.environment is not None
        spec, symbols, inputs = self._machine.spec, self._symbols, {}
        for name, decl in spec.events[step.event or ""].args.items():
            if is_encodable(decl.type):
                key = ex.make_key("args", name)
                value = symbols.encode_term(step.environment[key])
                inputs[key] = self._choose_argument(index, decl, value)
                self._conditions.append(symbols.encode_domain(inputs[key], decl))
        if self._machine.timers:
            inputs[ex.WAIT.key] = t.num(step.environment[ex.WAIT.key])
        if settles := spec.events[step.event or ""].settles:
            ticket_id = step.environment[ex.make_key("args", "ticket")]
            effect = next(ticket.name for ticket in step.before.open if ticket.id == ticket_id)
            args, holds = self._tickets.pop(ticket_id)
            inputs |= {ex.make_key("hold", b): holds.get(b, t.ZERO) for b in spec.budgets}
            inputs |= {ex.make_key("ticket", name): value for name, value in args.items()}
            inputs |= {ex.make_key("settled", e): t.num(int(e == effect)) for e in settles}
            for summed, name in spec.sums:
                key = ex.make_key("settled", ex.make_argument_sum(summed, name).name)
                inputs[key] = args[name] if summed == effect else t.ZERO
            count = ex.make_key("open", effect)
            inputs[count] = self._state[count]
            self._state[count] = t.sub(self._state[count], t.ONE)
        return inputs

    def _apply_action(self, action: Action, read: Terms, values: Values, step: Step) -> None:
        state = self._state
        if action.to is not None:
            state["status"] = self._symbols.encode_term(action.to)
        for var, value in action.assign.items():
            if is_encodable(var.type):
                state[var.key] = self._translate_expression(value, read, values)
        for log in action.append:
            state[ex.make_key("len", log)] = t.add(state[ex.make_key("len", log)], t.ONE)
        for emit in action.emit:
            decls = self._machine.spec.effects[emit.effect].args
            args = {
                name: self._translate_expression(value, read, values)
                for name, value in emit.args.items()
                if is_encodable(decls[name].type)
            }
            if emit.holds is not None:
                holds = {
                    b: self._translate_expression(x, read, values) for b, x in emit.holds.items()
                }
                self._tickets[step.state.effects[len(self.emitted_arguments)].id] = args, holds
                count = ex.make_key("open", emit.effect)
                state[count] = t.add(state[count], t.ONE)
            self.emitted_arguments.append(args)

    def _assume_condition(self, condition: ex.Expr, read: Terms, values: Values) -> bool:
        """Add to the guard that `condition` has its value in the run, and return that value."""
        term, holds = (
            self._translate_expression(condition, read, values),
            evaluate_expression(condition, values),
        )
        self._conditions.append(term if holds else t.not_(term))
        return bool(holds)

    def _translate_expression(self, expr: ex.Expr, read: Terms, values: Values) -> Term:
        expr = self._fold_text_comparisons(expr, values)
        return self._symbols.translate_expression(expr, lambda var: read[var.key])

    def _fold_text_comparisons(self, expr: ex.Expr, values: Values) -> ex.Expr:
        if isinstance(expr, ex.Named):
            return self._fold_text_comparisons(expr.body, values)
        if not isinstance(expr, ex.Op):
            return expr
        if any(not is_encodable(arg.type) for arg in expr.args):
            self.compares_text = True
            return ex.Const(evaluate_expression(expr, values), expr.type)
        return replace(expr, args=tuple(self._fold_text_comparisons(x, values) for x in expr.args))
