"""From an adopted state, no run on the interpreter violates a check."""

import random
from contextlib import suppress
from contextvars import Context

import pytest
from support.corpus import ROOT
from support.families import load_family, make_recursive_spec
from support.small_specs import make_machine

from statebound.language import load
from statebound.language.interpreter import Refused, apply_event, create_run
from statebound.language.serialization import StateValidator
from statebound.verify.adoption import Adopter


def find_failures(machine, *changes):
    def find_all():
        adopter = Adopter(machine, effort=2)
        return [adopter.find_failure(make_state(machine, change)) for change in changes]

    return [check and (check.id, check.verdict) for check in Context().run(find_all)]


def make_state(machine, changes):
    state = create_run(machine, "r", {}).state
    return state._replace(values=state.values | changes)


def test_an_unreachable_state_is_adopted_only_if_it_is_safe():
    machine = make_machine("""
        params: {is_strict: {type: bool, default: true}}
        fields: {a: int, b: int}
        statuses: {todo: active, done: terminal}
        events:
          step: {when: a < 5, set: {a: a + 1, b: b + 1}}
          finish: {to: done}
        invariants: {capped: b <= 5 or not is_strict}
    """)
    changes = [{"a": 2, "b": 2}, {"a": 2}, {"b": 1}, {"b": 1, "is_strict": False}]
    changes.append({"b": 1, "status": "done"})
    expected = [None, None, ("invariant:capped", "violated"), None, None]
    assert find_failures(machine, *changes) == expected


@pytest.mark.parametrize(
    ("events", "check_id"),
    [
        ("{go: {when: n != 3, set: {n: n + 1}}, end: {to: done}}", "bounded_epochs"),
        (
            "{go: {when: n < 3, set: {n: n + 1}}, end: {when: n == 3, to: done}}",
            "next_action_or_alarm",
        ),
        (
            "{go: {set: {n: 3 if n < 3 else n}, renews_epoch: x}, end: {when: n == 3, to: done}}",
            "can_finish",
        ),
    ],
)
def test_a_state_past_the_exit_is_rejected(events, check_id):
    machine = make_machine(
        f"fields: {{n: int}}\nstatuses: {{todo: active, done: terminal}}\nevents: {events}"
    )
    assert find_failures(machine, {"n": 2}, {"n": 4}) == [None, (check_id, "violated")]


def test_an_overspent_budget_is_rejected_also_in_a_terminal_status():
    machine = make_machine("""
        params: {is_large: {type: bool, default: false}}
        budgets: {gas: {limit: 5, unit: u, source: s, reconcile: receipt, on_shortfall: refuse}}
        statuses: {todo: active, done: terminal}
        effects: {call: {reserve: {gas: 2 if is_large else 1}}}
        events:
          ask: {when: call.open == 0, emit: call}
          answer: {settles: call}
          end: {when: call.open == 0, to: done}
        alarms: {late: {when: call.open > 0, fire: answer}}
    """)
    changes = [{"gas.used": 5}, {"gas.used": 6}, {"gas.used": 6, "status": "done"}]
    assert find_failures(machine, *changes) == [None, *[("budgets_hold", "violated")] * 2]


def test_a_state_may_not_start_a_recursion_that_a_child_waives():
    params = "repeats: {type: bool, default: false}"
    top = make_recursive_spec("child", "repeats: flag", params=params, fields="flag: bool")
    child = make_recursive_spec("child", "repeats: true", "repeats", params)
    machine = load_family(top=top, child=child + "waivers: {bounded_depth: x}")
    assert find_failures(machine, {}, {"flag": True}) == [None, ("bounded_depth", "unknown")]


def test_random_runs_from_adopted_cards_keep_every_invariant():
    machine, rng = load(ROOT / "spec/card.yaml"), random.Random(0)
    spec = machine.spec
    candidates = [
        {"status": rng.choice(list(spec.statuses))}
        | {
            decl.name: rng.choice(
                decl.type.values or ([True] if decl.name == "owned" else range(5))
            )
            for decl in rng.sample(list(spec.fields.values()), 3)
        }
        for _ in range(40)
    ]
    find_errors = StateValidator(machine).find_errors
    valid = [c for c in candidates if not any(find_errors(make_state(machine, c)))]
    adopted = [c for c, x in zip(valid, find_failures(machine, *valid), strict=True) if x is None]
    assert 5 <= len(adopted) < len(valid)
    for changes in adopted * 10:
        state = make_state(machine, changes)
        for event in rng.choices(list(spec.events), k=60):
            with suppress(Refused):
                state = apply_event(machine, state, event, {}).state
            assert not any(find_errors(state)), changes
