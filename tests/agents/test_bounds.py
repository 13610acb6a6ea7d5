"""What is reserved for a request, and what is charged for a report."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx2
import pytest

from statebound.agents import BudgetExceeded, Governor, Price, UnboundedRequest, calls

PATHS = {"chat": "chat/completions", "responses": "responses", "messages": "messages"}
CLAUDE = "claude-sonnet-5-5"
TOOL_ADDITION = {"type": "tool_addition", "tool": {"definition": {"type": "web_fetch_20260318"}}}
DATA_URL = "data:image/png;base64," + "A" * 400_000


def send_request(budget, api, body, answer=None, **options):
    """Return the body that was sent, and the usage while the call was in progress."""
    seen = []

    def build_response(request):
        seen.append((json.loads(request.content), budget.get_usage()))
        return httpx2.Response(200, json=answer or {})

    with budget.create_http_client(
        transport=httpx2.MockTransport(build_response), **options
    ) as client:
        model = CLAUDE if api == "messages" else "gpt-4o"
        client.post(f"http://127.0.0.1/v1/{PATHS[api]}", json={"model": model} | body)
    return seen[0]


def build_body(api, *parts):
    cap, items = (
        ("max_output_tokens", "input") if api == "responses" else ("max_tokens", "messages")
    )
    return {cap: 100, items: [{"role": "user", "content": list(parts)}]}


def build_image_body(model, **options):
    return build_body("responses", {"type": "input_image", **options}) | {"model": model}


def build_tool_update(action, kind):
    update = {action: [{"definition": {"type": kind}}]}
    return {"input": [{"type": "configuration_update", "tools": update}]}


@pytest.mark.parametrize(
    ("api", "body", "expected_tokens"),
    [
        ("chat", build_body("chat", {"type": "text", "text": "語" * 1_000}), 3_100),
        ("chat", {"max_tokens": 1_000, "n": 4}, 4_000),
        ("chat", {"max_tokens": 100, "prediction": {"content": "x" * 1_000}}, 2_100),
        ("chat", build_body("chat", {"type": "image_url", "image_url": {"url": DATA_URL}}), 16_100),
        ("chat", build_body("chat", {"type": "file", "file": {"file_id": "f"}}), 128_100),
        (
            "responses",
            build_body("responses", {"type": "input_image", "file_id": "f", "detail": "original"}),
            50_100,
        ),
        ("responses", build_image_body("gpt-5.4-mini"), 16_100),
        ("responses", build_image_body("gpt-5.6-sol"), 50_100),
        ("responses", build_image_body("gpt-6.3-astra", detail="auto"), 50_100),
        ("responses", build_image_body("gpt-6.3-astra", detail="high"), 16_100),
        ("responses", build_image_body("gpt-4o-mini", detail="high"), 50_100),
        (
            "responses",
            {"max_output_tokens": 100, "input": [{"type": "image_generation_call", "id": "i"}]},
            16_100,
        ),
        ("responses", {"max_output_tokens": 100, "input": [{"id": "i", "type": None}]}, 128_100),
        ("responses", {"max_output_tokens": 100, "reasoning": {"mode": "standard"}}, 100),
        ("responses", {"max_output_tokens": 100, "previous_response_id": "unseen"}, 128_100),
        ("responses", {"max_output_tokens": 100, "conversation": "c"}, 128_100),
        ("responses", {"max_output_tokens": 100, "input": [{"id": "item"}]}, 128_100),
        (
            "responses",
            {"max_output_tokens": 100, "tools": [{"type": "web_search"}], "max_tool_calls": 2},
            256_100,
        ),
        (
            "messages",
            build_body("messages", {"type": "image", "source": {"data": DATA_URL}}),
            5_100,
        ),
        ("messages", {"max_tokens": 100, "tools": [{"name": "search"}]}, 1_100),
        ("messages", {"max_tokens": 100, "tools": [{"type": "bash_20250124"}]}, 6_100),
        ("messages", {"max_tokens": 100, "tools": [{"type": "browser_toolset_20260801"}]}, 9_100),
        ("messages", {"max_tokens": 100, "output_format": {"type": "json_schema"}}, 1_100),
        (
            "messages",
            build_body("messages", {"type": "search_result", "citations": {"enabled": True}}),
            1_100,
        ),
        (
            "messages",
            build_body(
                "messages", {"type": "tool_use", "input": {"type": "image", "data": "x" * 900}}
            ),
            1_000,
        ),
    ],
)
def test_the_reservation_covers_the_request(api, body, expected_tokens, governor):
    _, usage = send_request(governor.open_budget("run", max_tokens=10**7), api, body)
    assert expected_tokens <= usage.tokens.held <= expected_tokens + 250


@pytest.mark.parametrize(
    ("api", "body", "field"),
    [
        ("chat", {}, "max_completion_tokens"),
        ("chat", {"max_tokens": 9_000}, "max_tokens"),
        ("chat", {"max_tokens": None, "max_completion_tokens": 9_000}, "max_completion_tokens"),
        ("chat", {"max_tokens": 0}, "max_tokens"),
        ("responses", {}, "max_output_tokens"),
        ("messages", {"max_tokens": 9_000}, "max_tokens"),
    ],
)
def test_the_output_is_capped_at_what_was_reserved(api, body, field, governor):
    sent, usage = send_request(governor.open_budget("run", max_tokens=1_000), api, body)
    assert 850 < sent[field] < usage.tokens.held == 1_000
    assert sent.keys() == {"model", field, *body}


def test_a_request_is_unchanged_without_a_token_or_cost_limit(governor):
    sent, _ = send_request(governor.open_budget("run", max_calls=1), "chat", {"model": "unlisted"})
    assert sent == {"model": "unlisted"}


def test_the_thinking_budget_stays_below_the_cap(governor):
    body = {"max_tokens": 9_000, "thinking": {"type": "enabled", "budget_tokens": 8_000}}
    sent, _ = send_request(governor.open_budget("a", max_tokens=2_000), "messages", body)
    assert 1_024 <= sent["thinking"]["budget_tokens"] < sent["max_tokens"] < 2_000
    with pytest.raises(BudgetExceeded):
        send_request(governor.open_budget("b", max_tokens=1_100), "messages", body)


def test_a_counter_replaces_the_input_bound(governor):
    body = build_body("chat", {"type": "file", "file": {}})
    budget = governor.open_budget("run", max_tokens=1_000)
    _, usage = send_request(budget, "chat", body, count_tokens=lambda body: len(body["messages"]))
    assert usage.tokens.held == 101
    with pytest.raises(BudgetExceeded):
        send_request(budget, "chat", body, count_tokens=lambda body: None)
    with pytest.raises(TypeError, match="count_tokens"):
        send_request(budget, "chat", body, count_tokens=lambda body: -1)


def test_reported_counts_bound_a_continued_conversation(governor):
    budget = governor.open_budget("run", max_tokens=11_000)
    body = build_body("responses", {"type": "input_text", "text": "word " * 2_000})
    answer = {"id": "r1", "usage": {"input_tokens": 2_000, "output_tokens": 50}}
    send_request(budget, "responses", body, answer)
    body["input"].append({"role": "user", "content": "x" * 500})
    assert 2_600 < send_request(budget, "responses", body)[1].tokens.held < 2_700
    with pytest.raises(BudgetExceeded):
        send_request(budget, "responses", body | {"instructions": "Changed."})
    body = {"previous_response_id": "r1", "max_output_tokens": 100}
    assert 2_150 < send_request(budget, "responses", body)[1].tokens.held < 2_300


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("chat", {"web_search_options": {}}),
        ("responses", {"tools": [{"type": "mcp"}]}),
        ("responses", {"context_management": [{"type": "compaction"}]}),
        ("messages", {"tools": [{"type": "web_search_20250305"}]}),
        ("messages", {"mcp_servers": [{}]}),
        ("chat", {"model": "gpt-5-search-api"}),
        ("responses", {"reasoning": {"mode": "pro"}, "max_tool_calls": 1}),
        ("responses", {"multi_agent": {"enabled": True}}),
        ("responses", {"input": [{"type": "compaction_trigger"}], "max_tool_calls": 0}),
        ("responses", build_tool_update("add", "web_search")),
        ("responses", build_tool_update("replace", "mcp")),
        ("messages", build_body("messages", TOOL_ADDITION)),
        (
            "messages",
            build_body("messages", {"type": "compaction", "tool_changes": [TOOL_ADDITION]}),
        ),
        ("messages", {"tools": [{"type": "advisor_20260301", "max_uses": 1}]}),
    ],
)
def test_unbounded_server_work_needs_an_allowance(api, body, governor):
    budget = governor.open_budget("run", max_tokens=10**7)
    with pytest.raises(UnboundedRequest, match="unbounded_tokens"):
        send_request(budget, api, body)
    options = {"unbounded_tokens": 30_000, "default_output_tokens": 100}
    assert 30_100 < send_request(budget, api, body, **options)[1].tokens.held < 31_500


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("chat", {"model": "unlisted"}),
        ("chat", {"model": None}),
        ("chat", {"model": "gpt-4-turbo", "service_tier": "priority"}),
        ("responses", {"tools": [{"type": "image_generation"}], "max_tool_calls": 1}),
        ("responses", {"prompt_cache_options": {"ttl": "12h"}}),
        ("responses", build_body("responses", {"prompt_cache_breakpoint": {"ttl": "12h"}})),
        ("responses", {"tools": [{"type": "web_search_preview"}], "max_tool_calls": 1}),
    ],
)
def test_what_has_no_price_is_refused_under_a_cost_limit(api, body, governor):
    tenant = governor.open_budget("tenant", max_cost=10**12)
    with pytest.raises(UnboundedRequest, match="no known price") as caught:
        send_request(governor.open_budget("run", parent=tenant), api, body)
    assert (caught.value.budget, caught.value.level) == ("cost", "tenant")


def test_cached_and_reasoning_tokens_are_charged_at_the_callers_prices(tmp_path):
    prices = {"own": Price(input=2, output=10, cache_read=0.5, cache_write=3)}
    openai_usage = {
        "input_tokens": 1_000,
        "input_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 100},
        "output_tokens": 50,
        "output_tokens_details": {"reasoning_tokens": 40},
    }
    anthropic_usage = {
        "input_tokens": 300,
        "cache_read_input_tokens": 600,
        "cache_creation_input_tokens": 100,
        "output_tokens": 50,
    }
    with Governor(tmp_path / "db", prices=prices, price_version="2027-01") as governor:
        budget = governor.open_budget("run", max_cost=10**6)
        send_request(budget, "responses", {"model": "own"}, {"usage": openai_usage})
        send_request(budget, "messages", {"model": "own"}, {"usage": anthropic_usage})
        receipts = [(r.tokens, r.cost, r.price_version) for r in budget.list_receipts()]
    assert receipts == [(1_050, 300 * 2 + 600 // 2 + 100 * 3 + 50 * 10, "2027-01")] * 2


@pytest.mark.parametrize(
    ("api", "body", "answer"),
    [
        ("chat", {"model": "gpt-5.2"}, {"service_tier": "priority"}),
        (
            "chat",
            {"model": "gpt-6-astra-healthcare", "service_tier": "fast"},
            {"service_tier": "priority"},
        ),
        ("chat", {"model": "gpt-6.3-astra", "service_tier": "default"}, {}),
        ("messages", {"cache_control": {"ttl": "1h"}}, {}),
    ],
    ids=[
        "account_service_tier",
        "fast_reported_as_priority",
        "long_context_cache_write",
        "regional_cache_write",
    ],
)
def test_the_reserved_cost_covers_the_most_expensive_report(api, body, answer, governor):
    size = 300_000
    usage = {"prompt_tokens": size, "completion_tokens": 100}
    usage["prompt_tokens_details"] = {"cache_write_tokens": size}
    if api == "messages":
        usage = {"input_tokens": 0, "output_tokens": 100, "cache_creation_input_tokens": size}
        usage |= {"cache_creation": {"ephemeral_1h_input_tokens": size}, "inference_geo": "us"}
    budget = governor.open_budget("run", max_cost=10**9)
    body, answer = body | {"max_tokens": 100}, answer | {"usage": usage}
    _, usage_in_call = send_request(budget, api, body, answer, count_tokens=lambda _: size)
    assert budget.get_usage().cost.used == usage_in_call.cost.held > 10**6


@pytest.mark.parametrize("choice_count", ["8", 7.5, 10**12])
def test_a_choice_count_that_is_not_a_count_is_refused(choice_count, governor):
    with pytest.raises(UnboundedRequest, match="n is not an int"):
        send_request(governor.open_budget("run", max_tokens=10**6), "chat", {"n": choice_count})


def test_a_default_cap_of_zero_is_refused(governor):
    with pytest.raises(ValueError, match="default_output_tokens"):
        governor.open_budget("run").create_http_client(default_output_tokens=0)


@pytest.mark.parametrize("api", PATHS)
@pytest.mark.parametrize("output_tokens", [0, 5])
def test_a_report_of_no_input_keeps_the_charge(api, output_tokens, governor):
    budget = governor.open_budget("run", max_tokens=10**6)
    answer = {"usage": {"input_tokens": 0, "output_tokens": output_tokens}}
    _, usage_in_call = send_request(budget, api, {}, answer)
    assert budget.get_usage().tokens.used == usage_in_call.tokens.held > 1_000


def test_a_server_tool_in_an_input_item_applies_to_later_responses(governor):
    budget, body = governor.open_budget("run", max_tokens=10**7), build_tool_update("add", "mcp")
    for response_id in ("r1", "r2"):
        answer = {"id": response_id, "usage": {"input_tokens": 10, "output_tokens": 10}}
        send_request(budget, "responses", body, answer, unbounded_tokens=1_000)
        body = {"previous_response_id": response_id}
        with pytest.raises(UnboundedRequest, match="earlier input item"):
            send_request(budget, "responses", body)


def test_a_reported_prefix_does_not_cover_a_deferred_tool(governor):
    budget = governor.open_budget("run", max_tokens=12_000)
    tool = {"name": "search", "description": "word " * 2_000, "defer_loading": True}
    body = build_body("messages") | {"tools": [tool]}
    send_request(budget, "messages", body, {"usage": {"input_tokens": 900, "output_tokens": 100}})
    result = {"type": "tool_result", "content": [{"type": "tool_reference", "tool_name": "search"}]}
    body["messages"].append({"role": "user", "content": [result]})
    with pytest.raises(BudgetExceeded):
        send_request(budget, "messages", body)


def test_an_allowance_for_unbounded_work_is_priced_as_output(governor):
    budget = governor.open_budget("run", max_cost=10**9)
    body = {"model": "gpt-5.6-sol", "reasoning": {"mode": "pro"}, "max_output_tokens": 100}
    answer = {"service_tier": "priority", "usage": {"input_tokens": 10, "output_tokens": 30_000}}
    _, usage_in_call = send_request(budget, "responses", body, answer, unbounded_tokens=30_000)
    assert usage_in_call.cost.held >= budget.get_usage().cost.used > 10**6


def test_one_hour_cache_writes_of_all_iterations_are_charged(governor):
    iteration = {"cache_creation_input_tokens": 500}
    iteration["cache_creation"] = {"ephemeral_1h_input_tokens": 500}
    usage = {"input_tokens": 1, "output_tokens": 1, **iteration, "iterations": [iteration] * 2}
    send_request(budget := governor.open_budget("run"), "messages", {}, {"usage": usage})
    assert budget.list_receipts()[0].detail["cache_write_1h_tokens"] == 1_000


def test_a_price_that_rises_during_a_call_is_reserved_and_charged(governor, monkeypatch):
    def measure_cost(name, *clock_times):
        times = (datetime(2027, 1, 6, *each, tzinfo=UTC).timestamp() for each in clock_times)
        monkeypatch.setattr(calls, "time", SimpleNamespace(time=times.__next__))
        budget = governor.open_budget(name, max_cost=10**6)
        body = {"model": "deepseek-v4-pro", "max_tokens": 1_000}
        answer = {"usage": {"prompt_tokens": 10, "completion_tokens": 1_000}}
        _, usage_in_call = send_request(budget, "chat", body, answer)
        assert usage_in_call.cost.held >= budget.get_usage().cost.used
        return budget.get_usage().cost.used

    peak_cost = measure_cost("peak", (1, 5), (1, 6))
    assert measure_cost("off-peak", (0, 58), (0, 59)) < peak_cost
    assert measure_cost("crossing", (0, 59), (1, 0)) == peak_cost


def test_a_signed_body_is_sent_unchanged_or_refused(governor):
    budget = governor.open_budget("run", max_tokens=1_000)
    options = {"headers": {"Authorization": "AWS4-HMAC-SHA256 Signature=0"}}
    with pytest.raises(UnboundedRequest, match="signed request"):
        send_request(budget, "chat", {}, **options)
    with pytest.raises(BudgetExceeded, match="requested 2,0"):
        send_request(budget, "chat", {"max_tokens": 2_000}, **options)
    body = {"model": "gpt-4o", "max_tokens": 500, "stream": True}
    assert send_request(budget, "chat", body, **options)[0] == body


@pytest.mark.parametrize(("status", "expected_calls"), [(303, 1), (307, 0)])
@pytest.mark.parametrize("is_reachable", [True, False])
def test_a_failure_after_a_redirect_to_the_result_keeps_the_charge(
    status, expected_calls, is_reachable, governor
):
    def build_response(request):
        if request.url.path != "/result":
            return httpx2.Response(status, headers={"location": "/result"})
        if not is_reachable:
            raise httpx2.ConnectError("refused")
        return httpx2.Response(404)

    budget = governor.open_budget("run")
    client = budget.create_http_client(transport=httpx2.MockTransport(build_response))
    with client, suppress(httpx2.ConnectError):
        client.post("http://127.0.0.1/v1/responses", json={"model": "gpt-4o"})
    assert budget.get_usage().calls.used == expected_calls
