"""The HTTP clients under the official SDKs."""

import asyncio
import gc
import gzip
import json
import socket
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import anthropic
import httpx2
import openai
import pytest
from support.budgets import APIS, HTTP_OPTIONS, assert_nothing_held, create_caller, wait_until

from statebound.agents import BudgetExceeded, Governor, UnboundedRequest

each_api = pytest.mark.parametrize("api", APIS)
each_mode = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
CONNECTION_ERRORS = (openai.APIConnectionError, anthropic.APIConnectionError)


def call_once(budget, provider, api, is_async, max_retries=2, **request):
    """Return the answer, or the list of a stream's events."""

    async def call_async():
        async with budget.create_async_http_client(**HTTP_OPTIONS) as client:
            try:
                answer = await create_caller(api, provider, client, max_retries=max_retries)(
                    **request
                )
                return [event async for event in answer] if request.get("stream") else answer
            finally:
                assert_nothing_held(budget)

    if is_async:
        return asyncio.run(call_async())
    with budget.create_http_client(**HTTP_OPTIONS) as client:
        try:
            answer = create_caller(api, provider, client, max_retries=max_retries)(**request)
            return list(answer) if request.get("stream") else answer
        finally:
            assert_nothing_held(budget)


def block_before_answer(handler):
    handler.server.released.wait()


def block_after_first_event(handler):
    def iterate_events():
        _, events = handler.bill_answer()
        yield events[0]
        handler.server.released.wait()
        yield from events[1:]

    handler.send_events(iterate_events())


def assert_charged_in_full(budget):
    assert_nothing_held(budget)
    [receipt] = budget.list_receipts()
    assert (receipt.outcome, receipt.calls) == ("unreported", 1)
    assert receipt.tokens == budget.get_usage().tokens.used > 1_000


@each_api
@each_mode
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_reported_usage_is_charged_at_each_level(api, is_async, stream, governor, provider):
    tenant = governor.open_budget("tenant", max_cost=10**6)
    budget = governor.open_budget("run", parent=tenant, max_tokens=20_000, timeout=600)
    call_once(budget, provider, api, is_async, stream=stream)
    for level in (tenant, budget):
        [receipt] = level.list_receipts()
        input_tokens = provider.billed_tokens - 100
        assert receipt.detail == {"input_tokens": input_tokens, "output_tokens": 100}
        input_price = 2 if api == "messages" else 2.5
        assert 0 <= receipt.cost - (input_tokens * input_price + 100 * 10) < 1
        assert receipt.price_version.startswith("genai-prices ")
        usage = level.get_usage()
        assert (usage.tokens.used, usage.cost.used) == (provider.billed_tokens, receipt.cost)


@each_api
@pytest.mark.parametrize("limit", [{"max_tokens": 3_000}, {"max_cost": 30_000}], ids=str)
def test_a_model_that_always_fills_its_cap_stays_within_the_limit(api, limit, governor, provider):
    provider.output_tokens = 10**6
    budget = governor.open_budget("run", **limit)
    with budget.create_http_client(**HTTP_OPTIONS) as client, pytest.raises(BudgetExceeded):
        call_model = create_caller(api, provider, client)
        while True:
            call_model(**({"n": 3} if api == "chat" else {}))
    usage = budget.get_usage()
    meter = usage.tokens if "max_tokens" in limit else usage.cost
    assert 0.9 * meter.limit <= meter.used <= meter.limit
    assert (usage.tokens.used, usage.tokens.overrun) == (provider.billed_tokens, 0)


@each_api
@each_mode
def test_a_refusal_is_not_sent_wrapped_or_retried(api, is_async, governor, provider):
    budget = governor.open_budget("run", max_tokens=1_000)
    count_before = governor.store._db.transaction_count
    with pytest.raises(BudgetExceeded, match=r"tokens budget of 'run'.*limit 1,000") as caught:
        call_once(budget, provider, api, is_async, prompt="x" * 2_000)
    assert governor.store._db.transaction_count == count_before + 2  # one attempt, and get_usage
    assert caught.value.requested > 2_000
    assert provider.requests == []
    call_once(budget, provider, api, is_async)


@each_api
@each_mode
def test_a_rate_limit_costs_nothing(api, is_async, governor, provider):
    budget = governor.open_budget("run", max_tokens=20_000, max_calls=1)
    provider.script += [lambda handler: handler.send_json({}, 429)] * 2
    call_once(budget, provider, api, is_async)
    assert [r.outcome for r in budget.list_receipts()] == ["not_billed", "not_billed", "reported"]
    assert budget.get_usage().tokens.used == provider.billed_tokens


@each_mode
def test_a_failed_connection_costs_nothing(is_async, governor):
    budget = governor.open_budget("run", max_tokens=20_000)
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        provider = SimpleNamespace(url=f"http://127.0.0.1:{unlistened.getsockname()[1]}/v1")
        with pytest.raises(CONNECTION_ERRORS):
            call_once(budget, provider, "chat", is_async, max_retries=0)
    assert [(r.outcome, r.tokens, r.calls) for r in budget.list_receipts()] == [
        ("not_billed", 0, 0)
    ]


