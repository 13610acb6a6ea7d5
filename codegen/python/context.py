"""The source fragments that the Python templates insert."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ...language import Machine
from ...language.core import NO_ACTION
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
from ..pretty import Code, Group, RawCode, render_code, render_inline, surround_code
from ..printer import PrintedExpression
from ..tables import Row
from .emitter import TransitionEmitter
from .expressions import (
    PythonPrinter,
    format_data_constant,
    format_literal_type,
    format_type,
    format_validation,
)
from .formatting import format_docstring, format_literal, quote_string, render_filled
from .names import CONSTANTS_PREFIX, Names, remove_marks

_TICKET_CHUNK_SIZE = 128


class _Attribute(NamedTuple):
    """A stored attribute of a state."""

    name: str
    slot: str
    type: Code
    doc: str | None = None

    @property
    def is_constant(self) -> bool:
        return self.slot.startswith(CONSTANTS_PREFIX)

    @property
    def slot_name(self) -> str:
        return self.slot.removeprefix(CONSTANTS_PREFIX)


class TemplateContext:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.spec = machine, machine.spec
        self.names, self.groups = Names(self.spec), StatusGroups(self.spec)
        self.printer = PythonPrinter(self.names, self.groups)

    def build_variables(self) -> dict[str, Any]:
        spec, steps = self.spec, TransitionEmitter(self.machine, self.names, self.groups)
        bodies = {name: steps.emit_event(event) for name, event in spec.events.items()}
        owners: list[Event | Effect] = [*spec.events.values(), *spec.effects.values()]
        decls = [spec.params, spec.fields, *(owner.args for owner in owners)]
        kinds = {decl.type.kind for scope in decls for decl in scope.values()}
        return {
            "context": self,
            "spec": spec,
            "names": self.names,
            "printer": self.printer,
            "steps": steps,
            "build_enabling_condition": partial(
                build_enabling_condition, self.machine, self.groups
            ),
            "bodies": bodies,
            "attributes": list(self._list_attributes()),
            "param_printer": _StoredParamPrinter(self.names, self.groups),
            "reads_arguments": bool(spec.sums)
            or any("_get_argument(" in b for b in bodies.values()),
            "tables": self._format_tables(),
            "has_pending_stop": steps.skips_rules,
            "has_initial_action": self.machine.initial_action != NO_ACTION,
            "has_refuse_budget": any(b.on_shortfall == "refuse" for b in spec.budgets.values()),
            "computed_fields": [d for d in spec.fields.values() if d.initial is not None],
            "has_log": "log" in kinds,
            "has_data": bool(kinds & {"data", "log"}),
            "digest": compute_digest(spec),
            "state_format": STATE_FORMAT,
            "ticket_chunk_size": _TICKET_CHUNK_SIZE,
            "max_depth": MAX_DATA_DEPTH,
            "quote": quote_string,
            "doc": format_docstring,
        }

    def _list_attributes(self) -> Iterator[_Attribute]:
        spec, names = self.spec, self.names
        yield _Attribute("run_id", names.slots["run_id"], "str")
        yield _Attribute("seq", "_seq", "int")
        yield _Attribute("status", "_status", "Status")
        yield _Attribute("reason", "_reason", "Reason")
        yield _Attribute("effects", "_effects", "tuple[Effect, ...]", "Emitted by the last step.")
        tickets = "_OpenTickets" if spec.ticketed else "tuple[Ticket, ...]"
        yield _Attribute("open_tickets", names.slots["open_tickets"], tickets, "Oldest first.")
        for name, decl in (spec.params | spec.fields).items():
            type = format_type(spec, decl.type)
            yield _Attribute(names.attributes[name], names.get_slot(name), type, decl.doc)
        for name, budget in spec.budgets.items():
            yield _Attribute(names.attributes[name], names.get_slot(name), "Budget", budget.doc)
        for name in (*names.open_counts.values(), *names.sums.values()):
            yield _Attribute(name, names.slots[name], "int")

    def format_names(self, variable: str, names: Iterable[str]) -> str:
        items = list(map(quote_string, names))
        return render_filled(f"{variable} = (", items, ",)" if len(items) == 1 else ")", 1)

    def format_slots(self, before: str, after: str, depth: int) -> str:
        """A statement around the slots of the variable `state`."""
        slots = [f"state.{slot}" for slot in self.names.slots.values()]
        return render_filled(f"{before}(", slots, f"){after}", depth)

    def format_slot_copy(self, attribute: _Attribute) -> str:
        slot = attribute.slot
        value = {"_seq": "previous._seq + 1", "_effects": "()"}.get(slot, f"previous.{slot}")
        return render_code(surround_code(f"self.{slot}: ", attribute.type, f" = {value}"), 2)

    def format_property(self, attribute: _Attribute) -> str:
        header = _format_getter_header(attribute.name, attribute.type, attribute.doc)
        return f"{header}\n        return self.{attribute.slot}"

    def format_alias(self, name: str, values: tuple[str, ...]) -> str:
        return render_code(surround_code(f"{name} = ", format_literal_type(tuple(values))))

    def format_annotation(self, name: str, type: Code) -> str:
        return render_code(surround_code(f"{name}: ", type), 1)

    def format_member(self, name: str, decl: Decl) -> str:
        """An attribute of an effect's class."""
        line = self.format_annotation(name, format_type(self.spec, decl.type))
        return f"{line}\n{format_docstring(decl.doc, 1)}" if decl.doc else line

    def format_define(self, name: str) -> str:
        define = self.spec.defines[name]
        type = format_type(self.spec, define.value.type)
        printer = PythonPrinter(self.names, self.groups, state="self")
        header = _format_getter_header(self.names.attributes[name], type, define.doc)
        body = printer.format_statement("return ", get_definition(define.value), "", 2)
        return f"{header}\n{body}"

    def format_budget_left(self) -> str:
        left = get_definition(next(iter(self.spec.budgets.values())).parts["left"])
        return _BudgetPrinter(self.names, self.groups).format_expression(left)

    def format_budget_exhausted(self, on_shortfall: Shortfall) -> str:
        exhausted = get_exhaustion(self.spec, on_shortfall)
        return _BudgetPrinter(self.names, self.groups).format_expression(exhausted)

    def format_signature(self, event: Event) -> str:
        name = self.names.functions[event.name]
        items = self._format_parameters(event.args, self.names.arguments[event.name])
        return render_code(Group(f"def {name}(", ["state: State", *items], ") -> State:"))

    def format_event_docstring(self, event: Event) -> str:
        return format_docstring(format_event_doc(event), 1)

    def format_new_signature(self) -> str:
        items = self._format_parameters(self.spec.params, self.names.attributes)
        return render_code(
            Group("def new(", ["run_id: str", *items, "**_other: Never"], ") -> State:")
        )

    def format_initial_values(self) -> Iterator[str]:
        spec, names = self.spec, self.names
        values = {n: format_validation(d, names.attributes[n]) for n, d in spec.params.items()}
        for name, decl in spec.fields.items():
            values[name] = (
                "Log()" if decl.type.kind == "log" else format_data_constant(decl.default)
            )
        for name, budget in spec.budgets.items():
            values[name] = "_RefuseBudget()" if budget.on_shortfall == "refuse" else "Budget()"
        for name, value in values.items():
            yield render_code(surround_code(f"_first.{names.get_slot(name)} = ", value), 1)
        for name in (*names.open_counts.values(), *names.sums.values()):
            yield render_code(f"_first.{names.slots[name]} = 0", 1)

    def format_stored_section(self, section: str) -> str:
        """The entry of the stored form for params or fields."""
        items = []
        for name, decl in getattr(self.spec, section).items():
            member = self.printer.format_member(name)
            value: Code = f"_copy_json({member})" if decl.type.kind == "data" else member
            if decl.type.kind == "log":
                start = f"since.get({quote_string(name)}, 0)"
                value = Group(f"{member}._copy_entries(", [start], ")")
            items.append(surround_code(f"{quote_string(name)}: ", value))
        return render_code(Group(f'"{section}": {{', items, "},"), 2)

    def format_stored_effect(self, name: str, depth: int) -> str:
        """The statement that returns the stored form of the variable `effect`."""
        args = []
        for decl in self.spec.effects[name].args.values():
            value = f"effect.{remove_marks(self.names.effect_args[name][decl.name])}"
            value = f"_copy_json({value})" if decl.type.kind == "data" else value
            args.append(f"{quote_string(decl.name)}: {value}")
        items: list[Code] = [
            '"id": effect.id',
            '"name": effect.name',
            Group('"args": {', args, "}"),
        ]
        return render_code(Group("return {", items, "}"), depth)

    def format_invariant_checks(self) -> Iterator[str]:
        for broken, message in list_invariant_checks(self.spec):
            yield self.printer.format_statement("if ", broken, ":", 1)
            yield render_code(Group("raise ValueError(", [quote_string(message)], ")"), 2)

    def _format_parameters(self, decls: frozendict[str, Decl], names: dict[str, str]) -> list[Code]:
        items: list[Code] = ["*"] if decls else []
        for name, decl in decls.items():
            default = "" if decl.required else f" = {render_inline(format_literal(decl.default))}"
            items.append(
                surround_code(f"{names[name]}: ", format_type(self.spec, decl.type), default)
            )
        return items

    def _format_tables(self) -> list[str]:
        spec, names = self.spec, self.names
        params, events = tables.tabulate_declarations(spec.params), tables.tabulate_events(spec)
        _add_keywords(params, names.plain_attributes)
        for name, row in events.items():
            _add_keywords(row["args"], names.keywords[name])
        moves, rules = tables.tabulate_transitions(spec), tables.tabulate_stop_rules(spec)
        groups: dict[str, str] = {}
        for row in (*moves, *rules):
            if group := self.groups.get_group(row["from"]):
                test = '!= "terminal"' if group == "any" else f'== "{group}"'
                row["from"] = RawCode(f"_{group.upper()}")
                groups[group] = f"[status for status, kind in STATUSES.items() if kind {test}]"
        rows, listed = "dict[str, dict[str, Any]]", "list[dict[str, Any]]"
        declarations: dict[str, object] = {
            "STATUSES: dict[Status, str]": {name: s.kind for name, s in spec.statuses.items()},
            **{f"_{group.upper()}": RawCode(code) for group, code in groups.items()},
            f"TRANSITIONS: {listed}": moves,
            f"STOP_RULES: {listed}": rules,
            f"PARAMS: {rows}": params,
            f"FIELDS: {rows}": tables.tabulate_declarations(spec.fields),
            "LOGS: list[str]": [n for n, decl in spec.fields.items() if decl.type.kind == "log"],
            f"BUDGETS: {rows}": tables.tabulate_budgets(spec),
            f"EVENTS: {rows}": events,
            f"EFFECTS: {rows}": tables.tabulate_effects(spec),
            f"ALARMS: {rows}": tables.tabulate_alarms(spec),
            f"CHILD_EFFECTS: {rows}": tables.tabulate_child_effects(spec),
            "PARKED_WAITS: dict[Status, str]": tables.tabulate_parked_waits(spec),
            "_VALUE_ATTRIBUTES: dict[str, str]": {
                name: names.plain_attributes[name] for name in (*spec.fields, *spec.defines)
            },
            "_HANDLERS: dict[str, Callable[..., State]]": _mark_raw(names.functions),
        }
        if spec.effects:
            declarations["_EFFECT_CLASSES: dict[str, Callable[..., Effect]]"] = _mark_raw(
                names.classes
            )
        if spec.ticketed:
            counts = {name: names.slots[count] for name, count in names.open_counts.items()}
            declarations["_OPEN_COUNTS"] = counts
        declarations["_RENAMED: dict[str, dict[str, str]]"] = tables.tabulate_renames(spec)
        declarations["_DROPPED: dict[str, list[str]]"] = spec.upgrade.dropped
        return [
            render_code(surround_code(f"{name} = ", format_literal(value)))
            for name, value in declarations.items()
        ]


