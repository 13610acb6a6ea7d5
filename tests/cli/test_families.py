"""`check`, `generate`, `report` and `init` on specs with children."""

import json
from pathlib import Path

import pytest
from support.cli import invoke_cli, write_file
from support.families import make_recursive_spec

from statebound.cli import specs

LEAF = (
    "initial: working\nstatuses: {working: active, done: terminal}\nevents: {finish: {to: done}}\n"
)


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_spec(path, text):
    write_file(path, f"format: 1\nmachine: {Path(path).stem}\n{text}")


def write_parent(path, child):
    write_spec(path, make_recursive_spec(child, "", params=""))


def get_specs(*paths):
    result = invoke_cli("check", *paths, "--format", "json")
    return result.exit_code, json.loads(result.stdout)["specs"]


def write_infinite_family():
    write_spec("top.yaml", make_recursive_spec("ping", "depth: 4"))
    write_spec("ping.yaml", make_recursive_spec("pong", "depth: depth + 1", "depth > 0"))
    write_spec("pong.yaml", make_recursive_spec("ping", "depth: depth"))


def test_a_shared_descendant_is_listed_and_proved_once(monkeypatch):
    write_spec("shared/leaf.yaml", LEAF)
    write_parent("shared/middle.yaml", "leaf")
    write_parent("one/first.yaml", "../shared/middle")
    write_parent("two/second.yaml", "../shared/middle")
    proved, check_machines = [], specs.check_machines

    def record_jobs(jobs, *options):
        proved.extend(Path(path).stem for job in jobs for path in job.paths)
        return check_machines(jobs, *options)

    monkeypatch.setattr(specs, "check_machines", record_jobs)
    status, listed = get_specs("one", Path("shared/leaf.yaml").resolve(), "two")
    assert (status, [spec["machine"] for spec in listed]) == (
        0,
        ["first", "leaf", "second", "middle"],
    )
    assert sorted(proved) == ["first", "leaf", "middle", "second"]


def test_a_failing_child_fails_every_command():
    write_spec("leaf.yaml", LEAF + "invariants: {never_done: status != done}\n")
    write_parent("top.yaml", "leaf")
    result = invoke_cli("check", "top.yaml")
    assert result.exit_code == 1
    assert "checks are proved. Descendants that fail: leaf.yaml." in result.stdout
    assert invoke_cli("report", "top.yaml", "--out", "top.html").exit_code == 1
    assert invoke_cli("generate", "top.yaml").exit_code == 1
    assert not Path("generated").exists()


def test_generate_and_certificates_cover_the_descendants():
    write_spec("leaf.yaml", LEAF)
    write_parent("top.yaml", "leaf")
    assert invoke_cli("generate", "top.yaml").exit_code == 0
    assert {"leaf.py", "top.py"} <= {path.name for path in Path("generated").iterdir()}
    assert invoke_cli("check", "top.yaml", "--certificate", "proofs").exit_code == 0
    assert Path("proofs/top/bounded_depth.smt2").exists()
    assert Path("proofs/leaf/bounded_epochs.smt2").exists()


def test_two_parents_of_one_recursion_each_get_a_chain():
    write_infinite_family()
    write_spec("other.yaml", make_recursive_spec("pong", "depth: 2"))
    status, listed = get_specs("top.yaml", "other.yaml")
    chains = {s["machine"]: c["chain"] for s in listed for c in s["checks"] if "chain" in c}
    assert (status, list(chains)) == (1, ["top", "other", "ping", "pong"])
    assert [run["machine"] for run in chains["other"]["runs"]] == ["other", "pong", "ping"]
    assert (chains["other"]["cycle_start"], chains["other"]["next_params"]) == (1, {"depth": 3})


@pytest.mark.parametrize("output_format", ["text", "github", "junit", "html"])
def test_a_chain_shows_each_run_in_turn(output_format):
    write_infinite_family()
    if output_format == "html":
        invoke_cli("report", "top.yaml", "--out", "top.html")
        output = Path("top.html").read_text()
    else:
        output = invoke_cli("check", "top.yaml", "--format", output_format).stdout
    for text in (
        "Run 1: top",
        "Run 2: ping",
        "depth=4",
        "Run 3: pong",
        "Run 4 is ping with depth=5",
    ):
        assert text in output
        output = output.partition(text)[2]


def test_init_writes_the_children_of_a_starter_and_keeps_an_existing_one():
    assert "Wrote spec/agent_loop.yaml" in invoke_cli("init", "supervisor").stdout
    assert [result.errors for result in specs.load_specs([Path("spec")])] == [(), ()]
    Path("spec/supervisor.yaml").unlink()
    Path("spec/agent_loop.yaml").write_text("mine")
    assert "Kept spec/agent_loop.yaml" in invoke_cli("init", "supervisor").stdout
    assert Path("spec/agent_loop.yaml").read_text() == "mine"
