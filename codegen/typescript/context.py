"""The source fragments that the TypeScript templates insert."""

from collections.abc import Iterator
from typing import Any

from ...language import Machine
from ...language.core import NO_ACTION, UNTIMED_REFUSAL_CODES
from ...language.digest import compute_digest
from ...language.expr import Named, Var
from ...language.model import MAX_DATA_DEPTH, Decl, Effect, Event, Shortfall
from ...language.serialization import STATE_FORMAT
from .. import tables
from ..analysis import (
    StatusGroups,
    build_enabling_condition,
    format_event_doc,
    get_definition,
    get_exhaustion,
    list_invariant_checks,
)
from ..pretty import Group, RawCode, surround_code
from ..printer import PrintedExpression
from ..tables import Row
from .emitter import TransitionEmitter
from .expressions import (
    TypeScriptPrinter,
    format_data_constant,
    format_type,
    format_validation,
    get_unsafe_constant,
)
from .formatting import (
    format_doc_comment,
    format_key,
    format_literal,
    format_object,
    format_union,
    quote_string,
    render_indented,
)
from .names import Names

# TypeScript finds these on every object, so `{}` does not fit a type in which one is optional.
_INHERITED = {"constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable"}
_INHERITED |= {"toLocaleString", "toString", "valueOf"}


