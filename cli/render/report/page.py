"""The report as one HTML page, with an article for a spec and for each of its descendants."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

lazy import jinja2

from ....language.expr import TRUE
from ....language.formatting import format_expression
from ....language.model import Spec
from ...specs import SpecResult
from ..durations import format_delay
from ..text import end_sentence
from ..traces import format_value
from .article import build_articles

_GENERATOR_TAG = b'<meta name="generator" content="statebound report">'
_ASSET_DIRECTORY = files("statebound.cli") / "templates" / "report"
_SCRIPT_NAMES = ("layout", "routes", "viewport", "diagram", "player", "main")


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _GENERATOR_TAG in file.read(400)


def render_page(family: Sequence[SpecResult]) -> str:
    """Render the checked results of a spec, which is first, and of its descendants."""
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "expression": format_expression,
        "value": format_value,
        "sentence": end_sentence,
        "delay": format_delay,
        "statuses": _format_statuses,
    }
    articles, style = build_articles(family), _read_asset("page.css")
    own_scripts = (_read_asset(f"{name}.js") for name in _SCRIPT_NAMES)
    scripts = [_read_dagre(), "\n".join(('"use strict";', *own_scripts))]
    return environment.get_template("page.html.jinja").render(
        articles=articles,
        data=[article.build_data() for article in articles.values()],
        always=TRUE,
        style=style,
        scripts=scripts,
        # The policy blocks every request, and every script or style but these.
        policy=f"default-src 'none'; style-src {_compute_csp_hash(style)};"
        f" script-src {' '.join(map(_compute_csp_hash, scripts))}",
    )


def _read_asset(*path: str) -> str:
    return _ASSET_DIRECTORY.joinpath(*path).read_text(encoding="utf-8")


def _read_dagre() -> str:
    """Return dagre with its licence, without the references to external files."""
    code = _read_asset("dagre", "dagre.min.js").partition("\n/*! For license")[0]
    return f"/* dagre\n\n{_read_asset('dagre', 'LICENSE')}*/\n{code}"


def _compute_csp_hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _format_statuses(names: tuple[str, ...], spec: Spec) -> str:
    """Format the sources of a case or stop rule, with a group's name for all of its leaves."""
    remaining, non_terminal = set(names), set(spec.select_statuses("active", "parked"))
    groups = []
    if len(names) > 1 and remaining == set(spec.select_statuses("active")):
        return "any active"
    if len(names) > 1 and remaining == non_terminal:
        return "any"
    for group in sorted(spec.groups.values(), key=lambda group: -len(group.leaves)):
        leaves = non_terminal.intersection(group.leaves)
        if len(leaves) > 1 and leaves <= remaining:
            groups.append(group.name)
            remaining -= leaves
    return ", ".join([*groups, *(name for name in names if name in remaining)])
