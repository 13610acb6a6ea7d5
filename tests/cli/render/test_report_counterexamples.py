"""How the report shows counterexamples, in headless Chromium."""

from textwrap import indent

import pytest
from support.cli import ROOT, invoke_cli
from support.reports import get_highlights, get_texts, press_keys

from statebound.language import loads

FAILING = """
format: 1
machine: failing
params: {cap: {type: int, min: 2, max: 2, default: 2}}
fields: {tries: {type: int, max: 2}, best: {type: int, evidence: true}, unrelated: bool}
define: {is_over: tries > cap}
initial: working
statuses: {working: active, stuck: active, done: terminal}
events:
  retry: {from: working, when: tries < 3, set: {tries: tries + 1, best: 1 - best}}
  stall: {from: working, to: stuck}
  finish: {when: status == working or tries > 0, to: done}
invariants:
  within_cap: not is_over
  steady: tries <= old(tries)
scenarios:
  mistaken: {steps: [retry, {send: retry, expect: tries == 7}, retry]}
"""


def test_the_failing_step_and_values_are_marked(page, open_report):
    open_report(FAILING, 1)
    expected = {
        "invariant:within_cap": ["is_over true", "tries 3", "cap 2"],
        "invariant:steady": ["tries 1", "old(tries) 0"],
        "values_in_range": ["tries 3"],
        "evidence_kept": ["old(best) 1", "best 0"],
        "next_action_or_alarm": ["status stuck", "tries 0"],
        "scenario:mistaken": ["tries 2"],
    }
    for check_id, values in expected.items():
        page.select_option("#choice", label=check_id)
        assert get_texts(page, "#values .failing") == []
        page.click("#steps li:has(.failure)")
        assert page.get_attribute("#next", "aria-disabled") == "true"
        assert get_texts(page, "#values .failing") == values
    assert "It fails at step 1, with tries = 1 old(tries) = 0" in get_texts(
        page, ".finding .failure"
    )


def test_the_selector_matches_the_run_after_back(page, open_report):
    def assert_selector_matches_run():
        check_id = page.text_content("#choice option:checked")
        message = page.inner_text(f"#checks tr:has(th:text-is('{check_id}')) strong")
        assert page.inner_text("#outcome") == message

    open_report(FAILING, 1)
    page.select_option("#choice", label="invariant:steady")
    page.click("nav a:text('Checks')")
    page.click("tr:has-text('invariant:within_cap') [data-run]")
    page.go_back()
    assert_selector_matches_run()
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#canvas svg")
    assert_selector_matches_run()


def test_copied_scenarios_are_those_of_check_and_load(page, open_report, tmp_path):
    open_report(FAILING, 1)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    output, scenarios = invoke_cli("check", tmp_path / "spec.yaml").stdout, []
    for index, button in enumerate(page.locator("[data-copy]").all()):
        button.click()
        page.locator("[data-copy]:text-is('Copied')").nth(index).wait_for()
        scenarios.append(page.evaluate("navigator.clipboard.readText()"))
        assert f"\n{scenarios[-1]}" in output
    names = loads(FAILING + "".join(scenarios)).spec.scenarios
    assert len(names) == len(scenarios) + 1
    assert "within_cap_counterexample" in names


def test_without_a_clipboard_the_scenario_is_selected(page, open_report):
    open_report(ROOT / "tests/corpus/lifecycles/endless_rework.yaml", 1)
    page.evaluate("delete Navigator.prototype.clipboard")
    page.click("[data-copy]")
    expected = "bounded_epochs_counterexample:\n  steps: []\n  cycle: [claim, submit, reject]"
    assert page.evaluate("getSelection().toString()").rstrip() == indent(expected, "  ")
    assert page.locator(".failure").count() == 0


def test_a_long_repeat_shows_its_count_and_both_ends(page, open_report):
    spec = (ROOT / "tests/corpus/lifecycles/deep_off_by_one.yaml").read_text()
    open_report(spec.replace("100000", "9000"), 1)
    assert get_texts(page, "#steps .repeated") == [
        "Iteration 1 of 9,000 1 start",
        "2 fail",
        "3-17998 … 8,998 more iterations …",
        "Iteration 9,000 of 9,000 17999 start",
        "18000 fail",
    ]
    page.click("#steps li:has-text('more iterations')")
    assert "attempts 1 → 8999" in get_highlights(page)[2]
    press_keys(page, "End")
    assert page.inner_text("#position") == "Step 18001 of 18001"
    assert "attempts 9000 → 9001" in get_highlights(page)[2]


@pytest.mark.parametrize(("status", "code_count"), [("open", 1), ("a `b` c", 0)])
def test_backticks_are_code_unless_they_are_part_of_a_name(page, open_report, status, code_count):
    events = "{ping: {by: world, emit: [pong]}}" if code_count else "{}"
    open_report(
        f"format: 1\nmachine: m\ninitial: {status}\nstatuses: {{{status}: active}}\n"
        f"effects: {{pong: {{}}}}\nevents: {events}\n",
        1,
    )
    for selector in ("#outcome", "#unproved li", ".finding strong"):
        element = page.locator(selector).first
        if code_count:
            assert element.locator("code").all_inner_texts() == ["renews_epoch"]
            assert "`" not in element.inner_text()
        else:
            assert status in element.inner_text()
