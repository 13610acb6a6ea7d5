"""What the language allows is read, and read as it was meant."""

import pickle
from pathlib import Path

import pytest
from support.small_specs import Run, make_machine, make_spec_text

from statebound.language import load, loads
from statebound.language.digest import compute_digest
from statebound.language.evaluate import evaluate_expression
from statebound.language.interpreter import evaluate_condition, list_entries
from statebound.language.trace import Repeat, Send

ROOT = Path(__file__).parents[2]
GOOD = sorted([*ROOT.glob("spec/*.yaml"), *ROOT.glob("tests/corpus/lifecycles/*.yaml")])


def test_every_good_spec_loads_and_pickles():
    assert len(GOOD) > 30
    for path in GOOD:
        machine = load(path)
        assert pickle.loads(pickle.dumps(machine)) == machine


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n"),
        lambda text: text.replace("\n\n", "\n\t\n\t# note\n"),
        lambda text: text.encode("utf-16"),
        lambda text: f"%YAML 1.2\n---\n{text}...\n",
        lambda text: f"---\n{text}---\n",
        lambda text: text.rstrip(),
    ],
)
def test_how_a_file_is_saved_does_not_matter(resave):
    text = (ROOT / "spec/card.yaml").read_text()
    assert loads(resave(text)) == loads(text)


def test_empty_sections():
    sections = "params fields budgets define effects stop alarms invariants possible scenarios"
    empty = "".join(f"{name}:\n" for name in [*sections.split(), "doc", "measure", "upgrade"])
    inner = "    args:\n    set:\n    append:\n    spend:\n    emit:\n    settles:\n    charge:\n"
    assert make_machine(f"{empty}events:\n  go:\n    to: doing\n{inner}") == make_machine()
    assert make_machine("events:").spec.events == {}
    assert Run("events: {ping: }").send("ping").state.seq == 1


def test_anchors_merges_and_folded_lines():
    assert make_machine("""
        fields: {a: &count {type: int, max: 200_000}, b: *count}
        events:
          go: &go
            to: doing
            when: >
              a > 0
              and b > 0
          halt: {to: held, <<: *go}
    """) == make_machine("""
        fields: {a: {type: int, max: 200000}, b: {type: int, max: 200000}}
        events: {go: {to: doing, when: a > 0 and b > 0}, halt: {to: held, when: a > 0 and b > 0}}
    """)


WORDS = "on off no yes y n continue step class None lambda is min len old in if else and or not"


@pytest.mark.parametrize("name", [*WORDS.split(), "event", "by", "args", "größe", "गिनती", "次数"])
def test_any_identifier_is_a_name(name):
    run = Run(f"""
        fields: {{{name}: int, note: text}}
        events:
          {name}:
            args: {{{name}: text}}
            when: {name} >= 0 and 0 <= {name} and not {name} > 5
            set: {{{name}: 2 + {name}, note: args.{name}}}
        invariants: {{i: old({name}) + 2 == {name}}}
    """).send(name, **{name: "hi"})
    assert (run[name], run["note"]) == (2, "hi")
    assert evaluate_condition(run.machine, run.machine.spec.invariants["i"].then, run.last)


@pytest.mark.parametrize("name", [*WORDS.split(), "status", "reason", "event"])
def test_any_identifier_is_a_bare_value(name):
    run = Run(f"""
        fields: {{mode: [other, {name}]}}
        events:
          go: {{when: mode != {name} and true, set: {{mode: {name}}}}}
          again:
            when: mode in [{name}]
    """)
    assert run.refusal("again") == "guard"
    assert run.send("go").send("again")["mode"] == name


