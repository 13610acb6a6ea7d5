"""Timers, ticket arguments, texts, quotas, groups, waivers and child runs."""

from contextlib import closing
from functools import cache

import pytest
from support.conformance import import_generated, write_generated_files
from support.corpus import CORPUS, ROOT, read_expected_verdicts
from support.small_specs import make_machine

from statebound.language import load
from statebound.verify.conform import Refused, Suite
from statebound.verify.conform.node_adapter import NodeAdapter
from statebound.verify.conform.python_adapters import PythonAdapter, TransitionsAdapter

CORPUS_SPECS = [
    path
    for path in CORPUS
    if path.parent.name in ("language", "children")
    and not read_expected_verdicts(path).keys() - {"nothing_dead"}
]
SPECS = {
    "timers": """
        statuses: {todo: active, done: terminal, expired: terminal}
        events:
          release: {to: done}
          renew: {by: timer, renews_epoch: It renews for as long as it works.}
          expire: {by: timer, to: expired}
        alarms:
          renewal: {after: 225, fire: renew}
          expiry: {after: 300, fire: expire, reset_by: [renew]}
        invariants: {never_expires: status != expired}
        scenarios:
          early: {steps: [{send: expire, wait: 10, refused: not_due}, {send: renew, wait: 400}]}
    """,
    "deadline": """
        statuses: {todo: active, done: terminal}
        events: {poll: {by: timer}, give_up: {by: timer, to: done}}
        alarms: {interval: {after: 10, fire: poll}, deadline: {after: 25, fire: give_up}}
    """,
    "tickets": """
        params: {amount: {type: int, min: 1}}
        fields: {refunded: int}
        effects: {refund: {args: {cents: {type: int, min: 1}, tries: int}}}
        events:
          request:
            args: {cents: {type: int, min: 1}}
            when: refunded + sum(refund.cents) + args.cents <= amount
            emit: {refund: {cents: args.cents, tries: 0}}
          succeed: {by: world, settles: refund, set: {refunded: refunded + ticket.cents}}
          retry:
            by: world
            settles: refund
            when: ticket.tries < 100000
            emit: {refund: {cents: ticket.cents, tries: ticket.tries + 1}}
    """,
    "texts": """
        fields: {first: text, label: text}
        events:
          approve:
            args: {name: text}
            cases:
              - {from: todo, to: doing, set: {first: args.name}}
              - {from: doing, when: args.name != first, to: done}
          relabel: {args: {role: text}, set: {label: "first if args.role == 'admin' else 'guest'"}}
    """,
    "quota": """
        budgets:
          tokens: {limit: 10, unit: u, source: s, reconcile: receipt, on_shortfall: refuse}
        effects: {call: {args: {size: {type: int, min: 1}}, reserve: {tokens: args.size}}}
        events:
          reserve: {args: {size: {type: int, min: 1}}, emit: {call: {size: args.size}}}
          time_out: {by: world, settles: call}
          late: {by: world, args: {excess: {type: int, min: 0}}, charge: {tokens: args.excess}}
          refill: {by: human, reset: [tokens]}
    """,
    "groups": """
        params: {size: {type: int, min: 0, default: 1}}
        fields: {slots: {type: int, initial: "min(size, 40)"}, mark: int, entries: int}
        initial: forward
        statuses:
          forward:
            initial: left
            entry: {set: {entries: entries + 7}}
            statuses:
              left: {kind: active, exit: {set: {mark: 11}}}
              right: {kind: active, exit: {set: {mark: 22}}}
          held: {kind: parked, waits: Nobody has to come.}
          done: terminal
        events:
          advance: {from: forward.left, to: forward.right}
          finish: {to: done}
          hold: {to: held}
    """,
    "waivers": """
        fields: {n: int}
        events: {go: {when: n < 5, set: {n: n + 1}}}
        invariants: {small: n < 2}
        waivers: {"invariant:small": It is known., bounded_epochs: It is known.}
    """,
}

