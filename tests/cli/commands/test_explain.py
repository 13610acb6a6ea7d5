"""Every code is explained, and every example does what its entry says."""

import re
from typing import get_args

import pytest
from support.cli import ROOT, invoke_cli

from statebound.language import SpecError, loads
from statebound.language.codes import TABLES, load_table
from statebound.language.core import REFUSAL_CODES
from statebound.language.diagnostics import Code
from statebound.language.interpreter import Refused, apply_event
from statebound.language.replay import replay_trace, resolve_arguments
from statebound.language.trace import Trace
from statebound.verify.check import check

ERRORS, CHECKS, REFUSALS = map(load_table, ("errors", "checks", "refusals"))


def run_explain(*args):
    return invoke_cli("explain", *args)


def test_every_error_and_refusal_has_an_entry():
    assert tuple(ERRORS.entries) == get_args(Code)
    assert tuple(REFUSALS.entries) == REFUSAL_CODES


@pytest.mark.parametrize("code", ERRORS.entries)
def test_error_examples(code):
    entry = ERRORS.entries[code]
    wrong, right = (e if entry.whole else ERRORS.spec(e) for e in (entry.wrong, entry.right))
    with pytest.raises(SpecError) as caught:
        loads(wrong.replace("␛", "\x1b"), "job.yaml")
    assert [error.code for error in caught.value.diagnostics] == [code]
    assert loads(right, "job.yaml").spec.name == "job"


def get_verdicts(text):
    checks = check(loads(text, "job.yaml")).checks
    return {re.sub(":.*", ":NAME", result.id): result.verdict for result in checks}


def test_every_check_has_an_entry():
    own = "invariants: {i: true}\npossible: {p: true}\n"
    own += "scenarios: {s: {params: {depth: 0}, steps: []}}\n"
    own += CHECKS.entries["bounded_depth"].right
    assert get_verdicts(CHECKS.spec(own)) == dict.fromkeys(CHECKS.entries, "proved")


@pytest.mark.parametrize("code", CHECKS.entries)
def test_check_examples(code):
    entry = CHECKS.entries[code]
    wrong = get_verdicts(CHECKS.spec(entry.wrong))
    assert {id: v for id, v in wrong.items() if v != "proved"} == {code: "violated"}
    assert set(get_verdicts(CHECKS.spec(entry.right)).values()) == {"proved"}


@pytest.mark.parametrize("code", REFUSALS.entries)
def test_refusal_examples(code):
    def get_outcome(example):
        machine = loads(REFUSALS.spec(example))
        *before, send = machine.spec.scenarios["example"].trace.steps
        state = list(replay_trace(machine, Trace({}, tuple(before))))[-1].state
        try:
            last = apply_event(
                machine, state, send.event, resolve_arguments(machine, state, send), send.by
            )
        except Refused as refusal:
            return refusal.code
        return "denied" if last.denied else "applied"

    entry = REFUSALS.entries[code]
    assert (get_outcome(entry.wrong), get_outcome(entry.right)) == (code, "applied")


def test_the_page_is_current():
    page = (ROOT / "docs/codes.md").read_text(encoding="utf-8")
    assert run_explain("--markdown").stdout == page, "statebound explain --markdown > docs/codes.md"


def test_every_code_is_listed():
    listed = run_explain().stdout.split()
    assert all(code in listed for name in TABLES for code in load_table(name).entries)


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        ("unknown-name", "unknown-name"),
        ("Bounded-Epochs", "bounded_epochs"),
        ("invariant:my own", "invariant:NAME"),
        ("scenario", "scenario:NAME"),
        ("busy", "busy"),
    ],
)
def test_one_code(typed, code):
    result = run_explain(typed)
    assert (result.exit_code, result.stdout.split("\n")[0]) == (0, code)
    assert "\nWrong:\n" in result.stdout
    assert "\nRight:\n" in result.stdout


def test_an_unknown_code_gets_a_suggestion():
    result = run_explain("unkown-name")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Did you mean unknown-name?" in result.stderr


def test_every_code_that_generated_code_or_the_loop_raises_is_explained():
    sources = [*ROOT.glob("codegen/*/templates/*"), *ROOT.glob("runtime/**/*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    raised = set(re.findall(r'[Rr]efused\(\s*"(\w+)"', text))
    assert {"unsafe_integer", "stale"} <= raised
    for code in raised:
        assert run_explain(code).stdout.startswith(f"{code}\n\n")
