"""`statebound diff` on real git repositories."""

import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from support.cli import (
    CHANGES,
    JOB,
    ROOT,
    commit_all,
    get_change_codes,
    get_changes,
    invoke_cli,
    make_revision,
    run_git,
    write_file,
)

pytestmark = pytest.mark.usefixtures("repository")


def run_diff(*args):
    return invoke_cli("diff", *args)


@pytest.mark.parametrize("code", [code for code in CHANGES.entries if code != "perhaps-dead"])
def test_each_kind_of_change(code):
    run_git("switch", "-c", "change")
    write_file("spec/job.yaml", make_revision(code))
    commit_all()
    status, changes = get_changes("spec", "--against", "main", "--effort", "0.2")
    levels = {change["level"] for change in changes}
    assert status == (1 if "breaking" in levels else 3 if "unknown" in levels else 0)
    [change, *_] = (change for change in changes if change["code"] == code)
    assert 1 <= change["line"] <= max(JOB.count("\n"), make_revision(code).count("\n"))
    assert (status == 3) == (code == "undecided")


def test_an_unknown_nothing_dead_is_only_a_warning():
    write_file("spec/job.yaml", make_revision("perhaps-dead"))
    result = run_diff("--format", "json", "--effort", "0.1")
    assert result.exit_code == 0
    assert [row["code"] for row in json.loads(result.stdout)["warnings"]] == ["perhaps-dead"]


def test_comments_and_layout_are_no_change():
    Path("spec/job.yaml").write_bytes(
        b"\xef\xbb\xbf# Hello\r\n" + JOB.replace("\n", "\r\n").encode()
    )
    result = run_diff()
    assert (result.exit_code, result.stdout) == (
        0,
        "spec/job.yaml, against HEAD:spec/job.yaml: no change in meaning\n",
    )


def test_a_scenario_that_starts_to_fail_is_a_change():
    write_file("spec/job.yaml", JOB + "scenarios: {s: {steps: [finish, retry]}}\n")
    assert get_change_codes() == (1, ["check-failed", "name-added"])


def test_behaviour_fails_only_if_asked():
    write_file("spec/job.yaml", make_revision("outcome-changed"))
    assert (run_diff().exit_code, run_diff("--fail-on", "behaviour").exit_code) == (0, 1)


def test_two_files_and_two_directories():
    write_file("next/other.yml", make_revision("sender-changed"))
    for old, new in (("spec/job.yaml", "next/other.yml"), ("spec", "next")):
        status, names = get_change_codes(old, new)
        assert (status, names[0]) == (1, "sender-changed")


def test_the_outcomes_are_shown_side_by_side():
    write_file("spec/job.yaml", make_revision("call-refused"))
    lines = [" ".join(line.split()) for line in run_diff().stdout.split("\n")]
    line = (
        make_revision("call-refused")
        .split("\n")
        .index("  finish: {when: tries < 4, to: done, emit: notify}")
    )
    assert f"spec/job.yaml:{line + 1}: breaking: call-refused" in lines
    assert "(call) accepted refused (guard): finish needs tries < 4" in lines
    assert "status done working" in lines


def test_a_stored_run_is_shown_under_both_specs():
    write_file("spec/job.yaml", make_revision("stored-run-unsafe"))
    assert "Then, under the new spec:" in run_diff().stdout
    change = next(c for c in get_changes()[1] if c["code"] == "stored-run-unsafe")
    assert change["then"]["steps"] and change["upgraded_after"] >= 2


def test_an_added_spec_must_pass_its_checks():
    write_file("spec/two.yaml", JOB.replace("machine: job", "machine: two"))
    assert get_change_codes() == (0, ["name-added"])
    write_file(
        "spec/two.yaml", make_revision("check-failed").replace("machine: job", "machine: two")
    )
    assert get_change_codes()[0] == 1


@pytest.mark.parametrize("path", ["spec", "spec/job.yaml"])
def test_a_deleted_spec(path):
    run_git("rm", "spec/job.yaml")
    assert get_change_codes(path, "--against", "HEAD") == (1, ["name-removed"])


