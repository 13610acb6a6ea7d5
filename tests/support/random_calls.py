"""Seeded random params and calls, for comparing a target with the interpreter."""

JUNK = [None, True, -1, 1.5, 10**30, "x", [], {}, (), {1: 2}, float("nan"), b"x", [{"a": set()}]]


def choose_value(rng, decl):
    if decl.type.kind == "int":
        least = -4 if decl.min is None else decl.min
        number = least + rng.choice([0, 1, 2, 3, 5, 8, 13])
        return number if decl.max is None else min(number, decl.max)
    by_kind = {"bool": [True, False], "text": ["", "a{b}"], "data": [None, 1, {"a": [1.5, "b"]}]}
    return rng.choice(decl.type.values or by_kind[decl.type.kind])


def choose_values(rng, decls):
    return {n: choose_value(rng, d) for n, d in decls.items() if d.required or rng.random() < 0.7}


def choose_call(rng, spec, state, junk=JUNK):
    """Mostly a call that fits the status, sometimes one that is wrong in one or more ways."""
    events = list(spec.events.values())
    fitting = [event for event in events if state.status in event.sources]
    event = rng.choice(fitting if fitting and rng.random() < 0.85 else events)
    args = choose_values(rng, event.args)
    if event.settles:
        args["ticket"] = rng.choice([t.id for t in state.open] * 4 + ["run:1:0"])
    if rng.random() < 0.1:
        args[rng.choice([*event.args, "extra"])] = rng.choice(junk)
    if args and rng.random() < 0.03:
        del args[rng.choice(list(args))]
    by = event.by if rng.random() < 0.95 else rng.choice(["loop", "world", "human"])
    return event.name if rng.random() < 0.98 else "nothing", args, by
