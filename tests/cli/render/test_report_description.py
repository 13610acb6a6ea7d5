"""Groups, timers, quotas and children in the report, in headless Chromium."""

from support.cli import write_file
from support.reports import ORDER_SPEC, get_diagram_texts, get_highlights, get_texts, press_keys

PARENT = """
format: 1
machine: parent
initial: waiting
statuses: {waiting: {kind: active, entry: {emit: run_job}}, done: terminal}
effects: {run_job: {child: job.yaml}}
events: {ended: {by: child, settles: run_job, to: done}}
"""


def test_the_tables_describe_the_spec(page, open_unchecked_report):
    open_unchecked_report(ORDER_SPEC)
    expected = {
        "#statuses": [
            "forward group starts in forward.reserving on entry retries = max_retries"
            " on exit emits notify",
            "↳ forward.payment.capturing active on entry emits notify",
            "serving active endless A person ends it.",
            "captured parked waits Few are refunded.",
            "retries int max_retries",
        ],
        "#budgets": ["calls 5 call here exact: spent at once refuse: only that request fails"],
        "#events": [
            "poll timer forward.payment.authorizing stays resets calls",
            "expire timer forward expired",
            "ended child serving captured settles run_worker; charges tokens",
        ],
        "#children": [
            "run_worker worker proved worker.yaml tokens, up to args.max_tokens ended"
            " sends revoke when is_closing"
        ],
    }
    for section, rows in expected.items():
        assert set(rows) <= set(get_texts(page, f"{section} tr"))
    assert get_texts(page, "#events tr")[-1].endswith(
        "ttl seconds reserved expire (timed in proofs)"
    )


def test_groups_are_nested_boxes(page, open_unchecked_report):
    def contains_box(outer, inner):
        a, b = (
            page.locator(f"#canvas {each} rect").first.bounding_box() for each in (outer, inner)
        )
        sides = (("x", "width"), ("y", "height"))
        return all(a[p] < b[p] and b[p] + b[size] < a[p] + a[size] for p, size in sides)

    open_unchecked_report(ORDER_SPEC)
    forward, payment = ".cluster:has-text('forward')", ".cluster:has-text('payment')"
    assert contains_box(forward, payment)
    assert contains_box(payment, ".box:has-text('capturing')")
    assert contains_box(forward, ".box:has-text('reserving')")
    assert not contains_box(payment, ".box:has-text('reserving')")
    assert get_diagram_texts(page, ".actions text") == ["entry: set retries", "exit: emit notify"]


def test_a_run_shows_the_clock_and_no_ghost_variable(page, open_unchecked_report):
    open_unchecked_report(ORDER_SPEC)
    page.click("#overview button")
    assert get_texts(page, "#steps .clock") == ["0s", "0s", "1m", "2m", "3m", "3m20s"]
    assert get_texts(page, "#steps .iteration") == [f"Iteration {n} of 3" for n in (1, 2, 3)]
    press_keys(page, "ArrowRight", "ArrowRight")
    assert get_highlights(page) == (["authorizing"], ["↻ timer: poll after 1m"], [])
    assert "wait 20s, authorized" in page.inner_text("#steps")
    assert "elapsed" not in page.inner_text("#player")


def test_parent_and_child_link_to_each_other_and_have_their_own_runs(page, open_unchecked_report):
    open_unchecked_report(ORDER_SPEC)
    page.click("#overview button")
    page.click("#fit")
    page.click("#canvas a")
    assert page.inner_text(":target h1") == "worker"
    page.click("#worker-overview button")
    press_keys(page, "End")
    assert get_texts(page, ".position") == ["Step 0 of 5", "Step 2 of 2"]
    assert page.text_content("#worker-canvas .box.current .title") == "done"
    page.click("#worker-top .relatives a")
    assert page.inner_text(":target h1") == "order"
    ids = page.eval_on_selector_all("[id]", "(elements) => elements.map(({ id }) => id)")
    links = page.eval_on_selector_all("a", "(links) => links.map((a) => a.getAttribute('href'))")
    assert len(ids) == len(set(ids))
    assert {link.removeprefix("#") for link in links} <= set(ids)


def test_markup_stays_text(page, open_unchecked_report, nested_markup_spec, markup_texts):
    open_unchecked_report(nested_markup_spec)
    assert get_diagram_texts(page, ".cluster text") == markup_texts
    for section in ("#statuses", "#events"):
        assert [text for text in markup_texts if text not in page.text_content(section)] == []
    assert "<img src=x onerror=window.hit=1>/*a*" in page.text_content("#children")
    assert str(nested_markup_spec.parent) not in page.content()
    assert page.locator("img, [onfocus], [autofocus]").count() == 0


def test_a_parent_does_not_pass_if_its_child_fails(page, open_report, tmp_path):
    child = ORDER_SPEC.with_name("worker.yaml").read_text()
    write_file(tmp_path / "job.yaml", f"{child}invariants: {{never_ends: status.active}}\n")
    open_report(PARENT, 1)
    assert page.title() == "parent: violated"
    assert page.locator("#checks .verdict:not(.proved)").count() == 0
    assert "does not pass" in page.inner_text("#summary")
    assert "proved" not in page.inner_text("#summary")
    page.click("#unproved a")
    assert "invariant:never_ends" in page.inner_text(":target .unproved")
    assert "job.yaml:" in page.inner_text("#worker-checks .finding")
