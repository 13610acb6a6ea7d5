"""Each mistake gives one error, at the `▸`, with a message that says what to write."""

import pytest
from support.small_specs import collect_errors, make_spec_text

from statebound.language import SpecError, load

NAMES = """
params: {most: int, title: {type: text, default: ""}}
fields: {n: int, ok: bool, mode: [fast, slow], note: text, blob: data, notes: log}
budgets:
  steps: {limit: most, unit: u, source: s, reconcile: exact}
  time: {limit: 9, unit: u, source: s, reconcile: measured}
  cost: {limit: 9, unit: u, source: s, reconcile: receipt}
effects: {tell: {args: {text: text}}, pay: {spend: {steps: 1}}}
"""
GROUP = "statuses: {todo: active, g: {statuses: {a: active}}}\n"
BUDGET = "limit: 1, unit: u, source: s"


def make_event(text):
    return f"{NAMES}events:\n  go:\n    args: {{k: int}}\n    {text}"


def make_scenario(steps):
    return f"events: {{go: {{args: {{k: int}}}}}}\nscenarios: {{s: {steps}}}"


MISTAKES = [
    # Expressions
    (make_event("when: ok ▸&& n > 0 || ok"), "expression-syntax", "`ok and n > 0 or ok`"),
    (make_event("when: ok▸&&ok"), "expression-syntax", "`ok and ok`"),
    (make_event("when: ok and ▸!ok"), "expression-syntax", "`ok and not ok`"),
    (make_event("when: n ▸/ 2 > 1"), "expression-syntax", "`n // 2 > 1`"),
    (make_event("when: n ▸= 2"), "expression-syntax", "`n == 2`"),
    (make_event("when: mode ▸is not fast"), "expression-syntax", "`mode != fast`"),
    (make_event("when: NOT ▸ok"), "expression-syntax", "`not ok`"),
    (make_event("when: n ▸** 2 > 1"), "expression-syntax", "backoff"),
    (make_event("set: {n: ▸+= args.k}"), "expression-syntax", "`n: n + 1`"),
    (make_event("set: {n: n ▸-= 1}"), "expression-syntax", "`n: n - 1`"),
    ("params: {price: ▸float}", "unknown-name", "such as cents"),
    ("fields: {due: ▸datetime}", "unknown-name", "such as seconds"),
    ("fields: {n: int}\nupgrade: {renamed: {fields: {▸n: was}}}", "duplicate-name", "`was: n`"),
    (make_event("when: n > ▸1.5"), "expression-syntax", "whole number"),
    (make_event("when: n ▸>"), "expression-syntax", "the end"),
    (make_event("when: ok and ▸and ok"), "expression-syntax", "a value"),
    (make_event("when: mode in ▸fast"), "expression-syntax", "[a, b]"),
    (make_event("when: mode == ▸'fast"), "expression-syntax", "never closed"),
    (make_event("when: ▸min(n) > 0"), "expression-syntax", "at least 2"),
    (make_event("when: ▸n"), "type-mismatch", "`n != 0`"),
    (make_event("when: not ▸n"), "type-mismatch", "`n != 0`"),
    (make_event("when: +▸ok > 0"), "type-mismatch", "1 if ok else 0"),
    (make_event("when: ok == ▸1"), "type-mismatch", "`true` or `false`"),
    (make_event("when: note == ▸admin"), "unknown-name", "write `'admin'`"),
    (make_event("when: note == ▸mode"), "type-mismatch", "text is needed"),
    (make_event("when: ▸note < 5"), "type-mismatch", "`==` and `!=`"),
    (make_event("set: {note: ▸args.k + 1}"), "type-mismatch", '`"{args.k + 1}"`'),
    (make_event("set: {note: title if ok else ▸none}"), "type-mismatch", "`'none'`"),
    (make_event("set: {note: title if ▸n else note}"), "type-mismatch", "`n != 0`"),
    (make_event("when: ▸ticket.text == note"), "out-of-scope", "`settles`"),
    (make_event("settles: tell\n    when: ticket.▸txt == note"), "unknown-name", "`text`"),
    (make_event("when: sum(tell.▸text) > 0"), "type-mismatch", "int argument"),
    (make_event("when: sum(▸tell) > 0"), "expression-syntax", "sum(EFFECT.ARGUMENT)"),
    (make_event("when: tell.▸text == note"), "unknown-name", "`ticket.text`"),
    (make_event("by: ▸timer").replace("args: {k: int}", "doc: d"), "wrong-event", "fire: go"),
    (make_event("by: ▸child"), "wrong-event", "`settles: EFFECT`"),
    (make_event("spend: {steps: 1}\n    reset: ▸steps"), "budget-misuse", "separate event"),
    ("fields: {a: int, b: {type: int, initial: ▸a + 1}}", "out-of-scope", "only params"),
    ("waivers: {▸nothing_ded: Known.}", "unknown-name", "`nothing_dead`"),
    ("waivers: {▸terminal_is_final: Known.}", "bad-waiver", "cannot be waived"),
    ("waivers: {nothing_dead: ▸true}", "bad-value", "reason"),
    (make_scenario("{steps: [▸{wait: 5m}]}"), "missing-key", "{send: EVENT, wait: 5m}"),
    (make_scenario("{steps: [{send: go, args: {k: 1}, wait: ▸1 + 1}]}"), "not-constant", "`90s`"),
    ("statuses: {todo: active, doing: {kind: parked, endless: ▸x}}", "wrong-status-kind", "active"),
    (GROUP + "events: {go: {to: ▸g}}", "missing-key", "`initial: a`"),
    (GROUP + "events: {go: {to: ▸a}}", "unknown-name", "`g.a`"),
    (GROUP + "events: {go: {when: status == ▸a}}", "unknown-name", "`g.a`"),
    (GROUP + "events: {go: {when: status == ▸g.aa}}", "unknown-name", "`g.a`"),
    ("statuses: {todo: active, doing: {statuses: ▸{}}}", "bad-value", "at least one"),
    (make_event("when: ▸blob == null"), "type-mismatch", "never tested"),
    (make_event("when: ▸notes > 0"), "type-mismatch", "len(notes)"),
    (make_event("when: len(▸note) > 0"), "type-mismatch", "log"),
    (make_event("when: ▸steps > 0"), "type-mismatch", "`steps.left`"),
    (make_event("when: mode == ▸status"), "type-mismatch", "[fast, slow]"),
    (make_event("when: ▸yes"), "unknown-name", "`true` or `false`"),
    (make_event("when: ▸mots > 0"), "unknown-name", "`most`"),
    (make_event("when: ▸k > 0"), "unknown-name", "`args.k`"),
    (make_event("when: args.▸kk > 0"), "unknown-name", "`k`"),
    (make_event("when: ▸params.most > 0"), "unknown-name", "just `most`"),
    (make_event("when: steps.▸lef > 0"), "unknown-name", "`left`"),
    (make_event("when: status == ▸doign"), "unknown-name", "`doing`"),
    (make_event("when: ▸stauts == todo"), "unknown-name", "`status`"),
    (make_event("when: mode == ▸'fsat'"), "unknown-name", "`fast`"),
    (make_event("when: mode in [fast, ▸todo]"), "unknown-name", "fast, slow"),
    (make_event("when: mode == (fast if ok else ▸'slwo')"), "unknown-name", "`slow`"),
    (make_event("when: ▸mx(n, 1) > 0"), "unknown-name", "`max`"),
    (make_event("when: n // ▸most > 0"), "not-constant", "param"),
    (make_event("when: n % ▸0 > 0"), "not-constant", "positive"),
    (make_event("when: n // ▸zzz > 0"), "unknown-name", "zzz"),
    (make_event("when: backoff(n, ▸n, 9) > 0"), "not-constant", "constants"),
    (make_event("when: ▸old(n) > 0"), "out-of-scope", "invariant"),
    (make_event("when: ▸by == human"), "out-of-scope", "invariant"),
    ("invariants: {i: ▸args.k > 0}", "out-of-scope", "inside an event"),
    ("invariants: {i: old(▸event) == go}", "out-of-scope", "inside `old`"),
    ("fields: {todo: int}\ninvariants: {i: status != ▸todo}", "type-mismatch", "`'todo'`"),
    ("fields: {todo: int}\ninvariants: {i: ▸todo != status}", "type-mismatch", "`'todo'`"),
    ("fields: {a: [x], b: [x, y]}\nevents: {go: {set: {a: ▸b}}}", "type-mismatch", "[x, y]"),
    # Positions in quoted, folded and anchored scalars
    (make_event('when: "ok and ▸okk"'), "unknown-name", "`ok`"),
    (make_event("when: 'mode == ''fast'' and ▸okk'"), "unknown-name", "`ok`"),
    (make_event('when: "mode == \\"fast\\" and ▸okk"'), "unknown-name", "`ok`"),
    (make_event("when: &ok_anchor ok and ▸okk"), "unknown-name", "`ok`"),
    (make_event("when: ok and\n      n > 0 and\n      ▸okk"), "unknown-name", "`ok`"),
    (make_event("when: >- # ok\n      ok and\n\n      n > 0 and ▸okk"), "unknown-name", "`ok`"),
    (make_event("set: {note: 'é 😀 {▸okk}'}"), "unknown-name", "`ok`"),
    # What YAML trips over
    (make_event("when: ▸!ok"), "yaml-tag", "`not ok`"),
    (make_event("when: ▸!ok and n > 0"), "yaml-tag", "`not ok and n > 0`"),
    (make_event("when: ▸! ok"), "yaml-tag", "`not ok`"),
    (make_event("when: ▸!ok && !ok"), "yaml-tag", "`not ok and not ok`"),
    (make_event("set: {ok: ▸!ok}"), "yaml-tag", "`not ok`"),
    (make_event("set: {ok: ▸!ok, n: 1}"), "yaml-tag", "`not ok`"),
    (make_event("set: {n: ▸!!int 1}"), "yaml-tag", "Remove"),
    (make_event("set: {n: ▸min(n, 3), ok: true}"), "split-at-comma", '`"min(n, 3)"`'),
    (make_event("set: {n: ▸min(n, max(1, 2), n)}"), "split-at-comma", '`"min(n, max(1, 2), n)"`'),
    (make_event("set: {n: ▸1,000}"), "split-at-comma", "`1_000`"),
    (make_event("set: {note: ▸Well, who owns it}"), "split-at-comma", '"Well, who owns it"'),
    ("events: {go: {from: ▸todo, doing, to: done}}", "split-at-comma", "`[todo, doing]`"),
    ("fields: {n: int}\nmeasure: [▸min(n, 1), n]", "split-at-comma", '"min(n, 1)"'),
    (make_event("from: ▸*"), "yaml-syntax", "`from: any`"),
    ("events: {go: {from: ▸*, to: done}}", "yaml-syntax", "`from: any`"),
    (make_event("from: ▸'*'"), "unknown-name", "`any`"),
    (make_event("from: ▸*nowhere"), "yaml-syntax", "&nowhere"),
    ("events:\n▸\tgo: {}\n\tstop: {}", "yaml-syntax", "tab"),
    ("events:\n  go:\n    to: done\n  ▸\tfrom: todo", "yaml-syntax", "tab"),
    ("invariants: {i: status in ▸[todo, done]}", "yaml-syntax", '`"status in [todo, done]"`'),
    (make_event("set: {note: tried ▸{n} of {most}}"), "yaml-syntax", "quote"),
    ("doc: ▸'never closed", "yaml-syntax", "Close this quote"),
    ("▸```yaml", "yaml-syntax", "Markdown fence"),
    ("doc:\xa0words\nformat▸: 1", "yaml-syntax", "no-break space"),
    ("format: ▸'1'", "bad-value", "Write `1`"),
    (make_event("set: {ok: ▸!(ok || ok)}"), "yaml-tag", "`not (ok or ok)`"),
    (make_event("when: 'todo' ▸== status"), "yaml-syntax", "the whole of it"),
    ("events:\n  go:\n  to: ▸done", "bad-value", "indent it"),
    ("doc: note▸: this", "yaml-syntax", "quote all"),
    ("doc: a▸\x1bb", "unreadable", "U+001B"),
    # Keys
    (make_event("to: done\n    ▸to: held"), "duplicate-key", "already on line 11"),
    ("fields: {a: int}\n▸fields: {b: int}\ninvariants: {i: b > a}", "duplicate-key", "line 1"),
    (make_event("▸wen: ok"), "unknown-key", "`when`"),
    (make_event("▸guard: ok"), "unknown-key", "`when`"),
    ("▸feilds: {a: int}\ninvariants: {i: a > 0}", "unknown-key", "`fields`"),
    ("▸slots: {a: int}\ninvariants: {i: a > 0}", "unknown-key", "slots"),
    ("fields:\n▸a: int\ninvariants: {i: a > 0}", "unknown-key", "`a`"),
    ("fields: {a: {▸tpye: int}}", "unknown-key", "`type`"),
    ("fields: {a: {type: int, ▸default: 1}}", "unknown-key", "`initial`"),
    ("events: {go: {▸to:done}}", "unknown-key", "space after the colon"),
    ("events: {go: {cases: [{▸args: {k: int}, when: args.k > 0}]}}", "unknown-key", "the event"),
    ("stop: {halt: {▸go_into: held}}", "unknown-key", "go_into"),
    ("stop:\n  ▸halt:\n    when: true", "missing-key", "`to`"),
    ("budgets:\n  ▸b: {limit: 1, unit: u, reconcile: exact}", "missing-key", "`source`"),
    (make_event("emit: ▸tell"), "missing-key", "`text`"),
    (make_event("emit: {tell: {▸txt: hi}}"), "unknown-name", "`text`"),
    (make_event("emit: {tell: ▸hi}"), "bad-value", "mapping"),
    (make_event("to: ▸done\n    cases: [{}]"), "conflicting-keys", "Move it"),
    (make_event("cases: ▸[]"), "bad-value", "at least one"),
    (make_event("from: ▸[]"), "bad-value", "at least one"),
    (make_event("from: ▸todo, doing"), "unknown-name", "`[todo, doing]`"),
    (make_event("from: ▸tood\n    cases: [{}, {}]"), "unknown-name", "`todo`"),
    # Declarations
    ("format: ▸2", "bad-format", "`format: 1`"),
    ("machine: ▸my-machine", "bad-name", "`my_machine`"),
    ("initial: ▸tood", "unknown-name", "`todo`"),
    ("statuses: ▸[todo, doing]", "bad-value", "mapping"),
    ("statuses: ▸{}", "bad-value", "needs a status"),
    ("statuses: {todo: ▸actve, doing: active}", "unknown-name", "`active`"),
    ("statuses: {todo: active, doing: {kind: terminal, waits: ▸x}}", "wrong-status-kind", "active"),
    ("statuses: {todo: active, doing: {kind: active, waits: ▸false}}", "bad-value", "reason"),
    ("statuses: {todo: active, doing: active, ▸any: active}", "bad-name", "`from`"),
    ("fields: {▸max-n: int}\ninvariants: {i: max-n > 0}", "bad-name", "`max_n`"),
    ("fields: ▸[a, b]\ninvariants: {i: a > b}", "bad-value", "mapping"),
    ("fields: {▸status: int}", "bad-name", "another name"),
    ("fields: {a: ▸integer}\ninvariants: {i: a and a > 0}", "unknown-name", "`int`"),
    ("fields: {a: ▸enum}", "unknown-name", "`[a, b]`"),
    ("fields: {a: [x, ▸x]}", "duplicate-name", "twice"),
    ("fields: {a: [x, ▸2]}", "bad-value", '`"2"`'),
    ("fields: {a: {type: [fast], initial: ▸fsat}}", "type-mismatch", "`fast`"),
    ("fields: {a: {type: bool, initial: ▸no}}", "unknown-name", "`true` or `false`"),
    ("fields: {a: {type: int, initial: ▸true}}", "type-mismatch", "an int"),
    ("fields: {a: {type: data, initial: ▸.inf}}", "too-large", "Quote"),
    ("fields: {a: {type: bool, min: ▸0}}", "conflicting-keys", "`min`"),
    ("fields: {a: {type: text, evidence: ▸true}}", "conflicting-keys", "`evidence`"),
    ("params: {a: {type: int, min: 2, max: ▸1, default: 1}}", "bad-value", "below"),
    ("params: {a: {type: int, min: 2, default: ▸1}}", "bad-value", "at least 2"),
    ("params: {a: {type: int, min: ▸1e3}}", "bad-value", "whole number"),
    ("params: {a: ▸log}", "bad-value", "field"),
    ("params: {a: int}\nfields: {▸a: int}", "duplicate-name", "line 1"),
    ("stop: {▸go: {to: held}}", "duplicate-name", "events, stop"),
    ("define: {▸a: b + 1, b: a + a}\ninvariants: {i: 1 // b > a}", "circular-define", "`b`"),
    ("define: {a: ▸zzz}\ninvariants: {i: a and 1 // a > 0}", "unknown-name", "zzz"),
    # Writes
    (make_event("set: {▸most: 1}"), "type-mismatch", "field"),
    (make_event("set: {▸status: done}"), "type-mismatch", "`to`"),
    (make_event("set: {▸notes: 1}"), "type-mismatch", "`append`"),
    (make_event("append: {▸n: 1}"), "type-mismatch", "`set`"),
    (make_event("set: {note: ▸args.k}"), "type-mismatch", "{args.k}"),
    (make_event("set: {note: 'a ▸{blob}'}"), "type-mismatch", "data"),
    (make_event("set: {note: 'a ▸{n'}"), "expression-syntax", "`{{`"),
    (make_event("set: {note: ▸{n}}"), "bad-value", "Quote"),
    (make_event("set: {blob: ▸hello}"), "unknown-name", "Quote"),
    (make_event("set: {blob: 'min(n, ▸mots)'}"), "unknown-name", "`most`"),
    (make_event("append: {notes: {who: ▸args.k}}"), "not-constant", "evaluated"),
    (make_event("append: {notes: [▸n + 1]}"), "not-constant", "evaluated"),
    # Budgets and effects
    (make_event("spend: {▸time: 1}"), "budget-misuse", "`charge`"),
    (make_event("charge: {▸steps: 1}"), "budget-misuse", "`spend`"),
    (make_event("by: world\n    spend: ▸{steps: 1}"), "budget-misuse", "loop event"),
    (make_event("by: human\n    emit: ▸pay"), "budget-misuse", "loop event"),
    (make_event("settles: tell\n    emit: ▸pay"), "budget-misuse", "loop event"),
    (make_event("charge: {time: 1}\n    emit: ▸pay"), "budget-misuse", "loop event"),
    (NAMES + "stop: {halt: {to: held, emit: ▸pay}}", "budget-misuse", "loop event"),
    (f"budgets: {{b: {{{BUDGET}, reconcile: exact, clock: ▸go}}}}", "budget-misuse", "measured"),
    (f"budgets: {{b: {{{BUDGET}, reconcile: measured, clock: ▸go}}}}", "wrong-event", "world"),
    (
        f"budgets: {{b: {{{BUDGET}, reconcile: measured, clock: go}}}}\n"
        "events: {go: {by: ▸wrld, args: {ms: int}}}",
        "unknown-name",
        "`world`",
    ),
    (
        f"budgets: {{b: {{{BUDGET}, reconcile: ▸mesured}}}}\nevents: {{go: {{charge: {{b: 1}}}}}}",
        "unknown-name",
        "`measured`",
    ),
    (
        "budgets: {b: {limit: ▸b.used, unit: u, source: s, reconcile: exact}}",
        "out-of-scope",
        "params and fields",
    ),
    (
        f"budgets: {{b: {{{BUDGET}, reconcile: release}}}}\n"
        "effects: {▸call: {reserve: {b: 1}}}",
        "never-settled",
        "`settles: call`",
    ),
    (
        f"budgets: {{b: {{{BUDGET}, reconcile: release}}}}\n"
        "effects: {call: {reserve: {b: 1}}}\nevents: {go: {settles: ▸cal}}",
        "unknown-name",
        "`call`",
    ),
    (
        "effects: {e: }\nevents: {go: {settles: e, args: {▸ticket: int}}}",
        "duplicate-name",
        "Remove",
    ),
    (
        "effects: {e: {withdraw: ▸{when: true, fire: go}}}",
        "wrong-event",
        "must list `e` in `settles`",
    ),
    # Stop rules, alarms, scenarios and upgrades
    ("stop: {halt: {to: ▸doing}}", "wrong-status-kind", "parked or terminal"),
    ("stop: {halt: {from: ▸done, to: held}}", "wrong-status-kind", "terminal"),
    ("alarms: {a: {after: ▸1h30m}}", "bad-value", "`90s`"),
    ("alarms: {a: {after: ▸5 minutes}}", "bad-value", "`90s`"),
    ("alarms: {a: {fire: ▸go}}\nevents: {go: {by: world}}", "wrong-event", "by: loop"),
    ("alarms: {a: {fire: ▸go}}\nevents: {go: {args: {k: int}}}", "wrong-event", "no argument"),
    (make_scenario("{steps: [▸goo]}"), "unknown-name", "`go`"),
    (make_scenario("{steps: [{▸go: {k: 1}}]}"), "unknown-key", "send"),
    (make_scenario("{steps: [{send: go, args: {k: ▸x}}]}"), "type-mismatch", "an int"),
    (make_scenario("{steps: [{send: go, refused: ▸gaurd}]}"), "unknown-name", "`guard`"),
    (make_scenario("{steps: [{send: go, ticket: ▸a}]}"), "bad-value", "[SEQ, INDEX]"),
    (make_scenario("{steps: [▸{send: go, repeat: 2}]}"), "conflicting-keys", "repeat"),
    (make_scenario("{cycle: [{send: go, ticket: ▸[1, 0]}]}"), "conflicting-keys", "no ticket"),
    ("params: {p: int}\nscenarios: {▸s: {steps: []}}", "missing-key", "{p: ...}"),
    (
        "params: {p: {type: int, min: 1}}\nscenarios: {s: {params: {p: ▸0}, steps: []}}",
        "bad-value",
        "at least 1",
    ),
    (
        "events: {a: {}}\nstop: {b: {when: false, to: done}}\n"
        "upgrade: {renamed: {events: {▸b: a}}}",
        "duplicate-name",
        "still a `reason`",
    ),
    ("fields: {a: int}\nupgrade: {dropped: {fields: ▸a}}", "duplicate-name", "still"),
    ("fields: {ab: int}\nupgrade: {renamed: {fields: {x: ▸abb}}}", "unknown-name", "`ab`"),
]


