"""The statements of the event functions and of the stop rules."""

from collections import defaultdict
from itertools import islice

from ...language.core import Action, Branch, Machine, Refusal
from ...language.expr import FALSE, TRUE, Expr, Named, walk_expression
from ...language.formatting import PRECEDENCE
from ...language.model import Event
from ..analysis import (
    StatusGroups,
    StopRuleAnalysis,
    find_limit_dependencies,
    list_written_variables,
)
from ..emitter import FunctionEmitter, Lines
from ..pretty import Code, Group, render_code, surround_code
from ..printer import PrintedExpression, flatten_operands
from .expressions import PythonPrinter, format_validation
from .formatting import quote_string, render_operands
from .names import Names

_MAX_INLINED_NODES = 8


class TransitionEmitter:
    def __init__(self, machine: Machine, names: Names, groups: StatusGroups) -> None:
        self.machine, self.spec, self.names, self.groups = machine, machine.spec, names, groups
        self.stop_rules = StopRuleAnalysis(machine)
        self.limits_read = find_limit_dependencies(self.spec)
        self.skips_rules = False  # whether some event printed so far does not test them all

    def emit_event(self, event: Event) -> str:
        return "\n".join(_PythonFunctionEmitter(self, event).emit_event(event))

    def emit_stop_rules(self) -> str:
        return "\n".join(_PythonFunctionEmitter(self, None).emit_rules())

    def emit_initial_action(self) -> str:
        function = _PythonFunctionEmitter(self, None)
        return "\n".join(function.emit_standalone_action(self.machine.initial_action, 1))


class _TriggerPrinter(PythonPrinter):
    """Inlines each short define, which saves the call of a property in each step."""

    def print_named(self, expr: Named) -> PrintedExpression:
        is_short = not any(islice(walk_expression(expr), _MAX_INLINED_NODES, None))
        return (
            self.print_expression(expr.body)
            if is_short and "." not in expr.name
            else super().print_named(expr)
        )


class _PythonFunctionEmitter(FunctionEmitter):
    def __init__(self, steps: TransitionEmitter, event: Event | None) -> None:
        super().__init__(steps.machine, steps.groups)
        self.steps, self.names = steps, steps.names
        name = event.name if event else None
        self.printer = PythonPrinter(steps.names, steps.groups, name)
        self.after = steps.names.make_local("after", name)

    def emit_if(self, test: Expr, body: Lines, depth: int) -> Lines:
        yield self.printer.format_statement("if ", test, ":", depth)
        yield from body

    def format_comment(self, text: str, depth: int) -> str:
        return render_code(f"# {text}", depth)

    def emit_argument_checks(self, event: Event) -> Lines:
        for decl in event.args.values():
            variable = self.printer.arguments[decl.name]
            yield render_code(surround_code(f"{variable} = ", format_validation(decl, variable)), 1)

    def format_ticket_lookup(self, event: Event) -> str:
        items = ["state", quote_string(event.name), "ticket"]
        return render_code(Group(f"{self.printer.settled} = _find_ticket(", items, ")"), 1)

    def emit_refusal(self, event: Event, refusal: Refusal | None, depth: int) -> Lines:
        if refusal is None:
            yield render_code(
                f"raise _make_status_refusal({quote_string(event.name)}, state)", depth
            )
        else:
            items = [quote_string(refusal.code), quote_string(refusal.message)]
            yield render_code(Group("raise Refused(", items, ")"), depth)

    def emit_step(self, event: Event, branch: Branch, action: Action, depth: int) -> Lines:
        rules, after = self.steps.stop_rules, self.after
        yield render_code(f"{after} = State(state)", depth)
        if event.settles:
            yield render_code(f"_close_ticket({after}, {self.printer.settled})", depth)
        yield from self._emit_action(action, event.settles, depth)
        if rules.can_apply(branch.sources, action):
            trigger = rules.build_trigger(branch.sources, action, event.settles)
            if trigger == TRUE:
                yield render_code(f"return _apply_stop_rules({after})", depth)
                return
            self.steps.skips_rules = True
            printer = _TriggerPrinter(self.names, self.steps.groups, state=after)
            tests = [
                printer.format_expression(part, PRECEDENCE["not"])
                for part in flatten_operands("or", trigger)
                if part != FALSE
            ]
            yield render_operands("if ", "or", [*tests, "state._has_pending_stop"], ":", depth)
            yield render_code(f"return _apply_stop_rules({after})", depth + 1)
        yield render_code(f"return {after}", depth)

    def emit_unchanged_return(self, depth: int) -> Lines:
        yield render_code("return state", depth)

    def emit_standalone_action(self, action: Action, depth: int) -> Lines:
        yield render_code(f"{self.after} = _copy_state(state)", depth)
        yield from self._emit_action(action, (), depth)
        yield render_code(f"return {self.after}", depth)

    def _emit_action(self, action: Action, settles: tuple[str, ...], depth: int) -> Lines:
        yield from self._emit_assignments(action, depth)
        yield from self._emit_effects(action, depth)
        if not self.steps.limits_read.isdisjoint(
            list_written_variables(self.spec, action, settles)
        ):
            yield render_code(f"_update_limits({self.after})", depth)

    def _emit_assignments(self, action: Action, depth: int) -> Lines:
        printer = self.printer
        target = PythonPrinter(self.names, self.steps.groups, state=self.after)
        if action.to is not None:
            yield render_code(f"{self.after}._status = {quote_string(action.to)}", depth)
        budgets: dict[str, list[Code]] = defaultdict(list)
        for var, value in sorted(action.assign.items(), key=lambda item: item[0].kind != "reason"):
            if var.kind in ("reason", "field", "sum"):
                slot = target.format_expression(var)
                yield printer.format_statement(f"{slot} = ", value, "", depth)
            else:
                budgets[var.name].append(f"{var.kind}={printer.format_expression(value)}")
        calls = [(name, "_change_parts", parts) for name, parts in budgets.items()]
        calls += [
            (name, "_append_entries", [printer.format_expression(entry)])
            for name, entry in action.append.items()
        ]
        for name, method, items in calls:
            head = f"{target.format_member(name)} = {printer.format_member(name)}.{method}("
            yield render_code(Group(head, items, ")"), depth)

    def _emit_effects(self, action: Action, depth: int) -> Lines:
        after, names, printer = self.after, self.names, self.printer
        for emit in action.emit:
            keywords = names.effect_args[emit.effect]
            args = [
                f"{keywords[name]}={printer.format_expression(value)}"
                for name, value in emit.args.items()
            ]
            start = [f"_make_effect_id({after})", quote_string(emit.effect)]
            effect = Group(f"{names.classes[emit.effect]}(", [*start, *args], ")")
            if emit.holds is None:
                yield render_code(Group("_emit_effect(", [after, effect], ")"), depth)
            else:
                holds = [
                    f"{quote_string(name)}: {printer.format_expression(n)}"
                    for name, n in emit.holds.items()
                ]
                yield render_code(
                    Group("_open_ticket(", [after, effect, Group("{", holds, "}")], ")"), depth
                )
