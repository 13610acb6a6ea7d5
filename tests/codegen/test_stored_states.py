"""`from_dict` of the Python and TypeScript targets, compared with the reference in `language`."""

import json
import subprocess

import pytest
from support.target_specs import (
    ADDITIONS,
    AGENT_LOOP_PATH,
    CARD_PATH,
    HOSTILE,
    NEW,
    OLD,
    changed,
    paths,
)

from statebound.codegen import generate
from statebound.language import interpreter, load, loads, serialization
from statebound.language.digest import compute_digest

AGENT_LOOP = load(AGENT_LOOP_PATH)
AGENT_EVENTS = [("late_receipt", {"receipt": 1}), ("think", {"tokens": 5, "cost": 1})]
# The machine that stores the state, the events before that, and the machine that loads it.
SCENARIOS = {
    "agent_loop": (AGENT_LOOP, AGENT_EVENTS, AGENT_LOOP),
    "card": (load(CARD_PATH), [("assign", {}), ("block", {})], load(CARD_PATH)),
    "hostile": (load(HOSTILE), [], load(HOSTILE)),
    "additions": (load(ADDITIONS), [("charge", {"amount": 4, "settled": "x"})], load(ADDITIONS)),
    "upgrade": (loads(OLD), [("go", {})], loads(NEW)),
    "rollback": (loads(NEW), [("go", {})], loads(OLD)),
}
REPLACEMENTS = (..., None, True, -1, 0, 7, 1.5, "x", "toString", [], [[]], {}, {"__proto__": 1})
NODE_SCRIPT = """
import { readFileSync } from "node:fs";
import * as m from "./m.mts";
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map((stored) => {
  try { return m.toDict(m.fromDict(stored)); }
  catch (error) { if (error instanceof m.Refused) return null; throw error; }
})));
"""


def list_stored_states(machine, events):
    """A valid state under its own digest and another, each also with every single damage."""
    state = interpreter.create_run(machine, "a:b", {}).state
    for name, args in events:
        state = interpreter.apply_event(machine, state, name, args).state
    states = [None, []]
    for digest in (compute_digest(machine.spec), "earlier"):
        stored = json.loads(json.dumps(serialization.to_dict(machine, state, digest)))
        states += [stored, stored | {"more": 1}, stored | {"open": stored["open"] * 2}]
        states += [changed(stored, path, value) for path in paths(stored) for value in REPLACEMENTS]
    return states


def reload_each(states, reload_state):
    results = []
    for stored in states:
        try:
            results.append(reload_state(stored))
        except ValueError:
            results.append(None)
    return results


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_targets_accept_reject_and_migrate_as_the_reference_does(scenario, build_module, tmp_path):
    writer, events, reader = SCENARIOS[scenario]
    states, digest = list_stored_states(writer, events), compute_digest(reader.spec)
    expected = reload_each(
        states,
        lambda s: serialization.to_dict(reader, serialization.from_dict(reader, s, digest), digest),
    )
    assert (expected[2] is None) == (scenario == "rollback")

    module = build_module(reader)
    python_results = reload_each(states, lambda stored: module.to_dict(module.from_dict(stored)))
    [source] = generate([reader], ["typescript"]).values()
    (tmp_path / "m.mts").write_text(source, encoding="utf-8")
    (tmp_path / "main.mjs").write_text(NODE_SCRIPT)
    output = subprocess.check_output(
        ["node", "main.mjs"], cwd=tmp_path, input=json.dumps(states).encode()
    )
    for stored, *results in zip(states, expected, python_results, json.loads(output), strict=True):
        reference, python, typescript = (json.dumps(each, sort_keys=True) for each in results)
        assert (python, typescript) == (reference, reference), stored
