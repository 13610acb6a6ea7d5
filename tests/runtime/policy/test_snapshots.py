"""A snapshot's text, which is updated in parts, against the module's own stored form."""

import json
from contextlib import suppress
from enum import StrEnum
from random import Random
from types import MappingProxyType, ModuleType, SimpleNamespace

import pytest
from support.random_calls import choose_call, choose_values
from support.runtime import agent_loop
from support.target_specs import ADDITIONS, HOSTILE, OPERATORS, SHIPPED

from statebound import language
from statebound.codegen import generate
from statebound.runtime.policy.run import Run
from statebound.runtime.policy.snapshots import load_snapshot, restore_stored_form


def assert_stored_form_is_restored(run, should_reload):
    def read_log(name, start, stop):
        entries = [text for log, _, text in run.new_log_entries if log == name]
        assert len(entries) == stop
        return f"[{','.join(entries[start:])}]"

    run.serialize_deferred_state()
    restored, _ = restore_stored_form(run.snapshot.text, read_log)
    expected = run.machine.to_dict(run.state)
    assert json.dumps(restored, sort_keys=True) == json.dumps(expected, sort_keys=True)
    if should_reload:
        run.snapshot = load_snapshot(run.machine, run.snapshot.text, read_log, None)


@pytest.mark.parametrize("path", [*SHIPPED, HOSTILE, OPERATORS, ADDITIONS], ids=lambda p: p.stem)
def test_random_steps_give_the_stored_form_of_the_module(path):
    machine, module = language.load(path), ModuleType("generated_machine")
    source = generate([machine])[f"{machine.spec.name}.py"]
    exec(source, vars(module))
    step_count = 0
    for rng in map(Random, range(15)):
        with suppress(module.Refused):
            state = module.new_by_name("run", choose_values(rng, machine.spec.params))
            run = Run.from_initial_state(module, state, 0)
            for _ in range(40):
                tickets = [effect for effect, _ in run.state.open_tickets]
                view = SimpleNamespace(status=run.state.status, open=tickets)
                with suppress(module.Refused):
                    call = choose_call(rng, machine.spec, view)
                    run.apply_event(*call, defer_serialization=rng.random() < 0.3)
                if rng.random() < 0.7:
                    assert_stored_form_is_restored(run, should_reload=rng.random() < 0.2)
            step_count += run.state.seq
    assert step_count > 20


class Text(str):
    pass


class Color(StrEnum):
    RED = "red"


@pytest.mark.parametrize(
    "value",
    ["\0\x7f", "é😀", "\ud800", Text("a"), Color.RED, {Text("k"): [1e300, 2.0, -0.0]}, -(10**400)],
    ids=lambda value: ascii(value)[:20],
)
def test_unusual_values_are_stored_as_ascii_and_load_unchanged(value):
    run = Run.from_initial_state(agent_loop, agent_loop.new("run"), 0)
    run.apply_event("start_read", MappingProxyType({"call": value}), "loop")
    run.apply_event("artifact_saved", {"artifact": value}, "world")
    for text, name in zip(
        [step.args for step in run.new_steps[1:]], ["call", "artifact"], strict=True
    ):
        assert text.isascii() and "\0" not in text
        assert json.dumps(json.loads(text)) == json.dumps({name: value})
    assert run.snapshot.text.isascii()
    assert_stored_form_is_restored(run, should_reload=False)


def test_large_params_and_many_tickets_stay_out_of_the_text():
    rng, state = Random(0), agent_loop.new("run", task="x" * 10_000, max_parallel=99, max_steps=999)
    run = Run.from_initial_state(agent_loop, state, 0)
    for target_count in (70, 5, 40):
        while (count := len(run.state.open_tickets)) != target_count:
            if not count or rng.random() < (0.8 if count < target_count else 0.2):
                run.apply_event("start_read", {"call": count}, "loop")
            else:
                ticket = rng.choice(run.state.open_tickets).effect.id
                args = {"advanced": True, "result": None, "receipt": count, "ticket": ticket}
                run.apply_event("tool_returned", args, "world")
            run.apply_event("tick", {"elapsed_ms": 1}, "world")
            assert_stored_form_is_restored(run, should_reload=rng.random() < 0.1)
        assert len(run.snapshot.text) < 2000
