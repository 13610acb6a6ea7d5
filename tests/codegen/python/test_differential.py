"""Generated modules against the reference interpreter, on seeded random runs."""

import json
import random
from pathlib import Path

import pytest
from support.random_calls import choose_call, choose_values

from statebound.language import interpreter, load, loads, serialization
from statebound.language.digest import compute_digest
from statebound.language.evaluate import evaluate_expression
from statebound.language.expr import collect_variables

HERE = Path(__file__).parents[1]
SPECS = sorted(
    path
    for directory in (
        HERE.parents[1] / "spec",
        HERE.parent / "corpus" / "lifecycles",
        HERE / "specs",
    )
    for path in directory.glob("*.yaml")
)


def compare_states(machine, module, expected, state):
    spec, now = machine.spec, expected.values
    stored = json.dumps(serialization.to_dict(machine, expected, module.DIGEST), sort_keys=True)
    assert json.dumps(module.to_dict(state), sort_keys=True) == stored
    live = spec.statuses[state.status].kind != "terminal"
    alarms = [
        alarm for alarm in spec.alarms.values() if live and evaluate_expression(alarm.when, now)
    ]
    assert module.armed_alarms(state) == {a.name: evaluate_expression(a.after, now) for a in alarms}
    for name, effect in spec.effects.items():
        withdrawn = effect.withdraw is not None and evaluate_expression(effect.withdraw.when, now)
        assert module.is_withdrawn(state, name) == withdrawn
        cancel = effect.child and effect.child.cancel
        is_cancelled = bool(cancel) and evaluate_expression(cancel.when, now)
        assert module.should_cancel_children(state, name) == is_cancelled
    values = {name: evaluate_expression(d.value, now) for name, d in spec.defines.items()}
    logs = (name for name, define in spec.defines.items() if define.value.type.kind == "log")
    values |= {name: interpreter.list_entries(values[name]) for name in logs}
    values |= json.loads(stored)["fields"]
    assert {name: module.get_json_value(state, name) for name in values} == values
    return json.loads(stored)


def run_random_walk(rng, machine, module, expected, state, steps):
    spec, accepted = machine.spec, 0
    for _ in range(steps):
        name, args, by = choose_call(rng, spec, expected)
        try:
            expected = interpreter.apply_event(machine, expected, name, args, by).state
        except interpreter.Refused as expected_refusal:
            with pytest.raises(module.Refused) as refused:
                module.step(state, name, args, by)
            assert refused.value.code == expected_refusal.code
            if expected_refusal.code == "terminal":
                break
            if expected_refusal.code in ("wrong_status", "guard"):
                read = (v for case in spec.events[name].cases for v in collect_variables(case.when))
                assert name not in module.enabled(state) or any(
                    v.kind in ("args", "ticket") for v in read
                )
            continue
        assert name in module.enabled(state)
        state, accepted = module.step(state, name, args, by), accepted + 1
        stored = compare_states(machine, module, expected, state)
        if any(serialization.StateValidator(machine).find_errors(expected)):
            with pytest.raises(ValueError, match=r"invariant|must be at"):
                module.from_dict(stored)
        elif rng.random() < 0.3:
            assert module.from_dict(stored) == state
            state = module.from_dict(stored)
    return accepted


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.name)
def test_module_steps_as_the_interpreter_does(path, build_module):
    machine, rng = load(path).untimed, random.Random(path.name)
    module, accepted = build_module(machine), 0
    assert compute_digest(machine.spec) == module.DIGEST
    for _ in range(20 if path.parent.name == "lifecycles" else 200):
        params = choose_values(rng, machine.spec.params)
        expected = interpreter.create_run(machine, "run", params).state
        state = module.new_by_name("run", params)
        compare_states(machine, module, expected, state)
        accepted += run_random_walk(rng, machine, module, expected, state, 40)
    assert accepted


def test_a_stored_state_on_which_a_stop_rule_already_holds_steps_as_the_interpreter_does(
    build_module,
):
    text = (HERE / "specs" / "operators.yaml").read_text()
    machine, rng = loads(text), random.Random(1)
    module, overdue = build_module(machine), 0
    for _ in range(300):
        start = interpreter.create_run(machine, "run", {}).state
        changes = {"a": rng.choice([0, 50]), "c": rng.choice([0, 50]), "mode": rng.choice("xy")}
        changes["status"] = rng.choice(["one", "two", "three", "held"])
        expected = start._replace(values=start.values | changes)
        state = module.from_dict(serialization.to_dict(machine, expected, "an earlier digest"))
        overdue += type(state) is not module.State
        run_random_walk(rng, machine, module, expected, module.from_dict(module.to_dict(state)), 3)
    assert overdue > 50
