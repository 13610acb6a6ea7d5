"""Reports in the browser, and a spec with markup in every text that groups and children add."""

import json
from dataclasses import replace

import pytest
from support.cli import JOB, invoke_cli, write_file

from statebound.cli.render.report.page import render_page
from statebound.cli.specs import load_specs
from statebound.verify.results import Check, Report


@pytest.fixture
def open_report(page, tmp_path):
    def open_report(spec, status, *options, wait_for="#canvas svg"):
        if isinstance(spec, str):
            (tmp_path / "spec.yaml").write_text(spec)
            spec = tmp_path / "spec.yaml"
        out = tmp_path / "report.html"
        assert invoke_cli("report", spec, "--out", out, *options).exit_code == status
        page.goto(out.as_uri())
        page.wait_for_selector(wait_for, timeout=120_000)

    return open_report


@pytest.fixture
def open_unchecked_report(page, tmp_path):
    """Opens the report of a spec without running the prover. Its only checks are its scenarios."""

    def open_unchecked_report(path):
        family = []
        [result] = load_specs([path])
        assert result.errors == ()
        for member in result.list_family():
            checks = [Check(f"scenario:{name}", "proved") for name in member.machine.spec.scenarios]
            family.append(replace(member, report=Report(tuple(checks), (), (), {})))
        (tmp_path / "report.html").write_text(render_page(family), encoding="utf-8")
        page.goto((tmp_path / "report.html").as_uri())
        for canvas in page.locator(".canvas").all():
            canvas.locator("svg").or_(canvas.get_by_text("failed (")).wait_for(timeout=120_000)
            assert "The layout failed" not in canvas.text_content()

    return open_unchecked_report


@pytest.fixture
def nested_markup_spec(markup_texts, tmp_path):
    """Has a group and a timer named by each text, and a child at a path with markup."""
    child_path = '<img src=x onerror=window.hit=1>/*a* "b" `c` \\N.yaml'
    write_file(tmp_path / child_path, JOB)
    action = {"set": {"note": markup_texts[0]}}
    groups = {
        name: {"initial": "a", "entry": action, "statuses": {"a": "active", "b": "active"}}
        for name in markup_texts
    }
    spec = {
        "format": 1,
        "machine": "hostile",
        "fields": {"note": "text"},
        "initial": markup_texts[0],
        "statuses": groups | {"done": "terminal"},
        "effects": {"run_job": {"child": child_path}},
        "events": {
            "start": {"emit": ["run_job"]},
            "ended": {"by": "child", "settles": "run_job"},
            "expire": {"by": "timer", "from": markup_texts[1], "to": "done"},
        },
        "alarms": {
            name: {"after": f"1 if note == {markup_texts[1]!r} else 2", "fire": "expire"}
            for name in markup_texts
        },
        "scenarios": {"slow": {"steps": [{"send": "start", "wait": 1}]}},
    }
    write_file(tmp_path / "parent.yaml", json.dumps(spec, ensure_ascii=False, indent=1))
    return tmp_path / "parent.yaml"
