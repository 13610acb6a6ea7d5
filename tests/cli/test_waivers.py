"""A waived check keeps its verdict in every report, and passes."""

import json
from xml.etree import ElementTree

import pytest
from support.cli import invoke_cli

REASON = "Known <b>since</b> 100% of runs"
SPEC = """
format: 1
machine: job
fields: {tries: int}
initial: working
statuses: {working: active, done: terminal}
events:
  retry: {when: tries < 3, set: {tries: tries + 1}}
  finish: {to: done}
invariants:
  few: tries < 2
"""


@pytest.fixture
def write_spec(tmp_path):
    def write_with_waiver(check_id, text=SPEC):
        path = tmp_path / "job.yaml"
        path.write_text(f"{text}waivers: {json.dumps({check_id: REASON})}\n")
        return path

    return write_with_waiver


def get_checks(path):
    result = invoke_cli("check", path, "--format", "json")
    return result.exit_code, {c["id"]: c for c in json.loads(result.stdout)["specs"][0]["checks"]}


def test_json_has_the_verdict_the_reason_and_the_trace(write_spec):
    status, checks = get_checks(write_spec("invariant:few"))
    check = checks.pop("invariant:few")
    assert (status, check["verdict"], check["waived"]) == (0, "violated", REASON)
    assert check["trace"]["steps"] and not any("waived" in other for other in checks.values())


def test_text_never_says_that_all_is_proved(write_spec):
    output = invoke_cli("check", write_spec("invariant:few")).stdout
    assert f"violated invariant:few\n           waived: {REASON}" in output
    assert output.endswith("1 violated. Waived: invariant:few.\n") and "All " not in output


def test_ci_formats_give_a_warning_with_the_reason(write_spec):
    path = write_spec("invariant:few")
    [line] = invoke_cli("check", path, "--format", "github").stdout.splitlines()
    assert line.startswith("::warning ") and "is violated (waived: Known <b>" in line
    root = ElementTree.fromstring(invoke_cli("check", path, "--format", "junit").stdout)
    [skipped] = root.iter("skipped")
    assert root.get("failures") == "0"
    assert skipped.get("message").startswith(f"violated (waived: {REASON})")


def test_the_page_shows_the_reason_as_text(write_spec, tmp_path):
    result = invoke_cli("report", write_spec("invariant:few"), "--out", tmp_path / "job.html")
    page = (tmp_path / "job.html").read_text("utf-8")
    assert result.exit_code == 0 and "<title>job: waived</title>" in page
    assert "waived: Known &lt;b&gt;since" in page and "checks are proved" not in page


def test_generate_passes(write_spec, tmp_path):
    result = invoke_cli("generate", write_spec("invariant:few"), "--out", tmp_path / "out")
    assert result.exit_code == 0 and (tmp_path / "out" / "job.py").exists()


def test_a_waiver_of_a_proved_check_is_a_warning(write_spec):
    path = write_spec("bounded_epochs", SPEC.replace("tries < 2", "tries < 4"))
    status, checks = get_checks(path)
    assert status == 0 and "Delete the waiver" in checks["bounded_epochs"]["warning"]
    assert "warning: bounded_epochs is proved" in invoke_cli("check", path).stdout
    output = invoke_cli("check", path, "--format", "github").stdout
    assert output.startswith("::warning ") and "line=12" in output


def test_no_proof_assumes_a_waived_check(write_spec):
    status, checks = get_checks(write_spec("invariant:few", SPEC + "  implied: tries < 3\n"))
    assert (status, checks["invariant:implied"]["verdict"]) == (1, "violated")


def test_every_kind_of_assumption_is_listed(tmp_path):
    path = tmp_path / "service.yaml"
    path.write_text("""
format: 1
machine: service
initial: serving
statuses:
  serving: {kind: active, endless: It serves.}
  retired: {kind: parked, waits: It may stay retired.}
events:
  tick: {by: timer, renews_epoch: It ticks.}
  retire: {by: human, from: serving, to: retired}
alarms:
  period: {when: status == serving, after: 1m, fire: tick}
""")
    [spec] = json.loads(invoke_cli("check", path, "--format", "json").stdout)["specs"]
    assert [(item["kind"], item["why"]) for item in spec["assumptions"]] == [
        ("endless", "It serves."),
        ("waits", "It may stay retired."),
        ("renews_epoch", "It ticks."),
        ("timers", "timer events are sent when due, earliest first"),
    ]
    invoke_cli("report", path, "--out", tmp_path / "service.html")
    page = (tmp_path / "service.html").read_text("utf-8")
    assert all(item["why"] in page for item in spec["assumptions"])