# The spec, the text to replace in its generated code, the replacement, and part of the message.
PYTHON_FAULTS = {
    "timer sender": ("timers", '"renew": {"by": "timer"', '"renew": {"by": "loop"', "renew"),
    "timer out of order": ("timers", 'status = "expired"', 'status = "done"', "status is"),
    "ticket guard": ("tickets", "100000", "100001", "refuses retry with guard"),
    "sum on settling": ("tickets", "sum_refund_cents - ", "sum_refund_cents - 0 * ", "load"),
    "sum on loading": ("tickets", "append(_sum_argument(", "append(0 * _sum_argument(", "load"),
    "text equal": ("texts", "name != state._first)", "True)", "refuses approve with guard"),
    "text literal": ("texts", 'role == "admin"', 'role == "root"', "fields.label is"),
    "text case": ("texts", 'role == "admin"', 'role.lower() == "admin"', "fields.label is"),
    "insufficient": (
        "quota",
        '"insufficient",\n        ',
        '"busy",\n        ',
        "the code was busy",
    ),
    "reset": ("quota", "used=0, overrun=0", "used=0", "tokens.overrun is"),
    "late charge": ("quota", "overrun + max(excess", "overrun + min(excess", "tokens.overrun is"),
    "shortfall table": ("quota", '"on_shortfall": "refuse"', '"on_shortfall": "deny"', "BUDGETS"),
    "exit": ("groups", "mark = 22", "mark = 11", "fields.mark is 11"),
    "initial entry": ("groups", "entries + 7", "entries + 6", "in a new run, fields.entries is 6"),
    "computed initial": ("groups", "size, 40)\n", "size, 41)\n", "fields.slots is 41"),
    "waits table": ("groups", '{"held": "Nobody has to come."}', "{}", "PARKED_WAITS"),
    "child table": ("tree", '"cancel": "close"', '"cancel": None', "CHILD_EFFECTS.subtree.cancel"),
    "cancellation": ("tree", "open_subtree > 0\n", "open_subtree > 1\n", "cancelled is"),
    "child result": ("tree", 'status == "failed"', 'status == "done"', "fields.is_closing is"),
    "json value": ("tree", '"count": "count_"', '"count": "seq"', "the JSON value of count"),
}
TYPESCRIPT_FAULTS = {
    "sum on settling": ("tickets", "sum_refund_cents - ", "sum_refund_cents - 0 * ", "load"),
    "text literal": ("texts", '=== "admin"', '=== "root"', "fields.label is"),
    "child table": ("tree", 'cancel: "close"', "cancel: null", "CHILD_EFFECTS.subtree.cancel"),
    "cancellation": ("tree", "open_subtree > 0;", "open_subtree > 1;", "cancelled is"),
}


@cache
def get_suite(name):
    path = ROOT / "tests" / "codegen" / "specs" / f"{name}.yaml"
    return Suite(make_machine(SPECS[name]) if name in SPECS else load(path), effort=0.1)


def start_node(machine, directory, *edits):
    write_generated_files(machine, directory, "typescript", *edits)
    return closing(NodeAdapter(directory / f"{machine.spec.name}.ts"))


@pytest.mark.parametrize("name", [*SPECS, "tree"])
def test_every_target_conforms_with_full_coverage(name, tmp_path):
    suite = get_suite(name)
    module = import_generated(suite.machine, tmp_path)
    with start_node(suite.machine, tmp_path) as node:
        result = suite.run(PythonAdapter(module.core), TransitionsAdapter(module), node, runs=5)
    assert (result.failure, result.missed) == (None, [])


@pytest.mark.parametrize("path", CORPUS_SPECS, ids=lambda path: path.stem)
def test_every_target_conforms_on_the_corpus(path, tmp_path):
    machine = load(path)
    module = import_generated(machine, tmp_path)
    with start_node(machine, tmp_path) as node:
        adapters = PythonAdapter(module.core), TransitionsAdapter(module), node
        result = Suite(machine, effort=0.2).run(*adapters, runs=3)
    assert (result.failure, result.coverage["cases"].missed) == (None, ())


@pytest.mark.parametrize("fault", PYTHON_FAULTS)
def test_a_fault_in_python_is_found_without_random_runs(fault, tmp_path):
    name, old, new, expected = PYTHON_FAULTS[fault]
    adapter = PythonAdapter(import_generated(get_suite(name).machine, tmp_path, (old, new)).core)
    failure = get_suite(name).run(adapter, runs=0).failure
    assert failure.adapter is adapter
    assert expected in failure.message
    assert ("is not due" in failure.scenario) == (fault == "timer out of order")


