"""The kernel accepts valid evidence for `can_finish` only, and cvc5 confirms its certificates."""

import pytest
from support.corpus import get_spec_path
from support.small_specs import make_machine
from support.solvers import solve_with_cvc5

from statebound.language import load
from statebound.language.trace import Send
from statebound.verify.check import check
from statebound.verify.kernel.executions import Execution, Executor
from statebound.verify.kernel.finish_problem import Move
from statebound.verify.kernel.verdicts import SpecObligations
from statebound.verify.search.nontermination import guess_recurrent_set
from statebound.verify.smt import terms as t
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Solver

STATUSES = "statuses: {todo: {kind: active, waits: For a test.}, done: terminal}\n"
COUNTER = """fields: {n: int}
events:
  up: {by: world, when: n < 5, set: {n: n + 1}}
  down: {by: world, set: {n: n - 1}}
  skip: {by: world, args: {count: {type: int, min: 0, max: 1}}, set: {n: n + args.count}}
  finish: {when: n >= 5, to: done}
  cancel: {by: human, to: done}
"""
N, COUNT = t.var("n"), t.var("args.count")
DISTANCE = {"todo": [t.sub(t.num(5), N)]}


def make_checker(body):
    machine, solver = make_machine(STATUSES + body), Solver(ResourceBudget(1))
    return SpecObligations(machine, solver, guess_recurrent_set).finish_checker


def make_move(checker, event, choices=()):
    [edge] = (e for e in checker.problem.system.outgoing["todo"] if e.transition.event == event)
    return Move(edge, frozendict(choices))


def submit_events(checker, ranking, *paths):
    moves = [tuple(make_move(checker, event) for event in path.split()) for path in paths]
    return checker.submit_proof(ranking, {"todo": moves})


def test_only_paths_that_cover_every_state_are_a_proof():
    checker = make_checker(COUNTER)
    assert not submit_events(checker, DISTANCE, "finish")
    assert not submit_events(checker, DISTANCE, "up")
    assert not submit_events(checker, DISTANCE, "up down", "finish")
    assert not submit_events(checker, {}, "up", "finish")
    assert not submit_events(checker, {"todo": [N]}, "down", "finish"), "n has no lower bound"
    assert not submit_events(checker, {}, "cancel")
    assert not submit_events(checker, {}, "")
    assert checker.decide_check().verdict == "unknown"
    assert submit_events(checker, DISTANCE, "up", "finish")
    assert checker.decide_check().verdict == "proved"


@pytest.mark.parametrize(
    ("choices", "is_valid"),
    [
        ({COUNT: t.ONE}, True),
        ({COUNT: t.ZERO}, False),
        ({COUNT: t.num(2)}, False),
        ({COUNT: t.TRUE}, False),
        ({COUNT: t.ONE, N: t.ZERO}, False),
        ({}, False),
    ],
)
def test_a_path_chooses_exactly_the_arguments_and_within_their_range(choices, is_valid):
    checker = make_checker(COUNTER)
    paths = [(make_move(checker, "skip", choices),), (make_move(checker, "finish"),)]
    assert checker.submit_proof(DISTANCE, {"todo": paths}) == is_valid


def test_a_path_cannot_choose_the_values_of_a_ticket():
    checker = make_checker("""effects: {job: {args: {size: int}}}
events:
  start: {args: {size: int}, when: job.open == 0, emit: {job: {size: args.size}}}
  small: {by: world, settles: job, when: ticket.size < 3, to: done}
  large: {by: world, settles: job, when: ticket.size >= 3, to: done}
""")
    count = checker.problem.encoding.get_open_count("job")
    assert checker.checker.submit_lemmas({"todo": {t.le(t.ZERO, count)}})
    start = (make_move(checker, "start", {t.var("args.size"): t.ZERO}),)
    small, large = ((make_move(checker, event),) for event in ("small", "large"))
    [size] = small[0].edge.transition.ticket_inputs
    ranking, chosen = {"todo": [t.sub(t.ONE, count)]}, (make_move(checker, "small", {size: t.ONE}),)
    assert not checker.submit_proof(ranking, {"todo": [start, small]})
    assert not checker.submit_proof(ranking, {"todo": [start, chosen]})
    assert checker.submit_proof(ranking, {"todo": [start, small, large]})


def test_only_a_closed_set_around_an_own_run_is_a_refutation():
    checker = make_checker("""fields: {n: int}
events:
  up: {by: world, set: {n: n + 1}}
  finish: {when: n == 1, to: done}
""")
    executor, up, is_past = checker.checker.executor, Send("up"), {"todo": {t.le(t.num(2), N)}}
    first = Execution(executor, {})
    stuck = Execution(Execution(first, up), up)
    foreign = Execution(
        Execution(Execution(Executor(executor.machine, executor.budget), {}), up), up
    )
    assert not checker.submit_refutation(first, is_past), "the state is outside the set"
    assert not checker.submit_refutation(first, {"todo": {t.eq(N, t.ZERO)}}), "it is not closed"
    assert not checker.submit_refutation(stuck, {"todo": {t.le(t.ONE, N)}}), "it has an exit"
    assert not checker.submit_refutation(foreign, is_past)
    assert not checker.submit_refutation(Execution(Execution(first, up), Send("finish")), {})
    assert checker.decide_check().verdict == "unknown"
    assert checker.submit_refutation(stuck, is_past)
    assert checker.decide_check().trace == stuck.build_trace()


@pytest.mark.parametrize(
    "name",
    [
        "three_nested_loops",
        "fan_out.fixed",
        "fan_out.bug",
        "long_deadline.fixed",
        "timer_tie.bug",
        "two_approvals.fixed",
        "circuit_breaker.fixed",
    ],
)
def test_cvc5_confirms_the_certificate_and_needs_its_lemmas(name):
    text = check(load(get_spec_path(name)), certificates=True).certificates["can_finish"]
    assert solve_with_cvc5(text) == "unsat"
    if name not in ("three_nested_loops", "long_deadline.fixed"):
        lines = (
            line.partition(" Bool ")[0] + " Bool true)" if "(define-fun in." in line else line
            for line in text.splitlines()
        )
        assert solve_with_cvc5("\n".join(lines)) == "sat"
