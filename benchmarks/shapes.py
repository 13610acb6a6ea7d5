"""Specs of any size, in several shapes. Each has about `n` statuses and `2 * n` cases."""

import json
import random


def _format_spec(name, n, **sections):
    statuses = {f"s{i}": "active" for i in range(n - 2)} | {"held": "parked", "done": "terminal"}
    events = sections.pop("events") | {"cancel": {"by": "human", "to": "done"}}
    params = {"cap": {"type": "int", "min": 1, "default": 3}}
    spec = {"format": 1, "machine": name, "params": params, "initial": "s0", "statuses": statuses}
    return json.dumps(spec | {"events": events} | sections, indent=1)


def _get_next_status(i, n):
    return f"s{i + 1}" if i < n - 3 else "done"


def build_pipeline(n):
    """Stages in a row, which share one retry counter."""
    events = {}
    for i in range(n - 2):
        events[f"pass{i}"] = {"from": f"s{i}", "to": _get_next_status(i, n), "set": {"tries": 0}}
        events[f"retry{i}"] = {"from": f"s{i}", "set": {"tries": "tries + 1"}}
    events["resume"] = {"by": "human", "from": "held", "to": "s0", "set": {"tries": 0}}
    return _format_spec(
        "pipeline",
        n,
        fields={"tries": {"type": "int", "min": 0}},
        events=events,
        stop={"tired": {"when": "tries >= cap", "to": "held"}},
        invariants={"capped": "tries <= cap"},
    )


def build_web(n):
    """Each status can also jump back to a random earlier one, at the price of a round."""
    events, rng = {}, random.Random(n)
    for i in range(n - 2):
        events[f"pass{i}"] = {"from": f"s{i}", "to": _get_next_status(i, n)}
        back = f"s{rng.randint(0, i)}"
        events[f"back{i}"] = {"from": f"s{i}", "to": back, "spend": {"rounds": 1}}
    rounds = {"limit": "cap", "unit": "round", "source": "counted", "reconcile": "exact"}
    stop = {"spent": {"when": "rounds.exhausted", "to": "held"}}
    return _format_spec("web", n, budgets={"rounds": rounds}, events=events, stop=stop)


def build_fields(n):
    """Each stage has a counter and an invariant of its own."""
    events = {}
    for i in range(n - 2):
        events[f"pass{i}"] = {"from": f"s{i}", "to": _get_next_status(i, n)}
        events[f"retry{i}"] = {
            "from": f"s{i}",
            "cases": [{"when": f"f{i} < cap", "set": {f"f{i}": f"f{i} + 1"}}, {"to": "held"}],
        }
    return _format_spec(
        "fields",
        n,
        fields={f"f{i}": {"type": "int", "min": 0} for i in range(n - 2)},
        events=events,
        invariants={f"capped{i}": f"f{i} <= cap" for i in range(n - 2)},
    )


def build_rules(n):
    """Each stage has a counter and a stop rule of its own, and every rule watches every status."""
    events = {}
    for i in range(n - 2):
        events[f"pass{i}"] = {"from": f"s{i}", "to": _get_next_status(i, n)}
        events[f"retry{i}"] = {"from": f"s{i}", "set": {f"f{i}": f"f{i} + 1"}}
    return _format_spec(
        "rules",
        n,
        fields={f"f{i}": "int" for i in range(n - 2)},
        events=events,
        stop={f"tired{i}": {"when": f"f{i} >= cap", "to": "held"} for i in range(n - 2)},
    )


def build_local_rules(n):
    """One counter, and a stop rule with its own limit for each status."""
    events = {}
    for i in range(n - 2):
        events[f"pass{i}"] = {"from": f"s{i}", "to": _get_next_status(i, n), "set": {"tries": 0}}
        events[f"retry{i}"] = {"from": f"s{i}", "set": {"tries": "tries + 1"}}
    stop = {
        f"tired{i}": {"when": f"status == s{i} and tries >= cap + {i % 7}", "to": "held"}
        for i in range(n - 2)
    }
    return _format_spec("local_rules", n, fields={"tries": "int"}, events=events, stop=stop)


def build_ring(n):
    """One large cycle, with ten counters that are reset on the way round."""
    events = {}
    for i in range(n - 2):
        counter = f"f{i % 10}"
        events[f"pass{i}"] = {"from": f"s{i}", "to": _get_next_status(i, n), "set": {counter: 0}}
        retry = {"when": f"{counter} < {2 + i % 3}", "set": {counter: f"{counter} + 1"}}
        events[f"retry{i}"] = {"from": f"s{i}"} | retry
    events["again"] = {"from": f"s{n - 3}", "to": "s0", "set": {"laps": "laps + 1"}}
    return _format_spec(
        "ring",
        n,
        fields={f"f{i}": {"type": "int", "min": 0, "max": 4} for i in range(10)} | {"laps": "int"},
        events=events,
        stop={"dizzy": {"when": "laps >= cap", "to": "held"}},
    )


def build_calls(n):
    """Every other status waits for a call that has reserved tokens."""
    events = {}
    for i in range(0, n - 3, 2):
        ask = {"args": {"n": {"type": "int", "min": 1}}, "emit": {"call": {"n": "args.n"}}}
        events[f"ask{i}"] = {"from": f"s{i}", "to": f"s{i + 1}"} | ask
        events[f"skip{i}"] = {"from": f"s{i}", "to": _get_next_status(i + 1, n)}
        settle = {"by": "world", "settles": "call", "from": f"s{i + 1}"}
        events[f"answered{i}"] = settle | {"to": _get_next_status(i + 1, n)}
    lost = [{"from": f"s{i + 1}", "to": f"s{i}"} for i in range(0, n - 3, 2)]
    events["timed_out"] = {"settles": "call", "cases": lost}
    tokens = {"limit": "100 * cap", "unit": "token", "source": "receipt", "reconcile": "receipt"}
    spec = json.loads(
        _format_spec(
            "calls",
            n,
            budgets={"tokens": tokens},
            effects={"call": {"args": ask["args"], "reserve": {"tokens": "args.n"}}},
            events=events,
            stop={"spent": {"when": "tokens.exhausted", "to": "held"}},
            alarms={"late": {"when": "call.open > 0", "after": "1m", "fire": "timed_out"}},
        )
    )
    spec["events"]["cancel"]["when"] = "call.open == 0"
    return json.dumps(spec, indent=1)


SHAPES = {
    builder.__name__.removeprefix("build_"): builder
    for builder in (
        build_pipeline,
        build_web,
        build_fields,
        build_rules,
        build_local_rules,
        build_ring,
        build_calls,
    )
}
