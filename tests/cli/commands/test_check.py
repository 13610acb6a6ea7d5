"""`statebound check`, as people and programs call it."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.cli import invoke_cli

CASES = Path(__file__).parents[2] / "corpus" / "lifecycles"
COMMAND = [sys.executable, "-c", "from statebound.cli.main import main; main()", "check"]
GOOD = """\
format: 1
machine: retry
params: {cap: {type: int, min: 1, default: 3}}
fields: {tries: int}
initial: run
statuses: {run: active, done: terminal}
events:
  attempt: {set: {tries: tries + 1}}
stop:
  tired: {when: tries >= cap, to: done}
invariants:
  capped: tries <= cap
"""
WRONG = GOOD.replace("tries >= cap", "tries > cap")
BAD = GOOD.replace("tries + 1", "trys + 1").replace("to: done", "to: dne")


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    Path("pyproject.toml").touch()
    for name, text in {"good": GOOD, "wrong": WRONG, "bad": BAD}.items():
        Path(f"{name}.yaml").write_text(text)
    shutil.copy(CASES / "hailstone.yaml", "open.yaml")


def run_check(*args):
    result = invoke_cli("check", *args)
    return result.exit_code, result.output


@pytest.mark.parametrize("form", ["text", "json", "github", "junit"])
@pytest.mark.parametrize(
    ("names", "status"),
    [("good", 0), ("wrong", 1), ("bad", 2), ("open", 3), ("open wrong", 1), ("good wrong bad", 2)],
)
def test_exit_status(names, status, form):
    paths = [f"{name}.yaml" for name in names.split()]
    assert run_check(*paths, "--effort", "0.1", "--format", form)[0] == status


def test_a_violation_shows_the_line_the_params_and_what_changed():
    output = run_check("wrong.yaml")[1]
    assert "  violated invariant:capped\n" in output
    assert (
        textwrap.dedent("""\
        wrong.yaml:12: violated: invariant:capped
          tries <= cap is false.
          12 |   capped: tries <= cap

          params: cap=1
          step  event      changes
             0  (new run)  status=run
             1  attempt    tries=1
             2  attempt    status=done, reason=tired, tries=2; stop rule tired
        """)
        in output
    )


@pytest.mark.parametrize("name", ["endless_rework", "deep_overspend", "admit_without_reserve.bug"])
def test_a_counterexample_can_be_pasted(name):
    output = run_check(str(CASES / f"{name}.yaml"))[1]
    scenario = output.partition("`scenarios:`\n\n")[2].partition("\n\n")[0]
    Path("pasted.yaml").write_text(
        f"{(CASES / f'{name}.yaml').read_text()}\nscenarios:\n{scenario}\n"
    )
    pasted = json.loads(run_check("pasted.yaml", "--format", "json")[1])["specs"][0]["checks"][-1]
    assert pasted["id"].startswith("scenario:") and pasted["verdict"] == "proved"


def test_errors_come_all_at_once_with_their_location():
    lines = run_check("bad.yaml")[1].splitlines()
    assert lines[0].startswith("bad.yaml:8:26: unknown-name:") and "`tries`" in lines[0]
    assert lines[1:3] == ["  8 |   attempt: {set: {tries: trys + 1}}", "    | " + " " * 25 + "^"]
    assert lines[3].startswith("bad.yaml:10:35: unknown-name:")


def test_json_is_one_object_whatever_happens():
    good, wrong, bad = json.loads(
        run_check("good.yaml", "wrong.yaml", "bad.yaml", "--format", "json")[1]
    )["specs"]
    assert (good["path"], good["machine"], good["errors"]) == ("good.yaml", "retry", [])
    assert good["checks"][0] == {"id": "terminal_is_final", "verdict": "proved"}
    assert good["checks"][1]["bound"]["first_epoch"] == 3
    step = {"send": "attempt", "args": {}}
    assert wrong["checks"][-1]["trace"] == {"params": {"cap": 1}, "steps": [step, step]}
    assert wrong["checks"][-1]["line"] == 12
    assert bad["checks"] == [] and bad["machine"] is None
    assert {"code": "unknown-name", "line": 8, "column": 26}.items() <= bad["errors"][0].items()


def test_a_path_without_a_spec_is_an_error():
    Path("empty").mkdir()
    Path("empty/.#draft.yaml").write_text(GOOD)
    for args in (["empty"], ["missing.yaml"], ["good.yaml", "empty"], []):
        status, output = run_check(*args)
        assert status == 2 and "no-spec" in output


def test_a_spec_is_checked_once_however_it_is_named():
    Path("spec").mkdir()
    Path("spec/a.yml").write_text(GOOD)
    assert (
        len(json.loads(run_check("spec", "spec/../spec/a.yml", "--format", "json")[1])["specs"])
        == 1
    )


@pytest.mark.parametrize("effort", ["0", "-1", "nan", "inf", "soon"])
def test_a_bad_effort_is_a_usage_error(effort):
    assert run_check("good.yaml", "--effort", effort)[0] == 2


def test_settings_are_found_from_a_directory_below(monkeypatch):
    Path("pyproject.toml").write_bytes(b'\xef\xbb\xbf[tool.statebound]\r\npaths = "wrong.yaml"\r\n')
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    assert (run_check()[0], run_check("../good.yaml")[0]) == (1, 0)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('path = "x"', "`paths`"),
        ("paths = []", "list"),
        ('effort = "1"', "number"),
        ("a =", "line 2"),
    ],
)
def test_a_bad_setting_is_named(line, expected):
    Path("pyproject.toml").write_text(f"[tool.statebound]\n{line}\n")
    status, output = run_check()
    assert status == 2 and "pyproject.toml" in output and expected in output


def test_text_stays_text_in_every_format():
    why = "100%\n::error::x \x1b[2J <b>&]]>"
    name = "a,b:c%.yaml"
    Path(name).write_text(
        WRONG.replace("run: active", f"run: {{kind: active, waits: {json.dumps(why)}}}")
    )
    assert "\x1b" not in run_check(name)[1] and "\n::" not in run_check(name)[1]
    error, notice = run_check(name, "--format", "github")[1].splitlines()
    assert error.startswith("::error file=a%2Cb%3Ac%25.yaml,line=12,title=invariant%3Acapped::")
    assert notice.startswith("::notice ") and "100%25 ::error::x" in notice
    root = ElementTree.fromstring(run_check(name, "bad.yaml", "--format", "junit")[1])
    assert (root.get("failures"), root.get("errors")) == ("1", "2")
    assert "<b>&]]>" in root.find(".//system-out").text
    assert (
        json.loads(run_check(name, "--format", "json")[1])["specs"][0]["assumptions"][0]["why"]
        == why
    )


def test_a_certificate_does_not_outlive_its_proof():
    assert run_check("good.yaml", "--certificate", "proofs")[0] == 0
    assert "(check-sat)" in Path("proofs/retry/invariant.capped.smt2").read_text()
    Path("proofs/retry/mine.smt2").write_text("; mine")
    assert run_check("wrong.yaml", "--certificate", "proofs")[0] == 1
    names = {path.stem for path in Path("proofs/retry").iterdir()}
    assert {"mine", "bounded_epochs"} <= names and "invariant.capped" not in names


def test_output_repeats_from_run_to_run():
    args = [*COMMAND, "--format", "json", *map(str, sorted(CASES.glob("[re]*.bug.yaml")))]
    outputs = {
        subprocess.run(args, capture_output=True, env=os.environ | {"PYTHONHASHSEED": seed}).stdout
        for seed in "123"
    }
    assert len(outputs) == 1 and b'"violated"' in outputs.pop()


@pytest.mark.parametrize("paths", [["open.yaml"], ["open.yaml", "good.yaml"]])
def test_a_terminal_shows_progress_and_ctrl_c_stops_everything(paths):
    master_fd, slave_fd = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, *paths, "--effort", "1000"],
        stdout=subprocess.PIPE,
        stderr=slave_fd,
        start_new_session=True,
    )
    try:
        shown = b""
        while b"hailstone" not in shown:
            shown += os.read(master_fd, 1000)
        os.killpg(process.pid, signal.SIGINT)
        # Standard output ends only when the workers, which share it, are gone too.
        assert process.communicate(timeout=30)[0] == b"" and process.returncode == 130
    finally:
        process.kill()
        os.close(master_fd)
        os.close(slave_fd)


def test_a_label_stays_text_in_a_file_name_and_a_pasted_scenario():
    label = '"../in: and #out"'
    Path("good.yaml").write_text(GOOD.replace("capped", label))
    assert run_check("good.yaml", "--certificate", "proofs")[0] == 0
    assert Path("proofs/retry/invariant...%2Fin%3A%20and%20%23out.smt2").exists()
    Path("wrong.yaml").write_text(WRONG.replace("capped", label))
    assert '"../in: and #out_counterexample":' in run_check("wrong.yaml")[1]


def test_advice_names_the_key_that_is_missing():
    statuses = "statuses: {run: active, held: parked, done: terminal}"
    text = GOOD.replace("statuses: {run: active, done: terminal}", statuses)
    text = text.replace(
        "stop:", "  hold: {to: held}\nstop:\n  over: {when: status == held, to: done}"
    )
    Path("dead.yaml").write_text(text)
    assert "dead.yaml:11: violated: nothing_dead" in run_check("dead.yaml")[1]
    assert "Without `from`" in run_check("dead.yaml")[1]
    Path("idle.yaml").write_text(GOOD.replace("attempt: {", "attempt: {by: world, "))
    assert "`waits`" in run_check("idle.yaml")[1]


def test_a_misspelt_command_gets_a_suggestion():
    result = invoke_cli("chekc")
    assert result.exit_code == 2 and "Did you mean 'check'?" in result.output


def test_output_that_cannot_be_written_or_encoded_is_no_traceback():
    Path("good.yaml").write_text(GOOD.replace("capped", "\u4e0a\u9650"))
    latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
    assert b"u4e0a" in subprocess.check_output([*COMMAND, "good.yaml"], env=latin)
    with open("/dev/full", "w") as full:
        result = subprocess.run([*COMMAND, "good.yaml"], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode and b"No space" in result.stderr and b"Traceback" not in result.stderr
