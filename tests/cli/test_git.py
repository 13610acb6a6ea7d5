"""`diff --against` with submodules, linked worktrees and nested repositories."""

from pathlib import Path

import pytest
from support.cli import (
    JOB,
    add_submodule,
    commit_all,
    create_repository,
    get_change_codes,
    invoke_cli,
    make_revision,
    run_git,
    write_file,
)

pytestmark = pytest.mark.usefixtures("repository")
BROKEN = make_revision("sender-changed")


def assert_break_found(path, ref):
    status, codes = get_change_codes(path, "--against", ref)
    assert (status, codes[0]) == (1, "sender-changed")


@pytest.fixture
def submodule(repository, tmp_path):
    run_git("rm", "-r", "spec")
    add_submodule("vendor", tmp_path / "origin")


def update_submodule():
    write_file("vendor/spec/job.yaml", BROKEN)
    commit_all("vendor")
    commit_all()


@pytest.mark.parametrize("path", ["vendor/spec", "vendor/spec/job.yaml", "linked", "links"])
def test_a_submodule_is_read_at_the_commit_that_the_superproject_records(submodule, path):
    Path("linked").symlink_to("vendor/spec")
    Path("links").mkdir()
    Path("links/job.yaml").symlink_to("../vendor/spec/job.yaml")
    commit_all()
    run_git("branch", "base")
    update_submodule()
    assert_break_found(path, "base")
    assert get_change_codes(path, "--against", "HEAD") == (0, [])


def test_a_ref_belongs_to_the_repository_of_the_working_directory(submodule, monkeypatch):
    write_file("vendor/spec/job.yaml", BROKEN)
    commit_all("vendor")
    assert_break_found("vendor/spec", "HEAD")
    monkeypatch.chdir("vendor/spec")
    assert get_change_codes(".", "--against", "HEAD") == (0, [])
    monkeypatch.chdir("../../..")
    assert_break_found("repo/vendor/spec", "HEAD")


def test_a_submodule_of_a_submodule(submodule, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.chdir("vendor")
        add_submodule("inner", tmp_path / "inner")
    commit_all()
    write_file("vendor/inner/spec/job.yaml", BROKEN)
    commit_all("vendor/inner")
    commit_all("vendor")
    assert_break_found("vendor/inner/spec", "HEAD")


@pytest.mark.parametrize("command", [("mv", "vendor", "moved"), ("rm", "vendor")])
def test_a_moved_or_inlined_submodule(submodule, command):
    run_git(*command)
    write_file("moved/spec/job.yaml", BROKEN)
    assert_break_found("moved/spec", "HEAD")


def test_a_spec_that_moves_into_a_submodule(tmp_path):
    run_git("rm", "-r", "spec")
    add_submodule("vendor", tmp_path / "origin")
    write_file("vendor/spec/job.yaml", BROKEN)
    assert_break_found("vendor/spec", "HEAD^")
    assert_break_found("spec", "HEAD^")


@pytest.mark.parametrize("options", [[], ["--recurse-submodules", "--shallow-submodules"]])
def test_a_missing_submodule_commit_is_an_error(submodule, options, tmp_path, monkeypatch):
    update_submodule()
    run_git("-C", tmp_path / "origin", "pull", Path("vendor").resolve(), "main")
    run_git("submodule", "set-url", "vendor", (tmp_path / "origin").as_uri())
    commit_all()
    run_git("clone", *options, ".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    result = invoke_cli("diff", "vendor/spec", "--against", "HEAD~2")
    assert result.exit_code == 2
    assert "The submodule vendor lacks the commit" in result.stderr


def test_a_nested_repository_has_its_own_refs():
    create_repository("nested")
    assert get_change_codes("nested/spec", "--against", "main") == (0, [])
    write_file("nested/spec/job.yaml", BROKEN)
    assert_break_found("nested/spec", "main")


def test_a_linked_worktree_has_its_own_head(tmp_path, monkeypatch):
    run_git("worktree", "add", tmp_path / "linked")
    monkeypatch.chdir(tmp_path / "linked/spec")
    write_file("job.yaml", BROKEN)
    commit_all()
    assert_break_found(".", "main")
    assert get_change_codes(".", "--against", "HEAD") == (0, [])


def test_a_git_directory_outside_the_working_tree(tmp_path, monkeypatch):
    Path(".git").rename(tmp_path / "separate")
    monkeypatch.setenv("GIT_DIR", "../separate")
    monkeypatch.setenv("GIT_WORK_TREE", ".")
    write_file("spec/job.yaml", BROKEN)
    assert_break_found("spec", "HEAD")


@pytest.mark.parametrize("target", ["job.yaml", "missing.yaml", "../../outside.yaml"])
def test_a_link_without_a_target_in_the_commit_is_undecided(target):
    Path("spec/job.yaml").unlink()
    Path("spec/job.yaml").symlink_to(target)
    commit_all()
    Path("spec/job.yaml").unlink()
    write_file("spec/job.yaml", JOB)
    assert get_change_codes() == (3, ["undecided"])
