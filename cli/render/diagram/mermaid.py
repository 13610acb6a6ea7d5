"""A graph as a Mermaid flowchart. Its state diagrams cannot give each arrow a style."""

import re
from collections.abc import Iterator

from .graph import Cluster, Graph, Node, wrap_label
from .style import CLUSTER_COLOURS, EDGE_COLOURS, NODE_COLOURS, TEXT_COLOUR

# Mermaid's default limits.
MAX_EDGES, MAX_CHARACTERS = 500, 50_000

_SHAPES = {
    "active": "({})",
    "parked": "{{{{{}}}}}",
    "terminal": "[[{}]]",
    "set": "({})",
    "actions": "[{}]",
    "machine": "[/{}/]",
}
_LINES = {
    "loop": "-->",
    "world": "-.->",
    "human": "==>",
    "stop": "--o",
    "timer": "-->",
    "child": "==>",
    "starts": "-.->",
}
_DASHES = {
    "set": ",stroke-dasharray:4",
    "timer": ",stroke-dasharray:9 3 2 3",
    "child": ",stroke-dasharray:6",
}
# Mermaid reads HTML, Markdown, maths and icons in a label, so all but plain words is escaped.
_UNSAFE = re.compile(r"[^\w ,↻()-]|(?<![^\W_])[_-]|[_-](?![^\W_])")


def format_mermaid(graph: Graph) -> str:
    lines = [f"start((start)) --> {graph.initial.id}"]
    lines += _format_members(graph.index_members(), None)
    lines += [
        f'{a.tail} {_LINES[a.cause]}|"{_escape_label(a.format_lines())}"| {a.head}'
        for a in graph.edges
    ]
    lines += [f"{tail} ~~~ {head}" for tail, head in graph.layout_edges]
    kinds = {node.kind for node in graph.nodes}
    lines += [
        f"classDef {k} {_format_style(*colours)}{_DASHES.get(k, '')}"
        for k, colours in NODE_COLOURS.items()
        if k in kinds
    ]
    lines += [f"style {cluster.id} {_format_style(*CLUSTER_COLOURS)}" for cluster in graph.clusters]
    for cause, colour in EDGE_COLOURS.items():
        if indexes := [str(n) for n, edge in enumerate(graph.edges, 1) if edge.cause == cause]:
            lines.append(f"linkStyle {','.join(indexes)} stroke:{colour}{_DASHES.get(cause, '')}")
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def is_too_large(graph: Graph, text: str) -> bool:
    return 1 + len(graph.edges) + len(graph.layout_edges) > MAX_EDGES or len(text) > MAX_CHARACTERS


def _format_members(
    members: dict[str | None, list[Node | Cluster]], parent: str | None
) -> Iterator[str]:
    for item in members[parent]:
        title = f"<b>{_escape_label(wrap_label(item.title))}</b>" if item.title else ""
        if isinstance(item, Cluster):
            yield f'subgraph {item.id} ["{title}"]'
            yield from (f"  {line}" for line in _format_members(members, item.id))
            yield "end"
        else:
            label = "<br>".join(filter(None, (title, _escape_label(item.format_lines()))))
            yield item.id + _SHAPES[item.kind].format(f'"{label}"') + f":::{item.kind}"


def _format_style(fill: str, border: str) -> str:
    return f"fill:{fill},stroke:{border},color:{TEXT_COLOUR}"


def _escape_label(lines: list[str]) -> str:
    escaped = (_UNSAFE.sub(lambda match: f"#{ord(match[0])};", line) for line in lines)
    # A colon followed by a space is not markup, so it needs no escape.
    text = "<br>".join(escaped).replace("#58; ", ": ")
    # Mermaid interprets \n, $$ and fa:fa- even when they are escaped, so an empty tag splits them.
    return re.sub("#(92|36|58);", r"\g<0><b></b>", text)
