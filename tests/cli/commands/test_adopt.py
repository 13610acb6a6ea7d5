import json

from support.cli import ROOT, invoke_cli
from support.runtime import card

from statebound.runtime import Store

CARD = ROOT / "spec/card.yaml"
QUOTA = """format: 1
machine: quota
params: {size: {type: int, min: 1}}
fields: {left: {type: int, initial: size}}
budgets: {calls: {limit: size, unit: u, source: s, reconcile: exact, on_shortfall: refuse}}
initial: open
statuses: {open: active, done: terminal}
events: {call: {spend: {calls: 1}}, finish: {to: done}}
"""


def adopt_rows(tmp_path, spec, *rows):
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    result = invoke_cli("adopt", spec, path)
    errors = result.stderr.replace(f"{path}:", "").splitlines()
    return result.exit_code, [json.loads(line) for line in result.stdout.splitlines()], errors


def test_an_adopted_row_is_imported_and_steps(tmp_path):
    row = {"run_id": 17, "status": "in_review", "fields": {"owned": True, "delivery_round": 3.0}}
    status, [stored], errors = adopt_rows(tmp_path, CARD, row)
    assert (status, errors) == (0, [])
    store = Store(str(tmp_path / "runs.db"), [card])
    store.import_run(stored)
    assert store.send("17", "reject", by="loop").reason == "rework_loop"
    store.close()


def test_each_rejected_row_is_named_with_its_reason(tmp_path):
    status, stored, errors = adopt_rows(
        tmp_path,
        CARD,
        {"run_id": "a", "status": "todo"},
        {"run_id": "a", "status": "done"},
        {"run_id": "b", "status": "todo", "fields": {"delivery_round": 4}},
        {"run_id": "c", "status": "todo", "fields": {"loop_hold_e_code": "E2"}},
        {"run_id": "d", "status": "todo", "fields": {"recoveries": 4}},
        {"run_id": "e", "status": "todo", "field": {}},
        {"run_id": "f", "status": "todo", "fields": {"ownd": True}},
        {"status": "todo"},
        [],
    )
    assert (status, [form["run_id"] for form in stored]) == (1, ["a"])
    expected = [
        "2: a: this `run_id` is on line 1 too",
        "3: b: violates stop:rework_loop",
        "4: c: violates invariant:the_e_code_names_a_rework_hold after block",
        "5: d: recoveries must be at most 3",
        "6: e: there is no key `field`. Did you mean `fields`?",
        "7: f: there is no field `ownd`. Did you mean `owned`?",
        "8: `run_id` is missing",
        "9: this is not a JSON object",
    ]
    assert [error[: len(start)] for error, start in zip(errors, expected, strict=True)] == expected


def test_a_row_states_its_required_params_and_each_budget(tmp_path):
    (tmp_path / "quota.yaml").write_text(QUOTA)
    row = {"run_id": "a", "status": "open", "params": {"size": 5}, "budgets": {"calls": 2}}
    incomplete = [row | {"run_id": key, key: None} for key in ("params", "budgets")]
    _, [stored], errors = adopt_rows(tmp_path, tmp_path / "quota.yaml", row, *incomplete)
    assert (stored["fields"], stored["budgets"]["calls"]["used"]) == ({"left": 5}, 2)
    assert errors == ["2: params: `params` needs size", "3: budgets: `budgets` needs calls"]


def test_nothing_is_adopted_under_a_spec_that_fails_or_from_an_empty_file(tmp_path):
    (tmp_path / "quota.yaml").write_text(QUOTA.replace("spend: {calls: 1}", ""))
    status, stored, errors = adopt_rows(tmp_path, tmp_path / "quota.yaml", {"run_id": "a"})
    assert (status, stored) == (1, [])
    assert any("bounded_epochs" in line for line in errors)
    assert adopt_rows(tmp_path, CARD)[0] == 2