class TemplateContext:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.spec = machine, machine.spec
        self.names, self.groups = Names(self.spec), StatusGroups(self.spec)
        self.defines = [n for n, d in self.spec.defines.items() if not get_unsafe_constant(d.value)]

    def build_variables(self) -> dict[str, Any]:
        spec, members = self.spec, self.names.members
        owners: list[Event | Effect] = [*spec.events.values(), *spec.effects.values()]
        decls = [spec.params, spec.fields, *(owner.args for owner in owners)]
        kinds = {decl.type.kind for scope in decls for decl in scope.values()}
        stored = [members[name] for name in (*spec.params, *spec.fields, *spec.budgets)]
        return {
            "context": self,
            "spec": spec,
            "names": self.names,
            "steps": TransitionEmitter(self.machine, self.names, self.groups),
            "own_members": [*stored, *self.names.open_counts.values(), *self.names.sums.values()],
            "defines": self.defines,
            "param_printer": _StoredParamPrinter(self.names, self.groups, "params"),
            "has_initial_action": self.machine.initial_action != NO_ACTION,
            "has_refuse_budget": any(b.on_shortfall == "refuse" for b in spec.budgets.values()),
            "computed_fields": [d for d in spec.fields.values() if d.initial is not None],
            "has_log": "log" in kinds,
            "has_data": bool(kinds & {"data", "log"}),
            "codes": [*UNTIMED_REFUSAL_CODES, "unsafe_integer"],
            "digest": compute_digest(spec),
            "state_format": STATE_FORMAT,
            "max_depth": MAX_DATA_DEPTH,
            "quote": quote_string,
            "key": format_key,
            "doc": format_doc_comment,
        }

    def make_printer(self, state: str = "state") -> TypeScriptPrinter:
        """One for each function."""
        return TypeScriptPrinter(self.names, self.groups, state)

    def format_alias(self, name: str, values: tuple[str, ...]) -> str:
        return format_union(f"export type {name} =", [quote_string(value) for value in values], ";")

    def format_member(self, name: str, decl: Decl, depth: int = 1, optional: bool = False) -> str:
        options = format_type(self.spec, decl.type)
        if optional:
            options += ["undefined", *["Function"] * (name in _INHERITED)]
        line = format_union(f"readonly {name}{'?' * optional}:", options, ";", depth)
        return f"{format_doc_comment(decl.doc, depth)}\n{line}" if decl.doc else line

    def format_define(self, name: str) -> str:
        define = self.spec.defines[name]
        type = " | ".join(format_type(self.spec, define.value.type))
        lines = [format_doc_comment(define.doc, 1)] if define.doc else []
        lines.append(render_indented(f"get {self.names.members[name]}(): {type} {{", 1))
        lines.append(
            self.make_printer("this").format_statement(
                "return ", get_definition(define.value), ";", 2
            )
        )
        return "\n".join([*lines, render_indented("}", 1)])

    def format_budget_left(self) -> str:
        left = get_definition(next(iter(self.spec.budgets.values())).parts["left"])
        return _BudgetPrinter(self.names, self.groups).format_expression(left)

    def format_budget_exhausted(self, on_shortfall: Shortfall) -> str:
        exhausted = get_exhaustion(self.spec, on_shortfall)
        return _BudgetPrinter(self.names, self.groups).format_expression(exhausted)

    def format_signature(self, event: Event) -> str:
        doc = format_doc_comment(format_event_doc(event))
        head = f"{doc}\nexport function {self.names.functions[event.name]}("
        if not event.args:
            return f"{head}state: State): State {{"
        members = [self.format_member(n, d, 2, not d.required) for n, d in event.args.items()]
        default = "" if any(decl.required for decl in event.args.values()) else " = {}"
        lines = [head, "  state: State,", "  given: {", *members, f"  }}{default},", "): State {"]
        return "\n".join(lines)

    def format_initial_values(self) -> Iterator[str]:
        members = self.names.members
        for name, decl in self.spec.params.items():
            yield render_indented(
                surround_code(f"{members[name]}: ", format_validation(decl), ","), 2
            )
        for name, decl in self.spec.fields.items():
            value = "new Log()" if decl.type.kind == "log" else format_data_constant(decl.default)
            yield render_indented(surround_code(f"{members[name]}: ", value, ","), 2)

    def format_stored_section(self, section: str) -> str:
        """The entry of the stored form for params or fields."""
        items = []
        for name, decl in getattr(self.spec, section).items():
            value = f"state.{self.names.members[name]}"
            if decl.type.kind == "log":
                value = f"_copyJson({value}.slice(_getOwn(since, {quote_string(name)})))"
            elif decl.type.kind == "data":
                value = f"_copyJson({value})"
            items.append(f"{format_key(name)}: {value}")
        return render_indented(surround_code(f"{section}: ", format_object(items), ","), 2)

    def format_enabled(self) -> Iterator[str]:
        for name, event in self.spec.events.items():
            test = build_enabling_condition(self.machine, self.groups, event)
            yield self.make_printer().format_statement(f"{format_key(name)}: ", test, ",", 2)

    def format_invariant_checks(self) -> Iterator[str]:
        printer = self.make_printer()
        for broken, message in list_invariant_checks(self.spec):
            yield printer.format_statement("if (", broken, ") {", 1)
            yield render_indented(Group("throw _badArgument(", [quote_string(message)], ");"), 2)
            yield render_indented("}", 1)

    def format_tables(self) -> Iterator[str]:
        spec, names = self.spec, self.names
        params, fields = (
            tables.tabulate_declarations(spec.params),
            tables.tabulate_declarations(spec.fields),
        )
        events, effects = tables.tabulate_events(spec), tables.tabulate_effects(spec)
        for rows in (params, fields):
            _adapt_declarations(rows, names.members)
        for row in events.values():
            _adapt_declarations(row["args"], {})
        for name, row in effects.items():
            _adapt_declarations(row["args"], names.effect_args[name])
        moves, rules = tables.tabulate_transitions(spec), tables.tabulate_stop_rules(spec)
        groups: dict[str, tuple[str, ...]] = {}
        for row in (*moves, *rules):
            if group := self.groups.get_group(row["from"]):
                row["from"] = RawCode(f"_{group.upper()}")
                groups.setdefault(group, self.groups.members[group])
        kinds = {name: status.kind for name, status in spec.statuses.items()}
        declarations: dict[str, object] = {
            'STATUSES: Readonly<Record<Status, "active" | "parked" | "terminal">>': kinds,
            **{f"_{group.upper()}: readonly Status[]": items for group, items in groups.items()},
            "TRANSITIONS: readonly _Transition[]": moves,
            "STOP_RULES: readonly _StopRule[]": rules,
            "PARAMS: _Declarations": params,
            "FIELDS: _Declarations": fields,
            "LOGS: readonly string[]": [n for n, row in fields.items() if row["type"] == "log"],
            "BUDGETS: _Table<_BudgetRow>": tables.tabulate_budgets(spec),
            "EVENTS: Readonly<Record<Event, _EventRow>>": events,
            "EFFECTS: _Table<_EffectRow>": effects,
            "ALARMS: _Table<_AlarmRow>": tables.tabulate_alarms(spec),
            "CHILD_EFFECTS: _Table<_ChildRow>": tables.tabulate_child_effects(spec),
            "PARKED_WAITS: _Table<string>": tables.tabulate_parked_waits(spec),
            "_VALUE_PROPERTIES: _Table<string>": {
                name: names.members[name] for name in (*spec.fields, *self.defines)
            },
            "_HANDLERS: _Table<(state: State, given: never) => State>": {
                name: RawCode(function) for name, function in names.functions.items()
            },
            "_RENAMED: _Table<_Table<string>>": tables.tabulate_renames(spec),
            "_DROPPED: _Table<readonly string[]>": spec.upgrade.dropped,
        }
        for name, value in declarations.items():
            if name.startswith("_"):
                yield render_indented(surround_code(f"const {name} = ", format_literal(value), ";"))
            else:  # without `as const`, a row called `toString` would not get its type
                yield render_indented(
                    surround_code(f"export const {name} = ", format_literal(value), " as const;")
                )


class _StoredParamPrinter(TypeScriptPrinter):
    """Inlines defines, because during a migration there is no state that has their getters."""

    def print_named(self, expr: Named) -> PrintedExpression:
        return self.print_expression(expr.body)


class _BudgetPrinter(TypeScriptPrinter):
    def print_variable(self, expr: Var) -> PrintedExpression:
        return PrintedExpression(f"this.{expr.kind}")

    def print_named(self, expr: Named) -> PrintedExpression:
        return PrintedExpression("this.limit")


def _adapt_declarations(rows: dict[str, Row], properties: dict[str, str]) -> None:
    for name, row in rows.items():
        # A bound may be any number: rounded, it still compares rightly with a safe one.
        row |= {bound: RawCode(str(row[bound])) for bound in ("min", "max") if bound in row}
        if properties.get(name, name) != name:
            row["property"] = properties[name]
