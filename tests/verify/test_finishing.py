"""The check `can_finish`: its rules, its search, and faults in that search."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from support.corpus import get_spec_path, read_expected_verdicts
from support.finish_oracle import add_random_assumptions, find_finish_disagreements
from support.random_specs import generate_spec
from support.small_specs import make_spec_text

from statebound.cli.render.traces import format_counterexample
from statebound.language import load, loads
from statebound.language.trace import Trace
from statebound.verify import finishing
from statebound.verify.check import check
from statebound.verify.inference import finish_ranking
from statebound.verify.kernel.finish_problem import Move
from statebound.verify.search.finish_paths import Exploration, PathExplorer, Visit
from statebound.verify.smt import terms as t

WAITING = "{kind: active, waits: For a test.}"
STATUSES = f"fields: {{paid: bool}}\nstatuses: {{todo: {WAITING}, done: terminal}}\n"
SERVICE = f"fields: {{n: int}}\nstatuses: {{todo: {WAITING}, doing: {WAITING}, done: terminal}}\n"


def get_check(machine, **options):
    [item] = (item for item in check(machine, **options).checks if item.id == "can_finish")
    return item


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (
            "events: {pay: {by: human, set: {paid: true}}, finish: {when: paid, to: done}}",
            "proved",
        ),
        ("events: {cancel: {by: human, to: done}, finish: {when: paid, to: done}}", "violated"),
        # The step of `pay` changes the status, through the stop rule.
        (
            "events: {pay: {by: human, set: {paid: true}}}\nstop: {ok: {when: paid, to: done}}",
            "violated",
        ),
        (
            "events: {pay: {by: world, set: {paid: true}}}\nstop: {ok: {when: paid, to: done}}",
            "proved",
        ),
    ],
)
def test_a_human_event_counts_only_if_its_step_keeps_the_status(body, verdict):
    assert get_check(loads(make_spec_text(STATUSES + body))).verdict == verdict


@pytest.mark.parametrize(
    ("back", "verdict"),
    [
        ("{by: world, from: doing, to: todo}", "proved"),
        ("{by: human, from: doing, to: todo}", "proved"),  # `doing` then has no obligation
        ("{by: world, from: doing, when: n < 9, to: todo, set: {n: n + 1}}", "violated"),
    ],
)
def test_a_service_must_leave_each_status_with_a_case_to_another(back, verdict):
    events = f"{{go: {{from: todo, to: doing}}, back: {back}, end: {{by: human, to: done}}}}"
    item = get_check(loads(make_spec_text(f"{SERVICE}events: {events}")))
    assert item.verdict == verdict and "service as a whole" in item.message


def test_a_spec_without_assumptions_needs_no_search(monkeypatch):
    monkeypatch.delattr(finishing, "_FinishProver")
    for name in ("three_nested_loops", "traded_credits"):
        item = get_check(load(get_spec_path(name)))
        assert (item.verdict, item.message) == ("proved", None)


def test_a_waived_premise_is_not_assumed():
    body = (
        "fields: {paid: bool}\nstatuses: {todo: active, done: terminal}\n"
        "events: {finish: {when: paid, to: done}}\nwaivers: {next_action_or_alarm: Known.}"
    )
    assert get_check(loads(make_spec_text(body))).verdict == "violated"


def test_a_refused_child_result_is_not_hidden_by_the_open_child(tmp_path):
    (tmp_path / "child.yaml").write_text(
        "format: 1\nmachine: child\ninitial: a\nstatuses: {a: active, z: terminal}\n"
        "events: {end: {to: z}}"
    )
    parent = """
        fields: {is_ready: {type: bool, initial: %s}}
        statuses: {todo: active, doing: active, done: terminal}
        effects: {work: {child: {spec: child.yaml}}}
        events:
          start: {from: todo, to: doing, emit: work}
          ended: {by: child, settles: work, when: is_ready, to: done}
    """
    for is_ready, verdict in (("true", "proved"), ("false", "violated")):
        (tmp_path / "parent.yaml").write_text(make_spec_text(parent % is_ready))
        assert get_check(load(tmp_path / "parent.yaml")).verdict == verdict


def test_a_counterexample_names_the_targets_and_pastes_back():
    path = get_spec_path("fan_out.bug")
    item = get_check(load(path))
    assert "leads from collecting to done" in item.message and "`endless`" in item.message
    scenario = "".join(f"  {line}\n" for line in format_counterexample(item.id, item.trace))
    assert check(loads(f"{path.read_text()}scenarios:\n{scenario}")).checks[-1].verdict == "proved"


def test_an_unknown_alone_is_a_warning(monkeypatch):
    monkeypatch.setattr(finishing._FinishProver, "run_rounds", lambda _: None)
    report = check(load(get_spec_path("timer_tie.fixed")))
    assert [item.id for item in report.checks if item.verdict != "proved"] == ["can_finish"]
    assert report.verdict == "proved"


def test_no_random_verdict_contradicts_the_oracle():
    verdicts = Counter()
    for seed in range(40):
        machine = loads(json.dumps(add_random_assumptions(generate_spec(seed), seed)))
        report = check(machine, effort=2)
        assert not list(find_finish_disagreements(machine, report, limit=100)), seed
        verdicts.update(item.verdict for item in report.checks if item.id == "can_finish")
    assert verdicts["unknown"] <= 2 and min(verdicts["proved"], verdicts["violated"]) >= 5


@pytest.mark.parametrize("name", ["timer_tie.bug", "timer_tie.fixed"])
def test_the_oracle_rejects_the_opposite_verdict(name):
    machine = load(get_spec_path(name))
    report, is_bug = check(machine), name.endswith("bug")
    wrong = replace(get_check(machine), verdict="proved" if is_bug else "violated")
    assert not list(find_finish_disagreements(machine, report))
    wrong_report = replace(report, checks=(replace(wrong, trace=Trace({}, ())),))
    assert list(find_finish_disagreements(machine, wrong_report))


def claim_every_edge(synthesizer):
    for status in synthesizer.problem.statuses:
        edges = synthesizer.problem.system.outgoing[status]
        moves = (*synthesizer.explorer.list_moves(status), *(Move(e, frozendict()) for e in edges))
        synthesizer.paths[status] = [(move,) for move in moves]
    return []


def claim_every_move(synthesizer):
    for status in synthesizer.problem.statuses:
        synthesizer.paths[status] = [(m,) for m in synthesizer.explorer.list_moves(status)]
        synthesizer.ranking[status] = [t.ONE]
    return []


def claim_no_exit(explorer, location, values, *_):
    return Exploration([Visit(location, values, ())], None, True)


def claim_unreachable(problem, *_):
    return {status: frozenset({t.FALSE}) for status in problem.statuses}


SYNTHESIZER = finish_ranking.FinishSynthesizer
FAULTS = {
    "proof is empty": [(SYNTHESIZER, "synthesize_proof", lambda _: [])],
    "every edge is a path": [(SYNTHESIZER, "synthesize_proof", claim_every_edge)],
    "every move lowers the rank": [(SYNTHESIZER, "synthesize_proof", claim_every_move)],
    "every effect is a decrease": [(finish_ranking._Effect, "is_decrease", lambda *_: True)],
    "no state has an exit": [(PathExplorer, "explore_state", claim_no_exit)],
    "closed set is false": [
        (PathExplorer, "explore_state", claim_no_exit),
        (finishing, "infer_closed_set", claim_unreachable),
    ],
    "closed set is true": [
        (PathExplorer, "explore_state", claim_no_exit),
        (finishing, "infer_closed_set", lambda *_: {}),
    ],
}


@pytest.mark.parametrize("name", ["timer_tie.bug", "checklist.bug", "checklist.fixed"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gives_no_wrong_verdict(fault, name, monkeypatch):
    for patch in FAULTS[fault]:
        monkeypatch.setattr(*patch)
    path = get_spec_path(name)
    expected = read_expected_verdicts(path).get("can_finish", "proved")
    assert get_check(load(path), effort=0.2).verdict in ("unknown", expected)
