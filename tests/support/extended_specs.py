"""Random specs with timers, ticket arguments, texts, groups, quotas and computed initial values."""

from support.base_specs import SpecGenerator
from support.exhaustive import MAX_TIMER_SECONDS, TEXT_LITERALS

FEATURES = ("timers", "tickets", "texts", "groups", "quotas")


class ExtendedSpecGenerator(SpecGenerator):
    """`features` is a subset of `FEATURES`; by default one to three random ones."""

    def __init__(self, rng, features=None):
        super().__init__(rng)
        self.features = set(self.choose_subset(FEATURES, 1, 3) if features is None else features)
        self.names["text"] = []
        self.ticket_arguments = {}  # those that the event being generated can read

    def generate_condition(self, scope, depth=1):
        if scope.get("text") and self.draw_bool(0.3):
            other = self.choose_one(*scope["text"], f"'{self.choose_one(*TEXT_LITERALS)}'")
            return f"({self.choose_one(*scope['text'])} {self.choose_one('==', '!=')} {other})"
        return super().generate_condition(scope, depth)

    def generate_value(self, kind, scope):
        if kind != "text":
            return super().generate_value(kind, scope)
        arms = [*scope["text"], *(f"'{literal}'" for literal in TEXT_LITERALS)]
        if self.draw_bool(0.2):
            then, otherwise = self.choose_one(*arms), self.choose_one(*arms)
            return f"{then} if {self.generate_condition(scope, 0)} else {otherwise}"
        if self.draw_bool(0.03):
            return f"a{{{self.choose_one(*scope['text'])}}}"
        template = f"a{{{self.generate_int(scope, 0)} % 2}}"
        return self.choose_one(
            *scope["text"], *scope["text"], self.choose_one(*TEXT_LITERALS), template
        )

    def generate_inputs(self, prefix, most):
        inputs = super().generate_inputs(prefix, most)
        if prefix == "v" and "tickets" in self.features:
            inputs = (
                inputs or super().generate_inputs(prefix, 2) or {"v0": ("int", {"type": "int"})}
            )
        if "texts" in self.features and self.draw_bool(0.1 if prefix == "p" else 0.4):
            default = {"default": self.choose_one(*TEXT_LITERALS)} if self.draw_bool(0.5) else {}
            inputs[f"{prefix}t"] = "text", {"type": "text"} | default
        return inputs

    def extend_scope(self, inputs):
        scope = super().extend_scope(inputs)
        for name, (kind, _) in self.ticket_arguments.items():
            scope[kind] += [f"ticket.{name}"] * 3
        return scope

    def declare_fields(self):
        params = {kind: list(names) for kind, names in self.names.items()}
        fields = super().declare_fields()
        for name, kind in self.fields.items():
            if kind != "enum" and params[kind] and self.draw_bool(0.3):
                fields[name]["initial"] = self.choose_one(*params[kind])
        for name in self.choose_subset(("t0", "t1")) if "texts" in self.features else ():
            fields[name], self.fields[name] = {"type": "text"}, "text"
            self.names["text"].append(name)
        return fields

    def declare_budgets(self):
        budgets = super().declare_budgets()
        while "quotas" in self.features and not budgets:
            budgets = super().declare_budgets()
        self.quotas = []
        for name, budget in budgets.items() if "quotas" in self.features else ():
            if budget["reconcile"] != "measured" and self.draw_bool(0.7):
                budget["on_shortfall"] = "refuse"
                self.quotas.append(name)
        return budgets

    def declare_statuses(self):
        statuses = {
            name: {"kind": status} if isinstance(status, str) else dict(status)
            for name, status in super().declare_statuses().items()
        }
        for status in statuses.values():
            if status["kind"] == "parked" and self.draw_bool(0.3):
                status["waits"] = "for a test"
        self.status_owners = list(statuses.values())  # whatever can have `entry` and `exit`
        paths = {name: name for name in statuses}
        for group, size in (("h", 1), ("g", 2)) if "groups" in self.features else ():
            members = (
                list(statuses)[-size:] if group == "h" else self.choose_subset(statuses, 1, size)
            )
            leaves = [n for n, path in paths.items() if path.partition(".")[0] in members]
            paths |= {name: f"{group}.{paths[name]}" for name in leaves}
            inner = {name: statuses.pop(name) for name in members}
            statuses[group] = {"initial": members[0], "statuses": inner}
            self.status_owners.append(statuses[group])
        self.kinds = {paths[name]: kind for name, kind in self.kinds.items()}
        self.inactive_statuses = [paths[name] for name in self.inactive_statuses]
        self.non_terminal_statuses = [paths[name] for name in self.non_terminal_statuses]
        return statuses

    def declare_effects(self):
        ints = list(self.names["int"])
        effects = super().declare_effects()
        while "tickets" in self.features and not self.ticketed:
            self.names["int"] = list(ints)
            effects = super().declare_effects()
        for name in self.ticketed if "tickets" in self.features else ():
            summed = (arg for arg, (kind, _) in self.effect_args[name].items() if kind == "int")
            self.names["int"] += [f"sum({name}.{arg})" for arg in summed if self.draw_bool(0.5)]
        return effects

    def generate_amounts(self, scope, *reconcile):
        # Reading a sum here could make it grow without end.
        ints = [name for name in scope["int"] if not name.startswith("sum")]
        return super().generate_amounts(scope | {"int": ints}, *reconcile)

    def generate_emissions(self, scope, allowed):
        emissions = super().generate_emissions(scope, allowed)
        for name, args in emissions.items():
            for arg, (kind, _) in self.effect_args[name].items():
                if kind == "int" and name in self.ticketed:
                    args[arg] = f"max(-1, min({args[arg]}, 2))"
        return emissions

    def generate_event(self, settles):
        reads_ticket = settles and "tickets" in self.features
        self.ticket_arguments = self.effect_args[settles] if reads_ticket else {}
        event = super().generate_event(settles)
        if self.ticket_arguments:
            kinds = {(name, kind) for name, (kind, _) in self.ticket_arguments.items()}
            event["settles"] = [
                effect
                for effect in event["settles"]
                if kinds <= {(name, kind) for name, (kind, _) in self.effect_args[effect].items()}
            ]
            if self.ticket_arguments.get("v0", [""])[0] == "int" and self.draw_bool(0.5):
                self.add_retry(event, settles)
        self.ticket_arguments = {}
        if "quotas" in self.features and not settles:
            self.add_quota_operations(event)
        return event

    def add_retry(self, event, effect):
        """Make the event's first case emit the settled effect again, with a higher count."""
        if effect in self.list_free_effects():
            case = event.get("cases", [event])[0]
            args = {name: f"ticket.{name}" for name in self.effect_args[effect]}
            case["emit"] = {effect: args | {"v0": "ticket.v0 + 1"}}
            limit = self.choose_one(
                1, 2, *(name for name in self.names["int"] if name.startswith("p"))
            )
            case["when"] = f"{case.get('when', 'true')} and ticket.v0 < {limit}"

    def add_quota_operations(self, event):
        cases = event.get("cases", [event])
        has_request = any(case.get("spend") or case["emit"] for case in cases)
        receipts = [name for name, kind in self.budgets.items() if kind == "receipt"]
        if receipts and not has_request and self.draw_bool(0.25):
            name = self.choose_one(*receipts)
            event["charge"][name] = self.choose_one(1, 2)
            for case in cases:
                case["when"] = f"{case.get('when', 'true')} and {name}.used < 3"
        for case in cases:
            exact = [name for name in self.quotas if self.budgets[name] == "exact"]
            if exact and event["by"] != "loop" and not event["charge"] and self.draw_bool(0.5):
                case["spend"] = {self.choose_one(*exact): self.choose_one(1, 2)}
            touched = {*event["charge"], *case.get("spend", ())}
            for effect in map(self.effects.get, case["emit"]):
                touched.update(effect["spend"], effect["reserve"])
            if (others := [n for n in self.budgets if n not in touched]) and self.draw_bool(0.3):
                case["reset"] = self.choose_subset(others)

    def generate_spec(self):
        spec = super().generate_spec()
        for owner in self.status_owners if "groups" in self.features else ():
            for key in self.choose_subset(("entry", "exit"), 0, 2):
                effects = [
                    name
                    for name in self.list_free_effects()
                    if name not in self.ticketed or self.draw_bool(0.3)
                ]
                emit = self.generate_emissions(self.names, effects)
                if key == "entry" or owner.get("kind") != "terminal":
                    owner[key] = {"set": self.generate_assignments(self.names), "emit": emit}
        if "timers" in self.features:
            self.add_timers(spec)
        return spec

    def add_timers(self, spec):
        events, alarms = spec["events"], spec["alarms"]
        for name in self.choose_subset(self.events, 2, 3):
            event = events[name]
            has_defaults = all("default" in decl for decl in event["args"].values())
            if event["by"] != "human" and has_defaults:
                event["by"] = "timer"
                for label in self.choose_subset(
                    (name, f"{name} (again)")[: 1 + self.draw_bool(0.15)], 2
                ):
                    when = (
                        {"when": self.generate_condition(self.names, 0)}
                        if self.draw_bool(0.5)
                        else {}
                    )
                    alarms[f"timer {label}"] = when | {"fire": name}
        for alarm in alarms.values():
            computed = f"min({self.generate_int(self.names, 0)}, {MAX_TIMER_SECONDS})"
            alarm["after"] = self.choose_one(computed, *range(1, MAX_TIMER_SECONDS + 1))
            alarm |= {"reset_by": self.choose_subset(self.events)} if self.draw_bool(0.3) else {}
