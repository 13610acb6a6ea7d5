"""A parent's `can_finish` rests only on checks of its descendants that are proved."""

import pytest
from support.families import load_family, make_recursive_spec

from statebound.verify.check import check
from statebound.verify.kernel.composition import compose_reports
from statebound.verify.results import Check, Report

LEAF = """\
params: {depth: int}
initial: working
statuses: {working: active, done: terminal}
events: {finish: {to: done}}
"""
TOP, MIDDLE = (make_recursive_spec(child, "depth: 0") for child in ("middle", "leaf"))


def make_report(*checks):
    by_id = {item.id: item for item in (Check("can_finish", "proved"), *checks)}
    return Report(tuple(by_id.values()), (), (), {"can_finish": "(check-sat)"})


@pytest.mark.parametrize(
    ("path", "premise", "expected"),
    [
        ("leaf.yaml", Check("bounded_epochs", "violated", waived="x"), "unknown"),
        ("leaf.yaml", Check("next_action_or_alarm", "unknown", waived="x"), "unknown"),
        ("leaf.yaml", Check("can_finish", "violated", waived="x"), "unknown"),
        ("leaf.yaml", Check("can_finish", "unknown"), "unknown"),
        ("middle.yaml", Check("parked_has_exit", "violated", waived="x"), "unknown"),
        ("top.yaml", Check("bounded_depth", "violated", waived="x"), "unknown"),
        ("leaf.yaml", Check("bounded_epochs", "proved", waived="x"), "proved"),
        ("leaf.yaml", Check("nothing_dead", "violated", waived="x"), "proved"),
        ("top.yaml", Check("bounded_epochs", "violated", waived="x"), "proved"),
    ],
)
def test_can_finish_needs_descendants_that_can_end(path, premise, expected):
    machine = load_family(top=TOP, middle=MIDDLE, leaf=LEAF)
    reports = {member.path: make_report() for member in machine.list_family()}
    report = compose_reports(machine, reports | {path: make_report(premise)})
    assert report.checks[0].verdict == expected
    assert ("can_finish" in report.certificates) == (expected == "proved")


def test_a_child_that_never_ends_leaves_each_ancestor_unknown():
    leaf = LEAF.replace("{finish: {to: done}}", "{spin: {}, finish: {when: false, to: done}}")
    leaf += "waivers: {bounded_epochs: x, can_finish: x, nothing_dead: x}"
    report = check(load_family(top=TOP, middle=MIDDLE, leaf=leaf), effort=1)
    for ancestor in (report, report.descendants["middle.yaml"]):
        [result] = (item for item in ancestor.checks if item.verdict != "proved")
        assert (result.id, result.verdict) == ("can_finish", "unknown")
        assert "bounded_epochs of leaf is waived" in result.message
