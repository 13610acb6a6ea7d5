"""What the report shows of one spec."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from ....language.codes import load_table
from ....language.expr import reads_step
from ....language.formatting import format_expression
from ....language.model import Group, Spec, Status
from ....language.trace import Trace
from ....verify.results import Chain, Check
from ...specs import SpecResult
from ..diagram.graph import Graph, format_relative_path, wrap_label
from ..text import end_sentence, format_chain, list_exemptions, list_notes
from ..traces import format_counterexample
from .frames import build_frames

type Prose = list[str]  # text and code, alternating

_VERDICT_ORDER = ("violated", "unknown", "proved")
_UNKNOWN_ADVICE = (
    "The claim may be true or false. A higher `--effort`, or narrower ranges for params and"
    " arguments, may decide it."
)


@dataclass(frozen=True)
class _CheckRow:
    """A row of the table of checks."""

    check: Check
    claim: Prose
    message: Prose
    advice: Prose
    source: str  # the line of the spec
    run: int | None  # an index into `Article.runs`
    scenario: str  # the counterexample, indented to paste under `scenarios:`

    @property
    def notes(self) -> list[str]:
        return list(list_notes(self.check))


def build_articles(family: Sequence[SpecResult]) -> dict[str, Article]:
    """Return an article for each result, by machine name. The root of `family` is first."""
    articles: dict[str, Article] = {}
    for result in family:
        article = Article(result, articles)
        articles[article.spec.name] = article
    return articles


class Article:
    def __init__(self, result: SpecResult, family: dict[str, Article]) -> None:
        """`family` has the earlier articles, and gets the later ones."""
        assert result.machine and result.report
        self.machine, self.spec, self.report = result.machine, result.machine.spec, result.report
        self._family, self._lines, self._graph = family, result.lines, Graph(result.machine)
        root: Article = next(iter(family.values()), self)
        self.prefix: str = "" if root is self else f"{self.spec.name}-"  # of its element ids
        self.file_name = format_relative_path(self.machine.path, root.machine)
        self.runs: list[dict[str, Any]] = []
        checks = sorted(self.report.checks, key=lambda check: _VERDICT_ORDER.index(check.verdict))
        self.rows = list(map(self._build_row, checks))
        self.counts = Counter(check.verdict for check in checks)
        self.exemptions = list(list_exemptions(self.report))
        self.bound = next((check.bound for check in checks if check.bound), None)
        self.overlaps: dict[str, list[tuple[str, int | None]]] = {
            r.name: [] for r in self.spec.stop
        }
        for pair in self.report.overlaps:
            outcome = (
                f"At the last step both rules hold, and {pair.first} wins because it comes first."
            )
            index = self._add_run(
                "overlap", f"{pair.first} over {pair.second}", [outcome], pair.trace
            )
            self.overlaps[pair.first].append((pair.second, index))

    @cached_property
    def failing_descendants(self) -> list[Article]:
        descendants = (self._family[m.spec.name] for m in self.machine.list_family()[1:])
        return [article for article in descendants if article.report.verdict != "proved"]

    @property
    def verdict(self) -> str:
        """The worst verdict of this spec and its descendants; `waived` if they need a waiver."""
        verdicts = (article.report.verdict for article in (self, *self.failing_descendants))
        verdict = min(verdicts, key=_VERDICT_ORDER.index)
        members = (self._family[m.spec.name] for m in self.machine.list_family())
        checks = (check for member in members for check in member.report.checks)
        is_waived = any(check.verdict != "proved" and check.waived is not None for check in checks)
        return "waived" if verdict == "proved" and is_waived else verdict

    def format_chain(self, chain: Chain) -> str:
        return "\n".join(format_chain(self.machine, chain)).strip()

    def list_parents(self) -> list[Article]:
        return [
            article
            for article in self._family.values()
            if any(child.machine == self.spec.name for child in article.spec.children.values())
        ]

    def list_children(self) -> list[Article]:
        names = dict.fromkeys(child.machine for child in self.spec.children.values())
        return [self._family[name] for name in names]

    def list_statuses(self) -> list[tuple[int, Status | Group]]:
        """Return each status and group with its depth. A group comes before its members."""
        ancestries = map(self.spec.list_ancestry, self.spec.statuses)
        items = {x.name: (depth, x) for each in ancestries for depth, x in enumerate(each)}
        return list(items.values())

    def build_data(self) -> dict[str, Any]:
        """Return what the page's scripts read."""
        graph = self._graph
        nodes = [
            {
                "id": node.id,
                "parent": node.parent,
                "kind": node.kind,
                "title": wrap_label(node.title) if node.title else [],
                "details": node.format_details(),
                "selfLoops": [(c, list(labels.items())) for c, labels in node.self_loops.items()],
                "link": node.kind == "machine" and f"#{self._family[node.title].prefix}top",
            }
            for node in graph.nodes
        ]
        graph_data = {
            "initial": graph.initial.id,
            "nodes": nodes,
            "clusters": list(map(asdict, graph.clusters)),
            "edges": [asdict(e) | {"labels": list(e.labels.items())} for e in graph.edges],
            "layoutEdges": graph.layout_edges,
        }
        return {"prefix": self.prefix, "graph": graph_data, "runs": self.runs}

    def _build_row(self, check: Check) -> _CheckRow:
        kind, _, name = check.id.partition(":")
        meaning = load_table("checks").entries[f"{kind}:NAME" if name else kind].meaning
        first, _, advice = meaning.partition(". ")
        claim = _describe_claim(self.spec, kind, name) if name else end_sentence(first).split("`")
        message = self._split_message(end_sentence(check.message or check.verdict))
        scenario = ""
        if check.chain:
            index = None
        elif check.verdict == "violated":
            index = self._add_run("counterexample", check.id, message, check.trace, check)
            lines = format_counterexample(check.id, check.trace) if check.trace else []
            scenario = "".join(f"  {line}\n" for line in lines)
        else:
            passed = kind == "scenario" and check.verdict == "proved"
            trace = self.spec.scenarios[name].trace if passed else check.trace
            index = self._add_run("example", check.id, claim, trace)
        advice = _UNKNOWN_ADVICE if check.verdict == "unknown" else advice
        source = "".join(self._lines[check.line - 1 : check.line]) if check.line else ""
        return _CheckRow(check, claim, message, advice.split("`"), source.strip(), index, scenario)

    def _add_run(
        self, kind: str, title: str, outcome: Prose, trace: Trace | None, check: Check | None = None
    ) -> int | None:
        if trace is None:
            return None
        frames = build_frames(self.machine, self._graph, trace, check)
        self.runs.append({"kind": kind, "title": title, "outcome": outcome} | frames)
        return len(self.runs) - 1

    @cached_property
    def _code_pattern(self) -> re.Pattern[str]:
        """Matches code in backticks as group 1, or a name of the spec that has a backtick."""
        spec = self.spec
        names = (*spec.statuses, *spec.alarms, *spec.invariants, *spec.possible, *spec.scenarios)
        literals = sorted((re.escape(name) for name in names if "`" in name), key=len, reverse=True)
        return re.compile("|".join([*literals, "`([^`]+)`"]))

    def _split_message(self, message: str) -> Prose:
        parts, start = [], 0
        for match in self._code_pattern.finditer(message):
            if match[1]:
                parts += [message[start : match.start()], match[1]]
                start = match.end()
        return [*parts, message[start:]]


def _describe_claim(spec: Spec, kind: str, name: str) -> Prose:
    if kind == "possible":
        parts = ["Some run reaches ", format_expression(spec.possible[name].value), "."]
        doc = spec.possible[name].doc
    elif kind == "scenario":
        parts, doc = (
            ["Each step of this scenario has its expected result."],
            spec.scenarios[name].doc,
        )
    else:
        invariant = spec.invariants[name]
        doc, reads_transition = (
            invariant.doc,
            any(reads_step(part) for part in (invariant.when, invariant.then) if part),
        )
        start = "After every step" if reads_transition else "In every state"
        parts = (
            [f"{start}, if ", format_expression(invariant.when), " then "]
            if invariant.when
            else [f"{start}, "]
        )
        parts += [format_expression(invariant.then), "."]
    return [f"{end_sentence(doc.strip())} {parts[0]}", *parts[1:]] if doc else parts
