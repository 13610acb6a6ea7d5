"""The nodes, clusters and edges of a state diagram, independent of the output format."""

import os
import textwrap
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from ....language.core import Action, Machine
from ....language.model import Group, Sender, Spec, Status, StatusKind
from ....language.moves import enumerate_event_moves, find_rule_outcomes
from ..durations import format_delay
from ..escape import escape_unprintable

# `starts` links a status to the child that an effect starts there.
Cause = Sender | Literal["stop", "starts"]
NodeKind = StatusKind | Literal["set", "actions", "machine"]

# A move from more statuses than this is drawn once, from a set node.
MAX_SOURCES = 4
_LABEL_WIDTH = 24  # Mermaid would wrap longer lines again
_MAX_DELAY_LENGTH = 60


@dataclass(frozen=True)
class Cluster:
    """A status group, drawn as a box around its members."""

    id: str
    title: str
    parent: str | None  # the id of the enclosing cluster


@dataclass
class Node:
    """A status, a set of statuses that share events, a group's actions, or a child's machine."""

    id: str
    title: str
    kind: NodeKind
    parent: str | None = None  # the id of the enclosing cluster
    statuses: frozenset[str] = frozenset()
    details: list[str] = field(default_factory=list)
    self_loops: dict[Cause, dict[str, str]] = field(default_factory=dict)  # labels by event

    def format_details(self) -> list[str]:
        return [line for detail in self.details for line in wrap_label(detail)]

    def format_lines(self) -> list[str]:
        """Return the label lines below the title."""
        lines = [f"({self.kind})"] if self.kind in ("parked", "terminal") else []
        lines += self.format_details()
        for cause, labels in self.self_loops.items():
            lines += _format_labels(cause, labels, "↻ ")
        return lines


@dataclass
class Edge:
    tail: str
    head: str
    cause: Cause
    labels: dict[str, str] = field(default_factory=dict)  # by event, stop rule or effect

    def format_lines(self) -> list[str]:
        return _format_labels(self.cause, self.labels)


def wrap_label(text: str) -> list[str]:
    lines = textwrap.wrap(text, _LABEL_WIDTH, break_long_words=False, break_on_hyphens=False)
    return lines or [text]


def format_relative_path(path: str, origin: Machine) -> str:
    """Return `path` relative to the directory of the spec `origin`."""
    return escape_unprintable(os.path.relpath(path, os.path.dirname(origin.path) or "."))


def _format_labels(cause: Cause, labels: dict[str, str], prefix: str = "") -> list[str]:
    prefix += "" if cause == "loop" else f"{cause}: "
    return wrap_label(prefix + ", ".join(labels.values()))


def _format_local_name(item: Status | Group) -> str:
    return item.name.removeprefix(f"{item.parent}.") if item.parent else item.name


def _describe_actions(item: Status | Group) -> list[str]:
    lines = []
    for trigger, action in (("entry", item.entry), ("exit", item.exit)):
        if action:
            parts = {"set": list(action.set), "emit": [each.effect for each in action.emit]}
            lines += [f"{trigger}: {verb} {', '.join(x)}" for verb, x in parts.items() if x]
    return lines


def _build_timer_labels(spec: Spec) -> dict[str, str]:
    delays: dict[str | None, dict[str, None]] = defaultdict(dict)
    for alarm in spec.timer_alarms:
        delays[alarm.fire][escape_unprintable(format_delay(alarm.after))] = None
    labels = {}
    for event, texts in delays.items():
        delay = textwrap.shorten(" or ".join(texts), _MAX_DELAY_LENGTH, placeholder=" …")
        labels[event or ""] = f"{event} after {delay}"
    return labels