class _StoredParamPrinter(PythonPrinter):
    """Reads params from the mapping `params`, during a migration, when there is no state yet."""

    def print_variable(self, expr: Var) -> PrintedExpression:
        return PrintedExpression(f"params[{quote_string(expr.name)}]")

    def print_named(self, expr: Named) -> PrintedExpression:
        return self.print_expression(expr.body)


class _BudgetPrinter(PythonPrinter):
    def print_variable(self, expr: Var) -> PrintedExpression:
        return PrintedExpression(f"self.{expr.kind}")

    def print_named(self, expr: Named) -> PrintedExpression:
        return PrintedExpression("self.limit")


def _format_getter_header(name: str, type: Code, doc: str | None) -> str:
    line = render_code(surround_code(f"def {name}(self) -> ", type, ":"), 1)
    if "\n" in line:  # as a formatter breaks it
        line = (
            f"    def {name}(\n        self,\n{render_code(surround_code(') -> ', type, ':'), 1)}"
        )
    return f"{line}\n{format_docstring(doc, 2)}" if doc else line


def _mark_raw(sources: dict[str, str]) -> dict[str, RawCode]:
    return {name: RawCode(source) for name, source in sources.items()}


def _add_keywords(rows: dict[str, Row], keywords: dict[str, str]) -> None:
    for name, row in rows.items():
        if keywords[name] != name:
            row["keyword"] = keywords[name]