@pytest.mark.parametrize("label", ["in review", "on", "404", "true", 'it\'s \\ "so"', "a, b", "*"])
def test_a_status_is_any_line(label):
    def quoted(text):
        return "'" + text.replace("'", "''") + "'"

    run = Run(f"""
        statuses: {{todo: active, {quoted(label)}: active}}
        events:
          go: {{to: {quoted(label)}}}
          back: {{from: {quoted(label)}, when: {quoted(f"status == {label!r}")}, to: todo}}
    """)
    assert run.send("go")["status"] == label
    assert run.send("back")["status"] == "todo"


def test_an_effect_may_share_a_built_in_name():
    run = Run("""
        effects: {reason: , status: }
        events:
          go:
            when: reason == none and status.active and reason.open + status.open == 0
            emit: reason
          back: {settles: [reason, status]}
    """)
    assert run.send("go").refusal("go") == "guard"


def test_first_values():
    run = Run("""
        fields:
          a: int
          b: bool
          c: [x, y]
          d: {type: text, evidence: false}
          e: data
          f: {type: log, initial: []}
          g: {type: int, min: 1, initial: -0_7}
          h: {type: text, initial: 007}
          i: {type: data, initial: {on: no, n: [1.5, 0x10, null, "1", true]}}
          j: {type: [x, y], initial: y}
    """)
    assert [run[name] for name in "abcdeghj"] == [0, False, "x", "", None, -7, "007", "y"]
    assert list_entries(run["f"]) == []
    assert run["i"] == {"on": "no", "n": [1.5, 16, None, "1", True]}


def test_where_from_is_left_out():
    spec = make_machine("""
        events:
          a: {}
          b: {by: world}
          c: {by: human}
          d: {from: any}
          e: {from: held, renews_epoch: why, cases: [{}, {from: done, renews_epoch: other}]}
        stop: {s: {to: held}}
    """).spec
    active, live = ("todo", "doing"), ("todo", "doing", "held")
    assert [spec.events[name].sources for name in "abcd"] == [active, live, live, live]
    assert spec.stop[0].sources == active
    cases = [(case.sources, case.renews_epoch) for case in spec.events["e"].cases]
    assert cases == [(("held",), "why"), (("done",), "other")]


def test_any_named_item_may_carry_doc():
    spec = make_machine("""
        params: {p: {type: int, default: 1, doc: d}}
        fields: {f: {type: int, doc: d}}
        budgets: {b: {limit: 1, unit: u, source: s, reconcile: exact, doc: d}}
        define: {x: {value: 1, doc: d}}
        statuses: {todo: {kind: parked, doc: d}}
        effects: {e: {doc: d}}
        events: {go: {doc: d}}
        stop: {s: {to: todo, doc: d}}
        alarms: {a: {doc: d}}
        invariants: {i: {then: true, doc: d}}
        possible: {q: {when: true, doc: d}}
        scenarios: {z: {steps: [], doc: d}}
    """).spec
    sections = "params fields budgets defines statuses effects events alarms invariants possible"
    items = [i for name in [*sections.split(), "scenarios"] for i in getattr(spec, name).values()]
    assert [item.doc for item in (*items, *spec.stop)] == ["d"] * 12


def test_defines_and_limits_may_come_in_any_order():
    run = Run("""
        define: {spare: b.left > least, least: base - 9, base: 10}
        budgets: {b: {limit: base // least, unit: u, source: s, reconcile: exact}}
        events: {go: {when: spare, spend: {b: 9}}}
    """)
    assert run.send("go").refusal("go") == "guard"


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("90s", 90), ("30m", 1800), ("2h", 7200), ("7d", 604800), ("45", 45), ("2 * p", 10)],
)
def test_durations(written, seconds):
    spec = make_machine(f"params: {{p: int}}\nalarms: {{a: {{after: {written}}}, b: }}").spec
    assert [evaluate_expression(alarm.after, {"p": 5}) for alarm in spec.alarms.values()] == [
        seconds,
        0,
    ]


def test_a_ticket_may_be_declared():
    body = "effects: {e: }\nevents: {go: {settles: e%s}}"
    assert make_machine(body % ", args: {ticket: text}") == make_machine(body % "")


