"""`statebound diagram`, as the real Graphviz and Mermaid read it."""

import json
import random
import subprocess
from xml.etree import ElementTree

import pytest
from support.cli import ROOT, invoke_cli
from support.reports import ORDER_SPEC, make_grouped_spec

from statebound.cli.render.diagram.graph import MAX_SOURCES, Graph
from statebound.language import load, loads
from statebound.language.moves import enumerate_event_moves, find_rule_outcomes

KINDS = ["active", "active", "active", "parked", "terminal"]


def remove_whitespace(text):
    """Labels are wrapped, so white space is left out of a comparison."""
    return "".join(text.split())


def make_random_spec(seed):
    rng = random.Random(seed)
    statuses = {f"s{n}": rng.choice(KINDS) for n in range(rng.randint(1, 12))}
    statuses |= {"a": "active", "p": "parked"}
    live = [name for name, kind in statuses.items() if kind != "terminal"]

    def make_sources(names):
        some = rng.sample(names, rng.randint(1, len(names)))
        return rng.choice([{}, {"from": "any"}, {"from": some}, {"from": some}])

    def make_case():
        return make_sources(list(statuses)) | rng.choice([{}, {"to": rng.choice(list(statuses))}])

    events = {
        f"e{n}": {"by": rng.choice(["loop", "world", "human"]), "cases": [make_case(), make_case()]}
        for n in range(5)
    }
    stop = {"rule": {"when": "true", "to": "p"} | make_sources(live)}
    parts = {"initial": "a", "statuses": statuses, "events": events, "stop": stop}
    return loads(json.dumps({"format": 1, "machine": "m"} | parts))


def test_a_shadowed_case_is_not_drawn():
    statuses = {"a": "active", "b": "active", "z": "terminal"}
    events = {"fail": {"cases": [{"from": "a", "to": "b"}, {"to": "z"}]}}
    parts = {"format": 1, "machine": "m", "initial": "a", "statuses": statuses, "events": events}
    edges = Graph(loads(json.dumps(parts))).edges
    assert [(edge.tail, edge.head) for edge in edges] == [("s0", "s1"), ("s1", "s2")]


def test_the_edges_are_exactly_the_moves_of_the_spec():
    cases = [load(path) for path in sorted((ROOT / "tests/corpus/lifecycles").glob("*.yaml"))]
    cases += [loads(make_grouped_spec(seed)) for seed in range(60)]
    for machine in [*cases, *map(make_random_spec, range(300))]:
        spec = machine.spec
        outcomes = find_rule_outcomes(machine)
        expected = {
            (name, spec.events[name].by, source, to or source)
            for name, source, to, is_denial in enumerate_event_moves(machine)
            if not is_denial
        }
        expected |= {
            (r.name, "stop", s, r.to) for r in spec.stop for s in r.sources if r.name in outcomes[s]
        }
        graph = Graph(machine)
        nodes = {node.id: node for node in graph.nodes}
        drawn = {
            (name, edge.cause, source, min(nodes[edge.head].statuses))
            for edge in graph.edges
            for name in edge.labels
            for source in nodes[edge.tail].statuses
        }
        self_loops = {
            (name, cause, status, status)
            for node in graph.nodes
            for cause, names in node.self_loops.items()
            for name in names
            for status in node.statuses
        }
        assert {m for m in drawn if m[2] != m[3]} == {m for m in expected if m[2] != m[3]}
        assert self_loops <= expected
        assert {move for move in expected if move[1] != "stop"} <= drawn | self_loops
        max_edge_count = (MAX_SOURCES + 1) * (
            sum(len(e.cases) for e in spec.events.values()) + len(spec.stop)
        )
        assert len(graph.edges) <= max_edge_count


def test_an_event_from_many_statuses_is_one_edge():
    names = [f"s{n}" for n in range(200)]
    events = {
        "cancel": {"by": "human", "to": "end"},
        "most": {"from": names[2:], "to": "end"},
        "few": {"from": names[:5], "to": "end"},
    }
    statuses = dict.fromkeys(names, "active") | {"held": "parked", "end": "terminal"}
    parts = {"initial": "s0", "statuses": statuses, "events": events}
    graph = Graph(loads(json.dumps({"format": 1, "machine": "m"} | parts)))
    titles = {node.id: node.title for node in graph.nodes}
    assert [(titles[edge.tail], list(edge.labels)) for edge in graph.edges] == [
        ("any non-terminal status", ["cancel"]),
        ("any active status, except s0, s1", ["most"]),
        ("any of s0, s1, s2, s3, s4", ["few"]),
    ]


def run_graphviz(spec, form):
    source = invoke_cli("diagram", spec, "--format", "dot").stdout_bytes
    process = subprocess.run(["dot", f"-T{form}"], input=source, capture_output=True, check=True)
    assert process.stderr == b""
    return process.stdout


def test_graphviz_tells_kinds_and_causes_apart_without_colour():
    drawing = json.loads(run_graphviz(ROOT / "spec/agent_loop.yaml", "json0"))

    def get_styles(parts, arguments, keys):
        found = [
            next(part for part in parts if word in part.get("label", "")) for word in arguments
        ]
        return {tuple(part.get(key) for key in keys) for part in found}

    nodes = ("verifying", "needs_human", "succeeded", "any active")
    assert len(get_styles(drawing["objects"], nodes, ("shape", "style", "peripheries"))) == 4
    edges = ("propose_done", "world: outcome_checked", "human: authorize", "stop: cancellation")
    assert len(get_styles(drawing["edges"], edges, ("style", "penwidth", "arrowhead"))) == 4


