"""The generated text: what linters, type checkers and reviewers see."""

import builtins
import keyword
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.target_specs import large, named_by, spec

from statebound.codegen import GenerateError, generate
from statebound.language import load

HERE = Path(__file__).parents[1]
ROOT = HERE.parents[1]
SHIPPED = sorted((ROOT / "spec").glob("*.yaml"))
CALLER = """\
import agent_loop as m

state = m.think(m.new("r", max_tokens=5), tokens=1, cost=2)
[call] = state.effects
if call.name == "ask_model":
    state = m.step(state, "timed_out", {"ticket": call.id, "n": call.tokens + state.tokens.left})
m.think(state, tokens="1", cost=2)  # wrong
m.think(state, token=1, cost=2)  # wrong
m.new("r", max_token=5)  # wrong
m.report_obstacle(state, obstacle="none", evidence=1, options=2)  # wrong
m.step(state, "cancel", by="admin")  # wrong
state.seq = 3  # wrong
done = state.status == "suceeded"  # wrong
"""


def make_spec_of_every_word():
    """A spec that uses each word of a generated module, and each builtin, as each kind of name."""
    [text] = generate([load(ROOT / "spec" / "agent_loop.yaml")]).values()
    code = re.sub(r'"""(.|\n)*?"""|"[^"\n]*"|#.*', "", text)
    # A name with `_` before it is that of a slot, so the module's private names count too.
    code = re.sub(r"\b_+", " ", code)
    words = {*re.findall(r"(?<![\w.])[A-Za-z]\w*", code), *dir(builtins), *dir(()), *keyword.kwlist}
    return named_by(words)


def run_module(*command, cwd):
    return subprocess.run([sys.executable, "-m", *command], cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("source")
    cases = ["admit_without_reserve.fixed", "floor_division", "job_queue_with_pending"]
    paths = [*SHIPPED, *(HERE / "specs").glob("*.yaml")]
    paths += [HERE.parent / "corpus" / "lifecycles" / f"{name}.yaml" for name in cases]
    odd = [spec(), spec("Empty", events={}), spec("ended", statuses={"a": "terminal"})]
    for name, text in generate([*map(load, paths), *odd, make_spec_of_every_word()[1]]).items():
        (directory / name).write_text(text, encoding="utf-8")
    return directory


@pytest.mark.parametrize(
    "config", [["--isolated", "--target-version=py315"], ["--config", str(ROOT / "pyproject.toml")]]
)
def test_ruff_finds_nothing(directory, config):
    result = run_module(
        "ruff", "check", "--no-cache", "--output-format=concise", *config, ".", cwd=directory
    )
    assert result.returncode == 0, result.stdout


def test_mypy_finds_only_the_callers_mistakes(directory, tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    files = [str(path) for path in directory.glob("*.py")]
    result = run_module(
        "mypy", "--strict", "--cache-dir=/dev/null", "caller.py", *files, cwd=tmp_path
    )
    wrong = {f"caller.py:{n}" for n, line in enumerate(CALLER.splitlines(), 1) if "# wrong" in line}
    assert set(re.findall(r"(?m)^(\S+): error", result.stdout)) == wrong, result.stdout


def test_checked_in_modules_are_current_and_formatted():
    for name, text in generate(map(load, SHIPPED)).items():
        assert (ROOT / "generated" / name).read_text(encoding="utf-8") == text
    options = ["--isolated", "--line-length=100", "--target-version=py315"]
    result = run_module("ruff", "format", "--no-cache", *options, "--diff", "generated", cwd=ROOT)
    assert result.returncode == 0, result.stdout


def test_any_word_can_be_a_name(build_module):
    names, machine = make_spec_of_every_word()
    m = build_module(machine)
    ones = dict.fromkeys(names, 1)
    state = m.step(m.new_by_name("r", ones), "go1", ones)
    assert m.to_dict(state)["effects"][0]["args"] == dict.fromkeys(names, 0)
    assert m.to_dict(state)["params"] == ones
    assert m.from_dict(m.to_dict(state) | {"spec": "old"}) == state
    state = m.step(state, "end1", ones | {"ticket": state.effects[0].id})
    for name in names:
        state = m.step(state, name)
    assert (state.seq, state.t1, state.log1) == (2 + len(names), "true1", [{"a": [1]}])
    assert m.len(m.isinstance(m.step_(m.class_(m.count(state))))).seq == state.seq + 5


def test_only_keywords_and_taken_names_get_an_underscore(build_module):
    m = build_module(load(HERE / "specs" / "hostile.yaml"))
    state = m.new("r", count__=7, count_=8, run_id_="x", class_="#", len=False)
    assert m.to_dict(state)["params"].items() >= {"count": 7, "count_": 8, "run_id": "x"}.items()
    state = m.len(state, min=2, state_=-5, after=True, moved=1, type="t")
    assert (state.seq, state.seq_, state.open, state.tuple) == (1, 2, False, ["t"])
    assert state.str == "{true} \"0\" \\t\n'a b'"
    effect = m.step_(state, from__=[1], from_=4).effects[0]
    assert (effect.id, effect.name, effect.id_, effect.name_) == ("r:2:0", "exception", 4, "x")
    assert (state.bool.limit, state.def_.limit, state.property) == (8, 8, 3)
    assert "{{ jinja }}" in m.__doc__


def test_a_small_spec_gets_no_helpers_that_it_does_not_need():
    [text] = generate([spec()]).values()
    assert not re.search(
        r"\b(Log|Budget|_freeze_json|_FrozenDict|_apply_stop_rules|_emit_effect|_builtins|_copy_state)\b",
        text,
    )


def test_output_grows_linearly():
    small, big = (len(generate([large(n)])["large.py"]) for n in (30, 300))
    assert big < 10 * small


@pytest.mark.parametrize("name", ["class", "typing", "collections", "time"])
def test_a_machine_that_could_not_be_imported_is_an_error(name):
    with pytest.raises(GenerateError, match=f"import {name}"):
        generate([spec(name)])


def test_no_machine_may_hide_a_module_that_generated_code_loads():
    script = "import site, sys, agent_loop; print(*sys.modules)"
    command = [sys.executable, "-S", "-B", "-c", script]
    loaded = subprocess.check_output(command, cwd=ROOT / "generated", text=True).split()
    names = {name for name in loaded if name in sys.stdlib_module_names and name[0] != "_"}
    assert "typing" in names
    for name in names:
        with pytest.raises(GenerateError, match=f"import {name}"):
            generate([spec(name)])


def test_two_machines_may_not_share_a_file():
    with pytest.raises(GenerateError, match="both write"):
        generate([spec("job"), spec("Job")])
