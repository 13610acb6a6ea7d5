"""The examples and links of README.md and docs/ are real. doc_pages.py has the conventions."""

import re

import pytest
from support.doc_pages import FENCE, ROOT, run_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Its examples are wrong on purpose. tests/cli/commands/test_explain.py runs each of them.
WRITTEN_FROM_TABLES = ROOT / "docs/codes.md"


def parametrize_pages(paths):
    return pytest.mark.parametrize("page", paths, ids=lambda path: path.stem)


@parametrize_pages([page for page in PAGES if page != WRITTEN_FROM_TABLES])
def test_examples(page, tmp_path):
    run_page(page.read_text(encoding="utf-8"), tmp_path, page.name)


def read_prose(page):
    return re.sub(FENCE, "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def find_anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", read_prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@parametrize_pages(PAGES)
def test_links(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", read_prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in find_anchors(target)):
            broken.append(link)
    assert broken == []
