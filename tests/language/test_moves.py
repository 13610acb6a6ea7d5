"""The possible moves, compared with what the interpreter does."""

import random
from itertools import product

import pytest
from support.corpus import PASSING
from support.target_specs import OPERATORS, SHIPPED, spec

from statebound.language import interpreter, load, loads
from statebound.language.evaluate import evaluate_expression
from statebound.language.intervals import compute_interval
from statebound.language.moves import list_moves

DECLARATIONS = {
    "params": {"cap": {"type": "int", "min": 1, "max": 3}},
    "fields": {"n": "int", "m": {"type": "int", "min": 0}, "flag": "bool", "mode": ["x", "y", "w"]},
}
ARGUMENTS = {"k": {"type": "int", "min": 0, "max": 2}}
SHADOWING_GUARDS = [
    (["true"], "n > 0"),
    (["n > 0 and flag"], "n > 0 and flag"),
    (["n * m > 3"], "n * m > 3"),
    (["n >= 0"], "n >= 5"),
    (["n < 3", "n >= 3"], "true"),
    (["n < cap", "cap <= n"], "true"),
    (["2 * n > 2 * m + 1"], "n - m >= 1"),
    (["n < cap"], "n <= 0"),
    (["flag", "not flag"], "true"),
    (["flag == (n > 0)", "flag != (n > 0)"], "true"),
    (["flag and n > 0", "flag and n <= 0", "not flag"], "true"),
    (["mode == x", "mode in [y, w]"], "true"),
    (["cap == 2", "cap in [1, 3]"], "true"),
    (["cap >= 1"], "true"),
    (["m >= 0"], "true"),
    (["n % 2 == 0", "n % 2 == 1"], "true"),
    ([f"n == {value}" for value in range(100)], "n == 3"),
]


def make_ordered_machine(case_guards, rule_guards, **assignments):
    """Case `i` leads to the status `ci`, and stop rule `i` to `ri`."""
    cases = [{"when": when, "to": f"c{i}", **assignments} for i, when in enumerate(case_guards)]
    rules = {f"s{i}": {"when": when, "to": f"r{i}"} for i, when in enumerate(rule_guards)}
    statuses = {"a": "active"} | {case["to"]: "active" for case in cases}
    statuses |= {rule["to"]: "parked" for rule in rules.values()}
    events = {"go": {"from": "a", "args": ARGUMENTS, "cases": cases}}
    return spec(statuses=statuses, events=events, stop=rules, **DECLARATIONS)


def list_status_pairs(machine):
    return {(move.source, move.to) for move in list_moves(machine)}


def choose_values(rng, decls):
    def choose_value(decl):
        if decl.type.kind != "int":
            return rng.choice(decl.type.values or {"bool": [True, False]}.get(decl.type.kind, [""]))
        number = (decl.min or 0) + rng.choice([0, 1, 2, 40])
        return number if decl.max is None else min(number, decl.max)

    return {name: choose_value(decl) for name, decl in decls.items()}


@pytest.mark.parametrize("path", [*SHIPPED, *PASSING, OPERATORS], ids=lambda path: path.name)
def test_every_move_that_a_run_makes_is_allowed(path):
    machine, rng, observed = load(path), random.Random(0), set()
    for _ in range(60):
        state = interpreter.create_run(machine, "r", choose_values(rng, machine.spec.params)).state
        observed.add((None, state.status))
        for event in rng.choices(list(machine.spec.events.values()), k=80):
            args = choose_values(rng, event.args)
            args |= {"ticket": rng.choice(state.open).id} if event.settles and state.open else {}
            try:
                before, state = (
                    state,
                    interpreter.apply_event(machine, state, event.name, args).state,
                )
            except interpreter.Refused:
                continue
            observed.add((before.status, state.status))
    assert {(a, b) for a, b in observed if a != b} <= list_status_pairs(machine)


def test_stop_rules_follow_events_denials_and_new_runs():
    rests = dict.fromkeys(["broke", "early", "never", "elsewhere", "always", "shadowed"], "parked")
    machine = spec(
        params={"cap": {"type": "int", "min": 0}, "floor": {"type": "int", "min": 1}},
        fields={"n": "int"},
        budgets={"gas": {"limit": "cap", "unit": "u", "source": "s", "reconcile": "exact"}},
        statuses={"a": "active", "b": "active", "c": "active", "end": "terminal"} | rests,
        events={
            "go": {"from": "a", "to": "b", "spend": {"gas": 2}},
            "on": {"from": ["a", "b", "end"], "when": "status != a", "to": "c"},
        },
        stop={
            "r1": {"from": "a", "when": "gas.exhausted", "to": "broke"},
            "r2": {"from": "a", "when": "n >= cap", "to": "early"},
            "r3": {"from": "a", "when": "n >= floor", "to": "never"},
            "r4": {"when": "status == b and n > 0", "to": "elsewhere"},
            "r5": {"from": "c", "when": "true", "to": "always"},
            "r6": {"from": "c", "when": "n > 0", "to": "shadowed"},
        },
    )
    from_a = {("a", to) for to in ("b", "elsewhere", "broke", "early", "never")}
    assert list_status_pairs(machine) == {(None, "a"), (None, "early"), ("b", "always"), *from_a}