def test_scenario_steps():
    trace = (
        make_machine("""
        params: {p: text}
        events: {go: {args: {t: {type: text, default: ""}}}}
        scenarios:
          s:
            params: {p: 1.10}
            steps:
              - go
              - {send: go, args: {t: 5}, ticket: [2, 0]}
              - {send: go, args: {t: 5}, refused: bad_argument}
              - {send: fly, refused: unknown_event}
              - {repeat: 2, steps: [{send: go, by: human, refused: not_allowed}]}
            cycle: [go]
    """)
        .spec.scenarios["s"]
        .trace
    )
    assert trace.params == {"p": "1.10"}
    assert trace.cycle == (Send("go"),)
    assert trace.steps == (
        Send("go"),
        Send("go", {"t": "5"}, (2, 0)),
        Send("go", {"t": 5}, refused="bad_argument"),
        Send("fly", refused="unknown_event"),
        Repeat(2, (Send("go", by="human", refused="not_allowed"),)),
    )


MEANING = make_spec_text("""
    params: {p: {type: int, min: 1, default: 3}}
    fields: {n: int, mode: [a, b, c], blob: data, note: text}
    budgets: {b: {limit: p, unit: u, source: s, reconcile: exact}}
    define: {low: n < p}
    statuses: {todo: active, doing: {kind: active, waits: why}, held: parked, done: terminal}
    effects: {e: , f: }
    events:
      go: {from: [todo, doing], when: low and status.active, set: {n: n + 1, blob: {x: 1, y: 2}}}
      pay: {cases: [{when: n > 1, spend: {b: 1}}, {emit: [e, f], set: {note: hi}}]}
    stop: {one: {when: n == 5, to: held}, two: {when: n == 6, to: done}}
    alarms: {late: {after: 2m, fire: go}}
    invariants: {i: old(status) != done}
""")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("define:", "# note\ndoc: words\n\ndefine:"),
        ("n: int, mode: [a, b, c]", "mode: [a, c, b], n: {type: int, doc: words}"),
        (
            "todo: active, doing: {kind: active, waits: why}",
            "doing: {kind: active, waits: other}, todo: active",
        ),
        ("from: [todo, doing]", "from: [doing, todo]"),
        ("from: [todo, doing]", "by: loop"),
        ("low and", "( n<p ) and"),
        ("low", "under"),
        ("x: 1, y: 2", "y: 2, x: 1"),
        ("2m", "120s"),
        ("unit: u", "unit: v"),
        ("define:", "scenarios: {s: {steps: [go]}}\ndefine:"),
    ],
)
def test_the_digest_is_blind_to_layout_and_docs(old, new):
    assert old in MEANING
    assert compute_digest(loads(MEANING.replace(old, new)).spec) == compute_digest(
        loads(MEANING).spec
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("min: 1", "min: 0"),
        ("default: 3", "default: 4"),
        ("[a, b, c]", "[b, a, c]"),
        ("[a, b, c]", "[a, b]"),
        ("n < p", "n <= p"),
        ("limit: p", "limit: p + 1"),
        (", waits: why", ""),
        ("held: parked", "held: terminal"),
        ("[todo, doing]", "[todo]"),
        ("x: 1", "x: true"),
        ("[e, f]", "[f, e]"),
        ("note: hi", "note: ho"),
        ("{b: 1}", "{b: 2}"),
        (
            "one: {when: n == 5, to: held}, two: {when: n == 6, to: done}",
            "two: {when: n == 6, to: done}, one: {when: n == 5, to: held}",
        ),
        ("2m", "3m"),
        ("old(status)", "status"),
        ("initial: todo", "initial: doing"),
        ("pay: {", "pay: {renews_epoch: why, "),
    ],
)
def test_the_digest_sees_meaning(old, new):
    assert compute_digest(loads(MEANING.replace(old, new)).spec) != compute_digest(
        loads(MEANING).spec
    )