@pytest.mark.parametrize(
    ("destination", "given"),
    [
        ("spec/new name é.yml", "spec"),
        ("specs/job.yaml", "specs"),
        ("specs/task.yaml", "specs/task.yaml"),
        ("specs/task.yaml", "spec"),
    ],
)
def test_a_moved_spec_is_compared_with_its_old_file(destination, given):
    Path("spec/job.yaml").unlink()
    write_file(destination, JOB)
    assert get_change_codes(given, "--against", "HEAD") == (0, [])
    write_file(destination, make_revision("default-changed"))
    assert "default-changed" in get_change_codes(given, "--against", "HEAD")[1]


def test_specs_that_swap_files():
    two = make_revision("sender-changed").replace("machine: job", "machine: two")
    write_file("spec/two.yaml", two)
    commit_all()
    write_file("spec/two.yaml", JOB)
    write_file("spec/job.yaml", two)
    assert get_change_codes() == (0, [])


def test_a_renamed_machine_cannot_load_its_runs():
    write_file("spec/job.yaml", JOB.replace("machine: job", "machine: task"))
    status, names = get_change_codes()
    assert (status, names[:2]) == (1, ["name-renamed", "stored-run-refused"])


def test_a_link_to_a_spec():
    write_file("shared/job.yaml", JOB)
    Path("spec/job.yaml").unlink()
    Path("spec/job.yaml").symlink_to("../shared/job.yaml")
    commit_all()
    write_file("shared/job.yaml", make_revision("sender-changed"))
    assert "sender-changed" in get_change_codes()[1]


@pytest.mark.parametrize("path", ["flows", "flows/job.yaml"])
def test_a_link_to_a_directory_is_followed_as_it_was(path):
    write_file("next/job.yaml", make_revision("sender-changed"))
    commit_all()
    Path("flows").symlink_to("spec")
    assert get_change_codes(path, "--against", "HEAD") == (0, [])
    commit_all()
    Path("flows").unlink()
    Path("flows").symlink_to("next")
    assert "sender-changed" in get_change_codes(path, "--against", "HEAD")[1]
    Path("flows").unlink()
    write_file("flows/job.yaml", JOB)
    assert get_change_codes(path, "--against", "HEAD") == (0, [])


@pytest.mark.parametrize("path", ["two\nlines", "two\nlines/job.yaml"])
def test_a_path_may_hold_a_line_break(path):
    run_git("mv", "spec", "two\nlines")
    commit_all()
    write_file("two\nlines/job.yaml", make_revision("sender-changed"))
    assert "sender-changed" in get_change_codes(path, "--against", "HEAD")[1]


def test_from_another_directory_and_with_settings(monkeypatch):
    run_git("mv", "spec", "flows")
    write_file("pyproject.toml", '[tool.statebound]\npaths = ["flows"]\n')
    commit_all()
    write_file("flows/job.yaml", make_revision("sender-changed"))
    monkeypatch.setenv("GIT_DIR", str(Path(".git").resolve()))  # as in a hook
    monkeypatch.chdir("flows")
    assert "sender-changed" in get_change_codes()[1]


def test_specs_at_the_top_and_before_the_first_commit(tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    run_git("init")
    write_file("job.yaml", JOB)
    assert get_change_codes(".", "--against", "HEAD") == (0, ["name-added"])
    commit_all()
    write_file("job.yaml", make_revision("sender-changed"))
    assert "sender-changed" in get_change_codes(".", "--against", "HEAD")[1]


def test_a_shallow_clone_is_explained(tmp_path, monkeypatch):
    write_file("spec/job.yaml", make_revision("sender-changed"))
    commit_all()
    run_git("clone", "--depth", "1", Path.cwd().as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    result = run_diff("--against", "HEAD^")
    assert result.exit_code == 2
    assert "shallow clone" in result.stderr and "fetch-depth" in result.stderr


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["--against", "mian"], "no commit 'mian'"),
        (["--against", ""], "no commit ''"),
        (["--against=--all"], "no commit '--all'"),
        (["sepc", "--against", "HEAD"], "no such file"),
        (["..", "--against", "HEAD"], "not a git repository"),
        (["spec"], "OLD and NEW"),
        (["spec", "spec/job.yaml"], "two files or two directories"),
        (["lost.yaml", "spec/job.yaml"], "no such file"),
        (["--accept", "0123", "why not"], "No change has the id"),
        (["--accept", "0123", " "], "needs a reason"),
    ],
)
def test_usage_errors(args, expected):
    result = run_diff(*args)
    assert result.exit_code == 2
    assert expected in result.output


