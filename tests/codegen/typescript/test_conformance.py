"""Generated modules under Node, held to the interpreter by the conformance test."""

import pytest
from support.corpus import PASSING
from support.target_specs import HOSTILE, OPERATORS, SHIPPED, spec

from statebound.codegen import generate
from statebound.language import load
from statebound.verify.conform import CannotTest, conform
from statebound.verify.conform.node_adapter import NodeAdapter


def write_module(machine, directory, old="", new=""):
    name = f"{machine.spec.name}.ts"
    text = generate([machine], ["typescript"])[name]
    assert old in text
    (directory / name).write_text(text.replace(old, new), encoding="utf-8")
    return directory / name


@pytest.mark.parametrize("path", [*SHIPPED, *PASSING, HOSTILE, OPERATORS], ids=lambda p: p.name)
def test_it_conforms(path, tmp_path):
    machine = load(path)
    result = conform(machine, NodeAdapter(write_module(machine, tmp_path)), runs=5, effort=0.2)
    assert result.failure is None, str(result.failure)
    assert result.steps > 20


def test_whole_floats_and_a_choice_of_null_are_no_mismatch(tmp_path):
    end = {"args": {"ok": "bool"}, "to": "z", "set": {"out": "1 if args.ok else null"}}
    machine = spec(
        params={"options": {"type": "data", "default": {"temperature": 0.0, "top": [1.0, 0.5]}}},
        fields={"out": "data"},
        statuses={"a": "active", "z": "terminal"},
        events={"end": end},
    )
    assert conform(machine, NodeAdapter(write_module(machine, tmp_path)), runs=5).failure is None


def test_a_number_that_outgrows_javascript_is_no_mismatch(tmp_path):
    machine = spec(
        fields={"n": {"type": "int", "initial": 3}},
        statuses={"a": "active", "z": "terminal"},
        events={"grow": {"by": "world", "set": {"n": "n * 1000003"}}, "end": {"to": "z"}},
        scenarios={"far": {"steps": [{"repeat": 5, "steps": ["grow"]}]}},
    )
    assert conform(machine, NodeAdapter(write_module(machine, tmp_path)), runs=5).failure is None
    rounding = write_module(
        machine, tmp_path, "_requireSafe(state.n * 1000003)", "state.n * 1000003"
    )
    assert "fields.n is" in conform(machine, NodeAdapter(rounding), runs=5).failure.message


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('after.status = "z";', 'console.log("hello");', 'status is "a"'),
        ('after.status = "z";', "(null as any).x;", "TypeError"),
        ("const after: _Draft = new State(state);", "const after: _Draft = state;", "changed a"),
    ],
)
def test_a_fault_is_found(old, new, message, tmp_path):
    events = {"wait": {"by": "world"}, "end": {"to": "z"}}
    machine = spec(statuses={"a": "active", "z": "terminal"}, events=events)
    failure = conform(
        machine, NodeAdapter(write_module(machine, tmp_path, old, new)), runs=5
    ).failure
    assert message in str(failure)


@pytest.mark.parametrize(
    ("instead", "message"),
    [
        ("const = ;", "cannot be loaded"),
        ('throw new Error("broken");', "cannot be loaded: broken"),
        ("(globalThis as any).process.exit(3);", "status 3"),
    ],
)
def test_a_module_that_does_not_load_cannot_be_tested(instead, message, tmp_path):
    with pytest.raises(CannotTest, match=message):
        NodeAdapter(write_module(spec(), tmp_path, "const _REASONS", f"{instead} const _REASONS"))


def test_a_missing_node_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CannotTest, match="`node` is not on the PATH"):
        NodeAdapter(write_module(spec(), tmp_path))


def test_a_module_in_a_commonjs_project_is_tested(tmp_path):
    (tmp_path / "package.json").write_text('{"type": "commonjs"}')
    assert conform(spec(), NodeAdapter(write_module(spec(), tmp_path)), runs=2).failure is None
