"""The statements of the event functions and of the stop rules."""

from collections import defaultdict

from ...language.core import Action, Branch, Machine, Refusal
from ...language.expr import Expr
from ...language.model import Event
from ..analysis import (
    StatusGroups,
    StopRuleAnalysis,
    find_limit_dependencies,
    list_written_variables,
)
from ..emitter import FunctionEmitter, Lines
from ..pretty import Code, Group, surround_code
from .expressions import TypeScriptPrinter, format_validation
from .formatting import format_key, format_literal, format_object, quote_string, render_indented
from .names import Names


class TransitionEmitter:
    def __init__(self, machine: Machine, names: Names, groups: StatusGroups) -> None:
        self.machine, self.names, self.groups = machine, names, groups
        self.stop_rules, self.limits_read = (
            StopRuleAnalysis(machine),
            find_limit_dependencies(machine.spec),
        )

    def emit_event(self, event: Event) -> str:
        function = _TypeScriptFunctionEmitter(self)
        body = "\n".join(function.emit_event(event))
        # The compiler may be told to reject a variable that nothing reads.
        read = function.printer.reads_args or (event.settles and event.sources)
        return body if read else body.replace("const args = ", "void ", bool(event.args))

    def emit_stop_rules(self) -> str:
        return "\n".join(_TypeScriptFunctionEmitter(self).emit_rules())

    def emit_initial_action(self) -> str:
        function = _TypeScriptFunctionEmitter(self)
        return "\n".join(function.emit_standalone_action(self.machine.initial_action, 1))


class _TypeScriptFunctionEmitter(FunctionEmitter):
    def __init__(self, steps: TransitionEmitter) -> None:
        super().__init__(steps.machine, steps.groups)
        self.steps, self.names = steps, steps.names
        self.printer = TypeScriptPrinter(steps.names, steps.groups)

    def emit_if(self, test: Expr, body: Lines, depth: int) -> Lines:
        yield self.printer.format_statement("if (", test, ") {", depth)
        yield from body
        yield render_indented("}", depth)

    def format_comment(self, text: str, depth: int) -> str:
        return render_indented(f"// {text}", depth)

    def emit_argument_checks(self, event: Event) -> Lines:
        if event.args:
            yield render_indented(
                Group("_rejectUnknownKeys(", ["given", format_literal(list(event.args))], ");"), 1
            )
            items = [
                surround_code(f"{format_key(name)}: ", format_validation(d))
                for name, d in event.args.items()
            ]
            yield render_indented(surround_code("const args = ", format_object(items), ";"), 1)

    def format_ticket_lookup(self, event: Event) -> str:
        return render_indented(
            f"const settled = _findTicket(state, {quote_string(event.name)}, args.ticket);", 1
        )

    def emit_refusal(self, event: Event, refusal: Refusal | None, depth: int) -> Lines:
        if refusal is None:
            yield render_indented(
                f"throw _makeStatusRefusal({quote_string(event.name)}, state);", depth
            )
        else:
            items = [quote_string(refusal.code), quote_string(refusal.message)]
            yield render_indented(Group("throw new Refused(", items, ");"), depth)

    def emit_step(self, event: Event, branch: Branch, action: Action, depth: int) -> Lines:
        yield render_indented("const after = _beginStep(state);", depth)
        if event.settles:
            yield render_indented("_closeTicket(after, settled);", depth)
        yield from self.emit_action(action, depth)
        built = self.format_new_state(action, event.settles)
        watched = self.steps.stop_rules.can_apply(branch.sources, action)
        yield render_indented(
            f"return _applyStopRules({built});" if watched else f"return {built};", depth
        )

    def emit_standalone_action(self, action: Action, depth: int) -> Lines:
        yield render_indented("const after: _Draft = new State(state);", depth)
        yield from self.emit_action(action, depth)
        yield render_indented(f"return {self.format_new_state(action)};", depth)

    def emit_unchanged_return(self, depth: int) -> Lines:
        yield render_indented("return state;", depth)

    def format_new_state(self, action: Action, settles: tuple[str, ...] = ()) -> str:
        fixed = self.steps.limits_read.isdisjoint(
            list_written_variables(self.spec, action, settles)
        )
        return "after" if fixed else "_withLimits(after)"

    def emit_action(self, action: Action, depth: int) -> Lines:
        printer, members = self.printer, self.names.members
        if action.to is not None:
            yield render_indented(f"after.status = {quote_string(action.to)};", depth)
        budgets: dict[str, list[Code]] = defaultdict(list)
        for var, value in sorted(action.assign.items(), key=lambda item: item[0].kind != "reason"):
            if var.kind in ("reason", "field"):
                member = "reason" if var.kind == "reason" else members[var.name]
                yield printer.format_statement(f"after.{member} = ", value, ";", depth)
            elif var.kind == "sum":
                yield printer.format_statement(
                    f"after.{self.names.sums[var.name]} = ", value, ";", depth
                )
            else:
                budgets[var.name].append(f"{var.kind}: {printer.format_expression(value)}")
        for name, parts in budgets.items():
            head = f"after.{members[name]} = new Budget({printer.format_member(name)}, "
            yield render_indented(surround_code(head, format_object(parts), ");"), depth)
        for name, entry in action.append.items():
            head = f"after.{members[name]} = new Log({printer.format_member(name)}, ["
            yield render_indented(Group(head, [printer.format_expression(entry)], "]);"), depth)
        for emit in action.emit:
            keys = self.names.effect_args[emit.effect]
            args = [
                f"{format_key(keys[name])}: {printer.format_expression(arg)}"
                for name, arg in emit.args.items()
            ]
            effect = format_object(
                ["id: _makeEffectId(after)", f"name: {quote_string(emit.effect)}", *args]
            )
            if emit.holds is None:
                yield render_indented(surround_code("_emitEffect(after, ", effect, ");"), depth)
            else:
                holds = [
                    f"{format_key(name)}: {printer.format_expression(n)}"
                    for name, n in emit.holds.items()
                ]
                yield render_indented(
                    Group("_openTicket(", ["after", effect, format_object(holds)], ");"), depth
                )
