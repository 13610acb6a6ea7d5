"""The kernel accepts valid evidence only, and its state cannot be changed without evidence."""

import re
from dataclasses import replace

import pytest
from support.corpus import ROOT

from statebound.language import expr as ex
from statebound.language import loads
from statebound.language.replay import TraceMismatch
from statebound.language.trace import Repeat, Send
from statebound.verify.check import check
from statebound.verify.kernel.executions import Execution, Executor, compress_steps
from statebound.verify.kernel.invariants import Target
from statebound.verify.kernel.verdicts import Annotations, SpecObligations
from statebound.verify.results import Bound
from statebound.verify.search.nontermination import guess_recurrent_set
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver

COUNTER = """
format: 1
machine: counter
fields: {n: int, unread: int}
initial: run
statuses: {run: active, done: terminal}
events:
  go: {when: n < 5, set: {n: n + 1, unread: unread + 1}}
  finish: {to: done}
invariants: {capped: n <= 5, small: n <= 2}
possible: {three: n == 3, six: n == 6}
"""
N, GO, RUN = t.var("n"), Send("go"), Target("run", t.TRUE)


def make_obligations(text=COUNTER):
    return SpecObligations(loads(text), Solver(ResourceBudget(1)), guess_recurrent_set)


def get_verdicts(obligations):
    return {item.id: item.verdict for item in obligations.build_report(Annotations()).checks}


def get_query(checker, check_id):
    [query] = (query for query in checker.queries if query.check_id == check_id)
    return query


def run_steps(executor, count):
    return Execution(Execution(executor, {}), Repeat(count, (GO,)))


def test_without_evidence_a_check_is_unknown():
    obligations = make_obligations()
    report = obligations.build_report(Annotations(bound=Bound("1", 1, ())))
    assert report.verdict == "unknown" and report.checks[1].bound is None
    verdicts = get_verdicts(obligations)
    ids = ("bounded_epochs", "nothing_dead", "invariant:capped", "possible:three", "possible:six")
    assert {verdicts[id] for id in ids} == {"unknown"}


def test_lemmas_decide_only_the_queries_that_they_exclude():
    obligations = make_obligations()
    checker = obligations.checker
    assert not checker.submit_lemmas(dict.fromkeys(("run", "done"), frozenset({t.le(N, t.ONE)})))
    assert not checker.submit_lemmas({"run": {N}})
    assert checker.submit_lemmas(dict.fromkeys(("run", "done"), frozenset({t.le(N, t.num(5))})))
    for query in checker.queries:
        checker.prove_unreachable(query)
    verdicts = get_verdicts(obligations)
    assert verdicts["invariant:capped"] == "proved"
    assert verdicts["invariant:small"] == "unknown"
    assert verdicts["possible:six"] == "violated"


def test_a_query_with_its_targets_removed_decides_nothing():
    obligations = make_obligations()
    query = get_query(obligations.checker, "invariant:small")
    assert obligations.checker.prove_unreachable(replace(query, targets=()))
    assert get_verdicts(obligations)["invariant:small"] == "unknown"


def test_a_witness_must_hit_the_query_on_the_same_machine():
    obligations = make_obligations()
    checker, query = obligations.checker, get_query(obligations.checker, "invariant:small")
    other = Executor(loads(COUNTER.replace("n + 1", "n + 9")), checker.solver.budget)
    assert not checker.submit_execution(query, run_steps(other, 1))
    assert not checker.submit_execution(query, run_steps(checker.executor, 2))
    with pytest.raises(TraceMismatch):
        run_steps(checker.executor, 6)
    assert checker.submit_execution(query, run_steps(checker.executor, 3))
    assert checker.witnesses[query].build_trace().steps == (Repeat(3, (GO,)),)
    assert get_verdicts(obligations)["invariant:small"] == "violated"


def test_an_accepted_ranking_proves_termination():
    obligations = make_obligations()
    assert not obligations.checker.submit_ranking({})
    assert not obligations.checker.submit_ranking({"run": (t.ONE, N)})
    assert get_verdicts(obligations)["bounded_epochs"] == "unknown"
    assert obligations.checker.submit_ranking({"run": (t.ONE, t.sub(t.num(5), N))})
    assert get_verdicts(obligations)["bounded_epochs"] == "proved"


