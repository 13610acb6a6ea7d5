"""The test of the pages fails when a page is wrong."""

import pytest
from support.doc_pages import run_page

ENDLESS = "format: 1\nmachine: m\ninitial: a\nstatuses: {a: active}\nevents: {spin: {}}\n"
SAVED = "<!-- file: a.txt -->\n```text\none\ntwo\n```\n"

# A page template, a value with which it passes, and one with which it fails.
CASES = [
    ("```console\n$ echo one two\n%s\n```", "one ...", "one"),
    ("```console\n$ seq 4\n1\n...\n%s\n```", "4", "3"),
    ("```console\n$ %s\n$ true\n```", "true", "false | cat"),
    ("<!-- exit: 1 -->\n```console\n$ %s\n```", "false", "true"),
    ("- item\n\n  ```sh\n  %s\n  true\n  ```", "true", "false"),
    ("```python\nx = 1\n```\n```python\nassert x == %s\n```", "1", "2"),
    ("```python\nprint(7)\n```\n<!-- prints -->\n```text\n%s\n```", "7", "8"),
    ("<!-- output: echo 7 -->\n```mermaid\n%s\n```", "7", "8"),
    ("%s\n```yaml\n" + ENDLESS + "```", "<!-- violates: bounded_epochs -->", ""),
    ("```yaml\nset: %s\n```", "{a: 1}", "{a: 1"),
    ("```json\n%s\n```", "[1]", "[1,]"),
    (
        SAVED + "<!-- patch: a.txt -->\n```diff\n-%s\n+2\n```\n<!-- run: grep 2 a.txt -->",
        "two",
        "wo",
    ),
    ("<!-- from: pyproject.toml -->\n```toml\n[project]\nname = %s\n```", '"statebound"', "x"),
    ("<!-- tested in: %s -->\n```sql\nselect\n```", "tests/support/doc_pages.py", "tests/none.py"),
    ("%s\n```rust\nfn\n```", "<!-- not run: no compiler -->", ""),
    ("%s\n<!-- run: test ! -e spec -->", "<!-- start: empty -->", ""),
]


@pytest.mark.parametrize(("page", "right", "wrong"), CASES, ids=range(len(CASES)))
def test_a_wrong_page_fails(page, right, wrong, tmp_path):
    run_page(page % right, tmp_path / "right")
    with pytest.raises(AssertionError, match=r"^page:\d+: "):
        run_page(page % wrong, tmp_path / "wrong")
