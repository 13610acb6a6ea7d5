"""`statebound init` in an empty project."""

import json
import shlex
from pathlib import Path

import pytest
from support.cli import ROOT, invoke_cli

from statebound.language import load, loads
from statebound.language.schema import build_schema
from statebound.verify.check import check


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_starter_is_proved_and_its_exercise_fails():
    invoke_cli("init")
    text = Path("spec/retry.yaml").read_text()
    assert {result.verdict for result in check(loads(text)).checks} == {"proved"}
    endless = check(loads(text.replace(", set: {attempts: attempts + 1}", "")))
    assert ("bounded_epochs", "violated") in [(c.id, c.verdict) for c in endless.checks]


def test_the_commands_that_it_suggests_work():
    lines = invoke_cli("init", "--dir", "my specs").stdout.split("\n")
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("  statebound ")]
    assert [invoke_cli(*command).exit_code for command in commands] == [0, 0, 0]
    assert Path("generated/retry.py").exists()


def test_the_spec_points_to_the_schema_beside_it():
    assert invoke_cli("init").exit_code == 0
    comment, _, target = Path("spec/retry.yaml").read_text().split("\n")[0].partition("$schema=")
    assert comment == "# yaml-language-server: "
    assert json.loads(Path("spec", target).read_text()) == build_schema()


@pytest.mark.parametrize("name", ["card", "agent_loop"])
def test_a_shipped_spec(name):
    assert invoke_cli("init", name, "--dir", "a/b").exit_code == 0
    assert load(f"a/b/{name}.yaml") == load(ROOT / f"spec/{name}.yaml")


def test_a_spec_is_never_overwritten():
    Path("spec").mkdir()
    Path("spec/retry.yaml").write_text("mine")
    result = invoke_cli("init")
    assert result.exit_code == 2
    assert "exists already" in result.stderr
    assert [path.read_text() for path in Path("spec").iterdir()] == ["mine"]


def test_a_schema_is_never_overwritten():
    Path("spec").mkdir()
    Path("spec/statebound.schema.json").write_text("mine")
    assert invoke_cli("init").exit_code == 0
    assert Path("spec/statebound.schema.json").read_text() == "mine"


def test_a_dangling_link_is_not_written_through():
    Path("spec").mkdir()
    Path("spec/retry.yaml").symlink_to("elsewhere")
    assert invoke_cli("init").exit_code == 2
    assert not Path("spec/elsewhere").exists()


@pytest.mark.parametrize("args", [["crad"], ["--dir", "file"], ["--dir", "file/inside"]])
def test_a_usage_error_writes_nothing(args):
    Path("file").touch()
    assert invoke_cli("init", *args).exit_code == 2
    assert [path.name for path in Path().iterdir()] == ["file"]
