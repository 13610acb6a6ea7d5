"""Helpers for tests of the command line."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path

from click.testing import CliRunner

from statebound.cli.main import main
from statebound.language.codes import load_table

ROOT = Path(__file__).parents[2]
EXECUTABLE = Path(sysconfig.get_path("scripts"), "statebound")
CHANGES = load_table("changes")
JOB = CHANGES.base


def invoke_cli(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def make_revision(code):
    """Return the text of JOB after a change that `diff` reports as `code`."""
    return CHANGES.spec(CHANGES.entries[code].wrong)


def get_changes(*args):
    result = invoke_cli("diff", *args, "--format", "json")
    return result.exit_code, json.loads(result.stdout)["changes"]


def get_change_codes(*args):
    status, changes = get_changes(*args)
    return status, [change["code"] for change in changes]


def write_file(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def run_git(*args, check=True):
    process = subprocess.run(
        ["git", *args], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert not (check and process.returncode), process.stdout
    return process


def commit_all(directory="."):
    run_git("-C", directory, "add", "-A")
    run_git("-C", directory, "commit", "--no-verify", "-m", "A revision")


def create_repository(directory, spec_path="spec/job.yaml"):
    run_git("init", "-b", "main", directory)
    write_file(Path(directory, spec_path), JOB)
    commit_all(directory)


def add_submodule(path, origin):
    """Add a submodule at `path` that holds JOB as spec/job.yaml, and commit it."""
    create_repository(origin)
    run_git("submodule", "add", origin, path)
    commit_all()


def isolate_git(directory, monkeypatch):
    """Hide the user's git settings, any enclosing repository, and the variables of a hook."""
    for name in [name for name in os.environ if name.startswith(("GIT", "PRE_COMMIT"))]:
        monkeypatch.delenv(name)
    write_file(
        directory / "gitconfig",
        '[user]\nname = test\nemail = test@example.invalid\n[protocol "file"]\nallow = always\n',
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(directory / "gitconfig"))
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(directory))
