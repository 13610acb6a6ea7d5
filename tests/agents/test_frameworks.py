"""The real frameworks, against the mock provider."""

import asyncio
import subprocess
import sys
from contextlib import AsyncExitStack, ExitStack

import pytest
from support.agent_frameworks import FRAMEWORKS, search_notes
from support.budgets import HTTP_OPTIONS, assert_nothing_held, wait_until

from statebound.agents import BudgetExceeded, Governor

LIMIT = 20_000


def run_framework(name, provider, budgets, **options):
    async def run_agents():
        async with AsyncExitStack() as stack:
            clients = [budget.create_async_http_client(**HTTP_OPTIONS) for budget in budgets]
            for client in clients:
                await stack.enter_async_context(client)
            with pytest.raises(BudgetExceeded) as caught:
                await FRAMEWORKS[name](provider.url, clients, **options)
            assert_nothing_held(*budgets)  # before the clients are closed
            return caught.value

    return asyncio.run(run_agents())


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_eight_runaway_sub_agents_stay_within_the_limit(name, stream, governor, provider):
    run = governor.open_budget("run", max_tokens=LIMIT)
    budgets = [governor.open_budget(f"agent-{index}", parent=run) for index in range(8)]
    error = run_framework(name, provider, budgets, stream=stream)
    assert (error.budget, error.level, error.limit) == ("tokens", "run", LIMIT)
    assert 0.8 * LIMIT <= provider.billed_tokens <= run.get_usage().tokens.used <= LIMIT
    assert run.get_usage().tokens.overrun == 0
    assert_nothing_held(run)


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_wrapped_tool_keeps_its_schema_and_its_write_limit(name, is_async, governor, provider):
    budget, calls = governor.open_budget("run", max_writes=2, max_calls=8), []

    def refund_order(cents: int = 500, reason: str = "late") -> str:
        """Refund the order."""
        calls.append(cents)
        return "Refunded."

    async def refund_order_async(cents: int = 500, reason: str = "late") -> str:
        """Refund the order."""
        return refund_order(cents)

    tool = budget.wrap_tool(refund_order_async if is_async else refund_order, writes=1)
    error = run_framework(name, provider, [budget], tool=tool)
    assert calls == [500, 500]
    # The Agents SDK shows the supervisor its tool's error, and the supervisor goes on.
    assert error.budget == ("calls" if name == "openai-agents" else "writes")
    offered = provider.requests[1]["tools"][0]
    schema = offered.get("function", offered)
    assert schema["description"] == "Refund the order."
    assert {k: v["type"] for k, v in schema["parameters"]["properties"].items()} == {
        "cents": "integer",
        "reason": "string",
    }


def test_an_approval_does_not_store_the_injected_context(governor, provider):
    from pydantic_ai import RunContext

    budget = governor.open_budget("run", max_writes=1)

    async def refund_order(context: RunContext, cents: int = 500) -> str:
        return await search_notes()

    async def approve_first_call():
        [finding] = await asyncio.to_thread(wait_until, governor.list_approvals)
        governor.approve_call(finding.run_id, actor="dana")
        return finding.question

    async def run_agents():
        approval = asyncio.create_task(approve_first_call())
        tool = budget.wrap_tool(refund_order, writes=1, requires_approval=True)
        async with budget.create_async_http_client(**HTTP_OPTIONS) as client:
            with pytest.raises(BudgetExceeded):
                await FRAMEWORKS["pydantic-ai"](provider.url, [client], tool=tool)
        return await approval

    assert asyncio.run(run_agents()) == "Approve refund_order(cents=500)?"


PROCESS = """
import sys
from statebound.agents import BudgetExceeded, Governor
location, url, name = sys.argv[1:]
governor = Governor(location)
budget = governor.open_budget(name, parent=governor.open_budget("tenant", max_tokens=20_000))
with budget.create_http_client(trust_env=False) as client:
    try:
        while True:
            body = {"model": "unlisted", "user": name, "messages": [{"content": "Hi " * 100}]}
            client.post(url + "/chat/completions", json=body, timeout=None)
    except BudgetExceeded as error:
        sys.exit(error.level != "tenant")
"""


def test_four_processes_share_a_tenant_and_one_is_killed(location, provider):
    def bill_and_block(handler):
        handler.bill_answer()
        blocked_names.append(handler.body["user"])
        provider.released.wait()

    blocked_names = []
    provider.script.append(bill_and_block)
    with ExitStack() as stack:
        processes = {}
        for name in ("run-1", "run-2", "run-3", "run-4"):
            command = [sys.executable, "-c", PROCESS, location, provider.url, name]
            processes[name] = stack.enter_context(subprocess.Popen(command))
            stack.callback(processes[name].kill)
        wait_until(lambda: blocked_names and len(provider.bills) > 20)
        victim = processes.pop(blocked_names[0])
        victim.kill()
        victim.wait()
        assert [process.wait(120) for process in processes.values()] == [0, 0, 0]
    with Governor(location) as governor:
        tenant = governor.get_budget("tenant")
        assert 0.8 * LIMIT <= provider.billed_tokens <= tenant.get_usage().tokens.used <= LIMIT
        assert_nothing_held(*governor.list_budgets())
        assert [r.outcome for r in tenant.list_receipts()].count("expired") == 1
