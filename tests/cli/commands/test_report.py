"""What `statebound report` does to files, and the frames that it puts in them."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.cli import ROOT, invoke_cli

from statebound.cli.render.report.frames import MAX_FRAMES, _list_entries
from statebound.language.trace import Repeat, Send, count_steps, unroll_steps


@pytest.fixture
def spec_path():
    return ROOT / "tests/corpus/lifecycles/endless_rework.yaml"


def test_a_report_replaces_an_earlier_one_with_the_same_bytes(spec_path, tmp_path):
    out = tmp_path / "new/directory/report.html"
    result = invoke_cli("report", spec_path, "--out", out)
    assert (result.exit_code, result.stdout) == (1, f"Wrote {out}. 9 proved, 1 violated.\n")
    first = out.read_bytes()
    out.write_bytes(first + b"edited")
    assert invoke_cli("report", spec_path, "--out", out).exit_code == 1
    assert out.read_bytes() == first
    assert str(spec_path.parent).encode() not in first


def test_a_report_carries_the_licence_of_dagre(spec_path, tmp_path):
    (tmp_path / "empty").touch()
    invoke_cli("report", spec_path, "--out", tmp_path / "empty")
    licence = (ROOT / "cli/templates/report/dagre/LICENSE").read_text()
    assert licence in (tmp_path / "empty").read_text(encoding="utf-8")


@pytest.mark.parametrize("out", ["mine.yaml", "mine.yaml/report.html", ".", "x" * 300])
def test_nothing_else_is_overwritten(spec_path, tmp_path, out):
    mine = tmp_path / "mine.yaml"
    mine.write_bytes(spec_path.read_bytes())
    assert invoke_cli("report", mine, "--out", tmp_path / out).exit_code == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [spec_path.read_bytes()]


def test_a_bad_spec_gets_its_errors_and_no_report(tmp_path):
    (tmp_path / "bad.yaml").write_text("format: 1\nmachine: m\n")
    result = invoke_cli("report", tmp_path / "bad.yaml", "--out", tmp_path / "report.html")
    assert result.exit_code == 2
    assert "missing-key" in result.stderr
    assert not (tmp_path / "report.html").exists()


def test_a_value_of_thousands_of_digits_is_truncated(tmp_path):
    (tmp_path / "m.yaml").write_text(
        "format: 1\nmachine: m\nfields: {n: {type: int, initial: 10}}\n"
        "initial: a\nstatuses: {a: parked, b: terminal}\n"
        "events: {grow: {by: human, set: {n: n * 1_000_000_000}}, close: {by: human, to: b}}\n"
        "scenarios: {many: {steps: [{repeat: 600, steps: [grow]}]}}\n"
    )
    assert invoke_cli("report", tmp_path / "m.yaml", "--out", tmp_path / "m.html").exit_code == 0
    assert f'"1{"0" * 299}\\u2026"' in (tmp_path / "m.html").read_text(encoding="utf-8")


def make_tuples(steps):
    return st.lists(steps, max_size=3).map(tuple)


STEPS = st.recursive(
    st.sampled_from("abc").map(Send),
    lambda inner: st.builds(Repeat, st.sampled_from([0, 1, 2, 3, 11]), make_tuples(inner)),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(make_tuples(STEPS), st.sampled_from([1, 200]))
def test_the_frames_cover_every_step_in_order(steps, copy_count):
    assume(count_steps(steps) < 300)
    entries = _list_entries(steps * copy_count)
    assert len(entries) <= MAX_FRAMES
    shown = tuple(entry.step for entry in entries)
    assert list(unroll_steps(shown)) == list(unroll_steps(steps * copy_count))


@pytest.mark.parametrize("spec_path", ["", "."])
def test_a_directory_is_not_one_spec(spec_path, tmp_path):
    for arguments in (["diagram"], ["report", "--out", tmp_path / "report.html"]):
        result = invoke_cli(*arguments, spec_path)
        assert (result.exit_code, "is a directory. SPEC must be one file." in result.stderr) == (
            2,
            True,
        )
