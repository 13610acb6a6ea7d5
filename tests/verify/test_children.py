"""The checks of child runs, their certificates and their composition."""

from functools import cache

import pytest
from support.corpus import ROOT
from support.families import load_family
from support.families import make_recursive_spec as make_spec
from support.solvers import solve_with_cvc5

from statebound.language import load, replay
from statebound.verify import depth
from statebound.verify.check import check
from statebound.verify.inference.ranking import ComponentGraph
from statebound.verify.kernel.chains import Link, Recurrence
from statebound.verify.smt import terms as t

CHILDREN = ROOT / "tests" / "corpus" / "children"
SUPERVISOR = (CHILDREN / "supervisor.yaml").read_text().partition("machine: supervisor\n")[2]
WORKER = (CHILDREN / "worker.yaml").read_text().partition("machine: worker\n")[2]
PAIR = "x: {type: int, min: 0}, y: {type: int, min: 0}"
LEVEL = "level: {type: int, min: 0}"
SHARING = """\
params: {cap: {type: int, min: 1}}
fields: {started: int}
budgets:
  tokens: {limit: cap, unit: token, source: calls, reconcile: exact}
initial: working
statuses: {working: active, done: terminal}
effects:
  start_child: {args: {cap: {type: int, min: 1}}, spend: {tokens: args.cap}, child: a.yaml}
events:
  split:
    args: {share: {type: int, min: 1}}
    spend: {tokens: OVERHEAD}
    emit: {start_child: {cap: args.share}}
  ended: {by: child, settles: start_child}
stop:
  out_of_tokens: {when: tokens.exhausted and start_child.open == 0, to: done}
"""
AUTOMATIC = """\
params: {depth: int}
fields: {ready: bool}
initial: first
statuses: {first: FIRST, second: SECOND, done: terminal}
effects:
  start_child: {args: {depth: int}, child: a.yaml}
events:
  prepare: {from: first, when: depth > 0 and not ready, set: {ready: true}}
  ended: {by: child, settles: start_child}
  finish: {by: human, from: second, when: start_child.open == 0, to: done}
stop:
  advance: {from: first, when: ready, to: second, RULE}
"""


def make_automatic_spec(site, depth):
    emit = f"emit: {{start_child: {{depth: {depth}}}}}"
    first = {
        "initial": f"{{kind: active, entry: {{{emit}}}}}",
        "exit": f"{{kind: active, exit: {{{emit}}}}}",
    }
    second = f"{{kind: parked, entry: {{{emit}}}}}" if site == "entry" else "parked"
    text = AUTOMATIC.replace("FIRST", first.get(site, "active")).replace("SECOND", second)
    return {"a": text.replace("RULE", emit * (site == "rule"))}


def make_countdown_spec(depth):
    return make_spec(
        "a",
        f"depth: {depth}",
        "left > 0",
        fields="left: {type: int, initial: depth}",
        events="count: {when: left > 0, set: {left: left - 1}}",
    )


def make_alternating_spec(other_case):
    return make_spec(
        "a",
        "x: x - 1, y: args.n",
        "x > 0",
        PAIR,
        event_args="n: {type: int, min: 0}",
        events="other: {when: not started and y > 0, set: {started: true},"
        f" emit: {{start_child: {{{other_case}}}}}}}",
    )


def make_restarting_spec(depth):
    emit = f"emit: {{start_child: {{depth: {depth}}}}}"
    text = make_spec("a", "depth: depth - 1", "depth > 0")
    return text.replace("settles: start_child", f"settles: start_child, {emit}")


