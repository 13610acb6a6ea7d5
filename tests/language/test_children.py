"""Loading a spec with its descendants."""

import pickle

import pytest

from statebound.language import SpecError, load, loads
from statebound.language.digest import compute_digest
from statebound.language.formatting import format_expression
from statebound.language.interpreter import apply_event, create_run

BUDGET = "budgets: {{tokens: {{limit: {}, unit: u, source: s, reconcile: {}}}}}\n"
PARENT = f"""format: 1
machine: parent
{BUDGET.format(100, "receipt")}initial: open
statuses: {{open: active, done: terminal}}
effects:
  work:
    args: {{size: {{type: int, max: 50}}}}
    reserve: {{tokens: args.size}}
    child: {{spec: sub/child.yaml, cancel: {{when: true, send: revoke}}}}
events:
  start: {{emit: {{work: {{size: 9}}}}}}
  ended: {{by: child, settles: work, args: {{score: int}}, when: args.status == good}}
"""
CHILD = f"""format: 1
machine: child
params: {{size: {{type: int, min: 1, max: 99}}, extra: {{type: int, default: 2}}}}
fields: {{score: {{type: int, min: 0}}}}
{BUDGET.format("size + extra", "exact")}initial: open
statuses: {{open: active, good: terminal, bad: terminal}}
events:
  revoke: {{by: world, to: bad}}
"""
STARTS = "  back: {{by: child, settles: more}}\neffects: {{more: {{child: {}}}}}\n"


@pytest.fixture
def load_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()

    def write_and_load(parent=PARENT, child=CHILD, **others):
        (tmp_path / "parent.yaml").write_text(parent)
        for name, text in {"child": child, **others}.items():
            (tmp_path / "sub" / f"{name}.yaml").write_text(text)
        return load("parent.yaml")

    return write_and_load


def test_the_result_event_charges_what_the_child_used(load_tree):
    machine = pickle.loads(pickle.dumps(load_tree()))
    effect = machine.spec.effects["work"]
    assert (effect.args["size"].min, effect.args["size"].max) == (1, 50)
    assert format_expression(effect.child.limits["tokens"]) == "args.size + 2"
    assert machine.spec.events["ended"].args["status"].type.values == ("good", "bad")
    state = apply_event(machine, create_run(machine, "r", {}).state, "start", {}).state
    result = {"ticket": "r:1:0", "status": "good", "tokens": 4, "score": 1}
    values = apply_event(machine, state, "ended", result, "child").state.values
    assert (values["tokens.used"], values["tokens.held"]) == (4, 0)


def test_specs_may_start_each_other(load_tree):
    machine = load_tree(child=CHILD + STARTS.format("{spec: ../parent.yaml, separate: tokens}"))
    assert [member.path for member in machine.list_family()] == ["parent.yaml", "sub/child.yaml"]
    assert machine.get_child("work").get_child("more").spec == machine.spec


def test_the_digest_ignores_the_path_and_the_behaviour_of_a_child(load_tree):
    moved = load_tree(PARENT.replace("child.yaml", "other.yaml"), other=CHILD + "  win: {to: good}")
    assert compute_digest(moved.spec) == compute_digest(load_tree().spec)


@pytest.mark.parametrize(
    ("old", "new", "code", "line", "advice"),
    [
        ("sub/child", "sub/missing", "bad-child", 10, "sub/missing.yaml:1:1: unreadable"),
        ("sub/child", "/sub/child", "bad-child", 10, "relative to this file"),
        ("to: bad", "to: bda", "bad-child", 10, "sub/child.yaml:9:27: unknown-name"),
        ("fields: {score", "fields: {{score", "bad-child", 10, "yaml-syntax"),
        ("machine: child", "machine: parent", "bad-child", 10, "both declare"),
        (", default: 2", "", "bad-child", 10, "`args: {extra: int}`"),
        ("{score: int}", "{scor: int}", "bad-child", 13, "`score`"),
        ("{score: int}", "{score: {type: int, max: 5}}", "bad-child", 13, "{type: int, min: 0}"),
        ("{score: int}", "{tokens: int}", "duplicate-name", 13, "by itself"),
        ("by: child, ", "by: world, ", "wrong-event", 13, "`by: child`"),
        ("== good}", "== good}\n  again: {by: child, settles: work}", "wrong-event", 14, "cases"),
        ("== good}", "== good, charge: {tokens: 1}}", "budget-misuse", 13, "is the charge"),
        ("send: revoke", "send: revok", "unknown-name", 10, "`revoke`"),
        ("by: world, to", "by: loop, to", "wrong-event", 10, "`by: world`"),
        ("reconcile: exact", "reconcile: release", "budget-misuse", 10, "`separate: [tokens]`"),
        ("size + extra", "size + score", "budget-misuse", 10, "reads `score`"),
        ("to: bad", "reset: tokens", "budget-misuse", 10, "resets"),
        ("bad: terminal", "bad: {kind: parked, waits: x}", "bad-child", 10, "`waits`"),
        ("bad: terminal", "bad: {kind: active, endless: x}", "bad-child", 10, "`endless`"),
        ("machine: child", "machine: child\nwaivers: {budgets_hold: x}", "bad-waiver", 10, "waive"),
        (
            "machine: parent",
            "machine: parent\nwaivers: {budgets_hold: x}",
            "bad-waiver",
            3,
            "waive",
        ),
    ],
)
def test_one_mistake_is_one_error_in_the_parent(load_tree, old, new, code, line, advice):
    with pytest.raises(SpecError) as caught:
        load_tree(PARENT.replace(old, new), CHILD.replace(old, new))
    [error] = caught.value.diagnostics
    assert (error.code, error.line) == (code, line)
    assert advice in error.message


def test_a_budget_cannot_skip_a_generation(load_tree):
    middle = CHILD.replace("tokens", "other") + STARTS.format("leaf.yaml")
    leaf = CHILD.replace("machine: child", "machine: leaf").replace("max: 99", "default: 1")
    with pytest.raises(SpecError, match=r"budget-misuse: sub/leaf\.yaml has the budget `tokens`"):
        load_tree(child=middle, leaf=leaf)
    separate = load_tree(PARENT.replace("cancel:", "separate: tokens, cancel:"), middle, leaf=leaf)
    assert separate.spec.children["work"].delegated == ()


def test_an_error_in_a_grandchild_is_reported_at_the_root(load_tree):
    with pytest.raises(SpecError, match=r"^10:19: bad-child: .* sub/gone\.yaml:1:1: unreadable"):
        load_tree(child=CHILD + STARTS.format("gone.yaml"))


def test_text_with_no_path_has_no_children():
    with pytest.raises(SpecError, match="must be loaded from a file"):
        loads(PARENT)
