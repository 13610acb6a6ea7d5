import os
import shutil
from pathlib import Path

import pytest
from support.cli import invoke_cli

from statebound.codegen import generate
from statebound.language import load

SPEC = Path(__file__).parents[2] / "corpus" / "lifecycles" / "limit_without_exit.fixed.yaml"
MODULE = Path("out/limit_without_exit.py")
WRAPPER = Path("out/limit_without_exit_transitions.py")


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SPEC, "job.yaml")
    os.mkdir("out")
    for name, text in generate([load(SPEC)], ["transitions"]).items():
        Path("out", name).write_text(text, encoding="utf-8")


def run_test(*options):
    result = invoke_cli("test", "job.yaml", "--generated", "out", "--runs=3", *options)
    return result.exit_code, result.output


def replace_in_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_every_target_in_the_directory_is_tested_and_no_file_is_left():
    status, output = run_test()
    assert status == 0
    assert output.startswith(f"{MODULE}, {WRAPPER} conform to job.yaml\n")
    assert "not checked by the kernel:\n    work in an epoch <= " in output
    assert sorted(Path().rglob("*")) == [Path("job.yaml"), Path("out"), MODULE, WRAPPER]


def test_a_difference_exits_1_with_its_scenario_and_seed():
    replace_in_file(MODULE, "_iterations >= state._constants._max_iterations", "_iterations > 0")
    status, output = run_test("--target", "python", "--seed", "5")
    assert status == 1
    assert output.startswith(f"{MODULE} differs from job.yaml\n")
    assert "params: {max_iterations: 0}" in output
    assert "--seed 5" in output


def test_the_other_targets_are_still_tested_after_one_fails():
    replace_in_file(
        WRAPPER, "model.state = after, after.status", "model.state = after, before.status"
    )
    status, output = run_test()
    assert status == 1
    assert f"{WRAPPER} differs from" in output
    assert f"{MODULE} conforms to" in output


@pytest.mark.parametrize(
    ("corrupt_project", "options", "expected"),
    [
        (MODULE.unlink, (), f"There is no file {MODULE}"),
        (lambda: None, ("--target", "typescript"), "statebound generate --target typescript"),
        (lambda: shutil.rmtree("out"), (), "does not exist"),
        (lambda: MODULE.write_text("def ("), (), "cannot be imported: SyntaxError"),
        (lambda: MODULE.write_text("raise SystemExit(0)"), (), "cannot be imported: SystemExit"),
        (lambda: WRAPPER.write_text(""), (), "was not written by `statebound generate`"),
        (lambda: Path("job.yaml").write_text("format: 1\n"), (), "job.yaml:1:1"),
    ],
)
def test_a_test_that_cannot_run_exits_2(corrupt_project, options, expected):
    corrupt_project()
    status, output = run_test(*options)
    assert status == 2
    assert expected in output


def test_a_parent_is_tested_with_each_descendant_once():
    for name in ("tree.yaml", "tree_leaf.yaml"):
        shutil.copy(SPEC.parents[2] / "codegen" / "specs" / name, name)
    for name, text in generate([load("tree.yaml")]).items():
        Path("out", name).write_text(text, encoding="utf-8")
    replace_in_file(Path("out/tree_leaf.py"), 'status = "failed"', 'status = "done"')
    result = invoke_cli("test", "tree.yaml", "--generated", "out", "--runs=0")
    assert result.exit_code == 1
    assert [line for line in result.output.splitlines() if line.startswith("out")] == [
        "out/tree.py conforms to tree.yaml",
        "out/tree_leaf.py differs from tree_leaf.yaml",
    ]
