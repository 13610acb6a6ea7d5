"""A corrupted strategy may leave a check unknown, but never changes its verdict."""

import pytest
from support.corpus import get_spec_path, read_expected_verdicts
from support.small_specs import make_machine

from statebound.language import load
from statebound.language.trace import Repeat
from statebound.verify import check, nontermination, portfolio, termination
from statebound.verify.inference import piecewise_ranking
from statebound.verify.inference.finite_states import StateGraph
from statebound.verify.inference.multiphase_ranking import MultiphaseSynthesizer
from statebound.verify.inference.piecewise_ranking import PiecewiseRanker
from statebound.verify.inference.ranking import ComponentGraph
from statebound.verify.kernel.invariants import Target
from statebound.verify.search.paths import PathReplayer, PathStep
from statebound.verify.search.query_tracker import QueryTracker
from statebound.verify.smt import terms as t

SPECS = ("limit_without_exit.bug", "shadowed_success", "three_nested_loops")


def claim_unreachable(invariant, *_):
    return {location: frozenset({t.FALSE}) for location in invariant.system.locations[1:]}


def accept_all_candidates(invariant, shared, local, *_):
    return {name: {*shared, *local.get(name, ())} for name in invariant.system.locations[1:]}


def submit_to_every_query(search, *_, **__):
    """Stands for any search: the initial state is claimed as a witness of every query."""
    replayer = search.replayer
    root = replayer.create_root(portfolio.choose_large_params(replayer.system))
    for edge, inputs, _, _ in replayer.compiled.generate_successors("", root.values, ()):
        node = replayer.extend_node(root, PathStep(edge, inputs))
        for query in list(search.tracker.open):
            search.tracker.submit_witness(query, node)


def claim_every_loop(prover, seconds):
    for edge in prover.checker.system.edges:
        for node in prover.portfolio.explicit_search.samples[edge.source][:2]:
            step = PathStep(edge, dict.fromkeys(edge.transition.inputs, 0))
            cycle = prover.replayer.convert_to_steps([step])
            query = prover.checker.create_lasso_query(cycle, Target("", t.TRUE), lambda *_: t.TRUE)
            prover.tracker.submit_witness(query, node)
    return True


convert_to_steps = PathReplayer.convert_to_steps
FAULTS = {
    "houdini claims false": (portfolio, "run_houdini", claim_unreachable),
    "houdini refutes nothing": (portfolio, "run_houdini", accept_all_candidates),
    "spacer claims false": (portfolio.spacer, "infer_blocking_lemmas", claim_unreachable),
    "equalities claim false": (
        portfolio.affine_equalities,
        "infer_affine_equalities",
        lambda invariant, *_: {name: {t.FALSE} for name in invariant.system.locations},
    ),
    "ranking ignores cycles": (ComponentGraph, "find_unranked_components", lambda _: []),
    "ranking is empty": (ComponentGraph, "build_ranking", lambda _: {}),
    "search claims every query": (portfolio.ExplicitSearch, "search_states", submit_to_every_query),
    "bmc claims every query": (
        portfolio.BoundedModelChecker,
        "find_witnesses",
        lambda bmc, *_, **__: submit_to_every_query(bmc) or (),
    ),
    "steps are doubled": (
        PathReplayer,
        "convert_to_steps",
        lambda replayer, items: tuple(Repeat(2, (x,)) for x in convert_to_steps(replayer, items)),
    ),
    "every step is a lasso": (termination.TerminationProver, "run_round", claim_every_loop),
    "queries are dropped": (QueryTracker, "add_queries", lambda *_: None),
    "every query is closed": (
        portfolio.Portfolio,
        "discharge_queries",
        lambda self: self.tracker.open.clear(),
    ),
}


@pytest.mark.parametrize("name", SPECS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gives_no_wrong_verdict(fault, name, monkeypatch):
    monkeypatch.setattr(*FAULTS[fault])
    path = get_spec_path(name)
    expected = read_expected_verdicts(path)
    for item in check.check(load(path), effort=0.1).checks:
        assert item.verdict in ("unknown", expected.get(item.id, "proved")), item.id


def rank_every_edge(_, invariant, edges, features, *__):
    return {refined.source: [features[0]] for refined in edges}, list(edges)


def claim_ratio(component, forms, *_):
    return {at: [t.make_quotient(forms[0], forms[-1])] for at in component.locations}, []


def keep_first_state(graph, replayer, *args, create_graph=StateGraph.__init__):
    create_graph(graph, replayer, *args)
    graph._nodes, graph._steps, graph.is_complete = dict([*graph._nodes.items()][:1]), {}, True


def claim_first_event(prover, edges, seconds):
    for edge in edges:
        step = PathStep(edge, dict.fromkeys(edge.transition.inputs, 0))
        cycle = prover.portfolio.replayer.convert_to_steps([step])
        for node in prover.portfolio.explicit_search.samples[edge.source][:20]:
            if prover.portfolio.replayer.replay_node(node):
                prover._submit_lasso(node.execution, cycle, True)


CLAIM_LASSOS = (nontermination.NonterminationProver, "search_lassos", claim_first_event)
SKIP_LASSOS = (termination.TerminationProver, "_search_lassos", lambda *_: None)
# Each fault is reached only after the first round, so it has a spec that needs a second one.
LATE_FAULTS = {
    "multiphase ranks every edge": (
        "improving_score",
        [SKIP_LASSOS, (MultiphaseSynthesizer, "synthesize_ranks", rank_every_edge)],
    ),
    "refinement excludes every edge": (
        "improving_score",
        [SKIP_LASSOS, (PiecewiseRanker, "_is_excluded", lambda *_: True)],
    ),
    "states are missed": (
        "small_finite_cycle",
        [SKIP_LASSOS, (StateGraph, "__init__", keep_first_state)],
    ),
    "state graph misses its cycle": (
        "small_finite_cycle",
        [SKIP_LASSOS, (StateGraph, "find_lassos", lambda _: iter(()))],
    ),
    "ratio ranks every edge": (
        "improving_score",
        [SKIP_LASSOS, (piecewise_ranking, "rank_by_ratio", claim_ratio)],
    ),
    "recurrent lemmas claim false": (
        "round_robin_failover",
        [CLAIM_LASSOS, (nontermination, "infer_recurrent_lemmas", claim_unreachable)],
    ),
    "recurrent lemmas are empty": (
        "round_robin_failover",
        [CLAIM_LASSOS, (nontermination, "infer_recurrent_lemmas", lambda *_: {})],
    ),
}


@pytest.mark.parametrize("fault", LATE_FAULTS)
def test_a_fault_in_a_late_strategy_gives_no_wrong_verdict(fault, monkeypatch):
    name, patches = LATE_FAULTS[fault]
    owner, attribute, corrupted = patches[-1]
    calls = []
    monkeypatch.setattr(*patches[0])
    monkeypatch.setattr(owner, attribute, lambda *args: calls.append(args) or corrupted(*args))
    path = get_spec_path(name)
    expected = read_expected_verdicts(path)
    for item in check.check(load(path), effort=0.8).checks:
        assert item.verdict in ("unknown", expected.get(item.id, "proved")), item.id
    assert calls


def test_a_wrong_recurrent_set_proves_no_scenario(monkeypatch):
    monkeypatch.setattr(check, "guess_recurrent_set", lambda *_: t.TRUE)
    events = "fields: {n: int}\nevents: {go: {when: n < 100, set: {n: n + 1}}}"
    machine = make_machine(events + "\nscenarios: {s: {steps: [], cycle: [go]}}")
    assert check.check(machine, effort=0.1).checks[-1].verdict == "violated"
