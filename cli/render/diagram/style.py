"""Diagram colours. Shapes, line styles and labels carry the same information."""

TEXT_COLOUR = "#1f2933"
# Fill and border, by kind of node.
NODE_COLOURS = {
    "active": ("#e3effd", "#2f6fc4"),
    "parked": ("#fdf1d3", "#b07908"),
    "terminal": ("#e4e7eb", "#3e4c59"),
    "set": ("#ffffff", "#7b8794"),
    "actions": ("#ffffff", "#cbd2d9"),
    "machine": ("#fbe6f1", "#b5367d"),
}
CLUSTER_COLOURS = ("#f7f9fb", "#9aa5b1")
EDGE_COLOURS = {
    "loop": "#66737f",
    "world": "#0f8a80",
    "human": "#8250df",
    "stop": "#d1452e",
    "timer": "#9a6700",
    "child": "#b5367d",
    "starts": "#b5367d",
}
