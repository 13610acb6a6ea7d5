"""The report, opened from a file in headless Chromium."""

import json

import pytest
from playwright.sync_api import expect
from support.cli import ROOT, invoke_cli
from support.reports import get_diagram_texts, get_highlights, get_texts, press_keys

from statebound.language import load
from statebound.language.model import BUILT_IN_CHECKS

BUDGETED = """
format: 1
machine: budgeted
fields: {tired: bool}
budgets:
  fuel: {limit: 1, unit: litre, source: the pump, reconcile: exact}
initial: home
statuses: {home: {kind: active, waits: for the weather}, away: active, over: terminal}
events:
  leave: {from: home, to: away, spend: {fuel: 1}}
  back: {from: away, to: home, set: {tired: true}, renews_epoch: a new day}
stop:
  dry: {when: fuel.exhausted, to: over}
scenarios:
  second_trip: {steps: [leave, {send: leave, refused: wrong_status}, back, leave]}
"""


@pytest.mark.parametrize("name", ["card", "agent_loop"])
def test_a_shipped_spec(page, open_report, name):
    open_report(ROOT / f"spec/{name}.yaml", 0)
    spec = load(ROOT / f"spec/{name}.yaml").spec
    count = page.locator("#checks .verdict.proved").count()
    assert count == len(BUILT_IN_CHECKS) + len(spec.invariants) + len(spec.possible) + len(
        spec.scenarios
    )
    assert f"All {count} checks are proved" in page.inner_text("#summary")
    for kind in ("active", "parked", "terminal"):
        assert tuple(get_diagram_texts(page, f".box.{kind} .title")) == spec.select_statuses(kind)
    assert sorted(get_diagram_texts(page, "text.stop")) == sorted(rule.name for rule in spec.stop)
    assert get_texts(page, "#stop tbody th") == [rule.name for rule in spec.stop]
    assert get_texts(page, "#budgets tbody th") == list(spec.budgets)
    assert "max_" in page.inner_text("#bound .figures")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert get_diagram_texts(page, ".path") == []

    # Every frame of every run highlights one status of the diagram.
    highlighted = page.evaluate("""() => [...choice.options].slice(1).map((option) => {
        choice.value = option.value;
        choice.onchange();
        return [...steps.children].every((step) => {
            step.click();
            return document.querySelectorAll(".box.current").length === 1;
        });
    })""")
    assert highlighted == [True] * page.locator("#choice optgroup option").count()
    assert len(highlighted) >= len(spec.possible) + len(spec.scenarios) > 0


def test_a_counterexample_is_stepped_through_by_keyboard(page, open_report):
    open_report(ROOT / "tests/corpus/lifecycles/endless_rework.yaml", 1)
    assert "1 violated, 9 proved" in page.inner_text("#summary")
    assert "No bound is known" in page.text_content("#overview")
    assert sorted(get_diagram_texts(page, "text.path")) == ["claim", "reject", "submit"]
    assert "repeats for ever" in page.inner_text("#steps")
    assert get_highlights(page) == (["todo"], [], [])
    press_keys(page, "ArrowLeft", "ArrowRight")
    claimed = (["in_progress"], ["claim"], ["status todo → in_progress", "attempts 0 → 1"])
    assert get_highlights(page) == claimed
    assert page.locator(".arrow.current").count() == 1
    press_keys(page, "End", "ArrowRight")
    changes = ["status in_review → todo", "delivery_round 0 → 1", "attempts 1 → 0"]
    assert get_highlights(page) == (["todo"], ["reject"], changes)
    assert page.inner_text("#position") == "Step 3 of 3"
    page.click("#back")
    press_keys(page, "ArrowLeft")
    assert get_highlights(page) == claimed
    press_keys(page, "Home")
    assert get_highlights(page) == (["todo"], [], [])


def test_an_overlap_leads_to_a_run_in_which_both_rules_hold(page, open_report):
    rules = {"win": {"when": "n >= 2", "to": "won"}, "lose": {"when": "n >= cap", "to": "lost"}}
    spec = {"format": 1, "machine": "m", "params": {"cap": {"type": "int", "min": 1}}}
    spec |= {"fields": {"n": "int"}, "initial": "on", "stop": rules}
    spec |= {"statuses": {"on": "active", "won": "terminal", "lost": "terminal"}}
    open_report(json.dumps(spec | {"events": {"go": {"set": {"n": "n + 1"}}}}), 0)
    page.locator("#stop button", has_text="lose").press("Enter")
    press_keys(page, "ArrowDown", "ArrowDown")
    status, moves, _ = get_highlights(page)
    assert (status, sorted(moves)) == (["won"], ["win", "↻ go"])
    assert {"cap 2", "n 1 → 2"} <= set(get_texts(page, "#values tr"))


def test_assumptions_refusals_and_denials(page, open_report):
    open_report(BUDGETED, 0)
    assert "2 assumptions" in page.inner_text("#summary")
    waits, renews = get_texts(page, "#assumptions tbody tr")
    assert waits.endswith("status == home for the weather")
    assert renews.startswith("back starts a new epoch")
    assert get_texts(page, "#budgets tbody tr") == [
        "fuel 1 litre the pump exact: spent at once deny: the budget is exhausted"
    ]
    page.click("#overview button")
    press_keys(page, "ArrowRight", "ArrowRight")
    assert get_highlights(page) == (["away"], [], [])
    assert "refused: wrong_status" in page.inner_text("[aria-current]")
    press_keys(page, "End")
    assert get_highlights(page)[:2] == (["over"], ["dry"])
    assert "fuel.exhausted false → true" in get_highlights(page)[2]
    assert "denied" in page.inner_text("[aria-current]")


