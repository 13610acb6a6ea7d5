"""One step, rule by rule: lowering and the interpreter together."""

import pytest
from support.small_specs import Run, make_machine

from statebound.language import interpreter
from statebound.language.interpreter import Refused, list_entries
from statebound.language.replay import TraceMismatch, replay_trace
from statebound.language.serialization import to_dict

SHOP = """
params: {most: {type: int, min: 0, default: 10}}
fields: {extra: int, calls: int, seen: int}
budgets:
  steps: {limit: 5, unit: u, source: s, reconcile: exact}
  cost: {limit: most + extra, unit: u, source: s, reconcile: receipt}
  slots: {limit: 2, unit: u, source: s, reconcile: release}
  time: {limit: 100, unit: u, source: s, reconcile: measured, clock: tick}
effects:
  call: {args: {n: int}, reserve: {cost: args.n, slots: 1}}
  mail: {spend: {steps: 2}}
  check:
events:
  ask:
    args: {n: {type: int, min: 0, max: 99}, k: {type: int, default: 1}}
    when: args.n != 13
    to: doing
    spend: {steps: args.k}
    set: {calls: calls + 1}
    emit: {call: {n: args.n}}
  twice: {emit: [{call: {n: 4}}, check, {call: {n: 5}}]}
  post: {spend: {steps: 1}, emit: [mail, mail]}
  free: {}
  pause: {to: held}
  finish: {to: done}
  billed: {by: world, settles: call, args: {n: int}, charge: {cost: args.n}, set: {seen: call.open}}
  lost: {settles: [call, check]}
  never: {settles: call, from: doing, when: false}
  tick: {by: world, args: {ms: int}, charge: {time: args.ms}}
  raise: {by: human, when: not cost.exhausted, set: {extra: extra + 10}}
  deny: {by: human, when: false}
  snooze: {renews_epoch: why, spend: {steps: 3}}
  poke: {by: world, emit: check}
"""


def get_budget_parts(run, name):
    return tuple(run[f"{name}.{part}"] for part in ("used", "held", "overrun", "denied"))


def test_refusals_are_tested_in_order():
    run = Run(SHOP)
    assert run.refusal("fly", "human", x=1) == "unknown_event"
    assert run.refusal("ask", "human", x=1) == "not_allowed"
    assert run.refusal("never", ticket="x") == "wrong_status"
    run.send("ask", n=1)
    assert run.refusal("never", ticket="x") == "unknown_ticket"
    assert run.refusal("never", ticket="r:1:0") == "guard"
    assert run.refusal("ask", n=10) == "busy"
    run.send("tick", ms=101)
    assert run.refusal("ask", n=13) == "guard"
    assert run.refusal("ask", n=10) == run.refusal("ask", n=99) == "exhausted"
    run.send("finish")
    assert run.refusal("ask", n=-1) == "bad_argument"
    assert run.refusal("lost", ticket="x") == run.refusal("raise") == "terminal"


@pytest.mark.parametrize(
    "args", [{}, {"n": -1}, {"n": 100}, {"n": True}, {"n": 1.0}, {"n": "1"}, {"n": 1, "z": 1}]
)
def test_bad_arguments(args):
    assert Run(SHOP).refusal("ask", **args) == "bad_argument"


@pytest.mark.parametrize("value", [float("nan"), {1: 2}, (1,), b"x", [{"a": {1}}]])
def test_data_must_be_json(value):
    assert Run("events: {go: {args: {d: data}}}").refusal("go", d=value) == "bad_argument"


@pytest.mark.parametrize("params", [{}, {"p": 0}, {"p": 1, "q": 1}])
def test_params_are_checked_on_entry(params):
    with pytest.raises(Refused):
        Run("params: {p: {type: int, min: 1}}", **params)


def test_a_denial_is_accepted_but_applies_nothing():
    run = Run(SHOP).send("ask", n=11)
    assert run.last.denied
    assert (run.state.seq, run["status"], run["calls"], run.state.effects) == (1, "todo", 0, ())
    assert (get_budget_parts(run, "cost"), get_budget_parts(run, "steps")) == (
        (0, 0, 0, True),
        (0, 0, 0, False),
    )
    assert run.refusal("post") == "exhausted"
    assert run.send("free").state.seq == 2


def test_every_budget_that_is_short_is_denied():
    run = Run(SHOP).send("ask", n=11, k=6)
    assert [run[f"{b}.denied"] for b in ("steps", "cost", "slots")] == [True, True, False]


def test_denial_outranks_busy():
    run = Run(SHOP).send("ask", n=1).send("ask", n=1)
    assert run.refusal("ask", n=1) == "busy"
    assert run.send("ask", n=11).last.denied


def test_using_all_of_a_budget_does_not_exhaust_it():
    run = Run(SHOP).send("tick", ms=100).send("post")
    assert get_budget_parts(run, "steps") == (5, 0, 0, False)
    assert not run.send("ask", n=10, k=0).last.denied


