"""Both Python targets conform, on the shipped specs and the corpus."""

import pytest
from support.conformance import import_generated, load_shipped_spec
from support.corpus import PASSING, ROOT

from statebound.language import load, loads
from statebound.language.core import REFUSAL_CODES
from statebound.verify.conform import Suite
from statebound.verify.conform.python_adapters import (
    PythonAdapter,
    TransitionsAdapter,
    import_files,
)

RESERVED_NAMES = """
format: 1
machine: Machine
doc: "\\"\\"\\" {{ x }}\\n"
budgets:
  count: {limit: 2, unit: u, source: s, reconcile: exact}
initial: "*"
statuses: {"*": active, "=": active, 'a "b" {c}': parked, done: terminal}
events:
  state: {to: "=", args: {self: int, model: bool, trigger: text, event: int, from: int}}
  state_: {to: "*"}
  lifecycle: {spend: {count: 1}}
  trigger: {}
  may_state: {}
  may_state__: {}
  is_done: {to: done}
  on_enter_done: {}
  continue: {by: human, from: 'a "b" {c}', to: "*"}
stop:
  spent: {when: count.exhausted, to: 'a "b" {c}'}
"""


def create_adapters(module):
    return PythonAdapter(module.core), TransitionsAdapter(module)


@pytest.mark.parametrize("name", ["card", "agent_loop"])
def test_the_checked_in_files_conform_and_nothing_is_left_uncovered(name):
    files = (ROOT / "generated" / f"{name}{suffix}.py" for suffix in ("", "_transitions"))
    result = Suite(load_shipped_spec(name)).run(*create_adapters(import_files(*files)), runs=10)
    assert result.failure is None
    assert result.missed == []
    assert result.bound is not None
    spec = load_shipped_spec(name).spec
    assert result.coverage["stop rules"].reached == len(spec.stop)
    assert result.coverage["cases"].reached == sum(len(e.cases) for e in spec.events.values())
    assert not spec.budgets or set(result.refusals) == set(REFUSAL_CODES) - {
        "not_due",
        "insufficient",
    }


@pytest.mark.parametrize("path", PASSING, ids=lambda path: path.stem)
def test_each_passing_case_conforms(path, tmp_path):
    machine = load(path)
    result = Suite(machine, effort=0.2).run(
        *create_adapters(import_generated(machine, tmp_path)), runs=3
    )
    assert result.failure is None
    assert not result.coverage["cases"].missed


@pytest.mark.parametrize("name", ["hostile", "operators", "reserved"])
def test_awkward_names_texts_and_operators_conform(name, tmp_path):
    path = ROOT / "tests" / "codegen" / "specs" / f"{name}.yaml"
    machine = loads(RESERVED_NAMES) if name == "reserved" else load(path)
    result = Suite(machine, effort=0.3).run(
        *create_adapters(import_generated(machine, tmp_path)), runs=10
    )
    assert result.failure is None
    assert not result.coverage["cases"].missed
