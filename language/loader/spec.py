"""Read a whole spec, section by section."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import get_args

from ..diagnostics import SpecError
from ..expr import INT
from ..keys import SHAPES
from ..model import NO_REASON, Alarm, Budget, Effect, Event, Group, Sender, Spec, Status
from . import properties, readers, statuses, transitions, values
from .children import ChildLink, attach_child
from .declarations import read_computed_initials, read_declarations
from .definitions import read_definitions
from .document import Document
from .limits import PARTS
from .nodes import Mapping, Node, Scalar
from .properties import needs_argument
from .readers import Keys, Section
from .resolver import LITERALS
from .scenarios import read_scenario
from .scope import Scope, SymbolTable
from .upgrades import read_upgrade
from .yaml_parser import parse_yaml

FORMAT = 1
# A name is refused only where no expression could tell it from the built-in one.
_VALUES = LITERALS.keys() | {"status", "reason"}
_OWNERS = LITERALS.keys() | {"args"}
_ITEMS = {
    **dict.fromkeys(("params", "fields", "define"), _VALUES),
    **dict.fromkeys(("budgets", "effects"), _OWNERS),
}
_REASONS = {"events": {NO_REASON}, "stop": {NO_REASON}}


class SpecReader:
    """Reads one file in two phases. The constructor reads the declarations. Raises `SpecError`."""

    def __init__(self, doc: Document) -> None:
        self.doc, self.top = doc, _read_top_level(doc)
        top, machine = self.top, Scalar(1, 1, "", broken=True)
        if "machine" in top:
            machine = readers.read_scalar(doc, top["machine"], "A name")
            readers.check_identifier(doc, machine)
        self.machine_name, self.machine_line = machine.text, machine.line

        defines, self.budgets = (
            self._read_section("define", "define"),
            self._read_section("budgets", "budget"),
        )
        self.effects, self.events = (
            self._read_section("effects", "effect"),
            self._read_section("events", "event"),
        )
        self.rules = list(readers.read_named_entries(doc, top.get("stop")))
        _check_namespace(doc, top, _ITEMS)
        _check_namespace(doc, top, _REASONS)
        self.child_keys = {
            key.text: readers.read_keys(doc, keys["child"], "child")
            for key, keys in self.effects
            if "child" in keys
        }

        names = self.names = SymbolTable(doc)
        names.events = {key.text: None for key, _ in self.events}
        names.rules = {key.text: None for key, _ in self.rules}
        names.symbols.update(names.reason.type.values, get_args(Sender))
        self.status_keys = statuses.read_statuses(names, top.get("statuses"))
        if not names.statuses and doc.errors:
            # Every status that is named would be one more error.
            raise SpecError(doc.errors)
        if not names.statuses:
            message = "A spec needs a status, such as `todo: active`."
            doc.report_fatal_error("bad-value", top["statuses"], message)
        names.params = read_declarations(names, top.get("params"))
        names.fields = read_declarations(names, top.get("fields"), "field")
        names.effects = {k.text: read_declarations(names, v.get("args")) for k, v in self.effects}
        nodes = (
            n for _, keys in self.events for n in readers.read_one_or_many(keys.get("settles"))
        )
        settled = {node.text if isinstance(node, Scalar) else "" for node in nodes}
        names.ticketed = settled & names.effects.keys()
        names.settles_unknown = settled != names.ticketed or "settles" in doc.suppressed_names
        self.event_args = [transitions.read_event_arguments(names, keys) for _, keys in self.events]
        self.defines = read_definitions(names, defines, self.budgets)
        read_computed_initials(names)

    def read_spec(self, links: dict[str, ChildLink | None]) -> Spec:
        """`links` holds the children by effect. The result is valid if there is no error."""
        doc, top, names = self.doc, self.top, self.names
        links = {effect: links.get(effect) for effect in self.child_keys}
        effects = {}
        for key, keys in self.effects:
            effect = transitions.read_effect(names, key, keys, names.effects[key.text])
            if link := links.get(key.text):
                effect = attach_child(names, effect, self.child_keys[key.text], link)
            effects[key.text] = effect
        events = {
            key.text: transitions.read_event(names, effects, key, keys, args, links)
            for (key, keys), args in zip(self.events, self.event_args, strict=True)
        }
        # What the runtime may send by itself: no person and no argument.
        automatic = {n: e for n, e in events.items() if e.by != "human" and not needs_argument(e)}
        for key, keys in self.budgets:
            _check_clock(names, keys, names.budgets[key.text], events)
        for key, keys in self.effects:
            _check_withdrawal(names, keys, effects[key.text], automatic)
        can_fire = {name for name, event in automatic.items() if event.is_loop}
        before = doc.report_count
        alarms = self._read_items("alarms", partial(properties.read_alarm, names, can_fire))
        if doc.report_count == before:
            self._check_timer_events(events, alarms)
        self._check_result_events(events)

        def attach_actions[Owner: (Status, Group)](owner: Owner) -> Owner:
            on_entry, on_exit = (
                transitions.read_status_action(
                    names, effects, self.status_keys[owner.name].get(key)
                )
                for key in ("entry", "exit")
            )
            return replace(owner, entry=on_entry, exit=on_exit)

        measures = readers.read_one_or_many(top.get("measure"))
        spec = Spec(
            name=self.machine_name,
            doc=readers.read_text(doc, top.get("doc")),
            line=self.machine_line,
            params=names.params,
            fields=names.fields,
            budgets=frozendict(names.budgets),
            defines=frozendict(self.defines),
            initial=statuses.read_target(names, top.get("initial")) or "",
            statuses=frozendict({name: attach_actions(s) for name, s in names.statuses.items()}),
            groups=frozendict({name: attach_actions(g) for name, g in names.groups.items()}),
            effects=frozendict(effects),
            events=frozendict(events),
            stop=tuple(transitions.read_stop_rule(names, effects, *rule) for rule in self.rules),
            alarms=alarms,
            invariants=self._read_items("invariants", partial(properties.read_invariant, names)),
            possible=self._read_items("possible", partial(properties.read_possible, names)),
            scenarios=self._read_items("scenarios", partial(read_scenario, names, events)),
            measure=tuple(values.read_expression(Scope(names), node, INT) for node in measures),
            upgrade=read_upgrade(names, top.get("upgrade")),
        )
        waivers = properties.read_waivers(doc, top.get("waivers"), spec)
        return replace(spec, waivers=waivers, sums=tuple(names.sums))

    def _read_section(self, name: str, shape: str) -> Section:
        entries = readers.read_named_entries(self.doc, self.top.get(name))
        return [(key, readers.read_keys(self.doc, value, shape)) for key, value in entries]

    def _read_items[Item](
        self, section: str, read_item: Callable[[Scalar, Node], Item]
    ) -> frozendict[str, Item]:
        """A section whose names are labels."""
        entries = list(readers.read_entries(self.doc, self.top.get(section)))
        for key, _ in entries:
            readers.check_label(self.doc, key)
        return frozendict({key.text: read_item(key, node) for key, node in entries})

    def _check_timer_events(self, events: dict[str, Event], alarms: frozendict[str, Alarm]) -> None:
        timers = [a for a in alarms.values() if a.fire and events[a.fire].by == "timer"]
        fired = {alarm.fire for alarm in timers}
        for key, keys in self.events:
            if events[key.text].by == "timer" and key.text not in fired:
                form = f"alarms: {{NAME: {{after: 5m, fire: {key.text}}}}}"
                message = f"A `by: timer` event needs an alarm that fires it: `{form}`."
                self.doc.report_error("wrong-event", keys["by"], message)
        # Each case updates every timer, and each timer is compared with every other.
        size = sum(self.names.measure_size(x)[0] + 4 for a in timers for x in (a.when, a.after))
        case_count = sum(len(event.cases) for event in events.values())
        for alarm in timers[:1]:
            self.doc.add_to_total(PARTS, size * (case_count + 2 * len(timers)), Node(alarm.line, 1))

    def _check_result_events(self, events: dict[str, Event]) -> None:
        settled_by: dict[str, str] = {}
        for key, keys in self.events:
            event = events[key.text]
            for effect in event.settles if event.by == "child" else ():
                if settled_by.setdefault(effect, event.name) != event.name:
                    message = (
                        f"`{settled_by[effect]}` settles `{effect}` already, and a child has one"
                        " result event. Use `cases` that test `args.status`."
                    )
                    self.doc.report_error("wrong-event", keys["settles"], message)


def _read_top_level(doc: Document) -> Keys:
    root = parse_yaml(doc)
    if not isinstance(root, Mapping) or root.entries.keys().isdisjoint(SHAPES["spec"]):
        message = "This is not a spec. A spec is a mapping with `format: 1`."
        doc.report_fatal_error("no-spec", root, message)
    top = readers.read_keys(doc, root, "spec")
    if readers.read_integer(doc, top.get("format")) not in (FORMAT, None):
        message = f"This release reads `format: {FORMAT}` only."
        doc.report_fatal_error("bad-format", top["format"], message)
    return top


def _check_namespace(doc: Document, top: Keys, sections: dict[str, set[str]]) -> None:
    """`sections` gives the names that are reserved in each."""
    seen: dict[str, int] = {}
    for section, reserved in sections.items():
        for key, _ in readers.read_entries(doc, top.get(section)):
            if key.text in reserved:
                message = f"`{key.text}` has a meaning in expressions. Choose another name."
                doc.report_error("bad-name", key, message)
            elif key.text in seen:
                message = (
                    f"`{key.text}` is already declared on line {seen[key.text]}."
                    f" These share one namespace: {', '.join(sections)}."
                )
                doc.report_error("duplicate-name", key, message)
            seen[key.text] = key.line


def _check_clock(names: SymbolTable, keys: Keys, budget: Budget, events: dict[str, Event]) -> None:
    if budget.clock and budget.clock not in names.faulty_events:
        event = events[budget.clock]
        args = event.args.values()
        if event.by != "world" or len(args) != 1 or any(decl.type != INT for decl in args):
            message = f"To be a clock, `{event.name}` must be `by: world`, with one int argument."
            names.doc.report_error("wrong-event", keys["clock"], message)


def _check_withdrawal(
    names: SymbolTable, keys: Keys, effect: Effect, automatic: dict[str, Event]
) -> None:
    fire = effect.withdraw and effect.withdraw.fire
    if not fire or fire in names.faulty_events:
        return
    if fire not in automatic or effect.name not in automatic[fire].settles:
        message = (
            f"`withdraw.fire` event `{fire}` must list `{effect.name}` in `settles`, must not be"
            " `by: human`, and must have no required argument."
        )
        names.doc.report_error("wrong-event", keys["withdraw"], message)
