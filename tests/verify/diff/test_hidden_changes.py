"""Changes that no step shows, or that a name could hide. The command is what is tested."""

import json

import pytest
from click.testing import CliRunner
from support.small_specs import make_spec_text

from statebound.cli.main import main


@pytest.fixture
def get_codes(tmp_path):
    def run_diff(body, before, after, statuses="todo: active"):
        old = make_spec_text(f"statuses: {{{statuses}, done: terminal}}\n{body}")
        assert before in old
        paths = [tmp_path / "old.yaml", tmp_path / "new.yaml"]
        for path, text in zip(paths, (old, old.replace(before, after)), strict=True):
            path.write_text(text)
        args = ["diff", *map(str, paths), "--format", "json"]
        result = CliRunner().invoke(main, args, catch_exceptions=False)
        assert result.exit_code != 2, result.output
        changes = json.loads(result.stdout)["changes"]
        return {change["code"] for change in changes} - {"name-added", "bound-changed"}

    return run_diff


DEFINES = """
fields: {n: int, a: text, b: text}
define: {ready: n >= 3, shown: a}
events: {add: {when: n < 5, set: {n: n + 1}}, end: {to: done}}
"""


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("n >= 3", "n >= 4", {"outcome-changed"}),
        ("n >= 3", "n >= 3 and n < 9", set()),
        ("n >= 3", "n", {"type-changed"}),
        ("ready: n >= 3, ", "", {"name-removed"}),
        ("}\ndefine: {ready: n >= 3, ", ", ready: bool}\ndefine: {", {"outcome-changed"}),
        ("shown: a", "shown: b", {"outcome-changed"}),
        ("shown: a", "shown: a, more: n + 1", set()),
    ],
)
def test_a_define_that_only_callers_read(get_codes, before, after, expected):
    assert get_codes(DEFINES, before, after) == expected


def test_a_new_clock_acts_with_no_caller(get_codes):
    more = """stop: {late: {when: time.exhausted, to: done}}
budgets: {time: {limit: 9, unit: ms, source: s, reconcile: measured, clock: tick}}
events: {tick: {by: world, args: {ms: {type: int, min: 0}}, charge: {time: args.ms}}, """
    assert get_codes("events: {end: {to: done}}", "events: {", more) == {"budget-changed"}


def test_a_field_called_args_shares_nothing_with_an_argument(get_codes):
    events = "events: {end: {args: {token: int}, when: args.token < 100, to: done}}"
    assert "call-refused" in get_codes(f"fields: {{args: data}}\n{events}", "100", "50")


def test_a_budget_called_status_keeps_its_parts(get_codes):
    budgets = "budgets: {status: {limit: 5, unit: call, source: s, reconcile: measured}}"
    claim = "invariants: {ok: not status.exhausted}"
    body = f"{budgets}\nevents: {{end: {{to: done, charge: {{status: 1}}}}}}\n{claim}"
    assert get_codes(body, claim, "") == {"invariant-lost"}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("count: int", "count: int, count_: int", {"name-renamed"}),
        ("runId: int", "runId: int, runId_: int", {"name-renamed"}),
        ("size: int", "size: int, size_: int", set()),
        ("class: int", "class: int, class_: {type: int, default: 0}", {"name-renamed"}),
    ],
)
def test_a_new_name_that_takes_the_spelling_of_another(get_codes, before, after, expected):
    body = (
        "fields: {count: int, runId: int, size: int}\nevents: {end: {args: {class: int}, to: done}}"
    )
    assert get_codes(body, before, after) == expected


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("args.y if args.n > 0 else args.x", {"outcome-changed"}),
        ("args.x if args.n > 1 else args.y", {"outcome-changed"}),
        ("args.x if not args.n <= 0 else args.y", set()),
    ],
)
def test_a_choice_between_two_copies(get_codes, after, expected):
    before = "args.x if args.n > 0 else args.y"
    end = f"{{args: {{n: int, x: data, y: data}}, set: {{out: {before}}}, to: done}}"
    assert get_codes(f"fields: {{out: data}}\nevents: {{end: {end}}}", before, after) == expected


def test_a_status_may_be_called_old_and_then_another(get_codes):
    body = """fields: {n: int}
events: {age: {from: todo, to: old todo}, end: {to: done}, add: {set: {n: n + 1}, when: n < 5}}"""
    after = "n < 3}}\ninvariants: {small: n <= 3}"
    codes = get_codes(body, "n < 5}}", after, "todo: active, old todo: active")
    assert codes == {"call-refused", "stored-run-unsafe"}
