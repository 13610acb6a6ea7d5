"""What a budget adds to a model call, and how well it holds beside each framework's own limit.

Needs the extra `dev`. The files go in the directory for temporary files: set TMPDIR to a real disk.
"""

# ruff: noqa: E402
import asyncio
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

# As the first entry, this directory would make `import agents` find this file, not the Agents SDK.
sys.path[0] = str(Path(__file__).parents[1] / "tests")

import httpx2
from support.agent_frameworks import FRAMEWORKS
from support.budgets import HTTP_OPTIONS, MockProvider

from statebound.agents import Budget, BudgetExceeded, Governor

BATCH_SIZE = 40
ROUNDS = 15
WARM_UP_ROUNDS = 30  # until SQLite reuses its WAL file, a sync also has to extend that file
LIMIT = 20_000
SUB_AGENT_COUNT = 8
OWN_LIMITS = {
    "pydantic-ai": ("total_tokens_limit", LIMIT),
    "openai-agents": ("max_turns", 5),
    "langgraph": ("recursion_limit", 10),
}
URL = "http://127.0.0.1/v1/chat/completions"
ANSWER = {"model": "gpt-4o", "usage": {"prompt_tokens": 300, "completion_tokens": 100}}
TRANSPORT = httpx2.MockTransport(lambda _: httpx2.Response(200, json=ANSWER))

type Batch = Callable[[], object]


def create_bare_batch(path: Path) -> Batch:
    """One row rewritten, in WAL mode, fully synced."""
    db, counter = sqlite3.connect(path, isolation_level=None), count()
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
        "CREATE TABLE rows (state TEXT); INSERT INTO rows VALUES ('')"
    )

    def run_batch() -> None:
        for _ in range(BATCH_SIZE):
            db.execute("BEGIN IMMEDIATE")
            db.execute("UPDATE rows SET state = ?", (f"{next(counter):500}",))
            db.execute("COMMIT")

    return run_batch


def create_call_batch(client: httpx2.Client | httpx2.AsyncClient, message_count: int) -> Batch:
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": "x" * 970}] * message_count}

    async def post_async() -> None:
        for _ in range(BATCH_SIZE):
            await client.post(URL, json=body)

    if isinstance(client, httpx2.AsyncClient):
        return lambda: asyncio.run(post_async())
    return lambda: [client.post(URL, json=body) for _ in range(BATCH_SIZE)]


def create_reservation_batch(budget: Budget) -> Batch:
    def run_batch() -> None:
        for _ in range(BATCH_SIZE):
            with budget.reserve(tokens=4_000) as reservation:
                reservation.record_usage(tokens=812)

    return run_batch


def time_batch(batch: Batch) -> float:
    start = time.perf_counter()
    batch()
    return (time.perf_counter() - start) / BATCH_SIZE


def print_overhead(governor: Governor, directory: Path) -> None:
    tenant = governor.open_budget("tenant", max_cost=10**12, window="month")
    budget = governor.open_budget("run", parent=tenant, max_tokens=10**12)
    sync_clients = budget.create_http_client, httpx2.Client
    async_clients = budget.create_async_http_client, httpx2.AsyncClient
    # Each case is a governed batch, and the same batch with no budget.
    cases: dict[str, list[Batch]] = {
        "a bare transaction": [create_bare_batch(directory / "bare.db"), list],
        "`reserve`": [create_reservation_batch(budget), list],
    }
    for label, factories, message_count in [
        ("sync client, 1 KB", sync_clients, 1),
        ("async client, 1 KB", async_clients, 1),
        ("sync client, 200 KB", sync_clients, 200),
    ]:
        cases[label] = [create_call_batch(f(transport=TRANSPORT), message_count) for f in factories]
    for _ in range(WARM_UP_ROUNDS):
        for label in ("a bare transaction", "`reserve`"):
            cases[label][0]()
    samples: dict[str, list[float]] = {label: [] for label in cases}
    for _ in range(ROUNDS):
        for label, (governed, plain) in cases.items():
            samples[label].append(time_batch(governed) - time_batch(plain))
    bare_time = statistics.median(samples["a bare transaction"])
    print("| at two levels | added time | in bare transactions |\n|---|---|---|")
    for label, times in samples.items():
        median = statistics.median(times)
        print(f"| {label} | {median * 1e6:,.0f} µs | {median / bare_time:.1f} |")


async def run_agents(name: str, provider: MockProvider, budget: Budget | None) -> None:
    create_client = budget.create_async_http_client if budget else httpx2.AsyncClient
    own_limit = None if budget else OWN_LIMITS[name][1]
    async with create_client(**HTTP_OPTIONS) as client:
        await FRAMEWORKS[name](provider.url, [client] * SUB_AGENT_COUNT, own_limit=own_limit)


def print_limits(governor: Governor) -> None:
    from langgraph.errors import GraphRecursionError
    from pydantic_ai import UsageLimitExceeded

    from agents import MaxTurnsExceeded

    print("\n| framework | limit | billed tokens | calls |\n|---|---|---|---|")
    for name, (parameter, value) in OWN_LIMITS.items():
        limits = {
            f"`{parameter}={value}`": None,
            f"`max_tokens={LIMIT}`": governor.open_budget(name, max_tokens=LIMIT),
        }
        for label, budget in limits.items():
            with MockProvider() as provider:
                with suppress(
                    BudgetExceeded, MaxTurnsExceeded, GraphRecursionError, UsageLimitExceeded
                ):
                    asyncio.run(run_agents(name, provider, budget))
                print(f"| {name} | {label} | {provider.billed_tokens:,} | {len(provider.bills)} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, Governor(f"{directory}/a.db") as governor:
        print_overhead(governor, Path(directory))
        print_limits(governor)


if __name__ == "__main__":
    main()
