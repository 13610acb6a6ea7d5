"""What an assignment stores, for each type of target."""

import pytest
from support.small_specs import Run


def assign_value(target, value):
    run = Run(f"""
        params: {{title: {{type: text, default: T}}}}
        fields: {{n: {{type: int, initial: 3}}, ok: bool, mode: [a, b], notes: log, out: {target}}}
        define: {{alias: title}}
        events:
          go:
            args: {{t: text, d: data, m: [b]}}
            set:
              out: {value}
    """)
    return run.send("go", t="{n}", d={"k": [1]}, m="b")["out"]


@pytest.mark.parametrize(
    ("value", "result"),
    [
        ("args.t", "{n}"),
        ("args.m", "b"),
        ("title", "T"),
        ("'title'", "T"),
        ("n", "n"),
        ("alias", "alias"),
        ("args.t again", "args.t again"),
        ("1.50", "1.50"),
        ("''", ""),
        ("'{n - 5} {ok} {not ok} {mode} {title} {args.t}'", "-2 false true a T {n}"),
        ("'{a if ok else b}, {min(n, 1)}'", "b, 1"),
        ("'{{n}} {{{n}}} }'", "{n} {3} }"),
    ],
)
def test_a_text_target(value, result):
    assert assign_value("text", value) == result


@pytest.mark.parametrize(
    ("value", "result"),
    [
        ("args.d", {"k": [1]}),
        ("n + 1", 4),
        ("'min(n, 1)'", 1),
        ("status", "todo"),
        ("title if ok else args.d", {"k": [1]}),
        ("'1 if status in [todo, done] else null'", 1),
        ("'reason if status.active else null'", "none"),
        ("true", True),
        ("null", None),
        ("1.5", 1.5),
        ("{k: [1, word, 'n']}", {"k": [1, "word", "n"]}),
        ("'some words'", "some words"),
        ("'re-try'", "re-try"),
        ("'try {n}'", "try 3"),
        ("\"'n'\"", "n"),
    ],
)
def test_a_data_target(value, result):
    assert repr(assign_value("data", value)) == repr(result)


def test_an_enumeration_fits_a_wider_one():
    assert assign_value("[c, b, a]", "mode") == "a"


def test_a_value_that_is_also_a_name_must_be_quoted():
    assert assign_value("[c, n]", "'n'") == assign_value("[c, n]", "\"'n'\"") == "n"


def test_a_caller_cannot_change_stored_data():
    given = {"k": [1]}
    run = Run("fields: {d: data}\nevents: {go: {args: {d: data}, set: {d: args.d}}}")
    run.send("go", d=given)
    given["k"].append(2)
    assert run["d"] == {"k": [1]}