def close_connection(handler):
    handler.close_connection = True


def cut_stream(handler):
    def iterate_events():
        yield handler.bill_answer()[1][0]
        raise ConnectionError

    handler.send_events(iterate_events())


@each_api
@each_mode
@pytest.mark.parametrize(
    "respond", [close_connection, cut_stream, lambda handler: handler.send_json({}, 504)]
)
def test_a_call_that_may_have_run_keeps_its_charge(api, is_async, respond, governor, provider):
    budget = governor.open_budget("run", max_tokens=20_000)
    provider.script.append(respond)
    with pytest.raises((openai.APIError, anthropic.APIError)):
        call_once(budget, provider, api, is_async, max_retries=0, stream=True)
    assert_charged_in_full(budget)


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 5}, {"prompt_tokens": -1}, "x"])
def test_an_answer_without_valid_usage_keeps_its_charge(usage, governor, provider):
    budget = governor.open_budget("run", max_tokens=20_000)
    provider.script.append(lambda handler: handler.send_json({"usage": usage}))
    call_once(budget, provider, "chat", False)
    assert_charged_in_full(budget)


@each_api
def test_a_stream_is_not_buffered(api, governor, provider):
    budget = governor.open_budget("run", max_tokens=20_000)
    provider.script.append(block_after_first_event)
    with budget.create_http_client(**HTTP_OPTIONS) as client:
        events = iter(create_caller(api, provider, client)(stream=True))
        next(events)
        assert budget.get_usage().tokens.held > 1_000
        provider.released.set()
        assert list(events)
        assert budget.get_usage().tokens.used == provider.billed_tokens


def test_the_usage_chunk_reaches_only_a_caller_that_asked(governor, provider):
    budget = governor.open_budget("run")
    chunks = call_once(budget, provider, "chat", False, stream=True)
    assert [len(chunk.choices) for chunk in chunks] == [1, 1]
    options = {"include_usage": True}
    chunks = call_once(budget, provider, "chat", False, stream=True, stream_options=options)
    assert chunks[-1].usage.completion_tokens == 100
    assert budget.get_usage().tokens.used == provider.billed_tokens


def test_a_compressed_stream_in_single_bytes_is_read(governor):
    usage = {"prompt_tokens": 3, "completion_tokens": 4}
    text = f"data: {json.dumps({'choices': [{}], 'usage': usage})}\r\n\r\ndata: [DONE]\r\n\r\n"
    chunks = (bytes([byte]) for byte in gzip.compress(text.encode()))
    response = httpx2.Response(200, headers={"content-encoding": "gzip"}, content=chunks)
    budget = governor.open_budget("run")
    with budget.create_http_client(transport=httpx2.MockTransport(lambda _: response)) as client:
        answer = client.post("http://127.0.0.1/v1/chat/completions", json={"stream": True})
    assert (answer.text, budget.get_usage().tokens.used) == (text, 7)


@pytest.mark.parametrize("ending", ["close", "close_client", "drop", "drop_unread", "idle"])
def test_an_abandoned_stream_keeps_its_charge_and_frees_its_hold(ending, tmp_path, provider):
    provider.script.append(block_after_first_event)
    with Governor(tmp_path / "db", lease_seconds=0.3 if ending == "idle" else 600) as governor:
        budget = governor.open_budget("run", max_tokens=20_000)
        with budget.create_http_client(**HTTP_OPTIONS) as client:
            stream = create_caller("chat", provider, client)(stream=True)
            if ending != "drop_unread":
                next(stream)
            if ending == "idle":
                wait_until(lambda: budget.get_usage().tokens.used > 1_000)
                provider.released.set()
                list(stream)  # its late report corrects the charge
                assert budget.get_usage().tokens.used == provider.billed_tokens
                return
            if ending.startswith("drop"):
                del stream
                with governor.store.transaction():  # the collector may interrupt anything
                    gc.collect()
            else:
                (stream if ending == "close" else client).close()
            assert_charged_in_full(budget)


@each_api
@pytest.mark.parametrize("respond", [block_before_answer, block_after_first_event])
def test_a_cancelled_call_keeps_its_charge(api, respond, governor, provider):
    budget = governor.open_budget("run", max_tokens=20_000)
    provider.script.append(respond)

    async def cancel_call():
        async with budget.create_async_http_client(**HTTP_OPTIONS) as client:

            async def read_stream():
                async for _ in await create_caller(api, provider, client)(stream=True):
                    events.append(_)

            events, task = [], asyncio.create_task(read_stream())
            started = provider.requests if respond is block_before_answer else events
            await asyncio.to_thread(wait_until, lambda: started)
            task.cancel()
            await asyncio.wait([task])
            assert_charged_in_full(budget)

    asyncio.run(cancel_call())


