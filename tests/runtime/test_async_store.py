"""`AsyncStore`."""

import asyncio
import inspect

import psycopg
import pytest
from support.runtime import TIMEOUT_SECONDS, card, make_card_loop

from statebound.runtime import AsyncStore, Store, StoreError, Transaction
from statebound.runtime.async_store import AsyncTransaction


def run_with_store(location, function):
    async def main():
        async with asyncio.timeout(TIMEOUT_SECONDS), AsyncStore(location, [card]) as store:
            await store.create(card, "a")
            await function(store)

    asyncio.run(main())


@pytest.mark.parametrize("pair", [(Store, AsyncStore), (Transaction, AsyncTransaction)])
def test_every_method_has_an_awaitable_version(pair):
    for name, method in inspect.getmembers(pair[0], inspect.isfunction):
        if not name.startswith("_") and name != "transaction":
            assert inspect.iscoroutinefunction(getattr(pair[1], name))
            assert inspect.signature(getattr(pair[1], name)) == inspect.signature(method)


def test_concurrent_sends_and_transactions_lose_nothing(location):
    async def send_twice(store):
        async with store.transaction() as transaction:
            await transaction.send("a", "comment", by="world")
            await asyncio.sleep(0)
            await transaction.send("a", "comment", by="world")

    async def check(store):
        sends = [store.send("a", "comment", by="world") for _ in range(40)]
        await asyncio.gather(*sends, *(send_twice(store) for _ in range(5)))
        assert (await store.load("a")).seq == 50
        with pytest.raises(card.Refused):
            await store.send("a", "approve", by="loop")

    run_with_store(location, check)


def test_the_store_does_not_wait_for_its_own_transaction(location):
    async def check(store):
        async with store.transaction() as transaction:
            await transaction.send("a", "assign", by="loop")
            assert (await store.load("a")).owned
            with pytest.raises(StoreError, match="transaction's own method"):
                await store.send("a", "claim", by="loop")
            with pytest.raises(StoreError, match="transaction's own method"):
                async with store.transaction():
                    pass
        with pytest.raises(StoreError, match="has ended"):
            await transaction.load("a")

    run_with_store(location, check)


def test_a_cancelled_transaction_is_rolled_back(location):
    async def hold_transaction(store, has_sent):
        async with store.transaction() as transaction:
            await transaction.send("a", "comment", by="world")
            has_sent.set()
            await asyncio.Event().wait()

    async def check(store):
        has_sent = asyncio.Event()
        tasks = [asyncio.create_task(hold_transaction(store, has_sent)) for _ in range(2)]
        await has_sent.wait()  # the other task is still waiting to begin
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        assert (await store.send("a", "assign", by="loop")).seq == 1

    run_with_store(location, check)


def test_it_joins_an_async_connection(postgres_url):
    async def check(store):
        async with await psycopg.AsyncConnection.connect(postgres_url) as connection:
            for end_transaction, seq in [(connection.rollback, 0), (connection.commit, 1)]:
                async with store.transaction(connection) as transaction:
                    await transaction.send("a", "assign", by="loop")
                await end_transaction()
                assert (await store.load("a")).seq == seq

    run_with_store(postgres_url, check)


def test_a_loop_takes_it(location):
    async def check(store):
        await store.send("a", "block", by="human", actor="dana")
        assert (await make_card_loop(store).run_async("a")).status == "blocked"

    run_with_store(location, check)
