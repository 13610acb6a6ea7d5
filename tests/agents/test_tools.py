"""Wrapped tools, approvals and the operator's commands."""

import asyncio
import dataclasses
import inspect
import json
import re
import shlex
import subprocess
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from functools import partial
from types import SimpleNamespace
from typing import Annotated

import pydantic
import pytest
from click.testing import CliRunner
from support.budgets import assert_nothing_held, wait_until

from statebound.agents import ApprovalRejected, BudgetExceeded, Governor, tools
from statebound.cli.main import main


@pytest.fixture
def run_command(governor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which has no generated modules
    runner = CliRunner(env={"STATEBOUND_STORE": governor.store.location})
    return lambda line: runner.invoke(main, shlex.split(line), catch_exceptions=False)


def wait_for_approvals(governor, count=1):
    wait_until(lambda: len(governor.list_approvals()) == count)
    return {finding.question: finding.run_id for finding in governor.list_approvals()}


def test_a_tool_spends_its_writes_and_takes_no_slot(governor):
    budget = governor.open_budget("run", max_writes=2, max_parallel=1, max_calls=1)

    def delegate_work(task: str, *, depth: int = 1) -> str:
        with budget.reserve():
            raise KeyError(task)

    tool = budget.wrap_tool(delegate_work, writes=2)
    assert inspect.signature(tool) == inspect.signature(delegate_work)
    with pytest.raises(KeyError):
        tool("a")
    with pytest.raises(BudgetExceeded, match="writes"):
        tool("a")
    assert_nothing_held(budget)


def test_the_time_limit_cuts_an_async_tool(governor):
    tool = governor.open_budget("run", timeout=0.1).wrap_tool(asyncio.sleep)
    with pytest.raises(BudgetExceeded, match="time budget"):
        asyncio.run(tool(600))


def test_an_async_generator_waits_for_approval_without_blocking_its_event_loop(governor):
    async def stream_rows():
        yield 1

    budget = governor.open_budget("run")
    tool = budget.wrap_tool(stream_rows, writes=1, requires_approval=True)

    async def read_first_row():
        row = asyncio.ensure_future(anext(tool()))
        [run_id] = (await asyncio.to_thread(wait_for_approvals, governor)).values()
        governor.approve_call(run_id, actor="dana")
        return await row

    assert inspect.isasyncgenfunction(tool)
    assert (asyncio.run(read_first_row()), budget.get_usage().writes.used) == (1, 1)


def test_a_decision_in_the_doctor_applies_to_one_call(governor, run_command):
    budget, refunds = governor.open_budget("run", max_writes=5, timeout=120), []

    def refund_order(cents: int):
        refunds.append(cents)

    tool = budget.wrap_tool(refund_order, writes=1, requires_approval=True)
    with ThreadPoolExecutor(2) as pool:
        small, large = pool.submit(tool, 5), pool.submit(tool, cents=900)
        wait_for_approvals(governor, 2)
        findings = json.loads(run_command("runs doctor --format json").stdout)["findings"]
        commands = {f["question"]: f["commands"] for f in findings}
        approve_command, _ = commands["Approve refund_order(cents=5)?"]
        _, reject_command = commands["Approve refund_order(cents=900)?"]
        assert run_command(approve_command.removeprefix("statebound")).exit_code == 0
        small.result()
        assert (refunds, large.done()) == ([5], False)
        assert run_command(reject_command.removeprefix("statebound")).exit_code == 0
        assert isinstance(large.exception(), ApprovalRejected)
        repeated = pool.submit(tool, 5)  # the earlier approval does not cover it
        [approval_id] = wait_for_approvals(governor).values()
        governor.reject_call(approval_id, actor="dana")
        assert repeated.exception().actor == "dana"
    with pytest.raises(ValueError, match="it is rejected"):
        governor.approve_call(approval_id, actor="lee")
    assert (refunds, budget.get_usage().writes.used, governor.store.doctor()) == ([5], 1, [])


def test_arguments_that_change_while_waiting_do_not_run(governor):
    def delete_files(names):
        pytest.fail(f"ran with {names}")

    tool = governor.open_budget("run", timeout=120).wrap_tool(delete_files, requires_approval=True)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(tool, names := ["a"])
        approval_id = wait_for_approvals(governor)['Approve delete_files(names=["a"])?']
        names.append("b")
        governor.approve_call(approval_id, actor="dana")
        assert "arguments changed" in str(call.exception())


@pytest.mark.parametrize("ending", ["cancel", "deadline"])
def test_a_call_that_stops_waiting_is_withdrawn(ending, governor, clock):
    from langgraph.prebuilt import InjectedState

    class Order(pydantic.BaseModel):
        total: Decimal
        token: pydantic.SecretStr

    async def pay_order(order: Order, state: Annotated[dict, InjectedState]):
        pytest.fail("ran")

    tool = governor.open_budget("run", timeout=120).wrap_tool(pay_order, requires_approval=True)

    async def stop_waiting():
        task = asyncio.create_task(tool(Order(total="1.50", token="secret"), {"prompt": "secret"}))
        [question] = await asyncio.to_thread(wait_for_approvals, governor)
        assert question == 'Approve pay_order(order={"total": "1.50", "token": "<SecretStr>"})?'
        if ending == "cancel":
            task.cancel()
        else:
            clock.ahead = 121
        with pytest.raises(asyncio.CancelledError if ending == "cancel" else BudgetExceeded):
            await task

    asyncio.run(stop_waiting())
    assert governor.list_approvals() == []


def test_an_operator_sees_spend_and_tops_up(governor, run_command):
    tenant = governor.open_budget("acme", max_cost=2_000_000)
    budget = governor.open_budget("run-17", parent=tenant, max_tokens=1_000)
    governor.open_budget("other")
    with budget.reserve(tokens=1_000, cost=1_500):
        pass
    assert run_command("budgets top-up run-17 --tokens 500 --actor dana").exit_code == 0
    assert run_command("budgets set-limits acme --max-calls 9 --actor dana").exit_code == 0
    assert [
        " ".join(row.split()) for row in run_command("budgets show acme").stdout.splitlines()
    ] == [
        "BUDGET TOKENS COST CALLS WRITES TIME",
        "acme 1,000 $0.001500 of $2.000000 1 of 9 0",
        "run-17 1,000 of 1,500 $0.001500 1 0",
    ]
    budgets = json.loads(run_command("budgets show --format json").stdout)["budgets"]
    assert [(b["name"], b["cost"]["used"]) for b in budgets] == [
        ("acme", 1_500),
        ("run-17", 1_500),
        ("other", 0),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show absent", "no budget 'absent'"),
        ("show --store absent.db", "no store at"),
        ("top-up run --actor dana", "Pass an amount"),
        ("top-up run --cost 5 --actor dana", "no max_cost to top up"),
        ("set-limits run --timeout nan --actor dana", "timeout must be"),
    ],
)
def test_a_bad_command_gets_a_message(line, message, governor, run_command):
    governor.open_budget("run", max_tokens=5)
    result = run_command(f"budgets {line}")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_an_approval_shows_own_types_and_omits_the_agents_sdk_context(governor):
    from agents import RunContextWrapper

    order = dataclasses.make_dataclass("Order", ["cents"], module="agents.orders")(5)
    budget = governor.open_budget("run", timeout=120)
    tool = budget.wrap_tool(lambda context, order: None, requires_approval=True)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(tool, RunContextWrapper("secret"), order)
        [(question, approval_id)] = wait_for_approvals(governor).items()
        governor.approve_call(approval_id, actor="dana")
    assert question == 'Approve <lambda>(order={"cents": 5})?'


