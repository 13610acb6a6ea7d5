"""GitHub annotations and JUnit reports."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from statebound.cli.render.ci import Finding, format_github, format_junit


@pytest.mark.parametrize("path", ["job.yaml", "../spec/job.yaml", "{cwd}/job.yaml", "link.yaml"])
def test_an_annotation_path_is_relative_to_the_workspace(repository, tmp_path, monkeypatch, path):
    monkeypatch.chdir("spec")
    Path("link.yaml").symlink_to("job.yaml")
    findings = [Finding(Path(path.format(cwd=Path.cwd())), "code", "failure", "Text.", line=3)]
    expected = "::error file={0},line=3,title=code::{0}:3: code%0AText."
    assert format_github(findings) == expected.format("spec/job.yaml")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    assert format_github(findings) == expected.format("repo/spec/job.yaml")


def test_each_log_line_names_its_file(repository):
    findings = [Finding(Path(f"{index}.yaml"), "code", "error", "Text.") for index in range(12)]
    messages = [line.split("::")[2] for line in format_github(findings).split("\n")]
    assert messages == [f"{index}.yaml: code%0AText." for index in range(12)]


def test_junit_names_are_unique_in_a_file():
    titles = [("a", "x y"), ("b", "x y"), ("a", "x y (2)"), ("a", "x\ny"), ("a", "x y")]
    report = format_junit("name", [Finding(Path(file), title, "error") for file, title in titles])
    names = [
        [make_case.get("name") for make_case in suite] for suite in ElementTree.fromstring(report)
    ]
    assert names == [["x y", "x y (2)", "x y (3)", "x y (4)"], ["x y"]]