FINITE = {
    "restart from a ticket": {"a": make_restarting_spec("ticket.depth")},
    "decrement": {"a": make_spec("a", "depth: depth - 1", "depth > 0")},
    "halving": {"a": make_spec("a", "depth: depth // 2", "depth > 0")},
    "counting up": {"a": make_spec("a", "x: x + 1, y: y", "x < y", PAIR)},
    "not equal": {"a": make_spec("a", "depth: depth - 1", "depth != 0")},
    "towards zero": {"a": make_spec("a", "n: n - 1 if n > 0 else n + 1", "n != 0", "n: int")},
    "swapped": {"a": make_spec("a", "x: y, y: x - 1", "x > 0", PAIR)},
    "flag": {"a": make_spec("a", "is_leaf: true", "not is_leaf", "is_leaf: bool")},
    "enumeration": {
        "a": make_spec(
            "a", "role: lead if role == boss else hand", "role != hand", "role: [boss, lead, hand]"
        )
    },
    "default": {
        "a": make_spec("a", "", "depth > 0", "depth: {type: int, default: 0}", declared="")
    },
    "text": {"a": make_spec("a", "role: hand", "role == 'lead'", "role: text")},
    "smaller argument": {
        "a": make_spec("a", "depth: args.n", "args.n < depth", event_args="n: {type: int, min: 0}")
    },
    "lexicographic": {"a": make_alternating_spec("x: x, y: y - 1")},
    "through a field": {"a": make_countdown_spec("left - 1")},
    "shrinking budget": {"a": SHARING.replace("OVERHEAD", "1")},
    "mutual, one edge decreases": {
        "a": make_spec("b", "level: depth", declared=LEVEL),
        "b": make_spec("c", "level: level", params=LEVEL),
        "c": make_spec("a", "depth: level - 1", "level > 0", LEVEL, declared="depth: int"),
    },
    "mutual, tested elsewhere": {
        "a": make_spec("b", "depth: depth", "depth > 0", "depth: int"),
        "b": make_spec("a", "depth: depth - 1", params="depth: int"),
    },
    "finite only below this root": {
        "a": make_spec("b", "depth: depth"),
        "b": make_spec("b", "depth: depth - 1", "depth != 0", "depth: int"),
    },
    **{site: make_automatic_spec(site, "depth - 1") for site in ("rule", "entry", "exit")},
}
INFINITE = {
    "restart from a ticket": {"a": make_restarting_spec("ticket.depth + 1")},
    "same": {"a": make_spec("a", "depth: depth", "depth > 0")},
    "no params": {"a": make_spec("a", "", params="")},
    "growing": {"a": make_spec("a", "depth: depth + 1", "depth > 0")},
    "doubling": {"a": make_spec("a", "depth: depth * 2", "depth > 3")},
    "past zero": {"a": make_spec("a", "depth: depth - 2", "depth != 0", "depth: int")},
    "halving to zero": {"a": make_spec("a", "depth: depth // 2")},
    "rounding up": {"a": make_spec("a", "depth: (depth + 1) // 2", "depth > 0")},
    "modulo": {"a": make_spec("a", "depth: (depth + 1) % 5")},
    "moving limit": {"a": make_spec("a", "x: x + 1, y: y + 1", "x < y", PAIR)},
    "growing argument": {
        "a": make_spec("a", "depth: args.n", "args.n > depth", event_args="n: int")
    },
    "same text": {"a": make_spec("a", "role: role", "role == 'lead'", "role: text")},
    "growing text": {"a": make_spec("a", 'task: "part of {task}"', params="task: text")},
    "cases that undo each other": {"a": make_alternating_spec("x: x + 1, y: y - 1")},
    "through a field": {"a": make_countdown_spec("left")},
    "whole budget": {"a": SHARING.replace("OVERHEAD", "0")},
    "mutual": {
        "a": make_spec("b", "level: depth + 1", declared=LEVEL),
        "b": make_spec("a", "depth: level - 1", "level > 0", LEVEL, declared="depth: int"),
    },
    "below the root": {
        "a": make_spec("b", "depth: 7"),
        "b": make_spec(
            "b",
            "depth: depth",
            "tries >= depth",
            fields="tries: int",
            events="retry: {when: tries < depth, set: {tries: tries + 1}}",
        ),
    },
    "initial": make_automatic_spec("initial", "depth - 1"),
    **{site: make_automatic_spec(site, "depth") for site in ("rule", "entry", "exit")},
}


def get_check(report, id):
    [result] = (result for result in report.checks if result.id == id)
    return result


