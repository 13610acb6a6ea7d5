"""A graph in Graphviz's DOT language."""

import html
from collections.abc import Iterator

from .graph import Cluster, Graph, Node, wrap_label
from .style import CLUSTER_COLOURS, EDGE_COLOURS, NODE_COLOURS, TEXT_COLOUR

_SHAPES = {
    "active": 'style="rounded,filled"',
    "parked": "shape=octagon, style=filled",
    "terminal": "style=filled, peripheries=2",
    "set": 'style="rounded,dashed,filled"',
    "actions": "shape=note, style=filled",
    "machine": "shape=component, style=filled",
}
_LINES = {
    "loop": "style=solid",
    "world": "style=dashed",
    "human": "penwidth=2.5",
    "stop": "arrowhead=dot",
    "timer": "style=dotted, penwidth=1.8",
    "child": "style=dashed, penwidth=2.5",
    "starts": "style=dotted, arrowhead=empty",
}


def format_dot(graph: Graph) -> str:
    lines = [
        f'node [shape=box, fontname=Helvetica, fontsize=11, fontcolor="{TEXT_COLOUR}",'
        ' margin="0.15,0.08"]',
        "edge [fontname=Helvetica, fontsize=10]",
        "start [shape=point, width=0.15]",
        *_format_members(graph.index_members(), None),
        f"start -> {graph.initial.id}",
    ]
    for edge in graph.edges:
        attributes = f'{_LINES[edge.cause]}, color="{EDGE_COLOURS[edge.cause]}"'
        label = _escape_label(edge.format_lines())
        lines.append(f"{edge.tail} -> {edge.head} [label=< {label} >, {attributes}]")
    lines += [f"{tail} -> {head} [style=invis]" for tail, head in graph.layout_edges]
    # The default ranking handles each cluster apart, and can fail on cycles between clusters.
    lines += ["newrank=true"] if graph.clusters else []
    return "digraph machine {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _format_members(
    members: dict[str | None, list[Node | Cluster]], parent: str | None
) -> Iterator[str]:
    for item in members[parent]:
        title = f"<b>{_escape_label(wrap_label(item.title))}</b>" if item.title else ""
        if isinstance(item, Cluster):
            yield f"subgraph cluster_{item.id} {{"
            yield (
                f"  graph [label=<{title}>, labeljust=l, fontname=Helvetica, fontsize=11,"
                f' style="rounded,filled", {_format_colours(*CLUSTER_COLOURS)}]'
            )
            yield from (f"  {line}" for line in _format_members(members, item.id))
            yield "}"
        else:
            label = "<br/>".join(filter(None, (title, _escape_label(item.format_lines()))))
            colours = _format_colours(*NODE_COLOURS[item.kind])
            yield f"{item.id} [label=<{label}>, {_SHAPES[item.kind]}, {colours}]"


def _format_colours(fill: str, border: str) -> str:
    return f'fillcolor="{fill}", color="{border}"'


def _escape_label(lines: list[str]) -> str:
    # Graphviz expands \N, \G and the like in HTML labels too.
    return "<br/>".join(html.escape(line, quote=False).replace("\\", "\\\\") for line in lines)
