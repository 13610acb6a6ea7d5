"""Generated modules under Node against the reference interpreter, on seeded random runs."""

import random

import pytest
from support.random_calls import choose_call, choose_values
from support.target_specs import ADDITIONS, TREE

from statebound.language import interpreter, load, serialization
from statebound.language.digest import compute_digest
from statebound.language.evaluate import evaluate_expression

REPLAY = """
    for (const [params, first, steps] of given) {
      const check = (state, { stored, values, cancelled }) => {
        assert.deepEqual(m.toDict(state), stored);
        for (const name in values) assert.deepEqual(m.getJsonValue(state, name), values[name]);
        assert.deepEqual(
          Object.keys(m.EFFECTS).filter((name) => m.shouldCancelChildren(state, name)), cancelled);
        assert.deepEqual(m.fromDict(stored), state);
      };
      let state = m.create("run", params);
      check(state, first);
      for (const [call, expected] of steps) {
        if (typeof expected === "string") {
          assert.equal(refusal(() => m.step(state, ...call))?.split(":")[0], expected);
        } else {
          assert.ok(m.enabled(state).includes(call[0]));
          check((state = m.step(state, ...call)), expected);
        }
      }
    }
"""


def describe_state(machine, state):
    spec, now = machine.spec, state.values
    stored = serialization.to_dict(machine, state, compute_digest(spec))
    values = {name: evaluate_expression(d.value, now) for name, d in spec.defines.items()}
    cancelled = [
        name
        for name, child in spec.children.items()
        if child.cancel and evaluate_expression(child.cancel.when, now)
    ]
    return {"stored": stored, "values": values | stored["fields"], "cancelled": cancelled}


@pytest.mark.parametrize("path", [ADDITIONS, TREE], ids=lambda path: path.name)
def test_module_steps_as_the_interpreter_does(path, compile_module):
    machine, rng, runs, accepted = load(path).untimed, random.Random(1), [], set()
    for _ in range(40):
        params = choose_values(rng, machine.spec.params)
        state, steps = interpreter.create_run(machine, "run", params).state, []
        runs.append([params, describe_state(machine, state), steps])
        for _ in range(30):
            call = choose_call(rng, machine.spec, state, junk=[True, -1, 1.5, "x"])
            try:
                state = interpreter.apply_event(machine, state, *call).state
            except interpreter.Refused as refusal:
                steps.append([call, refusal.code])
            else:
                steps.append([call, describe_state(machine, state)])
                accepted.add(call[0])
    assert accepted == set(machine.spec.events)
    compile_module(machine)(REPLAY, runs)