@pytest.mark.parametrize(
    ("value", "expected_text"),
    [
        ({1: "a", "1": "b"}, '{1: "a", "1": "b"}'),
        ("é\u202e\u200b\x9b\ud800", r'"é\u202e\u200b\u009b\ud800"'),
        (deque([Fraction(1, 2), re.compile(".*")]), '["1/2", ".*"]'),
        (SimpleNamespace(api_key="secret"), '"<SimpleNamespace>"'),
    ],
    ids=["keys", "unprintable", "validated_types", "unknown_class"],
)
def test_the_question_shows_the_function_and_its_arguments(value, expected_text, governor):
    def pay_order(client, order):
        return order

    budget = governor.open_budget("run", timeout=120)
    tool = budget.wrap_tool(partial(pay_order, None), requires_approval=True)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(tool, value)
        [(question, approval_id)] = wait_for_approvals(governor).items()
        governor.approve_call(approval_id, actor="dana")
    assert question == f"Approve pay_order(order={expected_text})?"
    assert call.result() is value


def test_an_object_whose_attribute_changes_does_not_run(governor):
    budget = governor.open_budget("run", timeout=120)
    tool = budget.wrap_tool(lambda order: None, requires_approval=True)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(tool, order := SimpleNamespace(cents=5))
        [approval_id] = wait_for_approvals(governor).values()
        order.cents = 900
        governor.approve_call(approval_id, actor="dana")
    assert "arguments changed" in str(call.exception())


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_arguments_that_change_after_the_approval_do_not_run(is_async, governor, monkeypatch):
    async def delete_files(names):
        return names

    names, try_reserve = ["a"], governor._ledger.try_reserve

    def change_and_reserve(*args, **options):
        names.append("b")
        return try_reserve(*args, **options)

    monkeypatch.setattr(governor._ledger, "try_reserve", change_and_reserve)
    budget = governor.open_budget("run", timeout=120)
    tool = budget.wrap_tool(delete_files if is_async else lambda x: x, requires_approval=True)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(asyncio.run, tool(names)) if is_async else pool.submit(tool, names)
        [approval_id] = wait_for_approvals(governor).values()
        governor.approve_call(approval_id, actor="dana")
    assert "arguments changed" in str(call.exception())