def find_marks(text):
    lines = enumerate(text.split("\n"), 1)
    return [(row, line.index("▸") + 1) for row, line in lines if "▸" in line]


@pytest.mark.parametrize(
    ("body", "code", "advice"),
    MISTAKES,
    ids=[mistake[0].partition("▸")[2][:24] for mistake in MISTAKES],
)
def test_one_mistake_is_one_error(body, code, advice):
    marked = make_spec_text(body)
    text = marked.replace("▸", "")
    errors = collect_errors(text)
    assert [(e.code, e.line, e.column) for e in errors] == [(code, *find_marks(marked)[0])], errors
    assert advice in errors[0].message
    assert errors[0].source == text.split("\n")[errors[0].line - 1]
    assert collect_errors("\ufeff" + text.replace("\n", "\r\n")) == errors


def test_all_errors_come_at_once_in_order():
    marked = make_spec_text("""
        fields:
          n: int
          ok: ▸boolean
          ▸n: int
        events:
          a: {from: ▸*, to: doing}
          b: {when: ▸!ok}
          c: {set: {n: ▸min(n, 3)}}
          d: {when: n > 0 ▸&& ok}
          e: {▸too: done}
          f: {when: ▸n}
          g: {when: status in ▸[todo, doing]}
          h: {to: ▸dne}
    """)
    assert [(e.line, e.column) for e in collect_errors(marked.replace("▸", ""))] == find_marks(
        marked
    )


