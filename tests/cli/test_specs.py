"""The command line loads a spec's children from beside it, in the same revision."""

import os
from pathlib import Path

from support.cli import JOB, commit_all, write_file

from statebound.cli.revisions import pair_with_commit
from statebound.cli.specs import load_specs

PARENT = """
format: 1
machine: parent
initial: working
statuses: {working: active, done: terminal}
effects: {run_job: {child: ../children/job.yaml}}
events: {start: {emit: [run_job]}, ended: {by: child, settles: run_job, to: done}}
"""


def test_children_are_relative_to_the_spec(tmp_path):
    write_file(tmp_path / "spec/parent.yaml", PARENT)
    write_file(tmp_path / "children/job.yaml", JOB)
    [result] = load_specs([tmp_path / "spec"])
    assert [(member.path, member.data.decode()) for member in result.list_family()] == [
        (tmp_path / "spec/parent.yaml", PARENT),
        (tmp_path / "children/job.yaml", JOB),
    ]


def test_children_come_from_the_same_revision(repository):
    write_file("spec/parent.yaml", PARENT)
    commit_all()
    write_file("children/job.yaml", JOB)
    [pair] = pair_with_commit([Path("spec/parent.yaml")], "HEAD")
    assert "The commit has no such file" in pair.old.errors[0].message
    commit_all()
    os.remove("children/job.yaml")
    [pair] = pair_with_commit([Path("spec/parent.yaml")], "HEAD")
    assert pair.old.list_family()[1].data.decode() == JOB
    assert [error.code for error in pair.new.errors] == ["bad-child"]
