"""Levels, reservations, windows and leases."""

import asyncio
import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from support.budgets import assert_nothing_held, wait_until

from statebound.agents import BudgetExceeded, Governor, Meter
from statebound.runtime import Unavailable, UnknownRun


def spend_tokens(budget, tokens):
    with budget.reserve(tokens=tokens):
        pass


def test_a_reservation_holds_at_every_level_or_at_none(location):
    with Governor(location) as governor:
        tenant = governor.open_budget("tenant", max_tokens=1_000)
        run = governor.open_budget("run", parent=tenant)
        agent = governor.open_budget("agent", parent=run, max_tokens=600)
        with agent.reserve(tokens=500) as reservation:
            assert [b.get_usage().tokens.held for b in (tenant, run, agent)] == [500] * 3
            reservation.record_usage(tokens=200)
        with pytest.raises(BudgetExceeded) as caught:
            spend_tokens(agent, 401)
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.budget, error.level) == ("tokens", "agent")
        assert (error.limit, error.used, error.held, error.requested) == (600, 200, 0, 401)
        spend_tokens(agent, 400)
        assert tenant.get_usage().tokens == Meter(limit=1_000, used=600, held=0, overrun=0)
        assert governor.store.replay("tenant").ok
        assert (governor.store.doctor(), governor.store.unfinished("run")) == ([], [])


def test_threads_wait_for_each_other_and_never_overspend(location):
    def spend_until_refused(index):
        budget = governor.open_budget(f"run-{index % 3}", parent=tenant)
        with suppress(BudgetExceeded):
            while True:
                with budget.reserve(tokens=300) as reservation:
                    parallel_counts.append(tenant.get_usage().parallel.held)
                    reservation.record_usage(tokens=50)

    with Governor(location) as governor, ThreadPoolExecutor(6) as pool:
        tenant, parallel_counts = governor.open_budget("t", max_tokens=2_000, max_parallel=2), []
        list(pool.map(spend_until_refused, range(6)))
        assert 1_700 < tenant.get_usage().tokens.used == 50 * len(parallel_counts) <= 2_000
        assert max(parallel_counts) <= 2
        assert_nothing_held(tenant)


def test_a_waiting_request_does_not_block_a_smaller_one(governor):
    budget, order = governor.open_budget("run", max_tokens=100), []

    async def reserve_tokens(tokens):
        async with budget.reserve(tokens=tokens) as reservation:
            order.append(tokens)
            reservation.record_usage(tokens=0)

    async def reserve_all():
        async with budget.reserve(tokens=60) as reservation:
            waiting = asyncio.create_task(reserve_tokens(70))
            await asyncio.sleep(0.01)
            await reserve_tokens(30)
            reservation.record_usage(tokens=10)
        await waiting

    asyncio.run(reserve_all())
    assert order == [30, 70]


def test_an_error_keeps_the_charge_until_a_late_report(governor):
    budget = governor.open_budget("run", max_tokens=100)
    with pytest.raises(KeyError), budget.reserve(tokens=80) as reservation:
        raise KeyError
    assert budget.get_usage().tokens.used == 80
    reservation.record_usage(tokens=30)
    assert [receipt.tokens for receipt in budget.list_receipts()] == [80, -50]
    with budget.reserve(tokens=70) as reservation:
        reservation.record_usage(tokens=75)
    assert budget.get_usage().tokens == Meter(limit=100, used=105, held=0, overrun=5)


@pytest.mark.parametrize("name", ["cost", "calls", "writes"])
def test_each_limit_refuses(name, governor):
    budget = governor.open_budget("run", **{f"max_{name}": 1})
    with budget.reserve(**{name: 1}):
        pass
    with pytest.raises(BudgetExceeded) as caught, budget.reserve(**{name: 1}):
        pass
    assert caught.value.budget == name


def test_the_deadline_ends_a_wait_and_a_top_up_moves_it(governor, clock):
    budget = governor.open_budget("run", max_parallel=1, timeout=10)
    with ThreadPoolExecutor(1) as pool, budget.reserve():
        waiting = pool.submit(spend_tokens, budget, 1)
        clock.ahead = 11
        assert waiting.exception().budget == "time"
    budget.top_up(seconds=600, actor="dana")
    spend_tokens(budget, 1)


