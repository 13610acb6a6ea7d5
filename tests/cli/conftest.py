"""A real browser, and a git repository, and a spec with markup in every text."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.cli import create_repository, isolate_git
from support.postgres import postgres_server, postgres_url  # noqa: F401
from support.stores import clock, location, open_store, store  # noqa: F401

MARKUP_TEXTS = [
    "</script><script>window.hit=1</script>",
    "<img src=x onerror=window.hit=1><!--",
    "\"' onfocus=window.hit=1 autofocus ",
    "{{ 7 * 7 }} {% raw %} ${1+1}",
    "&amp; &#60; #35; %% x; end",
    r"\N \G \n \l \\ a\ ",
    "*a* _b_ `c` [d](e) ~~f~~ __g__",
    "$$x^2$$ fa:fa-car --> |a| ]]>",
    "1. item",
    "- item",
    "style a fill:#f00;",
    "__proto__",
    "日本語 🚦 ↻ שלום",
]


@pytest.fixture(scope="session")
def markup_texts():
    return [text.strip() for text in MARKUP_TEXTS]


@pytest.fixture
def markup_spec(markup_texts, tmp_path):
    """A chain of statuses that ends in a counterexample, with the same texts everywhere else."""
    every = " ".join(markup_texts)
    spec = {
        "format": 1,
        "machine": "hostile",
        "doc": every,
        "params": {"label": {"type": "text", "default": markup_texts[0], "doc": every}},
        "fields": {"note": "text", "pick": markup_texts},
        "budgets": {"fuel": {"limit": 1, "unit": every, "source": every, "reconcile": "exact"}},
        "initial": markup_texts[0],
        "statuses": {name: {"kind": "active", "waits": name} for name in markup_texts}
        | {"done": "terminal"},
        "events": {
            "proto": {
                "doc": every,
                "args": {"note": {"type": "text", "default": ""}},
                "cases": [
                    {"from": source, "to": to, "set": {"note": "args.note"}}
                    for source, to in zip(markup_texts, [*markup_texts[1:], "done"], strict=True)
                ],
            },
            "constructor": {"by": "human", "to": "done"},
            "end": {"by": "world", "from": markup_texts[0]},
        },
        "alarms": {name: {} for name in markup_texts},
        "invariants": {name: {"then": "status != done", "doc": name} for name in markup_texts[:3]},
        "scenarios": {
            markup_texts[0]: {
                "steps": [{"send": "proto", "args": {"note": text}} for text in markup_texts]
            }
        },
    }
    path = tmp_path / "<img src=x onerror=window.hit=1>.yaml"
    path.write_text(json.dumps(spec, ensure_ascii=False, indent=1), encoding="utf-8")
    return path


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The working directory is a git repository whose one commit has spec/job.yaml."""
    isolate_git(tmp_path, monkeypatch)
    create_repository(tmp_path / "repo")
    monkeypatch.chdir(tmp_path / "repo")


# Playwright keeps an event loop running, which must be gone before other areas' tests start one.
@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """An offline page, which must log no error, run no injected code and make no request."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 800})
    page, errors = context.new_page(), []
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or errors.append(request))
    yield page
    assert page.evaluate("window.hit") is None
    context.close()
    assert errors == []
