"""A random finite spec and a random revision of it."""

import copy
import json
import random
import re

from statebound.language import SpecError, loads
from support.base_specs import COLOURS, SpecGenerator
from support.exhaustive import MAX_TIMER_SECONDS
from support.extended_specs import ExtendedSpecGenerator


def generate_spec_pair(seed):
    """The texts of both specs, and the names of the edits that gave a valid spec."""
    rng = random.Random(seed)
    generator = (ExtendedSpecGenerator if seed % 5 else SpecGenerator)(rng)
    spec = generator.generate_spec()
    for event in spec["events"].values():
        if generator.has_log and rng.random() < 0.5:
            event["args"]["words"] = {"type": "text", "default": ""}
    specific = [
        edit for name in sorted(getattr(generator, "features", ())) for edit in _BY_FEATURE[name]
    ]
    pair, applied = (copy.deepcopy(spec), copy.deepcopy(spec)), []
    edits = [rng.choice(specific if specific and rng.random() < 0.5 else _GENERAL)]
    edits += rng.choices(_GENERAL + specific, k=rng.random() < 0.35)
    edits += rng.choices(_RENAMES, k=rng.random() < 0.25)
    for edit in edits:
        for _ in range(4):
            candidate = copy.deepcopy(pair)
            try:
                getattr(_Editor(generator, *candidate), edit)()
                for each in candidate:
                    loads(json.dumps(each))
            except SpecError, IndexError, KeyError:
                continue
            pair = candidate
            applied.append(edit)
            break
    return *(json.dumps(each, indent=1) for each in pair), applied


def _replace_text(spec, pattern, replacement):
    for key in spec.keys() - {"upgrade"}:
        spec[key] = json.loads(re.sub(pattern, replacement, json.dumps(spec[key])))


def _list_statuses(statuses):
    """The declarations of all statuses and groups."""
    for name, status in statuses.items():
        status = statuses[name] = {"kind": status} if isinstance(status, str) else status
        yield status
        yield from _list_statuses(status.get("statuses", {}))


