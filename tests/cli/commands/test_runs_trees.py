"""`statebound runs` on trees, groups and many runs at once."""

import json

import pytest
from click.testing import CliRunner
from support.runtime import generate_source
from support.trees import generate_sources, leaf, make_tree_loop, team

from statebound.cli.main import main
from statebound.runtime import Stalled, Store


@pytest.fixture
def store(tmp_path):
    for name, source in generate_sources().items():
        (tmp_path / name).write_text(source)
    with Store(tmp_path / "runs.db", [team, leaf]) as store:
        store.create(team, "root", leaves=1, depth=1)
        yield store


@pytest.fixture
def invoke(store, tmp_path):
    def invoke_runs(*words, exit_code=0):
        options = ["--store", store.location, "--modules", str(tmp_path)]
        result = CliRunner().invoke(main, ["runs", *words, *options])
        assert result.exit_code == exit_code, result.output
        return result.output

    return invoke_runs


def test_show_prints_the_tree_and_list_the_reason_and_use(store, invoke):
    make_tree_loop(store).run("root")
    first, middle, last = (each.run_id for each in store.list_descendants("root"))
    [table] = [part for part in invoke("show", "root").split("\n\n") if part.startswith("TREE")]
    rows = [(len(row) - len(row.lstrip()), *row.split()) for row in table.splitlines()[1:]]
    assert rows == [
        (0, "root", "team", "done", "tokens=4"),
        (2, first, "leaf", "done", "tokens=2"),
        (2, middle, "team", "done", "tokens=2"),
        (4, last, "leaf", "done", "tokens=2"),
    ]
    assert invoke("list", "--limit", "1").split()[-2:] == ["finished", "tokens=4"]


def test_the_doctor_prints_a_parked_child_under_its_root(store, invoke):
    make_tree_loop(store, leaf=lambda *_: ("ask", {})).run("root")
    first, _, last = (each.run_id for each in store.list_descendants("root"))
    titles = [line for line in invoke("doctor").splitlines() if not line.startswith("    ")]
    assert titles == ["root", f"  {first} (leaf)", f"  {last} (leaf)"]


def test_retry_takes_all_stalled_runs(store, invoke):
    with pytest.raises(Stalled):
        make_tree_loop(store, leaf=lambda *_: ("close", {})).run("root")
    invoke("retry", "--actor", "dana", exit_code=2)
    invoke("retry", "root", "--stalled", "--actor", "dana", exit_code=2)
    assert invoke("retry", "--stalled", "--actor", "dana") == "A worker will try 2 runs again.\n"
    assert store.doctor() == []


def test_delete(store, invoke):
    assert "has not ended" in invoke("delete", "root", exit_code=2)
    store.create(team, "empty", leaves=0)
    make_tree_loop(store).run("root")
    invoke("delete", exit_code=2)
    assert "nor an age" in invoke("delete", "--ended-before", "30", exit_code=2)
    assert invoke("delete", "--ended-before", "1d") == "Deleted 0 runs.\n"
    assert invoke("delete", "empty") == "Deleted 1 run.\n"
    output = invoke("delete", "--ended-before", "2999-01-01", "--format", "json")
    assert (json.loads(output), store.runs()) == ({"deleted": 4}, [])


@pytest.mark.parametrize("sender", ["timer", "child"])
def test_the_runtimes_own_roles_cannot_be_used(store, invoke, sender):
    assert "'--by'" in invoke("send", "root", "leaf_ended", "--by", sender, exit_code=2)


def test_a_group_is_a_known_status_filter(invoke, tmp_path):
    spec = "statuses: {todo: active, doing: {initial: a, statuses: {a: active}}, done: terminal}"
    (tmp_path / "m.py").write_text(generate_source(spec))
    assert invoke("list", "--status", "doing") == "No runs.\n"
    invoke("list", "--status", "doin", exit_code=2)
