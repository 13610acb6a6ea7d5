"""The shipped hooks, run by pre-commit from git."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from pre_commit.clientlib import load_manifest
from support.cli import (
    EXECUTABLE,
    JOB,
    ROOT,
    add_submodule,
    commit_all,
    get_changes,
    invoke_cli,
    make_revision,
    run_git,
    write_file,
)

MANIFEST = ROOT / ".pre-commit-hooks.yaml"
BROKEN = JOB.replace("finish: {", "finish: {when: tries < 4, ")


@pytest.fixture(autouse=True)
def installed_hooks(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(EXECUTABLE.parent), prepend=os.pathsep)
    monkeypatch.setenv("SKIP", "statebound-check,statebound-generate")
    # The installed statebound replaces the environment that pre-commit would download.
    hooks = [hook | {"language": "system"} for hook in yaml.safe_load(MANIFEST.read_bytes())]
    write_file(".pre-commit-config.yaml", yaml.dump({"repos": [{"repo": "local", "hooks": hooks}]}))
    commit_all()
    run_git("clone", "--bare", ".", tmp_path / "remote")
    run_git("remote", "add", "origin", tmp_path / "remote")
    run_git("fetch", "origin")
    assert run_pre_commit("install", "-t", "pre-commit", "-t", "pre-push").returncode == 0


def run_pre_commit(*args):
    command = [sys.executable, "-m", "pre_commit", *args]
    return subprocess.run(command, capture_output=True, text=True)


def commit_spec(text):
    write_file("spec/job.yaml", text)
    commit_all()


def assert_rejected(process, code="call-refused"):
    assert (process.returncode, code in process.stdout) == (1, True), process.stdout
    assert "prunable" not in run_git("worktree", "list").stdout


def test_the_hooks_declare_their_stages():
    stages = [hook["stages"] for hook in load_manifest(MANIFEST)]
    assert stages == [["pre-commit", "pre-merge-commit", "pre-push", "manual"]] * 3


def test_a_commit_needs_the_acceptance_to_be_staged():
    write_file("spec/job.yaml", BROKEN)
    [change] = get_changes()[1]
    assert invoke_cli("diff", "--accept", change["id"], "Intended.").exit_code == 0
    assert_rejected(run_git("commit", "-am", "Break", check=False))
    run_git("add", "-A")
    run_git("commit", "-m", "Break")


@pytest.mark.parametrize("refspec", ["main", "main:new-branch"])
def test_a_push_with_a_break_in_an_earlier_commit(refspec):
    commit_spec(BROKEN)
    commit_spec(BROKEN + "# A comment.\n")
    assert_rejected(run_git("push", "origin", refspec, check=False))


def test_all_hooks_read_the_pushed_commit_and_not_the_working_tree(monkeypatch):
    monkeypatch.delenv("SKIP")
    assert invoke_cli("generate").exit_code == 0
    commit_all()
    run_git("switch", "-c", "bad")
    commit_spec(make_revision("check-failed"))
    run_git("push", "origin", "main")
    run_git("switch", "main")
    process = run_git("push", "origin", "bad", check=False)
    assert_rejected(process, "check-failed")
    assert process.stdout.count("- exit code: 1") == 3


def test_a_forced_push_is_compared_with_the_commit_that_it_replaces():
    commit_spec(BROKEN)
    run_git("branch", "rewritten")
    commit_spec(JOB)
    run_git("push", "--no-verify", "origin", "main")
    assert_rejected(run_git("push", "--force", "origin", "rewritten:main", check=False))


def test_the_first_push_to_an_empty_remote_checks_each_spec_as_added(tmp_path):
    run_git("init", "--bare", tmp_path / "empty")
    run_git("branch", "good")
    commit_spec(make_revision("check-failed"))
    assert_rejected(run_git("push", tmp_path / "empty", "main", check=False), "check-failed")
    run_git("push", tmp_path / "empty", "good")


def test_from_ref_is_compared_from_the_merge_base():
    run_git("branch", "feature")
    commit_spec(BROKEN)
    assert_rejected(run_pre_commit("run", "--from-ref", "feature", "--to-ref", "main"))
    commit_spec(JOB + "possible: {finishes: status == done}\ndefine: {fresh: tries == 0}\n")
    process = run_pre_commit("run", "-v", "--from-ref", "main", "--to-ref", "feature")
    assert (process.returncode, "no change in meaning" in process.stdout) == (0, True)


def test_a_submodule_update_in_a_linked_worktree(tmp_path, monkeypatch):
    write_file("pyproject.toml", '[tool.statebound]\npaths = "vendor/spec"\n')
    add_submodule("vendor", tmp_path / "specs")
    run_git("push", "--no-verify", "origin", "main")
    run_git("worktree", "add", tmp_path / "linked")
    monkeypatch.chdir(tmp_path / "linked")
    run_git("submodule", "update", "--init")
    write_file("vendor/spec/job.yaml", BROKEN)
    commit_all("vendor")
    assert_rejected(run_git("commit", "-am", "Update", check=False))
    commit_all()
    run_git("-C", "vendor", "checkout", "HEAD^")
    assert_rejected(run_git("push", "origin", "HEAD:main", check=False))
    assert Path("vendor/spec/job.yaml").read_text() == JOB
