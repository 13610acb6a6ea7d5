"""Faults in generated code and in specs, and how they are reported."""

import textwrap
from types import SimpleNamespace

import pytest
from support.conformance import get_card_suite, import_generated, load_shipped_spec
from support.corpus import ROOT, get_spec_path
from support.small_specs import make_machine
from support.target_specs import spec

from statebound.language import load, loads, replay
from statebound.verify.conform import Suite, assert_conforms, conform
from statebound.verify.conform.harness import DifferentialHarness
from statebound.verify.conform.oracle import Oracle
from statebound.verify.conform.python_adapters import PythonAdapter, TransitionsAdapter
from statebound.verify.conform.random_walks import run_random_walks
from statebound.verify.conform.system_under_test import Divergence
from statebound.verify.conform.witnesses import EpochBound

FAULTS = {
    "a guard": ("._recoveries < 3:", "._recoveries < 2:", "after crashed"),
    "a stop rule": ("state._review_retry >= 3:", "state._review_retry > 3:", "status is"),
    "a reset": ("after._admission_failures = 0", "pass", "admission_failures is 1"),
    "a bool for an int": ("._owned = True", "._owned = 1", "owned is 1"),
    "a code": ('Refused("guard", "claim', 'Refused("busy", "claim', "the code was busy"),
    "a role": ('or by != row["by"]', "", "with not_allowed, but"),
    "a range": ("minimum=1,\n", "minimum=0,\n", "these params"),
    "seq": ("._seq + 1", "._seq + 2", "seq is 2, but"),
    "an effect id": (":{after._seq}:", ":0:", "test:run:0:0"),
    "an alarm": ('armed["wedged"] = 1800', 'armed["wedged"] = 180', "alarms.wedged is 180"),
    "restoring": ('stored["seq"], minimum=0', 'stored["seq"], minimum=-1', "must be rejected"),
    "a migration": ("if name not in known:", "if name not in known and 1 / 0:", "earlier revision"),
    "a table": ('"fire": "crashed"', '"fire": None', "ALARMS.wedged.fire is null"),
    "a crash": ('after._fault = "worker_lost"', "1 / 0", "raised ZeroDivisionError"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_injected_fault_is_found(fault, tmp_path):
    old, new, expected = FAULTS[fault]
    adapter = PythonAdapter(import_generated(load_shipped_spec("card"), tmp_path, (old, new)).core)
    failure = get_card_suite().run(adapter, runs=0).failure
    assert failure.adapter is adapter
    assert expected in str(failure)


@pytest.mark.parametrize(
    "fault",
    [
        ("+ chunks[end + 1 :]", "+ chunks[end + 2 :]"),
        ("= start - 1, previous", "= start, previous"),
    ],
)
@pytest.mark.parametrize("section", ["params", "fields"])
def test_a_fault_that_needs_hundreds_of_open_tickets_is_found(fault, section, tmp_path):
    events = {"start": {"when": "call.open < limit", "emit": "call"}, "end": {"settles": "call"}}
    if section == "fields":
        events["configure"] = {"args": {"limit": "int"}, "set": {"limit": "args.limit"}}
    machine = spec(effects={"call": {}}, events=events, **{section: {"limit": "int"}})
    adapter = PythonAdapter(import_generated(machine, tmp_path, fault).core)
    assert Suite(machine).run(adapter, runs=0).failure.adapter is adapter


def test_a_step_that_changes_its_input_is_named(tmp_path):
    machine = make_machine("events: {wait: {by: world}, end: {to: done}}")
    fault = ("after = State(state)", "after = state; after._seq += 1")
    adapter = PythonAdapter(import_generated(machine, tmp_path, fault).core)
    failure = Suite(machine).run(adapter, runs=0).failure
    assert failure.message.startswith("a step changed a state that was kept from before it")


def test_the_comparison_that_a_denial_stores_is_tested_at_its_boundary(tmp_path):
    machine = make_machine("""
        budgets:
          tokens: {limit: 37, unit: u, source: s, reconcile: exact}
          cost: {limit: 53, unit: u, source: s, reconcile: exact}
        events:
          buy:
            args: {tokens: {type: int, min: 0}, cost: {type: int, min: 0}}
            spend: {tokens: args.tokens, cost: args.cost}
    """)
    module = import_generated(machine, tmp_path, ("denied=cost >", "denied=cost >=")).core
    assert "cost.denied is true" in conform(machine, module, runs=0).failure.message


def test_a_limit_that_a_step_leaves_stale_is_found(tmp_path):
    machine = make_machine("""
        fields: {extra: int}
        budgets: {tokens: {limit: "max(extra, 77)", unit: u, source: s, reconcile: exact}}
        events: {grant: {args: {n: int}, set: {extra: args.n}}}
    """)
    module = import_generated(machine, tmp_path, ("_update_limits(after)", "pass")).core
    assert "limits.tokens is 77" in conform(machine, module, runs=0).failure.message


def test_only_an_adapter_without_checkpoints_replays_shared_prefixes(tmp_path):
    machine = make_machine("fields: {n: int}\nevents: {go: {when: n < 60, set: {n: n + 1}}}")
    suite, module = Suite(machine), import_generated(machine, tmp_path).core
    adapter = PythonAdapter(module)
    replaying = SimpleNamespace(create=adapter.create, send=adapter.send, read=adapter.read)
    resumed, replayed = suite.run(adapter, runs=0), suite.run(replaying, runs=0)
    assert (resumed.failure, replayed.failure, resumed.runs) == (None, None, replayed.runs)
    assert resumed.coverage == replayed.coverage
    assert resumed.steps + 60 < replayed.steps


def test_a_fault_of_the_transitions_file_is_attributed_to_its_adapter(tmp_path):
    module = import_generated(
        load_shipped_spec("card"), tmp_path, ("data.result = not denied", "data.result = False")
    )
    adapters = PythonAdapter(module.core), TransitionsAdapter(module)
    failure = get_card_suite().run(*adapters).failure
    assert failure.adapter is adapters[1]
    assert "returned True, but the trigger False" in failure.message


def test_a_failure_is_shrunk_to_a_scenario_that_the_spec_passes(tmp_path):
    module = import_generated(load_shipped_spec("card"), tmp_path, FAULTS["a stop rule"][:2]).core
    failure = get_card_suite().run(PythonAdapter(module), seed=7).failure
    assert str(failure).endswith("seed: 7")
    sent = [send.event for send in failure.test_case.operations]
    assert sent == ["assign", "claim", "submit", *["review_failed"] * 3]
    text = (ROOT / "spec" / "card.yaml").read_text("utf-8").partition("\nscenarios:")[0]
    machine = loads(f"{text}\nscenarios:\n  found:\n{textwrap.indent(failure.scenario, '    ')}\n")
    *_, last = replay.replay_trace(machine, machine.spec.scenarios["found"].trace)
    assert last.rule == "review_loop"


def test_random_runs_find_a_fault_in_a_long_run_and_repeat_by_seed(tmp_path):
    fault = (
        "    row = EVENTS[event]",
        "    assert state.seq < 12\n    row = EVENTS[event]",
    )
    module = import_generated(load_shipped_spec("card"), tmp_path, fault).core

    def find_failing_history(seed):
        harness = DifferentialHarness(
            Oracle(load_shipped_spec("card")), None, [PythonAdapter(module)]
        )
        with pytest.raises(Divergence, match="AssertionError"):
            run_random_walks(harness, [], seed, 30)
        return repr(harness.run.history)

    assert find_failing_history(1) == find_failing_history(1) != find_failing_history(2)


def test_a_limit_too_far_to_replay_is_tested_from_a_stored_state(tmp_path):
    text = get_spec_path("deep_off_by_one").read_text("utf-8").partition("invariants:")[0]
    machine = loads(text)
    suite = Suite(machine, effort=0.3)
    result = suite.run(PythonAdapter(import_generated(machine, tmp_path).core), runs=0)
    assert (result.failure, result.missed) == (None, [])
    assert result.coverage["boundaries"].restored >= 2
    assert result.steps < 1000
    failure = suite.run(
        PythonAdapter(import_generated(machine, tmp_path, ("100000:", "99999:")).core)
    ).failure
    assert "saved and restored with" in failure.scenario
    assert "attempts = 100000" in failure.scenario


def test_a_module_of_another_revision_fails(tmp_path):
    other = loads((ROOT / "spec" / "card.yaml").read_text("utf-8").replace("30m", "31m"))
    with pytest.raises(AssertionError, match="another revision of the spec"):
        assert_conforms(ROOT / "spec" / "card.yaml", import_generated(other, tmp_path), effort=0.05)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("limit_without_exit.bug", "the invariant iterations_within_limit is violated"),
        ("late_result_overwrites_cancel.bug", "is accepted in the terminal status"),
    ],
)
def test_a_spec_that_violates_its_own_check_is_reported(name, expected, tmp_path):
    machine = load(get_spec_path(name))
    failure = conform(machine, import_generated(machine, tmp_path).core, effort=0.2, runs=0).failure
    assert failure.adapter is None
    assert expected in failure.message