def test_unknown_never_reads_as_proved(page, open_report):
    open_report(ROOT / "tests/corpus/lifecycles/hailstone.yaml", 3, "--effort", "0.1")
    assert page.title() == "hailstone: unknown"
    assert "does not pass" in page.inner_text("#summary")
    assert "unknown bounded_epochs" in get_texts(page, "#unproved li")[0]
    for finding in get_texts(page, ".finding.unknown"):
        assert "may be true or false" in finding
        assert "counterexample" not in finding
    assert "`" not in page.inner_text("main")
    assert "--effort" in get_texts(page, ".finding code")


def test_markup_stays_text(page, open_report, markup_spec, markup_texts):
    open_report(markup_spec, 1)
    assert page.text_content("#doc") == " ".join(markup_texts)
    assert "".join(get_diagram_texts(page, ".box.active .title")).replace(" ", "") == "".join(
        markup_texts
    ).replace(" ", "")
    for section in ("#budgets", "#assumptions", "#events", "#bound"):
        assert all(text in page.text_content(section) for text in markup_texts)
    assert markup_spec.name in page.inner_text("footer")
    page.select_option("#choice", label=f"scenario:{markup_texts[0]}")
    press_keys(page, "ArrowRight")
    assert json.dumps(markup_texts[0]) in get_texts(page, ".changed")[-1]
    press_keys(page, *["ArrowRight"] * len(markup_texts))
    assert get_highlights(page)[0] == ["done"]
    assert page.locator("img, [onfocus], [autofocus]").count() == 0
    assert page.locator("script").count() == 3


def test_the_policy_stops_an_injected_script(browser, tmp_path):
    out = tmp_path / "report.html"
    invoke_cli("report", ROOT / "tests/corpus/lifecycles/endless_rework.yaml", "--out", out)
    out.write_bytes(out.read_bytes().replace(b"<h1>", b"<script>window.hit = 1</script><h1>"))
    page = browser.new_page(offline=True)
    page.goto(out.as_uri())
    page.wait_for_selector("#canvas svg")
    assert page.evaluate("window.hit") is None


def make_chain_spec(size):
    statuses = {f"s{n}": "active" for n in range(size - 1)} | {f"s{size - 1}": "terminal"}
    events = {f"e{n}": {"from": f"s{n}", "to": f"s{n + 1}"} for n in range(size - 1)}
    parts = {"statuses": statuses, "events": events, "invariants": {"goes_on": "status.active"}}
    return json.dumps({"format": 1, "machine": "chain", "initial": "s0"} | parts)


def test_a_large_diagram_follows_the_run_and_zooms(page, open_report):
    def is_in_view(selector):
        box, view = (page.locator(s).first.bounding_box() for s in (selector, "#canvas"))
        return view["y"] <= box["y"] <= view["y"] + view["height"]

    open_report(make_chain_spec(200), 1)
    assert len(get_diagram_texts(page, ".box")) == 200
    assert not is_in_view(".box.terminal")
    view_box = page.get_attribute("#canvas svg", "viewBox")
    page.hover("#canvas")
    page.mouse.wheel(0, 600)
    expect(page.locator("#canvas svg")).not_to_have_attribute("viewBox", view_box, timeout=60_000)
    assert (is_in_view(".box.active"), page.evaluate("scrollY")) == (False, 0)
    press_keys(page, "End")
    assert (is_in_view(".box.active"), is_in_view(".box.terminal")) == (False, True)
    page.click("#fit")
    assert (is_in_view(".box.active"), is_in_view(".box.terminal")) == (True, True)


def test_a_huge_diagram_is_drawn_on_request(page, open_report):
    open_report(make_chain_spec(602), 1, wait_for="#draw")
    press_keys(page, "End")
    assert get_highlights(page) == ([], [], ["status s600 → s601", "reason none → e600"])
    assert page.locator("#steps li").count() == 102
    assert "501 more steps" in page.inner_text("#steps")
    page.click("#draw")
    page.wait_for_selector(".box.terminal.current", timeout=120_000)


def test_every_sender_between_the_same_two_statuses(page, open_report):
    events = {
        f"{by}_{to}": {"by": by, "from": source, "to": to}
        for by in ("loop", "world", "human")
        for source, to in ("ab", "ba")
    }
    parts = {"statuses": {"a": "active", "b": "parked"}, "events": events}
    parts |= {"params": {"halt": "bool"}, "stop": {"rule": {"when": "halt", "to": "b"}}}
    open_report(json.dumps({"format": 1, "machine": "m", "initial": "a"} | parts), 1)
    assert sorted(get_diagram_texts(page, ".label text")) == sorted([*events, "rule"])


def test_the_verdicts_need_no_script(browser, tmp_path):
    out = tmp_path / "report.html"
    invoke_cli("report", ROOT / "tests/corpus/lifecycles/endless_rework.yaml", "--out", out)
    page = browser.new_page(offline=True, java_script_enabled=False)
    page.goto(out.as_uri())
    assert "can repeat for ever" in page.inner_text("#checks")
