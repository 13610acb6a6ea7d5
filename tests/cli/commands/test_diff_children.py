"""`statebound diff` on parents and children."""

from pathlib import Path

import pytest
from support.cli import commit_all, get_changes, invoke_cli, write_file
from support.diff import apply_edits

pytestmark = pytest.mark.usefixtures("repository")

WORKER = """
format: 1
machine: worker
params: {size: {type: int, min: 1, max: 5}}
budgets: {tokens: {limit: size, unit: token, source: calls, reconcile: exact}}
initial: working
statuses: {working: active, done: terminal}
events: {think: {spend: {tokens: 1}}, revoke: {by: world, to: done}, halt: {by: world, to: done}}
stop: {spent: {when: tokens.exhausted, to: done}}
"""
TEAM = """
format: 1
machine: team
fields: {started: int}
budgets: {tokens: {limit: 100, unit: token, source: workers, reconcile: receipt}}
initial: working
statuses: {working: active, done: terminal}
effects:
  work:
    args: {size: int}
    reserve: {tokens: args.size}
    child: {spec: worker.yaml, cancel: {when: started > 1, send: revoke}}
events:
  start: {when: started < 2, set: {started: started + 1}, emit: {work: {size: 3}}}
  ended: {by: child, settles: work}
stop: {finished: {when: work.open == 0 and (started > 1 or tokens.exhausted), to: done}}
"""
DOUBLE_LIMIT = ("limit: size", "limit: 2 * size")


@pytest.fixture(autouse=True)
def committed_family(repository):
    write_file("tree/worker.yaml", WORKER)
    write_file("tree/team.yaml", TEAM)
    commit_all()


def edit_file(path, *edits):
    write_file(path, apply_edits(Path(path).read_text("utf-8"), *edits))


def list_changes(*args):
    changes = get_changes(*args)[1]
    return {
        (c["machine"], c["code"], c["subject"]) for c in changes if c["code"] != "bound-changed"
    }


@pytest.mark.parametrize("path", ["tree", "tree/worker.yaml", "tree/team.yaml"])
def test_a_change_to_a_child_is_reported_with_its_effect_on_the_parent(path):
    edit_file("tree/worker.yaml", *DOUBLE_LIMIT)
    assert list_changes(path, "--against", "HEAD") >= {
        ("worker", "budget-changed", "budget tokens"),
        ("team", "check-failed", "children_in_budget"),
    }


def test_two_files_of_a_child_find_the_parent_of_either():
    write_file("next/worker.yaml", apply_edits(WORKER, *DOUBLE_LIMIT))
    changes = list_changes("tree/worker.yaml", "next/worker.yaml")
    assert ("team", "check-failed", "children_in_budget") in changes


def test_a_parent_that_no_longer_loads_fails_the_diff_of_its_child():
    edit_file("tree/worker.yaml", "revoke", "abort")
    result = invoke_cli("diff", "tree/worker.yaml", "--against", "HEAD")
    assert (result.exit_code, "team.yaml" in result.stdout) == (2, True)


def test_an_open_child_whose_limit_outgrows_its_reservation():
    edit_file("tree/worker.yaml", *DOUBLE_LIMIT)
    edit_file("tree/team.yaml", "tokens: args.size", "tokens: 2 * args.size")
    changes = list_changes("tree", "--against", "HEAD")
    assert ("team", "stored-run-unsafe", "open child of effect work") in changes
    assert not any(code in ("check-failed", "undecided") for _, code, _ in changes)


def has_unsafe_open_child():
    changes = list_changes("tree", "--against", "HEAD")
    assert not any(code in ("check-failed", "undecided") for _, code, _ in changes)
    return ("team", "stored-run-unsafe", "open child of effect work") in changes


@pytest.mark.parametrize(
    ("old_default", "new_default", "team_edit", "expected"),
    [
        (2, 0, (), True),
        (2, 2, ("{size: int}", "{size: int, bonus: {type: int, default: 0}}"), True),
        (0, 2, ("tokens: args.size", "tokens: args.size + 2"), False),
    ],
)
def test_an_open_child_keeps_the_default_that_it_started_with(
    old_default, new_default, team_edit, expected
):
    bonus = "params: {{bonus: {{type: int, min: 0, default: {}}}, ".format
    edit_file("tree/worker.yaml", "params: {", bonus(old_default))
    commit_all()
    limit_edit = ("limit: size", "limit: size + bonus")
    edit_file("tree/worker.yaml", bonus(old_default), bonus(new_default), *limit_edit)
    edit_file("tree/team.yaml", *team_edit)
    assert has_unsafe_open_child() == expected


def test_an_open_child_that_the_old_spec_did_not_cover():
    edit_file("tree/team.yaml", "tokens: args.size", "tokens: 1")
    commit_all()
    write_file("tree/team.yaml", TEAM)
    assert has_unsafe_open_child()


def test_an_open_child_of_another_machine():
    write_file("tree/other.yaml", apply_edits(WORKER, "machine: worker", "machine: other"))
    edit_file("tree/team.yaml", "spec: worker.yaml", "spec: other.yaml")
    assert has_unsafe_open_child()


@pytest.mark.parametrize(
    ("edit", "key"),
    [
        (("send: revoke", "send: halt"), "child.cancel.send"),
        (("when: started > 1, send", "when: started > 0, send"), "child.cancel.when"),
        (("spec: worker.yaml", "spec: other.yaml"), "child"),
    ],
)
def test_a_changed_child_key(edit, key):
    write_file("tree/other.yaml", apply_edits(WORKER, "machine: worker", "machine: other"))
    commit_all()
    edit_file("tree/team.yaml", *edit)
    changes = list_changes("tree/team.yaml", "--against", "HEAD")
    unsafe = (
        {("team", "stored-run-unsafe", "open child of effect work")} if key == "child" else set()
    )
    assert changes == {("team", "effect-changed", f"{key} of effect work"), *unsafe}


def test_widening_a_param_of_the_child_breaks_no_parent():
    edit_file("tree/worker.yaml", "max: 5", "max: 9")
    assert get_changes("tree/worker.yaml", "--against", "HEAD")[0] == 0
