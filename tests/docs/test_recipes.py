"""What docs/recipes.md says goes wrong without a part of a recipe does go wrong."""

import pytest
from support.doc_pages import ROOT, parse_blocks

from statebound.language import loads
from statebound.verify.check import check

PAGE = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "violated"),
    [
        ("to: sending, set: {failures: 0}", "to: sending", "parked_has_exit"),
        ("failures >= max_attempts", "failures < 0", "bounded_epochs"),
        (", fire: time_out", "", "next_action_or_alarm"),
        ("query: {spend: {queries: 1}}", "query: {}", "bounded_epochs"),
        ("by: human, set: {cancelling: true}", "by: human, to: cancelled", "budgets_hold"),
        (
            "deadline: {after: 1h",
            "deadline: {when: status == sleeping, after: 1h",
            "bounded_epochs",
        ),
        ("min: 1, default: 30}", "min: 0, default: 30}", "bounded_epochs"),
        ("ttl_seconds * 2 // 3", "200", "invariant:renewal_is_tried_first"),
        (" - sum(refund.cents)", "", "invariant:never_above_the_capture"),
        ("ticket.attempt + 1", "ticket.attempt", "bounded_epochs"),
        ("reset: messages, ", "", "scenario:the_next_day_has_room"),
        ("reopen: {by: human", "reopen: {by: world", "parked_needs_human"),
        ("renews_epoch: A connection", "# A connection", "bounded_epochs"),
    ],
)
def test_a_recipe_needs_its_parts(old, new, violated):
    [recipe] = [block.text for block in parse_blocks(PAGE) if old in block.text]
    verdicts = {c.id: c.verdict for c in check(loads(recipe.replace(old, new))).checks}
    assert verdicts[violated] == "violated"