@pytest.mark.parametrize("fault", TYPESCRIPT_FAULTS)
def test_a_fault_in_typescript_is_found_without_random_runs(fault, tmp_path):
    name, old, new, expected = TYPESCRIPT_FAULTS[fault]
    with start_node(get_suite(name).machine, tmp_path, (old, new)) as node:
        assert expected in get_suite(name).run(node, runs=0).failure.message


def test_each_branch_of_a_split_case_is_a_coverage_target(tmp_path):
    suite = get_suite("groups")
    result = suite.run(PythonAdapter(import_generated(suite.machine, tmp_path).core), runs=0)
    assert result.coverage["cases"].reached == 5


@pytest.mark.parametrize(("name", "has_bound"), [("deadline", True), ("waivers", False)])
def test_the_bound_is_that_of_the_timed_machine_unless_it_is_waived(name, has_bound, tmp_path):
    suite = get_suite(name)
    result = suite.run(PythonAdapter(import_generated(suite.machine, tmp_path).core), runs=0)
    assert (result.bound is not None) == has_bound


SCORES = """
    fields: {best: int}
    events:
      improve: {args: {score: int}, when: args.score > best, set: {best: args.score}}
    scenarios:
      endless:
        steps: [{send: improve, args: {score: 1000}}]
        cycle:
          - {send: improve, args: {score: best + 234}}
          - {send: improve, args: {score: SECOND}}
"""


def run_scenario_suite(second_score, directory):
    """Test a module whose only fault is at a score that nothing but the cycle gives."""
    machine = make_machine(SCORES.replace("SECOND", second_score))
    fault = ("after._best = score", "after._best = score + (score == 2468)")
    module = import_generated(machine, directory, fault).core
    return Suite(machine, effort=0.1).run(PythonAdapter(module), runs=0, shrink=False)


def test_the_arguments_of_a_cycle_are_evaluated_in_the_state_before_each_step(tmp_path):
    failure = run_scenario_suite("2 * best", tmp_path).failure
    assert "fields.best is 2469, but the spec says 2468" in failure.message
    assert [send.args["score"] for send in failure.test_case.operations] == [1000, 1234, 2468]
    assert "{send: improve, args: {score: 1234}}" in failure.scenario


def test_a_cycle_that_the_spec_refuses_is_left_to_check(tmp_path):
    assert run_scenario_suite("best - 1", tmp_path).failure is None


class LeaseAdapter:
    """Fails on `expire`, which a host with a clock never sends."""

    unchecked = ("unknown_event", "not_allowed", "bad_argument", "terminal")

    def create(self, run_id, params):
        return "todo"

    def send(self, status, event, args, by):
        return {"release": "done", "renew": "todo"}[event]

    def read(self, status):
        return {"status": status}


def test_an_adapter_can_leave_the_order_of_timers_to_its_caller():
    adapter = LeaseAdapter()
    assert "expire raised KeyError" in get_suite("timers").run(adapter).failure.message
    adapter.unchecked += ("not_due",)
    result = get_suite("timers").run(adapter)
    assert result.failure is None
    assert all("expire" in description for _, description in result.missed)


class RefundAdapter:
    """Keeps a running total of the open refunds, and can lose it when it is restored."""

    unchecked = ("unknown_event", "not_allowed", "bad_argument", "unknown_ticket")

    def __init__(self, restores_total):
        self.restores_total = restores_total

    def create(self, run_id, params):
        return {"id": run_id, "seq": 0, "left": params["amount"], "total": 0, "open": {}}

    def send(self, run, event, args, by):
        cents = args["cents"] if event == "request" else run["open"].pop(args["ticket"])
        if event == "request" and run["total"] + cents > run["left"]:
            raise Refused("guard")
        run["seq"] += 1
        run["total"] += {"request": cents, "succeed": -cents, "retry": 0}[event]
        if event == "succeed":
            run["left"] -= cents
        else:
            run["open"][f"{run['id']}:{run['seq']}:0"] = cents
        return run

    def read(self, run):
        self.saved = run
        return {"status": "todo", "seq": run["seq"]}

    def restore(self, stored):
        return self.saved | {"total": self.saved["total"] * self.restores_total}


def test_a_hand_written_sum_is_tested_after_a_restore():
    assert get_suite("tickets").run(RefundAdapter(True), runs=5).failure is None
    failure = get_suite("tickets").run(RefundAdapter(False), runs=0).failure
    assert failure.message == "the spec refuses request with guard, but it was accepted"
    assert "# saved and restored" in failure.scenario