def test_an_approval_shows_framework_data_but_no_message(governor):
    from langchain_core.documents import Document
    from langchain_core.messages import HumanMessage
    from pydantic_ai import ImageUrl

    budget = governor.open_budget("run", timeout=120)
    tool = budget.wrap_tool(lambda document, image, message: None, requires_approval=True)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(tool, Document("draft"), ImageUrl("logo.png"), HumanMessage("secret"))
        [(question, approval_id)] = wait_for_approvals(governor).items()
        governor.approve_call(approval_id, actor="dana")
    assert [word in question for word in ("draft", "logo.png", "secret")] == [True, True, False]


@pytest.mark.parametrize("trigger", ["request", "list", "approve"])
def test_the_approval_of_a_dead_process_is_withdrawn(trigger, governor, monkeypatch):
    tool = governor.open_budget("run", timeout=120).wrap_tool(abs, requires_approval=True)
    with subprocess.Popen(["sleep", "120"]) as process, ThreadPoolExecutor(1) as pool:
        host_id = tools.create_worker_id().partition("/")[0]
        monkeypatch.setattr(tools, "create_worker_id", lambda: f"{host_id}/{process.pid}/call")
        call = pool.submit(tool, 1)
        [approval_id] = wait_for_approvals(governor).values()
        process.kill()
        process.wait()
        if trigger == "request":
            with Governor(governor.store.location) as restarted:
                budget = restarted.open_budget("short", timeout=120)
                monkeypatch.setattr(tools, "poll_until_result", lambda _: 1 / 0)
                with pytest.raises(ZeroDivisionError):  # the new call stops waiting
                    budget.wrap_tool(abs, requires_approval=True)(2)
        elif trigger == "list":
            assert governor.list_approvals() == []
        else:
            with pytest.raises(ValueError, match="it is withdrawn"):
                governor.approve_call(approval_id, actor="dana")
        assert governor.store.doctor() == []
        assert str(call.exception()).endswith("it was withdrawn")


def test_an_approval_is_pending_only_while_its_lease_is_renewed(governor, clock, monkeypatch):
    tool = governor.open_budget("run").wrap_tool(abs, requires_approval=True)
    observed = []

    def advance_clock(read_decision):
        for hours in (0, 13, 13, 25):
            clock.ahead += hours * 3_600
            observed.append([(f.question, f.since) for f in governor.list_approvals()])
            read_decision()

    monkeypatch.setattr(tools, "poll_until_result", advance_clock)
    with pytest.raises(ApprovalRejected, match="withdrawn"):
        tool(1)
    [(question, _)] = observed[0]
    assert (question, observed[1:]) == ("Approve abs(number=1)?", [observed[0], observed[0], []])