class _Editor:
    """Each public method edits `old`, `new` or both. It may raise, or leave an invalid spec."""

    def __init__(self, generator, old, new):
        self.generator, self.old, self.new = generator, old, new
        self._choose = generator.choose_one

    def _choose_spec(self):
        return self._choose(self.old, self.new)

    def _choose_case(self, spec):
        event = self._choose(*spec["events"].values())
        return self._choose(*event.get("cases", [event]))

    def _choose_action(self, spec):
        return self._choose(
            *spec["stop"].values(), self._choose_case(spec), self._choose_case(spec)
        )

    def _choose_timer(self, spec):
        return self._choose(*(a for name, a in spec["alarms"].items() if name.startswith("timer")))

    def _generate_condition(self):
        return self.generator.generate_condition(self.generator.names)

    def _declare_upgrade(self, key, section, value, probability=1):
        if self.generator.draw_bool(probability):
            self.new.setdefault("upgrade", {}).setdefault(key, {})[section] = value

    def change_guard(self):
        item = self._choose_action(self._choose_spec())
        item["when"] = f"({item.get('when', 'true')}) and {self._generate_condition()}"

    def reword_guard(self):
        item, test = self._choose_action(self.new), self._generate_condition()
        when = item.get("when", "true")
        item["when"] = f"not (not ({when}) and {test}) if {test} else ({when})"

    def change_target(self):
        self._choose_action(self.new)["to"] = self._choose(*self.generator.kinds)

    def change_sources(self):
        self._choose_action(self.new)["from"] = self.generator.generate_sources()

    def change_assignments(self):
        self._choose_action(self.new)["set"] = self.generator.generate_assignments(
            self.generator.names
        )

    def change_emissions(self):
        generator = self.generator
        effects = [self._choose(*generator.list_free_effects())]
        self._choose_action(self.new)["emit"] = generator.generate_emissions(
            generator.names, effects
        )

    def change_note(self):
        texts = ["", "so far {len(notes)}", "so far 1", "note", "args.words", "{status}"]
        for spec in self.generator.choose_subset([self.old, self.new]):
            self._choose_case(spec).setdefault("set", {})["note"] = self._choose(*texts)

    def change_by_one(self):
        """A number or a comparison."""
        section = self._choose("events", "events", "stop", "budgets", "effects", "params", "fields")
        text = json.dumps(self.new[section])
        match = self._choose(*re.finditer(r"(?<= )(\d|<=|>=|<|>)(?=[ ,)}\"])", text))
        swaps = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
        other = swaps.get(match[0]) or str(int(match[0]) + self._choose(1, -1))
        self.new[section] = json.loads(text[: match.start()] + other + text[match.end() :])

    def remove_limit(self):
        effects = self.new["effects"].values()
        decls = [*self.new["fields"].values(), *(d for e in effects for d in e["args"].values())]
        del self._choose(*(d for d in decls if isinstance(d, dict)))[self._choose("min", "max")]

    def reverse_order(self):
        self.new["stop"] = dict(reversed(self.new["stop"].items()))
        for event in self.new["events"].values():
            if self.generator.draw_bool(0.3):
                event.get("cases", []).reverse()

    def add_rule(self):
        self._choose_spec()["stop"]["extra"] = self.generator.generate_rule()

    def add_event(self):
        self._choose(self.old, self.new, self.new)["events"]["another"] = (
            self.generator.generate_event(None)
        )

    def replace_event(self):
        self.new["events"][self._choose(*self.generator.events)] = self.generator.generate_event(
            None
        )

    def change_settled_effects(self):
        ticketed = self.generator.ticketed
        event = self.new["events"][f"settle_{self._choose(*ticketed)}"]
        event["settles"] = self.generator.choose_subset(ticketed)

    def change_initial_state(self):
        if self.generator.draw_bool(0.4):
            self.new["initial"] = self._choose(*self.generator.kinds)
        else:
            field = self._choose(*(d for d in self.new["fields"].values() if isinstance(d, dict)))
            field["initial"] = self._choose(2, *self.new["params"])

    def add_assumption(self):
        spec = self._choose_spec()
        if self.generator.draw_bool(0.3):
            checks = ("can_finish", "bounded_epochs", "next_action_or_alarm", "invariant:i0")
            spec["waivers"] = {self._choose(*checks): "a test"}
        else:
            self._choose(*_list_statuses(spec["statuses"]))[self._choose("waits", "endless")] = (
                "a test"
            )

    def _remove_from_one_spec(self, section, name, replacements):
        spec = self._choose(self.old, self.old, self.new)
        del spec[section][name]
        items = [*spec["stop"].values(), *spec["effects"].values(), *spec["events"].values()]
        items += [case for event in items for case in event.get("cases", ())]
        items += [
            s[k] for s in _list_statuses(spec["statuses"]) for k in ("entry", "exit") if k in s
        ]
        for item in items:
            for key in ("set", "spend", "reserve", "charge"):
                item.get(key, {}).pop(name, None)
            if name in item.get("reset", ()):
                del item["reset"]
        for pattern, value in replacements.items():
            _replace_text(spec, rf"\b{name}{pattern}\b", value)
        if spec is self.new:
            self._declare_upgrade("dropped", section, name, 0.8)

    def add_or_remove_field(self):
        name, kind = self._choose(*self.generator.fields.items())
        value = {"int": "0", "bool": "false", "enum": "red", "text": "'a0'"}[kind]
        self._remove_from_one_spec("fields", name, {"": value})

    def add_or_remove_param(self):
        name, decl = self._choose(*self.old["params"].items())
        self._remove_from_one_spec("params", name, {"": str(decl.get("default", 1)).lower()})

    def add_or_remove_budget(self):
        replacements = {r"\.exhausted": "false", r"\.(left|limit)": "3", r"\.\w+": "0"}
        self._remove_from_one_spec("budgets", self._choose(*self.generator.budgets), replacements)

    def merge_statuses(self):
        removed, kept = self.generator.choose_subset(self.generator.kinds, 2, 2)
        del self.new["statuses"][removed]
        _replace_text(self.new, rf"\b{removed}\b", kept)
        self._declare_upgrade("renamed", "statuses", {removed: kept}, 0.7)

    def change_duration(self):
        self._choose_timer(self.new)["after"] = self._choose(*range(MAX_TIMER_SECONDS + 1))

    def change_arming(self):
        alarm = self._choose_timer(self._choose_spec())
        if self.generator.draw_bool(0.5):
            alarm["when"] = self._generate_condition()
        else:
            alarm["reset_by"] = self.generator.choose_subset(self.generator.events)

    def add_or_remove_timer(self):
        spec = self._choose(self.old, self.old, self.new)
        event = self._choose_timer(spec)["fire"]
        spec["events"][event]["by"] = "loop"
        if self.generator.draw_bool(0.5):
            spec["alarms"] = {n: a for n, a in spec["alarms"].items() if a.get("fire") != event}

    def add_ticket_argument(self):
        """Each effect that has the argument loses it in the old spec."""
        name = self._choose("v0", "v1", "vt")
        decls = [e["args"].pop(name) for e in self.old["effects"].values() if name in e["args"]]
        default = decls[0]["default"]
        literal = repr(default) if name == "vt" else str(default).lower()
        _replace_text(self.old, rf'(, )?"{name}": "[^"]*"(?(1)|(, )?)', "")
        _replace_text(self.old, rf"sum\(\w+\.{name}\)", "0")
        _replace_text(self.old, rf"\b(ticket|args)\.{name}\b", literal)

    def read_tickets(self):
        effect = self._choose(*self.generator.ticketed)
        spec, limit = self._choose_spec(), self._choose(0, 1, 2)
        if self.generator.draw_bool(0.5):
            event = spec["events"][f"settle_{effect}"]
            item, value = self._choose(*event.get("cases", [event])), "ticket.v0"
        else:
            item, value = self._choose_action(spec), f"sum({effect}.v0)"
        item["when"] = f"({item.get('when', 'true')}) and {value} {self._choose('<', '>=')} {limit}"

    def change_literal(self):
        text = json.dumps(self.new["events"])
        match = self._choose(*re.finditer(r"a[01]\b(?=['\"](?!:))|(?<=t\d) [!=]= ", text))
        other = {"a0": "a1", "a1": "a0", " == ": " != ", " != ": " == "}[match[0]]
        self.new["events"] = json.loads(text[: match.start()] + other + text[match.end() :])

    def change_status_action(self):
        status = self._choose(*_list_statuses(self._choose_spec()["statuses"]))
        key, generator = self._choose("entry", "exit"), self.generator
        if status.pop(key, None) is None or generator.draw_bool(0.5):
            status[key] = {"set": generator.generate_assignments(generator.names)}

    def move_into_group(self):
        name = self._choose(*(n for n in self.new["statuses"] if n.startswith("s")))
        status = self.new["statuses"].pop(name)
        _replace_text(self.new, rf"\b{name}\b", f"outer.{name}")
        self.new["statuses"]["outer"] = {"initial": name, "statuses": {name: status}}
        self._declare_upgrade("renamed", "statuses", {name: f"outer.{name}"})

    def change_shortfall(self):
        budget = self._choose(*self._choose_spec()["budgets"].values())
        budget["on_shortfall"] = "deny" if "on_shortfall" in budget else "refuse"

    def change_reset(self):
        case = self._choose_case(self._choose_spec())
        if case.pop("reset", None) is None:
            case["reset"] = [self._choose(*self.generator.budgets)]

    def rename_item(self):
        section = self._choose(
            "params", "fields", "budgets", "statuses", "effects", "events", "stop"
        )
        name = self._choose(*self.old[section])
        _replace_text(self.new, rf"(?<!timer )\b{name}\b", f"{name}x")
        self._declare_upgrade("renamed", section, {name: f"{name}x"}, 0.9)

    def rename_value(self):
        name = self._choose(*COLOURS)
        _replace_text(self.new, rf"\b{name}\b", "pink")
        self._declare_upgrade("renamed", "values", {name: "pink"}, 0.8)


_GENERAL = [
    "change_guard",
    "change_guard",
    "reword_guard",
    "change_target",
    "change_sources",
    "change_assignments",
    "change_emissions",
    "change_note",
    "remove_limit",
    "reverse_order",
    "add_rule",
    "add_event",
    "replace_event",
    "change_settled_effects",
    "change_initial_state",
    "add_assumption",
    "add_or_remove_param",
    "merge_statuses",
] + ["change_by_one", "add_or_remove_field", "add_or_remove_budget"] * 3
_BY_FEATURE = {
    "timers": ["change_duration", "change_arming", "add_or_remove_timer"],
    "tickets": ["add_ticket_argument", "read_tickets"],
    "texts": ["change_literal", "add_or_remove_field"],
    "groups": ["change_status_action", "move_into_group"],
    "quotas": ["change_shortfall", "change_reset"],
}
_RENAMES = ["rename_item"] * 3 + ["rename_value"]