def test_amounts_for_one_budget_add_up():
    assert Run(SHOP, most=8).send("twice").last.denied
    assert Run(SHOP).send("ask", n=0).send("post").last.denied
    run = Run(SHOP, most=9).send("twice")
    assert (run["cost.held"], run["slots.held"]) == (9, 2)


def test_a_human_event_clears_denials_before_its_guard():
    run = Run(SHOP).send("ask", n=11)
    assert run.refusal("deny") == "guard"
    assert run.send("tick", ms=0)["cost.denied"]
    assert not run.send("raise")["cost.denied"]
    assert run.send("ask", n=11)["cost.held"] == 11


def test_a_human_event_does_not_clear_overspending():
    run = Run(SHOP).send("ask", n=1).send("billed", n=11, ticket="r:1:0")
    assert run.refusal("raise") == "guard"
    assert run.refusal("post") == "exhausted"


@pytest.mark.parametrize(("charge", "overrun"), [(0, 0), (3, 0), (4, 0), (6, 2), (50, 46)])
def test_a_receipt_uses_its_charge(charge, overrun):
    run = Run(SHOP).send("ask", n=4).send("billed", n=charge, ticket="r:1:0")
    assert get_budget_parts(run, "cost") == (charge, 0, overrun, False)
    assert get_budget_parts(run, "slots") == (0, 0, 0, False)


def test_with_no_charge_the_whole_hold_is_used():
    run = Run(SHOP).send("twice").send("lost", ticket="r:1:2")
    assert (get_budget_parts(run, "cost"), get_budget_parts(run, "slots")) == (
        (5, 4, 0, False),
        (0, 1, 0, False),
    )
    assert get_budget_parts(run.send("lost", ticket="r:1:1"), "cost") == (5, 4, 0, False)


def test_a_charge_is_never_refused():
    run = Run(SHOP).send("tick", ms=500).send("tick", ms=500)
    assert get_budget_parts(run, "time") == (1000, 0, 0, False)


def test_a_ticket_is_settled_once_by_an_event_that_names_its_effect():
    run = Run(SHOP).send("twice")
    assert [t.id for t in run.state.open] == ["r:1:0", "r:1:1", "r:1:2"]
    assert run.refusal("lost") == "bad_argument"
    assert run.refusal("billed", n=1, ticket="r:1:1") == "unknown_ticket"
    run.send("billed", n=1, ticket="r:1:0")
    assert (run["seen"], run["call.open"], run.state.effects) == (2, 1, ())
    assert run.refusal("lost", ticket="r:1:0") == "unknown_ticket"


def test_an_effect_that_nothing_settles_is_never_open():
    run = Run(SHOP).send("post")
    assert (len(run.state.effects), run.state.open) == (2, ())


@pytest.mark.parametrize(
    ("event", "args", "work", "epoch"),
    [
        ("free", {}, True, False),
        ("tick", {"ms": 1}, False, False),
        ("poke", {}, True, False),
        ("raise", {}, False, True),
        ("snooze", {}, True, True),
    ],
)
def test_work_and_epochs(event, args, work, epoch):
    run = Run(SHOP).send(event, **args)
    assert interpreter.is_work(run.machine, run.last) == work
    assert interpreter.starts_epoch(run.last) == epoch


def test_a_denied_case_renews_nothing():
    run = Run(SHOP).send("snooze").send("snooze")
    assert not interpreter.starts_epoch(run.last)


def test_the_stored_form():
    run = Run(SHOP).send("ask", n=4)
    stored = to_dict(run.machine, run.state, "D")
    effect = {"id": "r:1:0", "name": "call", "args": {"n": 4}}
    assert stored.pop("budgets")["cost"] == {"used": 0, "held": 4, "overrun": 0, "denied": False}
    assert stored == {
        "format": 1,
        "machine": "m",
        "spec": "D",
        "run_id": "r",
        "seq": 1,
        "status": "doing",
        "reason": "none",
        "params": {"most": 10},
        "effects": [effect],
        "fields": {"extra": 0, "calls": 1, "seen": 0},
        "open": [effect | {"holds": {"cost": 4, "slots": 1}}],
    }


def test_everything_reads_the_state_before_the_event():
    run = Run("""
        fields: {a: {type: int, initial: 1}, b: {type: int, initial: 2}, notes: log}
        budgets: {c: {limit: 9, unit: u, source: s, reconcile: exact}}
        effects: {e: {args: {t: text, k: {type: int, default: 7}}, spend: {c: a}}}
        events:
          go:
            to: doing
            set: {a: b, b: a}
            append: {notes: a}
            spend: {c: b}
            emit: {e: {t: "{status} {a} {c.used} {len(notes)}"}}
    """).send("go")
    assert (run["a"], run["b"], list_entries(run["notes"]), run["c.used"]) == (2, 1, [1], 3)
    assert run.state.effects[0].args == {"t": "todo 1 0 0", "k": 7}


