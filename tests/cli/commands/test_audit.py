import json
import tracemalloc

import pytest
from support.cli import ROOT, invoke_cli

from statebound.language import load
from statebound.language.audit import Auditor

CARD, AGENT = ROOT / "spec/card.yaml", ROOT / "spec/agent_loop.yaml"
CLEAN = (
    '{"run_id": "é", "event": "assign", "params": {"rework_max_rounds": 1}, "at": "10:00"}\n'
    '{"run_id": 2, "event": "approve"}\n'
    '{"run_id": "é", "event": "claim", "status": "in_review"}\n'
)


def audit_log(tmp_path, data, spec=CARD):
    path = tmp_path / "log.jsonl"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    result = invoke_cli("audit", spec, path, "--format", "json")
    return result.exit_code, [json.loads(line) for line in result.stdout.splitlines()]


def select_problems(findings):
    problems = (f for f in findings if f["code"] not in ("not_exercised", "summary"))
    return [(f["line"], f["code"], f["run_id"]) for f in problems]


def make_lines(*records):
    return "".join(json.dumps({"run_id": "r"} | record) + "\n" for record in records)


def test_only_the_first_divergence_of_each_run_is_reported(tmp_path):
    status, findings = audit_log(tmp_path, CLEAN * 2)
    assert (status, select_problems(findings)) == (
        1,
        [(2, "wrong_status", "2"), (3, "status_mismatch", "é")],
    )
    assert findings[-1] == {"code": "summary", "lines": 6, "runs": 2, "diverged": 2, "damaged": 0}


def test_unexercised_cases_and_rules_are_listed_at_their_lines(tmp_path):
    log = make_lines(*({"event": name} for name in ("assign", "claim", "crashed", "worker_lost")))
    status, findings = audit_log(tmp_path, log)
    missing = {f["message"]: f["line"] for f in findings if f["code"] == "not_exercised"}
    assert status == 0
    assert "replay_failed" in CARD.read_text().splitlines()[missing["event crashed, case 2"] - 1]
    assert "stop rule rework_loop" in missing
    assert missing.keys().isdisjoint(
        ["event claim", "event crashed, case 1", "stop rule worker_fault"]
    )


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  \r"),
        CLEAN.rstrip(),
        CLEAN + "\n \n",
        CLEAN.replace(": 1}", ": 1.0}").replace('"approve"', '"approve", "args": null'),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_result(tmp_path, variant):
    assert audit_log(tmp_path, variant) == audit_log(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (b'{"run_id": "x", "event": "ass', "not JSON"),
        (b'{"run_id": "\xe9", "event": "assign"}', "UTF-8"),
        (b'{"run_id": "x", "event": "assign", "event": "claim"}', "same key twice"),
        (b'{"run_id": "x", "event": "assign", "args": {"n": NaN}}', "NaN"),
        (b'{"run_id": "x", "event": "assign", "args": []}', "`args` must be an object"),
        (b'{"run_id": "x"}', "`event` is missing"),
        (b"[" * 200_000, "decoding a JSON array"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_damaged_line_is_named_and_the_rest_is_read(tmp_path, line, advice):
    status, findings = audit_log(tmp_path, line + b"\n" + CLEAN.encode())
    assert (status, findings[0]["line"], findings[0]["code"]) == (2, 1, "damaged_line")
    assert advice in findings[0]["message"]
    assert findings[-1]["diverged"] == 2


def test_an_empty_log_does_not_pass(tmp_path):
    assert audit_log(tmp_path, "\n") == (2, [])


def test_tickets_default_to_the_oldest_and_params_may_only_repeat(tmp_path):
    params = {"params": {"max_tokens": 100}}
    think = {"event": "think", "args": {"tokens": 40, "cost": 0}} | params
    log = make_lines(think, think, {"event": "timed_out", "args": {"ticket": "r:2:0"}})
    log += make_lines({"event": "timed_out"}, think | {"params": {"max_tokens": 999}})
    assert select_problems(audit_log(tmp_path, log, AGENT)[1]) == [(5, "params_changed", "r")]


def test_memory_does_not_grow_with_the_lines_of_a_run():
    auditor = Auditor(load(AGENT))
    auditor.apply_record("r", "late_receipt", {"receipt": 0}, {}, None)
    tracemalloc.start()
    for index in range(1000):
        auditor.apply_record("r", "late_receipt", {"receipt": f"{index:1000}"}, {}, None)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size < 100_000  # the receipts take 1,000,000 bytes