def test_a_bad_spec_fails_and_fixing_it_is_undecided():
    write_file("spec/job.yaml", JOB.replace("tries + 1", "trys + 1"))
    result = run_diff("--format", "json")
    assert (result.exit_code, json.loads(result.stdout)["errors"][0]["code"]) == (2, "unknown-name")
    commit_all()
    write_file("spec/job.yaml", JOB)
    assert get_change_codes() == (3, ["undecided"])


def test_an_acceptance_covers_one_break_and_no_later_one():
    narrowed = JOB.replace("finish: {", "finish: {when: tries < 4, ")
    write_file("spec/job.yaml", narrowed + "# A comment.\n")
    [change] = get_changes()[1]
    reason = 'Agreed with "ops" \\ é'
    assert run_diff("--accept", change["id"], reason).exit_code == 0
    write_file("spec/job.yaml", narrowed)
    status, [accepted] = get_changes()
    assert (status, accepted["level"], accepted["accepted"]) == (0, "breaking", reason)

    further = narrowed.replace("tries < 4", "tries < 3")
    write_file("spec/job.yaml", further)
    assert get_change_codes() == (1, ["call-refused"])
    write_file("spec/job.yaml", narrowed)
    commit_all()
    write_file("spec/job.yaml", further)
    assert get_change_codes() == (1, ["call-refused"])


def test_accepting_one_break_leaves_the_other():
    write_file("spec/job.yaml", make_revision("name-removed"))
    first, second = (change["id"] for change in get_changes()[1] if change["level"] == "breaking")
    assert run_diff("--accept", first, "Nobody reads it.").exit_code == 1
    assert run_diff("--accept", second, "No run is stored.").exit_code == 0
    write_file("accepted-changes.toml", f'{first} = ""\n')
    assert run_diff().exit_code == 2


MARKUP = "a\n::error::b </summary><img src=x> ``` @team 100%"


@pytest.fixture
def spec_with_markup():
    waits = json.dumps(MARKUP)
    write_file(
        "spec/job.yaml",
        JOB.replace("working: active", f"working: {{kind: active, waits: {waits}}}"),
    )


def test_github_annotations(spec_with_markup):
    result = run_diff("--format", "github")
    [line] = result.stdout.splitlines()
    assert result.exit_code == 1
    assert line.startswith("::error file=spec/job.yaml,line=11,title=breaking%3A assumption-added")
    assert "100%25" in line


def test_junit(spec_with_markup):
    write_file("spec/same.yaml", JOB.replace("machine: job", "machine: same"))
    run_git("add", "spec/same.yaml")
    run_git("commit", "-m", "Another spec")
    root = ElementTree.fromstring(run_diff("--format", "junit").stdout)
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert "<img src=x>" in root.find(".//failure").get("message")


def test_markdown_and_the_summary_file(spec_with_markup):
    write_file("summary.md", "Before\n")
    page = run_diff("--format", "markdown", "--summary", "summary.md").stdout
    assert Path("summary.md").read_text(encoding="utf-8") == "Before\n" + page
    assert page.startswith("## statebound diff: 1 breaking\n")
    outside, inside, rest = page.split("````")
    assert "<img" in inside
    assert not any(text in outside + rest for text in ("<img", "@team"))


def test_the_workflow_passes_a_good_spec_and_fails_a_bad_one():
    workflow = yaml.safe_load((ROOT / "examples/ci/statebound.yml").read_bytes())
    lines = [step.get("run", "") for step in workflow["jobs"]["statebound"]["steps"]]
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("statebound ")]
    assert invoke_cli("generate").exit_code == 0
    commit_all()
    for text, status in ((JOB, 0), (make_revision("check-failed"), 1)):
        write_file("spec/job.yaml", text)
        assert [invoke_cli(*command).exit_code for command in commands] == [status] * 3