def list_failures(report):
    return {result.id: result.verdict for result in report.checks if result.verdict != "proved"}


@pytest.mark.parametrize("name", FINITE)
def test_finite_recursion_is_proved_and_cvc5_confirms_it(name):
    report = check(load_family(**FINITE[name]), certificates=True)
    assert get_check(report, "bounded_depth").verdict == "proved"
    assert solve_with_cvc5(report.certificates["bounded_depth"]) == "unsat"


@pytest.mark.parametrize("name", INFINITE)
def test_infinite_recursion_gives_a_chain_that_replays(name):
    machine = load_family(**INFINITE[name])
    result = get_check(check(machine), "bounded_depth")
    assert result.verdict == "violated"
    runs, params = result.chain.runs, result.chain.runs[0].trace.params
    for run in runs:
        assert (run.machine, run.trace.params) == (machine.spec.name, params)
        *_, last = replay.replay_trace(machine, run.trace)
        [effect] = last.state.effects
        machine, params = machine.get_child(run.effect), effect.args
    assert (machine.spec.name, params) == (
        runs[result.chain.cycle_start].machine,
        result.chain.next_params,
    )


def test_a_text_comparison_that_ends_the_recursion_is_no_violation():
    text = make_spec("a", 'task: "x{task}"', "task != 'xxx' and task == ''", "task: text")
    assert get_check(check(load_family(a=text), effort=0.5), "bounded_depth").verdict != "violated"


@cache
def get_supervisor_report():
    return check(load(CHILDREN / "supervisor.yaml"), certificates=True)


@pytest.mark.parametrize("id", ["children_in_budget", "children_finish", "bounded_depth"])
def test_cvc5_confirms_the_proofs_of_a_parent(id):
    assert solve_with_cvc5(get_supervisor_report().certificates[id]) == "unsat"


def test_the_depth_certificate_also_proves_the_lemmas_that_it_assumes():
    machine = load_family(**FINITE["through a field"])
    text = check(machine, certificates=True).certificates["bounded_depth"]
    assert "(+ $left (- 1))" in text
    assert solve_with_cvc5(text.replace("(+ $left (- 1))", "(+ $left 1)")) == "sat"


@pytest.mark.parametrize(
    "guard",
    [
        "args.status != cancelled",
        "args.tokens <= 1000000",
        "args.tokens % 7 != 5",
        "args.tokens <= ticket.max_tokens",
        "ticket.max_tokens < 50",
        "not is_closing",
    ],
)
def test_a_refused_result_ends_the_counterexample(guard):
    text = SUPERVISOR.replace("by: child\n", f"by: child\n    when: {guard}\n")
    machine = load_family(supervisor=text, worker=WORKER)
    result = get_check(check(machine), "children_finish")
    assert result.verdict == "violated"
    assert (result.trace.steps[-1].event, result.trace.steps[-1].refused) == (
        "worker_ended",
        "guard",
    )
    assert list(replay.replay_trace(machine, result.trace))[-1].state.open


def test_a_result_guard_that_always_holds_is_proved():
    text = SUPERVISOR.replace(
        "by: child\n", "by: child\n    when: started > 0 and args.tokens >= 0\n"
    )
    assert check(load_family(supervisor=text, worker=WORKER)).verdict == "proved"


def test_a_result_must_be_accepted_while_parked():
    text = (
        SUPERVISOR.replace("done: terminal", "paused: parked, done: terminal")
        .replace("by: child\n", "by: child\n    from: delegating\n")
        .replace(
            "stop:\n",
            "  pause: {to: paused}\n  resume: {by: human, from: paused, to: delegating}\nstop:\n",
        )
    )
    result = get_check(check(load_family(supervisor=text, worker=WORKER)), "children_finish")
    assert result.trace.steps[-1].refused == "wrong_status"


