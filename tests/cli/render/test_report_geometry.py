"""Overflow, zoom, pan and edge routes of the report, in headless Chromium."""

import pytest
from playwright.sync_api import expect
from support.cli import ROOT
from support.reports import ORDER_SPEC, make_grouped_spec

LIST_OVERFLOWS = """() =>
  [...document.querySelectorAll("html, section, section :not(svg *, option, optgroup)")]
    .filter((element) => element.getBoundingClientRect().right > innerWidth
      || element.scrollWidth > element.clientWidth + 1 && element.clientWidth > 0)
    .map((element) => element.outerHTML.slice(0, 80))"""

LIST_HIDDEN_EDGES = """() => {
  const selectAll = (selector) => [...document.querySelectorAll(`#canvas ${selector}`)];
  const boxes = selectAll(":is(.label rect, .shape)").map((e) => [e.getBBox(), e.parentNode]);
  // Labels are in the order of their edges. Only the edge from the start dot has none.
  const [lines, labels, [start]] = [".line", ".label", ".start"].map(selectAll);
  const startIndex = lines.findIndex((line) => {
    const { x, y } = line.getPointAtLength(0);
    return Math.hypot(x - start.cx.baseVal.value, y - start.cy.baseVal.value) < 7;
  });
  labels.splice(startIndex, 0, start);
  return lines.flatMap((line, index) => {
    const length = line.getTotalLength() / 6;
    const points = Array.from({ length }, (_, n) => line.getPointAtLength(6 * n));
    const isCrossed = ({ x, y, width, height }) => points.some(
      (p) => p.x > x + 1 && p.x < x + width - 1 && p.y > y + 1 && p.y < y + height - 1);
    return boxes.filter(([box, owner]) => owner !== labels[index] && isCrossed(box))
      .map(([, owner]) => `${labels[index].textContent} is behind ${owner.textContent}`);
  });
}"""


def assert_no_overflow(page):
    for details in page.locator("details").all():
        details.evaluate("(details) => { details.open = true }")
    for width in (390, 900):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(LIST_OVERFLOWS) == []


def test_no_section_of_a_passing_spec_overflows(page, open_report):
    open_report(ROOT / "spec/card.yaml", 0)
    assert_no_overflow(page)
    assert page.evaluate(LIST_HIDDEN_EDGES) == []


def test_no_section_of_a_failing_spec_overflows(page, open_report, markup_spec):
    open_report(markup_spec, 1)
    assert_no_overflow(page)


@pytest.mark.parametrize(
    "path", [ORDER_SPEC, ROOT / "spec/agent_loop.yaml"], ids=["order", "agent"]
)
def test_no_section_of_a_large_spec_overflows(page, open_unchecked_report, path):
    open_unchecked_report(path)
    assert_no_overflow(page)
    assert page.evaluate(LIST_HIDDEN_EDGES) == []


@pytest.mark.parametrize("seed", range(4))
def test_no_edge_passes_behind_a_label_or_node(page, open_unchecked_report, tmp_path, seed):
    (tmp_path / "m.yaml").write_text(make_grouped_spec(seed))
    open_unchecked_report(tmp_path / "m.yaml")
    assert page.evaluate(LIST_HIDDEN_EDGES) == []


def get_node_box(page):
    """Return the centre and width of one node, in pixels."""
    return page.locator("#canvas .parked .shape").evaluate("""(shape) => {
        const [{ x, y, width, height }, matrix] = [shape.getBBox(), shape.getScreenCTM()];
        const centre = new DOMPoint(x + width / 2, y + height / 2).matrixTransform(matrix);
        return [centre.x, centre.y, width * matrix.a];
    }""")


def test_dragging_pans_and_zoom_is_anchored_and_limited(page, open_unchecked_report):
    open_unchecked_report(ORDER_SPEC)
    page.click("#fit")
    fitted = x, y, width = get_node_box(page)
    canvas = page.locator("#canvas").bounding_box()
    centre = canvas["x"] + canvas["width"] / 2, canvas["y"] + canvas["height"] / 2

    page.mouse.move(x, y)
    view_box = page.get_attribute("#canvas svg", "viewBox")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    # `wheel` returns before the page has handled the event.
    expect(page.locator("#canvas svg")).not_to_have_attribute("viewBox", view_box, timeout=60_000)
    *position, width = get_node_box(page)
    assert (position, width > fitted[2]) == (pytest.approx([x, y], abs=1.5), True)

    page.mouse.down()
    page.mouse.move(*centre, steps=2)
    page.mouse.up()
    page.mouse.move(x, y)
    assert get_node_box(page) == pytest.approx([*centre, width], abs=2)
    page.click("#larger")
    assert get_node_box(page) == pytest.approx([*centre, width * 1.25], abs=3)

    widths = []
    for button in ("#larger", "#smaller"):
        page.eval_on_selector(button, "(button) => { for (let n = 0; n < 40; n++) button.click() }")
        assert page.get_attribute(button, "aria-disabled") == "true"
        widths.append(get_node_box(page)[2])
    assert widths[0] / widths[1] == pytest.approx(3 / 0.25, rel=0.01)
    page.click("#fit")
    assert get_node_box(page) == pytest.approx(fitted)
    page.press("#canvas", "Shift+ArrowRight")
    assert get_node_box(page)[0] == pytest.approx(fitted[0] - 60, abs=1)
