"""Checks share no state, and can be cancelled."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Timer

import pytest
from support.corpus import get_spec_path

from statebound.language import load
from statebound.verify.check import CancellationToken, Cancelled, check, run_strategies
from statebound.verify.kernel.verdicts import Annotations
from statebound.verify.smt.resource_budget import ResourceBudget
from statebound.verify.smt.solver import Session, Solver


def test_threads_give_the_same_verdicts_and_effort():
    names = ("three_nested_loops", "endless_rework", "traded_credits")
    machines = [load(get_spec_path(name)) for name in names]

    def measure_check(machine, barrier=None):
        budget = ResourceBudget(10)
        if barrier:
            barrier.wait()
        obligations, _ = run_strategies(machine, Solver(budget))
        return list(obligations.decide_checks(Annotations())), budget.spent

    expected = list(map(measure_check, machines))
    with ThreadPoolExecutor(len(names)) as pool:
        barriers = [Barrier(len(names))] * len(names)
        assert list(pool.map(measure_check, machines, barriers)) == expected


def test_a_cancelled_check_starts_no_further_stage():
    token, stages = CancellationToken(), []

    def cancel_at_stage(stage):
        stages.append(stage)
        token.cancel()

    with pytest.raises(Cancelled):
        check(load(get_spec_path("hailstone")), progress=cancel_at_stage, cancellation=token)
    assert len(stages) == 1


def test_cancellation_interrupts_the_solver():
    token = CancellationToken()
    session = Session(ResourceBudget(1000, cancellation=token))
    # The pigeonhole principle: without the interrupt, this runs for many minutes.
    names = [f"x{index}" for index in range(40)]
    script = "".join(f"(declare-const {x} Int)(assert (< 0 {x} 40))" for x in names)
    session.send_commands(f"{script}(push)(assert (distinct {' '.join(names)}))")
    Timer(0.2, token.cancel).start()
    with pytest.raises(Cancelled):
        session.check_sat(2**31)
