"""The index of names that the language server uses."""

import pytest
from support.corpus import CORPUS, ROOT
from support.small_specs import make_spec_text

from statebound.language import loads
from statebound.language.loader.index import SpecIndex, list_completions

SPECS = [path for path in CORPUS if path.parent.name == "language"]
SPECS += [ROOT / "spec/agent_loop.yaml", ROOT / "spec/card.yaml"]
DECLARATIONS = """
fields: {n: int, mode: [fast, slow]}
budgets: {gas: {limit: 5, unit: u, source: s, reconcile: exact}}
effects: {call: {args: {size: int}}}
statuses: {todo: active, g: {statuses: {a: active, b: terminal}}}
events:
  go:
    args: {k: int}
    settles: call
"""


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_renaming_every_declaration_leaves_a_spec_of_the_same_structure(path):
    text = original = path.read_text()
    occurrences = SpecIndex(text, str(path)).occurrences
    for start in sorted(
        {o.start for o in occurrences if o.declaration.kind != "key"}, reverse=True
    ):
        text = f"{text[:start]}x_{text[start:]}"
    renamed = loads(text, path).spec
    assert all(name.startswith("x_") for name in (*renamed.events, *renamed.statuses))
    assert repr(renamed).replace("x_", "").count("Var(") == repr(loads(original, path).spec).count(
        "Var("
    )


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("when: gas.|", {"limit", "used", "held", "left", "overrun", "exhausted"}),
        ("when: args.|", {"k", "ticket"}),
        ("when: 1 < min(2, ticket.s|", {"size"}),
        ("when: sum(call.|) > 0", {"size"}),
        ("when: status == g.|", {"a", "b"}),
        ("to: |", {"todo", "g", "g.a", "g.b"}),
        ("set: {|", {"n", "mode"}),
        ("set: {mo|: fast}", {"n", "mode"}),
        ("emit: {call: {|}}", {"size"}),
    ],
)
def test_completions_are_the_names_that_fit(line, expected):
    assert set(complete_line(line)) == expected


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("wh|", "when"),
        ("when: mode == |", "slow"),
        ("when: n < |", "args.k"),
        ("set: {n: 1 if |}", "mode"),
    ],
)
def test_completions_include_keys_values_and_arguments(line, word):
    assert word in complete_line(line)


def complete_line(line):
    text = make_spec_text(f"{DECLARATIONS}    {line}")
    return list_completions(text.replace("|", ""), "", text.index("|"))