def test_intervals_never_contradict_the_interpreter():
    rng, decided = random.Random(0), 0
    sums = ["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "max({}, {})", "-{}", "abs({})"]
    sums += ["({} // 2)", "({} % 3)", "backoff({}, 1, 9)", "({} if x > 0 else {})"]
    tests = [f"{{}} {op} {{}}" for op in ("<", "<=", ">", ">=", "==", "!=")]
    tests += [
        "{} in [1, {}]",
        "not ({} < {} or y == 2)",
        "({} < {}) == (x > 0)",
        "{} > 0 and {} > 1",
    ]

    def make_int_expression(depth):
        if not depth:
            return rng.choice(["x", "y", "z", "0", "2", "-3"])
        return rng.choice(sums).format(
            make_int_expression(depth - 1), make_int_expression(rng.randrange(depth))
        )

    whens = [
        rng.choice(tests).format(make_int_expression(rng.randrange(3)), make_int_expression(0))
        for _ in range(600)
    ]
    events = {f"e{index}": {"when": when} for index, when in enumerate(whens)}
    machine = spec(fields=dict.fromkeys("xyz", "int"), events=events)
    bounds = {"x": (1, float("inf")), "y": (-2, 2), "z": (10**400, 10**400)}
    for [branch] in machine.branches.values():
        seen = {
            evaluate_expression(branch.when, {"x": x, "y": y, "z": 10**400})
            for x, y in product([1, 2, 3, 10**900], range(-2, 3))
        }
        must, may = compute_interval(branch.when, bounds)
        assert (may or seen == {False}) and (not must or seen == {True})
        decided += must or not may
    assert decided > 200


@pytest.mark.parametrize(("earlier", "last"), [*SHADOWING_GUARDS, (["args.k <= 2"], "true")])
def test_a_shadowed_case_makes_no_move(earlier, last):
    pairs = list_status_pairs(make_ordered_machine([*earlier, last], []))
    assert pairs == {(None, "a")} | {("a", f"c{i}") for i in range(len(earlier))}


@pytest.mark.parametrize(("earlier", "last"), SHADOWING_GUARDS)
def test_a_shadowed_stop_rule_makes_no_move(earlier, last):
    pairs = list_status_pairs(make_ordered_machine(["true"], [*earlier, last]))
    targets = {to for source, to in pairs if source == "a"}
    assert targets - {"c0"} == {f"r{i}" for i in range(len(earlier))}


@pytest.mark.parametrize("seed", range(60))
def test_no_move_from_a_loadable_state_is_omitted(seed):
    rng = random.Random(seed)

    def make_guard(variables, depth=2):
        if depth and rng.random() < 0.6:
            form = rng.choice(["({} and {})", "({} or {})", "(not {})", "({} == {})", "({} != {})"])
            return form.format(make_guard(variables, depth - 1), make_guard(variables, depth - 1))
        if rng.random() < 0.25:
            return rng.choice(["flag", "(mode == x)", "(y != mode)", "(mode in [x, w])"])
        forms = ["{}", "{}", "{} - {}", "2 * {} + 1", "-3 * {}", "min({}, {})", "{} % 2", "abs({})"]
        left, right = (rng.choice(forms).format(*rng.choices(variables, k=2)) for _ in range(2))
        return f"({left} {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {right})"

    variables = ["n", "m", "cap", "0", "2"]
    machine = make_ordered_machine(
        [make_guard([*variables, "args.k"]) for _ in range(5)],
        [make_guard(variables) for _ in range(seed % 4)],
        set={"m": rng.choice(["m + 1", "m - 2"])},
    )
    pairs = list_status_pairs(machine) | {("a", "a")}
    for cap, n, m, flag, mode, k in product(
        (1, 2, 3), range(-2, 4), range(3), (False, True), "xyw", range(3)
    ):
        start = interpreter.create_run(machine, "r", {"cap": cap}).state
        assert (None, start.status) in pairs
        values = start.values | {"status": "a", "n": n, "m": m, "flag": flag, "mode": mode}
        try:
            step = interpreter.apply_event(machine, start._replace(values=values), "go", {"k": k})
        except interpreter.Refused:
            continue
        assert ("a", step.state.status) in pairs


def test_moves_follow_the_initial_action_and_a_negative_sum():
    machine = loads("""
        format: 1
        machine: job
        params: {size: {type: int, min: 1}}
        fields: {n: {type: int, initial: size}}
        initial: a
        statuses:
          {a: {kind: active, entry: {emit: {call: {x: -1}}}}, b: parked, c: parked, d: parked}
        effects: {call: {args: {x: int}}}
        events: {end: {settles: call, when: sum(call.x) < 0, to: d}}
        stop:
          idle: {when: call.open == 0 or n == 0, to: b}
          large: {when: n > 5, to: c}
    """)
    assert {move[:2] for move in list_moves(machine)} == {(None, "a"), (None, "c"), ("a", "d")}
