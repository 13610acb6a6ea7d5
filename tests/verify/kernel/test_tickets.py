"""What a proof sees of texts and ticket arguments, also from an adopted state."""

from support.small_specs import make_machine

from statebound.language.interpreter import apply_event, create_run
from statebound.verify.kernel.adoption import check_stop_rules, start_machine_at
from statebound.verify.kernel.encoding import Encoding
from statebound.verify.kernel.usage import VariableUsage

MACHINE = make_machine("""
    params: {max_retries: {type: int, default: 7}}
    fields: {owner: text, claimant: text, note: text, is_late: bool}
    effects: {job: {args: {retries: int, worker: text, label: text, unread: int}}}
    events:
      start: {emit: {job: {retries: 0, worker: claimant, label: note, unread: 1}}}
      fail:
        settles: job
        when: ticket.retries < max_retries and ticket.worker == owner
        set: {note: ticket.label}
        emit: {job: {retries: ticket.retries + 1, worker: owner, label: note, unread: 1}}
    stop: {late: {when: is_late, to: held}}
""")
START = create_run(MACHINE, "r", {}).state


def test_only_what_can_reach_a_comparison_is_encoded():
    usage = VariableUsage(MACHINE)
    assert {var.name for var in usage.texts} == {"owner", "claimant", "worker"}
    assert usage.list_read_arguments("job") == ["retries", "worker"]


def test_aggregates_read_the_params_of_an_adopted_state():
    state = START
    for _ in range(2):
        state = apply_event(MACHINE, state, "start", {}).state
    for machine in (MACHINE, start_machine_at(MACHINE, START)):
        values = {v.key: x for v, x in Encoding(machine).encode_state(state).items()}
        assert values["sum(max(max_retries - ticket.retries, 0) for job)"] == 14


def test_a_stop_rule_is_pending_only_outside_its_target():
    late = START.values | {"is_late": True}
    states = (START.values, late, late | {"status": "held"})
    failures = (check_stop_rules(MACHINE, START._replace(values=values)) for values in states)
    assert [failure and failure.id for failure in failures] == [None, "stop:late", None]