def test_graphviz_nests_groups_and_labels_timers_and_children():
    drawing = json.loads(run_graphviz(ORDER_SPEC, "json0"))
    labels = {part["_gvid"]: part.get("label") for part in drawing["objects"]}
    outer, inner = (part for part in drawing["objects"] if part["name"].startswith("cluster"))
    assert (outer["label"], outer["subgraphs"]) == ("<b>forward</b>", [inner["_gvid"]])
    assert sorted(labels[index] for index in inner["nodes"]) == [
        "<b>any status in payment</b>",
        "<b>authorizing</b><br/>↻ timer: poll after 1m",
        "<b>capturing</b><br/>entry: emit notify",
    ]
    assert "entry: set retries<br/>exit: emit notify" in map(labels.get, outer["nodes"])
    edges = {
        edge["label"].strip(): (labels[edge["tail"]], labels[edge["head"]])
        for edge in drawing["edges"]
        if edge.get("label")
    }
    assert edges["timer: expire after ttl<br/>seconds"][0] == "<b>any status in forward</b>"
    serving = "<b>serving</b><br/>(endless)"
    assert edges["starts: run_worker"] == (serving, "<b>worker</b><br/>(child)<br/>worker.yaml")
    assert edges["child: ended"] == (serving, "<b>captured</b><br/>(parked)")


def test_graphviz_draws_any_nesting(tmp_path):
    for seed in range(10):
        (tmp_path / "m.yaml").write_text(make_grouped_spec(seed))
        cluster_count = run_graphviz(tmp_path / "m.yaml", "svg").count(b'class="cluster"')
        assert cluster_count == len(load(tmp_path / "m.yaml").spec.groups)


def test_graphviz_shows_markup_in_groups_timers_and_children_as_text(
    nested_markup_spec, markup_texts
):
    svg = ElementTree.fromstring(run_graphviz(nested_markup_spec, "svg"))
    shown = remove_whitespace("".join(node.text for node in svg.findall(".//{*}text")))
    expected = [*markup_texts, get_child_path(nested_markup_spec), f"note == '{markup_texts[1]}'"]
    assert [text for text in expected if remove_whitespace(text) not in shown] == []


def get_child_path(spec_path):
    return json.loads(spec_path.read_text(encoding="utf-8"))["effects"]["run_job"]["child"]


def test_graphviz_shows_markup_as_text(markup_spec, markup_texts):
    svg = ElementTree.fromstring(run_graphviz(markup_spec, "svg"))
    shown = remove_whitespace("".join(node.text for node in svg.findall(".//{*}text")))
    assert [text for text in markup_texts if remove_whitespace(text) not in shown] == []


# Sites that show Markdown choose their own Mermaid, and may be well behind the latest.
@pytest.mark.parametrize("package", ["mermaid", "mermaid-11"])
def test_mermaid_draws_every_name_as_text(page, package, markup_spec, nested_markup_spec):
    library = ROOT / "node_modules" / package / "dist/mermaid.min.js"
    assert library.exists(), "Run `npm install` first."
    page.add_script_tag(path=library)
    # At this level Mermaid lets HTML through, so only our escaping prevents it.
    page.evaluate("mermaid.initialize({securityLevel: 'loose'})")
    for path in (
        ROOT / "spec/card.yaml",
        ROOT / "spec/agent_loop.yaml",
        ORDER_SPEC,
        markup_spec,
        nested_markup_spec,
    ):
        draw = "async text => { document.body.innerHTML = (await mermaid.render('m', text)).svg }"
        page.evaluate(draw, invoke_cli("diagram", path).stdout)
        spec = load(path).spec
        shown = remove_whitespace("".join(page.locator("foreignObject, text").all_text_contents()))
        items = (*spec.statuses.values(), *spec.groups.values())
        names = [item.name.removeprefix(f"{item.parent}.") for item in items]
        names += [*spec.events, *(rule.name for rule in spec.stop)]
        names += [get_child_path(path)] if path == nested_markup_spec else []
        assert page.locator(".cluster").count() == len(spec.groups)
        assert [name for name in names if remove_whitespace(name) not in shown] == []
        assert page.locator("svg :is(a, i, em, img, li, math, script)").count() == 0


def test_a_diagram_too_large_for_mermaid_gets_a_warning(tmp_path):
    statuses = {f"s{n}": "active" for n in range(502)}
    events = {f"e{n}": {"from": f"s{n}", "to": f"s{n + 1}"} for n in range(501)}
    parts = {"initial": "s0", "statuses": statuses, "events": events}
    (tmp_path / "m.yaml").write_text(json.dumps({"format": 1, "machine": "m"} | parts))
    assert "--format dot" in invoke_cli("diagram", tmp_path / "m.yaml").stderr
    assert invoke_cli("diagram", ROOT / "spec/card.yaml").stderr == ""


@pytest.mark.parametrize("name", ["bad.yaml", "missing.yaml", "."])
def test_a_bad_spec_prints_no_diagram(tmp_path, name):
    (tmp_path / "bad.yaml").write_text("format: 1\nmachine: m\n")
    result = invoke_cli("diagram", tmp_path / name)
    assert (result.exit_code, result.stdout) == (2, "")
    assert str(tmp_path) in result.stderr
