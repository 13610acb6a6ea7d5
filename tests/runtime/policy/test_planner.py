"""`plan_commands`, with no store, thread or clock."""

from dataclasses import replace

import pytest
from support.runtime import PAID, PAY, agent_loop, generate_module

from statebound.runtime.policy.messages import (
    CancelDecision,
    CancelEffect,
    Decision,
    EffectResult,
    Inputs,
    Options,
    Outcome,
    RunningEffect,
    StartDecision,
    StartEffect,
)
from statebound.runtime.policy.planner import plan_commands
from statebound.runtime.policy.run import Run

START = 1_800_000_000.0
OPTIONS = Options(
    may_send=["go", "think"],
    idempotent_effects=(),
    max_failures=2,
    decide_timeout=60,
    effect_timeout=600,
    pause=1,
    poll=0.1,
)
THINK = ("think", {"tokens": 50, "cost": 5})
TIMED = """
    statuses: {todo: active, done: terminal, late: terminal}
    budgets: {time: {limit: 300, unit: ms, source: clock, reconcile: measured, clock: tick}}
    effects: {pay: {}}
    events:
      tick: {by: world, args: {ms: {type: int, min: 0%s}}, charge: {time: %s}}
      go: {emit: pay}
      paid: {by: world, settles: pay, to: done}
    stop: {out_of_time: {when: %s, to: late}}
"""


def create_run(machine, *events, **params):
    if isinstance(machine, str):
        machine = generate_module(machine)
    run = Run.from_initial_state(machine, machine.new("r", **params), START)
    for event, args in events:
        run.apply_event(event, args, machine.EVENTS[event]["by"])
    return run


def plan_at(run, seconds, options=OPTIONS, **inputs):
    return plan_commands(run, Inputs(options, **inputs), START + seconds)


def list_running(run):
    return {effect_id: RunningEffect(1, 0) for effect_id in run.effects}


def list_events(run):
    return [step.event for step in run.new_steps if step.event not in ("", "tick")]


def test_planning_is_repeatable_and_leaves_its_argument_unchanged():
    run = create_run(agent_loop, PAY)
    original = repr(run)
    plan = plan_at(run, 1)
    assert plan.commands == [StartEffect(run.state.effects[0], 1), StartDecision(run.state, None)]
    assert (repr(run), plan_at(run, 1)) == (original, plan)
    assert (plan.run.effects["r:1:0"].phase, plan.run.wake_at) == ("started", START + 600)


@pytest.mark.parametrize(
    ("event", "expected_code"), [("artifact_saved", None), ("start_write", "stale")]
)
def test_only_a_significant_step_makes_a_proposal_stale(event, expected_code):
    run = create_run(agent_loop, (event, dict.fromkeys(agent_loop.EVENTS[event]["args"])))
    plan = plan_at(run, 0, decision=Decision(0, 0, Outcome(THINK)))
    refusal = plan.commands[-1].refusal
    assert (refusal and refusal.code, plan.run.failure_count) == (expected_code, 0)
    assert ("think" in list_events(plan.run)) == (expected_code is None)


def test_failures_of_decide_back_off_and_then_stall():
    failure = Decision(0, 0, Outcome(failure="raised KeyError", has_raised=True))
    plan = plan_at(create_run(""), 0, decision=failure)
    assert (plan.commands, plan.run.wake_at, plan.is_at_rest) == ([], START + 1, False)
    plan = plan_at(plan.run, 70, decision=Decision(0, 60))
    assert (plan.commands, plan.is_at_rest) == ([CancelDecision()], True)
    assert plan.run.stalled == "decide failed 2 times in a row; the last time it hung for 60 s"


@pytest.mark.parametrize(
    ("inputs", "phase", "attempts"),
    [
        ({}, "in_doubt", 1),
        ({"running_elsewhere": {"r:1:0"}}, "started", 1),
        ({"never_called": {("r:1:0", 1)}, "is_draining": True}, "pending", 0),
    ],
)
def test_a_started_effect_with_no_call_is_recovered(inputs, phase, attempts):
    effect = plan_at(plan_at(create_run(agent_loop, PAY), 0).run, 1, **inputs).run.effects["r:1:0"]
    assert (effect.phase, effect.attempts) == (phase, attempts)


def test_an_idempotent_effect_is_replayed_after_the_pause():
    options = replace(OPTIONS, idempotent_effects={"write"})
    plan = plan_at(plan_at(create_run(agent_loop, PAY), 0).run, 5, options)
    assert plan.run.wake_at == START + 6
    assert plan_at(plan.run, 6, options).commands[0] == StartEffect(("r:1:0", "write", "pay"), 2)


@pytest.mark.parametrize(
    ("maximum", "charge", "stop", "expected_ms"),
    [
        ("", "args.ms", "time.exhausted", 301),
        ("", "args.ms // 1000", "time.exhausted", 301_000),
        ("", "args.ms * 2", "time.exhausted", 151),
        ("", "args.ms", "time.used >= 120", 120),
        (", max: 100", "args.ms", "time.exhausted", 301),
    ],
)
def test_a_clock_is_charged_when_it_runs_out(maximum, charge, stop, expected_ms):
    run = plan_at(create_run(TIMED % (maximum, charge, stop), ("go", {})), 0).run
    for _ in range(4):
        inputs = Inputs(OPTIONS, Decision(1, 0), running=list_running(run))
        run = plan_commands(run, inputs, run.wake_at).run
        if run.kind == "terminal":
            break
    assert (run.state.status, round((run.now - START) * 1000)) == ("late", expected_ms)