class Graph:
    """Ids are generated, so that no format has to escape a spec's text in an id."""

    def __init__(self, machine: Machine) -> None:
        spec = self._spec = machine.spec
        self._cluster_ids: dict[str | None, str] = {n: f"c{i}" for i, n in enumerate(spec.groups)}
        self.clusters = [
            Cluster(self._cluster_ids[n], _format_local_name(g), self._cluster_ids.get(g.parent))
            for n, g in spec.groups.items()
        ]
        self.status_nodes = {
            name: self._make_status_node(f"s{index}", status)
            for index, (name, status) in enumerate(spec.statuses.items())
        }
        self.initial = self.status_nodes[spec.initial]
        self.nodes = list(self.status_nodes.values())
        # Invisible edges, which rank the nodes that have no visible incoming edge.
        self.layout_edges: list[tuple[str, str]] = []
        self._order = {name: index for index, name in enumerate(spec.statuses)}
        self._named_sets = self._list_named_sets()
        self._set_nodes: dict[frozenset[str], Node] = {}
        self._tails: dict[tuple[str, str | None], list[Node]] = {}
        self._edges: dict[tuple[str, str, Cause], Edge] = {}
        self._add_moves(machine.untimed)
        self._add_group_actions()
        self._add_children(machine)

    @property
    def edges(self) -> list[Edge]:
        return list(self._edges.values())

    def index_members(self) -> dict[str | None, list[Node | Cluster]]:
        """Return the direct members of each cluster by its id, and the top level by None."""
        members: dict[str | None, list[Node | Cluster]] = defaultdict(list)
        items: list[Node | Cluster] = [*self.nodes, *self.clusters]
        for item in items:
            members[item.parent].append(item)
        return members

    def get_tail(self, name: str, source: str, to: str | None) -> Node:
        """Return the node at which event or stop rule `name` starts for status `source`."""
        # Only a counterexample in which a field has left its range takes a move that is not drawn.
        nodes = (node for node in self._tails.get((name, to), ()) if source in node.statuses)
        return next(nodes, self.status_nodes[source])

    def get_head(self, tail: Node, to: str | None) -> Node:
        return tail if to is None else self.status_nodes[to]

    def _make_status_node(self, id: str, status: Status) -> Node:
        details = (["(endless)"] if status.endless else []) + _describe_actions(status)
        title, parent = _format_local_name(status), self._cluster_ids.get(status.parent)
        return Node(id, title, status.kind, parent, frozenset([status.name]), details)

    def _list_named_sets(self) -> list[tuple[str, frozenset[str], Group | None]]:
        """Return each set of statuses that has a title, with its group. The largest is first."""
        spec = self._spec
        non_terminal = frozenset(spec.select_statuses("active", "parked"))
        named_sets: list[tuple[str, frozenset[str], Group | None]] = []
        for group in spec.groups.values():
            members = non_terminal.intersection(group.leaves)
            noun = "status" if len(members) == len(group.leaves) else "non-terminal status"
            named_sets.append((f"any {noun} in {_format_local_name(group)}", members, group))
        named_sets.append(("any active status", frozenset(spec.select_statuses("active")), None))
        named_sets.append(("any non-terminal status", non_terminal, None))
        return sorted(named_sets, key=lambda item: -len(item[1]))

    def _add_moves(self, machine: Machine) -> None:
        spec, outcomes = machine.spec, find_rule_outcomes(machine)
        moves: dict[tuple[str, Cause, str | None], set[str]] = defaultdict(set)
        for name, source, to, is_denial in enumerate_event_moves(machine):
            if not is_denial:
                moves[name, spec.events[name].by, to].add(source)
        for rule in spec.stop:
            sources = {source for source in rule.sources if rule.name in outcomes[source]}
            moves[rule.name, "stop", rule.to] |= sources
        timer_labels = _build_timer_labels(spec)
        for (name, cause, to), sources in moves.items():
            self._tails[name, to] = self._cover_statuses(sources, to)
            for tail in self._tails[name, to]:
                labels = self._get_labels(tail, self.get_head(tail, to), cause)
                labels[name] = timer_labels.get(name, name)

    def _add_group_actions(self) -> None:
        """A node holds them, since neither Mermaid nor dagre has room for a long cluster title."""
        for name, group in self._spec.groups.items():
            if details := _describe_actions(group):
                parent = self._cluster_ids[name]
                self.nodes.append(Node(f"{parent}a", "", "actions", parent, details=details))
                first = self.status_nodes[group.initial or group.leaves[0]]
                self.layout_edges.append((f"{parent}a", first.id))

    def _add_children(self, machine: Machine) -> None:
        """Link each child to the statuses that a run is in when it has emitted the effect."""
        spec = machine.spec
        actions: list[tuple[Action, tuple[str, ...]]] = [(machine.initial_action, (spec.initial,))]
        actions += [(b.action, b.sources) for each in machine.branches.values() for b in each]
        actions += [(rule.action, rule.sources) for rule in machine.rules]
        origins: dict[str, set[str]] = defaultdict(set)
        for action, sources in actions:
            for emit in action.emit:
                origins[emit.effect].update([action.to] if action.to else sources)
        nodes: dict[str, Node] = {}
        for effect, child in spec.children.items():
            if child.machine not in nodes:
                kind = "(recursive child)" if child.machine == spec.name else "(child)"
                details = [kind, format_relative_path(child.path, machine)]
                node = Node(f"m{len(nodes)}", child.machine, "machine", details=details)
                self.nodes.append(nodes.setdefault(child.machine, node))
            for tail in self._cover_statuses(origins[effect], None):
                self._get_labels(tail, nodes[child.machine], "starts")[effect] = effect

    def _cover_statuses(self, sources: set[str], to: str | None) -> list[Node]:
        """Return set and status nodes that together represent `sources`."""
        nodes = []
        for title, members, group in self._named_sets:
            if len(members) > len(sources) + 1:
                continue
            moved = members - {to}
            # An event that leads to a status from all the others need not start there too.
            is_covered = members <= sources if len(moved) < MAX_SOURCES else moved <= sources
            if is_covered and len(moved) > 1:
                nodes.append(self._get_set_node(title, members, group))
                sources = sources - members
        rest = sorted(sources, key=self._order.__getitem__)
        if len(rest) > MAX_SOURCES:
            return [*nodes, self._get_set_node(self._format_set_title(rest), frozenset(rest), None)]
        return nodes + [self.status_nodes[name] for name in rest]

    def _format_set_title(self, members: list[str]) -> str:
        titles = [f"any of {', '.join(members)}"]
        for title, superset, group in self._named_sets:
            if group is None and superset.issuperset(members):
                excluded = sorted(superset.difference(members), key=self._order.__getitem__)
                titles.append(f"{title}, except {', '.join(excluded)}")
        return min(titles, key=len)

    def _get_set_node(self, title: str, members: frozenset[str], group: Group | None) -> Node:
        if members not in self._set_nodes:
            parent = self._cluster_ids[group.name] if group else None
            node = Node(f"g{len(self._set_nodes)}", title, "set", parent, members)
            self.nodes.append(self._set_nodes.setdefault(members, node))
            anchor = self.status_nodes[group.initial or group.leaves[0]] if group else self.initial
            self.layout_edges.append((anchor.id, node.id))
        return self._set_nodes[members]

    def _get_labels(self, tail: Node, head: Node, cause: Cause) -> dict[str, str]:
        """Return the labels of the edge or self-loop, which is added if it is new."""
        if tail is head:
            return tail.self_loops.setdefault(cause, {})
        key = (tail.id, head.id, cause)
        return self._edges.setdefault(key, Edge(*key)).labels
