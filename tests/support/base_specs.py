"""Random specs with counters, budgets, effects, stop rules and untimed alarms."""

COLOURS = ["red", "green", "blue"]


class SpecGenerator:
    def __init__(self, rng):
        self.rng = rng
        self.counting = self.draw_bool(0.4)  # whether each step counts, so that most epochs end
        self.names = {"int": [], "bool": [], "enum": []}  # what an expression may read

    def draw_bool(self, p):
        return self.rng.random() < p

    def choose_one(self, *options):
        return self.rng.choice(options)

    def choose_subset(self, items, least=1, most=2):
        items = list(items)
        return self.rng.sample(items, min(self.rng.randint(least, most), len(items)))

    def generate_int(self, scope, depth=1):
        if depth <= 0 or self.draw_bool(0.45):
            if scope["int"] and self.draw_bool(0.75):
                return self.choose_one(*scope["int"])
            return str(self.choose_one(0, 1, 1, 2, 3, -1))
        a, b = self.generate_int(scope, depth - 1), self.generate_int(scope, depth - 1)
        return self.choose_one(
            *[f"({a} + {b})", f"({a} - {b})", f"({a} + 1)"] * 3,
            *(f"({a} * {b})", f"(2 * {a})", f"({a} // 2)", f"({a} % 3)", f"(-{a})"),
            *(f"min({a}, {b})", f"max({a}, {b}, 0)", f"abs({a})", f"backoff({a}, 1, 5)"),
            f"({a} if {self.generate_condition(scope, depth - 1)} else {b})",
        )

    def generate_enum(self, scope):
        value = self.choose_one(*scope["enum"], *COLOURS)
        if self.draw_bool(0.2):
            return (
                f"({value} if {self.generate_condition(scope, 0)} else {self.choose_one(*COLOURS)})"
            )
        return value

    def generate_condition(self, scope, depth=1):
        if depth > 0 and self.draw_bool(0.35):
            a, b = (
                self.generate_condition(scope, depth - 1),
                self.generate_condition(scope, depth - 1),
            )
            return self.choose_one(
                *[f"({a} and {b})", f"({a} or {b})"] * 3,
                *(
                    f"(not {a})",
                    f"({a} == {b})",
                    f"({a} if {b} else {self.generate_condition(scope, 0)})",
                ),
            )
        if scope["bool"] and self.draw_bool(0.3):
            return f"({self.choose_one('', 'not ')}{self.choose_one(*scope['bool'])})"
        if scope["enum"] and self.draw_bool(0.2):
            test = self.choose_one(
                f"== {self.generate_enum(scope)}", "!= red", "in [red, blue]", "not in [blue]"
            )
            return f"({self.choose_one(*scope['enum'])} {test})"
        a, b = self.choose_one(*scope["int"] or ["1"]), self.generate_int(scope, depth)
        return self.choose_one(
            *(f"({a} {op} {b})" for op in ("<", "<=", ">", ">=", ">=", "==", "!=")),
            self.choose_one(f"(0 < {a} <= {b})", f"({a} in [1, {b}])"),
        )

    def generate_value(self, kind, scope):
        return {
            "int": self.generate_int,
            "bool": self.generate_condition,
            "enum": self.generate_enum,
        }[kind](scope)

    def generate_inputs(self, prefix, most):
        """Params or arguments, by name: the kind and the declaration."""
        found = {}
        for index in range(self.rng.randint(0, most)):
            kind, low = (
                self.choose_one("int", "int", "int", "bool", "enum"),
                self.choose_one(0, 0, 1, -1),
            )
            decl, default = {"type": COLOURS if kind == "enum" else kind}, self.draw_bool(0.5)
            if kind == "int":
                decl |= {"min": low, "max": low + self.rng.randint(1, 2)}
                default = self.rng.randint(low, decl["max"])
            if self.draw_bool(0.7):
                decl["default"] = self.choose_one(*COLOURS) if kind == "enum" else default
            found[f"{prefix}{index}"] = kind, decl
        return found

    def extend_scope(self, inputs):
        own = [(kind, f"args.{name}") for name, (kind, _) in inputs.items()]
        return {k: v + [name for kind, name in own if kind == k] * 2 for k, v in self.names.items()}

    def generate_spec(self):
        params = self.generate_inputs("p", 2)
        for name, (kind, _) in params.items():
            self.names[kind].append(name)
        spec = {"format": 1, "machine": "random", "params": {n: d for n, (_, d) in params.items()}}
        spec["fields"] = self.declare_fields()
        spec["budgets"] = self.declare_budgets()
        spec["statuses"] = self.declare_statuses()
        spec["initial"] = (
            next(iter(self.kinds)) if self.draw_bool(0.9) else self.choose_one(*self.kinds)
        )
        spec["effects"] = self.declare_effects()
        self.events = [f"e{index}" for index in range(self.rng.randint(2, 5))]
        rules = (
            [f"r{index}" for index in range(self.choose_one(0, 1, 1, 2, 3))]
            if self.inactive_statuses
            else []
        )
        self.names["bool"] += self.choose_subset(
            [
                f"(status == {self.choose_one(*self.kinds)})",
                f"status.{self.choose_one('active', 'parked', 'terminal')}",
                f"(reason == {self.choose_one('none', *self.events, *rules)})",
            ],
            least=0,
        )
        if self.draw_bool(0.3):
            kind = self.choose_one("int", "bool")
            spec["define"] = {"d": self.generate_value(kind, self.names)}
            self.names[kind].append("d")
        spec["events"] = {name: self.generate_event(None) for name in self.events}
        for name in self.ticketed:
            spec["events"][f"settle_{name}"] = self.generate_event(name)
        spec["stop"] = {name: self.generate_rule() for name in rules}
        return spec | self.generate_properties(spec)

    def declare_fields(self):
        self.fields, fields = {}, {}
        for index in range(self.rng.randint(1, 3)):
            kind = self.choose_one("int", "int", "int", "bool", "enum") if index else "int"
            decl = {"type": COLOURS if kind == "enum" else kind}
            if kind == "int":
                options = {"min": 0, "max": self.choose_one(2, 3), "initial": self.choose_one(1, 2)}
                decl |= {key: value for key, value in options.items() if self.draw_bool(0.25)}
            if kind != "enum" and self.draw_bool(0.2):
                decl["evidence"] = True
            fields[f"f{index}"], self.fields[f"f{index}"] = decl, kind
            self.names[kind] += [f"f{index}"] * 2
        self.has_log = self.draw_bool(0.15)
        if self.has_log:
            fields |= {"notes": "log", "note": "text"}
            self.names["int"].append("len(notes)")
        return fields

    def declare_budgets(self):
        budgets, plain = {}, {kind: list(names) for kind, names in self.names.items()}
        for index in range(self.choose_one(0, 0, 1, 1, 2)):
            name = f"b{index}"
            budgets[name] = {
                "limit": self.choose_one(
                    2, 3, self.generate_int(plain, 0), f"{self.generate_int(plain, 0)} + 2"
                ),
                "reconcile": self.choose_one("exact", "receipt", "release", "measured"),
                "unit": "unit",
                "source": "a test",
            }
            parts = self.choose_subset(["used", "held", "left", "overrun", "limit"])
            self.names["int"] += [f"{name}.{part}" for part in parts]
            self.names["bool"].append(f"{name}.exhausted")
        self.budgets = {name: budget["reconcile"] for name, budget in budgets.items()}
        return budgets

    def declare_statuses(self):
        self.kinds = {"s0": "active"}
        for index in range(1, self.rng.randint(2, 5)):
            self.kinds[f"s{index}"] = self.choose_one(
                "active", "active", "parked", "terminal", "terminal"
            )
        self.inactive_statuses = [name for name, kind in self.kinds.items() if kind != "active"]
        self.non_terminal_statuses = [
            name for name, kind in self.kinds.items() if kind != "terminal"
        ]
        waits = {"kind": "active", "waits": "for a test"}
        return {
            name: waits if kind == "active" and self.draw_bool(0.15) else kind
            for name, kind in self.kinds.items()
        }

    def generate_amounts(self, scope, *reconcile):
        fitting = [name for name, kind in self.budgets.items() if kind in reconcile]
        # Reading a budget here could make it grow without end.
        small = scope | {"int": [name for name in scope["int"] if not name.startswith(("b", "d"))]}
        return {
            n: self.choose_one(1, 1, 2, self.generate_int(small, 0))
            for n in fitting
            if self.draw_bool(0.7)
        }

    def declare_effects(self):
        self.effects, self.effect_args, self.ticketed = {}, {}, []
        for index in range(
            self.choose_one(0, 1, 1, 2) if self.budgets else self.choose_one(0, 0, 1)
        ):
            name, args = f"x{index}", self.generate_inputs("v", 1)
            scope = self.extend_scope(args)
            effect = {"args": {n: decl for n, (_, decl) in args.items()}}
            effect["reserve"] = self.generate_amounts(scope, "receipt", "release")
            effect["spend"] = self.generate_amounts(scope, "exact") if self.draw_bool(0.4) else {}
            self.effects[name], self.effect_args[name] = effect, args
            if effect["reserve"] or self.draw_bool(0.5):
                self.ticketed.append(name)
        self.names["int"] += [f"{name}.open" for name in self.ticketed]
        return self.effects

    def generate_assignments(self, scope):
        values = {}
        for name in self.choose_subset(self.fields, least=0):
            kind = self.fields[name]
            values[name] = value = self.generate_value(kind, scope)
            if kind == "int":
                steps = [f"min({name} + 1, 3)"] * 3 + [f"max({name} - 1, 0)", f"({name} + 1) % 3"]
                values[name] = self.choose_one(
                    *steps, "0", f"max(-1, min({value}, 3))", f"{value} % 3"
                )
        return values

    def generate_emissions(self, scope, allowed):
        return {
            name: {
                arg: self.generate_value(kind, scope)
                for arg, (kind, _) in self.effect_args[name].items()
            }
            for name in self.choose_subset(allowed)
            if self.draw_bool(0.5)
        }

    def list_free_effects(self):
        return [
            n for n, effect in self.effects.items() if not (effect["reserve"] or effect["spend"])
        ]

    def generate_sources(self):
        if self.draw_bool(0.04):
            return self.choose_subset(self.kinds)
        return "any" if self.draw_bool(0.15) else self.choose_subset(self.non_terminal_statuses)

    def generate_event(self, settles):
        by = (
            self.choose_one("loop", "world")
            if settles
            else self.choose_one(*["loop"] * 3, "world", "human")
        )
        args = self.generate_inputs("a", self.choose_one(0, 1, 1, 2))
        event = {"by": by, "args": {name: decl for name, (_, decl) in args.items()}}
        scope, charge = self.extend_scope(args), {}
        if settles:
            event["settles"] = list(
                dict.fromkeys([settles, *self.choose_subset(self.ticketed, 0, 1)])
            )
            reserved = self.effects[settles]["reserve"]
            charge = {
                n: x for n, x in self.generate_amounts(scope, "receipt").items() if n in reserved
            }
        if self.draw_bool(0.3):
            charge |= self.generate_amounts(scope, "measured")
        caps = [f"-3 < {name}.used < 4" for name in charge]
        pays = by == "loop" and not settles and not charge
        cases = [
            self.generate_case(scope, by, pays, caps) for _ in range(self.choose_one(1, 1, 1, 2, 3))
        ]
        event |= {"charge": charge} | (
            {"from": self.generate_sources()} if self.draw_bool(0.6) else {}
        )
        return event | (cases[0] if len(cases) == 1 else {"cases": cases})

    def generate_case(self, scope, by, pays, caps):
        case = {"set": self.generate_assignments(scope)}
        case["emit"] = self.generate_emissions(
            scope, self.effects if pays else self.list_free_effects()
        )
        guards = [*caps, *(f"{name}.open < 2" for name in case["emit"] if name in self.ticketed)]
        guards += [self.generate_condition(scope)] if self.draw_bool(0.5) else []
        for name in case["set"]:
            if self.fields[name] == "int" and self.draw_bool(0.35):
                case["set"][name] = f"{name} + 1"
                guards.append(f"{name} < {self.choose_one(2, 3)}")
        if self.counting and by != "human":
            counter = self.choose_one(
                *(name for name, kind in self.fields.items() if kind == "int")
            )
            case["set"] = {name: x for name, x in case["set"].items() if name > counter}
            case["set"][counter] = f"{counter} + {self.choose_one(1, 1, 2)}"
            params = (name for name in self.names["int"] if name.startswith("p"))
            guards.append(f"{counter} <= {self.choose_one(1, 2, 3, *params)}")
        if self.has_log and self.draw_bool(0.4):
            case["append"] = {"notes": 1}
            case["set"]["note"] = "so far {len(notes)}"
            guards.append("len(notes) < 2")
        if pays and self.draw_bool(0.6):
            case["spend"] = self.generate_amounts(scope, "exact")
        case |= {"when": " and ".join(guards)} if guards else {}
        case |= {"to": self.choose_one(*self.kinds)} if self.draw_bool(0.6) else {}
        case |= {"from": self.generate_sources()} if self.draw_bool(0.15) else {}
        return case | ({"renews_epoch": "a test"} if by != "human" and self.draw_bool(0.1) else {})

    def generate_rule(self):
        rule = {
            "when": self.generate_condition(self.names),
            "to": self.choose_one(*self.inactive_statuses),
        }
        if self.budgets and self.draw_bool(0.4):
            rule["when"] = f"{self.choose_one(*self.budgets)}.exhausted"
        rule |= (
            {"from": self.choose_one("any", self.choose_subset(self.non_terminal_statuses))}
            if self.draw_bool(0.4)
            else {}
        )
        rule |= {"set": self.generate_assignments(self.names)} if self.draw_bool(0.4) else {}
        return rule | {"emit": self.generate_emissions(self.names, self.list_free_effects())}

    def generate_properties(self, spec):
        alarms = {}
        firing = [
            name
            for name, event in spec["events"].items()
            if event["by"] == "loop" and all("default" in decl for decl in event["args"].values())
        ]
        for index in range(self.choose_one(0, 0, 1, 2)):
            alarm = alarms[f"alarm{index}"] = {
                "when": self.generate_condition(self.names),
                "after": "5m",
            }
            alarm |= {"fire": self.choose_one(*firing)} if firing and self.draw_bool(0.7) else {}
        on_step = {k: v + [f"old({name})" for name in v] for k, v in self.names.items()}
        on_step["bool"] += [f"(event == {self.choose_one(*self.events)})", "(by == human)"]
        on_step["bool"] += [f"emitted({name})" for name in self.effects]
        invariants = {}
        for index in range(self.rng.randint(1, 3)):
            scope = on_step if self.draw_bool(0.35) else self.names
            then = f"{self.generate_condition(scope)} or {self.generate_condition(scope)}"
            when = {"when": self.generate_condition(scope), "then": then}
            invariants[f"i{index}"] = when if self.draw_bool(0.5) else then
        possible = {
            "q": f"{self.generate_condition(self.names)} and {self.generate_condition(self.names)}"
        }
        return {"alarms": alarms, "invariants": invariants, "possible": possible}