def test_a_result_that_arrives_as_the_time_runs_out_counts():
    run = plan_at(
        create_run(TIMED % (", max: 100", "args.ms", "time.exhausted"), ("go", {})), 0
    ).run
    result = EffectResult("r:1:0", "pay", 1, Outcome(("paid", {})))
    state = plan_at(run, 0.45, results=[result]).run.state
    assert (state.status, state.time.used) == ("done", 300)


@pytest.mark.parametrize("cause", ["time", "cancel"])
def test_the_agent_loop_aborts_model_calls_and_reads_but_awaits_a_write(cause):
    run = create_run(agent_loop, THINK, ("start_read", {"call": None}), PAY, max_ms=500)
    run = plan_at(run, 0).run
    assert run.wake_at == START + 0.501
    if cause == "cancel":
        run.apply_event("cancel", {}, "human", "dana")
    plan = plan_at(run, 0.501 if cause == "time" else 0.1, running=list_running(run))
    assert plan.commands[:2] == [CancelEffect("r:1:0"), CancelEffect("r:2:0")]
    assert ([*plan.run.effects], plan.run.state.tokens.used) == (["r:3:0"], 50)
    run = plan_at(plan.run, 9, results=[EffectResult("r:3:0", "write", 1, Outcome(PAID))]).run
    assert (run.state.receipts, run.state.quiet, run.state.stalled) == (["r1"], True, 0)


def test_a_call_that_has_not_started_when_time_runs_out_is_not_charged():
    run = plan_at(create_run(agent_loop, max_ms=500), 0).run
    run.apply_event(*THINK, "loop")
    run = plan_at(run, 1).run
    assert (list_events(run), run.state.tokens.used) == (["think", "call_withdrawn"], 0)


def test_decide_is_called_when_an_idle_run_is_out_of_time():
    run = plan_at(create_run(agent_loop, max_ms=500), 0).run
    plan = plan_at(run, 0, decision=Decision(0, 0, Outcome()))
    assert (plan.commands, plan.run.wake_at) == ([], START + 0.501)
    assert plan_at(plan.run, 0.501).commands[0].state.time.exhausted


def test_deadlines_are_recomputed_after_each_step():
    spec = """
        fields: {is_armed: bool}
        events: {first: {set: {is_armed: true}}, second: {to: done}, third: {to: done}}
        alarms:
          a: {when: not is_armed, after: 10, fire: first}
          b: {after: 20 if is_armed else 99, fire: second}
          c: {after: 30, fire: third}
    """
    assert list_events(plan_at(create_run(spec), 40).run) == ["first", "second"]


def test_an_alarm_that_stays_due_fires_once_in_each_plan():
    plan = plan_at(create_run("events: {ring: {}}\nalarms: {a: {fire: ring}}"), 1)
    assert (list_events(plan.run), plan.run.wake_at) == (["ring"], START + 1)


@pytest.mark.parametrize(("sender", "expected"), [("loop", ["expire"]), ("timer", [])])
def test_a_refused_timer_event_blocks_later_timer_events(sender, expected):
    machine = generate_module("""
        events: {renew: {from: doing}, expire: {to: done}}
        alarms: {a: {after: 10, fire: renew}, b: {after: 20, fire: expire}}
    """)
    for declaration in machine.EVENTS.values():
        declaration["by"] = sender
    run = plan_at(create_run(machine), 30).run
    assert (list_events(run), run.wake_at) == (expected, None)


CHARGED = """
    budgets:
      cost: {limit: 100, unit: cent, source: receipt, reconcile: receipt}
      slots: {limit: 2, unit: slot, source: open effects, reconcile: release}
    effects: {call: {reserve: {cost: 10, slots: 1}}}
    events:
      go: {emit: call}
      lost: {settles: call%s}
    alarms: {deadline: {when: call.open > 0, after: 10, fire: lost}}
"""


def test_a_timeout_that_would_charge_waits_for_the_start_of_its_effect():
    plan = plan_at(create_run(CHARGED % "", ("go", {})), 60, saturated_effects={"call"})
    assert (plan.queued_effect, plan.run.wake_at, list_events(plan.run)) == ("call", None, ["go"])
    plan = plan_at(plan.run, 70)
    assert (plan.run.effects["r:1:0"].phase, plan.run.wake_at) == ("started", START + 80)
    plan = plan_at(plan.run, 80, running=list_running(plan.run))
    assert (plan.run.state.cost.used, [each.at for each in plan.fired_alarms]) == (10, [START + 80])


def test_a_timeout_does_not_charge_an_effect_that_cannot_be_loaded():
    run = create_run(CHARGED % "", ("go", {}))
    run.effects = {"r:1:0": replace(run.effects["r:1:0"], args={"unknown": 1})}
    run = plan_at(plan_at(run, 1).run, 60).run
    assert (run.effects["r:1:0"].phase, run.state.cost.used) == ("in_doubt", 0)


def test_a_timeout_that_charges_nothing_fires_before_the_start():
    run = create_run(CHARGED % ", charge: {cost: 0}", ("go", {}))
    plan = plan_at(run, 60, saturated_effects={"call"})
    assert (list_events(plan.run), plan.queued_effect) == (["go", "lost"], None)


@pytest.mark.parametrize("overdue_count", [0, 1, 2])
def test_overdue_handlers_count_against_a_capacity_budget(overdue_count):
    run = create_run(CHARGED % "", ("go", {}), ("go", {}))
    plan = plan_at(run, 0, overdue_holds=[{"slots": 1}] * overdue_count)
    phases = [effect.phase for effect in plan.run.effects.values()]
    assert phases == ["started"] * (2 - overdue_count) + ["pending"] * overdue_count