def test_each_mistake_in_one_expression_is_reported():
    assert len(collect_errors(make_spec_text("invariants: {i: aaa > 0 and bbb > 0}"))) == 2


def test_an_aliased_mistake_is_reported_once():
    assert len(collect_errors(make_spec_text("events: {a: &same {to: dne}, b: *same}"))) == 1


def test_missing_sections_are_named():
    errors = collect_errors("format: 1\ninitial: a\nevents: {go: {to: a}}\n")
    assert [(e.code, e.message.split("`")[1]) for e in errors] == [
        ("missing-key", "machine"),
        ("missing-key", "statuses"),
    ]


@pytest.mark.parametrize("text", ["", "# only\n", "---\n", "[a]", "words", "jobs: {a: b}", "{}"])
def test_a_file_that_holds_no_spec(text):
    assert [e.code for e in collect_errors(text)] == ["no-spec"]


def test_a_second_document_is_not_ignored():
    assert [e.code for e in collect_errors(make_spec_text() + "---\n" + make_spec_text())] == [
        "yaml-syntax"
    ]


def test_other_encodings_are_refused_at_the_character():
    [error] = collect_errors(
        make_spec_text("machine: m\ndoc: é café").encode().replace(b"f\xc3\xa9", b"f\xe9")
    )
    assert (error.code, error.line, error.column) == ("unreadable", 2, 11)


@pytest.mark.parametrize("name", ["missing.yaml", ""])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(SpecError, match="1:1: unreadable"):
        load(tmp_path / name)


def test_messages_are_short_and_printable():
    [error] = collect_errors(make_spec_text(f'initial: "\\e[2J\\n{"x" * 5000}"'))
    assert error.message.isprintable()
    assert len(error.message) < 600
