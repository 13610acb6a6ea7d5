"""Timer events, on the interpreter's clock."""

import random

import pytest
from support.small_specs import Run, make_machine

from statebound.language.evaluate import evaluate_expression
from statebound.language.interpreter import Refused, apply_event, create_run
from statebound.language.replay import replay_trace

TIMERS = """
fields: {n: int}
events:
  sleep: {from: todo, to: doing}
  wake: {by: timer, from: doing, to: todo}
  beat: {by: timer, set: {n: (n + 1) % 4}}
  touch: {by: world}
  expire: {by: timer, to: done}
alarms:
  nap: {when: status == doing, after: 3, fire: wake}
  heart: {after: 4 - 2 * n, fire: beat, reset_by: touch}
  spare: {when: n == 1, after: 1, fire: beat}
  deadline: {after: 30, fire: expire}
"""


def test_elapsed_times_agree_with_a_clock_that_keeps_start_times():
    machine, rng, fired = make_machine(TIMERS), random.Random(0), set()
    alarms = machine.spec.alarms.values()
    for _ in range(150):
        state, now, started, name = create_run(machine, "r", {}).state, 0, {}, None
        while state.status != "done":
            armed = [a for a in alarms if evaluate_expression(a.when, state.values)]
            started = {
                a.name: now if name in (a.fire, *a.reset_by) else started.get(a.name, now)
                for a in armed
            }
            due = {
                a: started[a.name] + max(evaluate_expression(a.after, state.values), 0)
                for a in armed
            }
            earliest = [a for a in armed if due[a] == min(due.values())]
            timers = machine.timers.items()
            assert {n for n, t in timers if evaluate_expression(t.is_earliest, state.values)} == {
                a.name for a in earliest
            }
            assert [n for n, t in timers if evaluate_expression(t.fires_next, state.values)] == [
                min(a.name for a in earliest)
            ]
            name, wait = rng.choice(list(machine.spec.events)), rng.choice([0, 0, 1, 5])
            is_timer = machine.spec.events[name].by == "timer"
            is_early = is_timer and name not in {a.fire for a in earliest}
            try:
                state = apply_event(machine, state, name, {}, wait=wait).state
            except Refused as refusal:
                assert refusal.code == ("not_due" if is_early else "wrong_status")
                name = None
                continue
            assert not is_early
            now = max(now + wait, min(due.values()) if is_timer else 0)
            fired.add(name)
    assert fired == set(machine.spec.events)


def test_a_wait_passes_also_when_its_step_is_refused():
    machine = make_machine(f"""{TIMERS}
scenarios:
  late:
    steps:
      - {{send: wake, wait: 29s, refused: not_due}}
      - touch
      - {{send: beat, refused: not_due}}
      - expire
      - {{send: expire, refused: terminal}}
""")
    *_, last = replay_trace(machine, machine.spec.scenarios["late"].trace)
    assert last.state.status == "done"


def test_the_untimed_machine_accepts_a_timer_event_at_any_time():
    machine = make_machine(TIMERS).untimed
    state = create_run(machine, "r", {}).state
    assert apply_event(machine, state, "expire", {}).state.status == "done"
    assert set(state.values) == {"status", "reason", "n"}


@pytest.mark.parametrize("role", ["loop", "world", "human"])
def test_only_a_timer_sends_a_timer_event(role):
    assert Run(TIMERS).refusal("beat", role) == "not_allowed"