def test_a_cancellation_at_any_await_leaks_no_hold(governor, provider):
    budget = governor.open_budget("run", max_tokens=10**6, max_parallel=2)

    async def cancel_calls():
        async with budget.create_async_http_client(**HTTP_OPTIONS) as client:
            body, url = {"model": "unlisted"}, f"{provider.url}/chat/completions"
            for delay in range(40):
                tasks = [asyncio.create_task(client.post(url, json=body)) for _ in range(3)]
                await asyncio.sleep(delay / 4_000)
                while [task.cancel() for task in tasks if not task.done()]:
                    await asyncio.sleep(0)
                assert_nothing_held(budget)

    asyncio.run(cancel_calls())
    assert budget.get_usage().tokens.used >= provider.billed_tokens


def trickle_events(handler):
    def iterate_events():
        while not handler.server.released.wait(0.02):
            yield {"type": "ping"}

    handler.send_events(iterate_events())


@pytest.mark.parametrize("api", ["chat", "messages"])
@each_mode
@pytest.mark.parametrize("respond", [block_before_answer, block_after_first_event, trickle_events])
def test_the_time_limit_cuts_a_call(api, is_async, respond, tmp_path, provider):
    now = int(time.time())  # the store's clock stands still, so a slow start cannot refuse the call
    with Governor(tmp_path / "db", clock=lambda: now) as governor:
        tenant = governor.open_budget("tenant", timeout=0.4)
        budget = governor.open_budget("run", parent=tenant, max_tokens=20_000, timeout=600)
        provider.script.append(respond)
        with pytest.raises(BudgetExceeded) as caught:
            call_once(budget, provider, api, is_async, stream=True)
        assert (caught.value.budget, caught.value.level) == ("time", "tenant")
        assert_charged_in_full(budget)


def trickle_error_body(handler):
    handler.send_response(429)
    handler.send_header("content-length", "1000")
    handler.end_headers()
    with suppress(OSError):
        for _ in range(1_000):
            handler.wfile.write(b" ")
            handler.wfile.flush()
            handler.server.released.wait(0.02)


@each_mode
def test_the_time_limit_cuts_the_body_of_an_error(is_async, tmp_path, provider):
    now = int(time.time())
    with Governor(tmp_path / "db", clock=lambda: now) as governor:
        provider.script.append(trickle_error_body)
        budget = governor.open_budget("run", timeout=0.4)
        with pytest.raises(BudgetExceeded, match="time budget"):
            call_once(budget, provider, "chat", is_async, max_retries=0, stream=True)


def test_a_background_response_is_corrected_when_it_is_retrieved(governor, provider):
    budget = governor.open_budget("run", max_tokens=20_000)
    usage = {"input_tokens": 10, "output_tokens": 20}
    provider.script.append(lambda handler: handler.send_json({"id": "r1", "status": "queued"}))
    provider.script += [lambda h: h.send_json({"status": "completed", "usage": usage})] * 2
    with budget.create_http_client(**HTTP_OPTIONS) as client:
        call_model = create_caller("responses", provider, client)
        call_model(background=True)
        assert_charged_in_full(budget)
        for _ in range(2):
            call_model.sdk.responses.retrieve("r1")
            assert budget.get_usage().tokens.used == 30


@pytest.mark.parametrize("limit", ["max_cost", "max_tokens"])
@pytest.mark.parametrize(
    "path",
    ["batches", "completions", "images/generations", "messages/batches", "threads/t/messages"],
)
def test_an_unknown_billable_endpoint_is_refused(limit, path, governor, provider):
    budget = governor.open_budget("run", **{limit: 10**9})
    with budget.create_http_client(**HTTP_OPTIONS) as client, pytest.raises(UnboundedRequest):
        client.post(f"{provider.url}/{path}", json={"model": "gpt-4o"})
    assert provider.requests == []


def test_free_endpoints_and_embeddings(governor, provider):
    spent, budget = governor.open_budget("a", max_cost=0), governor.open_budget("b", max_tokens=99)
    provider.script += [lambda handler: handler.send_json({"usage": {"prompt_tokens": 2}})] * 3
    with spent.create_http_client(**HTTP_OPTIONS) as client:
        client.get(f"{provider.url}/models")
        client.post(f"{provider.url}/messages/count_tokens", json={"model": "x"})
    with budget.create_http_client(**HTTP_OPTIONS) as client:
        client.post(f"{provider.url}/embeddings", json={"input": "Hi"})
    assert (spent.list_receipts(), budget.get_usage().tokens.used) == ([], 2)


def test_no_prompt_answer_or_key_is_stored(governor, provider, caplog):
    budget = governor.open_budget("run", max_tokens=20_000)
    for api in APIS:
        for stream in (False, True):
            call_once(budget, provider, api, False, prompt="secret prompt", stream=stream)
    files = Path(governor.store.location).parent.iterdir()
    stored = b"".join(file.read_bytes() for file in files) + caplog.text.encode()
    assert b"gpt-4o" in stored
    assert b"secret" not in stored
    assert b"Hello" not in stored