def test_the_first_case_that_fits_is_taken():
    body = """
        events:
          go:
            args: {k: int}
            cases: [{from: doing, to: done}, {when: args.k > 1, to: held}, {when: args.k > 0}]
    """
    assert [Run(body).send("go", k=k).last.case for k in (2, 1)] == [1, 2]
    assert Run(body).refusal("go", k=0) == "guard"


STOPS = """
params: {start: {type: int, default: 0}}
fields: {n: int, was: int}
effects: {tell: {args: {n: int}}}
statuses: {todo: active, doing: active, held: parked, aside: parked, done: terminal}
events:
  add: {from: any, args: {k: int}, set: {n: n + args.k}, emit: {tell: {n: n}}}
  park: {from: any, to: held}
  shelve: {from: any, to: aside}
  resume: {by: human, to: todo}
  reopen: {by: human, from: done, to: todo, set: {n: 0}}
stop:
  hold: {from: any, when: 5 <= n + start < 20, to: held, set: {was: n}, emit: {tell: {n: n}}}
  end: {from: any, when: n + start >= 10, to: done}
  chained: {from: held, when: was == 6, to: done}
"""


def test_a_stop_rule_fires_in_the_same_step_on_the_new_state():
    run = Run(STOPS).send("add", k=5)
    assert (run.state.seq, run["status"], run["reason"], run["was"]) == (1, "held", "hold", 5)
    assert [(e.id, e.args["n"]) for e in run.state.effects] == [("r:1:0", 0), ("r:1:1", 5)]


def test_only_one_stop_rule_fires():
    assert Run(STOPS).send("add", k=6)["status"] == "held"


def test_a_rule_that_is_already_there_wins_without_firing():
    run = Run(STOPS).send("add", k=5).send("add", k=5)
    assert (run["status"], run["was"], run.last.rule) == ("held", 5, None)
    assert len(run.state.effects) == 1
    assert run.send("add", k=10)["reason"] == "end"


def test_stop_rules_run_on_a_new_run():
    run = Run(STOPS, start=5)
    assert (run.state.seq, run["status"], run["reason"]) == (0, "held", "hold")
    assert [effect.id for effect in run.state.effects] == ["r:0:0"]


def test_a_stop_rule_sees_a_denial():
    run = Run(SHOP + "stop: {broke: {when: cost.exhausted, to: held}}").send("ask", n=11)
    assert (run["status"], run["reason"]) == ("held", "broke")


def test_reason_is_what_brought_the_run_to_rest():
    run = Run(STOPS)
    assert run["reason"] == Run("initial: held")["reason"] == "none"
    assert run.send("park")["reason"] == run.send("add", k=1)["reason"] == "park"
    assert run.send("shelve")["reason"] == "shelve"
    assert run.send("resume")["reason"] == "none"
    assert run.send("add", k=4)["reason"] == run.send("park")["reason"] == "hold"
    assert run.send("resume").last.rule == "hold"


def test_an_event_that_names_a_terminal_status_is_accepted_there():
    run = Run(STOPS).send("add", k=20).send("reopen")
    assert (run["status"], run["reason"]) == ("todo", "none")


@pytest.mark.parametrize(
    ("claim", "true"),
    [
        ("old(n) == 0 and n == 5 and old(status.active) and status.parked", True),
        ("old(status).active and not status.terminal", True),
        ("event == add and by == loop and emitted(tell) and reason == 'hold'", True),
        ("event == park or by == human or old(reason) != none", False),
    ],
)
def test_what_an_invariant_sees_of_a_step(claim, true):
    run = Run(f"{STOPS}invariants:\n  i: {claim}").send("add", k=5)
    assert (
        interpreter.evaluate_condition(run.machine, run.machine.spec.invariants["i"].then, run.last)
        == true
    )


def replay_scenario(steps):
    machine = make_machine(f"{SHOP}scenarios: {{s: {{steps: [{steps}]}}}}")
    return list(replay_trace(machine, machine.spec.scenarios["s"].trace))[-1].state


def test_a_scenario_settles_the_oldest_ticket_that_fits():
    state = replay_scenario("twice, lost, {send: billed, args: {n: 1}, expect: cost.used == 5}")
    assert [ticket.id for ticket in state.open] == ["run:1:1"]
    assert replay_scenario("twice, {send: lost, ticket: [1, 2]}").values["cost.used"] == 5
    assert replay_scenario("{repeat: 3, steps: [{repeat: 2, steps: [free]}]}").seq == 6


@pytest.mark.parametrize(
    "steps",
    [
        "lost",
        "{send: free, refused: guard}",
        "{send: deny, refused: busy}",
        "{send: free, expect: false}",
    ],
)
def test_a_scenario_that_goes_otherwise(steps):
    with pytest.raises(TraceMismatch):
        replay_scenario(steps)