@pytest.mark.parametrize("window", ["minute", "day", "month"])
def test_a_window_resets_usage_and_top_ups_and_keeps_holds(window, tmp_path):
    new_year = datetime(2028, 1, 1, tzinfo=UTC).timestamp()
    now = new_year - 1
    with Governor(tmp_path / "db", clock=lambda: now) as governor:
        budget = governor.open_budget("tenant", max_tokens=100, window=window)
        with budget.reserve(tokens=100) as old_reservation:
            pass
        with pytest.raises(BudgetExceeded) as caught:
            spend_tokens(budget, 1)
        assert caught.value.resets_at == new_year
        budget.top_up(tokens=400, actor="dana")
        with budget.reserve(tokens=300) as reservation:
            now = new_year
            reservation.record_usage(tokens=30)
        old_reservation.record_usage(tokens=0)  # no refund to another window
        now = new_year - 1  # a clock that is set back starts no window
        usage = budget.get_usage()
        assert (usage.tokens, usage.total_tokens) == (Meter(100, 30, 0, 0), 130)
        with pytest.raises(BudgetExceeded):
            spend_tokens(budget, 71)
        spend_tokens(budget, 70)


def test_another_host_charges_an_expired_hold_and_a_late_report_corrects_it(location, clock):
    with Governor(location) as governor, Governor(location, clock=clock) as other_governor:
        budget = governor.open_budget("run", parent=governor.open_budget("t"), max_parallel=1)
        with budget.reserve(tokens=500) as reservation:
            clock.ahead = 31
            assert other_governor.get_budget("run").get_usage().tokens == Meter(None, 500, 0, 0)
            reservation.record_usage(tokens=40)
        assert [b.get_usage().tokens.used for b in governor.list_budgets()] == [40, 40]


def test_a_long_call_renews_its_lease(tmp_path):
    now = int(time.time())
    with Governor(tmp_path / "db", lease_seconds=0.25, clock=lambda: now) as governor:
        budget = governor.open_budget("run")
        with budget.reserve(tokens=5):
            now += 100
            wait_until(
                lambda: max((governor.store.load("run").leases or {0: 0}).values()) > now * 1e3
            )
            assert budget.get_usage().tokens.held == 5


def test_a_charge_is_retried_after_the_store_fails(governor, monkeypatch, caplog):
    def fail_transaction(**_):
        raise Unavailable("offline")

    budget = governor.open_budget("run")
    with monkeypatch.context() as patch, budget.reserve(tokens=500) as reservation:
        reservation.record_usage(tokens=40)
        patch.setattr(governor.store, "transaction", fail_transaction)
    assert "will be retried" in caplog.text
    assert budget.get_usage().tokens == Meter(None, 40, 0, 0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_hold_of_a_forked_process_is_charged_when_it_dies(governor):
    budget = governor.open_budget("run")
    with budget.reserve(tokens=7):
        if (process_id := os.fork()) == 0:
            try:
                asyncio.run(budget.reserve(tokens=500).__aenter__())
            finally:
                os._exit(0)
        os.waitpid(process_id, 0)
        assert budget.get_usage().tokens == Meter(None, used=500, held=7, overrun=0)


def test_reopening_keeps_usage_and_refuses_other_settings(governor):
    tenant = governor.open_budget("tenant", max_tokens=100)
    spend_tokens(governor.open_budget("run", parent=tenant, timeout=60), 60)
    with pytest.raises(BudgetExceeded):
        spend_tokens(governor.open_budget("run"), 60)
    for options in ({"max_tokens": 5}, {"timeout": 5}, {"window": "day"}):
        with pytest.raises(ValueError, match=f"'run' exists with {next(iter(options))}="):
            governor.open_budget("run", **options)
    with pytest.raises(ValueError, match="parent='tenant', not 'other'"):
        governor.open_budget("run", parent=governor.open_budget("other"))
    tenant.set_limits(max_tokens=50, actor="dana")
    with pytest.raises(BudgetExceeded, match="limit 50, used 60"):
        spend_tokens(governor.open_budget("tenant", max_tokens=50), 1)


@pytest.mark.parametrize(
    "options",
    [
        {"max_tokens": -1},
        {"max_cost": 0.5},
        {"max_calls": True},
        {"max_writes": 10**15},
        {"timeout": float("nan")},
        {"window": "week"},
    ],
    ids=str,
)
def test_a_bad_limit_creates_nothing(options, governor):
    with pytest.raises(ValueError, match=next(iter(options))):
        governor.open_budget("run", **options)
    with pytest.raises(UnknownRun, match="no budget 'run'"):
        governor.get_budget("run")