def test_a_spec_that_leaves_its_range_is_reported_and_not_the_module(tmp_path):
    machine = make_machine("fields: {n: {type: int, max: 2}}\nevents: {go: {set: {n: n + 1}}}")
    failure = conform(machine, import_generated(machine, tmp_path).core, effort=0.1).failure
    assert failure.adapter is None
    assert "cannot be loaded: n must be at most 2" in failure.message


def test_repeated_squaring_does_not_hang_the_test(tmp_path):
    machine = make_machine("fields: {n: {type: int, initial: 2}}\nevents: {go: {set: {n: n * n}}}")
    assert conform(machine, import_generated(machine, tmp_path).core, effort=0.01).failure is None


def test_an_epoch_is_checked_against_its_bound(tmp_path):
    harness = DifferentialHarness(
        Oracle(load_shipped_spec("card")),
        EpochBound("3", lambda params: 3),
        [PythonAdapter(import_generated(load_shipped_spec("card"), tmp_path).core)],
    )
    with pytest.raises(Divergence, match="exceeds its derived bound of 3"):
        run_random_walks(harness, [], 0, 30)


def test_an_event_is_tried_on_each_effect_that_it_settles(tmp_path):
    machine = make_machine("""
        fields: {n: int}
        budgets: {slots: {limit: 9, unit: slot, source: the pool, reconcile: release}}
        effects: {common: {reserve: {slots: 1}}, rare: {}}
        events:
          ask: {when: common.open == 0, emit: common}
          count: {when: n < 30, set: {n: n + 1}}
          ask_rarely: {when: n == 30, emit: rare}
          lost: {settles: [common, rare]}
    """)
    module = import_generated(
        machine, tmp_path, ('holds.get("slots", 0)', 'holds.get("slots", 1)')
    ).core
    assert "slots.held is -1" in conform(machine, PythonAdapter(module), runs=0).failure.message