@pytest.mark.parametrize(
    ("reserve", "limit", "verdict"),
    [
        ("2 * args.max_tokens", "2 * max_tokens", "proved"),
        ("args.max_tokens", "max_tokens + 1", "violated"),
        ("min(args.max_tokens, 5000)", "max_tokens", "violated"),
        ("10", "min(max_tokens, 10)", "proved"),
    ],
)
def test_the_reservation_must_cover_the_limit(reserve, limit, verdict):
    text = SUPERVISOR.replace(
        "reserve: {tokens: args.max_tokens}", f"reserve: {{tokens: '{reserve}'}}"
    )
    worker = WORKER.replace("limit: max_tokens", f"limit: '{limit}'")
    report = check(load_family(supervisor=text, worker=worker))
    assert get_check(report, "children_in_budget").verdict == verdict


def test_a_param_out_of_range_names_the_child():
    worker = WORKER.replace("default: 1000", "max: 1000")
    result = get_check(check(load_family(supervisor=SUPERVISOR, worker=worker)), "values_in_range")
    assert (
        result.message == "max_tokens of run_worker is above its max of 1000,"
        " the max of that param in the child worker"
    )


def test_a_parent_fails_if_a_descendant_does():
    worker = WORKER + "\ninvariants:\n  never_revoked: not is_revoked\n"
    report = check(load_family(supervisor=SUPERVISOR, worker=worker))
    assert (list_failures(report), report.verdict) == ({}, "violated")
    assert list_failures(report.descendants["worker.yaml"]) == {
        "invariant:never_revoked": "violated"
    }


@pytest.mark.parametrize(
    ("separate", "verdict"), [("", "unknown"), (", separate: [tokens]", "proved")]
)
def test_no_budget_proof_assumes_a_waived_check_of_a_descendant(separate, verdict):
    top = (
        SUPERVISOR.replace(
            "{spec: worker.yaml, cancel: {when: is_closing, send: revoke}}",
            f"{{spec: middle.yaml{separate}}}",
        )
        .replace("    args: {answer: data}\n", "")
        .replace("args.answer", "0")
    )
    middle = SUPERVISOR.replace("reserve: {tokens: args.max_tokens}", "reserve: {tokens: 1}")
    middle += "waivers: {children_in_budget: Workers seldom use their limit.}\n"
    report = check(load_family(top=top, middle=middle, worker=WORKER), certificates=True)
    assert (get_check(report, "children_in_budget").verdict, report.verdict) == (verdict, verdict)
    assert ("children_in_budget" in report.certificates) == (verdict == "proved")


def claim_every_chain(search, resource_limit):
    """Stands for the chain search: each sample run is claimed to repeat, in every set."""
    checker = search.checker
    for template, states in ((x, y) for x in search.templates for y in (t.TRUE, t.FALSE)):
        link = Link(template.trace.steps, template.effect_index)
        for links, start in (([link], 0), ([link], 1), ([link], -1), ([], 0), ([link] * 2, 1)):
            checker.submit_chain(template.trace.params, links, start, Recurrence(states))
    return True


FAULTS = {
    "ranking ignores cycles": (ComponentGraph, "find_unranked_components", lambda _: []),
    "lemmas claim false": (
        depth,
        "run_houdini",
        lambda invariant, *_: {name: {t.FALSE} for name in invariant.system.locations[1:]},
    ),
    "no spec is recursive": ("statebound.verify.check.find_recursive_paths", lambda _: set()),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_corrupted_strategy_proves_no_infinite_recursion(monkeypatch, fault):
    monkeypatch.setattr(*FAULTS[fault])
    report = check(load_family(**INFINITE["growing"]), effort=0.5)
    assert get_check(report, "bounded_depth").verdict != "proved"


@pytest.mark.parametrize(
    "name", ["decrement", "halving", "counting up", "flag", "shrinking budget"]
)
def test_a_corrupted_search_refutes_no_finite_recursion(monkeypatch, name):
    monkeypatch.setattr(depth.DepthProver, "_submit_ranking", lambda *_: False)
    monkeypatch.setattr(depth.ChainSearch, "find_chain", claim_every_chain)
    report = check(load_family(**FINITE[name]), effort=0.5)
    assert get_check(report, "bounded_depth").verdict == "unknown"