@pytest.mark.parametrize(
    ("guard", "cycle", "recurrent_set", "expected"),
    [
        ("n >= 0", (GO,), t.le(t.ZERO, N), "violated"),
        ("n >= 0", (GO,), t.TRUE, "unknown"),  # does not enable the cycle
        ("n >= 0", (), t.TRUE, "unknown"),  # does no work
        ("n >= 0", (Send("go", expect=ex.TRUE),), t.le(t.ZERO, N), "unknown"),
        ("n < 5", (GO,), t.le(N, t.num(4)), "unknown"),  # is not closed
        ("n < 5", (GO,), t.FALSE, "unknown"),  # does not contain the state
    ],
)
def test_a_lasso_needs_a_closed_recurrent_set(guard, cycle, recurrent_set, expected):
    obligations = make_obligations(COUNTER.replace("n < 5", guard))
    checker = obligations.checker
    query = checker.create_lasso_query(cycle, RUN, lambda *_: recurrent_set)
    checker.submit_execution(query, Execution(checker.executor, {}))
    assert get_verdicts(obligations)["bounded_epochs"] == expected


def test_slicing_copies_the_system():
    checker = make_obligations().checker
    assert t.var("unread") not in checker.system.state_variables
    assert any(t.var("unread") in edge.updates for edge in checker.encoding.system.edges)
    assert N in checker.system.slice_to_cone(()).state_variables


@pytest.mark.parametrize(
    "statement",
    [
        "checker.system = None",
        "checker.queries = ()",
        "checker.invariant = None",
        "checker.ranking = {}",
        "checker.unreachable[checker.queries[0]] = None",
        "checker.witnesses.clear()",
        "checker.queries[0].targets = ()",
        "checker.invariant.lemmas['run'] = frozenset()",
        "checker.invariant.system = None",
        "checker.encoding.machine = None",
        "checker.system.edges = ()",
        "checker.system.edges.pop()",
        "checker.system.outgoing['run'].pop()",
        "checker.system.edges[1].guard = None",
        "checker.system.edges[1].updates.clear()",
        "checker.system.edges[1].transition.renews = True",
    ],
)
def test_the_proof_state_is_read_only(statement):
    with pytest.raises((AttributeError, TypeError)):
        exec(statement, {"checker": make_obligations().checker})


def test_each_branch_of_a_case_has_its_own_range_obligation():
    machine = loads("""
format: 1
machine: split
initial: a
statuses: {a: active, b: active, done: terminal}
effects: {note: {args: {size: {type: int, min: 0}}}}
events:
  go: {to: b}
  finish: {to: done, emit: {note: {size: 1}}}
""")
    [branch] = machine.branches["finish"]
    emit = replace(branch.action.emit[0], args=frozendict(size=ex.Const(-1, ex.INT)))
    faulty = replace(branch, sources=("b",), action=replace(branch.action, emit=(emit,)))
    branches = machine.branches | {"finish": (replace(branch, sources=("a",)), faulty)}
    verdicts = {item.id: item.verdict for item in check(replace(machine, branches=branches)).checks}
    assert (verdicts["values_in_range"], verdicts["nothing_dead"]) == ("violated", "proved")


def test_compression_folds_repeated_steps():
    finish = Send("finish")
    assert compress_steps((*[GO] * 9, finish)) == (Repeat(9, (GO,)), finish)


@pytest.mark.parametrize("package", ["kernel", "kernel/diff", "smt"])
def test_the_documented_size_of_the_trusted_code(package):
    paths = (ROOT / "verify" / package).glob("*.py")
    line_count = sum(len(path.read_text("utf-8").splitlines()) for path in paths)
    page = (ROOT / "docs/proofs.md").read_text("utf-8")
    [documented] = re.findall(rf"`verify/{package}/`.*\| ([\d,]+) \|", page)
    assert abs(int(documented.replace(",", "")) - line_count) <= 250


def test_only_the_kernel_constructs_verdicts():
    paths = (ROOT / "verify").rglob("*.py")
    pattern = re.compile(r"\b(Check|Report|Overlap)\(")
    assert {p.parent.name for p in paths if pattern.search(p.read_text("utf-8"))} == {"kernel"}


def test_only_the_kernel_constructs_changes():
    paths = (ROOT / "verify").rglob("*.py")
    packages = {p.parent for p in paths if re.search(r"\bChange\(", p.read_text("utf-8"))}
    assert packages == {ROOT / "verify/kernel/diff"}
